from statistics import fmean

import pytest
from support.traces import VECTOR, Trace

from kernlint.analyzer.profile.model import ProfiledPipe
from kernlint.analyzer.source import Source
from kernlint.analyzer.targets import ASCEND910B
from kernlint.simulator.timing.loops import VectorLoop, vector_loops


def axpy(trace, unroll=1):
    for _ in range(-(-305 // unroll)):
        inputs = [(trace.op("Mask"), trace.op("Load"), trace.op("Load")) for _ in range(unroll)]
        sums = [trace.op("Add", trace.op("MulScalar", x, mask), y, mask) for mask, x, y in inputs]
        for total in sums:
            trace.op("Store", total)


def down_columns(trace, op, accumulators=1, rows=78):
    for _ in range(4):
        mask = trace.op("Mask")
        totals = [trace.op("Duplicate") for _ in range(accumulators)]
        for _ in range(rows // accumulators):
            values = [trace.op("Load") for _ in totals]
            totals = [trace.op(op, total, value, mask) for total, value in zip(totals, values, strict=True)]
        for _ in range(rows % accumulators):
            totals[0] = trace.op(op, totals[0], trace.op("Load"), mask)
        while len(totals) > 1:
            totals = [*totals[2:], trace.op(op, *totals[:2], mask)]
        trace.op("Store", totals[0], mask)


def along_rows(trace, op, together=1):
    for count in [together] * (78 // together) + [1] * (78 % together):
        totals = [trace.op("Duplicate") for _ in range(count)]
        for _ in range(4):
            mask = trace.op("Mask")
            values = [trace.op("Load") for _ in totals]
            totals = [trace.merging(op, total, value, mask) for total, value in zip(totals, values, strict=True)]
        for total in totals:
            trace.op("StoreUnaligned", trace.op("ReduceSum" if op == "Add" else "ReduceMax", total))


def folded_rows(trace):
    for _ in range(78):
        a, b, c, d = (trace.op("Load") for _ in range(4))
        mask = trace.op("Mask")
        total = trace.op("Add", trace.op("Add", a, c), trace.merging("Add", b, d, mask))
        trace.op("StoreUnaligned", trace.op("ReduceSum", total))


@pytest.fixture
def timed(play):
    """The vendor times a call that directly follows another, and so does this."""

    def run(body, *arguments, source="", **keywords):
        trace = Trace()
        trace.tensor("Add", 1, line=99)
        with trace.function():
            body(trace, *arguments, **keywords)
        return play(trace, source=source).vector_functions[0]

    return run


# The instruction mixes of simd_vf_story in hicann/cann-samples, with the cycles that it publishes.
PUBLISHED = [
    (625, axpy, 1),
    (646, axpy, 4),
    (699, along_rows, "Max", 1),
    (592, along_rows, "Max", 4),
    (792, along_rows, "Add", 1),
    (670, along_rows, "Add", 4),
    (384, folded_rows),
    (510, down_columns, "Max", 1),
    (358, down_columns, "Max", 4),
    (757, down_columns, "Add", 1),
    (364, down_columns, "Add", 4),
]


def test_published_vector_functions(timed):
    errors = [abs(timed(*kernel).cycles / published - 1) for published, *kernel in PUBLISHED]
    assert fmean(errors) < 0.07
    assert max(errors) < 0.17


def test_unrolling_independent_work_gains_nothing(timed):
    plain = timed(axpy).cycles
    assert all(timed(axpy, unroll).cycles > 0.97 * plain for unroll in (2, 3, 4, 8))


def test_accumulators_gain_until_the_floor(timed):
    one, two, four, eight = (timed(down_columns, "Add", count) for count in (1, 2, 4, 8))
    assert one.cycles > 1.3 * two.cycles
    assert two.cycles > 1.05 * four.cycles
    assert eight.cycles > 0.97 * four.cycles
    assert one.stall / one.cycles > 0.4
    assert four.stall / four.cycles < 0.1
    assert four.floor <= four.cycles


def test_short_chains_already_overlap(timed):
    assert timed(down_columns, "Max", 4, rows=4).cycles > 0.97 * timed(down_columns, "Max", 1, rows=4).cycles


def test_a_memory_barrier_holds_later_loads(timed):
    def round_trips(trace, barrier):
        for _ in range(50):
            trace.op("Store", trace.op("Add", trace.op("Load")))
            if barrier:
                trace.call("memory_barrier")

    assert timed(round_trips, True).cycles > 5 * timed(round_trips, False).cycles


def test_a_repeated_call_is_not_mistaken_for_one_with_other_dependences(play):
    trace = Trace()
    for chained in (True, False, True):
        with trace.function():
            value = 0
            for _ in range(100):
                value = trace.op("Add", value if chained else 0)
    (function,) = play(trace).vector_functions
    assert function.calls == 3
    assert function.longest > 3 * function.shortest
    assert function.cycles == pytest.approx(2 * function.longest + function.shortest, rel=0.1)


def test_a_very_long_function_is_placed_in_pieces(play):
    trace = Trace()
    trace.op("Load")
    trace.calls += trace.calls[-1:] * 299_999
    (function,) = play(trace).vector_functions
    assert (function.calls, function.instructions) == (1, {"load": 300_000})
    assert function.cycles == pytest.approx(150_000, rel=0.001)


def test_one_call_beats_a_call_per_row(play, kernel_path):
    def rows(calls):
        trace = Trace()
        for _ in range(calls):
            with trace.function(line=20):
                for _ in range(64 // calls):
                    trace.op("Store", trace.op("Add", trace.op("Load", line=5), line=6), line=7)
        return play(trace)

    merged, fragmented = rows(1), rows(64)
    assert fragmented.region(kernel_path, 20, 20).elapsed > 10 * merged.region(kernel_path, 20, 20).elapsed
    region = fragmented.region(kernel_path, 6, 6)
    assert (region.calls, region.function_calls) == (64, 64)
    assert region.busy[ProfiledPipe.VECTOR] == fragmented.vector_functions[0].cycles
    assert fragmented.region(kernel_path, 8, 19).calls == 0
    assert fragmented.region(kernel_path.with_name("other.h"), 1, 99).elapsed == 0


LOOP = """\
__simd_vf__ void Step(uint16_t n, bool flag) {
    for (uint16_t i = 0; i < n; ++i) {
        LoadAlign(x, p);
        BRANCH
        StoreAlign(p, x, all);
    }
}
"""


@pytest.mark.parametrize(
    ("branch", "software"),
    [
        ("if (i & 1) continue;", True),
        ("if (i == n - 1) Adds(x, x, 1, all);", True),
        ("if (flag) Adds(x, x, 1, all);", False),
        ("if constexpr (EXTRA) Adds(x, x, 1, all);", False),
        ("// if (i) continue;", False),
    ],
)
def test_only_a_hardware_loop_overlaps_its_trips(timed, branch, software):
    def body(trace):
        for _ in range(50):
            trace.op("Store", trace.op("Load", line=3), line=5)

    assert (timed(body, source=LOOP.replace("BRANCH", branch)).cycles > 5 * timed(body).cycles) == software


def test_entering_a_short_inner_loop_costs_time(timed):
    nest = LOOP.replace("BRANCH", "for (uint16_t j = 0; j < 2; ++j)")

    def body(trace):
        for _ in range(100):
            value = trace.op("Load", line=3)
            for _ in range(2):
                trace.op("Store", value, line=5)

    assert timed(body, source=nest).cycles > 2 * timed(body).cycles


def test_a_function_starts_sooner_straight_after_another(play):
    def cycles(read_between):
        trace = Trace()
        for _ in range(17):
            if read_between:
                trace.scalar("UbLoad")
            with trace.function():
                for _ in range(11):
                    trace.op("Store", trace.op("AddScalar", trace.op("Load")))
        return play(trace).vector_functions[0].cycles

    assert cycles(True) > 1.5 * cycles(False)


def test_a_scalar_loop_around_a_vector_scope_is_not_a_software_loop(kernel_path):
    text = """\
    void Step(int rows, uint16_t n) {
        __VEC_SCOPE__ { Duplicate(x, 0); }
        for (int row = 0; row < rows; row++) {
            if (row == 3) continue;
            __VEC_SCOPE__ {
                for (uint16_t i = 0; i < n; i++) { if (i) Adds(x, x, 1, all); }
            }
        }
    }"""
    assert vector_loops(Source(kernel_path, text.encode())) == [VectorLoop(6, 6, True)]


def test_consecutive_memory_based_calls_are_fused_but_the_trips_of_a_loop_are_not(play):
    def busy(lines, fuses_calls=True):
        trace = Trace()
        for line in lines:
            trace.tensor("MulScalar", 16, line=line)
        return play(trace, fuses_calls=fuses_calls).cores[0].pipes[ProfiledPipe.VECTOR].busy

    assert busy([1, 2, 3, 4]) < 0.6 * busy([1, 1, 1, 1])
    assert busy([1, 2, 3, 4], fuses_calls=False) >= busy([1, 1, 1, 1])


def test_single_values_inside_a_function_are_its_own_loads_and_stores(timed):
    def body(trace):
        trace.scalar("UbLoad")
        trace.scalar("UbStore")

    assert timed(body).instructions == {"load": 1, "store": 1}


def test_910b_add_between_barriers_takes_the_traced_54_cycles(play):
    trace = Trace()
    for _ in range(10):
        trace.tensor("Add", 16, sources=2)
        trace.call("barrier", VECTOR)
    assert play(trace, ASCEND910B).cores[0].pipes[ProfiledPipe.VECTOR].busy == 10 * 54
