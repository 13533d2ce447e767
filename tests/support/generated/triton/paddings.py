"""A reduction along a row, whose masked-off lanes hold a value that changes it."""

from support.generated.triton.program import FLOATS, TritonProgram, source, tensor

_TWISTS = ("empty rows", "lengths in memory", "rows that are off", "padding is stored")
_STEPS = {
    "max": ["r = tl.max({v}, axis=0)"],
    "min": ["r = tl.min({v}, axis=0)"],
    "argmax": ["r = tl.argmax({v}, axis=0)"],
    "range": ["r = tl.max({v}, axis=0) + tl.sum(v, axis=0)"],
    "variance": ["d = v - tl.sum(v, axis=0) / n", "r = tl.sum({d * d}, axis=0) / n"],
    "exponentials": ["r = tl.sum({tl.exp(v.to(tl.float32))}, axis=0)"],
    "softmax": [
        "f = v.to(tl.float32)",
        "e = tl.exp(f - tl.max({f}, axis=0))",
        "r = tl.sum({e * f}, axis=0) / tl.sum({e}, axis=0)",
    ],
}
_RUNNING = {
    "max": ("-1000.0", "tl.maximum(best, {})"),
    "min": ("1000.0", "tl.minimum(best, {})"),
    "exponentials": ("0.0", "best + {}"),
}


def generate(random):
    twist = random.choice(_TWISTS) if random.random() < 0.4 else ""
    kind, tile = random.choice(list(_STEPS)), random.choice((16, 32))
    loops = kind in _RUNNING and not twist and random.random() < 0.4
    other, cast = random.choice(("0.0", "0")), random.choice(("", "", ".to(tl.float32)"))
    check = random.choice(("", "assert x.dtype == torch.float32", "assert x.is_floating_point()", "assert n > 0"))
    passed = f"{tile}" if twist or loops else random.choice((f"{tile}", "triton.next_power_of_2(n)"))
    mask = "live & (row != 1)" if twist == "rows that are off" else random.choice(("live", "i < n"))

    def text(is_right):
        def operand(value):
            """What is right keeps the original's answer for a row with no live lane."""
            neutral = {"max": -1000, "argmax": -1000, "range": -1000, "min": 1000}.get(kind, -1000 * (value == "f"))
            return f"tl.where(live | (n == 0), {value}, {neutral})" if is_right else value

        def filled(step):
            parts = step.replace("}", "{").split("{")
            return "".join(operand(part) if at % 2 else part for at, part in enumerate(parts))

        load = ["live = i < n", f"v = tl.load(x + row * pitch + i, mask={mask}, other={other}){cast}"]
        work = ["i = tl.arange(0, TILE)", *load, *map(filled, _STEPS[kind])]
        if loops:
            first, step = _RUNNING[kind]
            term = operand("tl.exp(v.to(tl.float32))" if kind == "exponentials" else "v")
            inner = ("i = start + tl.arange(0, TILE)", *load, f"best = {step.format(term)}")
            work = [f"best = tl.full([TILE], {first}, tl.float32)", "for start in range(0, n, TILE):"]
            work += [
                *(f"    {each}" for each in inner),
                f"r = tl.{'sum' if kind == 'exponentials' else kind}(best, axis=0)",
            ]
        body = ["row = tl.program_id(0)", "n = tl.load(lengths + row)" * (twist == "lengths in memory"), *work]
        body += ["tl.store(out + row, r)", "tl.store(tiles + row * TILE + i, v)" * (twist == "padding is stored")]
        launcher = [
            "rows, n = x.shape",
            check,
            f"assert n <= {tile}" * (not loops),
            f"out, tiles = torch.empty(rows), torch.ones(rows, {tile})",
            "lengths = torch.arange(rows) * n // rows",
            f"kernel[(rows,)](x, out, tiles, lengths, n, x.stride(0), TILE={passed})",
            "return out, tiles",
        ]
        return source("x, out, tiles, lengths, n, pitch, TILE: tl.constexpr", body, "x", launcher)

    sizes = (3, tile, tile + 5, 3 * tile - 1) if loops else (0, 1, 5, tile - 1, tile)
    # An empty row has no variance or softmax, and its sum of exponentials depends on the tile.
    sizes = [n for n in sizes if n or kind in ("max", "min", "argmax", "range")]
    ranges = {"int32": ("-9..-1", "1..9")}
    calls = tuple(
        tensor("x", dtype, 3, n, values=random.choice(ranges.get(dtype, ("-3..-1", "1..3"))))
        for dtype in ("float32", random.choice(FLOATS[1:]), "int32")
        for n in sizes
    )
    return TritonProgram(text(False), calls, twist, text(True))
