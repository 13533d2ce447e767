"""A varying count splits the compile cache without widening any load.

## Why it matters
Triton compiles up to three variants for each integer argument. On a GPU that usually pays, because a known alignment
allows wide loads. A count that reaches no vector address or mask gains nothing from it.

## Example
```python
import triton
import triton.language as tl

@triton.jit
def clear(x, rows, BLOCK: tl.constexpr):
    row = tl.program_id(0)
    if row < rows:
        tl.store(x + row * BLOCK + tl.arange(0, BLOCK), 0.0)

def launch(x):
    clear[(1024,)](x, x.shape[0], BLOCK=256)
```
Use instead:
```python
import triton
import triton.language as tl

@triton.jit(do_not_specialize=["rows"])
def clear(x, rows, BLOCK: tl.constexpr):
    row = tl.program_id(0)
    if row < rows:
        tl.store(x + row * BLOCK + tl.arange(0, BLOCK), 0.0)

def launch(x):
    clear[(1024,)](x, x.shape[0], BLOCK=256)
```

## Not reported
Pointers, strides, and counts in a vector address or mask. Ascend and KL3 have `missing-do-not-specialize`.

## Fix
Adds the names to `do_not_specialize`. Verified by counting Triton's cache keys and comparing the width of loads and
stores in PTX.
"""

from collections.abc import Iterator

from kernlint.analyzer.findings import Finding
from kernlint.analyzer.triton.model import TritonFile
from kernlint.analyzer.triton.specialization import unlisted_scalar_counts
from kernlint.checks.registry import Group, rule


@rule("specialized-count", Group.PEDANTIC)
def check(file: TritonFile) -> Iterator[Finding]:
    for kernel in file.kernels if file.family in (None, "cuda") else ():
        if unlisted := unlisted_scalar_counts(kernel):
            yield Finding(
                kernel.jit.span,
                f"`{kernel.name}` is compiled again when the alignment of {unlisted.label} changes",
                related=[(kernel.launches[0].site.call.span, "launched here")],
                help="list these arguments in `do_not_specialize`",
                subject=unlisted,
            )
