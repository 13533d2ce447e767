"""What must hold where code outside the loop uses the row's buffer too. That code stays as it is."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise

from kernlint.analyzer.ascend.analyses.row_copies import RowCopy
from kernlint.analyzer.ascend.api import OPAQUE_KINDS, OpKind, Returns, call_named
from kernlint.analyzer.ascend.ir.buffers import exclusive
from kernlint.analyzer.ascend.ir.events import Call, Jump, Loop, Op
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.ascend.ir.objects import Object, Ref
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.symbolic.solver import Term
from kernlint.fixers.ascend.batching.extents import extent_of
from kernlint.fixers.ascend.batching.row_buffer import RowBuffer
from kernlint.fixers.ascend.buffer_reuse import lies_between
from kernlint.fixers.ascend.footprints import Access, written_up_to
from kernlint.fixers.ascend.proving.prover import Obligation
from kernlint.fixers.ascend.proving.scene import Scene
from kernlint.fixers.ascend.waiting import runs_with
from kernlint.fixers.registry import Refusal


def check_other_uses(row_buffer: RowBuffer) -> None:
    kernel, name = row_buffer.found.kernel, row_buffer.buffer.name
    for op in kernel.ops():
        given = (each for each in (op.receiver, *op.args) if isinstance(each, Ref) and row_buffer.owns(each))
        is_seen = op.reads or op.writes or op.receiver is row_buffer.buffer
        if any(given) and (op.kind in OPAQUE_KINDS or not is_seen):
            raise Refusal(f"`{op.name}` on line {op.span.line} is given `{name}`, and may do anything with it")
    row_buffer.check_size_is_unused([op for op in kernel.ops() if any(map(row_buffer.owns, op.reads + op.writes))])
    _check_queue_is_empty(row_buffer)
    for op in row_buffer.accesses:
        if not _takes_the_pass_tensor(op, row_buffer):
            raise Refusal(f"line {op.span.line} may use a tensor that was taken from `{name}` outside the loop")


def nothing_is_inherited(found: RowCopy, copy: Op, kernel: Kernel) -> Iterator[Obligation]:
    """The loop now leaves other bytes in the buffer, and only its first row sees what was there before."""
    loop = next(each for each in copy.loops if each.span == found.loop.span)
    buffer = copy.copy.ub.memory.owner if copy.copy else None
    assert buffer is not None
    writes = [(op, ref) for op in kernel.ops() for ref in op.writes if _is_from(ref, buffer)]
    refills = [op for op in kernel.ops(OpKind.ALLOC) if op.receiver is buffer]
    is_filled_before = any(not op.is_inside(loop) and _may_precede(op, loop) for op, _ in writes)
    reads = [(op, ref) for op in kernel.ops() for ref in op.inputs if _is_from(ref, buffer)]
    for op, ref in reads:
        if is_filled_before if op.is_inside(loop) else _may_precede(loop, op):
            around = copy.loops if op.is_inside(loop) else [each for each in loop.loops if op.is_inside(each)]
            since = [
                (write, place)
                for write, place in writes
                if write.order < op.order and all(map(write.is_inside, around)) and not exclusive(write, op)
                if op.is_inside(loop) or not (write.order < loop.order < op.order or write.is_inside(loop))
                if not lies_between(refills, write, op) and extent_of((write, place)) is not None
            ]
            claim = f"line {op.span.line} reads only what was written to `{buffer.name}` for it"
            yield Obligation(claim, (op,), partial(_is_covered, (op, ref), since))


def _is_covered(read: Access, writes: Sequence[Access], scene: Scene) -> Term:
    (op, ref), extent = read, extent_of(read)
    if extent is None:
        return scene.never()
    terms = scene.at(op)
    start, whole = terms.offset(ref.offset), [each for each in writes if all(map(op.is_inside, each[0].loops))]
    return written_up_to(start, whole, op, scene, extent_of) >= start + terms.offset(extent)


def _is_from(ref: Ref, buffer: Object) -> bool:
    return any(each.owner is buffer for each in ref.memory.candidates)


def _may_precede(first: Op | Loop, second: Op | Loop) -> bool:
    in_one_pass = first.order < second.order and not exclusive(first, second)
    return in_one_pass or any(map(second.is_inside, first.loops))


def _check_queue_is_empty(row_buffer: RowBuffer) -> None:
    """A tensor that waits in the queue when the loop starts would be taken for its first row."""
    found, buffer = row_buffer.found, row_buffer.buffer
    turns = [op for op in found.kernel.ops(OpKind.ALLOC, OpKind.FREE) if op.receiver is buffer]
    if second := next((op for last, op in pairwise(turns) if last.kind is op.kind is OpKind.ALLOC), None):
        raise Refusal(f"line {second.span.line} may take a tensor from `{buffer.name}` while another is held")
    calls = [op for op in row_buffer.other_calls if op.kind in (OpKind.ENQUEUE, OpKind.DEQUEUE)]
    earlier = [op for op in calls if _may_precede(op, found.loop)]
    jumps = [each for each in found.kernel.events if isinstance(each, Jump)]
    for at in range(0, len(earlier), 2):
        put, got = earlier[at], earlier[min(at + 1, len(earlier) - 1)]
        is_pair = (put.kind, got.kind) == (OpKind.ENQUEUE, OpKind.DEQUEUE) and runs_with(put, got)
        is_cut = any(put.order < each.order < got.order for each in (found.loop, *jumps))
        if not is_pair or not runs_with(got, put) or is_cut:
            raise Refusal(f"line {put.span.line} may leave a tensor in `{buffer.name}` for the loop")


def _takes_the_pass_tensor(op: Op, row_buffer: RowBuffer) -> bool:
    """Only tensors from the calls that are rewritten move from slot to slot."""
    if row_buffer.alloc:
        own = [each.result.memory for each in row_buffer.calls if isinstance(each.result, Ref)]
        return all(ref.memory in own for ref in op.reads + op.writes if row_buffer.owns(ref))
    # All tensors of a `TBuf` are one memory in the trace, so the text must tell.
    node = op.node
    written: list[syntax.Node] = [node]
    if op.kind not in (OpKind.GET_VALUE, OpKind.SET_VALUE):
        written = [
            op.argument(at) for at, each in enumerate(op.args) if isinstance(each, Ref) and row_buffer.owns(each)
        ]
    elif isinstance(node, syntax.CallExpr):
        written = [node.callee.base if isinstance(node.callee, syntax.Member) else node.callee]
    takers = {each.node for each in row_buffer.rewritten_calls}
    return all(_origin(each, op.call) in takers for each in written)


def _origin(tensor: syntax.Node, call: Call | None) -> syntax.Node:
    """Follows a tensor back through subscripts, casts, parameters and locals that are never assigned."""
    if isinstance(tensor, syntax.Index):
        return _origin(tensor.base, call)
    callee = tensor.callee if isinstance(tensor, syntax.CallExpr) else None
    if isinstance(callee, syntax.Member) and call_named(callee.member.name).returns is Returns.SAME_MEMORY:
        return _origin(callee.base, call)
    function = call.function if call else None
    if not (call and function and isinstance(tensor, syntax.Name)) or tensor.name in function.body.assigned:
        return tensor
    values = [each.value for each in function.body.locals if each.name == tensor.name and _sees(tensor, each, call)]
    if values:
        return _origin(values[-1], call) if values[-1] else tensor
    passed = zip(function.parameters, call.node.args if isinstance(call.node, syntax.CallExpr) else (), strict=False)
    return next((_origin(given, call.call) for each, given in passed if each.name == tensor.name), tensor)


def _sees(use: syntax.Node, local: syntax.Variable, call: Call) -> bool:
    assert call.function is not None
    blocks = (each for each in call.function.body.block.walk() if isinstance(each, syntax.Block))
    return local.end <= use.start and all(e.span.contains(use.span) for e in blocks if e.span.contains(local.span))
