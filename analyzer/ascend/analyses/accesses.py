"""Lists the memory that an operation reads and writes, and decides whether two accesses overlap."""

from __future__ import annotations

from typing import NamedTuple

from kernlint.analyzer.ascend.api import CUBE_SPACES, OpKind, Trait
from kernlint.analyzer.ascend.api.cube_calls import CUBE_QUEUE_PIPES
from kernlint.analyzer.ascend.ir.events import Op
from kernlint.analyzer.ascend.ir.objects import Memory, Object, Ref
from kernlint.analyzer.cpp.types import size_of
from kernlint.analyzer.hardware import ROUTES, Pipe
from kernlint.analyzer.symbolic.normal_form import Atom, polynomial_of
from kernlint.analyzer.symbolic.opcodes import Opcode
from kernlint.analyzer.symbolic.overflow import equal
from kernlint.analyzer.symbolic.polynomials import Polynomial
from kernlint.analyzer.symbolic.values import Value

QUEUE_PIPES: dict[tuple[str, ...], tuple[str, str]] = {
    positions: (route.producer, route.consumer)
    for route in ROUTES
    for positions in ((route.source, route.destination), (route.queue,))
}
QUEUE_PIPES |= {(position,): pipes for position, pipes in CUBE_QUEUE_PIPES.items()}


class Access(NamedTuple):
    op: Op
    ref: Ref
    pipe: Pipe
    writes: bool


def may_block_scalar_pipe(op: Op) -> bool:
    """Whether a call is a routine that, on some chip, makes the scalar pipe wait for its vector work."""
    return op.kind is OpKind.COMPUTE and not op.has(Trait.VECTOR_ONLY)


def resolved(ref: Ref) -> Ref:
    """If a tensor is set on only one path, the tensor of that path: wherever it is used, that path must have run."""
    owned = [each for each in ref.memory.alternatives if each.owner is not None]
    if len(owned) != 1:
        return ref
    offset, alternatives = ref.offset, ref.memory.alternatives
    if offset.op is Opcode.SELECT and len(alternatives) == 2:
        offset = offset.args[1 + alternatives.index(owned[0])]
    return Ref(owned[0], offset, ref.element)


def queue_pipes(op: Op) -> tuple[str, str] | None:
    """The producing and the consuming pipe of a queue call; None for positions that are not modelled."""
    assert isinstance(op.receiver, Object)
    stated = tuple(op.modes[:2]) if op.kind in (OpKind.ENQUEUE, OpKind.DEQUEUE) and len(op.modes) > 1 else ()
    return QUEUE_PIPES.get(stated or op.receiver.positions)


def accesses_of(op: Op) -> list[Access] | None:
    """The reads and writes of an operation that matter to the race check. None if it may do anything."""
    call = op.api
    if op.kind is OpKind.MATMUL:
        is_a_setting = Trait.RUNS_MATMUL not in call.traits and all(ref.memory.space == "gm" for ref in op.reads)
        return [] if is_a_setting else None
    if op.kind is OpKind.CUBE:
        return _on_a_cube_core(op)
    if op.pipe is None or (op.kind is OpKind.COMPUTE and call.pipe is not Pipe.V):
        return None
    is_local_copy = op.kind is OpKind.COMPUTE and Trait.COPIES in call.traits
    if is_local_copy and any(ref.memory.owner is None for ref in op.reads + op.writes):
        return None  # Tensors of unknown position may lie in L1, which other pipes serve.
    touched = [(ref, False) for ref in op.reads] + [(ref, True) for ref in op.writes]
    return [
        Access(op, resolved(ref) if ref.memory.alternatives else ref, op.pipe, writes)
        for ref, writes in touched
        if _is_one_buffer(ref.memory) and (ref.memory.space == "ubuf" or (writes and op.kind is OpKind.STORE))
    ]


def _on_a_cube_core(op: Op) -> list[Access] | None:
    """UB belongs to another core, which no event reaches. A tensor of unknown position is taken to lie there."""
    if op.has(Trait.FILLS) and op.pipe is Pipe.MTE2:  # It fills L1.
        return [Access(op, ref, op.pipe, True) for ref in op.writes]
    touched = [(resolved(ref), ref in op.writes) for ref in op.reads + op.writes if ref.memory.space != "gm"]
    is_placed = len(op.reads) + len(op.writes) >= len(op.api.operands[:2])
    if op.pipe is None or not is_placed or any(ref.memory.space not in CUBE_SPACES for ref, _ in touched):
        return None
    if op.pipe == "FIX":  # The vendor's table of events has none from the loads that fill L1 to this pipe.
        touched = [(ref, writes) for ref, writes in touched if writes or ref.memory.space != "cbuf"]
    return [Access(op, ref, op.pipe, writes) for ref, writes in touched if _is_one_buffer(ref.memory)]


def _is_one_buffer(memory: Memory) -> bool:
    """False for an element that a run-time index picks from an array of buffers, since it may be any of them."""
    return not memory.name.endswith("[?]")


def overlap(first: Access, second: Access) -> bool:
    """Whether two accesses to one buffer meet, at least in the first pass of the loops that move them."""
    if first.ref.offset is second.ref.offset:
        return True
    if first.ref.memory.space == "gm":
        # Stores to GM that start at different places all but always follow on from each other.
        return first.ref.offset.traits == second.ref.offset.traits and equal(first.ref.offset, second.ref.offset)
    gap = polynomial_of(second.ref.offset) - polynomial_of(first.ref.offset)
    if first.ref.offset.traits or second.ref.offset.traits:
        shared = set(first.op.loops) & set(second.op.loops)
        for access in (first, second):
            gap = _at_its_start(gap, access, {loop.iteration for loop in access.op.loops if loop not in shared})
    distance = gap.constant
    if distance is None:
        return _reaches(first, gap) or _reaches(second, gap * -1)
    return abs(distance) < _least_bytes(first if distance >= 0 else second)


def _reaches(access: Access, gap: Polynomial[Atom]) -> bool:
    """Whether its length exceeds a distance term by term, as that of a copy of `2 * n` elements exceeds `n`."""
    op = access.op
    if op.copy is not None and op.copy.rows.is_exactly(1):
        length = polynomial_of(op.copy.row_bytes)
    elif (count := op.element_count) is not None and op.has(Trait.FILLS):
        length = polynomial_of(count) * polynomial_of(size_of(access.ref.element))
    else:
        return False
    return length != gap and all(factor > 0 for each in (gap, length - gap) for factor in each.terms.values())


def _at_its_start(offset: Polynomial[Atom], access: Access, iterations: set[Value]) -> Polynomial[Atom]:
    """An offset in the first pass of some loops. An index that the scalar unit read from data is taken as 0."""

    def starts_from_zero(atom: Atom) -> bool:
        return atom.value in iterations or (access.pipe is Pipe.S and atom.value.is_loaded)

    return offset.without(starts_from_zero)


def _least_bytes(access: Access) -> int:
    op = access.op
    if op.copy is not None:
        return op.copy.row_bytes.integer or 1
    count = op.element_count
    if count is not None and count.integer:
        return count.integer * (access.ref.element.size or 1)
    return 1
