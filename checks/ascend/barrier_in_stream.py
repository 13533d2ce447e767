"""A `PIPE_ALL` barrier runs in every pass of a double-buffered loop.

## Why it matters
`PipeBarrier<PIPE_ALL>()` waits until every pipe is idle. Work on one side of it cannot overlap with work on the
other, so the loop pays for its second buffers in UB and loses much or all of what they would gain. The queues
already order copies against compute; anything else needs only an event between the two pipes concerned.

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

## Not reported
Barriers outside the innermost streaming loop, barriers under a condition, barriers on one pipe, loops whose
queues have one buffer or an unknown number, and loops in which the scalar unit waits for each pass anyway.
A loop gives one finding, at its first barrier.
"""

from collections.abc import Iterator

from kernlint.analyzer.ascend.analyses.streams import Stream, tile_streams
from kernlint.analyzer.ascend.api import OpKind
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.findings import Finding
from kernlint.checks.registry import Group, rule


@rule("barrier-in-stream", Group.PERF)
def check(unit: TracedUnit) -> Iterator[Finding]:
    reported = set()
    for stream in (stream for streams in tile_streams(unit) for stream in streams if stream.count.exceeds(1)):
        barriers = stream.full_barriers
        span = barriers[0].span_in(unit.source.path) if barriers else None
        # A loop that lies wholly in a header is reported there.
        is_ours = any(event.span.path == unit.source.path for event in (stream.loop, *barriers[:1]))
        if span is None or not is_ours or span.start in reported or _stalls_anyway(stream):
            continue
        reported.add(span.start)
        others = dict.fromkeys(barrier.span for barrier in barriers if barrier.span != span)
        yield Finding(
            span,
            f"`PIPE_ALL` drains every pipe in each pass, which defeats the {stream.count} buffers of `{stream.name}`",
            related=[
                (stream.allocation.op.span, "the buffers are allocated here"),
                *((other, "this barrier runs in the same pass") for other in list(others)[:3]),
            ],
            help="remove it if the queues already order the accesses, or use an event between the two pipes concerned",
        )


def _stalls_anyway(stream: Stream) -> bool:
    waits_for_vector = any(op.event == ("V", "S") for op in stream.in_every_pass(OpKind.WAIT_FLAG))
    return waits_for_vector or stream.is_held_up_without_barriers
