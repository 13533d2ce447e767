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
from kernlint.analyzer.triton.padding import masked_loads_into_dot, padded_reductions
from kernlint.checks.registry import Group, rule


@rule("undefined-padding", Group.PEDANTIC)
def check(file: TritonFile) -> Iterator[Finding]:
    for kernel in file.kernels:
        for dot, load in masked_loads_into_dot(kernel) if file.family == "ascend" else ():
            yield Finding(
                load.span,
                "on Ascend the spare lanes of this masked load may not be zero when they reach `dot`",
                related=[(dot.span, "multiplied here")],
                help="zero the spare lanes with `tl.where`",
            )
        for reduction in padded_reductions(kernel):
            padding = reduction.padding
            if padding.undefined and reduction.is_neutral and not never_overhangs(kernel, padding.bound):
                yield Finding(
                    padding.source.span,
                    f"this masked load has no `other`, and its spare lanes reach `{reduction.kind}`",
                    related=[(reduction.site.call.span, "reduced here")],
                    help="pass `other=0`",
                )
