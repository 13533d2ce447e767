"""The faults that are marked in faults_cube.asc are checked with the others, in test_faults.py."""

import shutil

import numpy as np
import pytest
from support.command import FIXTURES, kernlint
from support.simulating import PROGRAMS, simulate

from kernlint.analyzer.profile.model import ProfiledPipe
from kernlint.analyzer.targets import ASCEND910B, ASCEND950
from kernlint.simulator.building.translate import translate
from kernlint.simulator.timing.floors import floors
from kernlint.simulator.timing.summary import as_profile
from kernlint.verifier.claims import Measure
from kernlint.verifier.error_bar import ChangeKind, cube_share
from kernlint.verifier.gain import Gain

UNITS = FIXTURES / "cases/units"
M, K, N = 32, 64, 48
LEFT, RIGHT = np.arange(8192) * 7 % 11 - 5, np.arange(8192) * 5 % 13 - 6
PRODUCT = LEFT[: M * K].reshape(M, K) @ RIGHT[: N * K].reshape(N, K).T


def convolved():
    image = np.pad(LEFT[: M * 16].reshape(4, 8, 16), [(1, 1), (1, 1), (0, 0)])
    windows = [image[row : row + 3, column : column + 3].ravel() for row in range(4) for column in range(8)]
    return np.array(windows) @ RIGHT[: N * 144].reshape(N, 144).T


EXPECTED = {
    "Transposing": LEFT[: M * K].reshape(M, K) @ RIGHT[: K * N].reshape(K, N),
    "Fractals": PRODUCT.reshape(M, N // 16, 16).swapaxes(0, 1),
    "BiasAndRelu": np.maximum(PRODUCT + LEFT[:N], 0),
    "Requantized": np.clip(2 * PRODUCT, -128, 127),
    "UnitFlags": 2 * PRODUCT,
    "Windows": convolved(),
    "Mixed": PRODUCT + np.arange(M)[:, None] // 16,
}


@pytest.fixture(scope="module", params=[ASCEND950, ASCEND910B], ids=lambda target: target.name)
def run(request):
    return simulate(PROGRAMS / "faults_cube.asc", target=request.param)


def timing_of(run, name):
    return next(timing for timing in run.timings if timing.kernel == name)


def test_one_fractal_is_right_and_reading_it_early_is_a_race():
    right, early = (simulate(UNITS / "one_fractal.asc", args=args) for args in ([], ["early"]))
    assert (right.clean, right.stdout) == (True, "RIGHT\n")
    assert [(str(fault.kind), fault.line, fault.message) for fault in early.faults] == [
        (
            "race",
            53,
            "Fixpipe reads L0C address 0 while Mmad at line 44 may still be writing it: "
            "no M_FIX event comes between them",
        )
    ]


@pytest.mark.parametrize("name", EXPECTED)
def test_products_match_numpy(run, name):
    printed = next(values for first, *values in map(str.split, run.stdout.splitlines()) if first == name)
    assert list(map(float, printed)) == EXPECTED[name].ravel().tolist()


def test_the_c_api_multiplies_on_the_cores_that_the_tiling_key_names():
    run = simulate(PROGRAMS / "cube_pointers.asc", target=ASCEND910B)
    assert run.clean, (run.reason, run.faults)
    assert list(map(float, run.stdout.split()[1:])) == PRODUCT.ravel().tolist()
    assert [core.is_cube for core in run.timings[0].cores] == [False, True]


def test_each_core_knows_its_kind_and_place(run):
    cores = sorted(line.removeprefix("core ") for line in run.stdout.splitlines() if line.startswith("core "))
    assert cores == [
        *(f"Pairs cube {block} 0 1" for block in range(2)),
        *(f"Pairs vector {number} {number % 2} 2" for number in range(4)),
        *(f"Typed {kind} {block} 0 1" for kind in ("cube", "vector") for block in range(2)),
    ]


def test_the_cube_core_has_its_own_pipes_and_floors(run):
    mixed = timing_of(run, "Mixed")
    profile = as_profile(mixed)
    assert profile.cube_core[ProfiledPipe.CUBE] > 0 and profile.vector_core[ProfiledPipe.VECTOR] > 0
    assert {floor.unit: floor.cycles for floor in floors(mixed)}["cube"] >= M * K * N // 16**3


def test_no_gain_is_promised_that_the_cube_could_account_for(run):
    def gain(name, share):
        launches = [timing_of(run, name)]
        left = round(1000 * (1 - share))
        return Gain(
            Measure.KERNEL, 1000, left, 1000, left, ChangeKind.VECTOR, cube_share=cube_share(launches, launches)
        )

    assert not gain("Fractals", 0.9).suffices
    assert gain("Fractals", 0.9).shortfall.endswith("promises no gain where the cube sets the pace")
    assert gain("Mixed", 0.9).suffices and not gain("Mixed", 0.1).suffices


def test_pointers_keep_the_memory_that_their_qualifier_names():
    _, text = translate(b"void f(__gm__ half* x) { __cbuf__ half a[8]; MakeMemPtr(a + 1); MakeMemPtr(x); }")
    assert b"auto& a = ::kl::cube::ArrayIn<::AscendC::TPosition::A1, half[8]>" in text
    assert b"Location::L1>(a + 1)" in text and b"Location::GM>(x)" in text


def test_the_vector_code_of_a_mixed_kernel_gets_a_verified_fix(tmp_path):
    shutil.copy(UNITS / "../traps/rig.h", tmp_path)
    (tmp_path / "mixed_epilogue.asc").write_text((UNITS / "mixed_epilogue.asc").read_text().replace("../traps/", ""))

    done = kernlint("--fix", "mixed_epilogue.asc", cwd=tmp_path)

    assert done.returncode == 0 and "verified" in done.stdout, done.stdout
    fixed = (tmp_path / "mixed_epilogue.asc").read_text()
    assert "Muls(scaled, product, 0.5f" in fixed and "SetValue" not in fixed
