"""What holds for every rule: its fixture, its page, its wording, and the acceptance cases.

`pytest tests/checks/test_rules.py -k RULE-NAME` checks one rule.
"""

import re
from functools import cache

import pytest
from support.command import FIXTURES, findings, marks, reported

from kernlint.analyzer.project import Project
from kernlint.checks.registry import Group, all_rules
from kernlint.fixers.registry import fixer_for
from kernlint.linting.discovery import discover
from kernlint.linting.file import has_fix, lint_file
from kernlint.settings.config import Configuration
from kernlint.settings.selection import rule_names

RULES = all_rules()
SUFFIXES = {"cpp": ".cpp", "c++": ".cpp", "c": ".c", "python": ".py", "py": ".py", "asm": ".s"}
CASES = sorted((folder, name) for folder in (FIXTURES / "cases").iterdir() for name in {m[2] for m in marks(folder)})

every_rule = pytest.mark.parametrize("name", RULES)


def fixtures_of(name):
    return [path for path in (FIXTURES / "rules").iterdir() if path.name.partition(".")[0] == name]


def lint(paths, name, **flags):
    jobs = discover(paths, Configuration(flags={"select": [name], **flags}))
    return [diagnostic for job in jobs for diagnostic in lint_file(job, Project(job.root)).diagnostics]


@cache
def lint_fixture(name):
    return lint(fixtures_of(name), name)


@cache
def lint_cases():
    return reported(findings("--no-cache", FIXTURES / "cases"))


@every_rule
def test_fixture_is_reported_exactly_as_marked(name):
    expected = {
        (str(file), line, rule) for path in fixtures_of(name) for file, line, rule in marks(path) if rule == name
    }
    assert expected, f"fixtures/rules/{name}.* needs a line marked `expect: {name}`"
    found = lint_fixture(name)
    assert [entry.message for entry in found if entry.is_failure] == []
    assert {(entry.location.filename, entry.location.start.line, entry.rule) for entry in found} == expected


@every_rule
def test_wording(name):
    for diagnostic in lint_fixture(name):
        assert diagnostic.help, "the remedy goes in `help`"
        for text in (diagnostic.message, diagnostic.help, *(label for _, label in diagnostic.related)):
            assert not re.match(r"[A-Z][a-z]+\b", text), f"starts with a capital: {text}"
            assert not text.endswith("."), f"ends with a full stop: {text}"
            assert "\n" not in text, f"has several lines: {text}"


@every_rule
def test_page_has_its_sections(name):
    rule = RULES[name]
    assert rule.summary.endswith(".")
    headings = re.findall(r"^## (.+)", rule.page, re.MULTILINE)
    required = ["Why it matters", "Example", "Not reported"]
    assert [heading for heading in headings if heading in required] == required


@every_rule
def test_page_promises_a_fix_exactly_when_there_is_a_fixer(name):
    assert has_fix(RULES[name]) == (fixer_for(name, RULES[name].language) is not None)


@every_rule
def test_page_example_fires_and_its_replacement_does_not(name, tmp_path):
    rule = RULES[name]
    example, _, replacement = rule.page.partition("\n## Example")[2].partition("Use instead")
    flags = {"target": rule.targets[0]} if rule.targets else {}
    fired = []
    for index, part in enumerate((example, replacement)):
        block = re.search(r"^```(\S+)\n(.*?)^```", part, re.MULTILINE | re.DOTALL)
        assert block, "the example needs a code block on each side of `Use instead:`"
        file = tmp_path / str(index) / f"example{SUFFIXES[block[1]]}"
        file.parent.mkdir()
        file.write_text(block[2], "utf-8")
        fired.append({diagnostic.rule for diagnostic in lint([file], name, **flags)})
    assert fired == [{name}, set()]


@pytest.mark.parametrize(("folder", "name"), CASES, ids=[f"{folder.name}-{name}" for folder, name in CASES])
def test_a_default_run_reports_exactly_the_marks_of_the_cases(folder, name):
    assert name in RULES
    assert RULES[name].group is not Group.PEDANTIC
    found = {entry for entry in lint_cases() if entry[2] == name and entry[0].is_relative_to(folder)}
    assert found == {mark for mark in marks(folder) if mark[2] == name}


def test_each_file_in_a_rule_folder_is_the_rule_of_that_name():
    assert rule_names() == set(RULES)
