"""A queue that streams tiles through a loop has only one buffer.

## Why it matters
The next tile cannot be copied in until the current one is released, and the next result has nowhere to go until the
last one has been copied out. The copy pipes and the vector unit take turns instead of overlapping.

The number of buffers is the middle argument of `InitBuffer`. The number in `TQue<position, N>` is the queue's depth,
which does not need to change.

## Example
```cpp
__global__ __aicore__ void Negate(GM_ADDR x, GM_ADDR y, uint32_t tiles)
{
    TPipe pipe;
    TQue<TPosition::VECIN, 1> in;
    TQue<TPosition::VECOUT, 1> out;
    GlobalTensor<float> xGm, yGm;
    xGm.SetGlobalBuffer((__gm__ float*)x);
    yGm.SetGlobalBuffer((__gm__ float*)y);
    pipe.InitBuffer(in, 1, 2048 * sizeof(float));
    pipe.InitBuffer(out, 1, 2048 * sizeof(float));
    for (uint64_t i = 0; i < tiles; i++) {
        LocalTensor<float> a = in.AllocTensor<float>();
        DataCopy(a, xGm[i * 2048], 2048);
        in.EnQue(a);
        a = in.DeQue<float>();
        LocalTensor<float> b = out.AllocTensor<float>();
        Muls(b, a, -1.0f, 2048);
        in.FreeTensor(a);
        out.EnQue(b);
        b = out.DeQue<float>();
        DataCopy(yGm[i * 2048], b, 2048);
        out.FreeTensor(b);
    }
}
```
Use instead:
```cpp
__global__ __aicore__ void Negate(GM_ADDR x, GM_ADDR y, uint32_t tiles)
{
    TPipe pipe;
    TQue<TPosition::VECIN, 1> in;
    TQue<TPosition::VECOUT, 1> out;
    GlobalTensor<float> xGm, yGm;
    xGm.SetGlobalBuffer((__gm__ float*)x);
    yGm.SetGlobalBuffer((__gm__ float*)y);
    pipe.InitBuffer(in, 2, 2048 * sizeof(float));
    pipe.InitBuffer(out, 2, 2048 * sizeof(float));
    for (uint64_t i = 0; i < tiles; i++) {
        LocalTensor<float> a = in.AllocTensor<float>();
        DataCopy(a, xGm[i * 2048], 2048);
        in.EnQue(a);
        a = in.DeQue<float>();
        LocalTensor<float> b = out.AllocTensor<float>();
        Muls(b, a, -1.0f, 2048);
        in.FreeTensor(a);
        out.EnQue(b);
        b = out.DeQue<float>();
        DataCopy(yGm[i * 2048], b, 2048);
        out.FreeTensor(b);
    }
}
```

## Not reported
One finding covers a whole kernel class. It stays silent on:

- queues filled outside loops or fewer than 3 times, scratch queues that no copy touches, and ping-pong pairs;
- side data: under 256 bytes, the same bytes in every pass, or smaller than a stream beside it that has two buffers;
- a count that is not known, or that differs between instantiations;
- kernels that hold each buffer for at most a ninth of a pass's vector calls, so that its copy overlaps the rest;
- kernels whose constant sizes prove that no second buffer fits;
- loops that would take turns anyway: a `PIPE_ALL` barrier, `SyncAll` or a wait for the store in every pass, a tile
  that the scalar unit reads or writes, or a pass that ends with it reading the vector unit's result.

Some kinds are pedantic, as they gain little: a pass whose inner loops make eight times as many copies of other data or
read a number from UB for each vector call, and an output for whose store the vector unit waits in every pass.

## Fix
Gives all of the kernel's streamed queues a second buffer as one change. The outputs stay the same bit for bit.

1. If the whole UB use provably fits, the counts become 2. The proof comes from constants, from `bounds` in the
   configuration, or from what the operator's host can store in the tiling fields.
2. If the host sizes tiles to fill UB, [its arithmetic changes too](../tuning.md), unless the result may depend on the
   tile. Only then is a constant such as `BUFFER_NUM` edited in place of the calls, and only if it does nothing else.
3. Otherwise a guard takes the second buffers only when everything fits, and leaves free what the host does. Both arms
   are run, and the report says up to which size the guard helps. If they never fit, the fix is refused, with the extra
   bytes and the host's line.

If not all the queues can have two, as many as can get them. A position's 8 buffers go to a pass's first loads.

The budget is the smallest UB among the chips that the operator registers, or 118 KiB if nothing says. It must hold in
every file that includes the kernel, every derived class and every `#if` arm. The fix is also refused when:

- a position would have more than 8 buffers even so;
- code expects the same buffer back: padding cleared once, a sum kept across `FreeTensor`, a cached tensor, a
  tile that is loaded in some passes only;
- the single buffer is all that orders something else: a load that may read what an earlier pass stored, or a `TBuf`
  that a copy fills. Stores that may overlap get a `PipeBarrier<PIPE_MTE3>` instead;
- `TQueConfig`, a `TBufPool` or explicit addresses fix the layout, or an API takes its scratch from the UB that is left.
"""

from collections import Counter
from collections.abc import Iterator
from math import prod

from kernlint.analyzer.ascend.analyses.budget import Budget
from kernlint.analyzer.ascend.analyses.streams import Stream, tile_streams, with_buffers
from kernlint.analyzer.ascend.api import OpKind
from kernlint.analyzer.ascend.ir.events import Loop, Op
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.findings import Finding
from kernlint.checks.registry import Group, rule

_FAR_MORE = 8
_USUAL_TRIPS = 8


@rule("single-buffered-queue", Group.PERF)
def check(unit: TracedUnit) -> Iterator[Finding[list[Stream]]]:
    for streams in tile_streams(unit):
        starved = [stream for stream in with_buffers(unit, streams, 1) if _may_fit(stream, unit)]
        span = starved[0].place_in(unit.source.path) if starved else None
        if span is None or all(map(_overlaps_already, starved)):
            continue
        queues = list({stream.name: stream for stream in starved}.values())
        others = len(queues) - 1
        subject = f"`{queues[0].name}`" + (f" and {others} more queue{'s' * (others > 1)} have" if others else " has")
        yield Finding(
            span,
            f"{subject} one buffer, so copying and computing take turns",
            related=[(stream.refill.span, f"`{stream.name}` is refilled in every pass") for stream in queues[:4]],
            help="give each streamed queue two buffers; if the host sizes tiles to fill UB, halve them there",
            subject=starved,
            is_pedantic=all(_overlaps_already(each) or _gains_little(each, streams) for each in starved),
        )


def _overlaps_already(stream: Stream) -> bool:
    """Whether a pass holds the buffer for so little of its vector work that the copy runs beside the rest."""
    loop, frees = stream.loop, [op for op in stream.queue.ops_of(OpKind.FREE) if op.is_inside(stream.loop)]
    held = elsewhere = 0
    for op in loop.ops(OpKind.COMPUTE, OpKind.REGISTER):
        passes = prod(each.most_trips or 1 for each in op.loops if each.is_inside(loop))
        if stream.refill.order < op.order < frees[-1].order:
            held += passes
        elif set(op.guards) <= set(stream.refill.guards):
            elsewhere += passes
    return elsewhere >= _FAR_MORE * max(held, 1)


def _gains_little(stream: Stream, streams: list[Stream]) -> bool:
    return _is_dwarfed(stream, streams) or _is_paced_by_scalars(stream) or _vector_unit_waits_for_the_store(stream)


def _is_paced_by_scalars(stream: Stream) -> bool:
    """Whether an inner loop of every pass reads a number from UB for each vector call, and so sets the pace."""
    reads = [op for op in stream.in_every_pass(OpKind.GET_VALUE) if op.reads[0].memory.space == "ubuf"]
    counts = Counter(op.loops[0] for op in reads if _repeats(op, stream.loop) >= _FAR_MORE)
    return any(count >= len(loop.ops(OpKind.COMPUTE, OpKind.REGISTER)) for loop, count in counts.items())


def _repeats(op: Op, loop: Loop) -> int:
    """In one pass of a loop."""
    return prod(each.most_trips or _USUAL_TRIPS for each in op.loops if each.is_inside(loop))


def _is_dwarfed(stream: Stream, streams: list[Stream]) -> bool:
    """Whether inner loops of a pass make far more copies, of other buffers than the streams', than those do."""
    beside = [each for each in streams if each.loop is stream.loop]
    streamed = {op for each in beside for op in each.queue.ops_of(OpKind.LOAD, OpKind.STORE)}
    own = others = 0
    for op in stream.loop.ops(OpKind.LOAD, OpKind.STORE):
        if op in streamed:
            own = max(own, _repeats(op, stream.loop))
        elif op.loops[0] is not stream.loop:
            others += _repeats(op, stream.loop)
    return others >= _FAR_MORE * own


def _vector_unit_waits_for_the_store(stream: Stream) -> bool:
    """A second output buffer is of no use where the next result is not begun until this one has left."""
    if stream.copy.kind is not OpKind.STORE:
        return False
    flags = [op for op in stream.in_every_pass(OpKind.SET_FLAG) if op.event == ("MTE3", "V")]
    waits = [op for op in stream.in_every_pass(OpKind.WAIT_FLAG) if op.event == ("MTE3", "V")]
    return any(stream.copy.order < flag.order < wait.order for flag in flags for wait in waits)


def _may_fit(stream: Stream, unit: TracedUnit) -> bool:
    return Budget(stream.kernel, [stream.allocation], {stream.allocation: 2}).least_bytes <= unit.ub.largest
