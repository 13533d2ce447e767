"""A row's chunks are added one after another before its lanes are summed.

## Why it matters
Each addition waits for the one before it, and a masked one also pays for its mask and a select. Adding chunks in
pairs shortens the chain, and only the last, partial chunk needs a mask.

## Example
```cpp
__simd_vf__ inline void Total(__ubuf__ float* src, __ubuf__ float* dst, uint16_t chunks)
{
    Reg::RegTensor<float> sum, x;
    Reg::MaskReg all = Reg::CreateMask<float>();
    Reg::Duplicate(sum, 0.0f);
    for (uint16_t c = 0; c < chunks; c++) {
        Reg::LoadAlign(x, src + c * 64);
        Reg::Add(sum, sum, x, all);
    }
    Reg::ReduceSum(sum, sum, all);
    Reg::StoreAlign<float, Reg::StoreDist::DIST_FIRST_ELEMENT_B32>(dst, sum, all);
}
```
Use instead:
```cpp
__simd_vf__ inline void Total(__ubuf__ float* src, __ubuf__ float* dst, uint16_t chunks)
{
    Reg::RegTensor<float> sum, x, x1;
    Reg::MaskReg all = Reg::CreateMask<float>();
    Reg::Duplicate(sum, 0.0f);
    const uint16_t pairs = chunks / 2;
    const uint16_t leftover = chunks % 2;
    for (uint16_t pair = 0; pair < pairs; pair++) {
        Reg::LoadAlign(x, src + pair * 128);
        Reg::LoadAlign(x1, src + pair * 128 + 64);
        Reg::Add(x, x, x1, all);
        Reg::Add(sum, sum, x, all);
    }
    for (uint16_t rest = 0; rest < leftover; rest++) {
        Reg::LoadAlign(x, src + pairs * 128);
        Reg::Add(sum, sum, x, all);
    }
    Reg::ReduceSum(sum, sum, all);
    Reg::StoreAlign<float, Reg::StoreDist::DIST_FIRST_ELEMENT_B32>(dst, sum, all);
}
```

## Not reported
- Maxima and minima, and sums across rows, which are `serial-accumulator`. No loop gets both findings.
- The last stage of a sum that is already folded, remainder loops, and sums of one partial result for each core.
- Rows known to have fewer than 4 chunks, and bodies with enough other work to fill the wait.

## Fix
Adds whole chunks pairwise, four at a time and without their masks, and merges the partial chunk under its own. It
holds for any run-time row length, and loads no chunk that the original did not load.

Entering an inner loop costs as much as adding a short row. So where a short loop over rows surrounds the sum, the last
four chunks are folded in straight-line code, and a second copy of that loop takes rows of fewer than four chunks.
Elsewhere the odd chunks go first, so that the partial one ends a group of four. The rewrites of `serial-accumulator`
are tried as well, and the fastest verified one is kept.

An integer sum stays the same bit for bit. A float sum changes in its low bits, so `exact-floats = true` refuses it.
The other refusals are those of `serial-accumulator`.
"""

from collections.abc import Iterator

from kernlint.analyzer.ascend import heuristics
from kernlint.analyzer.ascend.analyses.accumulators import Accumulation, serial_chains
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.findings import Finding
from kernlint.analyzer.symbolic.guesses import assume
from kernlint.checks.registry import Group, rule


@rule("linear-sum-fold", Group.PERF)
def check(unit: TracedUnit) -> Iterator[Finding[Accumulation]]:
    for chain in serial_chains(unit):
        if chain.is_row_sum and not assume(heuristics.passes_over_cores(chain.loop)):
            yield Finding(
                chain.span,
                f"a row's chunks are added into `{chain.name}` one after another before its lanes are summed",
                related=[(chain.loop.header, "each pass waits for the one before")],
                help="add the chunks pairwise, and mask only the partial one",
                subject=chain,
            )
