"""A loop stores one small row a pass to consecutive addresses.

## Why it matters
A store costs about the same whether it moves 32 bytes or 8 KB. In the vendor's MoE routing example, storing a batch of
rows at once takes the store pipe from 21 to 2 us.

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
Rows of unknown length that lie together in UB already; declare `bounds` if they are short.
Tiles of 4 KB or more, and lengths that a tiling chose, unless each pass gathers one row by an index. Scatters; loops
that skip rows, wait for other cores or make fewer than 8 passes; atomic stores; fills from one unchanging buffer; and
copies that already move several rows. Nor a small store beside a tile-sized one, or in a pass that streams a long row
in an inner loop: batching it would not show.

## Fix
The row's queue or `TBuf` grows to hold a batch, each row takes a slot, and one strided copy stores the batch, or what
the last one holds. This works through helper methods, for any row length, and in any loop that steps evenly towards a
bound. Where the rows lie in UB already, one copy replaces the loop's.

- The batch is sized from the UB that is left, at run time if need be, down to one row. A queue with one buffer gets a
  second where that fits.
- The hand-over, flags and barriers that only the store needs run once a batch. All others stay in every pass.
- Where an inner loop splits long rows, whole rows are batched and pieces still go one at a time.

It is refused where the buffer has other uses, where a row may keep bytes of an earlier one, where the loop may access
rows that it has stored, also through an argument that may be the same buffer, where the wait for the row's buffer is
all that orders another copy, and where the batch needs `DataCopyPad` and the chip lacks it for the element type.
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
            if span := found.op.span_of_fault(unit.source.path, found.loop):
                yield Finding(
                    span,
                    f"each pass stores {found.row} to `{found.copy.gm.memory.name}`, right after the last",
                    related=[(found.loop.header, "the loop over rows")],
                    help="collect rows in UB and store them with one copy",
                    subject=found,
                )
