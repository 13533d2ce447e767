"""Finds tensors that are handed to a queue twice, or to another queue than their own."""

from collections.abc import Iterator

from kernlint.analyzer.ascend.analyses.queues.fault import QueueFault
from kernlint.analyzer.ascend.api import OpKind
from kernlint.analyzer.ascend.ir.buffers import Queue
from kernlint.analyzer.ascend.ir.conditions import Guards, leaves_before
from kernlint.analyzer.ascend.ir.events import Loop, Op
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.ascend.ir.objects import Memory, Ref


def _tensor(op: Op) -> Memory | None:
    tensor = op.args[0] if op.args else None
    return tensor.memory if isinstance(tensor, Ref) and tensor.memory.origin is not None else None


def from_another_queue(kernel: Kernel, queue: Queue, calls: list[Op]) -> Iterator[QueueFault]:
    for op in calls:
        tensor = _tensor(op) if op.kind in (OpKind.ENQUEUE, OpKind.FREE) else None
        owner = tensor.owner if tensor else None
        # Two references or parameters may be one queue, so each must have been given buffers of its own.
        if owner is not None and owner is not queue.object and owner.is_tracked and queue.allocations:
            for other in (each for each in kernel.queues if each.object is owner and each.allocations):
                takes = (each for each in other.ops if isinstance(each.result, Ref) and each.result.memory is tensor)
                yield from (QueueFault("foreign", queue, op, each) for each in takes)


def returned_again(queue: Queue, calls: list[Op], guards: Guards) -> Iterator[QueueFault]:
    takes = [op for op in calls if op.kind in (OpKind.ALLOC, OpKind.DEQUEUE)]
    refilling = {loop for op in takes for loop in op.loops}
    returned: dict[tuple[OpKind, Memory], list[Op]] = {}
    for op in calls:
        if op.kind in (OpKind.ALLOC, OpKind.DEQUEUE):
            returned.clear()
        elif (tensor := _tensor(op)) is not None:
            earlier = returned.setdefault((op.kind, tensor), [])
            loop = next(iter(op.loops), None)
            first = next((each for each in earlier if _certainly_precedes(each, op, guards)), None)
            if first is not None:
                yield QueueFault("twice", queue, op, first)
            elif loop is not None and loop not in refilling and _runs_in_every_pass(op, loop, guards):
                yield QueueFault("every-pass", queue, op, loop)
            earlier.append(op)


def _certainly_precedes(first: Op, second: Op, guards: Guards) -> bool:
    """Both must lie in one of the methods that start a class's trace, because those may be alternatives."""
    stages = {list(op.ancestors())[-2] for op in (first, second)}
    return len(stages) == 1 and guards.nested(first, second) and not leaves_before(first, second)


def _runs_in_every_pass(op: Op, loop: Loop, guards: Guards) -> bool:
    may_stop = any(jump.node.kind != "continue" and jump.order > op.order for jump in loop.jumps)
    return loop.may_repeat and not may_stop and not any(constraint.varies_in(loop) for constraint in guards.of(op))
