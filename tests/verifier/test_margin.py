"""A long rewrite must gain more than a short one."""

import pytest

from kernlint.analyzer.edits import Edit
from kernlint.analyzer.project import Project
from kernlint.fixers.ascend.writing import margin_for
from kernlint.verifier.claims import Measure
from kernlint.verifier.error_bar import ChangeKind
from kernlint.verifier.gain import Gain


@pytest.mark.parametrize(("lines", "after", "suffices"), [(15, 94, True), (16, 94, False), (16, 91, True)])
def test_six_percent_pays_for_few_lines_only(tmp_path, lines, after, suffices):
    (path := tmp_path / "kernel.cpp").write_text("int a;\n")
    margin = margin_for([Edit.insert(Project(tmp_path).source(path), 0, "\n" * lines)])
    gain = Gain(Measure.KERNEL, 100, after, 100, after, ChangeKind.VECTOR, margin=margin)
    assert gain.suffices == suffices
    assert suffices or gain.shortfall.endswith("so long a rewrite must gain 8%")
