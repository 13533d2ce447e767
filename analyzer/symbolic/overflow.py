"""Where machine integers differ from unbounded ones: proved equality, and the ranges that would close the gap."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from kernlint.analyzer.symbolic.normal_form import polynomial_of
from kernlint.analyzer.symbolic.opcodes import COMPARISONS, CONVERSIONS, DIVISIONS, SHIFTS, UNIQUE, Opcode
from kernlint.analyzer.symbolic.polynomials import Polynomial
from kernlint.analyzer.symbolic.ranges import MODULAR, NOT_NEGATIVE, POSITIVE, Bounds, Range, Ranges
from kernlint.analyzer.symbolic.scalars import BOOL, PYTHON_INT
from kernlint.analyzer.symbolic.values import Carried, Value, without_copies

_MAX_TERMS = 48
_CONVERT_BOTH_OPERANDS = DIVISIONS | COMPARISONS | {Opcode.MIN, Opcode.MAX}


class RangeLimit(NamedTuple):
    """That `value`, computed with unbounded integers, lies in a range. None is the range of a type that is unknown."""

    value: Value
    allowed: Range | None


def equal(first: Value, second: Value, bounds: Bounds | None = None) -> bool:
    """Whether two values are provably the same number on the machine. `uint16_t(n)` is `n` only if `n` fits."""
    if first is second:
        return True
    if polynomial_of(first) != polynomial_of(second):
        return False
    forms = _MachineForms(Ranges(bounds))
    if forms.exact(first) == forms.exact(second):
        return True
    return first.type is second.type and first.bits is not None and forms.low_bits(first) == forms.low_bits(second)


def obligations(value: Value, bounds: Bounds | None = None) -> list[RangeLimit]:
    """What ranges leave to be shown before `polynomial_of(value)` is the machine's value.

    A solver can therefore take each operator as one on unbounded integers, and prove these beside its goal.
    """
    ranges, found = Ranges(bounds), list[RangeLimit]()
    # With a value goes the number of its low bits that matter, or None if the whole number does.
    pending: list[tuple[Value, int | None]] = [(value, None)]
    seen = set(pending)
    while pending:
        value, needed = pending.pop()
        if value.const is not None or value.is_float:
            continue
        is_stepped = isinstance(value, Carried) and value.step is not None
        if value.op in UNIQUE and not is_stepped:
            continue
        operands = (*value.args, value.step) if isinstance(value, Carried) and value.step else value.args
        if without_copies(value) is not value:
            pass
        elif not (is_stepped or _is_modular(value)):
            found += _of_operator(value, ranges)
            needed = None
        elif needed is None or (value.bits or 0) < needed:
            needed = None
            if is_stepped or not _never_wraps(value, ranges):
                found.append(RangeLimit(value, Range.of_type(value.type) if value.type else None))
                needed = value.bits
        fresh = [(operand, needed) for operand in dict.fromkeys(operands) if (operand, needed) not in seen]
        seen.update(fresh)
        pending += fresh
    return list(dict.fromkeys(found))


def _of_operator(value: Value, ranges: Ranges) -> Iterator[RangeLimit]:
    op, args, kind = value.op, value.args, value.operand_type
    if any(arg.is_float for arg in args):
        return
    whole = Range.of_type(kind) if kind else None
    wanted: list[tuple[Value, Range | None]] = []
    if op in _CONVERT_BOTH_OPERANDS:
        wanted += ((arg, whole) for arg in args)
    elif op is Opcode.SELECT:
        wanted += ((arg, whole) for arg in args[1:])
    elif op in CONVERSIONS:
        wanted.append((args[0], whole))
    if op in DIVISIONS:
        wanted += ((args[0], NOT_NEGATIVE), (args[1], POSITIVE))
    elif op in (Opcode.SHR, Opcode.BIT_AND):
        wanted.append((args[0], NOT_NEGATIVE))
    for operand, allowed in wanted:
        if allowed is None or not ranges.of(operand).is_within(allowed):
            yield RangeLimit(operand, allowed)
    if (op in SHIFTS or op is Opcode.CEIL_DIV) and not _never_wraps(value, ranges):
        yield RangeLimit(value, whole)


def _is_modular(value: Value) -> bool:
    return value.op in MODULAR and value.type is not BOOL and not any(each.is_float for each in (value, *value.args))


def _never_wraps(value: Value, ranges: Ranges) -> bool:
    if value.type is None or value.type is PYTHON_INT:
        return value.type is PYTHON_INT
    return ranges.before_wrapping(value).is_within(Range.of_type(value.type))


class _MachineForms:
    """Polynomials in which everything that may wrap is an atom."""

    def __init__(self, ranges: Ranges) -> None:
        self._ranges = ranges
        self._exact: dict[Value, Polynomial[Hashable]] = {}
        self._congruent: dict[Value, Polynomial[Hashable]] = {}

    def exact(self, value: Value) -> Polynomial[Hashable]:
        """Equal to the value."""
        value = without_copies(value)
        if value not in self._exact:
            self._exact[value] = self._compute_exact(value)
        return self._exact[value]

    def low_bits(self, value: Value) -> Polynomial[Hashable]:
        """Equal to a value of fixed width, modulo `2 ** bits`."""
        modulus = 1 << (value.bits or 0)
        return Polynomial({term: factor % modulus for term, factor in self._modular(value).terms.items()})

    def _modular(self, value: Value) -> Polynomial[Hashable]:
        bits = value.bits
        if bits is None or value.const is not None or not _is_modular(value):
            return self.exact(value)
        if value not in self._congruent:
            operands = [self._modular(arg) if (arg.bits or 0) >= bits else self.exact(arg) for arg in value.args]
            self._congruent[value] = _applied(value, operands)
        return self._congruent[value]

    def _compute_exact(self, value: Value) -> Polynomial[Hashable]:
        if value.integer is not None:
            return Polynomial.number(value.integer)
        if value.const is not None or value.op in UNIQUE:
            return Polynomial.of(value if value.const is None else (value.const, value.type))
        if _is_modular(value) and _never_wraps(value, self._ranges):
            return _applied(value, [self.exact(arg) for arg in value.args])
        if _is_modular(value) and value.bits is not None:
            return Polynomial.of((value.type, self.low_bits(value)))
        op, name = (Opcode.CAST, "") if value.op is Opcode.VAR else (value.op, value.name)
        # Where the type that it computes in is unknown, the operands' types decide it.
        types = value.operand_type or tuple(arg.type or without_copies(arg).name for arg in value.args)
        return Polynomial.of((op, name, types, *map(self.exact, value.args)))


def _applied(value: Value, operands: Sequence[Polynomial[Hashable]]) -> Polynomial[Hashable]:
    if len(operands) == 1:
        return -operands[0] if value.op is Opcode.NEG else operands[0]
    left, right = operands
    result = left + right if value.op is Opcode.ADD else left - right if value.op is Opcode.SUB else left * right
    return result if len(result.terms) <= _MAX_TERMS else Polynomial.of((value.op, left, right))
