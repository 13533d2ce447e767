"""`kernlint sim`, through the installed command and the real compiler."""

import json
from itertools import pairwise

import pytest
from support.command import FIXTURES, kernlint, marks

from kernlint.analyzer.profile.summary import from_summary
from kernlint.checks.profile.diagnosis import diagnose

CASES = FIXTURES / "cases" / "fixes"
SCALE = CASES / "scale.asc"
FIXED = [path for path in sorted(CASES.glob("*.asc")) if "outcome: fixed" in path.read_text()]
MOODS = FIXTURES / "sim" / "moods.asc"


def sim_json(path, *arguments, status=0):
    done = kernlint("sim", "--output-format", "json", path, *arguments)
    assert done.returncode == status, done.stderr
    return json.loads(done.stdout)


def cycles(report):
    """Without the cold start."""
    infos = [launch["kernel_info"] for launch in report["launches"]]
    return [info["kernel_total_clocks"] - info["cold_start_clocks"] for info in infos]


def line_of(path, text):
    return next(number for number, line in enumerate(path.read_text().splitlines(), 1) if text in line)


@pytest.mark.parametrize("path", FIXED, ids=lambda path: path.stem)
def test_the_advice_names_the_marked_rule(path):
    ((_, _, rule),) = marks(path)
    done = kernlint("sim", path)
    assert done.returncode == 0, done.stderr
    advice = done.stdout.partition("\nAdvice\n")[2]
    assert f"[{rule}]" in advice
    assert not ("[linear-sum-fold]" in advice and "[serial-accumulator]" in advice)


def test_small_tiles_on_a_910b_are_measured_and_named():
    done = kernlint("sim", FIXTURES / "sim" / "small_tiles" / "halve.cpp")
    advice = done.stdout.partition("\nAdvice\n")[2]
    assert "[small-tile]" in advice.splitlines()[0]
    assert "bytes_per_load = 256 " in advice and "loads_per_core = 16 " in advice
    assert "SIMT" not in advice and "register" not in advice


def test_the_report():
    done = kernlint("sim", SCALE)
    for expected in ("PASSED", "modelled cycles", "Bound: mte2", "UB: 16.0 of 248 KiB", "Floors", "Timeline"):
        assert expected in done.stdout
    costliest = done.stdout.partition("Costliest lines")[2].splitlines()[1]
    assert f"scale.asc:{line_of(SCALE, 'DataCopyPad(x,')}" in costliest
    assert "\x1b" not in done.stdout
    assert "\x1b" in kernlint("sim", "--color", "always", SCALE).stdout


def test_a_kernel_that_fits_only_with_the_reserved_ub_is_not_over_full(tmp_path):
    kernel = "__global__ __aicore__ void Top() { AscendC::LocalTensor<float>(AscendC::TPosition::VECCALC, 0, 64000); }"
    (tmp_path / "top.asc").write_text(f'#include "kernel_operator.h"\n{kernel}\nint main() {{ Top<<<1>>>(); }}\n')
    done = kernlint("sim", "--target", "ascend950", tmp_path / "top.asc")
    assert done.returncode == 0, done.stderr
    assert "UB: 250.0 of 256 KiB allocated (98%), past the 248 KiB" in done.stdout


def test_json_is_a_summary_tree_and_arguments_reach_the_program():
    small, large = sim_json(SCALE, "--", "2048"), sim_json(SCALE)
    assert set(large) == {"launches", "faults"}
    assert cycles(large)[0] > 5 * cycles(small)[0]
    assert "single-buffered-queue" in diagnose(from_summary(large["launches"][0])).rules


def test_the_trace(tmp_path):
    report = sim_json(SCALE, "--trace", tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    slices = [event for event in events if event["ph"] == "X"]
    assert {event["args"]["name"] for event in events if event["name"] == "thread_name"} == {
        "scalar",
        "vector",
        "mte2",
        "mte3",
    }
    assert [event["args"]["bytes"] for event in slices if event["cat"] == "mte2"] == [8192] * 32
    assert 0.9 < max(event["ts"] for event in slices) * 1650 / cycles(report)[0] < 1
    for track in {event["tid"] for event in slices}:
        on_track = [event for event in slices if event["tid"] == track]
        assert all(first["ts"] + first["dur"] <= second["ts"] + 1e-6 for first, second in pairwise(on_track))


def test_a_fault_has_its_line_and_the_run_is_still_timed():
    row = line_of(MOODS, "// reads past")
    report = sim_json(MOODS, "--", "overrun", status=1)
    fault = report["faults"][0]
    assert (fault["kind"], fault["filename"], fault["location"]["row"]) == ("out-of-bounds", str(MOODS), row)
    assert len(report["launches"]) == 1
    shown = kernlint("sim", MOODS, "--", "overrun").stdout
    assert f"moods.asc:{row}: out-of-bounds" in shown
    assert "// reads past" in shown.partition(f"{row} | ")[2]


def test_a_kernel_launched_twice_is_described_once():
    assert len(cycles(sim_json(MOODS, "--", "twice"))) == 2
    assert kernlint("sim", MOODS, "--", "twice").stdout.count("Floors") == 1


def test_the_target_changes_the_machine():
    (launch,) = sim_json(MOODS, "--target", "ascend910b")["launches"]
    assert (launch["kernel_info"]["target"], launch["kernel_info"]["frequency_ghz"]) == ("ascend910b", 1.8)


@pytest.mark.parametrize(
    ("arguments", "message"), [(["--", "fail"], "exited with status 3"), (["--timeout", "1", "--", "spin"], "1 s")]
)
def test_a_failing_program_exits_1(arguments, message):
    done = kernlint("sim", MOODS, *arguments)
    assert done.returncode == 1
    assert message in done.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.asc"], "absent.asc: no such file"),
        (["/dev/null"], "not a file"),
        (["kernel.cpp"], "nothing launches this file"),
        (["broken.asc"], "broken.asc"),
        (["broken.asc", "--target", "cuda"], "not simulated"),
        (["broken.asc", "--launch", "other"], "no launch `other`"),
        (["broken.asc", "--timeout", "0"], "positive"),
        (["broken.asc", "--memory", "nan"], "positive"),
        (["broken.asc", "--trace", "absent/trace.json"], "no such folder"),
        (["broken.asc", "--trace", "broken.asc"], "would overwrite"),
    ],
)
def test_what_cannot_run_exits_2(tmp_path, arguments, message):
    (tmp_path / "kernel.cpp").write_text("__global__ __aicore__ void Kernel() {}\n")
    (tmp_path / "broken.asc").write_text("__global__ __aicore__ void Kernel() {}\nint main() { return 1 +; }\n")
    done = kernlint("sim", *arguments, cwd=tmp_path)
    assert done.returncode == 2
    assert message in done.stderr
