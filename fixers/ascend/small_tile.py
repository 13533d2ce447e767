"""Larger tiles."""

from __future__ import annotations

from typing import TYPE_CHECKING

from kernlint.fixers.registry import Candidate, fixer

if TYPE_CHECKING:
    from kernlint.analyzer.ascend.tuning.waste import Waste
    from kernlint.analyzer.ascend.unit import TracedUnit
    from kernlint.analyzer.findings import Finding


@fixer("small-tile")
def fix(finding: Finding[Waste], unit: TracedUnit) -> list[Candidate]:
    from kernlint.analyzer.ascend.tuning.waste import has_small_tiles
    from kernlint.fixers.ascend.tuning.larger_tiles import larger_tiles
    from kernlint.fixers.ascend.tuning.settings import candidates

    return candidates(larger_tiles(unit, finding.subject), has_small_tiles, finding.subject.tiled.tiles[-1].span)
