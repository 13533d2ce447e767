"""Effects that the simulated API has to report to the timing model, seen in one compiled program."""

from functools import cache

import pytest
from support.simulating import PROGRAMS, simulate

from kernlint.analyzer.options import Options
from kernlint.analyzer.profile.model import ProfiledPipe
from kernlint.analyzer.targets import ASCEND910B, ASCEND950
from kernlint.simulator.run_cache import run_cache
from kernlint.simulator.timing.summary import summarise

PROGRAM = PROGRAMS / "timing_effects.asc"
BOTH_CHIPS = pytest.mark.parametrize("target", [ASCEND950, ASCEND910B], ids=lambda target: target.name)


@cache
def timings(target, **options):
    run = simulate(PROGRAM, Options(target=target, **options))
    assert run.exit_code == 0, run.reason
    return run.timings


def launches(kernel, target=ASCEND910B, **options):
    return [timing for timing in timings(target, **options) if timing.kernel.startswith(kernel)]


def vector_cycles(kernel, target=ASCEND910B):
    """Of each launch's costliest line."""
    return [max(line.busy[ProfiledPipe.VECTOR] for line in each.lines) for each in launches(kernel, target)]


@BOTH_CHIPS
def test_only_a_repeated_launch_is_warm(target):
    first, repeat, other_arguments, _ = launches("reread", target)
    assert [each.kind for each in (first, repeat, other_arguments)] == ["cold", "back-to-back", "cold"]
    assert summarise(repeat)["kernel_info"]["launch_kind"] == "back-to-back"
    assert (first.gm_bytes, repeat.gm_bytes) == (64 * 1024, 0)
    assert repeat.cycles == repeat.running_cycles < first.running_cycles < first.cycles


def test_a_hint_keeps_a_tensor_and_its_slices_out_of_l2():
    cached, _, bypassing, repeat = launches("reread")
    assert bypassing.gm_bytes == repeat.gm_bytes == 2 * cached.gm_bytes


def test_sources_in_step_and_strided_blocks_collide_in_the_banks():
    apart, in_step, strided = vector_cycles("add")
    assert 1.7 * apart < in_step < 2 * apart
    assert 6 * apart < strided < 8 * apart


def test_a_register_store_collides_with_itself_at_an_even_stride():
    odd, even = (each.vector_functions[0].floor for each in launches("spread", ASCEND950))
    assert even == 8 * odd


@BOTH_CHIPS
def test_a_math_function_costs_its_steps(target):
    exp, tanh, erfc, half_erfc = vector_cycles("function", target)
    assert 1.5 * exp < tanh < erfc / 4
    assert erfc <= half_erfc < 1.15 * erfc


def test_dividing_64_bit_integers_takes_many_instructions():
    narrow, wide = (each.vector_functions[0].cycles for each in launches("divide", ASCEND950))
    assert wide > 40 * narrow


def test_with_auto_sync_a_scalar_loop_waits_for_copies():
    (waiting,), (overlapping,) = (launches("read_beside", auto_sync=on) for on in (True, False))
    busy = [waiting.cores[0].pipes[pipe].busy for pipe in (ProfiledPipe.SCALAR, ProfiledPipe.MTE2)]
    assert waiting.cores[0].cycles == pytest.approx(sum(busy), rel=0.01)
    assert overlapping.cores[0].cycles == pytest.approx(max(busy), rel=0.01)


def test_cores_and_clock_reach_the_host_the_timing_and_the_cache():
    with run_cache(persistent=False) as runs:
        usual, fewer, slower = (
            simulate(PROGRAM, Options(target=ASCEND910B, **options), cache=runs).timings[-1]
            for options in ({}, {"cores": 40}, {"clock_ghz": 0.9})
        )
    assert [(len(each.cores), each.machine.cores) for each in (usual, fewer)] == [(48, 48), (40, 40)]
    assert slower.duration_us == pytest.approx(2 * usual.duration_us)
