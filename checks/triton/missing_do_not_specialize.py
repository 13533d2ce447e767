"""A kernel is specialised on arguments that change between calls, on a target where that is costly.

## Why it matters
Triton keeps one binary for each combination of argument classes: an integer is 1, a multiple of 16 or neither, and a
pointer is aligned or not. On KL3 a change of class reloads the kernel, which takes 10 to 30 ms and dwarfs a copy; the
rule reports the pointers and integers of kernels that only move data or use `tle.dsa`. On Ascend each class costs a
compile of seconds; the rule reports integers that follow the batch, token or sequence count.

## Example
```python
import triton
import triton.language as tl

@triton.jit
def copy(x, y, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + i, tl.load(x + i, mask=i < n), mask=i < n)

def launch(x, y):
    copy[(triton.cdiv(x.numel(), 256),)](x, y, x.numel(), BLOCK=256)
```
Use instead:
```python
import triton
import triton.language as tl

@triton.jit(do_not_specialize=["x", "y", "n"])
def copy(x, y, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + i, tl.load(x + i, mask=i < n), mask=i < n)

def launch(x, y):
    copy[(triton.cdiv(x.numel(), 256),)](x, y, x.numel(), BLOCK=256)
```

## Not reported
CUDA and unknown targets, where specialisation buys wide loads (see `specialized-count`); jit functions that are never
launched; floats and literals; the stride of the innermost axis; arguments that the kernel needs as constants.

## Fix
Adds the names to `do_not_specialize`. This cannot change a value, so it is verified without a run.
"""

from collections.abc import Iterator

from kernlint.analyzer.findings import Finding
from kernlint.analyzer.targets import CHIPS
from kernlint.analyzer.triton.model import TritonFile
from kernlint.analyzer.triton.specialization import unlisted_counts, unlisted_in_data_mover
from kernlint.checks.registry import Group, rule


@rule("missing-do-not-specialize", Group.PERF, targets=("kl3", *(chip.name for chip in CHIPS)))
def check(file: TritonFile) -> Iterator[Finding]:
    on_kl3 = file.family == "kl3"
    for kernel in file.kernels:
        if unlisted := unlisted_in_data_mover(kernel) if on_kl3 else unlisted_counts(kernel):
            cost = "loaded" if on_kl3 else "compiled"
            yield Finding(
                kernel.jit.span,
                f"`{kernel.name}` is {cost} again when the alignment of {unlisted.label} changes",
                related=[(kernel.launches[0].site.call.span, "launched here")],
                help="list these arguments in `do_not_specialize`",
                subject=unlisted,
            )
