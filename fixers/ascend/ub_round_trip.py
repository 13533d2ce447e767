"""Replaces a chain of tensor calls by one vector function, which keeps its values in registers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from kernlint.analyzer.ascend.analyses.chains import Chain
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.edits import Edit
from kernlint.analyzer.findings import Finding
from kernlint.analyzer.source import Span
from kernlint.fixers.ascend.chains.host_budget import HostBudget
from kernlint.fixers.ascend.chains.rewrite import Rewrite
from kernlint.fixers.ascend.chains.site import site_of
from kernlint.fixers.ascend.proving.prover import Prover
from kernlint.fixers.ascend.tuning.settings import SEEN
from kernlint.fixers.ascend.writing import margin_for
from kernlint.fixers.registry import Candidate, Refusal, fixer
from kernlint.verifier.ascend import Measure, speed_verifier, tuning_verifier
from kernlint.verifier.change import Change
from kernlint.verifier.evidence import Evidence, Verdict

_SHORTEST_FORMULA = 5


@fixer("ub-round-trip")
def fix(finding: Finding[Chain], unit: TracedUnit) -> list[Candidate]:
    rewrite = _rewrite_for_any_types(finding.subject, unit)
    for helper, steps in rewrite.repeated_steps.items():
        if steps >= _SHORTEST_FORMULA:
            raise Refusal(f"other code also needs `{helper}`, so its {steps} steps would be written twice")
    if not (budget := HostBudget(rewrite, unit)).is_divided:
        return [_with_the_same_tiles(rewrite, budget)]
    try:
        retiled = _with_larger_tiles(rewrite, budget)
    except Refusal as refusal:
        return [_with_the_same_tiles(rewrite, budget, f", since {refusal}")]
    return [retiled, replace(_with_the_same_tiles(rewrite, budget), is_fallback=True)]


def _with_the_same_tiles(rewrite: Rewrite, budget: HostBudget, reason: str = "") -> Candidate:
    plain, remarks = (
        _candidate(rewrite, rewrite.edits, [budget.reserves() + reason], budget.doubts([])),
        budget.remarks(),
    )
    return replace(plain, optional=remarks, retired=[*plain.retired, *(each.span for each in remarks)])


def _rewrite_for_any_types(chain: Chain, unit: TracedUnit) -> Rewrite:
    try:
        return _rewrite(chain, unit, prover := Prover(unit))
    except Refusal:
        # One trace for all types cannot tell which of them go together.
        if not any(each.declared_types() for each in prover.launches_reaching(chain.ends[0])):
            raise
    return _rewrite(chain, unit, Prover(unit, by_type=True))


def _rewrite(chain: Chain, unit: TracedUnit, prover: Prover) -> Rewrite:
    """It takes in the code around the chain where that leaves less behind."""
    best = Rewrite(site_of(chain, unit, prover), unit, prover)
    for choice in best.site.choices if best.repeated_steps else ():
        with suppress(Refusal):
            wider = Rewrite(site_of(chain, unit, prover, choice.span), unit, prover)
            if len(wider.repeated_steps) < len(best.repeated_steps):
                best = wider
                break
    if (span := best.site.with_neighbours) != best.site.span:
        with suppress(Refusal):
            wider = Rewrite(site_of(chain, unit, prover, span), unit, prover)
            best = best if wider.plan.needs_elements else wider
    return best


def _candidate(
    rewrite: Rewrite, edits: Sequence[Edit], notes: Sequence[str], doubts: Mapping[Path, list[int]]
) -> Candidate:
    plan, (region, measure) = rewrite.plan, _timed(rewrite)
    verify = speed_verifier(
        [region],
        measure=measure,
        reorders_sums=plan.reorders_sums,
        notes=[*filter(None, notes), *_on_comments({**rewrite.doubts, **doubts})],
        saves_each_element=True,
        margin=margin_for(rewrite.edits),
    )
    title = f"keep the chain's values in registers, in `{rewrite.name}`"
    return Candidate(title, edits, verify, proofs=plan.proofs, retired=[each.span for each in edits])


def _on_comments(doubts: Mapping[Path, list[int]]) -> list[str]:
    places = " and ".join(f"{path.name}:{','.join(map(str, lines))}" for path, lines in doubts.items() if lines)
    return [f"check the comments at {places} (lines before this fix), which may no longer hold"] * bool(places)


def _with_larger_tiles(rewrite: Rewrite, budget: HostBudget) -> Candidate:
    """Raises `Refusal`."""
    setting = budget.setting()
    proofs = [*rewrite.plan.proofs, *setting.proofs]
    notes = [budget.reserves(is_lowered=True), *setting.notes_on_tests()]
    edited = {each.span.path for each in setting.edits}
    edits = [*rewrite.edits, *(each for each in budget.remarks() if each.span.path in edited)]
    plain = _candidate(rewrite, [*edits, *setting.edits], notes, budget.doubts(setting.edits))
    sweep = tuning_verifier([_timed(rewrite)[0]], [replace(setting.retiling(edits), notes=())])

    def verify(change: Change) -> Evidence:
        """It is timed like the plain rewrite, and then swept like any other tiling."""
        if (timed := plain.verify(change)).verdict is not Verdict.VERIFIED:
            return timed
        if (swept := sweep(change)).verdict is not Verdict.VERIFIED:
            return swept
        return replace(timed, notes=(*timed.notes, f"over a sweep of shapes and types, {swept.reason}", SEEN))

    title = f"{plain.title}, and {setting.title}"
    return replace(plain, title=title, verify=verify, proofs=proofs)


def _timed(rewrite: Rewrite) -> tuple[Span, Measure]:
    """A run counts a helper's steps on the helper's own lines, so no one region then holds the chain."""
    flows = rewrite.plan.flows
    if not any(flow.path.helpers for flow in flows):
        return rewrite.site.span, Measure.ELAPSED
    spans = [[op.span for op in flow.forms] for flow in flows]
    return next((span for span in spans[0] if all(span in each for each in spans)), spans[0][0]), Measure.KERNEL
