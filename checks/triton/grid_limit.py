"""A grid grows with the input past the limit of 65,535 programs.

## Why it matters
On CUDA axes 1 and 2 hold at most 65,535 programs; on Ascend the whole grid does. The launch then fails, but only on
a long prompt or a large tensor. The rule assumes up to 2**17 tokens or rows and 2**27 elements;
`bounds` in the configuration replaces these by variable name.

## Example
```python
import triton
import triton.language as tl

@triton.jit
def clear(x, width, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(x + tl.program_id(1) * width + i, 0.0, mask=i < width)

def launch(x):
    num_tokens, width = x.shape
    clear[(triton.cdiv(width, 256), num_tokens)](x, width, BLOCK=256)
```
Use instead:
```python
import triton
import triton.language as tl

@triton.jit
def clear(x, width, BLOCK: tl.constexpr):
    i = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    tl.store(x + tl.program_id(0) * width + i, 0.0, mask=i < width)

def launch(x):
    num_tokens, width = x.shape
    clear[(num_tokens, triton.cdiv(width, 256))](x, width, BLOCK=256)
```

## Not reported
Grids that are capped with `min`, or whose size the launcher checks; tiles that are chosen at run time; files that
set `TRITON_ALL_BLOCKS_PARALLEL`; KL3, whose limit is not established. An unknown target gets CUDA's limits.
"""

from collections.abc import Iterator

from kernlint.analyzer.findings import Finding
from kernlint.analyzer.triton.grids import LIMIT, large_grids
from kernlint.analyzer.triton.model import TritonFile
from kernlint.checks.registry import Group, rule


@rule("grid-limit", Group.CORRECTNESS)
def check(file: TritonFile) -> Iterator[Finding]:
    for grid in large_grids(file) if file.family != "kl3" else ():
        where = "the grid" if grid.axis is None else f"grid axis {grid.axis}"
        count = grid.count
        size = f"grows with `{count.value.label}`" if count else f"has {grid.programs:,} programs"
        remedy = "cap the grid" if grid.axis is None else "move the count to axis 0, or cap the grid"
        yield Finding(
            grid.launch.site.call.args[0].span,
            f"{where} of `{grid.launch.kernel_name}` {size}, and the launch fails past {LIMIT:,}",
            related=[(count.value.span, f"{count.kind}, with no cap")] if count else (),
            help=f"{remedy} and loop over the rest in the kernel",
        )
