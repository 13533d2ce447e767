"""The alternative rewrites of one loop, with their judges."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product

from kernlint.analyzer.ascend.accumulators import Accumulation
from kernlint.analyzer.ascend.unit import Unit
from kernlint.analyzer.edits import apply_edits
from kernlint.fixers.ascend.reduction.folding import fold
from kernlint.fixers.ascend.reduction.site import Site
from kernlint.fixers.ascend.reduction.unrolling import unroll
from kernlint.fixers.registry import Candidate, Refusal
from kernlint.fixers.verify.judges import Measure, speed_judge, with_region_harness
from kernlint.fixers.verify.region import LoopTrial

_WIDTHS = (4, 2)


def candidates(chain: Accumulation, unit: Unit) -> Sequence[Candidate]:
    site = Site(chain, unit)
    rewrites, refusals = [], []
    for rewriter, width in product((fold, unroll) if chain.is_row_sum else (unroll, fold), _WIDTHS):
        try:
            rewrites.append(rewriter(site, width))
        except Refusal as refusal:
            refusals.append(refusal)
    if not rewrites:
        raise refusals[0]
    path = unit.source.path
    versions = [apply_edits(rewrite.edits)[path] for rewrite in rewrites]
    trial = LoopTrial(site.node.span, site.name, site.reorders_floats, site.most_trips, versions)
    program = speed_judge([site.node.span], measure=Measure.VECTOR, reorders_sums=site.reorders_floats)
    return [Candidate(title, edits, with_region_harness(program, trial.judge)) for title, edits in rewrites]
