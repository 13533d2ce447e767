import re
from functools import partial

import numpy as np
import pytest
from support.command import FIXTURES
from support.simulating import PROGRAMS, faults_of, marked_faults, simulate

from kernlint.analyzer.cpp.tokens import Tokens
from kernlint.simulator.building.translate import translate
from kernlint.simulator.results import Status
from kernlint.simulator.timing.summary import summarise
from kernlint.verifier.error_bar import ChangeKind, ErrorBar, kind_of_change, thread_error

SIMT = PROGRAMS / "simt"


def test_a_permutation_is_right_and_a_clash_is_a_race():
    right, clash = (simulate(FIXTURES / "cases/units/simt_rows.asc", args=args) for args in ([], ["clash"]))
    assert (right.clean, right.stdout) == (True, "RIGHT\n")
    assert [(str(fault.kind), fault.line, fault.message) for fault in clash.faults] == [
        (
            "race",
            13,
            "a SIMT thread (number 5) writes byte 112 of GM buffer 0, which thread 4 writes with another value "
            "at line 13: no barrier comes between them",
        )
    ]


def test_exactly_the_marked_lines_fault():
    path = SIMT / "faults.asc"

    run = simulate(path)

    assert (run.status, run.stdout) == (Status.OK, "3 5 35 37\n"), run.reason
    assert faults_of(run) == marked_faults(path)


def test_a_launch_that_asks_for_no_ub_has_none(tmp_path):
    (path := tmp_path / "none.asc").write_text(
        """__global__ void Clear() { extern __ubuf__ int words[]; words[threadIdx.x] = 0; }
        int main() { Clear<<<1, 8, 32, nullptr>>>(); Clear<<<1, 8, 0, nullptr>>>(); }"""
    )
    [fault] = simulate(path).faults
    assert (fault.kernel_index, str(fault.kind)) == (1, "out-of-bounds") and "asks for 0 bytes" in fault.message


def test_a_function_that_does_not_build_stops_the_run_only_when_reached():
    vector, *threaded = (simulate(SIMT / "variants.asc", args=[variant]) for variant in range(3))
    assert (vector.status, vector.stdout) == (Status.OK, "7\n")
    for run in threaded:
        assert run.status is Status.NOT_SIMULATED
        assert "variants.asc:8" in run.reason and "__no_such_root" in run.reason


@pytest.fixture(scope="module")
def kernels():
    run = simulate(SIMT / "kernels.asc")
    assert run.clean, (run.reason, run.faults)
    return run


@pytest.fixture(scope="module")
def printed(kernels):
    return {name: list(map(float, values)) for name, *values in map(str.split, kernels.stdout.splitlines())}


def test_grids_and_blocks_have_three_dimensions(printed):
    places = np.indices((3, 2, 4, 3, 2)).reshape(5, -1).T @ [10000, 1000, 100, 10, 1]
    assert printed["places"] == list(places)


def test_threads_share_ub_across_barriers(printed):
    assert printed["tree"] == [64.5, 192.5]
    assert printed["reverse"] == list(range(100, 0, -1))


def test_warp_operations_join_the_lanes_that_reach_them(printed):
    def row(lane, size):
        lanes = range(size)
        source = lane // 16 * 16 + 5
        return [
            source * 3,
            lane - 2 if lane % 8 >= 2 else lane,
            (lane + 2 if lane + 2 < size else lane) + 100 * (lane ^ 1),
            lane % 2 * size // 2,
            sum(lanes) + 1,
            sum(sum(other % 4 != turn for other in lanes) for turn in range(3) if lane % 4 != turn),
            4 - lane % 5,
            -14 if lane % 2 else 14 + 50 * size,
        ]

    assert printed["warps"] == [value for size in (32, 8) for lane in range(size) for value in row(lane, size)]


def test_atomics_lose_no_update(printed):
    assert printed["counts"] == [150, 149, -149, 255, 150 % 7, 300]
    assert (printed["total"], printed["pair"]) == ([-75], [75, 75])


def test_a_thread_may_wait_for_a_later_block(printed):
    assert printed["message"] == [41, 42]


def test_short_vectors_and_math(printed):
    assert (printed["halves"], printed["sums"]) == ([3, 8, 13, 22], [10.5, 29])
    special = [0.5, 0.47693628, 1.959964, 0.17900115, 1, -1, 2.2795853, 1.5906369, 7, 2.71875]
    assert printed["numbers"] == pytest.approx([*special, 2048, 2050, 65504, -258, 3, 2, 2, 36, 7, 3], rel=1e-6)


def test_time_follows_coalescing_threads_and_banks(kernels):
    contiguous, scattered, few, spread, one_bank = (timing.running_cycles for timing in kernels.timings[-5:])
    assert scattered > 2.5 * contiguous
    assert few > 5 * contiguous
    assert one_bank > 2 * spread


def test_threads_have_their_own_pipe_in_the_profile_and_their_own_error(kernels):
    contiguous, scattered = kernels.timings[-5:-3]
    assert summarise(scattered)["top_level_diagnosis"]["dominant_pipeline"] == "AIV0_SIMT"
    assert kind_of_change([scattered], [contiguous]) is ChangeKind.THREADS


def test_a_gain_between_two_simt_versions_must_be_large(kernels):
    before, after = [kernels.timings[-3]], [kernels.timings[-5]]
    bar = partial(ErrorBar, ChangeKind.THREADS, thread_error=thread_error(before, after))
    assert bar(1 - after[0].running_cycles / before[0].running_cycles).is_cleared
    assert not bar(0.35).is_cleared


@pytest.mark.parametrize("kernel", ["Atomics", "Numbers"])
def test_no_gain_rests_on_atomics_or_math(kernels, kernel):
    (timing,) = (timing for timing in kernels.timings if timing.kernel == kernel)
    assert not ErrorBar(kind_of_change([timing], kernels.timings[:1]), 0.99).is_cleared


@pytest.mark.parametrize(
    "body",
    [
        "if (a) if (b) x(); else y(); else for (;;) do z(); while (c);",
        "#if A\nif (a) x();\n#else\nif (b) y();\n#endif\nelse z();",
        "#if A\nif (a) {\n#else\nif (b) {\n#endif\nx(); }",
        "EACH(i) { x(); } auto f = [&](int i) { return i; }; int a[] = {1, 2}; done: return;",
        "switch (a) { case A::B: default: x(); } if constexpr (b) {} else if (c) {} for (",
    ],
)
def test_marks_change_neither_tokens_nor_lines(body):
    source = f"__simt_vf__ inline void F() {{\n{body}\n}}\n".encode()
    text = translate(source)[1]
    assert text.count(b"\n") == source.count(b"\n")
    assert list(Tokens(re.sub(rb"KL_SIMT_\w+\(+[^)]*\)+", b"", text))) == list(Tokens(source))
