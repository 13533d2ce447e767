"""Groups the faults of a run, so that one mistake is reported once and not on every line that it reaches."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field

from kernlint.simulator.results import Fault, FaultKind

_MISSING_EVENT = re.compile(r"no (\S+) (?:event )?(?:comes )?between")
_ACCESS = re.compile(r"\bUB\b|\b(?:reads|writes)\b(?!.*\bUB\b)")
_CONSEQUENCES: dict[Hashable, tuple[FaultKind, ...]] = {
    (FaultKind.OUT_OF_BOUNDS, "UB"): (FaultKind.RACE, FaultKind.UNINITIALIZED),
    (FaultKind.OUT_OF_BOUNDS, "writes"): (FaultKind.CORE_OVERLAP, FaultKind.STALE_CACHE),
    (FaultKind.CORE_OVERLAP, ""): (FaultKind.STALE_CACHE,),
    (FaultKind.QUEUE_MISUSE, ""): (FaultKind.RACE, FaultKind.UNINITIALIZED, FaultKind.DEADLOCK),
    (FaultKind.INVALID_ARGUMENT, ""): (FaultKind.OUT_OF_BOUNDS, FaultKind.UNINITIALIZED),
    (FaultKind.MISALIGNED, ""): (FaultKind.UNINITIALIZED,),
}


@dataclass
class Cause:
    fault: Fault
    related: list[Fault] = field(default_factory=list)
    """Later ones that repeat it on other lines, or that may follow from it."""


def causes(faults: Iterable[Fault]) -> list[Cause]:
    """`faults` are in the order in which they occurred."""
    found: list[Cause] = []
    for fault in faults:
        if earlier := next((cause for cause in found if _explains(cause.fault, fault)), None):
            earlier.related.append(fault)
        else:
            found.append(Cause(fault))
    return found


def _explains(earlier: Fault, later: Fault) -> bool:
    return _topic(earlier) == _topic(later) or later.kind in _CONSEQUENCES.get(_topic(earlier), ())


def _topic(fault: Fault) -> tuple[FaultKind, str]:
    """A race is known by its missing event. A stray access is to UB, a read of GM or a write to it."""
    if fault.kind is FaultKind.RACE and (found := _MISSING_EVENT.search(fault.message)):
        return fault.kind, found[1]
    if fault.kind is FaultKind.OUT_OF_BOUNDS and (found := _ACCESS.search(fault.message)):
        return fault.kind, found[0]
    return fault.kind, ""
