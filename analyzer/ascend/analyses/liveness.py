"""Finds the operations that read what another one leaves in a register."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from kernlint.analyzer.ascend.analyses.registers import registers_of
from kernlint.analyzer.ascend.api import OpKind, Trait
from kernlint.analyzer.ascend.ir.events import Branch, Call, Event, Loop, Op, Region
from kernlint.analyzer.ascend.ir.objects import Object
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.declarations import Function
from kernlint.analyzer.cpp.tokens import Tokens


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
    own = [event for event in events if isinstance(event, Op) and event.call is call]
    if any(register in each.sources for each in own):
        writers = (each for each in own if each is not op and register in each.targets)
        if any(_depends_on_the_caller(each, op, function) for each in writers):
            return False
    traced = [event.node for event in events if isinstance(event, Op | Call) and event.call is call]
    # By tokens, since the parser leaves out a macro that has no semicolon.
    tokens, block = function.file.tokens, function.body.block
    seen = [*traced, *(each for each in function.body.locals if each.name == register.name)]
    mentions = (tokens.start(at) for at in tokens.between(block.start, block.end) if tokens[at] == register.name)
    return all(any(node.start <= at < node.end for node in seen) for at in mentions)


def _depends_on_the_caller(writer: Op, op: Op, function: Function) -> bool:
    """Whether another caller's constants may skip a write, or make it merge, so that `op`'s result shows through."""
    node, open_tests = writer.node, {arm.parent.node for arm in writer.guards if arm.parent}
    tests = (each for each in function.body.block.walk() if isinstance(each, syntax.If) and each not in open_tests)
    if any(each.span.contains(node.span) and not _are_in_one_arm(each, node, op.node) for each in tests):
        return True
    settings = {each.name for each in function.template if each.type is not None}
    return isinstance(node, syntax.CallExpr) and not settings.isdisjoint(Tokens(node.callee.text))


def _are_in_one_arm(test: syntax.If, *nodes: syntax.Node) -> bool:
    return any(arm and all(arm.span.contains(each.span) for each in nodes) for arm in (test.then, test.otherwise))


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
