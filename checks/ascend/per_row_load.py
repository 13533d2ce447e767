"""A loop loads one small row a pass, where one copy could load many.

## Why it matters
A load costs about the same whether it moves 32 bytes or 8 KB, so the load pipe sets the pace while moving almost
nothing. As for `per-row-store`, the rows must adjoin in GM unless the loop only copies.

## Example
```cpp
__aicore__ inline void Read(GlobalTensor<float> gm, LocalTensor<float> ub, uint16_t rows)
{
    for (uint16_t r = 0; r < rows; r++) {
        DataCopy(ub[r * 32], gm[r * 32], 32);
    }
}
```
Use instead:
```cpp
__aicore__ inline void Read(GlobalTensor<float> gm, LocalTensor<float> ub, uint16_t rows)
{
    DataCopy(ub, gm, rows * 32);
}
```

## Not reported
Rows of unknown length that adjoin in UB already; declare `bounds` if they are short. A loop that stands in for a
strided copy in another arm of its function.
Tiles of 4 KB or more, and lengths named like a tile or a model's width, unless each pass scatters one row by an index.
A length from the tiling counts as a row's under the same conditions as for `per-row-store`.
Gathers; loops that skip rows, wait for other cores or make fewer than 8 passes; and copies that already move several
rows. Nor a small load beside a tile-sized one, or in a pass that streams a long row in an inner loop or works in
nested loops.

## Fix
As for `per-row-store`: one strided copy replaces a loop that only loads, or fills a batch of slots in the queue or
`TBuf`. A pass's loads into queues of one size are batched together, with one counter, unless they are suppressed.

The fix is also refused where the padding changes from row to row or is set in a helper that wraps the copy, where
the loop writes to its own input elsewhere than in the row at hand, and where a queue's rows are scattered by indices,
which may repeat.
"""

from collections.abc import Iterator

from kernlint.analyzer.ascend import heuristics
from kernlint.analyzer.ascend.analyses.row_copies import RowCopy, row_copies
from kernlint.analyzer.ascend.api import OpKind
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.findings import Finding
from kernlint.analyzer.symbolic.guesses import assume
from kernlint.checks.registry import Group, rule


@rule("per-row-load", Group.PERF)
def check(unit: TracedUnit) -> Iterator[Finding[RowCopy]]:
    for kernel in unit.kernels:
        for found in row_copies(kernel, OpKind.LOAD):
            if found.is_sized_by_the_launch and assume(heuristics.is_tile_length(found.copy.row_bytes)):
                continue
            if span := found.span_in(unit.source.path):
                yield Finding(
                    span,
                    f"each pass loads {found.row} from `{found.copy.gm.memory.name}`, {found.place}",
                    related=[(found.loop.header, "the loop over rows")],
                    help="load a batch of rows with one copy",
                    subject=found,
                )
