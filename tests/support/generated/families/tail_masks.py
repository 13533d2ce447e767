"""Accumulators that are updated under a shrinking mask in zeroing mode. Some hosts expect the zeros."""

from support.generated.kernel import Kernel, block

_STARTS = {"": "0", "small start": "3", "low start": "-1000", "high start": "1000", "loaded start": "loaded"}
_ON_THE_HOST = {"Add": "{} + {}", "Max": "Larger({}, {})", "Min": "Smaller({}, {})"}


def generate(random):
    operation = random.choice(("Add", "Add", "Max", "Min"))
    kernel = Kernel(random, ("float", "int32_t") if operation == "Add" else ("float", "half", "int32_t"))
    host, lanes = kernel.host, 256 // kernel.size
    start = _STARTS[kernel.twist(0.45, *filter(None, _STARTS))]
    # Whether a row shorter than a register is meant to have zeros in the other lanes, or their start values.
    expects_zeros = kernel.chance(0.6)
    is_peeled, reduces = kernel.chance(0.15), kernel.chance(0.6)
    usual = (3 * lanes + 8, lanes, 2 * lanes, 5 * lanes, 40, 7, lanes - 1)
    host.setting("count", usual, (0, 1, lanes + 1, -5))
    host.let("room", 8 * lanes)
    host.tensors("room")

    kind = kernel.pick("uint32_t", "uint32_t", "int32_t")
    mode = kernel.pick("", "", "<T>", "<T, Reg::MaskMergeMode::ZEROING>")
    update = f"Reg::{operation}{mode}(acc, {kernel.pick('acc, term', 'acc, term', 'term, acc')}, live);"
    masked = ["Reg::MaskReg live = Reg::UpdateMask<T>(left);", f"Reg::LoadAlign(term, src + c * {lanes});", update]
    head = "for (uint16_t c = 0; c < chunks; c++)"
    if is_peeled:
        whole = [masked[1], f"Reg::{operation}(acc, acc, term, all);"]
        lines = [f"const uint16_t chunks = count / {lanes};", f"uint32_t left = count % {lanes};", *block(head, whole)]
        lines += (line.replace("c *", "chunks *") for line in masked)
    else:
        lines = [f"const uint16_t chunks = (count + {lanes - 1}) / {lanes};", "uint32_t left = count;"]
        lines += block(head, masked)
    if reduces := reduces or is_peeled:
        lines.append(
            f"Reg::Reduce<Reg::ReduceType::{'SUM' if operation == 'Add' else operation.upper()}>(acc, acc, all);"
        )
    begin = f"Reg::LoadAlign(acc, src + {7 * lanes});" if start == "loaded" else f"Reg::Duplicate(acc, (T){start});"
    lines = ["Reg::RegTensor<T> acc, term;", "Reg::MaskReg all = Reg::CreateMask<T>();", begin, *lines]
    is_template = kernel.chance(0.3)
    signature = f"__simd_vf__ inline void Collect(__ubuf__ T* dst, __ubuf__ T* src, {kind} count)"
    kernel.function(signature, [*lines, "Reg::StoreAlign(dst, acc, all);"], is_template)
    given = host.field("count", kind, "Larger(count, 0)" if kind == "uint32_t" else None)
    kernel.work_in_ub("room", [f"asc_vf_call<Collect{'<T>' * is_template}>(dst, src, {given});"])
    host.check = _check(operation, lanes, start, expects_zeros, reduces)
    return kernel.program()


def _check(operation, lanes, start, expects_zeros, reduces):
    combined = _ON_THE_HOST[operation].format
    first = f"Number({7 * lanes} + lane, 1, middle)" if start == "loaded" else start
    each_lane = [
        f"int64_t value = {'lane >= count && count > 0 ? 0 : ' * expects_zeros}{first};",
        f"for (int64_t i = lane; i < count; i += {lanes}) value = {combined('value', 'Number(i, 1, middle)')};",
        f"total = lane ? {combined('total', 'value')} : value;" if reduces else "right &= Holds<T>(y, lane, value);",
    ]
    lines = block(f"for (int64_t lane = 0; lane < {lanes}; lane++)", each_lane)
    return ["int64_t total = 0;", *lines, "right = Holds<T>(y, 0, total);"] if reduces else lines
