"""Offsets as polynomials over lanes, program ids, loop trips and arguments, so that spellings do not matter."""

from __future__ import annotations

from collections.abc import Iterator

from kernlint.analyzer.triton.lanes import moved
from kernlint.analyzer.triton.values import From, Op, Trace, Value, memoized

Atom = tuple[int, int]
"""A value's key and, for an `arange`, its axis; `SCALAR` for anything else."""
Term = tuple[Atom, ...]
Polynomial = dict[Term, int]
"""Never changed once made."""

SCALAR = -2
ONE: Polynomial = {(): 1}
_MAX_TERMS = 48
_MAX_DEGREE = 8


def add(left: Polynomial, right: Polynomial, sign: int = 1) -> Polynomial:
    total = left.copy()
    for term, factor in right.items():
        factor = total.pop(term, 0) + sign * factor
        if factor:
            total[term] = factor
    return total


def multiply(left: Polynomial, right: Polynomial) -> Polynomial:
    product: Polynomial = {}
    for first, first_factor in left.items():
        for second, second_factor in right.items():
            term = tuple(sorted(first + second))
            factor = product.pop(term, 0) + first_factor * second_factor
            if factor:
                product[term] = factor
    return product


def without(term: Term, atom: Atom) -> Term:
    at = term.index(atom)
    return term[:at] + term[at + 1 :]


def coefficient(total: Polynomial, atom: Atom) -> Polynomial:
    return {without(term, atom): factor for term, factor in total.items() if atom in term}


def divide(total: Polynomial, divisor: Polynomial) -> Polynomial:
    """The terms that a one-term divisor goes into, divided by it."""
    if len(divisor) != 1:
        return {}
    [(atoms, scale)] = divisor.items()
    quotient = {}
    for term, factor in total.items():
        for atom in atoms:
            if atom not in term:
                break
            term = without(term, atom)
        else:
            if factor % scale == 0:
                quotient[term] = factor // scale
    return quotient


def is_multiple(total: Polynomial, divisor: Polynomial) -> bool:
    return len(divide(total, divisor)) == len(total)


def contains(total: Polynomial, part: Polynomial) -> bool:
    return all(total.get(term) == factor for term, factor in part.items())


def lane_atoms(total: Polynomial) -> list[Atom]:
    return list(dict.fromkeys(atom for term in total for atom in term if atom[1] != SCALAR))


def atoms_of(trace: Trace, total: Polynomial) -> Iterator[Value]:
    return (trace.by_key[key] for term in total for key, _ in term)


def origin_of(trace: Trace, term: Term) -> int:
    origin = 0
    for key, _ in term:
        origin |= trace.by_key[key].origin
    return origin


def extent(lanes: Value) -> Polynomial:
    """The length of an `arange`."""
    return add(polynomial(lanes.args[1]), polynomial(lanes.args[0]), -1)


@memoized
def polynomial(value: Value) -> Polynomial:
    """Anything that is not a sum or product stands in it as an atom."""
    expanded = _expand(value)
    if expanded is None or len(expanded) > _MAX_TERMS:
        return {((value.key, SCALAR),): 1}
    return expanded


def _expand(value: Value) -> Polynomial | None:
    op, args = value.op, value.args
    if op in ("+", "-"):
        return add(polynomial(args[0]), polynomial(args[1]), 1 if op == "+" else -1)
    if op == "*":
        product = multiply(polynomial(args[0]), polynomial(args[1]))
        return product if max(map(len, product), default=0) <= _MAX_DEGREE else None
    if op == Op.CONST and isinstance(value.data, int):
        return {(): int(value.data)} if value.data else {}
    if op == Op.LANES:
        return {((value.key, 0),): 1}
    if op == Op.CAST:
        return polynomial(args[0])
    if op == "neg":
        return add({}, polynomial(args[0]), -1)
    if op == Op.VIEW:
        return {
            tuple(sorted([(key, axis if axis == SCALAR else moved(axis, value)) for key, axis in term])): factor
            for term, factor in polynomial(args[0]).items()
        }
    if op == Op.COUNTER and args[0].op == Op.TRIP:
        start, _, step = args[0].args
        return add(polynomial(start), multiply(polynomial(args[0]), polynomial(step)))
    if op == Op.CARRIED and (advance := _advance_per_trip(value)) is not None:
        return add(polynomial(args[0]), multiply(polynomial(args[1]), advance))
    if op == Op.CHOICE and value.origin & From.LANES:
        # `if HAS_BATCH: pointers += offset` moves a tile and keeps its shape.
        first, second = polynomial(args[1]), polynomial(args[2])
        if not lane_atoms(add(first, second, -1)):
            common = {term: factor for term, factor in first.items() if second.get(term) == factor}
            return common if first == second else add(common, {((value.key, SCALAR),): 1})
    return None


def _advance_per_trip(carried: Value) -> Polynomial | None:
    """What `pointer += step` adds on every trip, if that is the same each time."""
    value = carried.trace.updates.get(carried)
    total: Polynomial = {}
    while value is not carried:
        if value and value.op == Op.CHOICE and not value.args[0].origin and carried in value.args:
            # Under a compile-time flag the pointer moves on every trip, or it is not used.
            value = value.args[2 if value.args[1] is carried else 1]
            continue
        if value is None or value.op not in ("+", "-") or value.args[1].origin & From.LOOP:
            return None
        total = add(total, polynomial(value.args[1]), 1 if value.op == "+" else -1)
        value = value.args[0]
    return total
