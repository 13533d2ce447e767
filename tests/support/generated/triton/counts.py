"""A kernel that uses a count in many ways. The count is a `tl.constexpr`, or an argument that Triton specialises on."""

from support.generated.triton.program import FLOATS, TritonProgram, source, tensor

_USES = {
    "": "",
    "mean": "v = v.to(tl.float32) / num_tokens",
    "tiles": "v = v.to(tl.float32) + tl.cdiv(num_tokens, 8)",
    "last": "v = tl.where(i == num_tokens - 1, v, -v)",
    "loop": "for t in range(num_tokens // 8):\n    v += tl.load(x + t)",
    "windows": "for t in range((num_tokens - 12) // 8 + 1):\n    v += tl.load(x + t)",
    "remainder": "v = v.to(tl.float32) + (num_tokens - 20) % 8",
    "half": "v = v.to(tl.float32) + (num_tokens - 2) // 2",
    "reciprocal": "v = v * (1.0 / num_tokens)",
    "scaled": "v = v * num_tokens * 0.37",
    "added": "v = (v + num_tokens) > 100",
    "divided": "v = v / num_tokens",
    "compared": "v = tl.where(v * 290 < num_tokens, v, -v)",
    "selected": "v = tl.where(i % 2 == 0, v, num_tokens) * 3",
    "accumulated": "for _ in range(2):\n    v += tl.minimum(v, num_tokens)",
    "both": "v = v.to(tl.float32) + ((num_tokens > 3) + (num_tokens > 9))",
    "either": "v = v.to(tl.float32) + (num_tokens - 5 or 7)",
    "backwards": "for t in range(40, 0, -num_tokens):\n    v += 1",
}


def generate(random, is_constant, target=""):
    twists = random.sample(list(_USES), random.choice((1, 1, 2)))
    tile, check = (
        random.choice((32, 128)),
        random.choice(("", "", "assert x.dtype == torch.float32", "assert num_tokens >= 20")),
    )
    body = [
        "i = tl.program_id(0) * TILE + tl.arange(0, TILE)",
        "live = i < num_tokens",
        "v = tl.load(x + i, mask=live, other=0)",
        *(_USES[each] for each in twists if target or is_constant),
        "tl.store(out + i, v, mask=live)",
    ]
    if not (target or is_constant):
        # On a GPU only a count that reaches no mask is reported.
        body = [
            "i = tl.arange(0, TILE)",
            "v = tl.load(x + i * 0)",
            *(_USES[each] for each in twists),
            "if tl.program_id(0) < num_tokens:\n    tl.store(out, tl.sum(v))",
        ]
    launcher = [
        f"num_tokens = {random.choice(('x.numel()', 'x.shape[0]'))}",
        check,
        "out = torch.zeros(num_tokens)",
        f"kernel[(triton.cdiv(num_tokens, {tile}),)](x, out, num_tokens, TILE={tile})",
        "return out",
    ]
    parameters = f"x, out, num_tokens{': tl.constexpr' * is_constant}, TILE: tl.constexpr"
    text = f"# kernlint: target={target}\n" * bool(target) + source(parameters, body, "x", launcher)
    # Only at 1 is an argument a constant, and there it gives a narrow type another rounding than at any other size.
    dtypes = (*FLOATS, "int8", "uint8", "int32") if is_constant else ("float32", "int32")
    calls = (
        tensor("x", dtype, n, values="0..99" * ("int" in dtype))
        for dtype in dtypes
        for n in random.sample((1, 1, 5, 11, 16, 27, 100, 277), 3)
    )
    return TritonProgram(text, tuple(calls), " and ".join(filter(None, twists)))
