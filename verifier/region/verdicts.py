"""Turns the harness's comparisons into a verdict."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from kernlint.launches.values import VariedInputs
from kernlint.simulator.results import Fault
from kernlint.simulator.settings import RunSettings
from kernlint.verifier.evidence import Evidence, Verdict
from kernlint.verifier.gain import MINIMUM_GAIN
from kernlint.verifier.region.errors import HarnessError
from kernlint.verifier.region.harness import CaseResult, Harness, HarnessComparison

SHORTEST_JUDGED = 4
REFERENCE_TRIPS = 32
"""Where the gain is stated when the real trip count is not known."""

_TIE = 0.01


def under(comparison: HarnessComparison) -> str:
    return f" with {comparison.instance.label}" if comparison.instance.label else ""


def describe_fault(fault: Fault) -> str:
    return f"{fault.path.name}:{fault.line}: {fault.message}"


def launch_lines(comparisons: Sequence[HarnessComparison]) -> tuple[str, ...]:
    lines = []
    for each in comparisons:
        trips = ", ".join(map(str, sorted({outcome.shape.trips for outcome in each.outcomes})))
        lines.append(f"region harness{under(each)}: {len(each.outcomes)} cases, at {trips or 'no'} trips")
    return tuple(lines)


def run_all(
    harness: Harness,
    version: int,
    value_sets: Sequence[VariedInputs],
    settings: RunSettings,
    record: list[HarnessComparison],
) -> tuple[list[HarnessComparison], list[str]]:
    """The comparisons in which the original ran cleanly, and a note on each other instance. `record` gets all."""
    clean, obstacles = [], []
    for number, instance in harness.instances.items():
        try:
            if not harness.shapes[number]:
                raise HarnessError("no inputs were found that keep the region aligned and inside UB")
            comparison = harness.compare(version, number, value_sets, settings)
            record.append(comparison)
            if comparison.old_faults:
                raise HarnessError(f"the original faults on made-up inputs: {describe_fault(comparison.old_faults[0])}")
            clean.append(comparison)
        except HarnessError as error:
            if not error.cacheable:
                raise
            obstacles.append((instance, str(error)))
    if not clean:
        raise HarnessError(obstacles[0][1])
    return clean, [f"not run with {instance.label}: {why}" for instance, why in obstacles]


def refutation(comparison: HarnessComparison, differing: Sequence[CaseResult]) -> Evidence | None:
    """The evidence against the rewrite, if there is any. The original must have run cleanly."""
    if differing:
        first = differing[0]
        reason = f"at {first.shape.trips} trips{under(comparison)}, {first.difference}"
        return Evidence(Verdict.REFUTED, reason, notes=(f"on {first.inputs}",))
    if comparison.new_faults:
        return Evidence(Verdict.REFUTED, f"a new fault{under(comparison)}: {describe_fault(comparison.new_faults[0])}")
    if comparison.failure:
        return Evidence(Verdict.REFUTED, f"the rewritten code fails{under(comparison)}: {comparison.failure}")
    return None


def by_gain(comparisons: Sequence[HarnessComparison], real_trips: int | None) -> Evidence:
    """The verdict for versions that agree. Some instance must gain, and none may lose."""
    timed = [(each, outcome) for each in comparisons for outcome in each.outcomes if outcome.shape.usual]
    counts = sorted({outcome.shape.trips for _, outcome in timed})
    at = min(counts, key=lambda count: abs(count - (real_trips or REFERENCE_TRIPS)))
    # Each instance is represented by its first case at that count.
    firsts = {id(each): (each, outcome) for each, outcome in reversed(timed) if outcome.shape.trips == at}
    shown, best = min(reversed(firsts.values()), key=lambda pair: pair[1].cycles[1] / max(1, pair[1].cycles[0]))
    before, after = map(round, best.cycles)
    losses = [(each, outcome) for each, outcome in timed if _loses(outcome)]
    notes = _break_even(counts, max((outcome.shape.trips for _, outcome in losses), default=None))
    evidence = Evidence(Verdict.NO_GAIN, "", cycles_before=before, cycles_after=after, notes=notes)
    for each, outcome in losses:
        trips, (old, new) = outcome.shape.trips, map(round, outcome.cycles)
        if trips == at or (not real_trips and trips >= SHORTEST_JUDGED):
            return replace(
                evidence, reason=f"slower at {trips} trips{under(each)}: {new} modelled cycles against {old}"
            )
    if not after:
        raise HarnessError("the rewritten vector function could not be timed")
    share, where = 1 - after / max(1, before), f"in the vector function at {at} trips{under(shown)}"
    if share < MINIMUM_GAIN:
        return replace(evidence, reason=f"the results match, but it saves {share:.0%} {where}")
    reason = f"the results match, with {share:.0%} fewer modelled cycles {where}"
    return replace(evidence, verdict=Verdict.VERIFIED, reason=reason)


def _break_even(counts: Sequence[int], last_loss: int | None) -> tuple[str, ...]:
    if last_loss is None:
        return ("break-even: no loss at any trip count that was run",) if len(counts) > 1 else ()
    return tuple(f"break-even: no loss at {count} trips or more" for count in counts if count > last_loss)[:1]


def _loses(outcome: CaseResult) -> bool:
    before, after = outcome.cycles
    return after > before * (1 + _TIE)
