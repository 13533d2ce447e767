"""Verdicts that come from running Triton: its cache, its compiler and its interpreter."""

import ast
import shutil
from importlib import metadata
from importlib.util import find_spec

import pytest
from support.command import FIXTURES, findings
from support.command import kernlint as command
from support.triton_kernels import CONSTANT_COUNT, IMPORTS, LAUNCH_FILL, UNMASKED, write_tree

import kernlint
from kernlint.analyzer.languages import Language
from kernlint.analyzer.options import Options
from kernlint.analyzer.project import Project
from kernlint.checks.runner import check_file
from kernlint.fixers.registry import fixer_for
from kernlint.verifier.change import Change

needs_triton = pytest.mark.skipif(find_spec("triton") is None, reason="needs the `triton` extra")
CASES = FIXTURES / "cases/triton"


@needs_triton
def test_fix_turns_each_faulty_case_into_the_repaired_one(tmp_path):
    unfixed = {"grid-limit", "masked-dsa-tail"}
    for case in CASES.glob("*.bad.py"):
        shutil.copyfile(case, tmp_path / case.name)
    done = command("--fix", "--no-cache", "-v", cwd=tmp_path)
    assert {entry["code"] for entry in findings("--no-cache", cwd=tmp_path)} == unfixed
    for case in tmp_path.glob("*.bad.py"):
        repaired = CASES / case.name.replace(".bad", ".good")
        same = ast.dump(ast.parse(case.read_bytes())) == ast.dump(ast.parse(repaired.read_bytes()))
        assert same == (case.name.partition(".")[0] not in unfixed), case.name
    output = done.stdout + done.stderr
    for evidence in ("from 100 to 3", "stay at 128 bits", "out of bounds before, 0 after", "overflows before, 0 after"):
        assert evidence in output
    assert output.count("static argument") == 1


@needs_triton
@pytest.mark.parametrize(
    ("rule", "count"),
    [
        ("unmasked-tail", 14),
        ("reduction-padding", 13),
        ("int32-offset-overflow", 9),
        ("varying-constexpr", 3),
        ("autotune-mutates-input", 3),
        ("specialized-count", 1),
    ],
)
def test_every_rewrite_of_a_fixture_is_verified_by_a_run(rule, count):
    result = kernlint.fix(FIXTURES / f"rules/{rule}.py", select=[rule])
    judged = [fix for fix in result.fixes if fix.evidence]
    assert [(fix.title, fix.evidence.reason) for fix in judged if fix.status != "verified"] == []
    assert len(judged) == count
    assert all(fix.evidence.launches for fix in judged)


def verdict_on(path, old, new):
    """Puts an edit of our own before the judge of the file's one finding."""
    project = Project(path.parent)
    checked = check_file(path, project, Options(), lambda rule: rule.group != "pedantic")
    [finding] = checked.findings
    [candidate] = fixer_for(finding.rule, Language.TRITON)(finding, checked.model)
    assert old in path.read_text()
    return candidate.verify(Change(project, {path: path.read_text().replace(old, new).encode()}, Options()))


@needs_triton
@pytest.mark.parametrize(
    ("case", "old", "new", "verdict", "reason"),
    [
        ("unmasked-tail", "highs + at)", "highs + at, at <= total)", "unverified", "still leaves its tensor"),
        ("unmasked-tail", "highs + at)", "highs + at, at < total - 1)", "refuted", "`mids[95]` is"),
        ("unmasked-tail", "highs + at)", "highs + at, live[:, None])", "refuted", "does not"),
        ("reduction-padding", "other=0.0", "other=9.0", "refuted", "`peaks[0]` is 9"),
        ("reduction-padding", "other=0.0", "other=-0.5", "unverified", "no generated launch went from"),
        (
            "int32-offset-overflow",
            "page * page_stride",
            "(page * page_stride).to(tl.int64)",
            "unverified",
            "past 2**31",
        ),
        ("autotune-mutates-input", "key=[]", "key=[], reset_to_zero=['weights']", "refuted", "after tuning"),
        ("varying-constexpr", "now + 1", "1 + now", "no-gain", "100 variants either way"),
    ],
)
def test_a_wrong_rewrite_is_not_verified(case, old, new, verdict, reason):
    evidence = verdict_on(CASES / f"{case}.bad.py", old, new)
    assert (evidence.verdict, reason in evidence.reason) == (verdict, True), evidence.reason


@needs_triton
def test_fewer_variants_do_not_pay_for_narrower_stores(tmp_path):
    write_tree(tmp_path, {"k.py": IMPORTS + CONSTANT_COUNT + LAUNCH_FILL})
    listed = '@triton.jit(do_not_specialize=["n"])\ndef fill(x, n,'
    evidence = verdict_on(tmp_path / "k.py", "@triton.jit\ndef fill(x, n: tl.constexpr,", listed)
    assert evidence.verdict == "no-gain"
    assert "narrow from 128 bits to 32 bits" in evidence.reason


@needs_triton
def test_only_the_kernel_and_its_helpers_are_run(tmp_path):
    helper = IMPORTS + "raise SystemExit\nSCALE = tl.constexpr(2)\n@triton.jit\ndef twice(v):\n    return v * SCALE\n"
    kernel = UNMASKED.replace("tl.load(y + i)", "twice(tl.load(y + i))").replace("@", "@absent.wrapper()\n@")
    write_tree(tmp_path, {"helpers.py": helper, "k.py": f"import absent\nfrom helpers import twice\n{IMPORTS}{kernel}"})
    assert [fix.status for fix in kernlint.fix(tmp_path).fixes] == ["verified"]


@needs_triton
def test_a_kernel_that_cannot_run_is_unverified_with_the_cause(tmp_path):
    write_tree(tmp_path, {"k.py": IMPORTS + UNMASKED + "    vendor_barrier()\n"})
    [fix] = kernlint.fix(tmp_path).fixes
    assert (fix.applied, fix.status) == (False, "unverified")
    assert "vendor_barrier" in fix.evidence.reason


@pytest.mark.parametrize(("version", "reason"), [(None, "kernlint[triton]"), ("2.3.1", "2.3.1 is not supported")])
def test_without_a_supported_triton_a_fix_is_unverified(tmp_path, monkeypatch, version, reason):
    real = metadata.version

    def installed(name):
        if name == "triton" and version is None:
            raise metadata.PackageNotFoundError(name)
        return version if name == "triton" else real(name)

    monkeypatch.setattr(metadata, "version", installed)
    write_tree(tmp_path, {"k.py": IMPORTS + UNMASKED})
    [fix] = kernlint.fix(tmp_path).fixes
    assert (fix.applied, fix.status) == (False, "unverified")
    assert reason in fix.evidence.reason
