"""`--fix` and `kernlint verify` on an operator: each version runs with its own host code or launches."""

import json
import re
import subprocess

import pytest
from support.command import FIXTURES, kernlint, require_tool
from support.operators import COLUMN_MAX, SOFTSIGN, copied, edit

HOST, KERNEL = "op_host/softsign.cpp", "op_kernel/softsign.cpp"
LONG = ("--input", "x=float32[1000000]")


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """One type only, since each is another build."""
    folder = copied(SOFTSIGN, tmp_path_factory.mktemp("softsign"), (HOST, "ge::DT_FLOAT16", "ge::DT_FLOAT"))
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
    for command in (("init", "-q"), ("add", "."), (*identity, "commit", "-qm", "First")):
        subprocess.run([require_tool("git"), *command], cwd=folder, check=True)
    return folder


@pytest.fixture
def folder(repository):
    subprocess.run(["git", "checkout", "-q", "."], cwd=repository, check=True)
    return repository


def verify(folder, *edits, flags=LONG):
    edit(folder, *edits)
    return json.loads(kernlint("verify", "--base", "HEAD", "--output-format", "json", *flags, cwd=folder).stdout)


def test_a_plain_fix_is_verified_on_the_hosts_own_tiling(folder):
    done = kernlint(".", "--fix", cwd=folder)
    assert "verified: " in done.stdout + done.stderr
    assert "launch: --input 'x=float32[" in done.stdout + done.stderr
    assert "InitBuffer(inQueue_, 1," not in (folder / KERNEL).read_text()
    assert kernlint("sim", ".", *LONG, "--reference", cwd=folder).returncode == 0


def test_an_edit_of_the_host_alone_is_timed_with_its_own_tiles(folder):
    result = verify(folder, (HOST, "TILE = 2048", "TILE = 4096"))
    assert result["verdict"] == "verified", result
    assert result["cycles_after"] < result["cycles_before"]


def test_a_host_edit_that_is_right_only_on_the_given_shape_is_refuted(folder):
    result = verify(
        folder, (HOST, "(total + TILE - 1) / TILE", "total / TILE"), flags=("--input", "x=float32[96,2048]")
    )
    assert result["verdict"] == "refuted", result


def test_a_host_edit_that_rejects_a_shape_that_worked_is_refuted(folder):
    picky = "if (total % 8) return ge::GRAPH_FAILED;\n    SoftsignTiling tiling;"
    result = verify(folder, (HOST, "SoftsignTiling tiling;", picky), (HOST, "TILE = 2048", "TILE = 4096"))
    assert result["verdict"] == "refuted", result


def test_low_bits_may_change_only_within_a_given_tolerance(folder):
    nudged = (KERNEL, "static_cast<T>(1)", "static_cast<T>(1.000001)")
    assert verify(folder, nudged)["verdict"] == "refuted"
    assert verify(folder, flags=(*LONG, "--rtol", "1e-5"))["verdict"] == "no-gain"


@pytest.mark.parametrize(
    ("edits", "expected"),
    [
        ([("kernlint.toml", "20480, 8", "10240, 16")], "verified"),
        ([], "refuted"),
        ([("kernlint.toml", "20480, 8", "10240, 16"), ("halve.cpp", "0.5f", "0.500003f")], "refuted"),
    ],
)
def test_each_version_has_its_own_configuration(edits, expected, tmp_path_factory):
    top, original = tmp_path_factory.getbasetemp() / "coupled", FIXTURES / "projects" / "coupled"
    doubled = ("halve.cpp", ", 1, tile *", ", 2, tile *")
    done = kernlint("verify", copied(original, top / "old"), copied(original, top / "new", doubled, *edits))
    assert done.stdout.startswith(f"{expected}: ")


@pytest.mark.parametrize(("revision", "message"), [("absent", "`absent` is not a revision"), ("--all", "expected one")])
def test_a_bad_revision_is_named(revision, message, folder):
    done = kernlint("verify", "--base", revision, cwd=folder)
    assert done.returncode == 2
    assert message in done.stderr


def fix_column_max(folder, *edits):
    operator = copied(COLUMN_MAX, folder / COLUMN_MAX.name, *edits)
    return kernlint("--diff", "--select", "serial-accumulator", ".", cwd=operator).stderr


def test_a_path_that_needs_two_long_extents_is_found_and_timed(tmp_path):
    report = fix_column_max(tmp_path)
    assert re.search(r"  verified: .* in the whole kernel", report), report
    rows, cols = map(int, re.search(r"timed on --input 'x=float32\[(\d+),(\d+)\]", report).groups())
    assert 64 < rows <= 900
    assert cols > 512


def test_the_harness_alone_verifies_nothing_in_an_operator(tmp_path):
    report = fix_column_max(tmp_path, ("op_host/column_max.cpp", "ColumnMaxTiling tiling;", "#error unfinished\n"))
    assert "  unverified: column_max cannot be run through its host" in report
    assert "region harness: verified" in report
