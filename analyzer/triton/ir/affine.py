"""Offsets as polynomials over lanes, program ids, loop trips and arguments, so that spellings do not matter.

They compute with unbounded integers. `analyses.integers` says where the machine's are narrower.
"""

from __future__ import annotations

from collections.abc import Iterator

from kernlint.analyzer.symbolic.polynomials import Polynomial, factors_of
from kernlint.analyzer.triton.ir.lanes import moved
from kernlint.analyzer.triton.ir.values import DependsOn, Trace, TritonOp, TritonValue, memoized

Atom = tuple[int, int]
"""A value's key and, for an `arange`, its axis; `SCALAR` for anything else."""
Offset = Polynomial[Atom]

SCALAR = -2
_MAX_TERMS = 48
_MAX_DEGREE = 8


def quotient_of_multiples(total: Offset, divisor: Offset) -> Offset:
    """The terms that a one-term divisor goes into, divided by it. The other terms are left out."""
    quotients = (Polynomial({term: factor}).divided_by(divisor) for term, factor in total.terms.items())
    return sum((quotient for quotient in quotients if quotient is not None), Polynomial({}))


def is_multiple(total: Offset, divisor: Offset) -> bool:
    return total == 0 or total.divided_by(divisor) is not None


def has_terms(total: Offset, part: Offset) -> bool:
    """Whether every term of `part` is a term of `total`."""
    return part.terms.items() <= total.terms.items()


def stride_along(total: Offset, lanes: Atom) -> Offset:
    """What an `arange` is multiplied by. If it is squared somewhere, that is `lanes` itself, and so not a scalar."""
    return total.coefficient(lanes) or Polynomial.of(lanes)


def lane_atoms(total: Offset) -> list[Atom]:
    return list(dict.fromkeys(atom for term in total.terms for atom, _ in sorted(term) if atom[1] != SCALAR))


def atoms_of(trace: Trace, total: Offset) -> Iterator[TritonValue]:
    """The factors of each term, in the order in which the code computes them."""
    return (trace.by_key[key] for term in total.terms for key, _ in sorted(factors_of(term)))


def extent(lanes: TritonValue) -> Offset:
    """The length of an `arange`."""
    return polynomial(lanes.args[1]) - polynomial(lanes.args[0])


@memoized
def polynomial(value: TritonValue) -> Offset:
    """Anything that is not a sum or a product becomes an atom."""
    expanded = _expand(value)
    return Polynomial.of((value.key, SCALAR)) if expanded is None or len(expanded.terms) > _MAX_TERMS else expanded


def _expand(value: TritonValue) -> Offset | None:
    op, args = value.op, value.args
    if op == TritonOp.ADD:
        return polynomial(args[0]) + polynomial(args[1])
    if op == TritonOp.SUB:
        return polynomial(args[0]) - polynomial(args[1])
    if op == TritonOp.MUL:
        product = polynomial(args[0]) * polynomial(args[1])
        return product if all(len(factors_of(term)) <= _MAX_DEGREE for term in product.terms) else None
    if op == TritonOp.CONST and isinstance(value.data, int):
        return Polynomial.number(int(value.data))
    if op == TritonOp.LANES:
        return Polynomial.of((value.key, 0))
    if op == TritonOp.CAST:
        return polynomial(args[0])
    if op == TritonOp.NEG:
        return -polynomial(args[0])
    if op == TritonOp.VIEW:
        return polynomial(args[0]).substituted(lambda atom: Polynomial.of(_in_view(atom, value)))
    if op == TritonOp.COUNTER and args[0].op is TritonOp.TRIP:
        start, _, step = args[0].args
        return polynomial(start) + polynomial(args[0]) * polynomial(step)
    if op == TritonOp.CARRIED and (advance := _advance_per_trip(value)) is not None:
        return polynomial(args[0]) + polynomial(args[1]) * advance
    if op == TritonOp.CHOICE and value.origin & DependsOn.LANES:
        # `if HAS_BATCH: pointers += offset` moves a tile and keeps its shape.
        first, second = polynomial(args[1]), polynomial(args[2])
        if not lane_atoms(first - second):
            common = Polynomial(
                {term: factor for term, factor in first.terms.items() if second.terms.get(term) == factor}
            )
            return common if first == second else common + Polynomial.of((value.key, SCALAR))
    return None


def _in_view(atom: Atom, view: TritonValue) -> Atom:
    key, axis = atom
    return atom if axis == SCALAR else (key, moved(axis, view))


def _advance_per_trip(carried: TritonValue) -> Offset | None:
    """What `pointer += step` adds on every trip, if that is the same each time."""
    value = carried.trace.updates.get(carried)
    total: Offset = Polynomial({})
    while value is not carried:
        if value and value.op is TritonOp.CHOICE and not value.args[0].origin and carried in value.args:
            # Under a compile-time flag the pointer moves on every trip, or it is not used.
            value = value.args[2 if value.args[1] is carried else 1]
            continue
        if value is None or value.op not in (TritonOp.ADD, TritonOp.SUB) or value.args[1].origin & DependsOn.LOOP:
            return None
        total += polynomial(value.args[1]) * (1 if value.op is TritonOp.ADD else -1)
        value = value.args[0]
    return total
