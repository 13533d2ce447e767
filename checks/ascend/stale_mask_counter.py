"""The counter that `UpdateMask` counts down is not set again for each pass of an outer loop.

## Why it matters
`UpdateMask(n)` subtracts a register's worth of lanes from `n`. The first row uses the counter up, so every later row
gets an empty mask: its results are zero or are never stored.

## Example
```cpp
__simd_vf__ inline void Clear(__ubuf__ float* to, uint16_t rows, uint32_t cols, uint32_t pitch)
{
    Reg::RegTensor<float> zero;
    Reg::Duplicate(zero, 0.0f);
    uint16_t chunks = (cols + 63) / 64;
    uint32_t left = cols;
    for (uint16_t r = 0; r < rows; r++) {
        for (uint16_t c = 0; c < chunks; c++) {
            Reg::MaskReg live = Reg::UpdateMask<float>(left);
            Reg::StoreAlign(to + r * pitch + c * 64, zero, live);
        }
    }
}
```
Use instead:
```cpp
__simd_vf__ inline void Clear(__ubuf__ float* to, uint16_t rows, uint32_t cols, uint32_t pitch)
{
    Reg::RegTensor<float> zero;
    Reg::Duplicate(zero, 0.0f);
    uint16_t chunks = (cols + 63) / 64;
    for (uint16_t r = 0; r < rows; r++) {
        uint32_t left = cols;
        for (uint16_t c = 0; c < chunks; c++) {
            Reg::MaskReg live = Reg::UpdateMask<float>(left);
            Reg::StoreAlign(to + r * pitch + c * 64, zero, live);
        }
    }
}
```

## Not reported
A counter that is set again in the outer loop, and one that is meant to span both loops: it starts from the outer
loop's own extent, or from the length of a whole tile that the loops walk without gaps.
"""

from collections.abc import Iterator

from kernlint.analyzer.ascend.tail_masks import stale_counters
from kernlint.analyzer.ascend.unit import Unit
from kernlint.analyzer.findings import Finding
from kernlint.checks.registry import Group, rule


@rule("stale-mask-counter", Group.CORRECTNESS)
def check(unit: Unit) -> Iterator[Finding]:
    for countdown, outer in (found for kernel in unit.kernels for found in stale_counters(kernel)):
        name = countdown.counter.name
        if span := countdown.maker.span_of_fault(unit.source.path, outer):
            yield Finding(
                span,
                f"`{name}` is used up by the outer loop's first pass, so later passes get an empty mask",
                related=[(outer.header, f"this loop does not set `{name}` again")],
                help=f"set `{name}` at the top of each pass of the outer loop",
            )
