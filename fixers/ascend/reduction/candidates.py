"""The alternative rewrites of one loop, with their judges."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from kernlint.analyzer.ascend.accumulators import Accumulation
from kernlint.analyzer.ascend.unit import Unit
from kernlint.analyzer.edits import apply_edits
from kernlint.fixers.ascend.reduction.folding import fold
from kernlint.fixers.ascend.reduction.passes import Rewrite
from kernlint.fixers.ascend.reduction.rows import fold_rows
from kernlint.fixers.ascend.reduction.site import Site
from kernlint.fixers.ascend.reduction.unrolling import unroll
from kernlint.fixers.registry import Candidate, Refusal
from kernlint.fixers.verify.judges import Measure, speed_judge
from kernlint.fixers.verify.region import LoopTrial

Rewriter = Callable[[Site], Rewrite]

_UNROLLS: tuple[Rewriter, ...] = (partial(unroll, width=4), partial(unroll, width=2))
_FOLDS: tuple[Rewriter, ...] = (fold, partial(fold, guarded=True), fold_rows)


def candidates(chain: Accumulation, unit: Unit) -> Sequence[Candidate]:
    site = Site(chain, unit)
    rewrites, refusals = [], []
    for rewriter in (*_FOLDS, *_UNROLLS) if chain.is_row_sum else (*_UNROLLS, *_FOLDS):
        try:
            rewrites.append(rewriter(site))
        except Refusal as refusal:
            refusals.append(refusal)
    if not rewrites:
        raise refusals[0]
    path = unit.source.path
    versions = [apply_edits(rewrite.marked)[path] for rewrite in rewrites]
    trial = LoopTrial(site.node.span, site.name, site.reorders_floats, site.most_trips, versions)
    program = speed_judge([site.node.span], measure=Measure.VECTOR, reorders_sums=site.reorders_floats)
    return [Candidate(rewrite.title, rewrite.edits, trial.alongside(program)) for rewrite in rewrites]
