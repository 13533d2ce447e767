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
that an assertion or every launch shows to be whole tiles; tensors that are allocated in whole tiles; sizes that a
comment or docstring calls a multiple; the dimensions of the weights in a matrix product, other than a vocabulary.

## Fix
Adds the sibling's mask and, for a load, an `other` that is neutral for the reductions it reaches. Refused unless the
lanes that a load loses never reach a result, or every launcher proves that a lane past the limit leaves the tensor.
Verified through the launcher, on its real tensors.
"""

from collections.abc import Iterator
from functools import reduce
from operator import add

from kernlint.analyzer.findings import Finding
from kernlint.analyzer.symbolic.facts import Guessed
from kernlint.analyzer.symbolic.guesses import assume
from kernlint.analyzer.triton.analyses.tails import Overhang, Tail, unmasked_tails
from kernlint.analyzer.triton.heuristics.callers import leaves_no_room, leaves_tiles_ragged, may_be_ragged
from kernlint.analyzer.triton.ir.accesses import PointerAccess, is_block_pointer
from kernlint.analyzer.triton.ir.affine import polynomial
from kernlint.analyzer.triton.ir.values import DependsOn, TritonOp, TritonValue
from kernlint.analyzer.triton.model import JitFunction, TritonFile
from kernlint.checks.registry import Group, rule


@rule("unmasked-tail", Group.CORRECTNESS)
def check(file: TritonFile) -> Iterator[Finding]:
    for kernel in file.kernels:
        yield from filter(None, map(_reported, unmasked_tails(kernel)))
        for access, dimension, sibling in _unchecked_block_pointers(kernel):
            yield Finding(
                access.call.span,
                f"this {access.kind} of `{access.tensor_label}` does not check the boundary of dimension {dimension}",
                related=[(sibling.call.span, f"this {sibling.kind} checks the same window")],
                help=f"add {dimension} to `boundary_check`",
            )


def _reported(tail: Tail) -> Finding | None:
    """None if names suggest that every overhanging tile is whole, or has room."""
    access = tail.access
    guessed = [(each, _guesses(tail.kernel, each)) for each in tail.overhangs]
    likely = [(overhang, guesses) for overhang, guesses in guessed if all(map(assume, guesses))]
    if not likely:
        return None
    # One axis that needs no guess is enough for an error, and then only such axes are described.
    shown = [pair for pair in likely if not pair[1]] or likely
    first, guesses = shown[0]
    lacks = "no mask along one axis" if access.mask else "no mask"
    return Finding(
        access.call.span,
        f"this {access.kind} of `{access.tensor_label}` has {lacks}, so its last tile runs past {first.limit}",
        related=[(overhang.evidence, overhang.explanation) for overhang, _ in shown],
        help="mask every axis whose size may not be a multiple of the tile",
        subject=tail,
    ).relevant_if(*guesses)


def _guesses(kernel: JitFunction, overhang: Overhang) -> list[Guessed[bool]]:
    limits = overhang.bound.values_in(overhang.bound.limit)
    ragged = (guess for limit in limits for guess in may_be_ragged(kernel, limit))
    return [*map(leaves_tiles_ragged, overhang.flags), *map(leaves_no_room, overhang.allocated_sizes), *ragged]


def _unchecked_block_pointers(kernel: JitFunction) -> Iterator[tuple[PointerAccess, int, PointerAccess]]:
    """Each access through a block pointer, a dimension that it does not check, and another access that does."""
    windows = [(access, _windows(access.pointer)) for access in kernel.accesses if is_block_pointer(access.pointer)]
    checked = {
        window: access
        for access, found in windows
        for dimension, window in enumerate(found)
        if dimension in (_checked_dimensions(access) or ())
    }
    for access, found in windows if checked else ():
        own = _checked_dimensions(access)
        for dimension, window in enumerate(found):
            sibling = checked.get(window) if window else None
            if (
                sibling
                and own is not None
                and dimension not in own
                and access.site.conditions == sibling.site.conditions
            ):
                yield access, dimension, sibling
                break


def _checked_dimensions(access: PointerAccess) -> list[object] | None:
    checks = access.call.argument(3, "boundary_check")
    if checks is None:
        return []
    return [item.data for item in checks.args] if checks.op is TritonOp.TUPLE else None


def _windows(pointer: TritonValue) -> list[object]:
    """For each dimension, its size, offset and tile; None where the offset does not move."""
    moves = []
    while pointer.callee == "advance" and (move := pointer.argument(1, "offsets")):
        moves.append(move)
        pointer = pointer.args[0]
    parts = [pointer.argument(1, "shape"), pointer.argument(4, "block_shape"), pointer.argument(3, "offsets"), *moves]
    tuples = [part.args for part in parts if part and part.op is TritonOp.TUPLE]
    if pointer.callee != "make_block_ptr" or len(tuples) != len(parts):
        return []
    windows: list[object] = []
    for size, tile, *offsets in zip(*tuples, strict=False):
        offset = reduce(add, map(polynomial, offsets))
        moving = any(part.origin & DependsOn.INDEX for part in offsets) and size.origin and tile.number != 1
        windows.append((size.key, tile.key, offset) if moving else None)
    return windows
