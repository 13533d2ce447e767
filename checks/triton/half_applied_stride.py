"""A stride scales only one of a tile's start and its lanes.

## Why it matters
`start + lanes * stride` is right for the first tile, and for every tile when the stride is 1. On a strided tensor each
later tile starts at the wrong element. The mask shows that `start + lanes` is one index.

## Example
```python
import triton
import triton.language as tl

@triton.jit
def clear(x, n, stride, BLOCK: tl.constexpr):
    start, i = tl.program_id(0) * BLOCK, tl.arange(0, BLOCK)
    tl.store(x + start + i * stride, 0.0, mask=start + i < n)
```
Use instead:
```python
import triton
import triton.language as tl

@triton.jit
def clear(x, n, stride, BLOCK: tl.constexpr):
    start, i = tl.program_id(0) * BLOCK, tl.arange(0, BLOCK)
    tl.store(x + (start + i) * stride, 0.0, mask=start + i < n)
```

## Not reported
Accesses whose mask does not join the two; a start that another axis of the tile shares; strides that are always 1;
the last of several strides, in a kernel that follows tables of offsets into packed or paged buffers.

## Fix
Scales the start, in 64 bits, where it is a term of the address in the access itself. Verified through the launcher: a
strided input now gives what its contiguous copy gives.
"""

from collections.abc import Iterator

from kernlint.analyzer.findings import Finding
from kernlint.analyzer.symbolic.guesses import assume
from kernlint.analyzer.triton.analyses.bounds import Bound, bounds_in
from kernlint.analyzer.triton.analyses.repairs import UnscaledStart
from kernlint.analyzer.triton.heuristics.callers import may_not_be_one
from kernlint.analyzer.triton.heuristics.strides import is_stride
from kernlint.analyzer.triton.ir import affine
from kernlint.analyzer.triton.ir.accesses import PointerAccess, is_block_pointer
from kernlint.analyzer.triton.ir.affine import Atom, polynomial
from kernlint.analyzer.triton.ir.values import DependsOn, TritonOp
from kernlint.analyzer.triton.model import JitFunction, TritonFile
from kernlint.checks.registry import Group, rule


@rule("half-applied-stride", Group.CORRECTNESS)
def check(file: TritonFile) -> Iterator[Finding]:
    for kernel in file.kernels:
        for access in kernel.accesses:
            for bound, axis in () if is_block_pointer(access.pointer) else bounds_in(access.mask):
                if finding := _half_applied(kernel, access, bound, (bound.lanes.key, axis)):
                    yield finding


def _half_applied(kernel: JitFunction, access: PointerAccess, bound: Bound, atom: Atom) -> Finding | None:
    address, starts = polynomial(access.pointer), bound.values_in(bound.start)
    if len(bound.start.terms) != 1 or not any(each.origin & DependsOn.INDEX for each in starts):
        return None
    of_lanes, of_start = address.coefficient(atom), affine.quotient_of_multiples(address, bound.start)
    if not of_lanes or (of_lanes == 1) == (of_start == 1):
        return None
    scale = (of_start if of_lanes == 1 else of_lanes).atom
    if scale is None or any(address.coefficient(other) == of_start for other in affine.lane_atoms(address)):
        return None
    stride = kernel.trace.by_key[scale[0]]
    if stride.op is not TritonOp.PARAM:
        return None
    passed = kernel.options_for(stride)
    fact = is_stride(stride, passed)
    if not assume(fact) or (passed and all(each.number == 1 for each in passed)):
        return None
    if not assume(may_not_be_one(kernel, stride)):
        return None
    scaled, plain = ("start", "lanes") if of_lanes == 1 else ("lanes", "start")
    return Finding(
        access.call.span,
        f"`{stride.label}` scales the {scaled} of this tile of `{access.tensor_label}` but not its {plain}, "
        "so the address is wrong unless it is 1",
        help=f"multiply the whole index by `{stride.label}`",
        subject=None if of_lanes == 1 else UnscaledStart(kernel, access, bound.start, stride),
    ).relevant_if(fact)
