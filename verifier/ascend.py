"""The verifiers that Ascend fixers attach to their candidates. The simulator loads only when one is called."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from threading import Lock

from kernlint.analyzer.dependencies import Recorded
from kernlint.analyzer.source import Span
from kernlint.verifier.change import Change, Verifier
from kernlint.verifier.claims import Choice, Claim, CountedLoop, Fallback, LoopRewrites, Measure, Probe, Retiling, Sums
from kernlint.verifier.evidence import Evidence

__all__ = [
    "CountedLoop",
    "Fallback",
    "Measure",
    "Probe",
    "Retiling",
    "as_retiling",
    "joint_verifier",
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
    return _Speed(claim)


@dataclass(frozen=True)
class _Speed:
    claim: Claim

    def __call__(self, change: Change) -> Evidence:
        from kernlint.verifier.program.speed import verify_speed

        return verify_speed(change, self.claim)


def tuning_verifier(
    region: Sequence[Span], settings: Sequence[Retiling], repeated: Sequence[CountedLoop] = ()
) -> Verifier:
    """For each of some alternatives, the smallest change first. One search among them gives all their verdicts."""
    return _Tuning(Claim(tuple(region), (Measure.KERNEL,), tuple(repeated)), settings)


@dataclass(frozen=True, eq=False)
class _Tuning:
    claim: Claim
    settings: Sequence[Retiling]
    _searches: list[tuple[dict[Path, bytes], Recorded[list[Evidence]]]] = field(default_factory=list)
    _lock: Lock = field(default_factory=Lock)

    def __call__(self, change: Change) -> Evidence:
        from kernlint.verifier.program.tuning import search

        searches, overlay = self._searches, change.before.overlay
        with self._lock:
            # They are verified again if another fix lands on a file that the runs read.
            if not searches or searches[-1][0] != overlay:
                searches.append((dict(overlay), Recorded(lambda: search(change, self.claim, self.settings))))
            return searches[-1][1].get()[[each.contents for each in self.settings].index(change.contents)]


def as_retiling(verify: Verifier, title: str, contents: Mapping[Path, bytes]) -> tuple[Retiling, Claim] | None:
    """A rewrite as a joint search sees it. None if its verifier checks more than a search does, such as a guard."""
    if isinstance(verify, _Tuning):
        return next(each for each in verify.settings if each.contents == contents), verify.claim
    if isinstance(verify, _Speed):
        claim = verify.claim
        if claim == Claim(claim.region, (Measure.KERNEL,), claim.repeated, notes=claim.notes):
            return Retiling(title, contents, (), (), claim.notes), claim
    return None


def joint_verifier(choices: Sequence[Choice]) -> Verifier:
    """One verdict for a whole search. If it is `verified`, its `searched` says for which choice."""

    def verify(change: Change) -> Evidence:
        from kernlint.verifier.program.tuning import joint_search

        return joint_search(change, choices)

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
