"""A loop that mostly copies has two buffers in each queue, and UB may have room for more.

## Why it matters
Two buffers hide one copy behind one computation. When the copies take longer than the computation, their latency
shows again: more buffers keep several copies in flight. The gain levels off past 6.

Plenty of good kernels look like this, so the rule is off by default. A profile in which a copy pipe dominates turns
it on.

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
    pipe.InitBuffer(in, 4, 2048 * sizeof(float));
    pipe.InitBuffer(out, 4, 2048 * sizeof(float));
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
Loops with more than 4 vector operations in a pass, kernels whose constant sizes prove that a third buffer does not fit,
and everything that `single-buffered-queue` leaves alone.

## Fix
Tries 3, 4, 6 and 8 buffers, within the limit of 8 for each position, and keeps the fastest. Budget, guard and
refusals are those of `single-buffered-queue`.
"""

from collections.abc import Iterator

from kernlint.analyzer.ascend.analyses.budget import Budget
from kernlint.analyzer.ascend.analyses.streams import Stream, tile_streams, with_buffers
from kernlint.analyzer.ascend.api import MAX_BUFFERS_PER_POSITION, OpKind
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.findings import Finding
from kernlint.checks.registry import Group, rule

_MOST_OPERATIONS = 4


@rule("shallow-queue", Group.PEDANTIC)
def check(unit: TracedUnit) -> Iterator[Finding[list[Stream]]]:
    for streams in tile_streams(unit):
        shallow = [stream for stream in with_buffers(unit, streams, 2) if _computations(stream) <= _MOST_OPERATIONS]
        span = shallow[0].place_in(unit.source.path) if shallow else None
        if span is None or any(stream.count.is_exactly(1) for stream in streams):
            continue
        allocations = [stream.allocation for stream in shallow]
        deeper = Budget(shallow[0].kernel, allocations, dict.fromkeys(allocations, 3))
        crowded = max(deeper.buffers_by_position({}).values()) > MAX_BUFFERS_PER_POSITION
        if deeper.least_bytes <= unit.ub.largest and not crowded:
            yield Finding(
                span,
                f"`{shallow[0].name}` has two buffers in a loop that mostly copies",
                related=[(shallow[0].loop.header, "the loop")],
                help="try 3 to 8 buffers for each queue, where UB has room",
                subject=shallow,
            )


def _computations(stream: Stream) -> int:
    arithmetic = (op for op in stream.loop.ops(OpKind.REGISTER) if op.targets and op.sources and not op.reads)
    return len(stream.loop.ops(OpKind.COMPUTE)) + sum(1 for _ in arithmetic)
