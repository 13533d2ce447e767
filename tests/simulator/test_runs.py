"""What a run reports, and how it ends."""

from concurrent.futures import ThreadPoolExecutor
from threading import Event

import numpy as np
import pytest
from support.command import FIXTURES
from support.simulating import PROGRAMS, simulate

from kernlint.launches.values import VariedInputs
from kernlint.simulator.confine import MIB, Limits
from kernlint.simulator.results import Line, Status

SCALE = FIXTURES / "cases" / "fixes" / "scale.asc"


def line_of(text):
    return Line(SCALE, next(n for n, line in enumerate(SCALE.read_text().splitlines(), 1) if text in line))


@pytest.mark.parametrize(
    ("how", "limits", "status", "reason"),
    [
        ("spin", Limits(seconds=0.5), Status.TIMEOUT, "the program ran for more than 0.5 s"),
        (
            "spin",
            Limits(seconds=45),
            Status.TIMEOUT,
            "the kernel seems to loop for ever, on core 0 after limits.asc:29",
        ),
        ("grow", Limits(memory_bytes=100 * MIB), Status.MEMORY, "the program used more than 100 MiB of memory"),
        ("shout", Limits(output_bytes=MIB), Status.CRASH, "the program printed more than 1 MiB"),
        ("crash", Limits(), Status.CRASH, "the kernel crashed: segmentation fault, on core 0 after limits.asc:15"),
        ("spill", Limits(), Status.NOT_SIMULATED, "limits.asc:23: a buffer in this position is not simulated"),
    ],
)
def test_bad_endings(how, limits, status, reason):
    run = simulate(PROGRAMS / "limits.asc", args=[how], limits=limits)
    assert (run.status, run.reason, run.exit_code) == (status, reason, None)


def test_failing_program():
    run = simulate(PROGRAMS / "limits.asc", args=["fail"])
    assert (run.status, run.exit_code, run.clean) == (Status.OK, 3, False)


def test_launch_on_no_cores():
    assert [str(fault.kind) for fault in simulate(PROGRAMS / "limits.asc", args=["no-cores"]).faults] == [
        "invalid-argument"
    ]


def test_cancel():
    cancel = Event()
    cancel.set()
    assert simulate(PROGRAMS / "limits.asc", args=["spin"], cancel=cancel).status is Status.CANCELLED


def test_captures_buffers_lines_and_ub():
    run = simulate(SCALE, args=[5000], capture_bytes=MIB)
    (kernel,) = run.kernels
    x, y = kernel.buffers

    assert run.files_read == {SCALE, SCALE.with_name("host.h")}
    assert (kernel.name, kernel.cores, kernel.ub_bytes) == ("ScaleKernel", 1, 16384)
    assert kernel.ub_buffers == ((line_of("InitBuffer(inQ"), 1, 8192), (line_of("InitBuffer(outQ"), 1, 8192))
    assert kernel.line_counts[line_of("Muls(")] == 3
    assert (x.element_type, x.was_read, x.writes, x.digest_after) == ("float", True, (), x.digest_before)
    assert y.writes == ((0, 20000, line_of("DataCopyPad(yGm_")),)
    assert y.digest_after != y.digest_before
    np.testing.assert_array_equal(np.frombuffer(y.after, np.float32), 4 * np.frombuffer(x.before, np.float32))


def test_large_buffers_are_known_by_digest():
    kept, dropped = (simulate(SCALE, capture_bytes=size).kernels[0].buffers[1] for size in (MIB, 0))
    assert (dropped.after, dropped.digest_after) == (None, kept.digest_after)


def test_varied_inputs_depend_only_on_the_seed():
    def inputs(seed):
        run = simulate(SCALE, capture_bytes=MIB, inputs=VariedInputs(seed, low=-9, high=-3))
        return np.frombuffer(run.kernels[0].buffers[0].before, np.float32)

    first, again, other = inputs(1), inputs(1), inputs(2)
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)
    assert -9 <= first.min() < -8.9
    assert -3.1 < first.max() <= -3


def test_smaller_ub():
    (fault,) = simulate(SCALE, ub_bytes=10240).faults
    assert (str(fault.kind), fault.line) == ("ub-overflow", line_of("InitBuffer(outQ").number)


def test_overlays_build_side_by_side_and_leave_the_file_alone():
    original = SCALE.read_bytes()
    changed = {SCALE: b"// one line more\n" + original.replace(b"4.0f, count", b"4.0f, count + 8")}
    with ThreadPoolExecutor(3) as pool:
        *twins, plain = pool.map(lambda overlay: simulate(SCALE, overlay=overlay), [changed, changed, {}])

    assert plain.clean
    assert twins[0].faults == twins[1].faults
    assert [(fault.path, fault.line) for fault in twins[0].faults] == [(SCALE, line_of("Muls(").number + 1)]
    assert SCALE.read_bytes() == original


def test_spellings_of_the_operator_libraries():
    good, too_many, none = (simulate(PROGRAMS / "library_forms.asc", args=[count]) for count in (64, 65, 0))
    assert (good.clean, good.stdout) == (True, "4 193\n")
    assert [str(fault.kind) for fault in too_many.faults] == ["assertion"]
    assert none.status is Status.CRASH
    assert "library_forms.asc:44: Assertion" in none.stderr
