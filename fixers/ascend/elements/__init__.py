"""Fixes `scalar-element-loop`: writes a loop over elements as copies and vector calls."""

from kernlint.analyzer.ascend.analyses.element_loops import ElementLoop
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.findings import Finding
from kernlint.fixers.ascend.elements.reserving import with_smaller_tiles
from kernlint.fixers.ascend.elements.rewrite import Rewrite
from kernlint.fixers.ascend.elements.rolling import rolled
from kernlint.fixers.ascend.elements.scratch import NoRoom
from kernlint.fixers.registry import Candidate, fixer


@fixer("scalar-element-loop")
def fix(finding: Finding[ElementLoop], unit: TracedUnit) -> list[Candidate]:
    found = finding.subject
    if found.unrolled is not None:
        return [rolled(unit, found.unrolled, found.loop, found.kernel)]
    try:
        return [Rewrite(unit, found.loop, found.kernel).candidate()]
    except NoRoom as lack:
        return [with_smaller_tiles(unit, found.loop, lack)]
