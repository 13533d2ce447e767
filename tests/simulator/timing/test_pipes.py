import pytest
from support.traces import MTE2, MTE3, SCALAR, VECTOR, Queue, Trace

from kernlint.analyzer.profile.model import Metric, ProfiledPipe
from kernlint.analyzer.targets import ASCEND910B, ASCEND950
from kernlint.simulator import timing
from kernlint.simulator.timing.floors import floors
from kernlint.simulator.timing.launch import PIPES
from kernlint.simulator.timing.summary import as_profile, summarise

OUTPUT = 1 << 31
KIB = 1024


def streamed(buffers, tiles=32, tile=8 * KIB, cores=1, op="MulScalar", order=None):
    trace = Trace(cores)
    for core in order or range(cores):
        trace.call("core", core)
        inputs, outputs = Queue(trace, MTE2, VECTOR, buffers), Queue(trace, VECTOR, MTE3, buffers)
        for offset in range(core * tiles * tile, (core + 1) * tiles * tile, tile):
            with inputs.filling():
                trace.copy(MTE2, offset, tile, line=10)
            with inputs.draining(), outputs.filling():
                trace.tensor(op, tile // 256, line=20)
            with outputs.draining():
                trace.copy(MTE3, OUTPUT + offset, tile, line=30)
    return trace


def gathered(buffers, batch=1):
    trace = Trace()
    rows = Queue(trace, MTE2, MTE3, buffers)
    for first in range(0, 512, batch):
        with rows.filling():
            for row in range(first, first + batch):
                trace.scalar("UbLoad")
                trace.copy(MTE2, row * 7919 % 512 * 128, 128)
        with rows.draining():
            trace.copy(MTE3, OUTPUT + first * 128, batch * 128)
    return trace


@pytest.mark.parametrize("target", [ASCEND950, ASCEND910B])
def test_a_second_buffer_overlaps_copies_with_work(play, target):
    single, double = play(streamed(1), target), play(streamed(2), target)
    assert double.cycles < 0.7 * single.cycles
    assert as_profile(single).overlaps[ProfiledPipe.MTE2] == 0
    assert as_profile(double).overlaps[ProfiledPipe.MTE2] > 0.1


def test_a_second_buffer_gains_nothing_for_one_tile(play):
    assert play(streamed(2, tiles=1)).cycles == play(streamed(1, tiles=1)).cycles


def test_more_buffers_gain_nothing_once_a_pipe_is_full(play):
    two, four = (play(streamed(count, tile=48 * KIB)) for count in (3, 6))
    assert four.cycles > 0.98 * two.cycles


def test_deeper_queues_help_small_copies_and_level_off(play):
    one, two, four, eight, sixteen = (play(gathered(count)).cycles for count in (1, 2, 4, 8, 16))
    assert one > 1.5 * two > 1.5 * 1.3 * four
    assert sixteen > 0.95 * eight


def test_batched_stores_beat_a_store_per_row(play):
    assert play(gathered(2, batch=32)).cycles < 0.5 * play(gathered(2)).cycles


def test_cores_share_the_bandwidth_to_gm(play):
    one, eight, all_cores = (play(streamed(2, tiles=16, tile=32 * KIB, cores=cores)) for cores in (1, 8, 64))
    assert eight.cycles < 1.2 * one.cycles
    assert all_cores.cycles > 2.5 * one.cycles
    floor = floors(all_cores)[0]
    assert floor.unit.startswith("GM")
    assert floor.cycles < all_cores.running_cycles < 1.15 * floor.cycles


def test_the_order_in_which_the_host_runs_cores_has_no_effect(play):
    forward, backward = (play(streamed(2, cores=16, order=order)) for order in (range(16), range(15, -1, -1)))
    assert summarise(forward) == summarise(backward)


def test_blocks_beyond_the_chips_cores_take_turns(play):
    def cycles(blocks):
        trace = Trace(blocks)
        for block in range(blocks):
            trace.call("core", block)
            trace.tensor("Add", 100_000)
        return play(trace).cycles

    assert cycles(64) == cycles(1)
    assert cycles(65) == cycles(128) > 1.9 * cycles(64)


def test_blocks_that_take_turns_get_the_whole_bandwidth_in_their_turn(play):
    few, many = (play(streamed(2, tiles=2048 // blocks, tile=32 * KIB, cores=blocks)) for blocks in (64, 128))
    assert many.cycles == pytest.approx(few.cycles, rel=0.1)


def test_a_second_read_hits_l2_and_short_rows_waste_bandwidth(play):
    trace = Trace()
    for line, rows in enumerate([(0, 64 * KIB), (0, 64 * KIB), (0, 32, 2048, 64)], 1):
        trace.copy(MTE2, *rows, line=line)
        trace.call("barrier", MTE2)
    cold, warm, strided = (
        line.busy[ProfiledPipe.MTE2] for line in sorted(play(trace).lines, key=lambda line: line.line)
    )
    assert warm < cold < strided / 2


def test_sync_all_waits_for_the_slowest_core(play):
    trace = Trace(3)
    for phase in range(2):
        for core in range(2):  # The third has returned.
            trace.call("core", core)
            trace.tensor("Add", 50_000 if core == phase else 1)
            trace.call("sync_all")
    launch = play(trace)
    assert 100_000 < launch.running_cycles < 110_000
    assert summarise(launch)["kernel_info"]["ai_core_active"] == 2


def test_a_flag_can_cross_cores(play):
    trace = Trace(2)
    trace.call("core", 1)
    trace.copy(MTE3, 0, 1 << 20)
    token = trace.signal(MTE3)
    trace.call("core", 0)
    trace.wait(SCALAR, token)
    trace.tensor("Add", 10_000)
    first, second = play(trace).cores
    assert first.cycles > second.cycles + 10_000


def test_a_full_queue_stalls_the_scalar_unit(play):
    def cycles(calls):
        trace = Trace()
        for _ in range(calls):
            trace.tensor("Add", 32_000 // calls * 10)
        for _ in range(10_000):
            trace.scalar("UbLoad")
        return play(trace).cycles

    assert cycles(1000) > 1.7 * cycles(10)


def test_scalar_reads_of_gm_go_through_a_cache(play):
    def misses(step):
        trace = Trace()
        for index in range(160):
            trace.scalar("GmLoad", index * step)
        return summarise(play(trace))["cache"]["dcache_refill_count"]

    assert (misses(4), misses(4096)) == (10, 160)


@pytest.mark.parametrize("cores", [1, 4])
def test_a_record_too_long_to_keep_gives_nearly_the_same_time(play, monkeypatch, cores):
    whole = play(streamed(2, tiles=200, cores=cores))
    monkeypatch.setattr(timing, "EVENT_LIMIT", 100)
    pieces = play(streamed(2, tiles=200, cores=cores))
    assert (whole.shared_evenly, pieces.shared_evenly) == (False, True)
    # At each seam a store takes the core's port ahead of a load that starts in the same cycle.
    assert pieces.cycles == pytest.approx(whole.cycles, rel=0.02)


def test_lines_spans_and_timeline_all_add_up_to_the_busy_time(play):
    launch = play(streamed(2), timeline=True)
    (core,) = launch.cores
    for pipe in PIPES:
        busy = pytest.approx(core.pipes[pipe].busy, rel=0.15 if pipe is ProfiledPipe.VECTOR else 1e-6)
        assert sum(line.busy[pipe] for line in launch.lines) == busy
        assert sum(launch.timeline.busy[pipe]) == pytest.approx(core.pipes[pipe].busy)
    assert [span.bytes for span in core.spans if span.pipe is ProfiledPipe.MTE2] == [8 * KIB] * 32
    assert all(floor.cycles <= launch.cycles for floor in floors(launch))


def test_the_summary_reads_back_as_a_profile(play):
    launch = play(streamed(1, cores=3))
    profile = as_profile(launch)
    assert (profile.name, profile.cycles, profile.cores) == ("Kernel", launch.cycles, 3)
    assert max(profile.vector_core, key=profile.vector_core.get) is ProfiledPipe.MTE2
    assert profile.lines[0].line == 10
    assert profile.metrics[Metric.UB_TRAFFIC] == 2
    assert (profile.metrics[Metric.BYTES_PER_LOAD], profile.metrics[Metric.LOADS_PER_CORE]) == (8 * KIB, 32)


def test_an_empty_launch(play):
    launch = play(Trace())
    assert as_profile(launch).cycles == launch.cycles > 0
    assert floors(launch) == []


def test_a_record_cut_short_loses_only_itself(play, tmp_path):
    launch = play(Trace())
    with (tmp_path / "timing" / "launches").open("a") as records:
        records.write('{"kernel": "Cut')
    assert len(timing.collect(tmp_path, launch.machine)) == 1
