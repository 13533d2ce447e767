"""A `PIPE_ALL` barrier runs in every pass of a loop that streams tiles.

## Why it matters
`PipeBarrier<PIPE_ALL>()` waits until every pipe is idle. Work on one side of it cannot overlap with work on the
other, so the loop pays for its second buffers in UB and loses much or all of what they would gain. With one buffer in
each direction, the next load could still overlap this pass's store. The queues already order copies against compute;
anything else needs only an event between the two pipes concerned.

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
    pipe.InitBuffer(in, 2, 2048 * sizeof(float));
    pipe.InitBuffer(out, 2, 2048 * sizeof(float));
    for (uint64_t i = 0; i < tiles; i++) {
        LocalTensor<float> a = in.AllocTensor<float>();
        DataCopy(a, xGm[i * 2048], 2048);
        in.EnQue(a);
        a = in.DeQue<float>();
        LocalTensor<float> b = out.AllocTensor<float>();
        Muls(b, a, -1.0f, 2048);
        PipeBarrier<PIPE_ALL>();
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

## Fix
Takes out all the loop's full barriers together. Where two accesses would then [lose their order](../proofs.md#order),
the barrier becomes an event between their two pipes, or a barrier on their one pipe.

A barrier stays if it orders a scalar access, a mode, a call that cannot be followed, a flag that is still set, or a
store that may be a flag for another core. The fix is refused in kernels that poll GM or use cross-core flags.

## Not reported
Barriers outside the innermost streaming loop, barriers under a condition, barriers on one pipe, and loops in which the
scalar unit waits for each pass anyway. Loops whose queues have an unknown number of buffers, or one buffer unless a
load and a store each have a queue. Loops in which a barrier stands between a store and a tiny one, which may be a flag.
A loop gives one finding, at its first barrier.
"""

from collections.abc import Iterator

from kernlint.analyzer.ascend.analyses.streams import Stream, is_flag_sized, tile_streams
from kernlint.analyzer.ascend.api import OpKind
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.findings import Finding
from kernlint.checks.registry import Group, rule


@rule("barrier-in-stream", Group.PERF)
def check(unit: TracedUnit) -> Iterator[Finding]:
    reported = set()
    for stream in (stream for streams in tile_streams(unit) for stream in _overlapping(streams)):
        barriers = stream.full_barriers
        span = barriers[0].span_in(unit.source.path) if barriers else None
        # A loop that lies wholly in a header is reported there.
        is_ours = any(event.span.path == unit.source.path for event in (stream.loop, *barriers[:1]))
        if span is None or not is_ours or span.start in reported or _stalls_anyway(stream) or _signals(stream):
            continue
        reported.add(span.start)
        others = dict.fromkeys(barrier.span for barrier in barriers if barrier.span != span)
        loss = f"which defeats the {stream.count} buffers of `{stream.name}`"
        if not stream.count.exceeds(1):
            loss = f"so no load into `{stream.name}` overlaps a store"
        yield Finding(
            span,
            f"`PIPE_ALL` drains every pipe in each pass, {loss}",
            related=[
                (stream.allocation.op.span, "the buffers are allocated here"),
                *((other, "this barrier runs in the same pass") for other in list(others)[:3]),
            ],
            help="remove it if the queues already order the accesses, or use an event between the two pipes concerned",
            subject=stream,
        )


def _overlapping(streams: list[Stream]) -> list[Stream]:
    """Those whose copies could overlap other work: with more buffers, or loads beside another queue's stores."""
    deep = [each for each in streams if each.count.exceeds(1)]
    single = [each for each in streams if each.count.is_exactly(1) and not any(each.loop is it.loop for it in deep)]
    storing = {each.loop for each in single if each.copy.kind is OpKind.STORE}
    return deep + [each for each in single if each.copy.kind is OpKind.LOAD and each.loop in storing and _is_last(each)]


def _is_last(stream: Stream) -> bool:
    """Whether a barrier lies between a pass's stores and the next load."""
    stores = stream.loop.ops(OpKind.STORE)
    return any(op.order > stores[-1].order or op.order < stream.copy.order for op in stream.full_barriers)


def _signals(stream: Stream) -> bool:
    """Whether a barrier may keep another core from seeing a flag before the data."""
    stores = stream.loop.ops(OpKind.STORE)
    flags = [op for op in stores[1:] if is_flag_sized(op)]
    return any(stores[0].order < barrier.order < flag.order for barrier in stream.full_barriers for flag in flags)


def _stalls_anyway(stream: Stream) -> bool:
    waits_for_vector = any(op.event == ("V", "S") for op in stream.in_every_pass(OpKind.WAIT_FLAG))
    return waits_for_vector or stream.is_held_up_without_barriers
