"""The lanes that a mask turns off hold a value that changes a reduction.

## Why it matters
A masked load still yields a whole tile. Zero in the spare lanes beats every negative number in a `max` and every
positive one in a `min`. It stops being neutral for a `sum` after `x - mean` or `exp(x)`, and never is for a
product. The result is wrong only for sizes that are not a multiple of the tile.

A tensor descriptor pads with zeros too, as does a block pointer along the dimensions that it checks.

## Example
```python
import triton
import triton.language as tl

@triton.jit
def row_max(x, out, n, BLOCK: tl.constexpr):
    row = tl.program_id(0)
    i = tl.arange(0, BLOCK)
    values = tl.load(x + row * n + i, mask=i < n, other=0.0)
    tl.store(out + row, tl.max(values, axis=0))
```
Use instead:
```python
import triton
import triton.language as tl

@triton.jit
def row_max(x, out, n, BLOCK: tl.constexpr):
    row = tl.program_id(0)
    i = tl.arange(0, BLOCK)
    values = tl.load(x + row * n + i, mask=i < n, other=float("-inf"))
    tl.store(out + row, tl.max(values, axis=0))
```

## Not reported
Padding that a `where` or a product with zero removes; reductions along another axis; zero into the `max` of absolute
values, squares, or tensors named as counts, indices or norms; sizes known to be whole tiles. A missing `other` where
zero would be neutral is `undefined-padding`.

## Fix
Changes `other` when one value suits every reduction that the load reaches, and otherwise wraps the reduction's
operand in `tl.where`. An infinity is used only where the elements are proved to be floats and no row is empty.
Otherwise the padding becomes the tile's opposite extreme, as in `tl.where(live, v, tl.min(v))`. Verified through the
launcher, against a run of the original with no padded lanes.
"""

from collections.abc import Iterator

from kernlint.analyzer.findings import Finding
from kernlint.analyzer.symbolic.guesses import assume
from kernlint.analyzer.triton.analyses.padding import NEUTRAL, spoiled_reductions
from kernlint.analyzer.triton.heuristics import may_be_negative
from kernlint.analyzer.triton.ir.lanes import WINDOW
from kernlint.analyzer.triton.model import TritonFile
from kernlint.checks.registry import Group, rule


@rule("reduction-padding", Group.CORRECTNESS)
def check(file: TritonFile) -> Iterator[Finding]:
    for kernel in file.kernels:
        for reduction in spoiled_reductions(kernel):
            guesses = [may_be_negative(kernel, tensor) for tensor in reduction.harmless_unless_negative]
            if not all(map(assume, guesses)):
                continue
            padding, kind = reduction.padding, reduction.kind
            holds = "a value that depends on the data" if padding.fill is None else f"{padding.fill:g}"
            related = [(reduction.site.call.span, "reduced here")]
            if padding.changed_by:
                related.insert(0, (padding.changed_by.span, "the padding changes here"))
            means = "`tl.where`" if WINDOW in padding.source.keywords else "`other` or `tl.where`"
            yield Finding(
                padding.source.span,
                f"the masked-off lanes reach `{kind}` holding {holds}, which changes its result",
                related=related,
                help=f"make those lanes {NEUTRAL[kind]:g} before the `{kind}`, with {means}",
                subject=reduction,
            ).relevant_if(*guesses)
