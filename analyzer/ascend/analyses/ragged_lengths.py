"""Finds the lengths that a kernel itself shows not to fill whole blocks where an operation runs."""

from __future__ import annotations

from collections.abc import Iterator

from kernlint.analyzer.ascend.api import BLOCK_BYTES
from kernlint.analyzer.ascend.ir.conditions import Guards
from kernlint.analyzer.ascend.ir.events import Op
from kernlint.analyzer.ascend.ir.objects import Ref
from kernlint.analyzer.cpp.types import size_of
from kernlint.analyzer.symbolic.normal_form import Atom, polynomial_of
from kernlint.analyzer.symbolic.opcodes import Opcode
from kernlint.analyzer.symbolic.polynomials import Polynomial, factors_of

Number = Polynomial[Atom]


def is_ragged(size: Number, op: Op, ref: Ref, guards: Guards) -> bool:
    """Whether a number of bytes in a tensor is whole blocks plus a length that cannot be."""
    element = polynomial_of(size_of(ref.element))
    for length, unit in _not_multiples(op, guards):
        for step in (element, Polynomial.number(1)):
            if _divides_a_block(unit, step) and _is_whole(size - length * step, element):
                return True
    return False


def _not_multiples(op: Op, guards: Guards) -> Iterator[tuple[Number, Number]]:
    """Each length with a unit that does not divide it. A call on the padding after a length does nothing otherwise."""
    not_zero = [polynomial_of(count)] if (count := op.element_count) is not None and count.const is None else []
    for constraint in guards.of(op) if op.guards else ():
        difference = constraint.difference
        if constraint.op is Opcode.LT:
            not_zero.append(difference * -1 if constraint.holds else difference + 1)
        elif not constraint.holds:
            not_zero += (difference, difference * -1)
    for number in not_zero:
        for atom in number.atoms():
            if atom.op in (Opcode.MOD, Opcode.CEIL_DIV):
                (length, unit), own = atom.operands, Polynomial.of(atom)
                if number == (own if atom.op is Opcode.MOD else own * unit - length):
                    yield length, unit


def _divides_a_block(unit: Number, step: Number) -> bool:
    if (size := (unit * step).constant) is not None:
        return size > 0 and BLOCK_BYTES % size == 0
    return unit.atom is not None and _is_a_block_of(unit.atom, step)


def _is_a_block_of(count: Atom, element: Number) -> bool:
    """`32 / sizeof(T)`."""
    return count.op is Opcode.DIV and count.operands == (Polynomial.number(BLOCK_BYTES), element)


def _is_whole(size: Number, element: Number) -> bool:
    return all(
        factor % BLOCK_BYTES == 0
        or (element.atom in factors_of(term) and any(_is_a_block_of(atom, element) for atom, _ in term))
        for term, factor in size.terms.items()
    )
