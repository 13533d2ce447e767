"""Last tiles whose length is a remainder although the count of tiles rounds up."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from kernlint.analyzer.ascend.api import Kind
from kernlint.analyzer.ascend.conditions import fact_of
from kernlint.analyzer.ascend.events import Jump, Loop, Op
from kernlint.analyzer.ascend.kernel import Kernel
from kernlint.analyzer.cpp.polynomials import Polynomial
from kernlint.analyzer.cpp.values import COMPARISONS, Value, walk_all


class _Division(NamedTuple):
    total: Polynomial
    tile: Polynomial


class ZeroTail(NamedTuple):
    remainder: Value
    last_pass: Value
    """The test for the last pass, or the count of the passes before it."""
    use: Op


def zero_tails(kernel: Kernel) -> Iterator[ZeroTail]:
    seen: set[Value] = set()
    tested: set[_Division | None] | None = None
    for op in kernel.ops(Kind.LOAD, Kind.STORE, Kind.COMPUTE):
        for remainder, division, choices in _remainders([*_lengths(op), *_trips_around(op)], seen):
            tests = choices or [arm.condition for arm in op.guards]
            last_pass = _last_pass_test(division, tests, op)
            if last_pass is None and not choices:
                last_pass = _earlier_passes(division, op, kernel.loops)
            if last_pass is not None:
                tested = _tested_remainders(kernel) if tested is None else tested
                if division not in tested:
                    yield ZeroTail(remainder, last_pass, op)


def _lengths(op: Op) -> Iterable[Value]:
    if op.copy is not None:
        return op.copy.rows, op.copy.row_bytes
    return [arg for arg in op.args[-1:] if isinstance(arg, Value) and op.kind is Kind.COMPUTE]


def _trips_around(op: Op) -> Iterator[Value]:
    """A tile of rows may be worked through row by row."""
    return (loop.trips for loop in op.loops if loop.trips is not None)


def _remainders(lengths: Iterable[Value], seen: set[Value]) -> Iterator[tuple[Value, _Division, tuple[Value, ...]]]:
    """The remainders that make a length zero when they are, each with the conditions that chose it."""
    pending: list[tuple[Value, tuple[Value, ...]]] = [(length, ()) for length in lengths]
    while pending:
        value, choices = pending.pop()
        value = value.bare
        if value.const is not None:
            continue
        if (division := _division_of(value)) is not None:
            yield value, division, choices
        elif value not in seen:
            seen.add(value)
            if value.op == "select":
                pending += ((arm, (*choices, value.args[0])) for arm in value.args[1:])
            elif value.op in ("*", "ceildiv", "after"):
                pending += ((arg, choices) for arg in value.args[: 1 if value.op == "ceildiv" else 2])
            elif value.op in ("/", "-") and (atom := value.polynomial.atom) is not None:
                # Rounded up by hand, or the trips of a loop from 0.
                inner = atom.operands[0].atom if atom.op == "ceildiv" else atom
                pending += [(inner.value, choices)] if inner is not None else []


def _division_of(remainder: Value) -> _Division | None:
    """The `total` and `tile` of `total % tile`, `total - total / tile * tile` or `total & (tile - 1)`."""
    if remainder.op == "%":
        return _Division(remainder.args[0].polynomial, remainder.args[1].polynomial)
    if remainder.op == "-" and remainder.args[1].bare.op == "*":
        total, whole = (arg.polynomial for arg in remainder.args)
        quotient = next((atom for atom in whole.atoms() if atom.op == "/" and atom.operands[0] == total), None)
        if quotient is not None and whole == Polynomial.of(quotient) * quotient.operands[1]:
            return _Division(*quotient.operands)
    low_bits = remainder.args[1].integer if remainder.op == "&" else None
    if low_bits and not low_bits & (low_bits + 1):
        return _Division(remainder.args[0].polynomial, Polynomial.of(low_bits + 1))
    return None


def _tiles_in(polynomial: Polynomial, division: _Division) -> Polynomial | None:
    """The rounded-up count of tiles that goes with a remainder, if the polynomial is made of it."""
    total, tile = division
    for atom in polynomial.atoms():
        if atom.op == "ceildiv" and atom.operands == (total, tile):
            return Polynomial.of(atom)
        if atom.op == "/" and atom.operands == (total - 1, tile):
            return Polynomial.of(atom) + 1
        if _rounded_up_by(atom.value) == division:
            quotients = (each for each in polynomial.atoms() if each.op == "/" and each.operands == (total, tile))
            return sum(map(Polynomial.of, quotients), Polynomial.of(atom))
    return None


def _rounded_up_by(value: Value) -> _Division | None:
    """The division whose remainder adds one to a count: `rest != 0`, `rest ? 1 : 0` or `rest ? whole + 1 : whole`."""
    if value.op == "select" and (value.args[1].polynomial - value.args[2].polynomial).constant in (1, -1):
        value = value.args[0]
    elif value.op not in ("!=", ">"):
        return None
    tested = [side for side in _tested_values(value) if not side.is_exactly(0)]
    return _division_of(tested[0]) if len(tested) == 1 else None


def _last_pass_test(division: _Division, conditions: Iterable[Value], op: Op) -> Value | None:
    total, tile = division
    overhangs = [(loop.iteration.polynomial + 1) * tile - total for loop in op.loops]
    for test in (part for condition in conditions for part in _comparisons(condition)):
        fact = fact_of(test)
        # `offset + tile >= total` takes a whole last tile for the tail too, where `>` would not.
        if fact.op == "<" and any(fact.difference in (overhang, overhang * -1 - 1) for overhang in overhangs):
            return test
        left, right = (arg.polynomial for arg in test.args)
        for difference in (left - right, right - left):
            tiles = _tiles_in(difference, division)
            if tiles is not None and (difference - tiles).constant is None:
                return test
    return None


def _comparisons(condition: Value) -> Iterator[Value]:
    test = condition.bare
    if test.op in COMPARISONS:
        yield test
    elif test.op in ("!", "&&", "||"):
        yield from (part for arg in test.args for part in _comparisons(arg))


def _earlier_passes(division: _Division, op: Op, loops: Iterable[Loop]) -> Value | None:
    for loop in loops:
        if loop.trips is not None and loop.order < op.order and not op.is_inside(loop):
            tiles = _tiles_in(loop.trips.polynomial, division)
            if tiles is not None and loop.trips.polynomial == tiles - 1:
                return loop.trips
    return None


def _tested_remainders(kernel: Kernel) -> set[_Division | None]:
    """Every remainder that some condition looks at, other than to round a count up."""
    pending = [branch.condition for branch in kernel.branches]
    acting = (branch for branch in kernel.branches if any(isinstance(each, Op | Jump) for each in branch.walk()))
    conditions = [branch.condition for branch in acting]
    pending += (loop.trips for loop in kernel.loops if loop.trips is not None)
    pending += (length for op in kernel.ops(Kind.LOAD, Kind.STORE, Kind.COMPUTE) for length in _lengths(op))
    conditions += (value.args[0] for value in walk_all(pending) if value.op == "select" and not _rounded_up_by(value))
    sides = (side for condition in dict.fromkeys(conditions) for side in _tested_values(condition))
    parts = (part for side in sides for part in (side, *(atom.value for atom in side.polynomial.atoms())))
    return set(map(_division_of, parts))


def _tested_values(condition: Value) -> Iterator[Value]:
    test = condition.bare
    if test.op in (*COMPARISONS, "!", "&&", "||", "select"):
        yield from (part for arg in test.args for part in _tested_values(arg))
    else:
        yield test
