"""A loop stores one small row a pass, where one copy could store many.

## Why it matters
A store costs about the same whether it moves 32 bytes or 8 KB. In the vendor's MoE routing example, storing a batch of
rows at once takes the store pipe from 21 to 2 us. The rows must adjoin in GM, unless they lie in UB already and the
loop does nothing else: a strided copy steps over even gaps on both sides.

## Example
```cpp
__aicore__ inline void Write(GlobalTensor<float> gm, LocalTensor<float> ub, uint16_t rows)
{
    for (uint16_t r = 0; r < rows; r++) {
        DataCopyPad(gm[r * 20], ub[r * 24], DataCopyExtParams{1, 80, 0, 0, 0});
    }
}
```
Use instead:
```cpp
__aicore__ inline void Write(GlobalTensor<float> gm, LocalTensor<float> ub, uint16_t rows)
{
    DataCopyPad(gm, ub, DataCopyExtParams{rows, 80, 0, 0, 0});
}
```

## Not reported
Rows of unknown length that adjoin in UB already; declare `bounds` if they are short. A loop that stands in for a
strided copy in another arm of its function.
Tiles of 4 KB or more, and lengths named like a tile or a model's width, unless each pass gathers one row by an index.
A length from the tiling counts as a row's only if `DataCopyPad` copies it, no shorter copy follows the loop, and a pass
makes at most 24 calls.
Scatters; loops that skip rows, wait for other cores or make fewer than 8 passes; atomic stores; fills from one
unchanging buffer; and copies that already move several rows. Nor a small store beside a tile-sized one, or in a pass
that streams a long row in an inner loop or does nested scalar loops: batching it would not show.

## Fix
**Where the loop only copies**, one strided copy replaces it. If nothing proves that there are at most 4,095 rows and
that they do not overlap, the loop stays, tests the gaps, and copies as many rows a pass as it can. A helper that only
wraps the copy stays as it is for its other callers.

**Otherwise** each row takes a slot in its queue or `TBuf`, and one strided copy stores the batch, or what the last one
holds. This works through helper methods, for any row length, and in any loop that steps evenly towards a bound.

- Rows of constant length share a buffer that is large enough already. Any other grows, as far as the UB that is left
  allows, at run time if need be and down to one row. Where the other buffers' sizes are not known yet at that point,
  rows of up to 1 KB go 16 at a time, if such a row proves that everything fits.
- Other code may use the same buffer if it writes all that it reads, and leaves a queue empty. Without such code, a
  growing queue with one buffer gets a second where that fits.
- The hand-over, flags and barriers that only the store needs run once a batch. All others stay in every pass.
- Where an inner loop splits long rows, whole rows are batched and pieces still go one at a time.

It is refused where other code calls the loop's helpers, where a row may keep bytes of an earlier one, where the loop
may access rows that it has stored, also through an argument that may be the same buffer, where the wait for the row's
buffer is all that orders another copy, and where the batch needs `DataCopyPad` and the chip lacks it for the type.
"""

from collections.abc import Iterator

from kernlint.analyzer.ascend import heuristics
from kernlint.analyzer.ascend.analyses.row_copies import RowCopy, row_copies
from kernlint.analyzer.ascend.api import OpKind
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.findings import Finding
from kernlint.analyzer.symbolic.guesses import assume
from kernlint.checks.registry import Group, rule


@rule("per-row-store", Group.PERF)
def check(unit: TracedUnit) -> Iterator[Finding[RowCopy]]:
    for kernel in unit.kernels:
        for found in row_copies(kernel, OpKind.STORE):
            if found.is_sized_by_the_launch and assume(heuristics.is_tile_length(found.copy.row_bytes)):
                continue
            if span := found.span_in(unit.source.path):
                yield Finding(
                    span,
                    f"each pass stores {found.row} to `{found.copy.gm.memory.name}`, {found.place}",
                    related=[(found.loop.header, "the loop over rows")],
                    help="collect rows in UB and store them with one copy",
                    subject=found,
                )
