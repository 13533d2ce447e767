"""Proves claims about values with z3. Import it only when fixing: it is slow to load.

Values become unbounded integers, each within its proved range, since products of sizes time out as bit vectors.
Negative numbers wrap as they do on the machine, and so does everything of under 32 bits. That a wider number grows too
large for its type is left out: the original is already wrong on such a launch.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from operator import ge, le
from typing import Any, TypeAlias

import z3

from kernlint.analyzer.symbolic.opcodes import COMPARISONS, CONVERSIONS, FOLDS, NAMED, OPERATORS, Opcode
from kernlint.analyzer.symbolic.ranges import MODULAR, Ranges
from kernlint.analyzer.symbolic.scalars import BOOL, INT32, UINT32, ScalarType
from kernlint.analyzer.symbolic.values import Carried, Value, walk_all

Term: TypeAlias = Any
"""An integer or a condition, which Python's operators combine."""

_WIDE_BITS = 32
_LARGEST_SIZE = 1 << 24
"""A larger factor is meant to make its product wrap."""
_HUGE = (1 << 31) - 1
"""Limits from here up only come from types, and would slow the solver down."""
_STEPS = 400_000
"""z3's own measure of work, which unlike a time limit gives the same answer on every machine."""
_LONGEST_WAIT_MS = 2000
_USUAL, _SMALL = 8, 1 << 14


def all_of(*conditions: Term) -> Term:
    return z3.And(*conditions)


def any_of(*conditions: Term) -> Term:
    return z3.Or(*conditions)


def negation(condition: Term) -> Term:
    return z3.Not(condition)


def choice(condition: Term, then: Term, otherwise: Term) -> Term:
    return z3.If(condition, then, otherwise)


@dataclass(frozen=True)
class Premises:
    """What is known of values besides how they were computed."""

    ranges: Ranges
    definition: Callable[[Value], Value | None] = lambda _: None
    """Another value that a leaf is equal to, such as what the host stores in a field."""
    conditions: Mapping[Value, bool] = field(default_factory=dict)
    consequence: Callable[[Value], Value | None] = lambda _: None
    """A condition that holds wherever a symbol is true."""


class Solver:
    """For related problems, on one thread. It is slow to make, and answers a question that it has had at once."""

    def __init__(self) -> None:
        self.context = z3.Context()
        self._answers: dict[int, tuple[Term, Any]] = {}

    def check(self, conditions: Sequence[Term]) -> tuple[bool, Any]:
        """Whether the conditions are proved to contradict each other, and otherwise a model if one was found."""
        whole = z3.And(*conditions)
        if whole.get_id() not in self._answers:  # Equal terms are one object, for as long as it is kept.
            solver = z3.SimpleSolver(self.context)
            solver.set(rlimit=_STEPS, timeout=_LONGEST_WAIT_MS)
            solver.add(whole)
            result = solver.check()
            self._answers[whole.get_id()] = whole, (result == z3.unsat, solver.model() if result == z3.sat else None)
        is_contradiction, model = self._answers[whole.get_id()][1]
        return is_contradiction, model


class Problem:
    """Some assumptions, against which goals are tried."""

    def __init__(self, solver: Solver, premises: Premises) -> None:
        self.solver, self.premises = solver, premises
        self.terms = Terms(self)
        self.used: dict[Value, None] = {}
        """Every value that has been given a term."""
        self._context = solver.context
        self._assumptions: list[Term] = []
        self._numbers = count()
        self.zero, self.one = self.constant(0), self.constant(1)
        self._conditions = dict(premises.conditions)

    def assume(self, *conditions: Term) -> None:
        self._assumptions += conditions

    def constant(self, number: int) -> Term:
        return z3.IntVal(number, self._context)

    def unknown(self) -> Term:
        return z3.Int(f"unknown {next(self._numbers)}", self._context)

    def function(self, name: str, *args: Term) -> Term:
        """The same number for the same name and arguments."""
        integer = z3.IntSort(self._context)
        return z3.Function(name, *[integer] * (len(args) + 1))(*args) if args else z3.Int(name, self._context)

    def proves(self, goal: Term) -> bool:
        """False if there is a counterexample, and also if the solver gives up."""
        self._assume_related_conditions()
        return self.solver.check([*self._assumptions, z3.Not(goal)])[0]

    def counterexample(self, goal: Term, inputs: Iterable[Value]) -> dict[Value, int]:
        """Small numbers for those of the inputs that the goal depends on, at which it fails. Empty if none is found."""
        terms = {each: self.terms.number(each) for each in inputs if each in self.used}
        for least in (_USUAL, 1, -_SMALL) if terms else ():
            small = (z3.And(term >= least, term <= _SMALL) for term in terms.values())
            if (model := self.solver.check([*self._assumptions, z3.Not(goal), *small])[1]) is not None:
                return {each: model.eval(term, model_completion=True).as_long() for each, term in terms.items()}
        return {}

    def _assume_related_conditions(self) -> None:
        """The others would only slow the solver down."""
        for condition, holds in list(self._conditions.items()):
            leaves = (each for each in walk_all([condition]) if each.op not in OPERATORS and each.const is None)
            if all(each in self.used for each in leaves):
                del self._conditions[condition]
                self.assume(self.terms.truth(condition, holds))


class Terms:
    """The numbers that values have at one moment of a run."""

    def __init__(self, problem: Problem, earlier: Terms | None = None, renewed: int = 0) -> None:
        self._problem, self._earlier, self._renewed = problem, earlier, renewed
        self._numbers: dict[Value, Term] = {}
        self._sums: dict[tuple[Value, int], Term] = {}

    def later(self, traits: int) -> Terms:
        """Another moment, at which the values with any of these traits may differ."""
        return Terms(self._problem, self, traits)

    def number(self, value: Value) -> Term:
        """What the machine holds."""
        if self._earlier is not None and not value.traits & self._renewed:
            return self._earlier.number(value)
        if value not in self._numbers:
            self._numbers[value] = self._number(value)
        return self._numbers[value]

    def offset(self, value: Value) -> Term:
        """As a distance in memory, where a wrapped negative number means a step back."""
        return self._unwrapped(value, _WIDE_BITS)

    def truth(self, condition: Value, holds: bool = True) -> Term:
        number = self.number(condition)
        return number != self._problem.zero if holds else number == self._problem.zero

    def _number(self, value: Value) -> Term:
        problem = self._problem
        problem.used[value] = None
        if value.integer is not None:
            return problem.constant(value.integer)
        if (defined := problem.premises.definition(value)) is not None:
            return self.number(defined)
        if value.op is Opcode.SYMBOL and value.name.startswith("sizeof("):
            low, high = problem.premises.ranges.of(value)
            if low == high:  # As a number, it keeps products and quotients linear.
                return problem.constant(int(low))
        if _is_sum(value):
            found = _held(self._sum(value, value.bits or 64), value.type, problem)
        elif value.op in OPERATORS and not any(each.is_float for each in (value, *value.args)):
            found = self._operator(value)
        elif value.op in NAMED and not value.is_float:
            found = problem.function(f"{value.op.value} {value.name}", *map(self.number, value.args))
        else:
            found = problem.unknown()
        if not value.is_float and (value.op not in OPERATORS or problem.premises.ranges.is_declared(value)):
            low, high = problem.premises.ranges.of(value)
            problem.assume(*(compare(found, int(end)) for compare, end in ((ge, low), (le, high)) if abs(end) < _HUGE))
        if value.op is Opcode.SYMBOL and (follows := problem.premises.consequence(value)) is not None:
            problem.assume(z3.Or(found == 0, self.truth(follows)))
        if value.op is Opcode.SYMBOL and value.args:
            problem.assume(z3.Or(*(found == self.number(each) for each in value.args)))
        if value.op is Opcode.SYMBOL and value.name.startswith("sizeof(") and "(struct " not in value.name:
            problem.assume(z3.Or(*(found == size for size in (1, 2, 4, 8, 16))))
        return found

    def _unwrapped(self, value: Value, bits: int) -> Term:
        """Equal to the value in its low `bits` bits, and negative where an unsigned number has wrapped."""
        if value.op is Opcode.SELECT and not value.is_float and (value.bits or 64) >= bits and value.const is None:
            self._problem.used[value] = None
            return z3.If(self.truth(value.args[0]), *(self._unwrapped(arm, bits) for arm in value.args[1:]))
        if not _is_sum(value) or value.const is not None or (value.bits or 64) < bits:
            return self.number(value)
        if self._earlier is not None and not value.traits & self._renewed:
            return self._earlier._unwrapped(value, bits)
        if self._problem.premises.ranges.is_declared(value):
            self.number(value)  # For its bound.
        return self._sum(value, bits)

    def _sum(self, value: Value, bits: int) -> Term:
        if (value, bits) not in self._sums:
            self._problem.used[value] = None
            args = [self._unwrapped(each, bits) for each in value.args]
            if isinstance(value, Carried) and value.step is not None:
                found = args[0] + self.offset(value.step) * self.number(value.iteration)
            elif value.op in CONVERSIONS:
                found = args[0]
                if _reads_a_signed_word(value):
                    found = z3.If(found > INT32.high, found - (1 << 32), found)
            else:
                found = FOLDS[value.op](*args)
            self._sums[value, bits] = found
        return self._sums[value, bits]

    def _operator(self, value: Value) -> Term:
        op, problem = value.op, self._problem
        if op in CONVERSIONS:
            given = self.number(value.args[0])
            return self._flag(given != 0) if value.type is BOOL else given if op is Opcode.VAR else problem.unknown()
        if op is Opcode.NOT:
            return self._flag(self.truth(value.args[0], holds=False))
        if op in (Opcode.AND, Opcode.OR):
            return self._flag((z3.And if op is Opcode.AND else z3.Or)(*map(self.truth, value.args)))
        args = [self._converted(each, value.operand_type) for each in value.args[-2:]]
        if op is Opcode.SELECT:
            return z3.If(self.truth(value.args[0]), *args)
        if op in COMPARISONS:
            return self._flag(FOLDS[op](*args))
        found = _arithmetic(op, args[0], args[-1], value.args[-1].integer, value.bits or 64)
        return problem.function(f"{op.value} {value.type}", *args) if found is None else found

    def _converted(self, value: Value, kind: ScalarType | None) -> Term:
        number = self.number(value)
        if kind is None or kind is value.type or not kind.wraps or (value.integer or -1) >= 0:
            return number
        return number if value.is_unsigned else _held(number, kind, self._problem)

    def _flag(self, condition: Term) -> Term:
        return z3.If(condition, self._problem.one, self._problem.zero)


def _is_sum(value: Value) -> bool:
    """Whether its low bits follow from those of its operands."""
    if value.type is BOOL or any(each.is_float for each in (value, *value.args)):
        return False
    if isinstance(value, Carried):
        return value.step is not None
    is_hash = value.op is Opcode.MUL and value.is_unsigned and any(each.exceeds(_LARGEST_SIZE) for each in value.args)
    return value.op in MODULAR and not is_hash and not (value.op is Opcode.CAST and value.type is None)


def _reads_a_signed_word(conversion: Value) -> bool:
    """Memory that is read as unsigned words may hold a negative number. Any other such size is taken to fit."""
    word = conversion.args[0].bare
    return conversion.type is INT32 and word.type is UINT32 and word.op is Opcode.LOAD


def _held(number: Term, kind: ScalarType | None, problem: Problem) -> Term:
    if kind is None:
        # Whether it wraps is not known.
        return z3.If(z3.And(number < 0, problem.function("is unsigned", number) != 0), number + (1 << 32), number)
    if kind.bits < _WIDE_BITS:
        return (number - kind.low) % (1 << kind.bits) + kind.low
    return z3.If(number < 0, number % (1 << kind.bits), number) if kind.is_unsigned else number


def _arithmetic(op: Opcode, left: Term, right: Term, constant: int | None, bits: int) -> Term | None:
    if op in (Opcode.MIN, Opcode.MAX):
        return z3.If((left < right) if op is Opcode.MIN else (left > right), left, right)
    if op in (Opcode.DIV, Opcode.CEIL_DIV, Opcode.MOD):
        dividend = left + right - 1 if op is Opcode.CEIL_DIV else left
        quotient = z3.If(dividend >= 0, dividend / right, -(-dividend / right))
        return left - quotient * right if op is Opcode.MOD else quotient
    if constant is not None and op is Opcode.SHR and 0 <= constant < bits:
        return left / (1 << constant)
    if constant is not None and op is Opcode.SHL and 0 <= constant < _LARGEST_SIZE.bit_length():
        return left * (1 << constant)
    if constant is not None and op is Opcode.BIT_AND:
        unit = constant & -constant
        if not constant & (constant + 1) and constant >= 0:
            return left % (constant + 1)
        if constant + unit in (0, 1 << _WIDE_BITS, 1 << bits):
            return left - left % unit
    return None
