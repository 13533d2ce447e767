"""L2, GM and what cores contend for."""

import pytest
from support.traces import MTE2, MTE3, Trace

from kernlint.analyzer.targets import ASCEND910B

KIB, MIB = 1 << 10, 1 << 20


def on_cores(cores, copies):
    """`copies` gives a core's arguments for each copy, and each waits for the one before."""
    trace = Trace(cores)
    for core in range(cores):
        trace.call("core", core)
        for copy in copies(core):
            trace.copy(*copy)
            trace.call("barrier_all")
    return trace


def test_stores_reach_gm_only_when_l2_needs_their_room(play):
    def gm_bytes(read):
        return play(on_cores(1, lambda _: [(MTE3, 0, 64 * MIB), (MTE2, 64 * MIB, read)])).gm_bytes

    assert gm_bytes(64 * MIB) == 64 * MIB
    assert gm_bytes(80 * MIB) == (80 + 16) * MIB


def test_l2_keeps_the_newest_lines(play):
    def again(address):
        return play(on_cores(1, lambda _: [(MTE2, 0, 129 * MIB), (MTE2, address, MIB)])).gm_bytes - 129 * MIB

    assert (again(0), again(MIB)) == (MIB, 0)


def test_larger_tiles_use_more_of_the_bandwidth(play):
    def cycles(tile):
        return play(on_cores(64, lambda core: [(MTE2, core * MIB + at, tile) for at in range(0, MIB, tile)])).cycles

    assert 1.1 * cycles(64 * KIB) < cycles(16 * KIB) < 1.4 * cycles(64 * KIB)


def test_cores_take_turns_at_one_line(play):
    shared, own = (
        play(on_cores(40, lambda core, step=step: [(MTE3, core * step, 4)] * 20), ASCEND910B) for step in (4, 512)
    )
    assert shared.running_cycles > 5 * own.running_cycles


def test_rows_that_straddle_sectors_move_more(play):
    aligned, shifted = (
        play(on_cores(1, lambda _, start=start: [(MTE2, start, 2 * KIB, 256, 8 * KIB)]), ASCEND910B) for start in (0, 2)
    )
    assert shifted.cores[0].cycles > 1.2 * aligned.cores[0].cycles


def test_a_cores_loads_and_stores_share_its_bandwidth(play):
    def cycles(*pipes):
        trace = Trace()
        for pipe in pipes:
            trace.copy(pipe, pipe * 8 * MIB, 4 * MIB)
        return play(trace).cores[0].cycles

    assert cycles(MTE2, MTE3) == pytest.approx(2 * cycles(MTE3), rel=0.05)
