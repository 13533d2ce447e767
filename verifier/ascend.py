"""The verifiers that Ascend fixers attach to their candidates. The simulator loads only when one is called."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from threading import Lock

from kernlint.analyzer.dependencies import Recorded
from kernlint.analyzer.source import Span
from kernlint.verifier.change import Change, Verifier
from kernlint.verifier.claims import Claim, CountedLoop, Fallback, LoopRewrites, Measure, Probe, Retiling, Sums
from kernlint.verifier.evidence import Evidence

__all__ = [
    "CountedLoop",
    "Fallback",
    "Measure",
    "Probe",
    "Retiling",
    "loop_verifier",
    "repair_verifier",
    "speed_verifier",
    "tuning_verifier",
]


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
    saves_each_element: bool = False,
    margin: float = 1,
) -> Verifier:
    """Runs whole programs: the same outputs, no new fault, and a gain. `Claim` explains the arguments."""
    loops = tuple(each if isinstance(each, CountedLoop) else CountedLoop((each,)) for each in repeated)
    sums = Sums.REORDERED if reorders_sums else Sums.EXACT
    claim = Claim(tuple(region), (measure,), loops, sums, fallback, tuple(notes), tuple(probes))
    claim = replace(claim, saves_each_pass=saves_each_pass, saves_each_element=saves_each_element, margin=margin)

    def verify(change: Change) -> Evidence:
        from kernlint.verifier.program.speed import verify_speed

        return verify_speed(change, claim)

    return verify


def tuning_verifier(
    region: Sequence[Span], settings: Sequence[Retiling], repeated: Sequence[CountedLoop] = ()
) -> Verifier:
    """For each of some alternatives, the smallest change first. One search among them gives all their verdicts."""
    claim, lock = Claim(tuple(region), (Measure.KERNEL,), tuple(repeated)), Lock()
    searches: list[tuple[dict[Path, bytes], Recorded[list[Evidence]]]] = []

    def verify(change: Change) -> Evidence:
        from kernlint.verifier.program.tuning import search

        with lock:
            # They are verified again if another fix lands on a file that the runs read.
            if not searches or searches[-1][0] != change.before.overlay:
                searches.append((dict(change.before.overlay), Recorded(lambda: search(change, claim, settings))))
            return searches[-1][1].get()[[each.contents for each in settings].index(change.contents)]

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
