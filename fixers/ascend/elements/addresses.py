"""Where a loop's scalar accesses lie: their alignment, their extent, and whether two of them are apart."""

from __future__ import annotations

from collections.abc import Sequence

from kernlint.analyzer.ascend.analyses.element_streams import address_of, first_offset
from kernlint.analyzer.ascend.api import BLOCK_BYTES
from kernlint.analyzer.ascend.ir.events import Event, Loop, Op
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.ascend.ir.objects import Memory
from kernlint.analyzer.cpp.types import is_element_size, size_of
from kernlint.analyzer.symbolic.normal_form import Atom, polynomial_of
from kernlint.analyzer.symbolic.polynomials import Polynomial
from kernlint.analyzer.symbolic.solver import Term
from kernlint.analyzer.symbolic.values import Carried, Value
from kernlint.fixers.ascend.proving.overlap import Bytes, GmAccesses
from kernlint.fixers.ascend.proving.prover import Obligation
from kernlint.fixers.ascend.proving.scene import Scene


def starts_on_a_block(memory: Memory, kernel: Kernel) -> bool:
    """A parameter of a function that nothing calls may start anywhere."""
    return all(each.owner is not None or each.is_placed or each.is_unset for each in kernel.origins(memory))


def is_whole_blocks(offset: Polynomial[Atom], kernel: Kernel, assumed: set[Value]) -> bool:
    """By induction over the passes, for the offsets of tensors that a loop swaps."""
    following = {carried: last for loop in kernel.loops for carried, last in loop.following.items()}
    swapped = {atom.value for atom in offset.atoms() if atom.value in following}
    if offset.is_multiple_of(BLOCK_BYTES):
        return True
    for each in swapped - assumed:
        assumed.add(each)
        assert isinstance(each, Carried)
        if not all(is_whole_blocks(polynomial_of(end), kernel, assumed) for end in (each.args[0], following[each])):
            return False
    return offset.without(lambda atom: atom.value in swapped).is_multiple_of(BLOCK_BYTES)


def fixed_part(op: Op, loop: Loop, skipped: int) -> Polynomial[Atom]:
    """Of the first offset, the terms that no argument or field has a part in."""
    passes = {each.iteration for each in loop.loops}
    offset = first_offset(op, loop) + polynomial_of(size_of(address_of(op).element)) * skipped
    return offset.without(lambda atom: atom.value not in passes and not is_element_size(atom.value))


def in_a_pass(loop: Loop) -> Event:
    top = Event(loop.node)
    top.parent = loop
    return top


def bytes_touched(op: Op, loop: Loop, scene: Scene, skipped: int) -> Bytes:
    """All that an access touches in the loop, whatever conditions it is under."""
    ref, terms = address_of(op), scene.at(in_a_pass(loop))
    scene.problem.assume(terms.number(loop.iteration) == 0)
    count = terms.number(loop.trips) if loop.trips else scene.problem.unknown()
    size = terms.number(size_of(ref.element))
    return Bytes(terms.offset(ref.offset) + skipped * size, (count - skipped) * size)


def apart(claim: str, first: Op, second: Op, loop: Loop, kernel: Kernel, *, across: bool) -> Sequence[Obligation]:
    one, other = address_of(first), address_of(second)
    if one.memory.space != other.memory.space:
        return []
    if one.memory.space == "gm":
        return list(filter(None, [GmAccesses(kernel).apart(claim, first, second, loop if across else None)]))
    pairs = [(a, b) for a in one.memory.candidates for b in other.memory.candidates if not _are_two_buffers(a, b)]

    def goal(scene: Scene) -> Term:
        top = in_a_pass(loop)
        now = scene.at(top)
        later = scene.in_later_pass(loop, top) if across else now
        sizes = (op.copy.row_bytes if op.copy else size_of(address_of(op).element) for op in (first, second))
        touched = (Bytes(t.offset(r.offset), t.number(next(sizes))) for t, r in ((now, one), (later, other)))
        if {*first.guards, *second.guards} <= set(loop.guards):
            # Past the end of its tensor, the original is wrong.
            ends = ((t, r, r.memory.end) for t, r in ((now, one), (later, other)))
            scene.problem.assume(*(t.offset(r.offset) < t.offset(end) for t, r, end in ends if end is not None))
        return Bytes.is_apart_from(*touched)

    if any(a is not b and not (a.is_placed and b.is_placed) for a, b in pairs):
        return [Obligation(claim, (first, second), Scene.never)]
    return [Obligation(claim, (first, second), goal)] if pairs else []


def _are_two_buffers(one: Memory, other: Memory) -> bool:
    if one is not other and (one.is_unset or other.is_unset):
        return True
    if one is other or one.owner is None or other.owner is None:
        return False
    if one.owner is other.owner:
        return one.origin is other.origin and one.origin is not None
    is_pooled = not (one.owner.is_tracked and other.owner.is_tracked) and one.name == other.name
    return not is_pooled and not one.name.endswith("[?]") and not other.name.endswith("[?]")
