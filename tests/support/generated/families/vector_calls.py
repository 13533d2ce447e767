"""Kernels whose scalar loop starts a vector function for each row."""

from support.generated.kernel import Kernel, block
from support.generated.loops import EVERY_FORM, PLAIN, count_of, loop

_TWISTS = ("own pitches", "own pitches", "converted scalar", "row as scalar", "one buffer", "narrow row", "halo")
_MORE_ROWS_THAN_16_BITS = 65_539


def generate(random):
    kernel = Kernel(random, ("float", "float", "float", "half", "int32_t"))
    host, twist = kernel.host, kernel.twist(0.55, *_TWISTS)
    lanes, is_scope = 256 // kernel.size, kernel.chance(0.35)
    is_chunked, adds_to_output = kernel.chance(0.5), kernel.chance(0.5 if twist == "own pitches" else 0.2)
    host.setting("rows", (48, 4, 7, 19), (0, 1, -2))
    host.setting("cols", (lanes + 8, 3 * lanes, 24, 2 * lanes - 3) if is_chunked else (lanes, 24, 7), (0, 1))
    count = count_of(kernel, "rows")
    has_many_rows = twist == "own pitches" and not is_chunked and kernel.chance(0.2)
    source, target = _pitches(kernel, lanes, is_chunked, twist, has_many_rows)
    host.tensors("room")

    before, head, steps = [], [], []
    row = "static_cast<uint8_t>(i)" if twist == "narrow row" else "i"
    into = f"{kernel.pick('src', 'src + $apart')}" if twist == "one buffer" else "dst"
    if "$apart" in into:
        host.setting("apart", (0, 1, 2))
        host.field("apart", "uint32_t", "apart * pitch")
    pointers = [f"{into} + {target[0]}{row} * {target[1]}", f"src + {source[0]}{row} * {source[1]}"]
    addressing = kernel.pick("direct", "direct", "locals", "tensors", "cursor") if not twist else "direct"
    if addressing == "tensors":
        pointers = [f"(__ubuf__ T*){each}[i * {source[1]}].GetPhyAddr()" for each in "ba"]
    elif addressing == "cursor":
        before, steps = ["uint32_t at = 0;"], [f"at += {source[1]};"]
        pointers = ["dst + at", "src + at"]
    if addressing in ("locals", "tensors") or (is_scope and kernel.chance(0.5)):
        head = [f"__ubuf__ T* {name} = {value};" for name, value in zip(("to", "from"), pointers, strict=True)]
        pointers = ["to", "from"]
    scalar = _scalar(kernel, twist, is_scope, head)
    before.append(f"const uint32_t width = {host.field('cols', 'uint32_t')};")

    def work(to, source, factor, width):
        return _vector_code(kernel, (to, source, factor, width), lanes, is_chunked, adds_to_output, twist == "halo")

    if is_scope:
        call = ["__VEC_SCOPE__", "{", *work(*pointers, scalar, "width"), "}"]
    else:
        is_template = kernel.chance(0.3)
        head_of = "__simd_vf__ inline void Row(__ubuf__ T* to, __ubuf__ T* from, T factor, uint32_t cols)"
        kernel.function(head_of, work("to", "from", "factor", "cols"), is_template)
        start = kernel.pick("asc_vf_call<{}>", "{}").format("Row<T>" if is_template else "Row")
        call = [f"{start}({', '.join(pointers)}, {scalar}, width);"]
        if kernel.chance(0.2):
            before += (f"{start}(dst, src, (T)2, width);", "PipeBarrier<PIPE_V>();")
    barrier = ["PipeBarrier<PIPE_V>();"] * kernel.chance(0.2)
    lines = [*before, *loop(kernel, count, [*head, *call, *barrier, *steps], (*PLAIN * 5, *EVERY_FORM))]
    if steps:
        lines.append("Duplicate(b[at], (T)7, 8);")
    if twist == "one buffer":
        lines.append("Adds(b, a, (T)0, $room);")
    kernel.work_in_ub("room", lines)
    return kernel.program(**({"operations": 12 * _MORE_ROWS_THAN_16_BITS} if has_many_rows else {}))


def _pitches(kernel, lanes, is_chunked, twist, has_many_rows):
    """For the input and the output: the first row's place, as a term of a sum, and the pitch."""
    host, unit = kernel.host, 32 // kernel.size
    is_constant = twist != "own pitches" and kernel.chance(0.4)
    widest = 3 * lanes if is_chunked else lanes
    host.let("pitch", widest if is_constant else f"RoundUp(Larger(cols, 1), {kernel.pick(unit, lanes)})")
    if twist == "narrow row" and not is_chunked:
        host.also(rows=260)
    if twist != "own pitches":
        host.let("room", f"(Larger(rows, 0) + 2) * pitch + {4 * lanes}")
        pitch = str(widest) if is_constant else host.field("pitch", kernel.pick("uint32_t", "uint16_t", "int32_t"))
        return ("", pitch), ("", pitch)
    places = []
    for side in ("in", "out"):
        host.setting(f"{side}Halves", (2,), (0, 1, -2))
        host.let(f"{side}Pitch", f"pitch * {side}Halves / 2 / {unit} * {unit}")
        kind = kernel.pick("int32_t", "int64_t", "uint32_t")
        first = f"{side}Pitch < 0 ? -{side}Pitch * Larger(rows, 0) : 0"
        start = "" if kind == "uint32_t" else f"{host.field(f'{side}First', 'int32_t', first)} + "
        places.append((start, host.field(f"{side}Pitch", kind)))
    host.let("room", f"(inHalves || outHalves ? Larger(rows, 0) : 0) * pitch + {4 * lanes}")
    if has_many_rows:
        host.also(rows=_MORE_ROWS_THAN_16_BITS, inHalves=0, outHalves=0)
    return places


def _scalar(kernel, twist, is_scope, head):
    """The row's factor. Any line that it needs is added to `head`."""
    if twist == "converted scalar":
        kernel.host.setting("quarters", (12, 11, -5), (1203,))
        given = kernel.host.field("factor", "float", "quarters / 4.0")
        kind = kernel.pick("int32_t", "int32_t", "int64_t", "int16_t", "uint8_t")
        value = f"(int32_t){given}" if kind == "uint8_t" else given
        head.append(f"{kind} whole = {value};")
        return "whole"
    if twist == "row as scalar":
        return kernel.pick("(T)(float)i", "(T)(i * 0.5f)", "(T)(float)(3 - static_cast<int32_t>(i))", "i + 1")
    return "(T)3" if is_scope else kernel.pick("(T)3", "a.GetValue(i)", "a.GetValue(2 * i + 1)")


def _vector_code(kernel, names, lanes, is_chunked, adds_to_output, has_halo):
    to, source, factor, width = names
    at = f" + c * {lanes}" if is_chunked else ""
    mask = kernel.pick("Reg::UpdateMask<T>(left)", "Reg::UpdateMask<T>(left)", "Reg::CreateMask<T>()")
    lines = [f"Reg::MaskReg live = {mask};", f"Reg::LoadAlign(value, {source}{at});"]
    lines.append(f"Reg::{kernel.pick('Muls', 'Adds')}(value, value, {factor}, live);")
    if adds_to_output:
        lines += (f"Reg::LoadAlign(old, {to}{at});", "Reg::Add(value, value, old, live);")
    lines.append(f"Reg::StoreAlign({to}{at}, value, live);")
    if is_chunked:
        lines = [
            f"const uint16_t chunks = ({width} + {lanes - 1}) / {lanes};",
            *block("for (uint16_t c = 0; c < chunks; c++)", lines),
        ]
    if has_halo:
        # It may reach into the next row, whose own store must come later.
        lines += ("uint32_t few = 8;", "Reg::MaskReg edge = Reg::UpdateMask<T>(few);", "Reg::Duplicate(old, (T)5);")
        lines.append(f"Reg::StoreAlign({to} + {lanes * (3 if is_chunked else 1)}, old, edge);")
    return ["Reg::RegTensor<T> value, old;", f"uint32_t left = {width};", *lines]
