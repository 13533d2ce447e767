"""The verifier's error bar, on launches that the timing model played."""

import pytest
from support.traces import MTE2, VECTOR, Queue, Trace

from kernlint.verifier.claims import Measure
from kernlint.verifier.error_bar import ChangeKind, kind_of_change
from kernlint.verifier.gain import Gain

TOTAL = 1 << 19


def kernel(buffers=1, tile=8192, passes=8, reads=64, cores=1):
    trace = Trace(cores)
    for core in range(cores):
        trace.call("core", core)
        inputs = Queue(trace, MTE2, VECTOR, buffers)
        for offset in range(core * TOTAL // cores, (core + 1) * TOTAL // cores, tile):
            with inputs.filling():
                trace.copy(MTE2, offset, tile)
            with inputs.draining():
                trace.tensor("Exp", passes * tile // 256)
        trace.call("barrier_all")
        for _ in range(reads):
            trace.scalar("UbLoad")
    return trace


@pytest.mark.parametrize(
    ("change", "kind"),
    [
        ({"buffers": 2}, ChangeKind.OVERLAP),
        ({"tile": 65536}, ChangeKind.COPIES),
        ({"passes": 2}, ChangeKind.VECTOR),
        ({"reads": 0}, ChangeKind.SCALAR),
        ({"cores": 4}, ChangeKind.CORES),
    ],
)
def test_the_kind_of_a_change_is_read_from_the_two_runs(play, change, kind):
    before, after = play(kernel()), play(kernel(**change))
    assert after.cycles < before.cycles
    assert kind_of_change([before], [after]) is kind


def test_the_same_gain_counts_for_vector_work_but_not_for_overlap():
    vector, overlap = (Gain(Measure.KERNEL, 100, 94, 100, 94, kind) for kind in (ChangeKind.VECTOR, ChangeKind.OVERLAP))
    assert (vector.suffices, overlap.suffices) == (True, False)
    assert (vector.error_bar.range, overlap.error_bar.range) == ((0.02, 0.1), (-0.02, 0.14))
    assert "more than 8%, the model's error on changes to the overlap of pipes" in overlap.shortfall


def test_a_cold_start_lowers_the_gain_of_a_single_launch_but_not_the_verdict():
    gain = Gain(Measure.KERNEL, 1000, 800, 1000, 800, ChangeKind.OVERLAP, cold_start=4000)
    assert gain.suffices
    assert "between 12% fewer and 28% fewer cycles" in gain.expectation
    assert gain.expectation.endswith("a single launch takes 4.0% fewer")
