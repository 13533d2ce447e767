"""An accumulator is updated under a shrinking mask in zeroing mode.

## Why it matters
Register operations set the lanes outside their mask to zero unless told to merge. In a last pass that is only partly
full, this wipes what all earlier passes gathered in the other lanes.

## Example
```cpp
__simd_vf__ inline void Sum(__ubuf__ float* to, __ubuf__ float* from, uint32_t count)
{
    Reg::RegTensor<float> sum, value;
    Reg::MaskReg all = Reg::CreateMask<float>();
    Reg::Duplicate(sum, 0.0f);
    uint16_t passes = (count + 63) / 64;
    for (uint16_t i = 0; i < passes; i++) {
        Reg::MaskReg live = Reg::UpdateMask<float>(count);
        Reg::LoadAlign(value, from + i * 64);
        Reg::Add(sum, sum, value, live);
    }
    Reg::StoreAlign(to, sum, all);
}
```
Use instead:
```cpp
__simd_vf__ inline void Sum(__ubuf__ float* to, __ubuf__ float* from, uint32_t count)
{
    Reg::RegTensor<float> sum, value;
    Reg::MaskReg all = Reg::CreateMask<float>();
    Reg::Duplicate(sum, 0.0f);
    uint16_t passes = (count + 63) / 64;
    for (uint16_t i = 0; i < passes; i++) {
        Reg::MaskReg live = Reg::UpdateMask<float>(count);
        Reg::LoadAlign(value, from + i * 64);
        Reg::Add<float, Reg::MaskMergeMode::MERGING>(sum, sum, value, live);
    }
    Reg::StoreAlign(to, sum, all);
}
```

## Not reported
Registers that nothing reads after the loop, such as indices; masks that stay the same in every pass; and loops whose
masks are all full, or that make at most one pass.

## Fix
Adds `MaskMergeMode::MERGING` to `Add`, `Max` or `Min`; the other operations lack that mode. The results change, so it
is verified only by a program that checks them and fails before the fix.
"""

from collections.abc import Iterator

from kernlint.analyzer.ascend.tail_masks import zeroed_accumulators
from kernlint.analyzer.ascend.unit import Unit
from kernlint.analyzer.findings import Finding
from kernlint.checks.registry import Group, rule


@rule("zeroed-accumulator", Group.CORRECTNESS)
def check(unit: Unit) -> Iterator[Finding]:
    for use in (use for kernel in unit.kernels for use in zeroed_accumulators(kernel)):
        if span := use.op.span_of_fault(unit.source.path, use.loop):
            yield Finding(
                span,
                f"`{use.op.spelling}` zeroes the lanes of `{use.accumulator.name}` that a partial last mask leaves out",
                related=[(use.maker.span, "the mask shrinks to the tail here")],
                help="use `MaskMergeMode::MERGING`, or neutralise the tail's other lanes and update under a full mask",
                subject=use,
            )
