"""Finds other UB buffers whose reuse is ordered only by a queue's waits, which a rewrite is about to loosen."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import product

from kernlint.analyzer.ascend.analyses.accesses import queue_pipes
from kernlint.analyzer.ascend.api import OpKind
from kernlint.analyzer.ascend.ir.buffers import exclusive
from kernlint.analyzer.ascend.ir.conditions import Guards, contradict, for_other_keys
from kernlint.analyzer.ascend.ir.events import Arm, Jump, Loop, Op, Region
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.ascend.ir.objects import Memory, Object, Ref
from kernlint.analyzer.hardware import Pipe
from kernlint.analyzer.symbolic.ranges import Ranges
from kernlint.analyzer.symbolic.solver import Premises, Solver
from kernlint.fixers.ascend.proving.scene import Scene
from kernlint.fixers.ascend.waiting import Waits

_UNORDERED = "line {} copies `{}`, whose reuse only the wait for a queue's buffer orders"


def unordered_reuse(kernel: Kernel, loop: Loop, batched: Collection[Object] = ()) -> Iterator[str]:
    """The copies in a loop that nothing else orders. The caller answers for the `batched` buffers."""
    waits = Waits(kernel, batched)
    for copy in loop.ops(OpKind.LOAD, OpKind.STORE):
        users = _users(copy, loop)
        reusing = next((each for each in copy.loops if any(op.is_inside(each) for op in users)), loop)
        if ub_of(copy).owner in batched or _is_handed_over(copy, reusing):
            continue
        pairs = ((user, copy) if copy.kind is OpKind.LOAD else (copy, user) for user in users)
        # Without a known user, the buffer's next copy stands for one.
        if not all(waits.orders(*pair) for pair in (pairs if users else [(copy, copy)])):
            yield _UNORDERED.format(copy.span.line, ub_of(copy).name)


def unordered_across(kernel: Kernel, refills: Sequence[Op]) -> Iterator[str]:
    """The copies that have only a refill between them and a use of their buffer outside their loop."""
    waits, loops = Waits(kernel), {loop for op in refills for loop in op.loops}
    for copy in kernel.ops(OpKind.LOAD, OpKind.STORE):
        for user in (op for op in _users(copy, kernel.root) if loops.isdisjoint({*op.loops} & {*copy.loops})):
            first, last = (user, copy) if copy.kind is OpKind.LOAD else (copy, user)
            clashes = any(is_same(ref.memory, ub_of(copy)) for ref in last.writes)
            is_held_apart = lies_between(refills, first, last) and not lies_between(
                refills_of(kernel, copy), first, last
            )
            if clashes and is_held_apart and None in waits.unordered_ways(first, last):
                yield _UNORDERED.format(copy.span.line, ub_of(copy).name)


def rides_on_hand_over(kernel: Kernel, copy: Op, batched: Collection[Object]) -> Op | None:
    """Another copy in the same direction that only the `EnQue` of a batched queue orders against the vector work."""
    loop, waits = copy.loops[0], Waits(kernel, batched)
    for other in loop.ops(copy.kind):
        own = (op for op in loop.ops(OpKind.ENQUEUE) if uses(other, [op.receiver]))
        if not any(other.pipe in (queue_pipes(op) or ()) for op in own):
            users = _users(other, loop)
            pairs = ((other, user) if copy.kind is OpKind.LOAD else (user, other) for user in users)
            if not users or not all(waits.orders(*pair) for pair in pairs):
                return other
    return None


def refills_of(kernel: Kernel, copy: Op) -> list[Op]:
    """The calls of `AllocTensor` on the queue that its tensor is from."""
    return [op for op in kernel.ops(OpKind.ALLOC) if uses(copy, [op.receiver])]


def lies_between(ops: Iterable[Op], first: Op, last: Op) -> bool:
    return any(first.order < op.order < last.order for op in ops)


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
    is_refilled = bool(owners) and all(owner in refilled and position in owner.positions for owner in owners)
    frees = (op for op in loop.ops(OpKind.FREE) if op.receiver in owners)
    return is_refilled and not any(_is_used_after(free, loop) for free in frees)


def _is_used_after(free: Op, loop: Loop) -> bool:
    own = [op for op in loop.ops(OpKind.ALLOC, OpKind.DEQUEUE) if op.receiver is free.receiver]
    freed = handles(free, [op for op in own if op.kind is OpKind.ALLOC])
    users = [op for op in loop.ops() if any(ref.memory in freed for ref in op.reads + op.writes)]
    keeping = [each for each in free.loops if each.is_inside(loop) and not any(op.is_inside(each) for op in own)]
    pairs = ((op, each) for op in users for each in keeping if op.is_inside(each))
    return any(_may_follow(free, op, loop) for op in users) or any(_may_follow_later(free, *each) for each in pairs)


def handles(free: Op, refills: Iterable[Op]) -> set[Memory]:
    """The tensor that is freed, and the one that `AllocTensor` gave for the same buffer."""
    earlier = [op for op in refills if op.order < free.order and not exclusive(op, free)]
    held = (*free.args[:1], *(op.result for op in earlier[-1:]))
    return {each.memory for each in held if isinstance(each, Ref)}


def _may_follow_later(first: Op, op: Op, loop: Loop) -> bool:
    """In a later pass. Not if the first is for the last pass only."""
    scene = Scene(Solver(), Premises(Ranges()))
    scene.at(first)
    scene.in_later_pass(loop, op)
    return not scene.problem.proves(scene.never())


def _may_follow(first: Op, op: Op, loop: Loop) -> bool:
    """In one pass. Not if the two are for different types, or the first one's arm ends by jumping past the other."""
    if op.order <= first.order or exclusive(op, first) or for_other_keys(first.guards, op.guards):
        return False
    guards = Guards()
    if contradict((each for each in guards.of(first) if each.is_compile_time), guards.of(op)):
        return False
    arm = first.parent
    if not isinstance(arm, Arm) or first.loops[0] is not loop or op.is_inside(arm):
        return True
    jumps = [each for each in arm.walk() if isinstance(each, Jump) and each.order > first.order]
    return arm.events[-1] not in jumps or not all(each.target and op.is_inside(each.target) for each in jumps)


def is_same(one: Memory, other: Memory) -> bool:
    pairs = product(one.candidates, other.candidates)
    return one is other or any(a is b or (a.owner is not None and a.owner is b.owner) for a, b in pairs)


def ub_of(copy: Op) -> Memory:
    return (copy.writes if copy.kind is OpKind.LOAD else copy.reads)[0].memory


def uses(copy: Op, queues: Collection[object]) -> bool:
    return any(each.owner is not None and each.owner in queues for each in ub_of(copy).candidates)
