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

from kernlint.analyzer.ascend.analyses.balance import jumps_by_target
from kernlint.analyzer.ascend.analyses.queues.fault import QueueFault
from kernlint.analyzer.ascend.analyses.queues.passes import HELD, QUEUED, kept_buffers, never_enqueued, run_empty
from kernlint.analyzer.ascend.analyses.queues.returns import from_another_queue, returned_again
from kernlint.analyzer.ascend.ir.buffers import Queue
from kernlint.analyzer.ascend.ir.conditions import Guards
from kernlint.analyzer.ascend.ir.events import Arm, Op
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.findings import Finding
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


def _queue_faults(kernel: Kernel) -> Iterator[QueueFault]:
    queues = [queue for queue in kernel.queues if queue.object.is_tracked and _has_plain_counts(queue)]
    if not queues or not kernel.complete:
        return
    guards, jumps = Guards(), jumps_by_target(kernel.events)
    found: list[QueueFault] = []
    foreign: list[QueueFault] = []
    for queue in queues:
        calls = [op for op in queue.ops_of(*HELD, *QUEUED) if op.receiver is queue.object]
        foreign += from_another_queue(kernel, queue, calls)
        faults = list(returned_again(queue, calls, guards))
        # Without its `InitBuffer`, the trace may be that of one stage, whose partner is elsewhere.
        if not faults and (queue.allocations or {op.kind for op in calls} >= set(HELD)):
            faults += kept_buffers(kernel, queue, calls, jumps, guards)
            faults += () if faults else never_enqueued(kernel, queue, calls)
            faults += () if faults else run_empty(kernel, queue, calls, jumps, guards)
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
