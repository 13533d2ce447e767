"""Two profiles side by side. Time alone decides; every other figure only explains."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum

from kernlint.analyzer.profile.model import Metric, Profile, median_of, quotient
from kernlint.checks.profile.calls import diagnose_profile
from kernlint.checks.profile.conditions import format_number
from kernlint.checks.profile.diagnosis import Diagnosis

TIE = 0.05


class SpeedChange(StrEnum):
    FASTER = "faster"
    TIE = "tie"
    REGRESSION = "regression"
    UNKNOWN = "unknown"
    ADDED = "added"
    REMOVED = "removed"


@dataclass(frozen=True)
class KernelChange:
    before: Diagnosis | None
    after: Diagnosis | None
    outcome: SpeedChange
    ratio: float | None = None
    """Time after over time before."""
    exposed: bool = False
    """Another pipe dominates now, and the kernel is no slower."""
    notes: Sequence[str] = ()


def compare(before: Profile, after: Profile) -> list[KernelChange]:
    old, new = diagnose_profile(before), diagnose_profile(after)
    if len(old) == len(new) == 1:
        # A rewrite often gets a new name, and with one kernel on each side there is no doubt.
        return [_change(old[0], new[0])]
    changes = []
    keys: tuple[Callable[[Diagnosis], Hashable], ...] = (
        lambda item: (item.kernel.label, item.kernel.origin),
        lambda item: item.kernel.label,
    )
    for key in keys:
        pairs, old, new = _pair(old, new, key)
        changes += [_change(*pair) for pair in pairs]
    changes += [KernelChange(None, item, SpeedChange.ADDED) for item in new]
    return changes + [KernelChange(item, None, SpeedChange.REMOVED) for item in old]


def _pair(
    old: list[Diagnosis], new: list[Diagnosis], key: Callable[[Diagnosis], Hashable]
) -> tuple[list[tuple[Diagnosis, Diagnosis]], list[Diagnosis], list[Diagnosis]]:
    """The pairs whose key occurs once on each side, and what is left of each side."""
    old_counts, new_counts = Counter(map(key, old)), Counter(map(key, new))
    paired = {key(item): item for item in old if old_counts[key(item)] == new_counts[key(item)] == 1}
    return (
        [(paired[key(item)], item) for item in new if key(item) in paired],
        [item for item in old if key(item) not in paired],
        [item for item in new if key(item) not in paired],
    )


def _outcome(ratio: float | None) -> SpeedChange:
    if ratio is None:
        return SpeedChange.UNKNOWN
    if round(abs(ratio - 1), 9) < TIE:
        return SpeedChange.TIE
    return SpeedChange.FASTER if ratio < 1 else SpeedChange.REGRESSION


def _change(before: Diagnosis, after: Diagnosis) -> KernelChange:
    if any(advice.symptom.name == "degenerate-timer" for advice in (*before.advice, *after.advice)):
        return KernelChange(before, after, SpeedChange.UNKNOWN, notes=["the timer has degenerated: discard the run"])
    old, new = before.kernel, after.kernel
    ratio = quotient(new.duration_us, old.duration_us) or quotient(new.cycles, old.cycles)
    outcome = _outcome(ratio)
    moved = None not in (before.bound, after.bound) and before.bound is not after.bound
    exposed = moved and outcome in (SpeedChange.FASTER, SpeedChange.TIE)
    notes = list(_notes(before, after, outcome))
    if exposed:
        notes.insert(0, f"the bound moved from {before.bound} to {after.bound}: that is exposure, not a regression")
    elif moved:
        notes.insert(0, f"the bound moved from {before.bound} to {after.bound}")
    return KernelChange(before, after, outcome, ratio, exposed, notes)


def _notes(before: Diagnosis, after: Diagnosis, outcome: SpeedChange) -> Iterator[str]:
    old, new = before.kernel, after.kernel
    if outcome is SpeedChange.UNKNOWN:
        yield "the two profiles have no duration or cycle count in common"
    if old.origin is not new.origin:
        yield f"these times come from different tools ({old.origin} and {new.origin})"
    if old.label != new.label:
        yield f"compared with `{old.label}`, the only kernel before"
    if old.cores and new.cores and old.cores != new.cores:
        yield f"the number of cores went from {old.cores} to {new.cores}"
    old_baseline, new_baseline = median_of(old.baseline_us), median_of(new.baseline_us)
    if old_baseline and new_baseline and _outcome(new_baseline / old_baseline) is not SpeedChange.TIE:
        alone = " while this kernel did not move" if outcome is SpeedChange.TIE else ""
        yield (
            f"the baseline drifted from {format_number(old_baseline)} to {format_number(new_baseline)} us{alone}: "
            "trust the absolute times, not the speed-up over it"
        )
    accesses = quotient(new.metrics.get(Metric.SCALAR_ACCESSES), old.metrics.get(Metric.SCALAR_ACCESSES))
    if "scalar-spill-risk" in after.rules and _outcome(accesses) is SpeedChange.FASTER:
        yield "load_store_ratio is high, but scalar loads and stores fell in number: that is not new spilling"
