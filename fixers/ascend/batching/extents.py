"""How much of a buffer an operation touches."""

from __future__ import annotations

from kernlint.analyzer.ascend.api import Role, Trait
from kernlint.analyzer.ascend.ir.buffers import whole_blocks
from kernlint.analyzer.cpp.types import size_of
from kernlint.analyzer.symbolic.values import Value
from kernlint.fixers.ascend.batching.row_buffer import RowBuffer
from kernlint.fixers.ascend.footprints import Access, length_of

_FEWEST_SLOTS = 16


def extent_of(access: Access) -> Value | None:
    """In bytes from its offset. None unless they lie in one piece of known length."""
    op, ref = access
    if op.has(Trait.GATHERS) or op.has(Trait.SCATTERS):
        return None
    is_total = op.has(Trait.REDUCES) and op.api.operands[-1:] == (Role.COUNT,) and len(op.args) == len(op.api.operands)
    return size_of(ref.element) if is_total and any(ref is each for each in op.writes) else length_of(access)


def narrow_slot(row_buffer: RowBuffer) -> int | None:
    """The bytes that a pass needs, if that is a constant and the buffer may hold many such slots as it is."""
    row, size = row_buffer.found.copy.row_bytes.integer, row_buffer.allocation.size.integer
    # Nothing orders the other users of a `TBuf` against the part that the loop did not touch.
    if not row or row_buffer.site.padded_sides or (row_buffer.other_calls and row_buffer.alloc is None):
        return None
    slot = whole_blocks(row)
    for op in row_buffer.accesses:
        for ref in filter(row_buffer.owns, op.reads + op.writes):
            start, extent = ref.offset.integer, extent_of((op, ref))
            if start is None or extent is None or extent.integer is None or not 0 <= start <= slot - extent.integer:
                return None
    return slot if size is None or size >= _FEWEST_SLOTS * slot else None
