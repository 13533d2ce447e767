"""The conditions that are known to hold, or not to hold, on a path through the host code."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from kernlint.analyzer.symbolic.opcodes import CONVERSIONS, EQUALITIES, LOGICAL, Opcode
from kernlint.analyzer.symbolic.scalars import BOOL
from kernlint.analyzer.symbolic.values import Value, cast, constant, without_copies

Implications = Mapping[tuple[Value, bool], Mapping[Value, bool]]
"""What else is known once a function's result turns out to mean success."""


def literal(value: Value) -> tuple[Value, bool]:
    """The value behind any `!`, `!= 0` and conversions, and whether `value` is true when that one is not 0."""
    positive = True
    while True:
        if value.op is Opcode.NOT or (value.op in EQUALITIES and value.args[1].const == 0):
            value, positive = value.args[0], positive == (value.op is Opcode.NE)
        elif value.op in CONVERSIONS and _keeps_zero_apart(value):
            value = value.args[0]
        else:
            return value, positive


def _keeps_zero_apart(conversion: Value) -> bool:
    before, after = conversion.args[0].type, conversion.type
    if after is BOOL or (after is before and (after is not None or conversion.op is Opcode.VAR)):
        return True
    return before is not None and after is not None and not before.is_float and after.bits >= before.bits


def arms_of(value: Value) -> Iterator[Value]:
    """The values that it chooses among."""
    pending, seen = [value], set[Value]()
    while pending:
        value = without_copies(pending.pop())
        if value.op is Opcode.SELECT and value not in seen:
            seen.add(value)
            pending += value.args[:0:-1]
        elif value.op is not Opcode.SELECT:
            yield value


class Assumptions(Value):
    """It is a value so that it can live in a variable, which the tracer rolls back and merges with the others."""

    __slots__ = ("known",)

    def __init__(self, known: Mapping[Value, bool]) -> None:
        super().__init__(Opcode.UNKNOWN)
        self.known = known

    def truth(self, condition: Value) -> bool | None:
        return _truth(self.known, condition)

    def settled(self, value: Value) -> Value:
        """The value without the outermost choices that are decided here."""
        while (choice := without_copies(value)).op is Opcode.SELECT:
            if (taken := self.truth(choice.args[0])) is None:
                break
            arm = choice.args[1 if taken else 2]
            value = arm if arm.type is choice.type else cast(arm, choice.type)
        if value.type is BOOL and value.const is None and (holds := self.truth(value)) is not None:
            return constant(int(holds), BOOL, value.node)
        return value

    def given(self, condition: Value, holds: bool, implications: Implications) -> Assumptions:
        known, pending = dict(self.known), [(condition, holds)]
        while pending:
            condition, holds = pending.pop()
            value, positive = literal(condition)
            if value.const is None and value not in known:
                known[value] = holds = holds == positive
                known |= implications.get((value, holds), {})
                pending += _consequences(known, value, holds)
        return Assumptions(known)

    def shared_with(self, other: Assumptions) -> Assumptions:
        return Assumptions({value: holds for value, holds in self.known.items() if other.known.get(value) is holds})


def _truth(known: Mapping[Value, bool], condition: Value) -> bool | None:
    if condition.const is not None:
        return bool(condition.const)
    value, positive = literal(condition)
    return known[value] == positive if value in known else None


def _consequences(known: Mapping[Value, bool], value: Value, holds: bool) -> Iterator[tuple[Value, bool]]:
    if value.op in LOGICAL:
        for side, other in (value.args[::-1], value.args):
            if holds == (value.op is Opcode.AND) or _truth(known, other) is (not holds):
                yield side, holds
    elif value.op is Opcode.SELECT and all(arm.type is value.type for arm in value.args[1:]):
        _, then, otherwise = value.args
        for taken, arm, other in ((True, then, otherwise), (False, otherwise, then)):
            if _truth(known, other) is (not holds):
                yield from ((arm, holds), (value.args[0], taken))
    elif value.op in EQUALITIES and value.args[1].const is not None and holds == (value.op is Opcode.NE):
        # `status != GRAPH_FAILED`, of a status that is either that or 0.
        status, excluded = value.args
        if status.type is excluded.type and {arm.const for arm in arms_of(status)} == {0, excluded.const}:
            yield status, False
