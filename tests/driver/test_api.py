"""The Python API."""

import re

import pytest
from support.command import REPOSITORY
from support.samples import FIXABLE_TRITON, TRITON, write_tree

import kernlint


def test_lint_takes_files_or_text(tmp_path):
    [found] = kernlint.lint(write_tree(tmp_path, {"k.py": TRITON}))
    assert (found.rule, found.severity, found.location.start) == ("unmasked-tail", "error", (10, 9))
    assert kernlint.lint(tmp_path / "k.py", source="") == []
    assert list(tmp_path.iterdir()) == [tmp_path / "k.py"]


def test_fix_writes_only_when_told_to(tmp_path):
    file = write_tree(tmp_path, {"k.py": FIXABLE_TRITON}) / "k.py"
    result = kernlint.fix(file)
    assert [(fix.applied, fix.status) for fix in result.fixes] == [(True, "verified")]
    assert result.remaining == []
    assert file.read_text() == FIXABLE_TRITON
    kernlint.fix(file, write=True)
    assert file.read_bytes() == result.contents[file] != FIXABLE_TRITON.encode()


def test_a_mistake_raises_usage_error(tmp_path):
    with pytest.raises(kernlint.UsageError, match="unknown rule"):
        kernlint.lint(tmp_path, select=["nothing"])


def test_the_documented_example_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(write_tree(tmp_path, {"src/k.py": FIXABLE_TRITON}))
    exec(re.search(r"```python\n(.*?)```", (REPOSITORY / "docs/api.md").read_text(), re.DOTALL)[1])
    assert "verified" in capsys.readouterr().out
