"""A load, store or atomic has no mask for a last tile that overhangs the tensor.

## Why it matters
When a size is not a multiple of the tile, the last program reads or writes past the end. That corrupts a
neighbouring row or tensor, or faults, and tests on round sizes never show it.

Each axis is checked alone. The evidence is another access that masks the same index, or a grid or loop that rounds
the number of tiles up. A block pointer is reported when a sibling checks the boundary of the same window.

## Example
```python
import triton
import triton.language as tl

@triton.jit
def add(x, y, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = i < n
    tl.store(x + i, tl.load(x + i, mask=inside) + tl.load(y + i), mask=inside)
```
Use instead:
```python
import triton
import triton.language as tl

@triton.jit
def add(x, y, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = i < n
    tl.store(x + i, tl.load(x + i, mask=inside) + tl.load(y + i, mask=inside), mask=inside)
```

## Not reported
Indices that are wrapped or clamped; the even-size arm of an `if`; loops over whole tiles with a peeled tail; sizes
that an assertion or every launch shows to be whole tiles; tensors that are allocated in whole tiles.

## Fix
Adds the sibling's mask and, for a load, an `other` that is neutral for the reductions it reaches. Refused when
siblings disagree on the limit. Verified in Triton's interpreter on a ragged size.
"""

from collections.abc import Iterator

from kernlint.analyzer.findings import Finding
from kernlint.analyzer.triton.block_pointers import unchecked_block_pointers
from kernlint.analyzer.triton.model import TritonFile
from kernlint.analyzer.triton.tails import unmasked_tails
from kernlint.checks.registry import Group, rule


@rule("unmasked-tail", Group.CORRECTNESS)
def check(file: TritonFile) -> Iterator[Finding]:
    for kernel in file.kernels:
        for tail in unmasked_tails(kernel):
            access, first = tail.access, tail.overhangs[0]
            lacks = "no mask along one axis" if access.mask else "no mask"
            yield Finding(
                access.call.span,
                f"this {access.kind} of `{access.tensor_label}` has {lacks}, so its last tile runs past {first.limit}",
                related=[(overhang.evidence, overhang.explanation) for overhang in tail.overhangs],
                help="mask every axis whose size may not be a multiple of the tile",
                subject=tail,
            )
        for access, dimension, sibling in unchecked_block_pointers(kernel):
            yield Finding(
                access.call.span,
                f"this {access.kind} of `{access.tensor_label}` does not check the boundary of dimension {dimension}",
                related=[(sibling.call.span, f"this {sibling.kind} checks the same window")],
                help=f"add {dimension} to `boundary_check`",
            )
