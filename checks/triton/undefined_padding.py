"""A sum or dot relies on masked-off lanes being zero, which the backend does not promise.

## Why it matters
Without `other`, the spare lanes of a masked load are undefined. CUDA happens to zero them; the CPU backend and later
Ascend releases do not. On Ascend even `other=0` has been seen to leave garbage in a tile that goes straight into
`tl.dot`, so there such a load needs a `tl.where`.

## Example
```python
import triton
import triton.language as tl

@triton.jit
def row_sum(x, out, n, BLOCK: tl.constexpr):
    row = tl.program_id(0)
    i = tl.arange(0, BLOCK)
    values = tl.load(x + row * n + i, mask=i < n)
    tl.store(out + row, tl.sum(values, axis=0))
```
Use instead:
```python
import triton
import triton.language as tl

@triton.jit
def row_sum(x, out, n, BLOCK: tl.constexpr):
    row = tl.program_id(0)
    i = tl.arange(0, BLOCK)
    values = tl.load(x + row * n + i, mask=i < n, other=0.0)
    tl.store(out + row, tl.sum(values, axis=0))
```

## Not reported
Padding that reaches no reduction, or passes through a `where` first.
"""

from collections.abc import Iterator

from kernlint.analyzer.findings import Finding
from kernlint.analyzer.triton.guards import never_overhangs
from kernlint.analyzer.triton.model import TritonFile
from kernlint.analyzer.triton.padding import padded_reductions
from kernlint.checks.registry import Group, rule


@rule("undefined-padding", Group.PEDANTIC)
def check(file: TritonFile) -> Iterator[Finding]:
    for kernel in file.kernels:
        for reduction in padded_reductions(kernel):
            padding, kind = reduction.padding, reduction.kind
            unreliable = file.family == "ascend" and kind == "dot" and reduction.reads_the_load
            if not (padding.undefined or unreliable) or not reduction.is_neutral:
                continue
            if not never_overhangs(kernel, padding.bound):
                cause = "has no `other`" if padding.undefined else "may not be zero-filled on Ascend"
                yield Finding(
                    padding.source.span,
                    f"this masked load {cause}, and its spare lanes reach `{kind}`",
                    related=[(reduction.site.call.span, "reduced here")],
                    help="zero the spare lanes with `tl.where`" if unreliable else "pass `other=0`",
                )
