"""Adopting kernlint on old code."""

import json

import pytest
from support.command import findings, kernlint
from support.samples import CLEAN_TRITON, FLAGGED, TRITON, write_tree

from kernlint.errors import UsageError
from kernlint.linting.baseline import Baseline


def entries(tree):
    return json.loads((tree / "known.json").read_text())["findings"]


@pytest.fixture
def tree(tmp_path):
    write_tree(tmp_path, {"src/a.py": TRITON, "src/b.py": TRITON, "kernlint.toml": 'baseline = "known.json"'})
    assert kernlint("--write-baseline", "known.json", cwd=tmp_path).returncode == 0
    return tmp_path


def test_it_survives_moved_lines_and_reports_only_what_is_new(tree):
    assert entries(tree)[0] == {"path": "src/a.py", "rule": "unmasked-tail", "code": FLAGGED.strip(), "count": 1}
    moved = "# moved\n\n" + TRITON.replace("    ", "\t").replace("\n", "\r\n")
    write_tree(tree, {"src/a.py": moved, "src/b.py": TRITON + TRITON.replace("add", "plus")})
    [new] = findings(cwd=tree / "src")
    assert (new["filename"], new["location"]["row"]) == (str(tree / "src/b.py"), 26)


def test_stale_entries_are_reported_without_failing_the_run(tree):
    assert kernlint("--ignore", "unmasked-tail", cwd=tree).stderr == ""
    write_tree(tree, {"src/a.py": CLEAN_TRITON})
    (tree / "src/b.py").unlink()
    done = kernlint(cwd=tree)
    assert (done.returncode, done.stderr.count("stale entry")) == (0, 2)


def test_rewriting_it_for_some_files_keeps_the_others(tree):
    write_tree(tree, {"src/a.py": CLEAN_TRITON})
    kernlint("src/a.py", "--write-baseline", "known.json", cwd=tree)
    assert [entry["path"] for entry in entries(tree)] == ["src/b.py"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [('{"version": 2}', "version 2"), ("<<<<<<< HEAD", "not valid JSON"), ("[]", "not a kernlint baseline")],
)
def test_a_bad_file_is_named(tmp_path, text, cause):
    with pytest.raises(UsageError, match=rf"known\.json: .*{cause}"):
        Baseline(write_tree(tmp_path, {"known.json": text}) / "known.json")
