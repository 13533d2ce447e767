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
Adds the names to `do_not_specialize`. Verified through the launcher, by counting Triton's cache keys and comparing the
width of loads and stores in PTX.
"""

from collections.abc import Iterator
from functools import partial

from kernlint.analyzer.findings import Finding
from kernlint.analyzer.triton.analyses.specialization import specialized_arguments
from kernlint.analyzer.triton.heuristics.counts import VaryingCounts
from kernlint.analyzer.triton.ir.lanes import rank
from kernlint.analyzer.triton.ir.values import parameters_in
from kernlint.analyzer.triton.model import JitFunction, TritonFile
from kernlint.checks.registry import Group, rule
from kernlint.checks.triton.missing_do_not_specialize import is_count


@rule("specialized-count", Group.PEDANTIC)
def check(file: TritonFile) -> Iterator[Finding]:
    counts = VaryingCounts(file.host)
    for kernel in file.kernels if file.family in (None, "cuda") else ():
        if unlisted := specialized_arguments(kernel, partial(_is_scalar_count, kernel, counts)):
            yield Finding(
                kernel.jit.span,
                f"`{kernel.name}` is compiled again when the alignment of {unlisted.label} changes",
                related=[(kernel.launches[0].site.call.span, "launched here")],
                help="list these arguments in `do_not_specialize`",
                subject=unlisted,
            ).relevant_if(counts.passed_for(kernel, unlisted.names[0]))


def _is_scalar_count(kernel: JitFunction, counts: VaryingCounts, name: str) -> bool:
    """A count that reaches no vector address or mask, so that knowing its alignment widens no load."""
    parts = (part for access in kernel.accesses for part in (access.pointer, access.mask) if part and rank(part) != 0)
    return is_count(kernel, counts, name) and name not in parameters_in(*parts)
