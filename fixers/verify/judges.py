"""The judges that Ascend fixers attach to their candidates. The simulator is loaded only when one is called."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from kernlint.analyzer.source import Span
from kernlint.fixers.evidence import Evidence, Verdict
from kernlint.fixers.registry import Change, Judge
from kernlint.fixers.verify.claims import Claim, Fallback, Measure, Passes, Sums

__all__ = ["Fallback", "Measure", "Passes", "merged", "repair_judge", "speed_judge"]


def speed_judge(
    region: Sequence[Span],
    *,
    measure: Measure,
    repeated: Sequence[Span | Passes] = (),
    reorders_sums: bool = False,
    fallback: Fallback | None = None,
    notes: Sequence[str] = (),
) -> Judge:
    """Runs whole programs: the same outputs, no new fault, and a gain. `Claim` explains the arguments."""
    loops = tuple(each if isinstance(each, Passes) else Passes((each,)) for each in repeated)
    sums = Sums.REORDERED if reorders_sums else Sums.EXACT
    claim = Claim(tuple(region), (measure,), loops, sums, fallback, tuple(notes))

    def judge(change: Change) -> Evidence:
        from kernlint.fixers.verify.speed import judge_speed

        return judge_speed(change, claim)

    return judge


def repair_judge(region: Sequence[Span], *, changes_values: bool = False) -> Judge:
    """Runs whole programs: a failure goes away on some launch, and nothing changes on the others.

    `changes_values` is for faults that only give wrong numbers, which a launch that checks nothing cannot show.
    """

    def judge(change: Change) -> Evidence:
        from kernlint.fixers.verify.repair import judge_repair

        return judge_repair(change, region, changes_values)

    return judge


def merged(program: Evidence, harness: Evidence) -> Evidence:
    """A refutation from either stands. Otherwise a real launch decides, if one showed anything."""
    if harness.verdict is Verdict.REFUTED or (
        program.verdict is Verdict.UNVERIFIED and harness.verdict is not Verdict.UNVERIFIED and not program.binding
    ):
        decides, other, label = harness, program, "whole program"
    else:
        decides, other, label = program, harness, "region harness"
    notes = (*decides.notes, *(other.notes if other.verdict is decides.verdict else ()))
    return replace(
        decides,
        launches=(*program.launches, *harness.launches),
        notes=tuple(dict.fromkeys((*notes, f"{label}: {other.verdict}: {other.reason}"))),
        inputs=tuple({*program.inputs, *harness.inputs}),
        cacheable=program.cacheable and harness.cacheable,
    )
