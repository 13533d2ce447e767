"""Kernels that stream tiles through queues, some of which rely on how many buffers a queue has."""

from support.generated.kernel import Kernel, block, taken
from support.generated.loops import count_of, loop

_UB_BYTES = 248 * 1024
_OPERATIONS = ("Muls(b, a, (T)3, n);", "Adds(b, a, (T)1, n);", "Mul(b, a, a, n);", "Add(b, a, a, n);")
_PLACES = ("int64_t i", "int64_t from", "int64_t to", "uint32_t n")
_ON_COPIES = ("rare load", "short load", "rare store", "own pitch", "long store", "ring", "reads back")
_ON_RESULTS = ("rare result", "running sum", "cleared once", "cached tensor", "side load", "spare lanes")


def generate(random, buffers):
    kernel = Kernel(random)
    shape = kernel.pick("two queues", "two queues", "two inputs", "bound queue")
    twist = kernel.twist(0.45, *_ON_COPIES, "own pitch", *(() if shape == "bound queue" else _ON_RESULTS))
    padded = kernel.chance(0.5)
    queues = {"two queues": ["in", "out"], "two inputs": ["in", "other", "out"], "bound queue": ["in"]}[shape]
    tile = _tiling(kernel, padded, len(queues), buffers)
    _allocate(kernel, queues, buffers, tile, twist)
    returns_early = twist != "reads back" and kernel.chance(0.2)
    count = count_of(kernel, "tiles")
    head = _places(kernel, tile, count, padded, twist, buffers)
    size = f"(cores * Larger(tiles, 1) * {2 if twist == 'own pitch' else 1} + {6 * (twist == 'reads back')})"
    kernel.host.tensors(f"{size} * (tile + 32) + 16", kernel.host.sharing(), unit="tile")
    if "$every" in (condition := _condition(kernel, buffers)) and twist.startswith("rare"):
        kernel.host.setting("every", (1, 2, 3), (4, 1000))
        kernel.host.field("every", "uint32_t")
    body = [
        *head,
        *kernel.stage("CopyIn", _PLACES, _load(kernel, queues, padded, twist, condition)),
        *(kernel.stage("Compute", _PLACES, _compute(kernel, queues, twist, condition, buffers)) if queues[1:] else []),
        *kernel.stage("CopyOut", _PLACES, _store(kernel, queues[-1], padded, twist, condition)),
    ]
    kernel.body += loop(kernel, count, body)
    if kernel.chance(0.15):
        kernel.body = block("for (uint32_t sweep = 0; sweep < 2; sweep++)", [*kernel.body, "PipeBarrier<PIPE_ALL>();"])
    if returns_early:
        kernel.set_up[:0] = block(f"if ({count.text} <= 0)", ["return;"])
    return kernel.program()


def _tiling(kernel, padded, queues, buffers):
    """Returns the tile's length."""
    host = kernel.host
    host.setting("tiles", (12, 3, 5, 9, 17), (0, 1, 2, -2))
    host.setting("cores", (1, 2, 3) if kernel.chance(0.4) else (1,))
    host.cores = "cores"
    if kernel.chance(0.35):
        length = kernel.pick(256, 1024, 2048)
        host.let("tile", length)
        kernel.functions.append(f"constexpr uint32_t TILE = {length};\n")
        return "TILE"
    host.setting("tile", (1024, 128, 256, *((777, 250) if padded else ())), (16, 1) if padded else (16,))
    # On both sides of the size at which one more buffer stops fitting, and the most that the original holds.
    for held in dict.fromkeys((buffers, buffers + 1, kernel.pick(2, 4, 6, 8) if buffers > 1 else 2)):
        most = (_UB_BYTES - 128) // (queues * held * kernel.size) // 16 * 16
        host.also(tile=most - kernel.pick(0, 16, 512), tiles=2, cores=1)
        host.also(tile=most + (16 if held > buffers else -4096), tiles=2, cores=1)
    return host.field("tile", kernel.pick("uint32_t", "uint32_t", "int32_t", "uint16_t", "int64_t"))


def _allocate(kernel, queues, buffers, tile, twist):
    position = kernel.pick("TPosition", "AscendC::QuePosition")
    depth = kernel.pick(1, buffers)
    kernel.members += [
        f"TQue<{position}::{'VECOUT' if each == 'out' else 'VECIN'}, {depth}> {each};" for each in queues
    ]
    if len(queues) == 1:
        kernel.members[-1] = f"TQueBind<{position}::VECIN, {position}::VECOUT, {depth}> in;"
    count = kernel.pick(buffers, "BUFFERS")
    if count == "BUFFERS":
        kernel.functions.append(f"constexpr int32_t BUFFERS = {buffers};\n")
    if twist == "long store" or (tile != "TILE" and kernel.chance(0.3)):
        tile = kernel.host.field("room", "uint32_t", "RoundUp(tile, 32)")
    calls = [f"pipe.InitBuffer({each}, {count}, {tile} * sizeof(T));" for each in queues]
    is_used = twist in ("side load", "spare lanes")
    if is_used or kernel.chance(0.5):
        size = f"{tile} * sizeof(T)" if is_used else kernel.pick("100", "100", f"{tile} / 4 + 1", "$spare")
        if size == "$spare":
            kernel.host.setting("spare", (64, 100), (200_000, 235_000))
            kernel.host.field("spare", "uint32_t")
        kernel.members.append(f"TBuf<{position}::VECCALC> side;")
        calls.insert(kernel.random.randrange(len(calls) + 1), f"pipe.InitBuffer(side, {size});")
    kernel.set_up += calls


def _places(kernel, tile, count, padded, twist, buffers):
    """Defines `n`, `from` and `to` in a pass."""
    host = kernel.host
    host.setting("lacking", (0, 16, 48, *((1, 5) if padded else ())))
    host.let("tail", "tile > lacking ? tile - lacking : tile")
    length = kernel.pick(tile, "clipped", "tail")
    if length == "clipped":
        total = host.field("total", "int64_t", "(tiles - 1) * tile + tail")
        length = f"{total} - i * {tile} < {tile} ? {total} - i * {tile} : {tile}"
    elif length == "tail":
        length = f"i + 1 == {count.text} ? {host.field('tail', 'uint32_t')} : {tile}"
    share = host.field("share", "uint64_t", f"Larger(tiles, 1) * (tile + 32){' * 2' * (twist == 'own pitch')}")
    kernel.body.append(f"const int64_t start = GetBlockIdx() * {share};")
    source = target = f"start + static_cast<int64_t>(i) * {tile}"
    lines = []
    if twist == "own pitch":
        host.setting("eighths", (8, 16), (0, 4, 7, -8, -4))
        host.let("pitch", "tile * eighths / 8")
        first = host.field("first", "int64_t", "pitch < 0 ? -pitch * Larger(tiles, 0) : 0")
        target = f"start + {first} + static_cast<int64_t>(i) * {host.field('pitch', kernel.pick('int32_t', 'int64_t'))}"
    elif twist == "ring":
        host.setting("slots", (64, buffers, buffers + 1), (1,))
        target = f"start + i % {host.field('slots', 'uint32_t')} * {tile}"
    elif twist == "reads back":
        host.setting("lag", (6, 1, 2, 3, 4), (0, 5))
        kernel.set_up[0] = "xGm.SetGlobalBuffer((__gm__ T*)y);"
        lag = host.field("lag", "uint32_t", "lag * tile")
        if kernel.chance(0.5):
            kernel.set_up[1] = f"yGm.SetGlobalBuffer((__gm__ T*)y + {lag});"
        else:
            target += f" + {lag}"
    elif kernel.chance(0.25):
        kernel.body.append("int64_t cursor = start;")
        source, target, lines = "cursor", "cursor", [f"cursor += {tile};"]
    return [f"const uint32_t n = {length};", f"const int64_t from = {source};", f"const int64_t to = {target};", *lines]


def _condition(kernel, buffers):
    """Holds until each buffer has been filled once, and then only in some passes."""
    periodic = "i % $every == 0" if buffers == 1 else f"i / {buffers} % $every == 0"
    return kernel.pick(f"i < {buffers}", f"i < {buffers} || i % $every == 0", periodic, periodic)


def _load(kernel, queues, padded, twist, condition):
    lines = [kernel.copy("loaded", "xGm[from]", "n", padded)]
    if twist == "rare load":
        lines = block(f"if ({condition})", lines)
    elif twist == "short load":
        kernel.host.setting("fresh", (100_000, 16, 64))
        fresh = kernel.host.field("fresh", "uint32_t")
        lines = [f"const uint32_t part = i < 2 || n < {fresh} ? n : {fresh};"]
        lines.append(kernel.copy("loaded", "xGm[from]", "part", padded))
    lines = [taken("loaded", "in"), *lines]
    if twist == "side load":
        lines += (taken("extra", "side", "Get"), kernel.copy("extra", "xGm[from + 16]", "n", padded))
    lines.append("in.EnQue(loaded);")
    if "other" in queues:
        source = kernel.pick("xGm[from + 16]", "yGm[to]")
        lines += (taken("second", "other"), kernel.copy("second", source, "n", padded), "other.EnQue(second);")
    return lines


def _compute(kernel, queues, twist, condition, buffers):
    lines = ["Add(b, a, c, n);" if "other" in queues else kernel.pick(*_OPERATIONS)]
    if twist == "rare result":
        lines = block(f"if ({condition})", lines)
    elif twist == "running sum":
        lines = [*block(f"if (i < {buffers})", ["Duplicate(b, (T)0, n);"]), "Add(b, b, a, n);"]
    elif twist == "cleared once":
        lines = [*block(f"if (i < {buffers})", ["Duplicate(b, (T)0, n);"]), "Adds(b, a, (T)1, n / 2);"]
    elif twist == "cached tensor":
        kernel.members.append("LocalTensor<T> earliest;")
        lines = [*block("if (i == 0)", ["earliest = a;"]), f"Add(b, a, i % {buffers} ? a : earliest, n);"]
    elif twist == "side load":
        lines = ["Add(b, a, side.template Get<T>(), n);"]
    elif twist == "spare lanes":
        lines = _through_scratch(kernel)
    elif twist == "long store":
        lines = ["Duplicate(b, (T)0, $room);", *lines]
    takes, frees = [taken("a", "in", "DeQue")], ["in.FreeTensor(a);"]
    if "other" in queues:
        takes, frees = [*takes, taken("c", "other", "DeQue")], [*frees, "other.FreeTensor(c);"]
    return [*takes, taken("b", "out"), *lines, "out.EnQue(b);", *frees]


def _through_scratch(kernel):
    """Computes on whole blocks, and so on what an earlier tile left. One way lets that reach the next result."""
    whole = "(n + 15) / 16 * 16"
    test = kernel.pick("if constexpr (IsSameType<T, float>::value)", "if (i % 2 == 0)")
    other = kernel.pick(f"Adds(s, a, (T)1, {whole});", f"Adds(s, a, (T)1, {whole});", f"Add(s, s, a, {whole});")
    kernel.body += (taken("cleared", "side", "Get"), "Duplicate(cleared, (T)0, 16);")
    arms = [*block(test, [f"Muls(s, a, (T)3, {whole});"]), *block("else", [other])]
    if kernel.chance(0.5):
        steps = (f"Adds(a, s, (T)1, {whole});", f"Add(s, a, a, static_cast<int32_t>({whole}));")
        arms += (line for step in steps for line in ("PipeBarrier<PIPE_V>();", step))
    return [taken("s", "side", "Get"), *arms, "PipeBarrier<PIPE_V>();", "Adds(b, s, (T)2, n);"]


def _store(kernel, queue, padded, twist, condition):
    lines = [kernel.copy("yGm[to]", "result", "$room" if twist == "long store" else "n", padded)]
    if twist == "rare store":
        lines = block(f"if ({condition})", lines)
    return [taken("result", queue, "DeQue"), *lines, f"{queue}.FreeTensor(result);"]
