"""Each kind of fault, shown by `kernlint sim` through a launcher, and silence on the repaired twin."""

import pytest
from support.command import FIXTURES, marks
from support.launchers import kinds, needs_torch, sim, write

pytestmark = needs_torch

SCALE = """
@triton.autotune([triton.Config({"SPAN": 64}), triton.Config({"SPAN": 16})], key=["count"])
@triton.jit
def scale_kernel(x, y, count, factor, SPAN: tl.constexpr):
    at = tl.program_id(0) * SPAN + tl.arange(0, SPAN)
    tl.store(y + at, tl.load(x + at, mask=at < count) * factor, mask=at < count)

def scale(x, factor=2.0):
    assert x.is_contiguous(), "x must be contiguous"
    y = torch.empty_like(x)
    scale_kernel[lambda meta: (triton.cdiv(x.numel(), meta["SPAN"]),)](x, y, x.numel(), factor)
    return y
"""


@pytest.mark.parametrize("path", sorted((FIXTURES / "launchers").glob("*.py")), ids=lambda path: path.stem)
def test_a_case_shows_exactly_its_marked_faults(path, capsys):
    code, report, _ = sim(capsys, path, path.read_text().partition("\n")[0].removeprefix("# kernlint sim"))
    assert {(path, fault["location"]["row"], fault["kind"]) for fault in report["faults"]} == marks(path)
    assert code == (".bad" in path.name)
    assert report["launches"]


def test_a_sweep_finds_a_tail_and_its_flags_show_it_again(capsys):
    path = FIXTURES / "cases/triton/unmasked-tail.bad.py"
    _, report, notes = sim(capsys, path, "--sweep --input lows=float32[512]")
    assert kinds(report) == ["out-of-bounds"]
    assert "may be meant for contiguous tensors" in notes
    assert sim(capsys, path, report["faults"][0]["case"])[1]["faults"] == report["faults"]


def test_trial_runs_of_a_tuner_change_an_input(capsys):
    _, report, _ = sim(capsys, FIXTURES / "cases/triton/autotune-mutates-input.bad.py")
    assert kinds(report) == ["tuning-dependent"]


def test_a_grid_that_fits_only_one_configuration(tmp_path, capsys):
    path = write(tmp_path / "scale.py", SCALE.replace('meta["SPAN"]', "64"))
    [fault] = sim(capsys, path, "--input x=float32[40]")[1]["faults"]
    assert fault["kind"] == "unwritten-output"
    assert "24 of the 40" in fault["message"] and "if the tuner picks SPAN=16" in fault["message"]


def test_references(tmp_path, capsys):
    path = write(tmp_path / "scale.py", SCALE)
    write(tmp_path / "reference.py", "def reference(x, factor): return x * factor\ndef off(x): return x * 3\n", "")
    assert sim(capsys, path, "--input x=bfloat16[5,9] --reference")[0] == 0
    assert kinds(sim(capsys, path, "--input x=float32[9] --reference reference.py:off")[1]) == ["wrong-result"]
    code, _, errors = sim(capsys, path, "--input x=float32[9] --reference reference.py:absent")
    assert code == 2 and "no function `absent`" in errors


def test_a_table_in_the_configuration_gives_a_case(tmp_path, capsys):
    path = write(tmp_path / "scale.py", SCALE)
    table = '[[launch]]\nfile = "scale.py"\nentry = "scale"\ninput = { x = "float16[130]" }\nattr = { factor = 0.5 }\n'
    (tmp_path / "kernlint.toml").write_text(table)
    code, report, _ = sim(capsys, path)
    assert code == 0 and [each["kernel_info"]["grid"] for each in report["launches"]] == [[3, 1, 1]]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--input z=float32[4]", "no launcher takes `z`; there is scale(x, factor)"),
        ("--launch other", "no launch `other`; choose from scale"),
        ("--input x=float32[4,4]@1", "one stride for each dimension"),
        ("--input x=float32[4]@NZ", "and no format"),
        ("--input x=float32[4]@2", "rejects this case: line 12: AssertionError: x must be contiguous"),
        ("--input x=float32[4] --reference absent.py", "absent.py: no such file"),
    ],
)
def test_a_case_that_cannot_run_says_why(tmp_path, capsys, flags, message):
    code, _, errors = sim(capsys, write(tmp_path / "scale.py", SCALE), flags)
    assert code == 2 and message in errors


def test_indices_that_a_sweep_sets_to_zero_are_doubted(tmp_path, capsys):
    text = """
@triton.jit
def pick_kernel(x, ranks, y, count):
    rank = tl.load(ranks + tl.program_id(0))
    tl.store(y + tl.program_id(0), tl.load(x + tl.where(count > 1, 0, rank - 1)))

def pick(x, ranks):
    assert x.dim() == 1 and ranks.shape == x.shape and not ranks.is_floating_point()
    y = torch.empty_like(x)
    pick_kernel[(len(x),)](x, ranks, y, len(x))
    return y
"""
    _, report, notes = sim(capsys, write(tmp_path / "pick.py", text), "--sweep")
    assert report["faults"] == [] and "may count from 1" in notes
