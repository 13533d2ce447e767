import shutil

import pytest
from support.command import FIXTURES, findings, kernlint


@pytest.fixture
def hazards(tmp_path):
    return shutil.copytree(FIXTURES / "cases/hazards", tmp_path / "hazards")


def test_inlining_is_forced_only_as_an_unsafe_fix(hazards):
    file = hazards / "natural_ten_args.cpp"
    before = file.read_text()
    kernlint(file, "--fix", cwd=hazards)
    assert file.read_text() == before
    kernlint(file, "--fix", "--unsafe-fixes", cwd=hazards)
    assert file.read_text() == before.replace(
        "\n__aicore__ void", "\ninline __attribute__((always_inline)) __aicore__ void"
    )
    assert findings(file, cwd=hazards) == []


def test_it_is_refused_beside_an_over_aligned_local(hazards):
    file = hazards / "padded_ten_args.cpp"
    before = file.read_text()
    done = kernlint(file, "--fix", "--unsafe-fixes", cwd=hazards)
    assert file.read_text() == before
    assert "is over-aligned" in done.stdout + done.stderr
