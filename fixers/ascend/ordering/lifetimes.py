"""Follows a queue's buffers from `AllocTensor`, through `EnQue` and `DeQue`, to `FreeTensor`."""

from __future__ import annotations

from kernlint.analyzer.ascend.analyses.accesses import queue_pipes
from kernlint.analyzer.ascend.api import QUEUE_KINDS, OpKind
from kernlint.analyzer.ascend.ir.buffers import exclusive
from kernlint.analyzer.ascend.ir.events import Arm, Jump, Op
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.ascend.ir.objects import Memory, Object, Ref


class Lifetimes:
    def __init__(self, kernel: Kernel) -> None:
        self.irregular: set[Object] = set()
        """The queues whose waits cannot be counted on, such as one that is filled a pass ahead."""
        self._starts: dict[Memory, frozenset[Op]] = {}
        self._ends: dict[Op, list[Op]] = {}
        self._jumps = [each for each in kernel.events if isinstance(each, Jump)]
        by_queue: dict[Object, list[Op]] = {}
        for op in kernel.ops(*QUEUE_KINDS):
            assert isinstance(op.receiver, Object)
            by_queue.setdefault(op.receiver, []).append(op)
        for queue, ops in by_queue.items():
            if queue.kind != "queue" or not queue.is_tracked or not self._follow(ops):
                self.irregular.add(queue)

    def starts(self, memory: Memory) -> frozenset[Op]:
        """The calls of `AllocTensor` that may have given a tensor's buffer. Empty if that is not known."""
        found = [self._starts.get(each) for each in memory.candidates if each.owner not in self.irregular]
        is_known = len(found) == len(memory.candidates) and all(found)
        return frozenset[Op]().union(*filter(None, found)) if is_known else frozenset()

    def ends(self, start: Op) -> list[Op]:
        """The calls of `FreeTensor` that may give its buffer back."""
        return self._ends.get(start, [])

    def _follow(self, ops: list[Op]) -> bool:
        """Whether each `DeQue` gives what the `EnQue` before it got, and each buffer is freed in its own pass."""
        waiting: list[tuple[Op, frozenset[Op]]] = []
        answered: set[Op] = set()
        for index, op in enumerate(ops):
            given = op.args[0] if op.args else None
            starts = self.starts(given.memory) if isinstance(given, Ref) else frozenset()
            if queue_pipes(op) is None or (op.kind in (OpKind.ENQUEUE, OpKind.FREE) and not starts):
                return False
            if op.kind is OpKind.ALLOC:
                starts = frozenset([op])
            elif op.kind is OpKind.ENQUEUE:
                if any(each not in answered and not exclusive(each, op) for each, _ in waiting):
                    return False
                waiting = [*(pair for pair in waiting if exclusive(pair[0], op)), (op, starts)]
            elif op.kind is OpKind.DEQUEUE:
                partners = [pair for pair in waiting if not exclusive(pair[0], op)]
                takers = [each for each in ops[:index] if each.kind is OpKind.DEQUEUE and not exclusive(each, op)]
                # One that an earlier `DeQue` has taken counts no more.
                partners = [pair for pair in partners if not any(_takes(each, pair[0]) for each in takers)]
                if not partners or not all(self._are_in_step(each, op) for each, _ in partners):
                    return False
                answered.update(each for each, _ in partners)
                starts = frozenset[Op]().union(*(each for _, each in partners))
            else:
                for start in starts:
                    self._ends.setdefault(start, []).append(op)
                if any(start.loops != op.loops for start in starts):
                    return False
            if op.kind in (OpKind.ALLOC, OpKind.DEQUEUE) and isinstance(op.result, Ref):
                self._starts[op.result.memory] = starts
        return all(op in answered for op in ops if op.kind is OpKind.ENQUEUE)

    def _are_in_step(self, enqueue: Op, dequeue: Op) -> bool:
        """If some passes make only one of the two calls, the queue holds a buffer from pass to pass."""
        arms: set[Arm] = set(enqueue.guards) ^ set(dequeue.guards)
        for jump in self._jumps:
            later = (op for op in (enqueue, dequeue) if jump.order < op.order)
            skipped = [op for op in later if jump.target is None or op.is_inside(jump.target)]
            if len(skipped) == 1:
                arms.update(arm for arm in jump.guards if not skipped[0].is_inside(arm))
        varies = any(loop.changes(arm.condition) for arm in arms for loop in dequeue.loops)
        return enqueue.loops == dequeue.loops and not varies


def _takes(dequeue: Op, enqueue: Op) -> bool:
    return enqueue.order < dequeue.order and not exclusive(enqueue, dequeue)
