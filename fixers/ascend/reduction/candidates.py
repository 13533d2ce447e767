"""The alternative rewrites of one loop, with their judges."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice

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
_FOLDS: tuple[Rewriter, ...] = (fold, fold_rows)
_GUARDED: tuple[Rewriter, ...] = (partial(fold, guarded=True), partial(unroll, width=4, guarded=True))


def _rewrites(site: Site, rewriters: Sequence[Rewriter], refusals: list[Refusal]) -> Iterator[Rewrite]:
    for rewriter in rewriters:
        try:
            yield rewriter(site)
        except Refusal as refusal:
            refusals.append(refusal)


def candidates(chain: Accumulation, unit: Unit) -> Sequence[Candidate]:
    site = Site(chain, unit)
    refusals: list[Refusal] = []
    rewrites = list(_rewrites(site, (*_FOLDS, *_UNROLLS) if chain.is_row_sum else (*_UNROLLS, *_FOLDS), refusals))
    if not rewrites:
        raise refusals[0]
    if site.most_trips is None:
        # The others may lose on a few passes. One that leaves short loops as they are cannot.
        rewrites += islice(_rewrites(site, _GUARDED, refusals), 1)
    path = unit.source.path
    versions = [apply_edits(rewrite.marked)[path] for rewrite in rewrites]
    trial = LoopTrial(site.node.span, site.name, site.reorders_floats, site.most_trips, versions)
    program = speed_judge([site.node.span], measure=Measure.VECTOR, reorders_sums=site.reorders_floats)
    return [Candidate(rewrite.title, rewrite.edits, trial.alongside(program)) for rewrite in rewrites]
