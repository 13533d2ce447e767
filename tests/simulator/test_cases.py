"""The acceptance cases: whole programs, and pairs of a faulty and a repaired kernel."""

import re

import numpy as np
import pytest
from support.command import FIXTURES
from support.simulating import simulate

from kernlint.analyzer.options import Options

PAIRS = FIXTURES / "cases" / "ascend"
TILE = 4096


@pytest.mark.parametrize("path", sorted((FIXTURES / "cases" / "fixes").glob("*.asc")), ids=lambda path: path.stem)
def test_program_is_clean_on_every_shape(path):
    for shape in re.search(r"shapes: (.*)", path.read_text())[1].split(";"):
        run = simulate(path, args=shape.split())
        assert run.clean, (shape, run.reason, run.faults)
        assert run.stdout == "PASSED\n"


def launch(name, entry, count, *scalars, cores=1, **source):
    buffers = [{"type": "float", "count": count, **source}, {"type": "float", "count": count, "fill": 0}]
    table = {"file": name, "entry": entry, "cores": cores, "args": [*buffers, *scalars]}
    return simulate(PAIRS / name, Options(launches=(table,), config_dir=PAIRS), capture_bytes=1 << 20)


def arrays(run):
    source, destination = run.kernels[0].buffers
    return np.frombuffer(source.before, np.float32), np.frombuffer(destination.after, np.float32)


def doubled_rows(x):
    return np.where(np.arange(x.size) % 256 < 200, 2 * x, 0)


PEAK_AT_50 = {"fill": [9.0 if index == 50 else 1.0 for index in range(300)]}

# Name, launch, what the good kernel computes, and the bad one's faults; without any it must compute something else.
CASES = [
    ("core-guard-off-by-one", ("triple", 12 * TILE, 3, 4), {"cores": 4}, lambda x: 3 * x, {"out-of-bounds"}),
    ("missing-pipe-sync", ("add_one", 4 * TILE, 4), {}, lambda x: x + 1, {"race"}),
    ("queue-imbalance", ("negate", 6 * TILE, 6, 3), {}, lambda x: -x * (np.arange(x.size) >= 3 * TILE), {"deadlock"}),
    ("stale-mask-counter", ("double_rows", 4 * TILE, 4, 200), {}, doubled_rows, set()),
    ("tail-mask-reduce", ("peak", 300, 300), PEAK_AT_50, lambda x: np.r_[9, np.zeros(299)], set()),
    ("uninitialized-buffer", ("square_plus", 4 * TILE, 4), {}, lambda x: x * x + x, {"uninitialized"}),
    ("zero-length-tail", ("minus_one", 4 * TILE, 4 * TILE), {}, lambda x: x - 1, set()),
]


@pytest.mark.parametrize(("name", "arguments", "keywords", "reference", "faults"), CASES, ids=[c[0] for c in CASES])
def test_bad_kernel_faults_or_differs(name, arguments, keywords, reference, faults):
    good, bad = (launch(f"{name}.{kind}.cpp", *arguments, **keywords) for kind in ("good", "bad"))

    assert good.clean, (good.reason, good.faults)
    x, y = arrays(good)
    assert np.ptp(x) > 1
    np.testing.assert_array_equal(y, reference(x))
    assert {str(fault.kind) for fault in bad.faults} == faults
    assert faults or not np.array_equal(arrays(bad)[1], y)


def test_a_32_bit_offset_wraps_in_buffers_of_17_gib():
    good, bad = (
        launch(f"narrow-gm-offset.{kind}.cpp", "halve", 33 * 32768 * TILE, 32768, cores=33) for kind in ("good", "bad")
    )

    assert good.clean
    assert not good.kernels[0].complete
    assert good.kernels[0].buffers[1].writes[-1].start == 32 * 32768 * TILE * 4
    assert [(str(fault.kind), fault.core) for fault in bad.faults] == [("core-overlap", 32)]
    assert bad.peak_memory_bytes < 1 << 30
