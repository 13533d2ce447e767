"""A loop streams data in tiles that a constant keeps small, while most of UB is free.

## Why it matters
Each pass pays for its queue calls, and each copy for its latency, however little it moves. With tiles of a few hundred
bytes those costs are most of the kernel's time.

## Example
```cpp
constexpr uint32_t LENGTH = 1 << 20;
constexpr uint32_t TILE = 128;

__global__ __aicore__ void Negate(GM_ADDR x, GM_ADDR y)
{
    TPipe pipe;
    TQue<TPosition::VECIN, 1> in;
    TQue<TPosition::VECOUT, 1> out;
    GlobalTensor<float> xGm, yGm;
    xGm.SetGlobalBuffer((__gm__ float*)x);
    yGm.SetGlobalBuffer((__gm__ float*)y);
    pipe.InitBuffer(in, 2, TILE * sizeof(float));
    pipe.InitBuffer(out, 2, TILE * sizeof(float));
    for (uint64_t at = GetBlockIdx() * TILE; at < LENGTH; at += GetBlockNum() * TILE) {
        LocalTensor<float> a = in.AllocTensor<float>();
        DataCopy(a, xGm[at], TILE);
        in.EnQue(a);
        a = in.DeQue<float>();
        LocalTensor<float> b = out.AllocTensor<float>();
        Muls(b, a, -1.0f, TILE);
        in.FreeTensor(a);
        out.EnQue(b);
        b = out.DeQue<float>();
        DataCopy(yGm[at], b, TILE);
        out.FreeTensor(b);
    }
}

int main()
{
    Negate<<<64, nullptr, nullptr>>>(Allocate(LENGTH), Allocate(LENGTH));
}
```
Use instead:
```cpp
constexpr uint32_t LENGTH = 1 << 20;
constexpr uint32_t TILE = 4096;

__global__ __aicore__ void Negate(GM_ADDR x, GM_ADDR y)
{
    TPipe pipe;
    TQue<TPosition::VECIN, 1> in;
    TQue<TPosition::VECOUT, 1> out;
    GlobalTensor<float> xGm, yGm;
    xGm.SetGlobalBuffer((__gm__ float*)x);
    yGm.SetGlobalBuffer((__gm__ float*)y);
    pipe.InitBuffer(in, 2, TILE * sizeof(float));
    pipe.InitBuffer(out, 2, TILE * sizeof(float));
    for (uint64_t at = GetBlockIdx() * TILE; at < LENGTH; at += GetBlockNum() * TILE) {
        LocalTensor<float> a = in.AllocTensor<float>();
        DataCopy(a, xGm[at], TILE);
        in.EnQue(a);
        a = in.DeQue<float>();
        LocalTensor<float> b = out.AllocTensor<float>();
        Muls(b, a, -1.0f, TILE);
        in.FreeTensor(a);
        out.EnQue(b);
        b = out.DeQue<float>();
        DataCopy(yGm[at], b, TILE);
        out.FreeTensor(b);
    }
}

int main()
{
    Negate<<<64, nullptr, nullptr>>>(Allocate(LENGTH), Allocate(LENGTH));
}
```

## Not reported
A tile is small if no launch gives it over 4 KiB, the kernel takes at most half of UB, and a core may make 4 passes.
The limit is 8 KiB where the tiles stay in one place in UB, with no queue that could get a second buffer.
All this is read from the operator's host code, or from the `main()` in the kernel's file. The rule stays silent on:

- a kernel with neither, and on [hosts that are not read](../tuning.md#which-hosts-are-read);
- a tile that no one number in the source sets;
- a tile whose length [shows in the result](../tuning.md#preconditions), as in a sum or a scale for each tile.

## Fix
Multiplies the number by a power of two, or divides a count of tiles by one. Up to three values are
[timed](../tuning.md#the-search), and the smallest change that is near the best is verified. Cores and buffers are
[searched with it](../tuning.md#several-things-at-once).
"""

from collections.abc import Iterator

from kernlint.analyzer.ascend.tuning.waste import Waste, small_tiles
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.findings import Finding
from kernlint.checks.registry import Group, rule


@rule("small-tile", Group.PERF)
def check(unit: TracedUnit) -> Iterator[Finding[Waste]]:
    if waste := small_tiles(unit):
        tiled, knob = waste.tiled, waste.knobs[0]
        yield Finding(
            tiled.tiles[-1].span,
            f"tiles have at most {max(map(tiled.tile_bytes, tiled.cases)):,} bytes, though most of UB is free",
            related=[(knob.spans[0], "this sets their size")],
            help=f"{'lower' if knob.divides else 'raise'} {knob.label}",
            subject=waste,
        )
