"""One program reads and writes the same elements through tiles of different layouts, with no barrier between.

## Why it matters
On a GPU a program is many threads, and a tile's shape decides which thread has which element. One thread can then
overwrite an element before another has read it, or read it before it is written. An interpreter never shows this.

## Example
```python
import triton
import triton.language as tl

@triton.jit
def roll(history, oldest, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    first = tl.load(history + i)
    tl.store(history + tl.arange(0, 4)[:, None] * BLOCK + i[None, :], 0.0)
    tl.store(oldest + i, first)
```
Use instead:
```python
import triton
import triton.language as tl

@triton.jit
def roll(history, oldest, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    first = tl.load(history + i)
    tl.debug_barrier()
    tl.store(history + tl.arange(0, 4)[:, None] * BLOCK + i[None, :], 0.0)
    tl.store(oldest + i, first)
```

## Not reported
Tiles of one shape at one address; a tile that is computed from its own row; masks that may keep the two apart;
scalars; Ascend and KL3, where a program is one thread.
"""

from collections.abc import Iterator
from itertools import combinations

from kernlint.analyzer.findings import Finding
from kernlint.analyzer.triton.analyses.bounds import conjuncts
from kernlint.analyzer.triton.analyses.tails import on_opposite_arms
from kernlint.analyzer.triton.api import REDUCTIONS
from kernlint.analyzer.triton.ir import affine
from kernlint.analyzer.triton.ir.accesses import PointerAccess
from kernlint.analyzer.triton.ir.affine import SCALAR, polynomial
from kernlint.analyzer.triton.ir.lanes import lanes
from kernlint.analyzer.triton.ir.values import TritonOp, inputs
from kernlint.analyzer.triton.model import JitFunction, TritonFile
from kernlint.checks.registry import Group, rule

_WARP, _LONGEST_SHIFT = 32, 3
_MOST_ACCESSES = 24
"""Of one tensor; pairs of them are compared."""


@rule("missing-program-barrier", Group.CORRECTNESS)
def check(file: TritonFile) -> Iterator[Finding]:
    for kernel in file.kernels if file.family in (None, "cuda") else ():
        written = {access.tensors for access in kernel.accesses if access.kind == "store" and access.tensors}
        for tensors in sorted(written, key=sorted):
            accesses = [each for each in kernel.accesses if each.tensors == tensors and _is_plain(each)]
            for first, second in combinations(accesses[:_MOST_ACCESSES], 2):
                if (
                    first.kind != second.kind
                    and _share_elements(first, second)
                    and not _are_ordered(kernel, first, second)
                ):
                    yield Finding(
                        second.call.span,
                        f"this {second.kind} of `{second.tensor_label}` can overtake an earlier {first.kind} of the "
                        "same elements, which other threads of the program do",
                        related=[(first.call.span, f"the {first.kind}, through a tile of another shape or start")],
                        help="put `tl.debug_barrier()` between them",
                    )


def _is_plain(access: PointerAccess) -> bool:
    parts = conjuncts(access.mask) if access.mask else []
    is_bounded = all(bound for _, bound, _ in parts)
    return access.kind in ("load", "store") and is_bounded and bool(lanes(access.pointer))


def _share_elements(first: PointerAccess, second: PointerAccess) -> bool:
    """Whether one tile is a row or a column of the other, or the other moved by a few elements."""
    if _is_shifted(first, second):
        return True
    small, large = sorted(
        (polynomial(first.pointer), polynomial(second.pointer)), key=lambda total: len(affine.lane_atoms(total))
    )
    if len(affine.lane_atoms(small)) != 1 or len(affine.lane_atoms(large)) != 2:
        return False
    [own] = affine.lane_atoms(small)
    for shared, other in (affine.lane_atoms(large), affine.lane_atoms(large)[::-1]):
        step = large.coefficient(other)
        if shared[0] != own[0] or not step or large.coefficient(shared) != small.coefficient(own):
            continue
        gap = small.without(lambda atom: atom[1] != SCALAR) - large.without(lambda atom: atom[1] != SCALAR)
        rows = gap.divided_by(step)
        count = affine.extent(first.call.trace.by_key[other[0]]).constant or 1
        if gap == 0 or (rows and rows.constant is not None and 0 <= rows.constant < count):
            return True
    return False


def _is_shifted(first: PointerAccess, second: PointerAccess) -> bool:
    address = polynomial(first.pointer)
    gap, atoms = (address - polynomial(second.pointer)).constant, affine.lane_atoms(address)
    if not gap or len(atoms) != 1 or address.coefficient(atoms[0]) != 1:
        return False
    # Within one warp the threads run in step.
    length = affine.extent(first.call.trace.by_key[atoms[0][0]]).constant
    return abs(gap) <= _LONGEST_SHIFT and (length is None or length > _WARP)


def _are_ordered(kernel: JitFunction, first: PointerAccess, second: PointerAccess) -> bool:
    is_computed_from_it = second.stored is not None and first.call in inputs(second.stored)
    if on_opposite_arms(first, second) or (is_computed_from_it and not _is_shifted(first, second)):
        return True
    calls = kernel.trace.calls
    between = calls[calls.index(first.call) : calls.index(second.call)]
    # A reduction across warps waits for them all, and a call that was not followed may.
    return any("barrier" in call.callee or call.callee in REDUCTIONS or call.op is TritonOp.EXTERN for call in between)
