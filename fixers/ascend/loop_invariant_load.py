"""Loads once, in front of the loop, what every pass loaded."""

from __future__ import annotations

from typing import TYPE_CHECKING

from kernlint.fixers.registry import Candidate, fixer

if TYPE_CHECKING:
    from kernlint.analyzer.ascend.ir.events import Op
    from kernlint.analyzer.ascend.unit import TracedUnit
    from kernlint.analyzer.findings import Finding


@fixer("loop-invariant-load")
def fix(finding: Finding[Op], unit: TracedUnit) -> list[Candidate]:
    from kernlint.fixers.ascend.hoisting.rewrite import hoisted

    return [hoisted(finding.subject, unit)]
