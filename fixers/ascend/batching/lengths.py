"""Whether conversions leave a row's length and place as they are, so that the rows really adjoin."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from kernlint.analyzer.ascend.analyses.row_copies import RowCopy
from kernlint.analyzer.ascend.ir.events import Copy, Loop, Op
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.symbolic.normal_form import polynomial_of
from kernlint.analyzer.symbolic.solver import Term, any_of
from kernlint.analyzer.symbolic.values import Carried, Value, walk_all
from kernlint.fixers.ascend.batching.batch_size import BATCH_BYTES
from kernlint.fixers.ascend.batching.wrappers import wrapper_of
from kernlint.fixers.ascend.conversions import lossy_conversion_refusal, lossy_conversions
from kernlint.fixers.ascend.proving.prover import Obligation
from kernlint.fixers.ascend.proving.scene import Scene
from kernlint.fixers.registry import Refusal


def check_rows_adjoin(found: RowCopy) -> None:
    """Refuses if a conversion may cut a row's offset short. In slots, its length is left to `length_is_kept`."""
    for cursor in walk_all(_moving(found.copy, found.loop)):
        is_narrow = isinstance(cursor, Carried) and (cursor.bits or 32) < 32
        if is_narrow and not any(cursor is loop.counter for loop in found.op.loops):
            raise Refusal(f"`{cursor.name}` has under 32 bits, and may wrap from row to row")
    in_length, in_offsets = _conversions(found.copy, found.loop, found.kernel)
    if found.ub_stride != 0 and found.op.parent is found.loop:
        doubtful = set(filter(found.loop.changes, in_offsets))  # The gaps are worked out from the real length.
    else:
        # A conversion that both go through changes them alike, and one of the first row's place moves all rows.
        doubtful = {each for each in in_offsets - in_length if _sets_step(each, found)}
        is_provable = found.ub_stride == 0 and not found.in_pieces
        doubtful |= {each for each in in_length - in_offsets if each.args[0].is_float or not is_provable}
    if doubtful:
        raise lossy_conversion_refusal(min(doubtful, key=lambda each: each.span.start if each.span else 0))


def length_is_kept(found: RowCopy, long_rows_go_alone: bool, op: Op, kernel: Kernel) -> Iterator[Obligation]:
    """A length is often cut to the 16 bits of `blockLen`. A batch of one row reads it, so it copies the same."""
    assert op.copy is not None
    in_length, in_offsets = _conversions(op.copy, op.loops[0], kernel)
    is_read_back = found.copy.count is None and isinstance(found.op.argument(2), syntax.Name) and not wrapper_of(found)
    sizes = [each.size for each in kernel.allocations if each.buffer is op.copy.ub.memory.owner]

    def goal(conversion: Value, scene: Scene) -> Term:
        terms = scene.at(op)
        is_long = long_rows_go_alone and is_read_back and len(sizes) == 1
        alone = terms.number(sizes[0]) > BATCH_BYTES if is_long else scene.never()
        return any_of(alone, terms.number(conversion) == terms.number(conversion.args[0]))

    for each in sorted(in_length - in_offsets, key=lambda each: each.span.start if each.span else 0):
        claim = f"line {(each.span or op.span).line} keeps a row's length where it converts to `{each.type}`"
        yield Obligation(claim, (op,), partial(goal, each))


def _moving(copy: Copy, loop: Loop) -> list[Value]:
    return [offset for offset in (copy.gm.offset, copy.ub.offset) if loop.changes(offset)]


def _conversions(copy: Copy, loop: Loop, kernel: Kernel) -> tuple[set[Value], set[Value]]:
    """Those in the length, and those in the offsets that move."""
    bounds = kernel.unit.options.bounds
    return set(lossy_conversions([copy.row_bytes], bounds)), set(lossy_conversions(_moving(copy, loop), bounds))


def _sets_step(conversion: Value, found: RowCopy) -> bool:
    length = set(polynomial_of(found.copy.row_bytes).atoms())
    return found.loop.changes(conversion) or not length.isdisjoint(polynomial_of(conversion).atoms())
