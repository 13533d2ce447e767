"""What the Triton fixers prove from a kernel and its launchers. Nothing here runs Triton."""

import pytest
from support.triton_kernels import IMPORTS, outcome_for, write_tree


def outcome(folder, rule, text, others=()):
    write_tree(folder, {"k.py": f"import torch\n{IMPORTS}{text}", **dict(others)})
    return outcome_for(folder / "k.py", rule)


def launcher(lines, parameters="x, y"):
    return f"def launch({parameters}):\n" + "".join(f"    {line}\n" for line in lines.split("; "))


COPY = """\
@triton.jit
def copy(x, y, n, pitch, B: tl.constexpr):
    row, i = tl.program_id(0), tl.arange(0, B)
    tl.store(y + row * pitch + i, tl.load(x + row * n + i, mask=i < n))

"""
MASKED, UNTIED = "mask=i < n), mask=i < n)", "refused: nothing proves that `y` ends at `n`"


@pytest.mark.parametrize(
    ("set_up", "pitch", "expected"),
    [
        ("y = torch.empty_like(x)", "n", MASKED),
        ("y = x.new_zeros(rows, n)", "y.stride(0)", MASKED),
        ("y = torch.empty(*x.shape).half()", "x.stride()[0]", MASKED),
        ("y = y.view(rows, n)", "n", MASKED),
        ("y = y.view(-1, n)", "n", UNTIED),
        ("assert y.shape == (rows, n)", "n", MASKED),
        ("assert y.dim() == 2 and y.size(1) == n and len(y) == rows", "y.stride(0)", MASKED),
        ("if y.shape != x.shape: raise ValueError", "n", MASKED),
        ("torch._check(y.numel() == n)", "0", MASKED),
        ("global OUT; if rows > 1: OUT = torch.empty_like(x); y = OUT", "n", UNTIED),
        ("y = torch.empty_like(x); with pool() as y: pass", "n", UNTIED),
        ("y = torch.empty_like(x); y.data = x.new_empty(rows, 128 + n)", "n", UNTIED),
        ("y = pool.take(); assert y.shape == x.shape", "n", UNTIED),
        ("pass", "n", UNTIED),
        ("y = torch.empty(rows, 64 + n)", "y.stride(0)", UNTIED),
        ("y = torch.empty_like(x); y.resize_(rows, 64)", "n", UNTIED),
        ("if rows > 1: assert y.shape == x.shape", "n", UNTIED),
        ("for _ in range(rows - 1): assert y.shape == x.shape", "n", UNTIED),
        ("try: assert y.shape == x.shape; except AssertionError: pass", "n", UNTIED),
        ("assert y.shape == x.shape or n < 5", "n", UNTIED),
        ("assert 0 < x.max() < 1 and y.numel()", "n", UNTIED),
        ("y = x.new_empty(rows + 1, n)", "n", UNTIED),
        ("y = x.new_empty(rows, 200) if 0 < y < 1 else torch.empty_like(x)", "n", UNTIED),
        ("size = [rows, n]; same = size; same[1] = 128; y = torch.empty(size)", "n", UNTIED),
        ("size = [rows, n]; y = torch.empty(size)", "n", MASKED),
        ("y = torch.empty_like(x); torch.cat((x, x), out=y)", "n", UNTIED),
        ("y = y.zeros(rows, n)", "n", UNTIED),
        ("with suppress(AssertionError): assert y.shape == x.shape", "n", UNTIED),
        ("z = y; y = torch.empty_like(x); for y in (z,): pass", "n", UNTIED),
    ],
)
def test_a_store_is_masked_only_where_its_launcher_ties_the_bound_to_it(tmp_path, set_up, pitch, expected):
    text = COPY + launcher(f"rows, n = x.shape; {set_up}; copy[(rows,)](x, y, n, {pitch}, 128)")
    assert expected in outcome(tmp_path, "unmasked-tail", text)


TILES = """\
@triton.jit
def fill(y, m, n, R: tl.constexpr, B: tl.constexpr):
    r = tl.program_id(0) * R + tl.arange(0, R)[:, None]
    for start in range(0, n, B):
        c = start + tl.arange(0, B)[None, :]
        v = tl.load(y + r * n + c, mask=(r < m) & (c < n))
        tl.store(y + r * n + c, v * 2, mask=r < m)

"""


@pytest.mark.parametrize(
    ("programs", "more", "expected"),
    [
        ("triton.cdiv(m, 8)", "", "mask=(r < m) & (c < n))\n\n"),
        ("1", "", UNTIED),
        ("triton.cdiv(m, 8)", "def outer(y):\n    launch(None, y[:4])\n", UNTIED),
    ],
)
def test_lanes_past_a_row_are_a_fault_only_if_the_last_row_has_them(tmp_path, programs, more, expected):
    text = TILES + launcher(f"m, n = y.shape; fill[({programs},)](y, m, n, 8, 128)") + more
    assert expected in outcome(tmp_path, "unmasked-tail", text)


TIED = launcher("rows, n = x.shape; copy[(rows,)](x, torch.empty_like(x), n, n, 128)")


@pytest.mark.parametrize(
    ("more", "others", "expected"),
    [
        ("", {}, MASKED),
        ("def each(xs):\n    return [copy[(1,)](x, x, 3, 3, 8) for x in xs]\n", {}, "line 14 of k.py uses the kernel"),
        ("", {"b.py": "from k import copy as c\ndef f(x, y):\n    c[(1,)](x, y, 3, 8, 8)\n"}, UNTIED),
        ("", {"b.py": "import k\ndef f(x, y):\n    k.copy[(1,)](x, y, 3, 8, 8)\n"}, UNTIED),
        ("", {"b.py": "from k import *\ndef f(x, y):\n    copy[(1,)](x, y, 3, 8, 8)\n"}, UNTIED),
        ("", {"b.py": "import k\nKERNELS = {0: getattr(k, 'copy')}\n"}, "line 2 of b.py uses the kernel"),
        ("def again(x):\n    return copy.warmup(x, x, 3, 3, 8, grid=(1,))\n", {}, "line 14 of k.py uses the kernel"),
        ("", {"b.py": "from other import copy\ndef f(x, y):\n    copy[(1,)](x, y, 3, 8, 8)\n"}, MASKED),
    ],
)
def test_every_launcher_counts(tmp_path, more, others, expected):
    assert expected in outcome(tmp_path, "unmasked-tail", COPY + TIED + more, others)


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        ("tl.exp(v) * 2", "i, mask=i < n, other=0.0)"),
        ("v - tl.sum(tl.where(i < n, v, 0))", "i, mask=i < n, other=0.0)"),
        ("v - tl.sum(v)", "refused"),
        ("tl.cumsum(v, reverse=True)", "refused"),
        ("tl.flip(v)", "refused"),
        ("helper(v)", "refused"),
        ("tl.sum(tl.where(i.to(tl.int8) < n, v, 0))", "refused"),
    ],
)
def test_a_load_needs_no_tie_if_its_spare_lanes_are_dropped(tmp_path, result, expected):
    body = f"    i = tl.arange(0, B)\n    v = tl.load(x + i)\n    tl.store(y + i, {result}, mask=i < n)\n"
    assert expected in outcome(tmp_path, "unmasked-tail", f"@triton.jit\ndef k(x, y, n, B: tl.constexpr):\n{body}")


PEAK = """\
@triton.jit
def peak(x, y, n, B: tl.constexpr):
    i = tl.arange(0, B)
    v = tl.load(x + i, mask=i < n, other=0.0)
    tl.store(y, tl.max(v))

"""
INFINITE, BY_TILE = 'other=float("-inf")', "tl.where(i < n, v, tl.min(v))"


@pytest.mark.parametrize(
    ("check", "tile", "expected"),
    [
        ("assert n > 0 and x.dtype in (torch.float16, torch.bfloat16)", "64", INFINITE),
        ("assert x.is_floating_point()", "triton.next_power_of_2(n)", INFINITE),
        ("x = x.float(); if n == 0: return", "64", INFINITE),
        ("assert n > 0", "64", BY_TILE),
        ("assert n > 0 and x.dtype in (torch.float32, torch.int32)", "64", BY_TILE),
        ("assert x.dtype == torch.float32", "64", BY_TILE),
    ],
)
def test_an_infinity_needs_floats_and_a_live_lane(tmp_path, check, tile, expected):
    text = PEAK + launcher(f"n = x.numel(); {check}; peak[(1,)](x, y, n, {tile})")
    assert expected in outcome(tmp_path, "reduction-padding", text)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("tl.max(v)", "tl.max(v) - tl.sum(v) / B", "may count the masked-off lanes"),
        ("tl.max(v)", "tl.sum(tl.exp(v)) + tl.sum(-(i >= n))", "may count the masked-off lanes"),
        ("tl.max(v)", "tl.sum(tl.exp(v)) + n - 64", "may count the masked-off lanes"),
        ("tl.max(v)", "tl.log(tl.sum(tl.exp(v)) / n + 1e-6)", "tl.where(i < n, tl.exp(v), 0.0)"),
        ("n, 64)", "n, y.shape[1])", "refused: nothing proves that the masked-off lanes are no data"),
        ("i = tl.arange", "i = tl.program_id(0) * 2 + tl.arange", "slides like a window"),
    ],
)
def test_padding_that_may_be_meant_as_data_stays(tmp_path, old, new, expected):
    text = PEAK + launcher("n = x.numel(); peak[(1,)](x, y, n, 64)")
    assert expected in outcome(tmp_path, "reduction-padding", text.replace(old, new))


@pytest.mark.parametrize(("use", "expected"), [("tl.sum(v * v)", "other=0.0)"), ("tl.sort(v)", "change no result")])
def test_the_lanes_that_a_new_mask_fills_must_change_no_result(tmp_path, use, expected):
    body = f"    i = tl.arange(0, B)\n    v = tl.load(x + i)\n    tl.store(y + i, {use}, mask=i < n)\n"
    text = f"@triton.jit\ndef k(x, y, n, B: tl.constexpr):\n{body}{launcher('k[(1,)](x, y, x.numel(), 64)')}"
    assert expected in outcome(tmp_path, "unmasked-tail", text)


def test_a_tile_with_no_name_gets_one(tmp_path):
    load = "tl.load(x + i, mask=i < n, other=0.0)"
    text = PEAK.replace(f"    v = {load}\n", "").replace("max(v)", f"max({load})")
    expected = f"    tile = {load}\n    tl.store(y, tl.max(tl.where(i < n, tile, tl.min(tile))))\n"
    assert expected in outcome(tmp_path, "reduction-padding", text)


def test_two_tiles_of_a_statement_get_two_names(tmp_path):
    text = PEAK.replace("tl.max(v)", "tl.max(tl.sin(v)) - tl.min(tl.abs(v))")
    assert "    tile = tl.sin(v)\n    tile1 = tl.abs(v)\n" in outcome(tmp_path, "reduction-padding", text)


FREED = "def k(x, y, n, B"


@pytest.mark.parametrize(
    ("use", "check", "expected"),
    [
        ("v.to(tl.float32) / n", "pass", FREED),
        ("v.to(tl.float32) + tl.cdiv(n, B)", "pass", FREED),
        ("v.to(tl.float32) + (n - B) // 8", "assert n >= 64", FREED),
        ("v.to(tl.float32) + (n - B) // 8", "assert n >= 8", "refused: nothing proves that `(n - B) // 8`"),
        ("v * n", "assert x.dtype in (torch.float16, torch.int64)", FREED),
        ("v * n", "pass", "refused: nothing proves that `v` is never `bfloat16`"),
        ("v.to(tl.int8) + n", "pass", "would be promoted"),
        ("v / n", "x = x.to(torch.uint8)", "would be promoted"),
        ("i + (n + 0x7FFFFFF0)", "pass", "could overflow 32 bits"),
        ("v * (0.5 / n)", "pass", "may be a Python float"),
        ("i + (n or 3)", "pass", "which code is compiled"),
        ("(i + t) % n", "pass", "a real division on every trip"),
        ("i % n + t", "pass", FREED),
    ],
)
def test_a_count_leaves_constexpr_only_if_every_use_means_the_same(tmp_path, use, check, expected):
    body = (
        f"    i = tl.arange(0, B)\n    for t in range(2):\n        v = tl.load(x + i)\n        tl.store(y + i, {use})\n"
    )
    text = f"@triton.jit\ndef k(x, y, n: tl.constexpr, B: tl.constexpr):\n{body}\n"
    text += launcher(f"n = x.numel(); {check}; k[(1,)](x, y, n, 64)")
    assert expected in outcome(tmp_path, "varying-constexpr", text)


TALLY = """\
SUMS = torch.zeros(1)

@triton.autotune([triton.Config({"B": 64}), triton.Config({"B": 128})], key=[])
@triton.jit
def tally(x, y, B: tl.constexpr):
    tl.atomic_add(y, tl.sum(tl.load(x + tl.arange(0, B))))

"""


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ("y = x.new_zeros(1); assert y.numel(); tally[(1,)](x, y)", "reset_to_zero"),
        ("for _ in range(2):;     y = torch.zeros(1);     tally[(1,)](x, y)", "restore_value"),
        ("tally[(1,)](x, SUMS)", "restore_value"),
        ("y = torch.zeros_like(x); y[0] = 1; tally[(1,)](x, y)", "restore_value"),
        ("y = z = torch.zeros(1); z += 1; tally[(1,)](x, y)", "restore_value"),
        ("y = torch.zeros(1); return lambda: tally[(1,)](x, y)", "restore_value"),
        ("y = torch.zeros(1); while x:;     tally[(1,)](x, y)", "restore_value"),
        ("def seed(): y.add_(1); y = torch.zeros(1); seed(); tally[(1,)](x, y)", "restore_value"),
    ],
)
def test_only_a_tensor_that_is_fresh_for_each_launch_is_reset(tmp_path, lines, expected):
    assert expected in outcome(tmp_path, "autotune-mutates-input", TALLY + launcher(lines, "x, y=None"))
