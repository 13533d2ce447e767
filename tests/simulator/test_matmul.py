"""The Matmul API and its host tiling."""

import pytest
from support.command import kernlint
from support.simulating import PROGRAMS, faults_of, marked_faults, simulate

from kernlint.analyzer.targets import ASCEND910B, ASCEND950
from kernlint.simulator.results import Status
from kernlint.simulator.timing.summary import summarise

PROGRAM = PROGRAMS / "matmul.asc"


@pytest.fixture(scope="module", params=[ASCEND910B, ASCEND950], ids=lambda target: target.name)
def run(request):
    run = simulate(PROGRAM, target=request.param)
    assert (run.status, run.exit_code) == (Status.OK, 0), run.reason + run.stderr
    return run


def test_results_equal_plain_loops(run):
    wrong = [line.split() for line in run.stdout.splitlines()]
    assert len(wrong) == PROGRAM.read_text().count('Check("') + 5
    assert [name for name, count in wrong if count != "0"] == []


def test_exactly_the_marked_lines_fault(run):
    assert faults_of(run) == marked_faults(PROGRAM)


def test_tiling_shares_a_product_evenly_and_refuses_what_cannot_be_split(run):
    even, narrow, ragged, block_too_large, empty = (tuple(map(int, line.split())) for line in run.stderr.splitlines())
    assert even == (0, 16, 256, 256, 128, 256, 32)
    assert narrow[:4] == (0, 2, 512, 64)
    assert ragged == (0, 1, 100, 1, 112, 16, 16)
    assert block_too_large[0] == empty[0] == -1


def test_the_summary_says_that_time_is_coarse(run):
    assert all(summarise(kernel.timing)["kernel_info"]["coarse"] for kernel in run.kernels)


def test_the_report_says_so_too():
    assert "Coarse: the Matmul API's time" in kernlint("sim", PROGRAM, "--target", "ascend910b").stdout
