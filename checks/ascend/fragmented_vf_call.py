"""A scalar loop starts a vector function for each row.

## Why it matters
Each call pays for its parameters, its start and its end, and nothing overlaps from one call to the next. With short
rows that is most of the time.

## Example
```cpp
__simd_vf__ inline void Double(__ubuf__ float* y, __ubuf__ float* x)
{
    Reg::RegTensor<float> v;
    Reg::MaskReg all = Reg::CreateMask<float>();
    Reg::LoadAlign(v, x);
    Reg::Add(v, v, v, all);
    Reg::StoreAlign(y, v, all);
}

__aicore__ inline void Rows(__ubuf__ float* y, __ubuf__ float* x, uint16_t rows)
{
    for (uint16_t r = 0; r < rows; r++) {
        asc_vf_call<Double>(y + r * 64, x + r * 64);
    }
}
```
Use instead:
```cpp
__simd_vf__ inline void Double(__ubuf__ float* y, __ubuf__ float* x, uint16_t rows)
{
    Reg::RegTensor<float> v;
    Reg::MaskReg all = Reg::CreateMask<float>();
    for (uint16_t r = 0; r < rows; r++) {
        Reg::LoadAlign(v, x + r * 64);
        Reg::Add(v, v, v, all);
        Reg::StoreAlign(y + r * 64, v, all);
    }
}

__aicore__ inline void Rows(__ubuf__ float* y, __ubuf__ float* x, uint16_t rows)
{
    asc_vf_call<Double>(y, x, rows);
}
```

## Not reported
Loops of under four passes; loops that also copy, synchronise or branch; rows of changing length or at uneven
addresses; calls that hand state to each other through UB; and functions whose loops are nested four deep already.

## Fix
Moves the loop inside. A `__VEC_SCOPE__` block swaps places with it. A `__simd_vf__` function in the same file gets the
row count and the strides as parameters, or a copy that does if it has other callers, and a per-row `GetValue` argument
becomes a broadcast load. Unless the rows are proved to lie apart, a `LocalMemBar` keeps their order.
"""

from collections.abc import Iterator

from kernlint.analyzer.ascend.analyses.fragments import FragmentedCall, fragmented_calls
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.findings import Finding
from kernlint.checks.registry import Group, rule


@rule("fragmented-vf-call", Group.PERF)
def check(unit: TracedUnit) -> Iterator[Finding[FragmentedCall]]:
    for kernel in unit.kernels:
        for found in fragmented_calls(kernel):
            if span := found.place_in(unit.source.path):
                yield Finding(
                    span,
                    f"`{found.name}` is started once for each pass of a scalar loop",
                    related=[(found.loop.header, "this loop does nothing else")],
                    help="move the loop into the vector function",
                    subject=found,
                )
