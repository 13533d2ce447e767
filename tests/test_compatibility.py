"""What release 0.1.0 accepted and promised still works.

The release itself wrote the project's baseline, and `0.1.0.json` records what it reported and offered. Neither is
ever regenerated.
"""

import inspect
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support.command import FIXTURES, findings
from support.command import kernlint as command

import kernlint

RELEASE = json.loads((FIXTURES / "compatibility/0.1.0.json").read_bytes())
BASELINE = "kernlint-baseline.json"


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.delenv("KERNLINT_CACHE_DIR", raising=False)
    monkeypatch.chdir(shutil.copytree(FIXTURES / "compatibility/0.1.0", tmp_path / "project"))
    return Path.cwd()


def described(project, filename, line, rule, fixable):
    return f"{Path(filename).relative_to(project)}:{line} {rule}{' [*]' * fixable}"


def of_the_releases_rules(lines):
    """Later releases may add rules."""
    return [line for line in lines if line.split()[1] in (*RELEASE["rules"], "unused-suppression")]


def test_configuration_suppressions_and_baseline_leave_the_same_findings(project):
    found = findings()
    lines = (described(project, f["filename"], f["location"]["row"], f["code"], bool(f["fix"])) for f in found)
    assert of_the_releases_rules(lines) == RELEASE["findings"]
    assert set(found[0]) >= set(RELEASE["finding fields"])
    assert (project / ".lint-cache").is_dir()
    assert command().stderr == "", "no stale entry and no warning"


def test_the_baseline_is_written_back_unchanged(project):
    before = (project / BASELINE).read_bytes()
    assert command("--write-baseline", BASELINE, "src/known.cpp", "src/add.py").returncode == 0
    assert (project / BASELINE).read_bytes() == before


@pytest.mark.parametrize("subcommand", RELEASE["flags"])
def test_every_flag_remains(subcommand):
    offered = re.findall(r"(?<![\w-])--?[a-z][a-z-]*", command(*subcommand.split(), "--help").stdout)
    assert set(RELEASE["flags"][subcommand]) - set(offered) == set()


def test_every_rule_remains_and_the_module_runs_as_the_command_does(tmp_path):
    arguments = ["rule", "--all", "--output-format", "json"]
    output = subprocess.check_output([sys.executable, "-m", "kernlint", *arguments], cwd=tmp_path, text=True)
    assert output == command(*arguments, cwd=tmp_path).stdout
    assert set(RELEASE["rules"]) - {rule["name"] for rule in json.loads(output)} == set()


@pytest.mark.parametrize("name", RELEASE["functions"])
def test_every_keyword_keeps_its_default(name):
    parameters = inspect.signature(getattr(kernlint, name)).parameters
    keywords = RELEASE["functions"][name]
    assert {keyword: repr(parameters[keyword].default) for keyword in keywords} == keywords


def test_lint_gives_the_documented_attributes(project):
    found = kernlint.lint(project)
    lines = (described(project, d.location.filename, d.location.start.line, d.rule, d.fixable) for d in found)
    assert of_the_releases_rules(lines) == RELEASE["findings"]
    first = found[0]
    assert isinstance(first, kernlint.Diagnostic)
    assert (first.rule, first.group, first.severity) == ("unmasked-tail", "correctness", "error")
    assert "`ys`" in first.message
    assert "mask" in first.help
    assert (first.location.start.column, first.location.end.line, first.location.end.column) == (9, 10, 25)
    [(place, label)] = first.related
    assert (place.start.line, type(label)) == (9, str)


def test_lint_takes_the_documented_keywords(project):
    def rules(*paths, **keywords):
        return [each.rule for each in kernlint.lint(*paths, **keywords)]

    column = "src/xpu/column.py"
    assert rules("src/add.py") == []
    assert rules("src/add.py", isolated=True) == rules("src/add.py", config="base.toml") == ["unmasked-tail"]
    assert rules("python/new.py", source=(project / "src/add.py").read_bytes()) == ["unmasked-tail"]
    assert rules(column, select=["missing-do-not-specialize"]) == ["missing-do-not-specialize"]
    assert rules(column, ignore=["missing-do-not-specialize"]) == rules(column, target="cuda") == []
    with pytest.raises(kernlint.UsageError):
        kernlint.lint("no-such-folder")


def test_fix_verifies_on_the_configured_launch(project):
    path = project / "src/stream.asc"
    before = path.read_bytes()
    [unrun] = kernlint.fix(path, verify=False).fixes
    assert (unrun.status, unrun.applied) == ("unverified", False)
    assert list(kernlint.fix(path, verify=False, unsafe=True).contents) == [path]
    assert path.read_bytes() == before

    result = kernlint.fix(path, write=True)
    [fix] = result.fixes
    assert isinstance(result, kernlint.FixResult)
    assert isinstance(fix, kernlint.Fix)
    assert (fix.diagnostic.rule, fix.status, fix.applied, fix.refusal) == (
        "single-buffered-queue",
        "verified",
        True,
        "",
    )
    assert "2 buffers" in fix.title
    assert "outputs match" in fix.evidence.reason
    assert fix.evidence.launches[0] == "eight-tiles"
    assert "timed on eight-tiles" in fix.evidence.notes
    assert fix.evidence.cycles_after < fix.evidence.cycles_before
    assert path.read_bytes() == result.contents[path] != before
    assert result.remaining == []
