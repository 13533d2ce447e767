"""One tile is larger than an Ascend core's unified buffer.

## Why it matters
A program keeps each tile that it loads or stores in UB. Sizes that suit a GPU fail to compile on Ascend with a UB
overflow. The rule counts a single tile, so a kernel that passes it can still overflow.

## Example
```python
import triton
import triton.language as tl

@triton.jit
def clear(x, BLOCK: tl.constexpr):
    tl.store(x + tl.arange(0, BLOCK), tl.zeros([BLOCK], tl.float32))

def launch(x):
    clear[(1,)](x, BLOCK=131072)
```
Use instead:
```python
import triton
import triton.language as tl

@triton.jit
def clear(x, BLOCK: tl.constexpr):
    tl.store(x + tl.arange(0, BLOCK), tl.zeros([BLOCK], tl.float32))

def launch(x):
    clear[(1,)](x, BLOCK=8192)
```

## Not reported
Tiles whose size is not a constant of the launch or in `bounds`; sizes that a tuner picks, since it drops those that
fail; kernels with a `tl.dot`, whose tiles lie in other memories.
"""

import math
from collections.abc import Iterator

from kernlint.analyzer.findings import Finding
from kernlint.analyzer.symbolic.guesses import assume
from kernlint.analyzer.targets import CHIPS
from kernlint.analyzer.triton.analyses.dtypes import tensor_dtype
from kernlint.analyzer.triton.analyses.integers import LargestValues
from kernlint.analyzer.triton.heuristics.callers import usual_element_bytes
from kernlint.analyzer.triton.ir.accesses import PointerAccess
from kernlint.analyzer.triton.ir.lanes import ANY_AXIS, WINDOW, lanes
from kernlint.analyzer.triton.ir.values import TritonOp, dtype_name
from kernlint.analyzer.triton.model import JitFunction, TritonFile
from kernlint.checks.registry import Group, rule


@rule("tile-exceeds-ub", Group.CORRECTNESS, targets=tuple(chip.name for chip in CHIPS))
def check(file: TritonFile) -> Iterator[Finding]:
    capacity = file.target.whole_ub_bytes if file.target else 0
    for kernel in file.kernels if capacity else ():
        if kernel.tuner or any(call.callee == "dot" for call in kernel.trace.calls):
            continue
        launches = [LargestValues(kernel, launch) for launch in kernel.launches] or [LargestValues(kernel, None)]
        findings = (
            _too_large(kernel, sizes, access, capacity)
            for sizes in launches
            for access in kernel.accesses
            if not any(not test.origin for test, _ in access.site.conditions)
        )
        # One that needs no guess is preferred.
        if finding := min(filter(None, findings), key=lambda each: bool(each.assumption), default=None):
            yield finding


def _too_large(kernel: JitFunction, sizes: LargestValues, access: PointerAccess, capacity: int) -> Finding | None:
    extents: dict[int, int] = {}
    for key, axis in lanes(access.call.argument(None, WINDOW) or access.pointer):
        start, end = kernel.trace.by_key[key].args
        if axis != ANY_AXIS and start.number == 0:
            extents[axis] = max(extents.get(axis, 1), sizes.of(end) or 1)
    width, guess = _element_bytes(kernel, access), usual_element_bytes(access.tensor_label)
    size = math.prod(extents.values()) * (width or assume(guess) or 1)
    if size <= capacity:
        return None
    shape = " x ".join(f"{extents[axis]:,}" for axis in sorted(extents, reverse=True))
    return Finding(
        access.call.span,
        f"this tile of {shape} elements takes {size // 1024:,} KiB, and UB holds {capacity // 1024:,} KiB",
        help="make the tile smaller, and loop over the rest or use more programs",
    ).relevant_if(None if width else guess)


def _element_bytes(kernel: JitFunction, access: PointerAccess) -> int | None:
    """Of the widest type that the tile is seen to have."""
    tiles = [access.stored] if access.stored else access.call.users
    names = [tile.data for tile in tiles if tile.op is TritonOp.CAST]
    names += [dtype_name(part) for tile in tiles if tile.callee in ("zeros", "full") for part in tile.args]
    names += [tensor_dtype(kernel, tensor) for tensor in access.tensors]
    return max(
        (bits // 8 for name in names for bits in (8, 16, 32, 64) if name and name.endswith(str(bits))), default=None
    )
