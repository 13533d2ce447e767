"""More cores."""

from __future__ import annotations

from typing import TYPE_CHECKING

from kernlint.fixers.registry import Candidate, fixer

if TYPE_CHECKING:
    from kernlint.analyzer.ascend.tuning.waste import Waste
    from kernlint.analyzer.ascend.unit import TracedUnit
    from kernlint.analyzer.findings import Finding


@fixer("idle-cores")
def fix(finding: Finding[Waste], unit: TracedUnit) -> list[Candidate]:
    from kernlint.analyzer.ascend.tuning.waste import has_idle_cores
    from kernlint.fixers.ascend.tuning.more_cores import more_cores
    from kernlint.fixers.ascend.tuning.settings import candidates

    return candidates(more_cores(unit, finding.subject), has_idle_cores, finding.subject.tiled.tiles[-1].span)
