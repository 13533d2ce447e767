"""`kernlint profile` on synthetic profiles."""

import json

import pytest
from support.command import FIXTURES as ALL_FIXTURES
from support.command import kernlint
from support.profiles import FIXTURES, summary, write_json

from kernlint.commands.profile import main


@pytest.fixture
def run(capsys):
    def run(*arguments):
        status = main(list(map(str, arguments)))
        return status, "".join(capsys.readouterr())

    return run


def test_the_installed_command_gives_the_bound_the_bars_and_the_gaps():
    done = kernlint("profile", FIXTURES / "synthetic-msprof-op")
    assert done.returncode == 0
    assert done.stdout.startswith("ScaleKernel: vector-bound at 52.50 us on 4 balanced cores")
    assert "  vector  ########################......  80.0%" in done.stdout
    assert "serial-accumulator: the profile has no vf_stall_ratio" in done.stdout


def test_json_advice_has_metric_value_threshold_and_rule(run):
    [kernel] = json.loads(run(FIXTURES / "synthetic_summary.json", "--output-format=json")[1])["kernels"]
    assert (kernel["name"], kernel["duration_us"], kernel["bound"]) == ("kernel", 20, "mte2")
    expected = {"rule": "single-buffered-queue", "metric": "MTE2_vs_VEC", "value": 0, "threshold": 0.05}
    assert expected.items() <= kernel["advice"][0].items()


def first_advice(text):
    return [kernel["advice"][0]["rule"] if kernel["advice"] else None for kernel in json.loads(text)["kernels"]]


def test_serial_copies_get_two_buffers_and_simt_needs_a_950(run):
    path = FIXTURES / "synthetic_serial_copies.csv"
    rules = first_advice(run(path, "--output-format=json")[1])
    assert rules == ["single-buffered-queue", "single-buffered-queue", "scalar-element-loop"]
    assert "SIMT" not in run(path)[1] and "too little" not in run(path)[1]
    assert "SIMT" in run(path, "--target=ascend950")[1]


@pytest.mark.parametrize("vector", ["0.08", "N/A"])
def test_exe_ratios_are_read_and_a_310b_has_no_idle_cores(run, tmp_path, vector):
    path = tmp_path / "op_summary.csv"
    path.write_text((FIXTURES / "synthetic_op_summary_exe.csv").read_text().replace("0.08", vector))
    text = run(path)[1]
    assert text.startswith("Halve: mte2-bound") and "[idle-cores]" not in text
    assert ("the pipes take turns" in text) == (vector != "N/A")
    assert "1. cores are idle: the launch uses 1 of 8" in run(path, "--target=ascend310p")[1]


@pytest.mark.parametrize(
    ("task", "blocks", "rule"),
    [
        ("AI_VECTOR_CORE", 24, "idle-cores"),
        ("AI_VECTOR_CORE", 40, None),
        ("MIX_AIC", 20, None),
        ("AI_CORE", 8, None),
        ("AI_CORE", 1, "idle-cores"),
        ("AI_CPU", 1, None),
    ],
)
def test_idle_cores_go_by_the_kind_of_core(run, tmp_path, task, blocks, rule):
    (tmp_path / "a.csv").write_text(f"Op Name,Task Type,Task Duration(us),Block Dim\nk,{task},90,{blocks}\n")
    assert first_advice(run(tmp_path, "--output-format=json")[1]) == [rule]


@pytest.mark.parametrize(("rate", "rule"), [(0.5, "small-tile"), (60, "idle-cores")])
def test_a_low_rate_while_busy_shows_small_tiles(run, tmp_path, rate, rule):
    (tmp_path / "OpBasicInfo.csv").write_text("Op Name,Op Type,Task Duration(us),Block Dim,Pid\nk,vector,40,1,7\n")
    (tmp_path / "PipeUtilization.csv").write_text(
        "aiv_vec_ratio,aiv_mte2_ratio,aiv_mte3_ratio,aiv_mte2_active_bw(GB/s),aiv_mte3_active_bw(GB/s)\n"
        f"0.2,0.45,0.4,{rate},{rate}\n"
    )
    assert first_advice(run(tmp_path, "--output-format=json")[1]) == [rule]


def test_top_limits_the_text(run):
    _, text = run(FIXTURES / "synthetic_op_summary.csv", "--top=1")
    assert "Product: cube-bound" in text and "ScaleKernel" not in text and "2 more" in text


@pytest.mark.parametrize(
    ("clocks", "outcome", "status"),
    [(9500, "faster", 0), (9501, "tie", 0), (10499, "tie", 0), (10500, "regression", 1)],
)
def test_changes_under_five_percent_are_ties(run, tmp_path, clocks, outcome, status):
    before = write_json(tmp_path / "before.json", summary(clocks=10000))
    after = write_json(tmp_path / "after.json", summary(clocks=clocks, mte2=0.9))
    exit_code, text = run(before, after, "--output-format=json")
    [kernel] = json.loads(text)["kernels"]
    assert (exit_code, kernel["outcome"], kernel["exposed"]) == (status, outcome, outcome != "regression")
    assert (kernel["before"]["bound"], kernel["bound"]) == ("vector", "mte2")


def test_comparison_pairs_by_name_and_shows_absolute_medians(run, tmp_path):
    header = "Op Name,Task Duration(us)\n"
    (tmp_path / "a.csv").write_text(header + "k,90.0\nk,10.0\nk,10.0\ngone,1.0\n")
    (tmp_path / "b.csv").write_text(header + "new,500.0\nk,5.0\nk,5.0\nk,300.0\n")
    status, text = run(tmp_path / "a.csv", tmp_path / "b.csv")
    assert status == 0
    assert text.splitlines()[:3] == [
        "k: 10.00 us (median of 3) -> 5.00 us (median of 3) (0.50x the time, -50.0%): faster",
        "new: 500.00 us: added",
        "gone: 1.00 us: removed",
    ]


def test_a_spill_ratio_that_rose_while_the_counts_fell_is_explained(run, tmp_path):
    before = write_json(tmp_path / "before.json", summary())
    assert "not new spilling" in run(before, write_json(tmp_path / "a.json", summary(spill=0.4, scalar_loads=50)))[1]
    assert "not new spilling" not in run(before, write_json(tmp_path / "b.json", summary(spill=0.4)))[1]


def test_linting_with_a_profile_puts_the_slowest_kernel_first_with_its_evidence(tmp_path):
    source = (ALL_FIXTURES / "cases/triton/missing-do-not-specialize.bad.py").read_text()
    for file, name in (("a.py", "unmeasured"), ("b.py", "fill"), ("c.py", "copy")):
        (tmp_path / file).write_text(source.replace("pack_rows", name))
    text = kernlint(".", "--profile", FIXTURES / "synthetic_calls.csv", "--no-cache", "-j1", cwd=tmp_path).stdout
    assert text.index("c.py:") < text.index("median_us = 20,250") < text.index("b.py:") < text.index("a.py:")


def test_what_cannot_be_used_exits_2(run, tmp_path):
    assert run(tmp_path / "absent") == (2, f"error: {tmp_path / 'absent'}: no such file or folder\n")
    assert run(tmp_path) == (2, f"error: {tmp_path}: no profile was found in this folder\n")
    status, text = run(FIXTURES / "synthetic-msprof-simulator", FIXTURES / "synthetic-msprof-op")
    assert status == 2 and "no kernel has a usable time in both" in text
