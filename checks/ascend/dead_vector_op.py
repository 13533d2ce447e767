"""A register instruction computes a result that nothing reads.

## Why it matters
At best the compiler removes it; otherwise it takes a slot in every pass. Often it shows a slip: a later instruction
reads the wrong register.

## Example
```cpp
__simd_vf__ inline void Step(__ubuf__ float* x, __ubuf__ float* k, uint16_t n)
{
    Reg::RegTensor<float> v, square;
    Reg::MaskReg all = Reg::CreateMask<float>();
    for (uint16_t i = 0; i < n; ++i) {
        Reg::LoadAlign(v, x + i * 64);
        Reg::Mul(square, v, v, all);
        Reg::StoreAlign(x + i * 64, v, all);
    }
}
```
Use instead:
```cpp
__simd_vf__ inline void Step(__ubuf__ float* x, __ubuf__ float* k, uint16_t n)
{
    Reg::RegTensor<float> v, square;
    Reg::MaskReg all = Reg::CreateMask<float>();
    for (uint16_t i = 0; i < n; ++i) {
        Reg::LoadAlign(v, x + i * 64);
        Reg::Mul(square, v, v, all);
        Reg::StoreAlign(x + i * 64, square, all);
    }
}
```

## Fix
Removes the vector function's dead instructions together, with those that only fed them and the registers that are then
unused. Results stay as they are, so if the instruction was meant to be used, the slip stays too. It is refused if an
argument has a side effect, or if a jump, a macro or a helper may lead to a reader that the model does not see.

## Not reported
Results that any template instantiation or `#if` arm reads, registers passed to a helper, `Duplicate` as a defensive
start value, instructions with two results, and loads that move a pointer.
"""

from collections.abc import Iterator

from kernlint.analyzer.ascend.analyses.liveness import is_dead
from kernlint.analyzer.ascend.api import OpKind
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.findings import Finding
from kernlint.checks.registry import Group, rule


@rule("dead-vector-op", Group.PERF)
def check(unit: TracedUnit) -> Iterator[Finding]:
    for visits in unit.own_ops(OpKind.REGISTER):
        if all(map(is_dead, visits)):
            op = visits[0]
            yield Finding(
                op.span,
                f"nothing reads what `{op.spelling}` leaves in `{op.targets[0].name}`",
                help="remove the instruction, or use its result",
                subject=op,
            )
