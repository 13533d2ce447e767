"""A value as a polynomial, so that `(i + 1) * n` and `n * i + n` compare equal and strides can be read off.

The polynomial computes with unbounded integers, and divides only sizes: dividends from 0 and divisors from 1. It is the
machine's value wherever `overflow.obligations` hold. To prove two values equal, use `overflow.equal`.
"""

from __future__ import annotations

from collections.abc import Hashable

from kernlint.analyzer.symbolic.opcodes import CONVERSIONS, ORDERINGS, REMAINDERS, SHIFTS, UNIQUE, Opcode
from kernlint.analyzer.symbolic.polynomials import Polynomial
from kernlint.analyzer.symbolic.scalars import BOOL
from kernlint.analyzer.symbolic.values import Carried, Value

_MAX_TERMS = 48
_INDIVISIBLE = UNIQUE | {Opcode.CONST}
_RING = {Opcode.ADD: Polynomial.__add__, Opcode.SUB: Polynomial.__sub__, Opcode.MUL: Polynomial.__mul__}
_ON_SIZES = {Opcode.FLOOR_DIV: Opcode.DIV, Opcode.FLOOR_MOD: Opcode.MOD}


class Atom:
    """A factor that cannot be broken down: an input, or an operator such as `/` on polynomial `operands`."""

    __slots__ = ("_hash", "_key", "op", "operands", "value")

    def __init__(self, value: Value, op: Opcode | None = None, operands: tuple[Polynomial[Atom], ...] = ()) -> None:
        """Without `op`, the atom stands for that one value."""
        self.value = value
        """With `op`, a copy of one of the values that it stands for."""
        self.op = op or value.op
        self.operands = operands
        self._key: Hashable = (op, value.name, operands) if op else value
        self._hash = hash(self._key)

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Atom) and self._hash == other._hash and self._key == other._key)

    def __repr__(self) -> str:
        return self.value.name or f"{self.op.value}({', '.join(map(repr, self.operands))})"


class _ValueCopy(Value):
    """What an atom refers to. The original caches its polynomial, so referring to that would make a cycle."""

    __slots__ = ()


def polynomial_of(value: Value) -> Polynomial[Atom]:
    """The answer is kept, so ask only once the loops around the value are traced."""
    known = value.normal_form
    if type(known) is Polynomial:
        return known
    if isinstance(value.const, int):
        found: Polynomial[Atom] = Polynomial.number(value.const)
    elif isinstance(value, Carried) and value.step is not None:
        found = polynomial_of(value.args[0]) + polynomial_of(value.step) * polynomial_of(value.iteration)
    elif value.op in _INDIVISIBLE:
        return Polynomial.of(Atom(value))
    elif value.op in CONVERSIONS and (value.type is value.args[0].type or value.is_float == value.args[0].is_float):
        found = polynomial_of(value.args[0])
    else:
        found = _of_operator(value)
    if type(value) is not _ValueCopy:
        value.normal_form = found
    return found


def slope(polynomial: Polynomial[Atom], iteration: Value) -> Polynomial[Atom] | None:
    """How much a polynomial grows with each pass of a loop. None if it does not grow evenly."""
    for monomial in polynomial.terms:
        for atom, _ in monomial:
            if atom.value.traits & iteration.traits and atom.value is not iteration:
                return None
    return polynomial.coefficient(Atom(iteration))


def _of_operator(value: Value) -> Polynomial[Atom]:
    op = _ON_SIZES.get(value.op, value.op)
    operands = tuple([polynomial_of(arg) for arg in value.args])
    result = None if value.is_float else _simplified(value, op, operands)
    return result if result is not None and len(result.terms) <= _MAX_TERMS else _atom(value, op, operands)


def _atom(value: Value, op: Opcode, operands: tuple[Polynomial[Atom], ...]) -> Polynomial[Atom]:
    if type(value) is not _ValueCopy:
        value = _ValueCopy(value.op, value.args, value.type, value.node, value.name, value.const, value.traits)
    return Polynomial.of(Atom(value, op, operands))


def _simplified(value: Value, op: Opcode, operands: tuple[Polynomial[Atom], ...]) -> Polynomial[Atom] | None:
    if op in _RING:
        return _RING[op](*operands)
    if op is Opcode.NEG:
        return -operands[0]
    if op is Opcode.SELECT:
        return _selected(value, operands[1], operands[2])
    if len(operands) != 2:
        return None
    left, right = operands
    if op in SHIFTS and right.constant is not None and 0 <= right.constant < 64:
        op, right = Opcode.MUL if op is Opcode.SHL else Opcode.DIV, Polynomial.number(1 << right.constant)
    if op is Opcode.MUL:
        return left * right
    if op in (Opcode.DIV, Opcode.CEIL_DIV):
        return _quotient(value, op, left, right)
    if op in (Opcode.MIN, Opcode.MAX):
        return left if left == right else _extreme(value, op, left, right)
    if op is Opcode.BIT_AND and (mask := right.constant) is not None:
        # `x & ~31` rounds down to a multiple of 32.
        unit = mask & -mask
        if unit > 1 and mask + unit in (0, 1 << (value.bits or 32), 1 << (value.bits or 64)):
            return _quotient(value, Opcode.DIV, left, Polynomial.number(unit)) * unit
    if op is Opcode.MOD and left.divided_by(right) is not None:
        return Polynomial({})
    if value.type is BOOL and (test := _zero_test(value)) and test[0].op in REMAINDERS and not test[1]:
        return _has_remainder(test[0])
    return None


def _quotient(value: Value, op: Opcode, left: Polynomial[Atom], right: Polynomial[Atom]) -> Polynomial[Atom]:
    rounded = left - right + 1
    is_rounded_up = rounded.constant_term == 0 and len(rounded.terms) < len(left.terms)
    if op is Opcode.DIV and right != 1 and right != 0 and is_rounded_up:
        op, left = Opcode.CEIL_DIV, rounded
    return left.divided_by(right) or _atom(value, op, (left, right))


def _extreme(value: Value, op: Opcode, left: Polynomial[Atom], right: Polynomial[Atom]) -> Polynomial[Atom]:
    return _atom(value, op, tuple(sorted((left, right), key=hash)))


def _divided(remainder: Value, op: Opcode) -> Polynomial[Atom]:
    """The quotient that goes with `a % b`."""
    return polynomial_of(_ValueCopy(op, remainder.args, remainder.type, remainder.node))


def _has_remainder(remainder: Value) -> Polynomial[Atom]:
    """`a % b != 0`, in the form that makes `a / b + (a % b != 0)` a quotient that rounds up."""
    return _divided(remainder, Opcode.CEIL_DIV) - _divided(remainder, Opcode.DIV)


def _zero_test(condition: Value) -> tuple[Value, bool] | None:
    """The size that a condition compares with 0, and whether the condition holds when that size is 0."""
    test = condition.bare
    if test.op is Opcode.NOT:
        inner = _zero_test(test.args[0])
        return inner and (inner[0], not inner[1])
    if test.type is not BOOL:
        return test, False
    if test.op in (Opcode.EQ, Opcode.LE, Opcode.NE, Opcode.GT) and test.args[1].const == 0:
        return test.args[0].bare, test.op in (Opcode.EQ, Opcode.LE)
    if test.op in (Opcode.EQ, Opcode.NE) and test.args[0].const == 0:
        return test.args[1].bare, test.op is Opcode.EQ
    return None


def _selected(value: Value, then: Polynomial[Atom], otherwise: Polynomial[Atom]) -> Polynomial[Atom] | None:
    if then == otherwise:
        return then
    if (test := _zero_test(value.args[0])) is not None:
        size, (if_zero, if_not) = test[0], (then, otherwise) if test[1] else (otherwise, then)
        if _divides_by(if_not, polynomial_of(size)):
            return if_not  # `b == 0 ? 0 : a / b`
        if size.op in REMAINDERS and (rounded := _rounded_up(size, if_zero, if_not)) is not None:
            return rounded
    return _as_extreme(value, then, otherwise)


def _divides_by(polynomial: Polynomial[Atom], divisor: Polynomial[Atom]) -> bool:
    divisions = (Opcode.DIV, Opcode.CEIL_DIV, Opcode.MOD)
    return any(atom.op in divisions and atom.operands[1] == divisor for atom in polynomial.atoms())


def _rounded_up(remainder: Value, if_zero: Polynomial[Atom], if_not: Polynomial[Atom]) -> Polynomial[Atom] | None:
    """`a % b ? a / b + 1 : a / b`, and the two usual ways to round `a` up to a multiple of `b`."""
    total, unit = map(polynomial_of, remainder.args)
    whole = _divided(remainder, Opcode.DIV)
    if if_not == if_zero + 1:
        return if_zero + _has_remainder(remainder)
    if if_zero == total and if_not in (total + unit - polynomial_of(remainder), (whole + 1) * unit):
        return _divided(remainder, Opcode.CEIL_DIV) * unit
    return None


def _as_extreme(value: Value, then: Polynomial[Atom], otherwise: Polynomial[Atom]) -> Polynomial[Atom] | None:
    """`a < b ? a : b` is `min(a, b)`, and so is `a + c < b + c ? a : b`."""
    test = value.args[0].bare
    if test.op not in ORDERINGS:
        return None
    smaller, larger = test.args if test.op in (Opcode.LT, Opcode.LE) else test.args[::-1]
    gap = polynomial_of(larger) - polynomial_of(smaller)
    op = Opcode.MIN if gap == otherwise - then else Opcode.MAX if gap == then - otherwise else None
    return _extreme(value, op, then, otherwise) if op else None
