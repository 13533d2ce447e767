"""Replaces a loop's full barriers with the events that its accesses need, which is often none."""

from __future__ import annotations

from typing import TYPE_CHECKING

from kernlint.fixers.registry import Candidate, fixer

if TYPE_CHECKING:
    from kernlint.analyzer.ascend.analyses.streams import Stream
    from kernlint.analyzer.ascend.unit import TracedUnit
    from kernlint.analyzer.findings import Finding


@fixer("barrier-in-stream")
def fix(finding: Finding[Stream], unit: TracedUnit) -> list[Candidate]:
    from kernlint.fixers.ascend.ordering.narrowing import narrowed

    return [narrowed(finding.subject, unit)]
