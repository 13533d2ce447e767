"""Finds other UB buffers whose reuse is ordered only by a queue's waits, which a rewrite is about to loosen."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence

from kernlint.analyzer.ascend.api import OpKind
from kernlint.analyzer.ascend.ir.events import Loop, Op, Region
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.ascend.ir.objects import Memory
from kernlint.analyzer.hardware import Pipe
from kernlint.fixers.ascend.waiting import Waits

_UNORDERED = "line {} copies `{}`, whose reuse only the wait for a queue's buffer orders"


def unordered_reuse(kernel: Kernel, loop: Loop, batched: Op | None = None) -> Iterator[str]:
    """The copies in a loop that nothing else orders. The caller answers for the buffer of the `batched` copy."""
    own = ub_of(batched).owner if batched else None
    waits = Waits(kernel, [own] if own else [])
    for copy in loop.ops(OpKind.LOAD, OpKind.STORE):
        users = _users(copy, loop)
        reusing = next((each for each in copy.loops if any(op.is_inside(each) for op in users)), loop)
        if (batched and ub_of(copy).owner is own) or _is_handed_over(copy, reusing):
            continue
        pairs = ((user, copy) if copy.kind is OpKind.LOAD else (copy, user) for user in users)
        # Without a known user, the buffer's next copy stands for one.
        if not all(waits.orders(*pair) for pair in (pairs if users else [(copy, copy)])):
            yield _UNORDERED.format(copy.span.line, ub_of(copy).name)


def unordered_across(kernel: Kernel, refills: Sequence[Op]) -> Iterator[str]:
    """The copies outside the refills' loops that have only a refill between them and their buffer's reuse."""
    waits, loops = Waits(kernel), {loop for op in refills for loop in op.loops}
    for copy in kernel.ops(OpKind.LOAD, OpKind.STORE):
        if not loops.isdisjoint(copy.loops) or ub_of(copy).origin in (OpKind.ALLOC, OpKind.DEQUEUE):
            continue
        for user in _users(copy, kernel.root):
            first, last = (user, copy) if copy.kind is OpKind.LOAD else (copy, user)
            clashes = any(is_same(ref.memory, ub_of(copy)) for ref in last.writes)
            is_held_apart = any(first.order < op.order < last.order for op in refills)
            if clashes and is_held_apart and None in waits.unordered_ways(first, last):
                yield _UNORDERED.format(copy.span.line, ub_of(copy).name)


def rides_on_hand_over(kernel: Kernel, copy: Op) -> Op | None:
    """Another copy in the same direction that only this one's `EnQue` orders against the vector work."""
    loop, waits = copy.loops[0], Waits(kernel, list(filter(None, [ub_of(copy).owner])))
    for other in loop.ops(copy.kind):
        if not any(uses(other, [op.receiver]) for op in loop.ops(OpKind.ENQUEUE)):
            users = _users(other, loop)
            pairs = ((other, user) if copy.kind is OpKind.LOAD else (user, other) for user in users)
            if not users or not all(waits.orders(*pair) for pair in pairs):
                return other
    return None


def _users(copy: Op, region: Region) -> list[Op]:
    """What other pipes do with its buffer."""
    others = (op for op in region.ops() if op.pipe not in (copy.pipe, Pipe.S))
    return [op for op in others if any(is_same(ref.memory, ub_of(copy)) for ref in op.reads + op.writes)]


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
