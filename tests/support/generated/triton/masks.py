"""Two operands and a result, where one access lacks the mask of the others."""

from support.generated.triton.program import FLOATS, TritonProgram, source, tensor

_TWISTS = ("longer operand", "shorter operand", "padded result", "prefix of a row", "neighbour", "mask under a flag")


def generate(random):
    twist = random.choice(_TWISTS) if random.random() < 0.4 else ""
    tile, in_rows = random.choice((16, 32, 64)), random.random() < 0.5 or twist == "prefix of a row"
    loops = in_rows and not twist and random.random() < 0.5
    use = random.choice(("+", "*", "sum", "max") if in_rows and not loops else ("+", "*", "-"))
    use = {"longer operand": "sum" if in_rows else use, "prefix of a row": "max"}.get(twist, use)
    faulty = {"shorter operand": random.choice(("b", "out")), "padded result": "out"}.get(twist)
    faulty = faulty or (random.choice(("b", "out")) if not twist and len(use) == 1 else "b")
    is_strided, mask = in_rows and random.random() < 0.5, random.choice(("live", "i < n", "n > i"))
    mask = "live" if twist == "mask under a flag" else mask
    spelled = random.choice((", mask={}", ", {}"))
    tie = random.choice(("assert a.shape == b.shape", "if a.shape != b.shape:\n    raise ValueError", ""))
    dtypes = [*random.sample(FLOATS, 2), "int32"]
    cast = random.choice(("", ".to(tl.float32)"))

    def text(unmasked):
        def masked(name, other=""):
            return "" if name == unmasked else spelled.format("i < n" if twist == "mask under a flag" else mask) + other

        row = {name: f" + row * {name}_pitch" if in_rows else "" for name in ("a", "b", "out")}
        b = f"tl.load(b{row['b']} + i{' + 1' * (twist == 'neighbour')}{masked('b', ', other=0')}){cast}"
        if use == "max" and unmasked != "b":
            b = f"tl.where(i < n, {b}, -1000)"
        value = f"x {use} y" if len(use) == 1 else f"x + tl.{use}(y, axis=0)"
        work = [
            "if FLAG:\n    live = i < n" if twist == "mask under a flag" else "live = i < n" * (mask == "live"),
            f"x = tl.load(a{row['a']} + i{masked('a', ', other=0')})",
            f"y = {b}",
            f"tl.store(out{row['out']} + i, {value}{masked('out')})",
        ]
        if loops:
            work = [
                "for start in range(0, n, TILE):",
                *(f"    {each}" for each in ("i = start + tl.arange(0, TILE)", *work) if each),
            ]
        start = "" if in_rows else "tl.program_id(0) * TILE + "
        body = ["row = tl.program_id(0)" * in_rows, f"i = {start}tl.arange(0, TILE)" * (not loops), *work]
        pitches = [f"{name}.stride(0)" if is_strided else f"{name}.shape[1]" for name in ("a", "b", "out")]
        grid = "rows" if in_rows else f"triton.cdiv({'b.numel()' if twist == 'shorter operand' else 'n'}, {tile})"
        launcher = [
            "" if twist and twist != "mask under a flag" else tie,
            "rows, n = a.shape" if in_rows else "n = a.numel()",
            f"assert n <= {tile}" * (in_rows and not loops),
            "out = torch.empty_like(b)"
            if twist == "shorter operand"
            else "out = torch.empty_like(a)" * (twist != "padded result"),
            f"kernel[({grid},)](a, b, out, n, {', '.join(pitches) if in_rows else '0, 0, 0'}, flag, TILE={tile})",
            "return out",
        ]
        parameters = "a, b, out, n, a_pitch, b_pitch, out_pitch, FLAG: tl.constexpr, TILE: tl.constexpr"
        return source(parameters, body, "a, b, " + "out, " * (twist == "padded result") + "flag=True", launcher)

    def call(dtype, n):
        rows, whole = (3,) * in_rows, -(-n // tile) * tile
        wide = {"": n, "mask under a flag": n, "padded result": n, "neighbour": whole + 1}.get(twist, whole)
        values = "-9..9" if dtype == "int32" else random.choice(("", "-3..-1"))
        tensors = [tensor("a", dtype, *rows, n, values=values), tensor("b", dtype, *rows, wide, values=values)]
        return " ".join(
            [*tensors, *[tensor("out", dtype, *rows, whole)] * (twist == "padded result"), f"flag={n % 2 == 0}"]
        )

    sizes = (1, 7, tile - 2, tile) if in_rows and not loops else (5, tile, 2 * tile + 10, 3 * tile)
    calls = tuple(call(dtype, n) for dtype in dtypes for n in sizes)
    is_right = twist not in ("", "mask under a flag")
    return TritonProgram(text(faulty), calls, twist, "" if is_right else text(None))
