"""Fixes `scalar-gather-loop` and `serial-scalar-scan` on the 950: shares a loop's passes among SIMT threads."""

from kernlint.analyzer.ascend.analyses.scalar_loops import ScalarLoop
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.findings import Finding
from kernlint.fixers.ascend.threads.rewrite import candidate
from kernlint.fixers.ascend.threads.site import Site
from kernlint.fixers.registry import Candidate, fixer


@fixer("scalar-gather-loop")
@fixer("serial-scalar-scan")
def fix(finding: Finding[ScalarLoop], unit: TracedUnit) -> list[Candidate]:
    return [candidate(Site(unit, *finding.subject))]
