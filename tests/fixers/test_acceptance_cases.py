"""Every program in fixtures/cases/fixes meets its `outcome:` on all of its `shapes:` after `--fix`."""

import re
from dataclasses import replace

import pytest
from support.command import findings, kernlint, marks
from support.streams import CASES, program

from kernlint.analyzer.options import Options
from kernlint.analyzer.project import Project
from kernlint.launches.find import find_launches
from kernlint.simulator.run import run_launch
from kernlint.simulator.settings import RunSettings


@pytest.mark.parametrize("case", sorted(CASES.glob("*.asc")), ids=lambda case: case.stem)
def test_outcome_holds_on_every_shape(case, tmp_path):
    original = case.read_text()
    outcome, shapes = (re.search(rf"// {key}: (.+)", original)[1] for key in ("outcome", "shapes"))
    path = program(tmp_path, original, case.name)

    done = kernlint("--fix", "-j", "1", path.name, cwd=tmp_path)

    assert done.returncode in (0, 1), done.stderr
    if outcome == "untouched":
        assert path.read_text() == original
    if outcome == "fixed":
        assert path.read_text() != original, done.stdout + done.stderr
        assert "  verified: " in done.stdout + done.stderr
        left = {entry["code"] for entry in findings(path.name, cwd=tmp_path)}
        assert not left & {rule for _, _, rule in marks(case)}
    project = Project(tmp_path)
    (launch,) = find_launches(path, project, Options())
    for shape in shapes.split(";"):
        run = run_launch(replace(launch, args=tuple(shape.split())), project, Options(), RunSettings(timed=False))
        assert run.clean, (shape, run.reason, run.faults, run.stdout)
        assert "PASSED" in run.stdout
