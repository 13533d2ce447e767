"""The judges that Ascend fixers attach to their candidates. The simulator is loaded only when one is called."""

from __future__ import annotations

from collections.abc import Sequence

from kernlint.analyzer.source import Span
from kernlint.verifier.change import Change, Judge
from kernlint.verifier.claims import Claim, Fallback, LoopRewrites, Measure, Passes, Sums
from kernlint.verifier.evidence import Evidence

__all__ = ["Fallback", "Measure", "Passes", "loop_judge", "repair_judge", "speed_judge"]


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
        from kernlint.verifier.program.speed import judge_speed

        return judge_speed(change, claim)

    return judge


def repair_judge(region: Sequence[Span], *, changes_values: bool = False) -> Judge:
    """Runs whole programs: a failure goes away on some launch, and nothing changes on the others.

    `changes_values` is for faults that only give wrong numbers, which a launch that checks nothing cannot show.
    """

    def judge(change: Change) -> Evidence:
        from kernlint.verifier.program.repair import judge_repair

        return judge_repair(change, region, changes_values)

    return judge


def loop_judge(rewrites: LoopRewrites, program: Judge) -> Judge:
    """Runs the loop in the region harness, and also runs `program` where there is a launch."""

    def judge(change: Change) -> Evidence:
        from kernlint.verifier.region.loops import judge_loop, with_programs

        return with_programs(judge_loop(rewrites, change), program, change, rewrites.loop.path)

    return judge
