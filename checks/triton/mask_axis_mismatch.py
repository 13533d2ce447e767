"""An index lies along one axis of an address and along another in its mask.

## Why it matters
`[:, None]` and `[None, :]` are easily swapped, and broadcasting hides it. The mask then bounds the wrong lanes, so the
access leaves the tensor or skips part of it. Square tiles of whole sizes compile and pass their tests.

## Example
```python
import triton
import triton.language as tl

@triton.jit
def clear(x, height, width, TALL: tl.constexpr, WIDE: tl.constexpr):
    row, col = tl.arange(0, TALL), tl.arange(0, WIDE)
    live = (row[:, None] < height) & (col[None, :] < width)
    tl.store(x + row[:, None] * width + col[:, None], 0.0, mask=live)
```
Use instead:
```python
import triton
import triton.language as tl

@triton.jit
def clear(x, height, width, TALL: tl.constexpr, WIDE: tl.constexpr):
    row, col = tl.arange(0, TALL), tl.arange(0, WIDE)
    live = (row[:, None] < height) & (col[None, :] < width)
    tl.store(x + row[:, None] * width + col[None, :], 0.0, mask=live)
```

## Not reported
An index that the address or the mask uses along both axes; tiles that are reshaped or permuted.

## Fix
Turns the index in the address, where that has two indices on one axis and none on the other. Refused if the turned
index is used for anything but accesses with that mask. Verified through the launcher, on a launch that had a fault.
"""

import ast
from collections.abc import Iterator

from kernlint.analyzer.findings import Finding
from kernlint.analyzer.symbolic.polynomials import Polynomial
from kernlint.analyzer.triton.analyses.bounds import bounds_in
from kernlint.analyzer.triton.analyses.repairs import TurnedIndex
from kernlint.analyzer.triton.analyses.tails import indexes
from kernlint.analyzer.triton.ir import affine
from kernlint.analyzer.triton.ir.accesses import PointerAccess, is_block_pointer
from kernlint.analyzer.triton.ir.affine import polynomial
from kernlint.analyzer.triton.ir.lanes import ANY_AXIS, lanes, rank
from kernlint.analyzer.triton.ir.values import TritonOp, TritonValue, arithmetic_inputs
from kernlint.analyzer.triton.model import JitFunction, TritonFile
from kernlint.checks.registry import Group, rule


@rule("mask-axis-mismatch", Group.CORRECTNESS)
def check(file: TritonFile) -> Iterator[Finding]:
    for kernel in file.kernels:
        for access in kernel.accesses:
            if access.mask and not is_block_pointer(access.pointer) and (finding := _mismatch(kernel, access)):
                yield finding


def _mismatch(kernel: JitFunction, access: PointerAccess) -> Finding | None:
    bounds, placed = list(bounds_in(access.mask)), lanes(access.pointer)
    if any(axis == ANY_AXIS for _, axis in (*placed, *bounds)) or (rank(access.pointer) or 0) < 2:
        return None
    for bound, axis in bounds:
        key = bound.lanes.key
        others = [at for each, at in affine.lane_atoms(polynomial(access.pointer)) if each == key and at != axis]
        if len(others) != 1 or any(
            other.start == bound.start and other.lanes.key == key and at == others[0] for other, at in bounds
        ):
            continue
        index = bound.start + Polynomial.of((key, others[0]))
        views = [
            each for each in arithmetic_inputs(access.pointer) if each.op is TritonOp.VIEW and polynomial(each) == index
        ]
        if (key, axis) in placed:
            # A square tile has one `arange` on both axes, so only the starts tell them apart.
            if bound.start == 0 or indexes(access, (key, axis), bound) or not indexes(access, (key, others[0]), bound):
                continue
        elif not views and not indexes(access, (key, others[0]), bound):
            continue
        return _finding(kernel, access, views, is_flat=all(at != axis for _, at in placed))
    return None


def _finding(kernel: JitFunction, access: PointerAccess, views: list[TritonValue], *, is_flat: bool) -> Finding:
    """The address is to blame if it has two indices on one axis and none on the mask's other axis."""
    assert access.mask
    indices = {
        each.args[0].key for each in arithmetic_inputs(access.pointer) if each.op is TritonOp.VIEW and lanes(each)
    }
    blamed = views[0] if views and is_flat and len(indices) > 1 else None
    name = f"`{views[0].args[0].label}`" if views else "an index"
    node = blamed.node if blamed and len(views) == 1 else None
    return Finding(
        (blamed or access.call).span,
        f"{name} runs along one axis in the address of `{access.tensor_label}`, and along another in the mask",
        related=[(access.mask.span, "the mask")],
        help="give the index the same `[:, None]` or `[None, :]` in both",
        subject=TurnedIndex(kernel, access, node) if isinstance(node, ast.Subscript) else None,
    )
