"""Block pointers, which are bounded by `boundary_check` and not by a mask."""

from __future__ import annotations

from collections.abc import Iterator

from kernlint.analyzer.triton import affine
from kernlint.analyzer.triton.accesses import Access, is_block_pointer
from kernlint.analyzer.triton.affine import Polynomial, polynomial
from kernlint.analyzer.triton.kernels import Kernel
from kernlint.analyzer.triton.values import From, Op, Value


def unchecked_block_pointers(kernel: Kernel) -> Iterator[tuple[Access, int, Access]]:
    """Block pointer accesses, each with a dimension that it does not check and a sibling that checks that window."""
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


def _checked_dimensions(access: Access) -> list[object] | None:
    checks = access.call.argument(3, "boundary_check")
    if checks is None:
        return []
    return [item.data for item in checks.args] if checks.op == Op.TUPLE else None


def _windows(pointer: Value) -> list[object]:
    """For each dimension, its size, offset and tile; None where the offset does not move."""
    moves = []
    while pointer.callee == "advance" and (move := pointer.argument(1, "offsets")):
        moves.append(move)
        pointer = pointer.args[0]
    parts = [pointer.argument(1, "shape"), pointer.argument(4, "block_shape"), pointer.argument(3, "offsets"), *moves]
    tuples = [part.args for part in parts if part and part.op == Op.TUPLE]
    if pointer.callee != "make_block_ptr" or len(tuples) != len(parts):
        return []
    windows: list[object] = []
    for size, tile, *offsets in zip(*tuples, strict=False):
        offset: Polynomial = {}
        for part in offsets:
            offset = affine.add(offset, polynomial(part))
        moving = any(part.origin & From.INDEX for part in offsets) and size.origin and tile.number != 1
        windows.append((size.key, tile.key, frozenset(offset.items())) if moving else None)
    return windows
