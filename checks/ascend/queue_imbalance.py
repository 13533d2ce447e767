"""A loop keeps a queue's buffer or empties the queue, or a buffer goes back twice or to another queue.

## Why it matters
A queue has a fixed number of buffers. Once all are kept, the next `AllocTensor` spins for ever. A second `FreeTensor`
or `EnQue` of one tensor raises an event twice, which can hang too, and `DeQue` on an empty queue silently returns a
stale tensor. A tensor that is freed to another queue is never counted as free by its own.

## Example
```cpp
__global__ __aicore__ void skip(uint64_t tiles, uint64_t skipped)
{
    TPipe pipe;
    TQue<TPosition::VECIN, 1> queue;
    pipe.InitBuffer(queue, 2, 1024);
    for (uint64_t t = 0; t < tiles; t++) {
        LocalTensor<float> tile = queue.AllocTensor<float>();
        if (t < skipped) {
            continue;
        }
        Duplicate(tile, 0.0f, 256);
        queue.FreeTensor(tile);
    }
}
```
Use instead:
```cpp
__global__ __aicore__ void skip(uint64_t tiles, uint64_t skipped)
{
    TPipe pipe;
    TQue<TPosition::VECIN, 1> queue;
    pipe.InitBuffer(queue, 2, 1024);
    for (uint64_t t = 0; t < tiles; t++) {
        if (t < skipped) {
            continue;
        }
        LocalTensor<float> tile = queue.AllocTensor<float>();
        Duplicate(tile, 0.0f, 256);
        queue.FreeTensor(tile);
    }
}
```

## Not reported
`AllocTensor` then `FreeTensor` with no `EnQue`; freeing under another name or in a helper; `DeQue` then `EnQue` again;
a prefetch that a later pass or loop gives back; taking and freeing under the same condition; a buffer that a flag lets
only one pass take; a buffer kept on the way out of the kernel; a base class that leaves a step to its heirs; arrays of
queues, and queues handed to code that cannot be followed.
"""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from kernlint.analyzer.ascend.analyses.balance import Balance, JumpsByTarget, PathSum, jumps_by_target
from kernlint.analyzer.ascend.analyses.whole_kernels import has_heirs
from kernlint.analyzer.ascend.api import OpKind
from kernlint.analyzer.ascend.ir.buffers import Queue
from kernlint.analyzer.ascend.ir.conditions import Constraint, Guards, leaves_before
from kernlint.analyzer.ascend.ir.events import Arm, Event, Jump, Loop, Op
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.ascend.ir.objects import Memory, Ref
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.findings import Finding
from kernlint.analyzer.source import Span
from kernlint.analyzer.symbolic.guesses import assume
from kernlint.analyzer.symbolic.normal_form import polynomial_of
from kernlint.analyzer.symbolic.opcodes import Opcode
from kernlint.analyzer.symbolic.ranges import upper_bound
from kernlint.analyzer.symbolic.values import Carried
from kernlint.checks.registry import Group, rule

_WORDING = {
    "kept": (
        "{path}a pass can end here without freeing its buffer of `{queue}`, so a later `AllocTensor` finds none",
        "the buffer is taken here",
        "call `FreeTensor` on every path through the loop",
    ),
    "twice": (
        "`{call}` hands `{queue}` a tensor that it has already been handed",
        "the first time",
        "remove one of the two calls",
    ),
    "every-pass": (
        "`{call}` hands `{queue}` the same tensor in every pass",
        "this loop takes no new tensor from the queue",
        "move the call behind the loop",
    ),
    "foreign": (
        "`{call}` hands `{queue}` a tensor that belongs to another queue",
        "the tensor is taken here",
        "hand it to the queue that it came from; a `TQueBind` leads from one position to another",
    ),
    "empty": (
        "`DeQue` waits on `{queue}`, in which nothing is ever enqueued",
        "this tensor is not enqueued",
        "call `EnQue` once the tensor is filled",
    ),
    "drained": (
        "`{call}` finds `{queue}` empty, because each pass takes more tensors out than it puts in",
        "in this loop",
        "give each `DeQue` an `EnQue` in the same pass; a tensor that was freed comes back from `AllocTensor`",
    ),
}
_NEVER_FREED = "{path}a pass can end without freeing this buffer of `{queue}`, so a later `AllocTensor` finds none"
_HELD = {OpKind.ALLOC: 1, OpKind.FREE: -1}
_QUEUED = {OpKind.ENQUEUE: 1, OpKind.DEQUEUE: -1}


class _QueueFault(NamedTuple):
    kind: Literal["kept", "twice", "every-pass", "foreign", "empty", "drained"]
    queue: Queue
    at: Event
    cause: Event
    """The allocation of a kept buffer, the first of two returns, or the loop that repeats one."""
    path: tuple[Arm, ...] = ()
    """The choices that lead past every `FreeTensor`."""

    @property
    def cause_span(self) -> Span:
        return self.cause.header if isinstance(self.cause, Loop) else self.cause.span

    @property
    def context(self) -> list[Event]:
        """What else it takes to see the fault."""
        return [self.cause, *(self.cause.loops if self.kind == "kept" else ())]


@rule("queue-imbalance", Group.CORRECTNESS)
def check(unit: TracedUnit) -> Iterator[Finding]:
    for fault in (fault for kernel in unit.kernels for fault in _queue_faults(kernel)):
        span = fault.at.span_of_fault(unit.source.path, *fault.context)
        if span is None:
            continue
        message, label, remedy = _WORDING[fault.kind]
        related = [(fault.cause_span, label)]
        if fault.at is fault.cause:
            message, related = _NEVER_FREED, []
        call = fault.at.spelling if isinstance(fault.at, Op) else ""
        message = message.format(queue=fault.queue.name, call=call, path=_described(fault.path))
        yield Finding(span, message, related, remedy, variant=fault.kind, origin=fault.at.span)


def _described(path: tuple[Arm, ...]) -> str:
    tests = (
        f"`{' '.join(branch.condition.text.split())}` is {str(arm.taken).lower()}"
        for arm in path
        if arm.parent and isinstance(branch := arm.parent.node, syntax.If) and branch.kind in ("if", "constexpr")
    )
    listed = " and ".join(list(dict.fromkeys(tests))[-2:])
    return f"when {listed}, " if listed else ""


def _queue_faults(kernel: Kernel) -> Iterator[_QueueFault]:
    queues = [queue for queue in kernel.queues if queue.object.is_tracked and _has_plain_counts(queue)]
    if not queues or not kernel.complete:
        return
    guards, jumps = Guards(), jumps_by_target(kernel.events)
    found: list[_QueueFault] = []
    foreign: list[_QueueFault] = []
    for queue in queues:
        calls = [op for op in queue.ops_of(*_HELD, *_QUEUED) if op.receiver is queue.object]
        foreign += _from_another_queue(kernel, queue, calls)
        faults = list(_returned_again(queue, calls, guards))
        # Without its `InitBuffer`, the trace may be that of one stage, whose partner is elsewhere.
        if not faults and (queue.allocations or {op.kind for op in calls} >= set(_HELD)):
            faults += _kept(kernel, queue, calls, jumps, guards)
            faults += () if faults else _never_enqueued(kernel, queue, calls)
            faults += () if faults else _drained(kernel, queue, calls, jumps, guards)
        found += faults
    # Where the buffer is reported as kept, the mistake has its finding already.
    kept = {fault.queue.object for fault in found if fault.kind == "kept"}
    taken = {fault.at for fault in found}
    for fault in foreign:
        if fault.at in taken or (isinstance(fault.cause, Op) and fault.cause.receiver not in kept):
            yield fault
    yield from found


def _has_plain_counts(queue: Queue) -> bool:
    """A queue in `TSCM` is shared between two cores, and one at an unknown position may be such a queue."""
    return queue.object.space != "local" and "TSCM" not in queue.object.positions


def _tensor(op: Op) -> Memory | None:
    tensor = op.args[0] if op.args else None
    return tensor.memory if isinstance(tensor, Ref) and tensor.memory.origin is not None else None


def _from_another_queue(kernel: Kernel, queue: Queue, calls: list[Op]) -> Iterator[_QueueFault]:
    for op in calls:
        tensor = _tensor(op) if op.kind in (OpKind.ENQUEUE, OpKind.FREE) else None
        owner = tensor.owner if tensor else None
        # Two references or parameters may be one queue, so each must have been given buffers of its own.
        if owner is not None and owner is not queue.object and owner.is_tracked and queue.allocations:
            for other in (each for each in kernel.queues if each.object is owner and each.allocations):
                takes = (each for each in other.ops if isinstance(each.result, Ref) and each.result.memory is tensor)
                yield from (_QueueFault("foreign", queue, op, each) for each in takes)


def _returned_again(queue: Queue, calls: list[Op], guards: Guards) -> Iterator[_QueueFault]:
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
                yield _QueueFault("twice", queue, op, first)
            elif loop is not None and loop not in refilling and _runs_in_every_pass(op, loop, guards):
                yield _QueueFault("every-pass", queue, op, loop)
            earlier.append(op)


def _certainly_precedes(first: Op, second: Op, guards: Guards) -> bool:
    """Both must lie in one of the methods that start a class's trace, because those may be alternatives."""
    stages = {list(op.ancestors())[-2] for op in (first, second)}
    return len(stages) == 1 and guards.nested(first, second) and not leaves_before(first, second)


def _runs_in_every_pass(op: Op, loop: Loop, guards: Guards) -> bool:
    may_stop = any(jump.node.kind != "continue" and jump.order > op.order for jump in loop.jumps)
    return loop.may_repeat and not may_stop and not any(constraint.varies_in(loop) for constraint in guards.of(op))


def _kept(kernel: Kernel, queue: Queue, calls: list[Op], jumps: JumpsByTarget, guards: Guards) -> Iterator[_QueueFault]:
    weights = {op: _HELD[op.kind] for op in calls if op.kind in _HELD}
    if not any(op.kind is OpKind.ALLOC and op.loops for op in weights):
        return
    balance = Balance(kernel.root, weights, jumps, guards)
    for loop, paths in balance.one_sided(+1):
        if balance.can_make_up(+1, besides=loop) or _has_a_buffer_for_each_pass(queue, loop):
            continue
        if any(
            op.receiver is not None and not isinstance(op.receiver, Ref)
            for op in loop.ops(OpKind.RESET, OpKind.UNKNOWN)
        ):
            continue
        freed_later = any(op.kind is OpKind.FREE and not op.is_inside(loop) and op.order > loop.order for op in weights)
        for path in paths:
            taken = [step for step in path.steps if isinstance(step, Op) and step.kind is OpKind.ALLOC][-1]
            jump = _skipping_jump(path, taken, weights)
            is_occasional = jump is None and any(constraint.varies_in(loop) for constraint in path.constraints)
            if path.is_confined_to_an_end(loop) and (freed_later or jump is None):
                continue
            if _may_be_ruled_out(kernel, loop, path, taken, balance.passes[loop]):
                continue
            if (is_occasional and freed_later) or _is_latched(taken):
                continue
            if any(op.kind is OpKind.FREE for op in weights) or not has_heirs(kernel):
                arms = (each for each in loop.walk() if isinstance(each, Arm) and not taken.is_inside(each))
                chosen = tuple(arm for arm in arms if guards.of_arm(arm) <= path.constraints)
                yield _QueueFault("kept", queue, jump or taken, taken, chosen)


def _is_latched(taken: Op) -> bool:
    """Whether a buffer is taken under a test of a variable that the same arm then changes, as `if (!held)` is."""
    for arm in taken.guards:
        tested = [part for part in arm.condition.walk() if isinstance(part, Carried) and part.step is None]
        ends = (loop.following[each] for loop in arm.loops for each in tested if each in loop.following)
        if any(part.op is Opcode.SELECT and part.args[0] is arm.condition for end in ends for part in end.walk()):
            return True
    return False


def _may_be_ruled_out(kernel: Kernel, loop: Loop, path: PathSum, taken: Op, paths: list[PathSum]) -> bool:
    """Whether a buffer is kept only under settings, or in a state, that the kernel may never be in."""
    if any(constraint.is_compile_time or _is_empty_tile(constraint) for constraint in path.constraints):
        return True
    for sound in (other for other in paths if other.net == 0 and taken in other.steps):
        deciding = [constraint for constraint in path.constraints if constraint.opposite in sound.constraints]
        if any(constraint.is_about_state for constraint in deciding):
            return True
        if deciding and not kernel.is_entry_point and not any(constraint.varies_in(loop) for constraint in deciding):
            return True
    return False


def _is_empty_tile(constraint: Constraint) -> bool:
    """Whether a condition is a defensive test for an empty tile. A count of tiles that rounds up never gives one."""
    atoms = list(constraint.difference.atoms())
    is_length = len(atoms) == 1 and atoms[0].op in (Opcode.SELECT, Opcode.MIN) and not atoms[0].value.is_loaded
    return is_length and constraint.op is Opcode.EQ and constraint.holds and constraint.difference.constant_term == 0


def _has_a_buffer_for_each_pass(queue: Queue, loop: Loop) -> bool:
    most = assume(upper_bound(loop.trips)) if loop.trips is not None else None
    counts = [allocation.count for allocation in queue.allocations]
    if loop.trips is not None and any(polynomial_of(count) == polynomial_of(loop.trips) for count in counts):
        return True
    return most is not None and not all(count.integer is not None and count.integer < most for count in counts)


def _skipping_jump(path: PathSum, taken: Op, weights: dict[Op, int]) -> Jump | None:
    """The last jump on a path that skips a `FreeTensor`."""
    frees = [op for op in weights if op.kind is OpKind.FREE]
    for jump in (step for step in reversed(path.steps) if isinstance(step, Jump) and step.order > taken.order):
        if jump.target is not None and any(op.order > jump.order and op.is_inside(jump.target) for op in frees):
            return jump
    return None


def _never_enqueued(kernel: Kernel, queue: Queue, calls: list[Op]) -> Iterator[_QueueFault]:
    first = {op.kind: op for op in reversed(calls)}
    is_lacking = OpKind.ENQUEUE not in first and OpKind.DEQUEUE in first and OpKind.ALLOC in first
    if is_lacking and _sees_every_call(kernel, queue):
        yield _QueueFault("empty", queue, first[OpKind.DEQUEUE], first[OpKind.ALLOC])


def _sees_every_call(kernel: Kernel, queue: Queue) -> bool:
    """A class that offers several steps, or has heirs, may leave the `EnQue` to its user."""
    is_one_step = len(kernel.stages.work) < 2 and kernel.stages.has_all_work
    return bool(queue.allocations) and is_one_step and not has_heirs(kernel)


def _drained(
    kernel: Kernel, queue: Queue, calls: list[Op], jumps: JumpsByTarget, guards: Guards
) -> Iterator[_QueueFault]:
    weights = {op: _QUEUED[op.kind] for op in calls if op.kind in _QUEUED}
    loops = {op.loops[0] for op in weights if op.loops}
    if not any(sum(weight for op, weight in weights.items() if op.is_inside(loop)) < 0 for loop in loops):
        return
    balance = Balance(kernel.root, weights, jumps, guards)
    for loop, paths in balance.one_sided(-1):
        before = [op for op in weights if op.order < loop.order]
        if len(paths) < len(balance.passes[loop]) or any(op.loops != loop.loops for op in before):
            continue
        waiting = sum(op.kind is OpKind.ENQUEUE for op in before)
        steps = [step for step in paths[0].steps if isinstance(step, Op)]
        # Several tensors that wait may be just one for each pass.
        for step in steps * min(2, loop.most_trips or 2) if waiting < 2 else ():
            waiting += weights[step]
            if waiting < 0 and not balance.can_make_up(-1, besides=loop) and _sees_every_call(kernel, queue):
                yield _QueueFault("drained", queue, step, loop)
                break
