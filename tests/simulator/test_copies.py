import numpy as np
import pytest
from support.simulating import PROGRAMS, simulate

X = np.arange(1.0, 1025)
PAD = 9.5


def marks(count):
    return np.full(count, -1.0)


def padded_row(start):
    return np.pad(X[start : start + 3], (2, 3), constant_values=PAD)


EXPECTED = {
    "CountRoundsDown": [X[3:11], marks(8)],
    "ZeroLengthDoesNothing": [marks(8)],
    "LoadBlocks": [X[:8], marks(8), X[24:32]],
    "StoreBlocks": [X[:8], np.zeros(8), X[24:32]],
    "WithinUb": [X[:8], marks(8), X[24:32]],
    "LoadPadded": [padded_row(0), marks(8), padded_row(5)],
    "LoadPaddedWithShortParameters": [padded_row(0), marks(8), padded_row(5)],
    "StorePadded": [0, X[:3], 0, 0, X[16:19]],
    "Compact": [X[:3], 0, X[5:8], 0, X[10:13]],
    "NegativeGapRepeatsARow": [np.tile(X[:8], 3)],
    "OuterLoops": [X[:8], X[16:24], X[100:108], X[116:124], X[:8], marks(8)],
    "Slices": [X[:90].reshape(3, 30)[::2, np.r_[4:12, 15:23]]],
    "Transposed": [X[:15].reshape(3, 5).T],
    "PaddedInTwoDimensions": [
        np.pad(X[:6].reshape(2, 3), ((0, 1), (1, 1)), constant_values=PAD),
        np.pad(X[:6].reshape(2, 3), ((0, 1), (1, 1)), "edge"),
    ],
    "ToFractal": [np.pad(X[:36].reshape(3, 12), ((0, 0), (0, 4))).reshape(3, 2, 8).swapaxes(0, 1)],
    "FromFractal": [X[:64].reshape(2, 2, 16).swapaxes(0, 1)],
    "StaleBuffersComeRoundAgain": [1, 2, 1, 2],
    "Atomics": [X[:8] * (-1 + 0 + 1 + 2), X[:8] * 2, -X[:8], 4 * 1.5],
    "AcrossSyncAll": [2, 3, 4, 1],
    "AcrossCrossCoreFlags": [2, 3, 4, 1],
    "AcrossSignals": [2, 3, 4, 1],
    "AcrossPolledMemory": [2, 3, 4, 1],
    "FilledThenTakenInTurn": [1012, np.ones(4)],
    "ArraysInUb": [X[3], X[32] + 100, X[5]],
    "PlacedByAddress": [X[8:13]],
}


@pytest.fixture(scope="module")
def run():
    return simulate(PROGRAMS / "copies.asc")


@pytest.fixture(scope="module")
def outputs(run):
    return {name: list(map(float, values)) for name, *values in map(str.split, run.stdout.splitlines())}


def test_none_is_a_fault(run, outputs):
    assert run.clean, (run.reason, run.faults)
    assert outputs.keys() == EXPECTED.keys()


@pytest.mark.parametrize("name", EXPECTED)
def test_output_matches_numpy(name, outputs):
    expected = np.concatenate([np.ravel(part) for part in EXPECTED[name]])
    assert outputs[name] == np.trim_zeros(expected, "b").tolist()
