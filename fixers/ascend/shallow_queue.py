"""Deeper queues. Each depth is a candidate, so the simulator picks."""

from __future__ import annotations

from typing import TYPE_CHECKING

from kernlint.fixers.registry import Candidate, fixer

if TYPE_CHECKING:
    from kernlint.analyzer.ascend.analyses.streams import Stream
    from kernlint.analyzer.ascend.unit import TracedUnit
    from kernlint.analyzer.findings import Finding

_DEPTHS = (3, 4, 6, 8)


@fixer("shallow-queue")
def fix(finding: Finding[list[Stream]], unit: TracedUnit) -> list[Candidate]:
    from kernlint.fixers.ascend.queue_choices import QueueChoices

    return QueueChoices(unit, finding.subject).deepened(_DEPTHS)
