"""A loop loads one small row a pass from consecutive addresses.

## Why it matters
A load costs about the same whether it moves 32 bytes or 8 KB, so the load pipe sets the pace while moving almost
nothing.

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
Rows of unknown length that lie together in UB already; declare `bounds` if they are short.
Tiles of 4 KB or more, and lengths that a tiling chose, unless each pass scatters one row by an index. Gathers; loops
that skip rows, wait for other cores or make fewer than 8 passes; and copies that already move several rows.
Nor a small load beside a tile-sized one, or in a pass that streams a long row in an inner loop.

## Fix
As for `per-row-store`: the queue or `TBuf` grows to hold a batch that one strided copy fills, or one copy replaces a
loop that only loads. It is also refused for rows with padding, where the loop writes to its own input elsewhere than
in the row at hand, and where a queue's rows are scattered by indices, which may repeat.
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
            if span := found.op.span_of_fault(unit.source.path, found.loop):
                yield Finding(
                    span,
                    f"each pass loads {found.row} from `{found.copy.gm.memory.name}`, right after the last",
                    related=[(found.loop.header, "the loop over rows")],
                    help="load a batch of rows with one copy",
                    subject=found,
                )
