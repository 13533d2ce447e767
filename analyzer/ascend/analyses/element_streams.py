"""How the scalar accesses of a loop move through their tensors."""

from __future__ import annotations

from itertools import permutations

from kernlint.analyzer.ascend.api import BLOCK_BYTES, OpKind
from kernlint.analyzer.ascend.ir.events import Loop, Op
from kernlint.analyzer.ascend.ir.objects import Ref
from kernlint.analyzer.cpp.types import is_element_size, size_of
from kernlint.analyzer.symbolic.normal_form import Atom, polynomial_of
from kernlint.analyzer.symbolic.polynomials import Polynomial

SCALAR_ACCESSES = (OpKind.GET_VALUE, OpKind.SET_VALUE)
_MOST_STRIDED = 3
"""Each needs a buffer and several calls of its own. With more, the loop around them is the one to rewrite."""


def address_of(op: Op) -> Ref:
    return (op.writes or op.reads)[0]


def first_offset(op: Op, loop: Loop) -> Polynomial[Atom]:
    """In bytes, in the loop's first pass."""
    return polynomial_of(address_of(op).offset).without(lambda atom: atom.value is loop.iteration)


def is_consecutive(op: Op, loop: Loop) -> bool:
    ref = address_of(op)
    return loop.stride(ref.offset) == polynomial_of(size_of(ref.element))


def is_on_a_block(offset: Polynomial[Atom]) -> bool:
    """An element of a type that is not known is taken to have 4 bytes."""
    sized = offset.substituted(
        lambda each: Polynomial.number(4) if is_element_size(each.value) else Polynomial.of(each)
    )
    return sized.is_multiple_of(BLOCK_BYTES)


def streams_of(loop: Loop) -> list[Op]:
    """The accesses that move on evenly, in a way that calls can. Empty unless every other one reads a fixed element."""
    found = []
    for op in loop.ops(*SCALAR_ACCESSES):
        ref = address_of(op)
        if ref.element.size != 8 and ref.memory.space and (is_consecutive(op, loop) or _has_a_stride(op, loop)):
            found.append(op)
        elif loop.stride(ref.offset) != 0 or op.writes:
            return []
    strided = {(address_of(op).memory, first_offset(op, loop)) for op in found if not is_consecutive(op, loop)}
    if len(strided) > _MOST_STRIDED:
        return []
    if any(_starts_off_a_block(op, loop) and not _can_be_gathered(op) for op in found):
        return []
    for store, other in permutations(found, 2):
        is_same = store.writes and address_of(store).memory is address_of(other).memory
        distance = (first_offset(store, loop) - first_offset(other, loop)).constant if is_same else None
        if distance and abs(distance) < BLOCK_BYTES:
            return []
    return found


def _has_a_stride(op: Op, loop: Loop) -> bool:
    """A copy takes any step forward through GM. In UB, slots that are summed or fill a block hold a few results."""
    ref, counter = address_of(op), loop.counter
    stride = loop.stride(ref.offset)
    if stride is None or stride == 0 or counter is None or counter.step is None or not counter.step.is_exactly(1):
        return False
    if ref.memory.space == "gm":
        return ref.element.size != 1 and min(stride.terms.values()) > 0
    return _can_be_gathered(op) and bool(loop.ops(OpKind.SET_VALUE)) and not is_on_a_block(stride)


def _can_be_gathered(op: Op) -> bool:
    return not op.writes and address_of(op).memory.space == "ubuf" and address_of(op).element.size != 1


def _starts_off_a_block(op: Op, loop: Loop) -> bool:
    """Both in its first pass and, in a loop that starts from a number such as 1, where the counter would be 0."""
    ref, offset = address_of(op), first_offset(op, loop)
    start = loop.counter.args[0].integer if loop.counter else None
    from_zero = offset - polynomial_of(size_of(ref.element)) * (start or 0)
    return ref.memory.space == "ubuf" and all(each.constant_term % BLOCK_BYTES for each in (offset, from_zero))
