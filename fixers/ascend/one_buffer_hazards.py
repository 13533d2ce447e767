"""Finds code that is right only while a queue has one buffer."""

from __future__ import annotations

from collections.abc import Iterator
from typing import cast

from kernlint.analyzer.ascend.analyses.streams import Stream
from kernlint.analyzer.ascend.api import OpKind
from kernlint.analyzer.ascend.ir.buffers import Queue, exclusive
from kernlint.analyzer.ascend.ir.events import Op
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.ascend.ir.objects import Memory, Object, Ref
from kernlint.analyzer.symbolic.opcodes import Opcode
from kernlint.analyzer.symbolic.values import Value
from kernlint.fixers.ascend.buffer_reuse import handles, unordered_across, unordered_reuse
from kernlint.fixers.ascend.fresh_contents import BufferUse
from kernlint.fixers.ascend.proving.prover import Obligation


def reliance_on_one_buffer(stream: Stream) -> str | None:
    """Why more buffers could change what the kernel does; None if nothing says so."""
    return _first(stream.kernel, (Stream, stream.allocation), _reliances(stream))


def _reliances(stream: Stream) -> Iterator[str]:
    kernel = stream.kernel
    yield from _fixed_layout(stream)
    yield from _same_buffer_expected(stream)
    for refill in (stream.refill, *stream.queue.ops_of(OpKind.ALLOC)):
        loops = [loop for loop in refill.loops if loop.may_repeat and not stream.allocation.op.is_inside(loop)]
        if loops and (reason := _first(kernel, (Stream, loops[-1]), unordered_reuse(kernel, loops[-1]))):
            yield reason
    yield from unordered_across(kernel, stream.queue.ops_of(OpKind.ALLOC))


def _first(kernel: Kernel, key: object, reasons: Iterator[str]) -> str | None:
    """Each choice of queues asks again, and so does each queue of a loop."""
    if key not in kernel.answers:
        kernel.answers[key] = next(reasons, None)
    return cast("str | None", kernel.answers[key])


def buffers_are_interchangeable(queue: Queue) -> Iterator[Obligation]:
    for refill in queue.ops_of(OpKind.ALLOC):
        yield from BufferUse(queue.object, refill, _lifetime(queue, refill), queue.ops).obligations()


def has_configuration(queue: Object) -> bool:
    """Whether a queue's type ends in a `TQueConfig`."""
    configuration = queue.type.args[len(queue.positions) + 1 :]
    return any(not (isinstance(arg, Value) and arg.is_exactly(0)) for arg in configuration)


def _fixed_layout(stream: Stream) -> Iterator[str]:
    queue = stream.queue.object
    if has_configuration(queue):
        yield f"`{stream.name}` has a `TQueConfig`, which may fix its number of buffers"
    if not queue.is_tracked:
        yield f"`{stream.name}` is used by code that cannot be followed"


def _same_buffer_expected(stream: Stream) -> Iterator[str]:
    queue, name = stream.queue, stream.name
    for op in queue.ops_of(OpKind.ENQUEUE, OpKind.FREE):
        tensor = op.args[0] if op.args else None
        # A tensor that is allocated under a condition is otherwise unset, and so has no owner.
        owners = {each.owner for each in tensor.memory.candidates} - {None} if isinstance(tensor, Ref) else set()
        if owners != {queue.object}:
            yield f"line {op.span.line} gives `{name}` a tensor that cannot be traced to it"
    for free in queue.ops_of(OpKind.FREE):
        freed = handles(free, queue.ops_of(OpKind.ALLOC))
        for op in queue.ops:
            if op.order > free.order and set(free.guards) <= set(op.guards) and _touches(op.reads + op.writes, freed):
                yield f"line {op.span.line} uses a tensor of `{name}` after it was freed, so expects the same one back"
    for refill in queue.ops_of(OpKind.ALLOC):
        yield from _inherited_contents(stream, refill)
    for op in stream.loop.ops():
        if any(_is_kept_from_earlier(ref, stream) for ref in op.reads + op.writes):
            yield f"line {op.span.line} uses a tensor of `{name}` from an earlier pass, so expects the same one back"


def _is_kept_from_earlier(ref: Ref, stream: Stream) -> bool:
    loop = stream.loop
    # A variable's own value is that at the end of the trace, which an early return may have put back.
    held = [(cell.name, cell.value.memory) for cell in loop.carried if isinstance(cell.value, Ref)]
    held += ((top.name, last) for top, (_, last) in loop.carried_memories.items())
    names = {name for name, memory in held if any(each.owner is stream.queue.object for each in memory.candidates)}
    names &= {each.name for each in ref.memory.candidates if each.owner is None}
    kept = {carried for cell, carried in loop.carried.items() if cell.name in names}
    parts = list(ref.offset.walk()) if kept else []
    # What is assigned under a condition that never changes is assigned in every pass, or never used.
    settled = {
        arm for each in parts if each.op is Opcode.SELECT and not loop.changes(each.args[0]) for arm in each.args
    }
    return not (kept - settled).isdisjoint(parts)


def _lifetime(queue: Queue, refill: Op) -> list[Op]:
    """The queue's operations from one `AllocTensor` to the next."""
    ops: list[Op] = []
    for op in queue.ops:
        if op.order > refill.order and not exclusive(op, refill):
            if op.kind is OpKind.ALLOC:
                break
            ops.append(op)
    return ops


def _touches(refs: tuple[Ref, ...], memories: set[Memory]) -> bool:
    return any(ref.memory in memories for ref in refs)


def _inherited_contents(stream: Stream, refill: Op) -> Iterator[str]:
    def own(refs: tuple[Ref, ...]) -> bool:
        return any(each.owner is stream.queue.object for ref in refs for each in ref.memory.candidates)

    ops, name = _lifetime(stream.queue, refill), stream.name
    writes, reads = [op for op in ops if own(op.writes)], [op for op in ops if own(op.inputs)]
    if writes and not reads and not any(op.kind is OpKind.ENQUEUE for op in ops):
        yield f"line {writes[0].span.line} fills a buffer of `{name}` that is then freed, for later passes to inherit"
    if reads and not any(write.order < reads[0].order for write in writes):
        yield f"line {reads[0].span.line} reads what an earlier pass left in `{name}`"
