"""A loop loads the same data in every pass.

## Why it matters
The data could stay in its register or in UB. A copy from GM costs hundreds of cycles however small it is, and a
register load takes one of the two UB ports.

## Example
```cpp
__simd_vf__ inline void Step(__ubuf__ float* x, __ubuf__ float* k, uint16_t n)
{
    Reg::RegTensor<float> v, scale;
    Reg::MaskReg all = Reg::CreateMask<float>();
    for (uint16_t i = 0; i < n; ++i) {
        Reg::LoadAlign(v, x + i * 64);
        Reg::LoadAlign(scale, k);
        Reg::Mul(v, v, scale, all);
        Reg::StoreAlign(x + i * 64, v, all);
    }
}
```
Use instead:
```cpp
__simd_vf__ inline void Step(__ubuf__ float* x, __ubuf__ float* k, uint16_t n)
{
    Reg::RegTensor<float> v, scale;
    Reg::MaskReg all = Reg::CreateMask<float>();
    Reg::LoadAlign(scale, k);
    for (uint16_t i = 0; i < n; ++i) {
        Reg::LoadAlign(v, x + i * 64);
        Reg::Mul(v, v, scale, all);
        Reg::StoreAlign(x + i * 64, v, all);
    }
}
```

## Fix
Moves the load in front of the loop, with the declarations that it needs, out of a helper too. A queue's buffer is held
through the loop and freed after it. If the loop only converts the data into a `TBuf`, that moves as well. Unless the
loop is [proved](../proofs.md#order) to make a pass, an `if` goes around both.

It is refused if the loop may write the source or the destination under another name, if a helper that would change has
another caller, if earlier lines need a variable that would move, or if the queue's waits also order other buffers.

## Not reported
Loads under a condition; sources that the loop or another core may write; destinations that the loop reuses for
something else; and loops that move no address, which stand in for an `if`.
"""

from collections.abc import Iterator

from kernlint.analyzer.ascend.analyses.invariant_loads import reloading_loop
from kernlint.analyzer.ascend.api import OpKind
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.findings import Finding
from kernlint.checks.registry import Group, rule


@rule("loop-invariant-load", Group.PERF)
def check(unit: TracedUnit) -> Iterator[Finding]:
    for kind in (OpKind.LOAD, OpKind.REGISTER):
        for visits in unit.own_ops(kind):
            loop = reloading_loop(visits[0])
            if loop and all(map(reloading_loop, visits[1:])):
                load = visits[0]
                yield Finding(
                    load.span,
                    f"`{' '.join(load.argument(1).text.split())}` does not change, yet every pass loads it",
                    related=[(loop.header, "in this loop")],
                    help="load it once, before the loop",
                    subject=load,
                    variant="gm" if kind is OpKind.LOAD else "ub",
                )
