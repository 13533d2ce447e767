"""Finds a pass's other loads that can share a batch's counters. While one is left, each pass still waits for GM."""

from __future__ import annotations

from collections.abc import Sequence

from kernlint.analyzer.ascend.analyses.row_copies import RowCopy, row_copies
from kernlint.analyzer.ascend.api import OpKind
from kernlint.analyzer.ascend.ir.events import Op
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.symbolic.overflow import equal
from kernlint.fixers.ascend.batching.call_site import check_no_side_effects, flat
from kernlint.fixers.ascend.batching.row_buffer import RowBuffer
from kernlint.fixers.ascend.statements import whole_statement
from kernlint.fixers.registry import Refusal


def loads_beside(found: RowCopy) -> list[RowCopy]:
    """With `found` itself, in order: the loop's loads into queues that are set up in the same words."""
    if found.op.kind is not OpKind.LOAD or found.in_pieces or not (words := _set_up(found)):
        return [found]
    in_the_loop = (each for each in row_copies(found.kernel, OpKind.LOAD) if each.loop is found.loop)
    return [each for each in in_the_loop if each.ub_stride == 0 and _set_up(each) == words]


def check_in_step(group: Sequence[RowBuffer]) -> None:
    """Refuses unless one slot size, one capacity and one counter serve all the buffers."""
    first = group[0]
    for each in group[1:]:
        one, other = first.allocation, each.allocation
        check_no_side_effects(other.op.argument(2), each.unit)  # Only the first size is still worked out.
        is_alike = equal(one.size, other.size) and equal(one.count, other.count)
        is_beside = each.buffer.parent is first.buffer.parent and each.is_in_one_function == first.is_in_one_function
        if not (is_alike and is_beside and _in_one_block(one.op, other.op) and _in_one_block(first.free, each.free)):
            raise Refusal(f"`{each.buffer.name}` is set up or freed in another way than `{first.buffer.name}`")
    for each in group if len(group) > 1 else ():
        each.check_ordering(group)


def _set_up(found: RowCopy) -> list[str]:
    buffer = found.copy.ub.memory.owner
    calls = [each.op.node for each in found.kernel.allocations if each.buffer is buffer and buffer.kind == "queue"]
    return [flat(arg) for arg in calls[0].args[1:]] if len(calls) == 1 and isinstance(calls[0], syntax.CallExpr) else []


def _in_one_block(one: Op | None, other: Op | None) -> bool:
    if one is None or other is None or one.parent is not other.parent:
        return False
    return whole_statement(one)[1] is whole_statement(other)[1]
