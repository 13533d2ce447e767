"""`SetFlag` and `WaitFlag` calls that do not pair up."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal, NamedTuple

from kernlint.analyzer.ascend.api import Kind
from kernlint.analyzer.ascend.balance import Balance, Way, jumps_by_target
from kernlint.analyzer.ascend.conditions import Guards
from kernlint.analyzer.ascend.events import Loop, Op
from kernlint.analyzer.ascend.kernel import Kernel
from kernlint.analyzer.ascend.objects import Object, Ref
from kernlint.analyzer.ascend.ownership import is_whole
from kernlint.analyzer.symbolic.values import Value

_RAISED = {Kind.SET_FLAG: 1, Kind.WAIT_FLAG: -1}


class FlagFault(NamedTuple):
    kind: Literal["no-partner", "other-id", "unprimed", "in-loop", "left-over"]
    op: Op
    loop: Loop | None = None

    @property
    def event(self) -> str:
        return "_".join(self.op.event or ())


def flag_faults(kernel: Kernel) -> Iterator[FlagFault]:
    by_event: dict[tuple[str, str] | None, list[Op]] = {}
    for op in kernel.ops(*_RAISED):
        by_event.setdefault(op.event, []).append(op)
    if not by_event or None in by_event or not kernel.complete or _calls_unseen_code(kernel):
        return
    guards, jumps, whole = Guards(), jumps_by_target(kernel.events), is_whole(kernel)
    for ops in by_event.values():
        if _are_adjacent_pairs(ops):
            continue
        if whole and len({op.kind for op in ops}) == 1:
            yield FlagFault("no-partner", ops[0])
        elif whole and (stray := _with_an_id_of_its_own(ops)):
            yield FlagFault("other-id", stray)
        elif whole or len({op.kind for op in ops}) == 2:
            if whole and _waits_before_any_raising(ops, guards):
                yield FlagFault("unprimed", ops[0])
                continue
            balance = Balance(kernel.root, {op: _RAISED[op.kind] for op in ops}, jumps, guards)
            yield from list(_in_loops(balance)) or (_left_over(balance) if whole else ())


def _calls_unseen_code(kernel: Kernel) -> bool:
    """A method or function that could not be followed may hold the partner of any flag."""
    return any(not isinstance(op.receiver, Ref) and not _is_arithmetic(op) for op in kernel.ops(Kind.UNKNOWN))


def _is_arithmetic(op: Op) -> bool:
    return not isinstance(op.receiver, Object) and bool(op.args) and all(isinstance(arg, Ref) for arg in op.args[:1])


def _identifier(op: Op) -> Value | None:
    return op.args[-1] if op.args and isinstance(op.args[-1], Value) else None


def _literal_id(op: Op) -> int | None:
    value = _identifier(op)
    if value is None or value.integer is not None:
        return value.integer if value else None
    digit = value.bare.name.removeprefix("EVENT_ID")
    return int(digit) if digit.isdigit() else None


def _are_adjacent_pairs(ops: list[Op]) -> bool:
    return len(ops) % 2 == 0 and all(
        (first.kind, second.kind, first.parent) == (Kind.SET_FLAG, Kind.WAIT_FLAG, second.parent)
        and second.order - first.order <= 2
        and _literal_id(first) == _literal_id(second)
        for first, second in zip(ops[::2], ops[1::2], strict=True)
    )


def _with_an_id_of_its_own(ops: list[Op]) -> Op | None:
    """A wait comes first, since that is where the kernel hangs."""
    used = {(op.kind, _literal_id(op)) for op in ops}
    if any(number is None for _, number in used):
        return None
    strays = [op for op in ops if not all((kind, _literal_id(op)) in used for kind in _RAISED)]
    return min(strays, key=lambda op: _RAISED[op.kind], default=None)


def _waits_before_any_raising(ops: list[Op], guards: Guards) -> bool:
    first = ops[0]
    is_put_off = any(fact.varies_in(loop) for fact in guards.of(first) for loop in first.loops)
    return first.kind is Kind.WAIT_FLAG and not is_put_off and all(guards.nested(first, op) for op in ops[1:2])


def _in_loops(balance: Balance) -> Iterator[FlagFault]:
    for sign in (1, -1):
        for loop, ways in balance.one_sided(sign):
            for way in ways:
                op = _unmatched(way, sign)
                identifier = _identifier(op)
                # A loop that only raises, or only waits, primes or drains one id in each pass.
                is_one_kind = len({each.kind for each in balance.weights if each.is_inside(loop)}) == 1
                if identifier is None or (is_one_kind and loop.changes(identifier)):
                    continue
                if not way.is_confined_to_an_end(loop) and not _counts_passes(way, loop):
                    yield FlagFault("in-loop", op, loop)


def _counts_passes(way: Way, loop: Loop) -> bool:
    """State that the passes hand on, such as `first` or `issued < 2`, can confine a way to a few of them."""
    has_jump = not all(isinstance(step, Op) for step in way.steps)
    return any(fact.varies_in(loop) and (fact.is_about_state or not has_jump) for fact in way.facts)


def _left_over(balance: Balance) -> Iterator[FlagFault]:
    ways = [way for way in balance.whole if any(isinstance(step, Op) for step in way.steps)]
    for sign in (1, -1):
        if ways and all(way.net is not None and way.net * sign > 0 for way in ways):
            yield FlagFault("left-over", _unmatched(ways[0], sign))


def _unmatched(way: Way, sign: int) -> Op:
    """The call that is left when each wait is paired with the nearest raising before it."""
    raised: list[Op] = []
    waits: list[Op] = []
    for step in way.steps:
        if isinstance(step, Op) and step.kind is Kind.SET_FLAG:
            raised.append(step)
        elif isinstance(step, Op) and raised:
            raised.pop()
        elif isinstance(step, Op):
            waits.append(step)
    left = raised if sign > 0 else waits
    return left[0] if left else next(step for step in way.steps if isinstance(step, Op))
