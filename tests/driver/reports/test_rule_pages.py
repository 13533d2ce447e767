"""The generated and the hand-kept parts of the manual stay current."""

import re

from support.command import REPOSITORY, kernlint


def test_the_rule_pages_are_current(tmp_path):
    def pages(folder):
        return {page.name: page.read_text() for page in folder.iterdir()}

    assert kernlint("rule", "--write-docs", tmp_path).returncode == 0
    assert pages(REPOSITORY / "docs/rules") == pages(tmp_path), "run `kernlint rule --write-docs docs/rules`"


def test_every_flag_is_documented():
    page = (REPOSITORY / "docs/cli.md").read_text()
    flags = re.findall(r"^  (?:-\w[^,\n]*, )?(--[\w-]+)", kernlint("--help").stdout, re.MULTILINE)
    assert len(flags) > 30
    assert [flag for flag in flags if not re.search(rf"`{flag}[` ]", page)] == []
