"""Finds other UB buffers whose reuse is ordered only by a queue's waits, which a rewrite is about to loosen."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence

from kernlint.analyzer.ascend.api import OpKind
from kernlint.analyzer.ascend.ir.buffers import exclusive
from kernlint.analyzer.ascend.ir.events import Loop, Op, Region
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.ascend.ir.objects import Memory
from kernlint.analyzer.hardware import Pipe
from kernlint.analyzer.symbolic.opcodes import Opcode
from kernlint.analyzer.symbolic.values import walk_all

_UNORDERED = "line {} copies `{}`, whose reuse only the wait for a queue's buffer orders"


def unordered_reuse(loop: Loop, batched: Op | None = None) -> Iterator[str]:
    """The copies in a loop that nothing else orders. The caller answers for the buffer of the `batched` copy."""
    for copy in loop.ops(OpKind.LOAD, OpKind.STORE):
        users = _users(copy, loop)
        reusing = next((each for each in copy.loops if any(op.is_inside(each) for op in users)), loop)
        is_exempt = batched is not None and ub_of(copy).owner is ub_of(batched).owner
        if not (is_exempt or _is_handed_over(copy, reusing) or _has_a_flag(copy, reusing, batched)):
            yield _UNORDERED.format(copy.span.line, ub_of(copy).name)


def unordered_across(kernel: Kernel, refills: Sequence[Op]) -> Iterator[str]:
    """The copies outside the refills' loops that have only a refill between them and their buffer's reuse."""
    waits = kernel.ops(OpKind.WAIT_FLAG, OpKind.BARRIER, OpKind.SYNC_CORES)
    loops = {loop for op in refills for loop in op.loops}
    for copy in kernel.ops(OpKind.LOAD, OpKind.STORE):
        if not loops.isdisjoint(copy.loops) or ub_of(copy).origin in (OpKind.ALLOC, OpKind.DEQUEUE):
            continue
        for user in (op for op in _users(copy, kernel.root) if not exclusive(op, copy)):
            first, last = (user, copy) if copy.kind is OpKind.LOAD else (copy, user)
            clashes = any(is_same(ref.memory, ub_of(copy)) for ref in last.writes)
            between = [op for op in (*refills, *waits) if first.order < op.order < last.order]
            is_ordered = any(_drains(op) or (op.event and op.event[0] == first.pipe) for op in between if op in waits)
            if clashes and not is_ordered and any(op in refills for op in between):
                yield _UNORDERED.format(copy.span.line, ub_of(copy).name)


def rides_on_hand_over(copy: Op) -> Op | None:
    """Another copy in the same direction that only this one's `EnQue` orders against the vector work."""
    loop, loading = copy.loops[0], copy.kind is OpKind.LOAD
    needed = (Pipe.MTE2, Pipe.V) if loading else (Pipe.V, Pipe.MTE3)
    waits = [op for op in loop.ops(OpKind.WAIT_FLAG, OpKind.BARRIER) if op.event == needed or _drains(op)]
    for other in loop.ops(copy.kind):
        if not any(uses(other, [op.receiver]) for op in loop.ops(OpKind.ENQUEUE)):
            ends = [(other, user) if loading else (user, other) for user in _users(other, loop) or [other]]
            if not all(any(_separates(wait, *pair, other) for wait in waits) for pair in ends):
                return other
    return None


def _users(copy: Op, region: Region) -> list[Op]:
    """What other pipes do with its buffer."""
    others = (op for op in region.ops() if op.pipe not in (copy.pipe, Pipe.S))
    return [op for op in others if any(is_same(ref.memory, ub_of(copy)) for ref in op.reads + op.writes)]


def _has_a_flag(copy: Op, loop: Loop, batched: Op | None) -> bool:
    """Whether a load waits for the last use of its buffer, or the next use waits for a store."""
    loading, users = copy.kind is OpKind.LOAD, _users(copy, loop)
    waits = [op for op in loop.ops(OpKind.WAIT_FLAG) if op.event and op.event[loading] == copy.pipe]
    # The other copy pipe waits for the vector work, or holds it up, unless its copies are the ones being batched.
    relays = {Pipe.MTE3 if loading else Pipe.MTE2} - {batched.pipe if batched else None}

    def is_ordered(user: Op) -> bool:
        fitting = (
            op for op in waits if op.event and op.event[not loading] in {*relays, *(each.pipe for each in users)}
        )
        return any(_separates(wait, *((user, copy) if loading else (copy, user)), copy) for wait in fitting)

    return all(map(is_ordered, users)) and any(_runs_for(wait, copy) for wait in waits)


def _separates(wait: Op, first: Op, last: Op, copy: Op) -> bool:
    """Whether a wait comes after `first` and before the next `last`, which may be in the next pass."""
    after, before = first.order < wait.order, wait.order < last.order
    return (after and before if first.order < last.order else after or before) and _runs_for(wait, copy)


def _runs_for(wait: Op, copy: Op) -> bool:
    """Whether a wait runs in each pass that copies. One under `if (i > 0)` does, wherever it is needed."""
    shared = {(arm.condition.bare, arm.taken) for arm in copy.guards}
    own = walk_all(arm.condition for arm in wait.guards if (arm.condition.bare, arm.taken) not in shared)
    is_doubtful = any(each.is_opaque or each.is_loaded or each.op in (Opcode.INPUT, Opcode.MOD) for each in own)
    return not is_doubtful and all(map(copy.is_inside, wait.loops))


def _drains(op: Op) -> bool:
    return op.kind is OpKind.SYNC_CORES or (op.kind is OpKind.BARRIER and op.barrier_pipe == "ALL")


def _is_handed_over(copy: Op, loop: Loop) -> bool:
    """Whether its tensor is allocated anew in the loop, from a queue that orders its pipe."""
    memory, position = ub_of(copy), "VECIN" if copy.kind is OpKind.LOAD else "VECOUT"
    refilled = {op.receiver for op in loop.ops(OpKind.ALLOC)}
    # A tensor that is allocated in some passes and kept through the others has one candidate without an owner.
    owners = [each.owner for each in memory.candidates if each.owner is not None]
    return bool(owners) and all(owner in refilled and position in owner.positions for owner in owners)


def is_same(one: Memory, other: Memory) -> bool:
    return one is other or (one.owner is not None and one.owner is other.owner)


def ub_of(copy: Op) -> Memory:
    return (copy.writes if copy.kind is OpKind.LOAD else copy.reads)[0].memory


def uses(copy: Op, queues: Collection[object]) -> bool:
    return any(each.owner is not None and each.owner in queues for each in ub_of(copy).candidates)
