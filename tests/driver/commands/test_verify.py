"""`kernlint verify`, through the installed command."""

import json
import sys

import pytest
from support.command import FIXTURES, kernlint
from support.streams import CASES, DOUBLED, HOST_TILED, ONE_SHAPE, SCALE, after, before, edited, program

SHORT = edited(SCALE, ONE_SHAPE)
MULS = "Muls(y, x, 4.0f, count);"
SUMS = edited(
    (CASES / "row_sum.asc").read_text(), ("Arg(argc, argv, 1, 90), cols = Arg(argc, argv, 2, 200)", "4, cols = 999 + 1")
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Builds are cached by path and content, so tests that share a folder share them."""
    return tmp_path_factory.mktemp("verify")


def verify(folder, original, *edits, flags=()):
    program(folder, original, "old.asc")
    program(folder, edited(original, *edits), "new.asc")
    return verdict("old.asc", "new.asc", *flags, cwd=folder)


def verdict(*arguments, **options):
    done = kernlint("verify", "--output-format", "json", *arguments, **options)
    result = json.loads(done.stdout)
    assert done.returncode == {"verified": 0, "no-gain": 1, "refuted": 1, "unverified": 2}[result["verdict"]]
    return result


def test_a_header_edited_in_one_of_two_directories(tmp_path):
    kernel, marker, host = SHORT.partition("int main")
    for name, text in (("old", kernel), ("new", edited(kernel, DOUBLED))):
        program(tmp_path / name, f'#include "scale.h"\n{marker}{host}')
        (tmp_path / name / "scale.h").write_text(text)
    result = verdict("old", "new", cwd=tmp_path)
    assert result["verdict"] == "verified"
    assert result["cycles_after"] < 0.7 * result["cycles_before"]
    assert verdict("old/kernel.asc", "new/kernel.asc", cwd=tmp_path)["cycles_after"] == result["cycles_after"]


def test_a_refutation_names_the_launch_the_element_and_the_line(tmp_path):
    program(tmp_path, SCALE, "old.asc")
    program(tmp_path, edited(SCALE, (MULS, "Muls(y, x, count < TILE ? 2.0f : 4.0f, count);")), "new.asc")
    done = kernlint("verify", "old.asc", "new.asc", cwd=tmp_path)
    assert done.returncode == 1
    assert done.stdout.startswith("refuted: on old.asc, arguments 65537, element 65536 of buffer 1 (float) is ")
    assert "new.asc:55: DataCopyPad(yGm_[offset], y, copy);" in done.stdout


def test_a_shape_written_into_main_is_varied_too(tmp_path):
    dropped_tail = ("offset < length_;", "offset + TILE <= length_;")
    result = verify(tmp_path, edited(SCALE, (ONE_SHAPE[0], "8192")), DOUBLED, dropped_tail)
    assert result["verdict"] == "refuted"
    assert "length = 8195, element 8192" in result["reason"]


def test_no_changed_token_is_no_gain_without_a_compiler(tmp_path):
    program(tmp_path, SCALE, "old.asc")
    program(tmp_path, edited(SCALE, (MULS, "Muls(y,  x, /* scale */ 4.0f,\n count);")), "new.asc")
    assert verdict("old.asc", "new.asc", cwd=tmp_path, env={"PATH": ""})["verdict"] == "no-gain"


@pytest.mark.parametrize(("ending", "expected"), [("  # the same\n", "no-gain"), (" + 1\n", "unverified")])
def test_python_without_kernels_is_compared_but_never_run(ending, expected, tmp_path):
    (tmp_path / "old.py").write_text("BLOCK = 64\n")
    (tmp_path / "new.py").write_text("BLOCK = 64" + ending)
    result = verdict("old.py", "new.py", cwd=tmp_path)
    assert result["verdict"] == expected
    assert ("nothing was run: new.py is Python" in result["reason"]) == (expected == "unverified")


def test_a_number_that_the_edit_brings_in_is_tried_as_a_size(folder):
    result = verify(folder, SCALE, DOUBLED, (MULS, "Muls(y, x, count == 777 ? 2.0f : 4.0f, count);"))
    assert result["verdict"] == "refuted"
    assert "arguments 777," in result["reason"]


def test_a_compile_error_is_placed_in_the_edited_file(folder):
    assert "does not compile: new.asc:" in verify(folder, SHORT, (MULS, "Muls(y, x, 4.0f, count;"))["reason"]


def test_right_but_no_faster(folder):
    assert verify(folder, SHORT, (MULS, "Muls(y, x, 2.0f + 2.0f, count);"))["verdict"] == "no-gain"


def test_a_small_saving_in_lines_that_compute_nothing_is_no_gain(folder):
    wasteful = edited(SHORT, (MULS, "uint32_t lanes = TILE;\nMuls(y, x, 4.0f, lanes);"), ("40000 + 3", "40000 + 800"))
    assert verify(folder, wasteful, ("lanes = TILE", "lanes = count"))["verdict"] == "no-gain"


def test_growth_needs_a_proven_fit(folder):
    original = edited(HOST_TILED, ONE_SHAPE)
    result = verify(folder, original, DOUBLED)
    assert result["verdict"] == "unverified"
    assert "takes more UB" in result["reason"]
    assert verify(folder, original, DOUBLED, flags=("--config", "bounds = { tile = 4096 }"))["verdict"] == "verified"


@pytest.mark.parametrize(("needed", "expected"), [("16 * tile_ + 128", "verified"), ("8 * tile_", "unverified")])
def test_a_guard_written_by_hand_must_cover_every_buffer(needed, expected, folder):
    guard = after("tile_ = tile;", f"const uint8_t buffers = {needed} > 248 * 1024 ? 1 : 2;")
    result = verify(folder, edited(HOST_TILED, ONE_SHAPE), guard, ("Queue_, 1,", "Queue_, buffers,"))
    assert result["verdict"] == expected


def test_a_statement_that_never_runs_is_unverified(folder):
    result = verify(folder, SHORT, DOUBLED, before(MULS, "if (length_ > 5000000) count -= 1;"))
    assert result["verdict"] == "unverified"
    assert "no launch reaches new.asc" in result["reason"]


def test_a_faulty_original_verifies_only_its_repair(folder):
    faulty = edited(SHORT, ("1, TILE * sizeof", "1, TILE / 2 * sizeof"))
    assert verify(folder, faulty, DOUBLED)["verdict"] == "unverified"
    assert verify(folder, faulty, ("TILE / 2 * sizeof", "TILE * sizeof"))["verdict"] == "verified"


BACKWARDS = [
    ("Reg::MaskReg mask = Reg::UpdateMask<float>(left);", "left = cols - (chunks - 1 - c) * LANES;\n"
     "Reg::MaskReg mask = Reg::UpdateMask<float>(left);"),
    ("+ c * LANES", "+ (chunks - 1 - c) * LANES"),
]  # fmt: skip


def test_reordered_sums_pass_within_their_bound_unless_exact_floats_is_set(folder):
    result = verify(folder, SUMS, *BACKWARDS)
    assert result["verdict"] == "no-gain"
    assert any("low bits" in note for note in result["notes"])
    assert verify(folder, SUMS, *BACKWARDS, flags=("--config", "exact-floats = true"))["verdict"] == "refuted"


def test_the_bound_does_not_hide_a_small_start_value(folder):
    assert verify(folder, SUMS, ("Duplicate(acc, 0.0f)", "Duplicate(acc, 1e-5f)"))["verdict"] == "refuted"


def test_code_that_only_the_host_compiler_accepts_is_refuted(folder):
    result = verify(folder, SUMS, ("for (uint16_t c = 0;", "for (uint32_t c = 0;"))
    assert result["verdict"] == "refuted"
    assert "uint16_t" in result["reason"]


STAND_IN = """
import json, pathlib, sys
kernel, profile, template, doubled_cycles = sys.argv[1:]
tree = json.loads(pathlib.Path(template).read_text())
cycles = int(doubled_cycles) if "Queue_, 2," in pathlib.Path(kernel).read_text() else 100000
tree["kernel_info"] |= {"kernel_total_clocks": cycles}
pathlib.Path(profile, "summary.json").write_text(json.dumps(tree))
"""


@pytest.mark.parametrize(("cycles", "expected"), [("50000", "verified"), ("99000", "no-gain"), ("oops", "unverified")])
def test_the_judge_command_decides_the_gain(cycles, expected, folder):
    (folder / "judge.py").write_text(STAND_IN)
    template = FIXTURES / "profiles" / "synthetic_summary.json"
    command = [sys.executable, "judge.py", "{file}", "{profile}", str(template), cycles]
    result = verify(
        folder, SHORT, DOUBLED, flags=("--vendor-judge", "--config", f"judge-command = {json.dumps(command)}")
    )
    assert result["verdict"] == expected
    assert "judge command" in result["reason"]
    assert (folder / "old.asc").read_text() == SHORT


def test_the_judge_command_runs_only_when_asked(folder):
    flags = ("--config", f"judge-command = {json.dumps(['touch', str(folder / 'ran')])}")
    assert verify(folder, SHORT, DOUBLED, flags=flags)["verdict"] == "verified"
    assert not (folder / "ran").exists()


@pytest.mark.parametrize(
    ("other", "message"),
    [("absent.asc", "no such file"), (".", "two files or two directories"), ("binary.asc", "binary")],
)
def test_bad_input_is_named(other, message, tmp_path):
    program(tmp_path, SCALE)
    (tmp_path / "binary.asc").write_bytes(b"\0\1")
    done = kernlint("verify", "kernel.asc", other, cwd=tmp_path)
    assert done.returncode == 2
    assert message in done.stderr
    assert other in done.stderr
