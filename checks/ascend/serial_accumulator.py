"""Every pass of a vector loop waits for the one before it, through a single accumulator.

## Why it matters
The vector unit starts two instructions a cycle, but `acc = op(acc, x)` cannot start until the previous pass has
finished with `acc`. With little else in the body, the unit idles most of the time. `#pragma unroll` does not help,
since the chain stays as long.

## Example
```cpp
__simd_vf__ inline void ColumnSum(__ubuf__ float* src, __ubuf__ float* dst, uint16_t rows, uint32_t pitch)
{
    Reg::RegTensor<float> sum, x;
    Reg::MaskReg all = Reg::CreateMask<float>();
    Reg::Duplicate(sum, 0.0f);
    for (uint16_t r = 0; r < rows; r++) {
        Reg::LoadAlign(x, src + r * pitch);
        Reg::Add(sum, sum, x, all);
    }
    Reg::StoreAlign(dst, sum, all);
}
```
Use instead:
```cpp
__simd_vf__ inline void ColumnSum(__ubuf__ float* src, __ubuf__ float* dst, uint16_t rows, uint32_t pitch)
{
    Reg::RegTensor<float> sum, sum1, x;
    Reg::MaskReg all = Reg::CreateMask<float>();
    Reg::Duplicate(sum, 0.0f);
    Reg::Duplicate(sum1, 0.0f);
    const uint16_t groups = rows / 2;
    const uint16_t leftover = rows % 2;
    for (uint16_t group = 0; group < groups; group++) {
        const uint16_t r = group * 2;
        Reg::LoadAlign(x, src + r * pitch);
        Reg::Add(sum, sum, x, all);
        Reg::LoadAlign(x, src + (r + 1) * pitch);
        Reg::Add(sum1, sum1, x, all);
    }
    Reg::Add(sum, sum, sum1, all);
    for (uint16_t rest = 0; rest < leftover; rest++) {
        const uint16_t r = groups * 2 + rest;
        Reg::LoadAlign(x, src + r * pitch);
        Reg::Add(sum, sum, x, all);
    }
    Reg::StoreAlign(dst, sum, all);
}
```

## Not reported
- A register that the loop also reads for something else: a running sum, an online softmax, an argmax, an index.
- Loops that carry several registers, or combine several terms before each update, and their remainder loops.
- Bodies with enough other work to fill the wait.
- Loops known to make fewer than 4 passes, and the merge of a pairwise sum's few cache levels.
- A sum whose lanes are then added up, which is `linear-sum-fold`.

## Fix
Offers several rewrites and keeps the fastest one that is verified:

- 4 or 2 accumulators, combined after the loop;
- folding four passes pairwise before each update;
- for a maximum or minimum, taking a term from each half of the loop in one pass, which needs no second loop;
- for a loop along a row, the row fold of `linear-sum-fold`;
- where the trip count is unknown, an unroll or a fold from 16 or 32 passes up only, so that short loops lose nothing.

They take `Add`, `Max`, `Min`, `MulAddDst` and `Axpy`, any start value and any trip count, with casts, load helpers,
`if constexpr`, moving pointers, address registers and tail masks in the body. The update may go through a temporary
and a merging `Move` or `Select`. The loop as written stays, for the last few passes, and every loop has the
hardware-loop form. No launch is needed: a generated harness runs it. A rewrite that adds more than 60 lines must save
1% for every 4 of them, and a body with an `if constexpr` is written twice at most, besides the original.

Maxima, minima and integer sums stay the same bit for bit. A float sum changes in its low bits, so
`exact-floats = true` refuses it. These are refused too:

- a sum kept in `half` or `bfloat16_t`, or in a template type that the project may use with one: it can overflow in one
  order and not in another;
- a loop that the host never lets make 4 passes;
- a changing mask that zeroes the accumulator's other lanes, unless it is a plain `UpdateMask`;
- a body with a call that kernlint cannot follow, a lambda, a run-time branch or a preprocessor line;
- a rewrite that would need more than 32 vector or 8 mask registers.
"""

from collections.abc import Iterator

from kernlint.analyzer.ascend import heuristics
from kernlint.analyzer.ascend.analyses.accumulators import Accumulation, serial_chains
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.findings import Finding
from kernlint.analyzer.symbolic.guesses import assume
from kernlint.analyzer.symbolic.values import Value
from kernlint.checks.registry import Group, rule


@rule("serial-accumulator", Group.PERF)
def check(unit: TracedUnit) -> Iterator[Finding[Accumulation]]:
    for chain in serial_chains(unit):
        if not chain.is_row_sum and not assume(heuristics.passes_over_cores(chain.loop)):
            yield Finding(
                chain.span,
                f"{_describe_trips(chain.loop.trips)} waits for the previous `{chain.updates[0].spelling}` "
                f"into `{chain.name}`",
                related=[(chain.loop.header, "this loop has little else to do meanwhile")],
                help="spread the passes over several accumulators, and combine them after the loop",
                subject=chain,
            )


def _describe_trips(trips: Value | None) -> str:
    return f"each of the {trips.const} passes" if trips is not None and trips.const is not None else "each pass"
