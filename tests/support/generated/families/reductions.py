"""Vector loops that gather a sum, a maximum or a minimum in one register."""

from dataclasses import replace

from support.generated.kernel import Kernel, block
from support.reductions import Reduction

_TWISTS = ("own count", "own count", "own stride", "late start", "term used later", "count used later", "stores")


def generate(random, sums_lanes):
    """With `sums_lanes` the loop adds up a row, and otherwise it does anything else."""
    return (_varied_spelling if random.random() < 0.35 else _varied_counts)(random, sums_lanes)


def _varied_spelling(random, sums_lanes):
    drawn = (Reduction.draw(random) for _ in range(1000))
    found = next(each for each in drawn if sums_lanes == (each.operation == "Add" and each.direction != "columns"))
    if found.direction == "rows":
        found = replace(found, commit=random.choice(("", "", "Move", "Select")))
    if found.direction != "columns":
        found = replace(found, skips_rows=random.random() < 0.2)
    if found.addressing == "index" and found.helper != "load":
        found = replace(found, addressing=random.choice(("index", "header", "byte-register")))
    if found.start == "loaded" and found.result != found.stored:
        found = replace(found, start="3")  # Two halves read as a float are no whole number, so order would matter.
    kernel = Kernel(random, [found.stored])
    host = kernel.host
    host.setting("rows", (19, 10, 13, 22, 41), (0, 1, 2, 3))
    host.setting("cols", (385, 70, 193, 256), (0, 1))
    for rows, cols in ((2, 1153), (3, 2431), (2, 2304), (2, 4200), (67, 9)):
        host.also(rows=rows, cols=cols)
    host.setting("halves", (2,), (0, 1))
    host.let("pitch", "RoundUp(cols * halves / 2, 16)")
    # A loaded start lies 8,192 results in, and a result may be twice as wide as `T`.
    host.let("room", f"Larger(rows * pitch + RoundUp(cols, 16), {8192 * 4 // kernel.size}) + 512")
    host.tensors("room")
    kernel.functions.append(found.text)
    fields = [host.field(name, "uint16_t" if name == "rows" else "uint32_t") for name in ("rows", "cols", "pitch")]
    chunks = host.field("chunks", "uint16_t", f"(cols * sizeof({found.result}) + 255) / 256")
    kernel.work_in_ub("room", [f"Collapse(src, (__ubuf__ {found.result}*)dst, {', '.join(fields)}, {chunks});"])
    return kernel.program()


def _varied_counts(random, sums_lanes):
    operation = "Add" if sums_lanes else random.choice(("Add", "Add", "Max", "Min", "MulAddDst", "Axpy"))
    elements = {"Add": ("float", "float", "int32_t"), "MulAddDst": ("float",), "Axpy": ("float",)}
    kernel = Kernel(random, elements.get(operation, ("float", "half", "int32_t", "int16_t")))
    host, twist, lanes = kernel.host, kernel.twist(0.55, *_TWISTS), 256 // kernel.size
    has_tail = operation not in ("MulAddDst", "Axpy") and kernel.chance(0.75 if sums_lanes else 0.4)
    host.setting("passes", (40, 4, 5, 7, 9, 16, 18, 35), (0, 1, 2, 3, -1))
    host.setting("lacking", (24, 0, 1, lanes - 1))
    host.let("valid", f"passes * {lanes} - lacking")
    host.setting("rows", (1, 2, 3))
    host.let("room", f"(Larger(passes, 0) + 10) * {lanes} * rows")
    host.tensors("room")
    parameters, bound, before = _counts(kernel, lanes, has_tail, twist)
    stride, first = str(lanes), "0"
    if twist == "own stride":
        host.setting("stride", (lanes,), (0, lanes // 2, -lanes))
        parameters["stride"] = kernel.pick("int32_t", "uint32_t", "int16_t")
        parameters["start"] = "int32_t"
        host.let("start", "stride < 0 ? -stride * Larger(passes, 0) : 0")
        stride = "stride + start"
    elif twist == "late start":
        host.setting("first", (1, 0, 2, 5), (50,))
        parameters["first"], first = "uint16_t", "first"

    body, after = _pass(kernel, operation, f"row + c * {stride}", has_tail, twist)
    test = kernel.pick(f"c < {bound}", f"c < {bound}", f"c < {bound}", f"{bound} > c")
    start = kernel.pick(*["Reg::Duplicate(acc, (T)0);"] * 2, "Reg::Duplicate(acc, (T)-3);", "Reg::LoadAlign(acc, row);")
    lines = [*before, start, *block(f"for (uint16_t c = {first}; {test}; c++)", body)]
    if sums_lanes or (operation in ("Max", "Min") and kernel.chance(0.4)):
        kind = "SUM" if sums_lanes else operation.upper()
        lines.append(f"Reg::Reduce<Reg::ReduceType::{kind}>(acc, acc, all);")
    lines += ("Reg::StoreAlign(result, acc, all);", *after)
    if kernel.chance(0.4):
        parameters |= {"rows": "uint16_t", "pitch": "uint32_t"}
        host.let("pitch", "room / rows")
        places = ["__ubuf__ T* row = src + r * pitch;", "__ubuf__ T* result = dst + r * pitch;"]
        lines, pointers = block("for (uint16_t r = 0; r < rows; r++)", [*places, *lines]), ("dst", "src")
    else:
        pointers = ("result", "row")
    declared = [*(f"__ubuf__ T* {name}" for name in pointers), *(f"{kind} {name}" for name, kind in parameters.items())]
    registers = ["Reg::RegTensor<T> acc, term, other;", "Reg::MaskReg all = Reg::CreateMask<T>();"]
    is_template = kernel.chance(0.3)
    head = f"__simd_vf__ inline void Collect({', '.join(declared)})"
    kernel.function(head, [*registers, "Reg::Duplicate(term, (T)1);", *lines], is_template)
    arguments = ", ".join(host.field(name, kind) for name, kind in parameters.items())
    kernel.work_in_ub("room", [f"asc_vf_call<Collect{'<T>' * is_template}>(dst, src, {arguments});"])
    return kernel.program()


def _counts(kernel, lanes, has_tail, twist):
    """The parameters that say how many passes and lanes there are, the loop's bound, and the lines that come first."""
    host = kernel.host
    kind = kernel.pick("uint32_t", "uint32_t", "int32_t", "int32_t", "int64_t", "difference")
    parameters, valid = {"valid": kind}, "valid"
    if kind == "difference":
        host.setting("begin", (7, 0), (2**32 - 100,))
        host.let("end", "begin + valid")
        parameters, valid = {"begin": "uint32_t", "end": "uint32_t"}, "(end - begin)"
    elif kind != "uint32_t":
        host.also(passes=0, lacking=40)
        host.also(passes=-2, lacking=1)
    before = [f"uint32_t left = {valid};"] if has_tail or twist == "count used later" else []
    counter = kernel.pick("uint16_t", "uint16_t", "int16_t", "int32_t")
    if twist == "own count" or (not has_tail and kernel.chance(0.5)):
        host.setting("extra", (0,), (1, 5, -1, -3))
        host.let("chunks", "Larger(passes + extra, 0)" if counter == "uint16_t" else "passes + extra")
        return parameters | {"chunks": counter}, "chunks", before
    rounding = kernel.pick(*[f"({valid} + {lanes - 1}) / {lanes}"] * 4, f"{valid} / {lanes}", f"{valid} / {lanes} + 1")
    return parameters, "chunks", [f"const {counter} chunks = {rounding};", *before]


def _pass(kernel, operation, address, has_tail, twist):
    """The loop's body, and what follows the store of its result."""
    mask = "live" if has_tail else "all"
    body = ["Reg::MaskReg live = Reg::UpdateMask<T>(left);"] if has_tail or twist == "count used later" else []
    body.append(f"Reg::LoadAlign(term, {address});")
    body += kernel.pick([], [], [f"Reg::Abs(term, term, {mask});"], [f"Reg::Adds(term, term, (T)2, {mask});"])
    if twist == "stores":
        # Each pass leaves its term in the output, or over the next pass's input.
        place = kernel.pick(f"result + (c + 3) * {256 // kernel.size}", f"{address} + {256 // kernel.size}")
        body += ("Reg::Adds(other, term, (T)1, all);", f"Reg::StoreAlign({place}, other, all);")
        body += ["Reg::LocalMemBar<Reg::MemType::VEC_STORE, Reg::MemType::VEC_LOAD>();"] * place.startswith("row")
    if operation == "MulAddDst":
        body += ("Reg::Duplicate(other, (T)3);", "Reg::MulAddDst(acc, term, other, all);")
    elif operation == "Axpy":
        body.append("Reg::Axpy(acc, term, (T)2, all);")
    else:
        mode = "<T, Reg::MaskMergeMode::MERGING>" if has_tail and kernel.chance(0.8) else ""
        body.append(f"Reg::{operation}{mode}(acc, {kernel.pick('acc, term', 'acc, term', 'term, acc')}, {mask});")
    beside = f"result + {256 // kernel.size}"
    after = {
        "term used later": [f"Reg::StoreAlign({beside}, term, all);"],
        "count used later": ["Reg::MaskReg rest = Reg::UpdateMask<T>(left);", f"Reg::StoreAlign({beside}, acc, rest);"],
    }
    return body, after.get(twist, [])
