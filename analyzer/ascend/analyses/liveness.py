"""Finds the operations that read what another one leaves in a register."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from kernlint.analyzer.ascend.analyses.registers import registers_of
from kernlint.analyzer.ascend.api import OpKind, Trait
from kernlint.analyzer.ascend.ir.events import Branch, Call, Event, Loop, Op, Region
from kernlint.analyzer.ascend.ir.objects import Object


def is_dead(op: Op, removed: Collection[Op] = ()) -> bool:
    """Whether an instruction's result is unread in every instantiation and build of its function."""
    does_no_work = op.has(Trait.NO_INSTRUCTION) or op.has(Trait.FILLS)
    if op.writes or len(op.targets) != 1 or does_no_work or {"POST_MODE_UPDATE", "STORE_REG"} & set(op.modes):
        return False
    (register,) = op.targets
    if register.parent is not None or register.escaped:
        return False
    readers = later_readers(op, register) if register.kind == "register" else None
    return readers is not None and all(each in removed for each in readers) and _sees_every_use(op, register)


def _sees_every_use(op: Op, register: Object) -> bool:
    """Whether the trace holds every use of a register. It lacks the arms that template arguments rule out."""
    call = op.call
    function = call.function if call else None
    if call is None or function is None or register.node not in function.body.locals:
        return False
    if function.file.hides_code_in(function.start, function.extent.end):
        return False
    events = list(call.walk())
    if any(
        isinstance(event, Call) and register in event.bindings.values() and event.order > op.order for event in events
    ):
        return False
    traced = [event.node for event in events if isinstance(event, Op | Call) and event.call is call]
    # By tokens, since the parser leaves out a macro that has no semicolon.
    tokens, block = function.file.tokens, function.body.block
    seen = [*traced, *(each for each in function.body.locals if each.name == register.name)]
    mentions = (tokens.start(at) for at in tokens.between(block.start, block.end) if tokens[at] == register.name)
    return all(any(node.start <= at < node.end for node in seen) for at in mentions)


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
