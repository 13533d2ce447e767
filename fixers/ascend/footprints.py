"""The bytes of UB that an operation reads or writes."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from kernlint.analyzer.ascend.api import BLOCK_BYTES, OpKind, Role, Trait
from kernlint.analyzer.ascend.ir.events import Op
from kernlint.analyzer.ascend.ir.objects import Ref
from kernlint.analyzer.cpp.types import size_of
from kernlint.analyzer.symbolic.arithmetic import CPP
from kernlint.analyzer.symbolic.opcodes import Opcode
from kernlint.analyzer.symbolic.overflow import equal
from kernlint.analyzer.symbolic.scalars import BOOL
from kernlint.analyzer.symbolic.solver import Term, Terms, all_of, choice
from kernlint.analyzer.symbolic.values import Value, constant
from kernlint.fixers.ascend.proving.overlap import Bytes
from kernlint.fixers.ascend.proving.scene import Scene

Access = tuple[Op, Ref]


def updates(op: Op, written: Ref) -> bool:
    """Whether it leaves some of what was there, or only changes what it has read there."""
    if op.has(Trait.SCATTERS):
        return True
    if (region := op.vector_region) is not None:
        return any(ref.memory is written.memory for each in region.ops() if each.order < op.order for ref in each.reads)
    return any(ref.memory is written.memory and equal(ref.offset, written.offset) for ref in op.inputs)


def count_of(op: Op) -> Value | None:
    """The elements that an operation works on, if they lie in one piece."""
    if op.copy is not None:
        elements = op.copy.count or CPP.binary(Opcode.DIV, op.copy.row_bytes, size_of(op.copy.ub.element))
        return elements if op.copy.rows.is_exactly(1) else None
    roles = op.api.operands
    if op.kind is OpKind.COMPUTE and roles[-1:] == (Role.COUNT,) and len(op.args) == len(roles):
        return op.args[-1] if isinstance(op.args[-1], Value) else None
    scalars = (arg for arg in op.args if isinstance(arg, Value) and arg.bare.op is not Opcode.SYMBOL)
    integers = [each for each in scalars if not each.is_float and each.type is not BOOL]
    is_short = op.kind is OpKind.COMPUTE and len(integers) == 1 and all(isinstance(arg, Value | Ref) for arg in op.args)
    is_count = Role.COUNT in roles or op.has(Trait.SMALL_SCRATCH) or op.has(Trait.COPIES)  # A sort counts repeats.
    return op.element_count or (integers[0] if is_short and is_count else None)


def is_gathered(access: Access) -> bool:
    """Whether a table of offsets says which of its elements are read."""
    op, ref = access
    return op.has(Trait.GATHERS) and bool(op.reads) and ref is op.reads[0]


def length_of(access: Access) -> Value | None:
    op, ref = access
    if op.copy is not None:
        return op.copy.row_bytes if op.copy.rows.is_exactly(1) else None
    if op.kind in (OpKind.GET_VALUE, OpKind.SET_VALUE):
        return size_of(ref.element)
    count = None if is_gathered(access) or (op.has(Trait.REDUCES) and ref in op.writes) else count_of(op)
    if count and op.has(Trait.WRITES_BITS) and ref in op.writes:
        return CPP.binary(Opcode.DIV, count, constant(8))
    return count and CPP.binary(Opcode.MUL, count, size_of(ref.element))


def is_measured(write: Access, read: Op) -> bool:
    """One in a loop of its own reaches further than its arguments say."""
    return length_of(write) is not None and all(map(read.is_inside, write[0].loops))


def covers(outer: Access, inner: Access, scene: Scene) -> Term:
    terms, long, short = scene.problem.terms, length_of(outer), length_of(inner)
    if long is None or short is None:
        return scene.never()
    start, first = terms.offset(outer[1].offset), terms.offset(inner[1].offset)
    return all_of(start <= first, first + terms.offset(short) <= start + terms.offset(long))


def written_up_to(
    start: Term, writes: Sequence[Access], read: Op, scene: Scene, measure: Callable[[Access], Value | None] = length_of
) -> Term:
    """How far some writes reach from `start`, one after the other."""
    terms, end = scene.problem.terms, start
    for op, ref in sorted(writes, key=lambda each: not each[1].offset.is_exactly(0)):
        length = measure((op, ref))
        assert length is not None
        first = terms.offset(ref.offset)
        stop = first + terms.offset(length)
        if op.copy is not None and op.copy.padding:
            stop += -terms.offset(length) % BLOCK_BYTES  # The copy fills its last block.
        end = choice(all_of(scene.surely_runs(op, read), first <= end, stop > end), stop, end)
    return end


def written_from(read: Access, writes: Sequence[Access], scene: Scene) -> Term:
    """How many bytes the writes have filled, from where a read starts."""
    start = scene.problem.terms.offset(read[1].offset)
    return written_up_to(start, writes, read[0], scene) - start


def lie_apart(one: Access, ones: Terms, other: Access, others: Terms, scene: Scene) -> Term:
    """In one buffer. Each access comes with the moment at which it runs."""
    long, short = length_of(one), length_of(other)
    if long is None or short is None:
        return scene.never()
    first = Bytes(ones.offset(one[1].offset), ones.offset(long))
    return first.is_apart_from(Bytes(others.offset(other[1].offset), others.offset(short)))
