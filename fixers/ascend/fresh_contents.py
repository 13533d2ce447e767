"""The obligation that no pass relies on what an earlier one left in a buffer."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial

from kernlint.analyzer.ascend.api import BLOCK_BYTES, OpKind, Role, Trait
from kernlint.analyzer.ascend.ir.buffers import exclusive
from kernlint.analyzer.ascend.ir.events import Jump, Loop, Op
from kernlint.analyzer.ascend.ir.objects import Memory, Object, Ref
from kernlint.analyzer.cpp.types import size_of
from kernlint.analyzer.symbolic.arithmetic import CPP
from kernlint.analyzer.symbolic.opcodes import Opcode
from kernlint.analyzer.symbolic.solver import Term, all_of, any_of, choice
from kernlint.analyzer.symbolic.values import Value
from kernlint.fixers.ascend.proving.prover import Obligation
from kernlint.fixers.ascend.proving.scene import Scene

Access = tuple[Op, Ref]


def contents_are_fresh(buffer: Object, refill: Op, ops: Sequence[Op], others: Sequence[Op]) -> Iterator[Obligation]:
    """`ops` are the uses of the tensor that `refill` takes from a queue, and `others` all uses of the queue."""
    loops = refill.loops

    def own(refs: Sequence[Ref]) -> list[Ref]:
        return [ref for ref in refs if any(each.owner is buffer for each in ref.memory.candidates)]

    writes = [(op, ref) for op in ops for ref in own(op.writes) if not _updates(op, ref)]
    reads = [(op, ref) for op in ops for ref in own(inputs_of(op))]
    for write in writes:
        op, ref = write
        later = [read for read in reads if read[0].order > op.order]
        is_moving = any(loop.changes(ref.offset) for loop in loops)
        for read in (each for each in later if is_moving or _is_skipped_at_times(op, refill, each[0])):
            earlier = [each for each in writes if each[0].order < read[0].order]
            claim = f"line {read[0].span.line} needs nothing that line {op.span.line} left in `{buffer.name}` earlier"
            yield Obligation(claim, (op, read[0]), partial(_is_rewritten, refill, write, read, earlier, is_moving))
        if _length(write) is not None or op.copy is not None:
            yield from _tail_is_unused(
                buffer, write, writes, [each for each in later if not exclusive(each[0], op)], loops
            )
    written = {op.node for op, _ in writes}
    for op in (each for each in others if each.has(Trait.FILLS) or each.kind is OpKind.SET_VALUE):
        is_inherited = op.node not in written and not exclusive(op, refill) and op not in ops and own(op.writes)
        for read in reads if is_inherited and (op.order < refill.order or op.loops) else ():
            earlier = [each for each in writes if each[0].order < read[0].order]
            claim = f"line {read[0].span.line} needs nothing that line {op.span.line} left in `{buffer.name}` earlier"
            yield Obligation(
                claim, (op, read[0]), partial(_is_rewritten, refill, (op, op.writes[0]), read, earlier, True)
            )


def inputs_of(op: Op) -> tuple[Ref, ...]:
    """What an operation reads, without its scratch tensor, which follows the sources."""
    roles = op.api.operands
    return op.reads[: roles.count(Role.SOURCE)] if Role.SCRATCH in roles else op.reads


def _updates(op: Op, written: Ref) -> bool:
    """Whether it only changes what it has read there."""
    region = op.vector_region
    readers = [each for each in region.ops() if each.order < op.order] if region else [op]
    return any(ref.memory is written.memory for each in readers for ref in inputs_of(each))


def _is_skipped_at_times(write: Op, refill: Op, read: Op) -> bool:
    """Whether some passes may take the tensor and read it without the write."""
    loops = refill.loops
    jumps = (each for each in loops[0].walk() if isinstance(each, Jump)) if loops else ()
    earlier = (each for each in jumps if refill.order < each.order < write.order)
    skips = [
        each for each in earlier if each.target and write.is_inside(each.target) and not read.is_inside(each.target)
    ]
    arms = {arm for event in (write, *skips) for arm in event.guards}.difference(refill.guards, read.guards)
    inner = (each for each in write.loops if each not in loops and not read.is_inside(each))
    controls = [*(arm.condition for arm in arms), *(each.trips or each.condition for each in inner)]
    return any(control is not None and loop.changes(control) for control in controls for loop in loops)


def _is_whole(op: Op, loops: Sequence[Loop]) -> bool:
    """Whether it works on as many elements in every pass."""
    sizes = [op.copy.rows, op.copy.row_bytes] if op.copy else [arg for arg in op.args if isinstance(arg, Value)]
    return not any(loop.changes(size) for size in sizes for loop in loops)


def _length(access: Access) -> Value | None:
    op, ref = access
    if op.copy is not None:
        return op.copy.row_bytes if op.copy.rows.is_exactly(1) else None
    if op.kind in (OpKind.GET_VALUE, OpKind.SET_VALUE):
        return size_of(ref.element)
    return op.element_count and CPP.binary(Opcode.MUL, op.element_count, size_of(ref.element))


def _is_rewritten(
    refill: Op, write: Access, read: Access, others: Sequence[Access], is_moving: bool, scene: Scene
) -> Term:
    """The write, its twin in another arm, or one that covers it, has run in this pass."""
    terms = scene.at(read[0])
    scene.at(refill)

    def covers(outer: Access, inner: Access) -> Term:
        long, short = _length(outer), _length(inner)
        if long is None or short is None:
            return scene.never()
        start, first = terms.offset(outer[1].offset), terms.offset(inner[1].offset)
        return all_of(start <= first, first + terms.offset(short) <= start + terms.offset(long))

    sizes = [read[0].copy.rows, read[0].copy.row_bytes] if read[0].copy else [_length(read)]
    ways = [terms.offset(size) <= 0 for size in sizes if size is not None]
    for other in others:
        is_twin = other is write or exclusive(other[0], write[0])
        is_alike = terms.offset(other[1].offset) == terms.offset(write[1].offset)
        enough = [covers(other, read), *([covers(other, write), *[is_alike] * is_twin] * (not is_moving))]
        ways.append(all_of(scene.surely_runs(other[0], read[0]), any_of(*enough)))
    return any_of(scene.never(), *ways)


def _tail_is_unused(
    buffer: Object, write: Access, writes: list[Access], reads: list[Access], loops: Sequence[Loop]
) -> Iterator[Obligation]:
    """After a short write, the end of a tile still holds an earlier one. That may be computed on, but not used."""
    if _is_whole(write[0], loops):
        return
    work = [op for op in loops[0].ops(OpKind.COMPUTE, OpKind.STORE) if _is_whole(op, loops)]
    if (first := next((read for read in reads if read[0] in work), None)) is None:
        return
    earlier = [each for each in writes if each[0].order < first[0].order]
    stale: set[Object | Memory] = {buffer}
    for op in work[work.index(first[0]) :]:
        if stale.isdisjoint(map(_holder, op.reads)):
            continue
        if op.kind is OpKind.STORE or op.has(Trait.REDUCES) or _accumulates(op, loops[0]):
            claim = f"line {op.span.line} does not use the end of `{buffer.name}` when a pass fills only part of it"
            yield Obligation(claim, (write[0], op), partial(_is_filled, first, earlier))
        stale.update(map(_holder, op.writes))


def _holder(ref: Ref) -> Object | Memory:
    return ref.memory.owner or ref.memory


def _accumulates(op: Op, loop: Loop) -> bool:
    """Whether it updates a tensor that an earlier pass wrote."""
    target = _holder(op.writes[0])
    written = (_holder(ref) for each in loop.ops() if each.order < op.order for ref in each.writes)
    return target in map(_holder, op.reads) and target not in written


def _is_filled(read: Access, writes: Sequence[Access], scene: Scene) -> Term:
    """Whether some of the writes, one after the other, cover the read."""
    terms, needed = scene.at(read[0]), _length(read)
    if needed is None:
        return scene.never()
    end = terms.offset(read[1].offset)
    goal = end + terms.offset(needed)
    for op, ref in sorted(writes, key=lambda each: not each[1].offset.is_exactly(0)):
        if (length := _length((op, ref))) is not None:
            start = terms.offset(ref.offset)
            stop = start + terms.offset(length)
            if op.copy is not None and op.copy.padding:
                stop += -terms.offset(length) % BLOCK_BYTES  # The copy fills its last block.
            end = choice(all_of(scene.surely_runs(op, read[0]), start <= end, stop > end), stop, end)
    return end >= goal
