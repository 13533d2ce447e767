"""Finds the operations that read what another one leaves in a register."""

from __future__ import annotations

from collections.abc import Sequence

from kernlint.analyzer.ascend.analyses.registers import registers_of
from kernlint.analyzer.ascend.api import OpKind
from kernlint.analyzer.ascend.ir.events import Branch, Event, Loop, Op, Region
from kernlint.analyzer.ascend.ir.objects import Object


def later_readers(op: Op, register: Object) -> list[Op] | None:
    """The operations that read what `op` leaves in a register; None if some may be out of sight."""
    found: list[Op] = []
    inner: Event = op
    for region in op.ancestors():
        if not isinstance(region, Branch):
            position = region.events.index(inner)
            if _scan(region.events[position + 1 :], register, found) or register.born > region.order:
                return found
            if isinstance(region, Loop):
                _scan(region.events[: position + 1], register, found)
        inner = region
    return None


def _scan(events: Sequence[Event], register: Object, found: list[Op]) -> bool:
    """Collect readers until the register is surely overwritten, and say whether it is."""
    for event in events:
        if isinstance(event, Op):
            sources, targets = registers_of(event)
            if register in sources:
                found.append(event)
            if register in targets and event.kind is OpKind.REGISTER:
                return True
        elif isinstance(event, Branch):
            overwritten = [_scan(arm.events, register, found) for arm in event.events if isinstance(arm, Region)]
            if all(overwritten):
                return True
        elif isinstance(event, Region) and _scan(event.events, register, found) and not isinstance(event, Loop):
            return True
    return False
