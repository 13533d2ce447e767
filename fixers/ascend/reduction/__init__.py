"""Breaks up a serial chain of updates: into several accumulators, or into a pairwise fold."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from kernlint.analyzer.findings import Finding
from kernlint.fixers.registry import Candidate, fixer

if TYPE_CHECKING:
    from kernlint.analyzer.ascend.analyses.accumulators import Accumulation
    from kernlint.analyzer.ascend.unit import TracedUnit


@fixer("serial-accumulator")
@fixer("linear-sum-fold")
def fix(finding: Finding[Accumulation], unit: TracedUnit) -> Sequence[Candidate]:
    from kernlint.fixers.ascend.reduction.candidates import candidates

    return candidates(finding.subject, unit)
