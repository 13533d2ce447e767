"""A tuned kernel that updates a tensor, which its launcher gets in one of many ways."""

from support.generated.triton.program import TritonProgram, source, tensor

_LAUNCH = "kernel[lambda meta: (triton.cdiv(n, meta['TILE']),)](x, total, n)"
_ZEROS = ("torch.zeros(n)", "torch.zeros_like(x)", "x.new_zeros((n,))")
_SET_UPS = {
    "": ["total = {zeros}", _LAUNCH],
    "given": ["total = y", _LAUNCH],
    "global": ["total = TOTAL[:n]", _LAUNCH],
    "whole global": ["total = TOTAL", _LAUNCH],
    "seeded": ["total = {zeros}", "total[0] = 5", _LAUNCH],
    "added to": ["total = {zeros}", "total.add_(y)", _LAUNCH],
    "through its data": ["total = {zeros}", "total.data += 1", _LAUNCH],
    "aliased": ["total = other = {zeros}", "other += 1", _LAUNCH],
    "maybe given": ["total = y if n % 2 else {zeros}", _LAUNCH],
    "in a loop": ["total = {zeros}", "for n in (n, n - 1):", f"    {_LAUNCH}"],
    "twice": ["total = {zeros}", _LAUNCH, "n = n - 1", _LAUNCH],
    "in a closure": ["total = {zeros}", "def add(n):", f"    {_LAUNCH}", "add(n)", "add(n - 1)"],
    "in a comprehension": ["total = {zeros}", _LAUNCH, f"[{_LAUNCH} for n in (n - 1,)]"],
}
_UPDATES = (
    "tl.atomic_add(total + i, v, mask=live)",
    "tl.atomic_add(total, tl.sum(v))",
    "tl.store(total + i, tl.load(total + i, mask=live) * 2 + v, mask=live)",
)


def generate(random):
    twist = random.choice(list(_SET_UPS)) if random.random() < 0.7 else ""
    body = [
        "i = tl.program_id(0) * TILE + tl.arange(0, TILE)",
        "live = i < n",
        "v = tl.load(x + i, mask=live, other=0.0)",
        random.choice(_UPDATES),
    ]
    configs = ", ".join(f"triton.Config({{'TILE': {tile}}})" for tile in random.sample((16, 32, 64), 2))
    decorator = f"@triton.autotune({random.choice(('', 'configs='))}[{configs}], key=['n'])\n"
    zeros = random.choice(_ZEROS)
    launcher = ["n = x.numel()", *(line.replace("{zeros}", zeros) for line in _SET_UPS[twist]), "return total"]
    text = source(
        "x, total, n, TILE: tl.constexpr",
        body,
        "x, y",
        launcher,
        head="TOTAL = torch.zeros(200)\n",
        decorator=decorator,
    )
    calls = tuple(f"{tensor('x', 'float32', n)} {tensor('y', 'float32', n)}" for n in (9, 70, 9, 131))
    return TritonProgram(text, calls, twist, is_tuned=True)
