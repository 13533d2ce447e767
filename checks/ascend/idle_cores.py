"""A constant keeps a kernel to a few of the chip's cores, however much work there is.

## Why it matters
One core cannot use the bandwidth of GM, and the others' vector units do nothing meanwhile.

## Example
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
    Negate<<<2, nullptr, nullptr>>>(Allocate(LENGTH), Allocate(LENGTH));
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
Cores are idle if an operator's host never launches more than two thirds of them, or a program's `main()` more than
half, and a core may get 32 KiB of one tensor. The rule stays silent on:

- a kernel with neither, and on [hosts that are not read](../tuning.md#which-hosts-are-read);
- a count that no one number in the source sets, or that the kernel does not share its work by;
- a kernel written for one core, unless one loop holds all its stores. In a program that loop must have a known number
  of passes, over 4 for each core;
- cores that [work together](../tuning.md#preconditions): barriers, atomic adds, a workspace, a result for each core.

## Fix
In a host, takes the count from the chip for large inputs, and leaves small ones as they are. In a program, changes the
number, and the kernel's own copy of it. Shares that `DataCopy` stores are rounded up to whole blocks.
A kernel written for one core also gets its loop dealt out to the cores in
turn, once it is proved that no pass touches what another stores. The alternatives are [timed](../tuning.md#the-search),
and the smallest change that is near the best is verified.
"""

from collections.abc import Iterator

from kernlint.analyzer.ascend.tuning.waste import Waste, idle_cores
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.findings import Finding
from kernlint.analyzer.symbolic.opcodes import Opcode
from kernlint.checks.registry import Group, rule


@rule("idle-cores", Group.PERF)
def check(unit: TracedUnit) -> Iterator[Finding[Waste]]:
    if waste := idle_cores(unit):
        tiled, knob, chip = waste.tiled, waste.knobs[0], waste.tiled.tiling.chip
        indices = [each.span for each in tiled.values if each.op is Opcode.CORE and each.span]
        shared = f"is shared among at most {tiled.most_cores}" if tiled.most_cores > 1 else "all falls to one"
        raised = f"raise {knob.label}" if tiled.callers else "ask the platform for `GetCoreNumAiv()`"
        place = waste.loop.header if waste.loop else tiled.tiles[-1].span
        yield Finding(
            min(indices, key=lambda span: (str(span.path), span.start), default=place),
            f"the work {shared} of the {chip.cores} vector cores of {chip.name}",
            related=[(knob.spans[0], "this sets their number")],
            help=raised + ", and give each core its own passes of the loop" * bool(waste.loop),
            subject=waste,
        )
