"""Kernels whose tile or core count is a small constant. In some, the result depends on it."""

from support.generated.kernel import Kernel, block, taken

_ON_TILES = ("tile scale", "tile index", "running sum", "first tile", "fixed scratch", "short length", "whole tiles")
_ON_CORES = ("even shares", "ragged blocks", "core result", "core index", "running sum", "fixed stride", "sizes data")
_RAGGED = ("ragged blocks", "rounded copies")


def generate(random, few):
    kernel = Kernel(random, ("float", "float", "int32_t", "half"))
    host, twist = kernel.host, kernel.twist(0.4, *(_ON_TILES if few == "bytes" else (*_ON_CORES, *_RAGGED)))
    tile = kernel.pick(64, 128, 256, 400) if few == "bytes" else kernel.pick(1024, 2048)
    cores = kernel.pick(2, 3, 4, 8)
    padded = twist == "short length" or (twist not in _RAGGED and kernel.chance(0.5))
    unit = tile * cores
    host.setting("length", (20 * unit, 3 * unit, unit + 16, 48, 33 * tile, *((1, 777, 9001) if padded else ())), (0,))
    if twist == "ragged blocks":
        # At any other length, `DataCopy` drops the end of a share.
        whole = 32 // kernel.size
        host.check = [f"right = length % {whole} == 0 && (length + {cores - 1}) / {cores} % {whole} == 0;"]
        for blocks in (1, 3, 101, 1237):
            host.also(length=cores * blocks * whole)
    host.let("cores", cores)
    host.cores = "cores"
    host.tensors(f"length + {'cores * 4096' if twist == 'sizes data' else 4096}")
    length = host.field("length", kernel.pick("uint32_t", "int64_t", "uint64_t"))
    size = _tile(kernel, tile)
    kernel.members += ("TQue<TPosition::VECIN, 1> in;", "TQue<TPosition::VECOUT, 1> out;")
    kernel.set_up += (f"pipe.InitBuffer({queue}, 2, {size} * sizeof(T));" for queue in ("in", "out"))
    before, work = _work(kernel, twist, size, tile)
    count = "uint8_t" if twist == "short length" and tile <= 128 else "uint32_t"
    length_of_tile = f"end - at < {size} ? end - at : {size}"
    if twist == "rounded copies":
        length_of_tile = f"(({length_of_tile}) + 15) / 16 * 16"
    body = [
        f"const {count} n = {length_of_tile};",
        *(taken("a", "in"), kernel.copy("a", "xGm[at]", "n", padded), "in.EnQue(a);", "a = in.template DeQue<T>();"),
        *(taken("b", "out"), *work, "in.FreeTensor(a);", "out.EnQue(b);", "b = out.template DeQue<T>();"),
        kernel.copy("yGm[GetBlockIdx() * 2048]" if twist == "core result" else "yGm[at]", "b", "n", padded),
        "out.FreeTensor(b);",
    ]
    kernel.body = [*before, *_split(kernel, twist, length, size, cores, body)]
    return kernel.program(edits_scalars=True)


def _tile(kernel, tile):
    """How the kernel spells its length."""
    spelling = kernel.pick("constant", "macro", "bytes", "argument")
    if spelling == "argument":
        kernel.host.let("tile", tile)
        return kernel.host.field("tile", "uint32_t")
    definitions = {
        "constant": f"constexpr uint32_t TILE = {tile};\n",
        "macro": f"#define TILE {tile}\n",
        "bytes": f"constexpr int64_t BYTES = {tile * kernel.size};\nconstexpr int64_t TILE = BYTES / {kernel.size};\n",
    }
    kernel.functions.append(definitions[spelling])
    return "TILE"


def _split(kernel, twist, length, size, cores, body):
    count = kernel.pick("GetBlockNum()", kernel.host.field("cores", "uint32_t"))
    if twist == "fixed stride" or (twist not in ("even shares", *_RAGGED) and kernel.chance(0.4)):
        end = f"{length} / {size} * {size}" if twist == "whole tiles" else length
        step = f"{cores if twist == 'fixed stride' else count} * {size}"
        head = f"for (int64_t start = GetBlockIdx() * {size}, at = start; at < end; at += {step})"
        return [f"const int64_t end = {end};", *block(head, body)]
    share = {"even shares": f"{length} / {count}", **dict.fromkeys(_RAGGED, f"({length} + {count} - 1) / {count}")}.get(
        twist, f"(({length} + {count} - 1) / {count} + 15) / 16 * 16"
    )
    lines = [f"const int64_t share = {share};", "const int64_t start = GetBlockIdx() * share;"]
    lines.append(f"const int64_t end = start + share < {length} ? start + share : {length};")
    if twist == "even shares" and kernel.chance(0.5):
        lines[-1:] = [
            f"const int64_t left = {length} - start;",
            "const int64_t end = start + (left < share ? left : share);",
        ]
    test = f"at + {size} <= end" if twist == "whole tiles" else "at < end"
    return [*lines, *block(f"for (int64_t at = start; {test}; at += {size})", body)]


def _work(kernel, twist, size, tile):
    """What comes before the loop, and what makes `b` from `a`."""
    if twist in ("running sum", "fixed scratch"):
        kernel.members.append("TBuf<> kept;")
        kernel.set_up.append(f"pipe.InitBuffer(kept, {tile if twist == 'fixed scratch' else size} * sizeof(T));")
    barrier, scratch = "PipeBarrier<PIPE_V>();", taken("c", "kept", "Get")
    plain = kernel.pick("Muls(b, a, (T)3, n);", "Adds(b, a, (T)1, n);", "Mul(b, a, a, n);")
    return {
        "tile scale": ([], [f"Muls(b, a, xGm.GetValue(at / {size}), n);"]),
        "tile index": ([], [f"Adds(b, a, (T)(int32_t)(at / {size} % 7), n);"]),
        "core index": ([], ["Adds(b, a, (T)(int32_t)GetBlockIdx(), n);"]),
        "first tile": ([], [plain, barrier, *block("if (at == start)", ["Adds(b, b, (T)5, n);"])]),
        "fixed scratch": ([scratch], ["Adds(c, a, (T)2, n);", barrier, "Add(b, a, c, n);", barrier]),
        "running sum": (
            [scratch, f"Duplicate(c, (T)0, {size});", barrier],
            ["Max(c, c, a, n);", barrier, "Adds(b, c, (T)0, n);", barrier],
        ),
    }.get(twist, ([], [plain]))
