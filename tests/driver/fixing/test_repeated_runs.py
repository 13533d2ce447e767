"""How many programs real fixes run, within one command and over several."""

import re
import shutil

from support.command import REPOSITORY
from support.counting import counted

import kernlint


def copy_of_examples(tmp_path):
    folder = shutil.copytree(REPOSITORY / "examples", tmp_path / "examples", ignore=shutil.ignore_patterns(".*"))
    (folder / "kernlint.toml").touch()
    return folder


def test_no_run_is_repeated_unless_the_cache_is_turned_off(tmp_path):
    folder = copy_of_examples(tmp_path)
    arguments = ("--diff", "--jobs", 2, "scale.asc", "column_max.asc")
    output, runs = counted(*arguments, cwd=folder)
    assert "(2 verified)" in output
    assert len(runs) == len(set(runs)) > 0

    shutil.rmtree(folder / ".kernlint_cache")
    assert counted(*arguments, cwd=folder) == (output, []), "the verdicts are made again, from cached runs"

    _, fresh = counted("--diff", "--no-cache", "scale.asc", cwd=folder)
    assert len(fresh) == len(set(fresh)) > 0
    assert set(fresh) < set(runs)


def test_a_verdict_does_not_depend_on_the_folder_above_the_project(tmp_path):
    folder = copy_of_examples(tmp_path)
    [fix] = kernlint.fix(folder / "scale.asc").fixes
    assert fix.status == "verified"
    assert tmp_path not in fix.relies_on


def test_an_operators_runs_are_cached_too(tmp_path):
    folder = copy_of_examples(tmp_path)
    output, runs = counted("--diff", "softsign", cwd=folder)
    total = re.search(r"^softsign: ([\d,]+) -> ([\d,]+) modelled cycles \(.+x\), now \d\.\d\dx its floor", output, re.M)
    assert re.findall(r"modelled cycles: ([\d,]+) ->", output)[0] == total[1] != total[2]
    assert len(runs) == len(set(runs)) > 0
    shutil.rmtree(folder / ".kernlint_cache")
    assert counted("--diff", "softsign", cwd=folder) == (output, [])
