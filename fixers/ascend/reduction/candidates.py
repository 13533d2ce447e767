"""The alternative rewrites of one loop, and how each is verified."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice

from kernlint.analyzer.ascend.analyses.accumulators import Accumulation
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.edits import apply_edits
from kernlint.fixers.ascend.reduction.folding import fold, fold_to_the_end
from kernlint.fixers.ascend.reduction.halving import halve
from kernlint.fixers.ascend.reduction.passes import Rewrite
from kernlint.fixers.ascend.reduction.rows import fold_rows
from kernlint.fixers.ascend.reduction.site import ReductionLoop
from kernlint.fixers.ascend.reduction.unrolling import unroll
from kernlint.fixers.ascend.writing import margin_for
from kernlint.fixers.registry import Candidate, Refusal
from kernlint.verifier.ascend import Measure, loop_verifier, speed_verifier
from kernlint.verifier.change import Change
from kernlint.verifier.claims import LoopRewrites
from kernlint.verifier.evidence import Evidence, Verdict

Rewriter = Callable[[ReductionLoop], Rewrite]


def _fold_with_partial_chunk(site: ReductionLoop) -> Rewrite:
    try:
        return fold_rows(site)
    except Refusal:
        return fold_to_the_end(site)


_UNROLLS: tuple[Rewriter, ...] = (partial(unroll, width=4), partial(unroll, width=2))
_FOLDS: tuple[Rewriter, ...] = (fold, _fold_with_partial_chunk)
_GUARDED: tuple[Rewriter, ...] = (
    partial(fold, guarded=True),
    *(partial(unroll, width=each, guarded=True) for each in (4, 2)),
)
_FEWEST_PASSES = 4
_LONG_REWRITE = 60
_GAIN_PER_LINE = 0.0025


def _rewrites(site: ReductionLoop, rewriters: Sequence[Rewriter], refusals: list[Refusal]) -> Iterator[Rewrite]:
    for rewriter in rewriters:
        try:
            yield rewriter(site)
        except Refusal as refusal:
            refusals.append(refusal)


def candidates(chain: Accumulation, unit: TracedUnit) -> Sequence[Candidate]:
    site = ReductionLoop(chain, unit)
    if site.most_trips is not None and site.most_trips < _FEWEST_PASSES:
        raise Refusal(f"no launch gives the loop more than {site.most_trips} passes")
    refusals: list[Refusal] = []
    rewrites = list(
        _rewrites(site, (*_FOLDS, *_UNROLLS) if chain.is_row_sum else (*_UNROLLS, *_FOLDS, halve), refusals)
    )
    if not rewrites:
        raise refusals[0]
    if site.most_trips is None:
        # The others may lose on a few passes. One that leaves short loops as they are cannot.
        rewrites += islice(_rewrites(site, _GUARDED, refusals), 1)
    path = unit.source.path
    versions = [apply_edits(rewrite.marked)[path] for rewrite in rewrites]
    rereading = [version for version, rewrite in zip(versions, rewrites, strict=True) if rewrite.repeats_a_pass]
    trial = LoopRewrites(
        site.node.span, site.name, site.reorders_floats, site.most_trips, versions, rereading, site.types
    )

    def verify(rewrite: Rewrite, change: Change) -> Evidence:
        margin = margin_for(rewrite.edits)
        program = speed_verifier(
            [site.node.span], measure=Measure.VECTOR, reorders_sums=site.reorders_floats, margin=margin
        )
        return worth_its_length(loop_verifier(trial, program)(change), rewrite)

    return [
        Candidate(rewrite.title, rewrite.edits, partial(verify, rewrite), proofs=site.proofs) for rewrite in rewrites
    ]


def worth_its_length(evidence: Evidence, rewrite: Rewrite) -> Evidence:
    """Whether the gain justifies the added code. Copies of a long body must save more than those of a short one."""
    lines = rewrite.added_lines
    if evidence.verdict is not Verdict.VERIFIED or lines <= _LONG_REWRITE or not evidence.cycles_before:
        return evidence
    saved, needed = 1 - (evidence.cycles_after or 0) / evidence.cycles_before, lines * _GAIN_PER_LINE
    if saved >= needed:
        return evidence
    reason = (
        f"the results match, but it saves {saved:.0%}, and a rewrite that adds {lines} lines must save {needed:.0%}"
    )
    return replace(evidence, verdict=Verdict.NO_GAIN, reason=reason)
