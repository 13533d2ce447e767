"""An accumulator is reduced under the mask that its loop's last pass left behind.

## Why it matters
The last mask covers only the tail. Earlier passes filled every lane of the accumulator, and the lanes beyond the tail
are left out of the result. Lengths that are a multiple of the lane count, or that fit one register, hide the fault.

## Example
```cpp
__simd_vf__ inline void Sum(__ubuf__ float* to, __ubuf__ float* from, uint32_t count)
{
    Reg::RegTensor<float> sum, value;
    Reg::MaskReg live, all = Reg::CreateMask<float>();
    Reg::Duplicate(sum, 0.0f);
    uint16_t passes = (count + 63) / 64;
    for (uint16_t i = 0; i < passes; i++) {
        live = Reg::UpdateMask<float>(count);
        Reg::LoadAlign(value, from + i * 64);
        Reg::Add<float, Reg::MaskMergeMode::MERGING>(sum, sum, value, live);
    }
    Reg::Reduce<Reg::ReduceType::SUM>(value, sum, live);
    Reg::StoreAlign(to, value, all);
}
```
Use instead:
```cpp
__simd_vf__ inline void Sum(__ubuf__ float* to, __ubuf__ float* from, uint32_t count)
{
    Reg::RegTensor<float> sum, value;
    Reg::MaskReg live, all = Reg::CreateMask<float>();
    Reg::Duplicate(sum, 0.0f);
    uint16_t passes = (count + 63) / 64;
    for (uint16_t i = 0; i < passes; i++) {
        live = Reg::UpdateMask<float>(count);
        Reg::LoadAlign(value, from + i * 64);
        Reg::Add<float, Reg::MaskMergeMode::MERGING>(sum, sum, value, live);
    }
    Reg::Reduce<Reg::ReduceType::SUM>(value, sum, all);
    Reg::StoreAlign(to, value, all);
}
```

## Not reported
Loops whose last mask is full: `n - 1` passes with the tail peeled, a count of passes that rounds down, or a length
that is a multiple of the lane count. Loops of at most one pass, and reductions inside the loop.
"""

from collections.abc import Iterator

from kernlint.analyzer.ascend.tail_masks import reductions_under_last_mask
from kernlint.analyzer.ascend.unit import Unit
from kernlint.analyzer.findings import Finding
from kernlint.checks.registry import Group, rule


@rule("tail-mask-reduce", Group.CORRECTNESS)
def check(unit: Unit) -> Iterator[Finding]:
    for op, accumulator, loop, maker in (use for kernel in unit.kernels for use in reductions_under_last_mask(kernel)):
        if span := op.span_of_fault(unit.source.path, loop):
            yield Finding(
                span,
                f"`{accumulator.name}` is reduced under the last pass's mask, which leaves out lanes of earlier passes",
                related=[(maker.span, "the mask shrinks to the tail here")],
                help="reduce under a mask of all lanes, and keep the tail's other lanes out of the accumulator",
            )
