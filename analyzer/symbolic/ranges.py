"""The interval that a value lies in, with overflow taken into account."""

from __future__ import annotations

from collections.abc import Mapping
from math import inf
from typing import NamedTuple

from kernlint.analyzer.symbolic.facts import Guessed, Proved
from kernlint.analyzer.symbolic.normal_form import polynomial_of
from kernlint.analyzer.symbolic.opcodes import (
    CONVERSIONS,
    DIVISIONS,
    MIRRORED,
    ORDERINGS,
    REMAINDERS,
    SHIFTS,
    Opcode,
    truncated_quotient,
)
from kernlint.analyzer.symbolic.scalars import BOOL, INT32, Number, ScalarType
from kernlint.analyzer.symbolic.values import Value, same_expression, without_copies

Bounds = Mapping[str, int]
"""Declared by the user: each variable or field of such a name lies between 0 and its bound."""

MODULAR = frozenset({Opcode.ADD, Opcode.SUB, Opcode.MUL, Opcode.NEG, *CONVERSIONS})
"""These give the same low bits whether or not their operands have wrapped."""


class Range(NamedTuple):
    """Both ends are included. An open end is infinite."""

    low: Number = -inf
    high: Number = inf

    @staticmethod
    def of_type(kind: ScalarType | None) -> Range:
        return Range(kind.low, kind.high) if kind else Range()

    def is_within(self, other: Range) -> bool:
        return other.low <= self.low and self.high <= other.high

    def intersection(self, other: Range) -> Range:
        return Range(max(self.low, other.low), min(self.high, other.high))

    def union(self, other: Range) -> Range:
        return Range(min(self.low, other.low), max(self.high, other.high))


NOT_NEGATIVE, POSITIVE = Range(0), Range(1)


class Ranges:
    """Proved ranges under one set of declared bounds. Answers are kept, so use one object for related questions."""

    def __init__(self, bounds: Bounds | None = None) -> None:
        self._bounds = bounds or {}
        self._known: dict[Value, Range] = {}

    def of(self, value: Value) -> Range:
        if value.const is not None:
            return Range(value.const, value.const)
        if value not in self._known:
            found = Range(0, 1) if value.type is BOOL else self._held_by(value, self.before_wrapping(value))
            if value.name in self._bounds:
                found = found.intersection(Range(0, self._bounds[value.name]))
            self._known[value] = found
        return self._known[value]

    def is_declared(self, value: Value) -> bool:
        """Whether something says more of its range than how it is computed."""
        return value.name in self._bounds

    def fits(self, value: Value, kind: ScalarType | None) -> bool:
        """Whether converting a value to an integer type leaves it as it is."""
        return kind is not None and not value.is_float and self.of(value).is_within(Range.of_type(kind))

    def before_wrapping(self, value: Value) -> Range:
        """The range of an operator's result before that is cut to its type."""
        op, args = value.op, value.args
        if value.is_float or any(arg.is_float for arg in args[op is Opcode.SELECT :]):
            return Range()
        if op in (Opcode.CORE, Opcode.ITERATION):
            return self._index(value)
        if op is Opcode.SELECT:
            return self._selected(value)
        if op in CONVERSIONS:
            return self.of(args[0])
        if op is Opcode.NEG:
            return _product(self.of(args[0]), Range(-1, -1))
        if len(args) != 2:
            return Range()
        if op in MODULAR:
            return _combined(op, self.of(args[0]), self.of(args[1]))
        left, right = (self._held_by(value, self.of(arg)) for arg in args)
        return _combined(op, left, self.of(args[1]) if op in SHIFTS else right)

    def _index(self, value: Value) -> Range:
        return Range(0, INT32.high) if value.op is Opcode.CORE else Range(0, Range.of_type(value.type).high)

    def _held_by(self, operator: Value, numbers: Range) -> Range:
        """Some numbers, after conversion to the type that an operator computes in."""
        if (kind := operator.operand_type) is not None:
            return numbers if numbers.is_within(Range.of_type(kind)) else Range.of_type(kind)
        # The unknown type is at least as wide as the type of either operand.
        is_wide = operator.op is not Opcode.CAST and any((arg.bits or 0) >= 32 for arg in operator.args[-2:])
        is_kept = operator.op is Opcode.VAR or (is_wide and numbers.is_within(Range(0, INT32.high)))
        return numbers if is_kept else Range()

    def _selected(self, value: Value) -> Range:
        condition, then, otherwise = value.args
        return self._given(then, condition, holds=True).union(self._given(otherwise, condition, holds=False))

    def _given(self, value: Value, condition: Value, *, holds: bool) -> Range:
        """The range of a value on the paths where a condition, which may compare it, has one outcome."""
        test, found = without_copies(condition), self.of(value)
        if test.op is Opcode.NOT:
            return self._given(value, test.args[0], holds=not holds)
        if test.op not in ORDERINGS or any(arg.is_float for arg in test.args):
            return found
        for op, (side, other) in ((test.op, test.args), (MIRRORED[test.op], test.args[::-1])):
            if same_expression(value, side) and self._held_by(test, found) == found:
                limit = self._held_by(test, self.of(other))
                is_below = (op in (Opcode.LT, Opcode.LE)) == holds
                narrowed = found.intersection(Range(high=limit.high) if is_below else Range(low=limit.low))
                found = narrowed if narrowed.low <= narrowed.high else found
        return found


class _UsualRanges(Ranges):
    """What a reader would take for granted: no size is negative, and nothing overflows."""

    def _index(self, value: Value) -> Range:
        return NOT_NEGATIVE

    def _held_by(self, operator: Value, numbers: Range) -> Range:
        return numbers.intersection(NOT_NEGATIVE) if numbers.high >= 0 else numbers

    def _selected(self, value: Value) -> Range:
        atom = polynomial_of(value).atom
        if atom is not None and atom.op is Opcode.MIN:
            return _combined(Opcode.MIN, self.of(value.args[1]), self.of(value.args[2]))
        return super()._selected(value)


def upper_bound(value: Value, bounds: Bounds | None = None) -> Proved[int] | Guessed[int] | None:
    """The limit that the code or the declared bounds put on a size. None if only its type limits it."""
    if value.const is not None:
        return None if value.integer is None else Proved(value.integer)
    usual = _UsualRanges(bounds).of(value).high
    if not isinstance(usual, int):
        return None
    if Ranges(bounds).of(value).high <= usual:
        return Proved(usual)
    return Guessed(usual, "no size is negative or overflows")


def _combined(op: Opcode, left: Range, right: Range) -> Range:
    if op is Opcode.ADD:
        return Range(left.low + right.low, left.high + right.high)
    if op is Opcode.SUB:
        return Range(left.low - right.high, left.high - right.low)
    if op is Opcode.MUL:
        return _product(left, right)
    if op in (Opcode.MIN, Opcode.MAX):
        pick = min if op is Opcode.MIN else max
        return Range(pick(left.low, right.low), pick(left.high, right.high))
    if op is Opcode.BIT_AND:
        limits = [side.high for side in (left, right) if side.low >= 0]
        return Range(0, min(limits)) if limits else Range()
    if op in SHIFTS and right.is_within(Range(0, 63)):
        scale = Range(1 << int(right.low), 1 << int(right.high))
        return _product(left, scale) if op is Opcode.SHL else _divided(Opcode.FLOOR_DIV, left, scale)
    return _divided(op, left, right) if op in DIVISIONS else Range()


def _product(left: Range, right: Range) -> Range:
    corners = [a * b if a and b else 0 for a in left for b in right]
    return Range(min(corners), max(corners))


def _divided(op: Opcode, left: Range, right: Range) -> Range:
    """Division by zero has no result, so a divisor that is not negative is at least 1."""
    if right.low < 0 or right.high < 1:
        return Range()
    if op in REMAINDERS:
        most = right.high - 1
        return Range(0, min(left.high, most)) if left.low >= 0 else Range(-most, most)
    least, high = max(1, int(right.low)), max(0, left.high)
    if isinstance(high, int):
        high = truncated_quotient(high + (least - 1) * (op is Opcode.CEIL_DIV), least)
    if left.low < 0 or not isinstance(right.high, int):
        return Range(min(left.low, 0), high)
    return Range(int(left.low) // right.high, high)
