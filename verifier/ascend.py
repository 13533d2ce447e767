"""The verifiers that Ascend fixers attach to their candidates. The simulator loads only when one is called."""

from __future__ import annotations

from collections.abc import Sequence

from kernlint.analyzer.source import Span
from kernlint.verifier.change import Change, Verifier
from kernlint.verifier.claims import Claim, CountedLoop, Fallback, LoopRewrites, Measure, Probe, Sums
from kernlint.verifier.evidence import Evidence

__all__ = ["CountedLoop", "Fallback", "Measure", "Probe", "loop_verifier", "repair_verifier", "speed_verifier"]


def speed_verifier(
    region: Sequence[Span],
    *,
    measure: Measure,
    repeated: Sequence[Span | CountedLoop] = (),
    reorders_sums: bool = False,
    fallback: Fallback | None = None,
    notes: Sequence[str] = (),
    probes: Sequence[Probe] = (),
    saves_each_pass: bool = False,
) -> Verifier:
    """Runs whole programs: the same outputs, no new fault, and a gain. `Claim` explains the arguments."""
    loops = tuple(each if isinstance(each, CountedLoop) else CountedLoop((each,)) for each in repeated)
    sums = Sums.REORDERED if reorders_sums else Sums.EXACT
    claim = Claim(
        tuple(region), (measure,), loops, sums, fallback, tuple(notes), tuple(probes), saves_each_pass=saves_each_pass
    )

    def verify(change: Change) -> Evidence:
        from kernlint.verifier.program.speed import verify_speed

        return verify_speed(change, claim)

    return verify


def repair_verifier(region: Sequence[Span], *, changes_values: bool = False, probes: Sequence[Probe] = ()) -> Verifier:
    """Runs whole programs: a failure goes away on some launch, and nothing changes on the others.

    `changes_values` is for faults that only give wrong numbers, which a launch that checks nothing cannot show.
    """

    def verify(change: Change) -> Evidence:
        from kernlint.verifier.program.repair import verify_repair

        return verify_repair(change, region, changes_values, probes)

    return verify


def loop_verifier(rewrites: LoopRewrites, program: Verifier) -> Verifier:
    """Runs the loop in the region harness, and also runs `program` where there is a launch."""

    def verify(change: Change) -> Evidence:
        from kernlint.verifier.region.loops import verify_loop, with_programs

        return with_programs(verify_loop(rewrites, change), program, change, rewrites.loop.path)

    return verify
