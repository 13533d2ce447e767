import pytest
from support.simulating import PROGRAMS, faults_of, marked_faults, simulate

from kernlint.analyzer.options import Options
from kernlint.analyzer.targets import ASCEND910B, ASCEND950
from kernlint.simulator.results import Status


@pytest.mark.parametrize("auto_sync", [None, False])
@pytest.mark.parametrize("target", [ASCEND950, ASCEND910B], ids=lambda target: target.name)
@pytest.mark.parametrize("name", sorted(path.name for path in PROGRAMS.glob("faults_*.asc")))
def test_exactly_the_marked_lines_fault(name, target, auto_sync):
    path = PROGRAMS / name

    run = simulate(path, Options(auto_sync=auto_sync), target=target)

    assert (run.status, run.exit_code) == (Status.OK, 0), run.reason
    assert faults_of(run) == marked_faults(path, target, auto_sync)
    assert all(kernel.timing.cycles > 0 for kernel in run.kernels)


def test_a_race_names_both_operations_and_the_missing_event():
    run = simulate(PROGRAMS / "faults_ordering.asc")
    assert run.faults[0].message == (
        "Adds reads UB address 0 while DataCopy at line 16 may still be writing it: no MTE2_V event comes between them"
    )


def test_a_kernel_goes_on_after_overflowing_ub():
    assert "UbOverflowStillRuns 1 2 3 4 5 6 7 8\n" in simulate(PROGRAMS / "faults_memory.asc").stdout
