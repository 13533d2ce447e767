"""Tells the calls whose extent follows the tile at hand from those that work on as much in every pass.

That is all that can be said of a call whose extent the model lacks.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from kernlint.analyzer.ascend.api import OPAQUE_KINDS, OpKind, Trait
from kernlint.analyzer.ascend.ir.events import Loop, Op
from kernlint.analyzer.ascend.ir.objects import Object
from kernlint.analyzer.ascend.tuning.tiled import scalars_of
from kernlint.analyzer.symbolic.normal_form import polynomial_of
from kernlint.analyzer.symbolic.values import Value
from kernlint.fixers.ascend.footprints import Access, count_of


class TileSizes:
    """In the passes that begin at `start`. A line's other runs in `everywhere`, as for a last tile, count too."""

    def __init__(self, start: Op, everywhere: Sequence[Op]) -> None:
        self._start, self._everywhere = start, everywhere

    def may_be_short(self, write: Access) -> bool:
        """Whether it writes less at one time than at another."""
        op, ref = write
        moving = [loop for loop in self._own_loops(op) if loop.changes(ref.offset)]
        lengths = [] if op.has(Trait.REDUCES) else [_sizes(each) for each in self._runs(op)]
        return self._changes(_passes(moving)) or (bool(lengths) and self._changes(_sizes(op))) or _differ(lengths)

    def may_follow(self, read: Access) -> bool:
        """Whether anything that could bound a read differs with the tile."""
        op, ref = read
        if op.kind in OPAQUE_KINDS or any(isinstance(arg, Object) and arg.kind == "record" for arg in op.args):
            return True  # Its bounds are out of sight.
        arms = (arm.condition for arm in op.guards if not self._start.is_inside(arm))
        is_steered = self._changes((ref.offset, *arms, *self._bounds(op)))
        return is_steered or _differ([self._bounds(each) for each in self._runs(op)])

    def moves(self, write: Access) -> bool:
        """Whether it starts somewhere else with each tile, as the padding of a short one does."""
        offsets = [[each.offset for each in op.writes] for op in self._runs(write[0]) if not self._own_loops(op)]
        return self._changes([write[1].offset]) or _differ(offsets)

    def _bounds(self, op: Op) -> list[Value]:
        if op.vector_region is None:
            return [*_sizes(op), *_passes(self._own_loops(op))]
        masks = (each for one in op.vector_region.ops() for each in scalars_of(one) if not each.is_float)
        return [*masks, *_passes(self._own_loops(op))]

    def _runs(self, op: Op) -> list[Op]:
        return [each for each in self._everywhere if each.node is op.node and each.receiver is op.receiver]

    def _own_loops(self, op: Op) -> list[Loop]:
        return [loop for loop in op.loops if not self._start.is_inside(loop)]

    def _changes(self, values: Iterable[Value]) -> bool:
        return any(loop.changes(each) for each in values for loop in self._start.loops)


def _sizes(op: Op) -> list[Value]:
    if op.copy is not None:
        return [op.copy.rows, op.copy.row_bytes]
    if (count := count_of(op)) is not None:
        return [count]
    is_sized = op.kind in (OpKind.COMPUTE, OpKind.LOAD, OpKind.STORE)
    return [each for each in scalars_of(op) if not each.is_float] if is_sized else []


def _passes(loops: Iterable[Loop]) -> Iterator[Value]:
    return filter(None, (loop.trips or loop.condition for loop in loops))


def _differ(runs: Sequence[Sequence[Value]]) -> bool:
    return len({tuple(map(polynomial_of, values)) for values in runs}) > 1
