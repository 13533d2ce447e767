"""Kernels that multiply a GM offset out in 32 bits. Some are right only because it wraps."""

from support.generated.kernel import Kernel, block, taken

_TWISTS = ("backwards", "wrapping difference", "negative row", "wrapped counter", "range test")
_PRODUCTS = (
    "(core * $rows + r) * $pitch",
    "core * $rows * $pitch + r * $pitch",
    "$pitch * (r + core * $rows)",
)
_ROW = 16


def generate(random):
    kernel = Kernel(random)
    host, twist = kernel.host, kernel.twist(0.4, *_TWISTS)
    kind = "uint32_t" if twist else kernel.pick("uint32_t", "uint32_t", "int32_t")
    # Large tensors cost nothing until they are written. The first wraps, and the second passes 2^31 only.
    host.setting("pitch", (1 << 30, 16, 48, 1024, 4096), (3 << 27, 1 << 27))
    host.setting("rows", (3, 2, 5), (0, 1))
    host.setting("cores", (2, 1, 3))
    host.also(pitch=3 << 27, rows=4, cores=2)
    host.cores = "cores"
    host.let("all", "cores * rows")
    host.address("x", f"device.Numbers<T>((all + 1) * {_ROW}, 1, 0)")
    host.address("y", "device.Blank((all + 8) * pitch * sizeof(T))")
    host.field("rows", kind)
    host.field("pitch", kind, "-pitch" if twist == "backwards" else None)
    offset, intended = _offset(kernel, twist)

    holder = kernel.pick(kind, "auto", "parameter") if twist else kernel.pick(kind, "auto", "parameter", "", "uint64_t")
    if not twist and holder == kind and kernel.chance(0.3):
        offset = f"static_cast<int64_t>(core * $rows + r) * {host.field('widePitch', 'int64_t', 'pitch')}"
    store = [f"DataCopy(yGm[{'at' if holder else offset}], a, {_ROW});"]
    if twist == "range test":
        store = block("if (at < $limit)", store)
    if holder == "parameter":
        head = f"__aicore__ inline void Put(GlobalTensor<T>& yGm, LocalTensor<T>& a, {kind} at, uint64_t limit)"
        kernel.function(head, [line.replace("$limit", "limit") for line in store])
        store = [f"Put(yGm, a, {offset}, {'$limit' if twist == 'range test' else 0});"]
    elif holder:
        store = [f"{kernel.pick('const ', '')}{holder} at = {offset};", *store]
    load = f"DataCopy(a, xGm[(GetBlockIdx() * $rows + r) * {_ROW}], {_ROW});"
    body = [load, "PipeBarrier<PIPE_ALL>();", *store, "PipeBarrier<PIPE_ALL>();"]
    kernel.members.append("TBuf<> buffer;")
    kernel.set_up.append(f"pipe.InitBuffer(buffer, {_ROW} * sizeof(T));")
    kernel.body = [f"const {kind} core = GetBlockIdx();", taken("a", "buffer", "Get")]
    kernel.body += kernel.pick(
        block(f"for ({kind} r = 0; r < $rows; r++)", body),
        [f"{kind} r = 0;", *block("while (r < $rows)", [*body, "++r;"])],
    )
    check = f"right &= Holds<T>(y, {intended} + i % {_ROW}, Number(i, 1, 0));"
    first = f"lag * {_ROW}" if twist == "range test" else 0
    host.check = block(f"for (int64_t i = {first}; i < all * {_ROW}; i++)", [f"const int64_t row = i / {_ROW};", check])
    return kernel.program(edits_scalars=True)


def _offset(kernel, twist):
    """Where the kernel stores a row, and where the host expects `row`."""
    host, product = kernel.host, kernel.pick(*_PRODUCTS)
    if twist == "backwards":
        return f"{host.field('first', 'uint32_t', 'all * pitch')} + {product}", "(all - row) * pitch"
    if not twist:
        return product, "row * pitch"
    host.setting("lag", (0, 1, 2))
    if twist == "range test":
        # Rows before the first wrap to a large offset, and are left out.
        host.field("limit", "uint64_t", "all * pitch")
        return f"(core * $rows + r - {host.field('lag', 'uint32_t')}) * $pitch", "(row - lag) * pitch"
    if twist == "wrapped counter":
        host.setting("oldest", (7, 2**32 - 1))
        ahead = f"{host.field('newest', 'uint32_t', 'oldest + lag')} - {host.field('oldest', 'uint32_t')}"
        return f"(core * $rows + r + {ahead}) * $pitch", "(row + lag) * pitch"
    first = host.field("first", "uint32_t", "lag * pitch")
    if twist == "negative row":
        return f"(core * $rows + r + {host.field('shift', 'int32_t', '-lag')}) * $pitch + {first}", "row * pitch"
    return f"(core * $rows + r - {host.field('lag', 'uint32_t')}) * $pitch + {first}", "row * pitch"
