"""A path through a loop keeps one of a queue's buffers, or one buffer goes back to its queue twice.

## Why it matters
A queue has a fixed number of buffers. Once all are kept, the next `AllocTensor` spins for ever. A second `FreeTensor`
or `EnQue` of one tensor raises an event twice, which can hang too, and `DeQue` on an empty queue silently returns a
stale tensor.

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
a prefetch that a later pass or loop gives back; taking and freeing under the same condition; a buffer kept on the way
out of the kernel; arrays of queues, and queues handed to code that cannot be followed.
"""

from collections.abc import Iterator

from kernlint.analyzer.ascend.events import Op
from kernlint.analyzer.ascend.queue_faults import queue_faults
from kernlint.analyzer.ascend.unit import Unit
from kernlint.analyzer.findings import Finding
from kernlint.checks.registry import Group, rule

_WORDING = {
    "kept": (
        "a pass can end here without freeing its buffer of `{queue}`, so a later `AllocTensor` finds none",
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
    "empty": (
        "`DeQue` waits on `{queue}`, in which nothing is ever enqueued",
        "this tensor is not enqueued",
        "call `EnQue` once the tensor is filled",
    ),
}
_NEVER_FREED = "a pass can end without freeing this buffer of `{queue}`, so a later `AllocTensor` finds none"


@rule("queue-imbalance", Group.CORRECTNESS)
def check(unit: Unit) -> Iterator[Finding]:
    for fault in (fault for kernel in unit.kernels for fault in queue_faults(kernel)):
        span = fault.at.span_of_fault(unit.source.path, *fault.context)
        if span is None:
            continue
        message, label, remedy = _WORDING[fault.kind]
        related = [(fault.cause_span, label)]
        if fault.at is fault.cause:
            message, related = _NEVER_FREED, []
        call = fault.at.spelling if isinstance(fault.at, Op) else ""
        yield Finding(span, message.format(queue=fault.queue.name, call=call), related, remedy, variant=fault.kind)
