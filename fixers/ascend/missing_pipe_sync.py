"""Makes the later access of a race wait for the earlier one's pipe."""

from __future__ import annotations

from typing import TYPE_CHECKING

from kernlint.fixers.registry import Candidate, fixer

if TYPE_CHECKING:
    from kernlint.analyzer.ascend.analyses.access_history import Race
    from kernlint.analyzer.ascend.unit import TracedUnit
    from kernlint.analyzer.findings import Finding


@fixer("gm-reload-race")
@fixer("missing-pipe-sync")
def fix(finding: Finding[tuple[Race, list[Race]]], unit: TracedUnit) -> list[Candidate]:
    from kernlint.fixers.ascend.ordering.repair import ordered
    from kernlint.fixers.ascend.proving.prover import Prover

    prover = Prover(unit)
    outside, inside = (ordered(*finding.subject, unit, prover, leaves_helpers=each) for each in (True, False))
    # One wait inside a helper serves all its callers, where several of them race.
    return [outside] if outside.edits == inside.edits else [outside, inside]
