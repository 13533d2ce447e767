"""The obligation that no pass relies on what an earlier one left in a buffer."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial

from kernlint.analyzer.ascend.api import BLOCK_BYTES, Trait
from kernlint.analyzer.ascend.ir.buffers import exclusive
from kernlint.analyzer.ascend.ir.events import Jump, Op
from kernlint.analyzer.ascend.ir.objects import Object, Ref
from kernlint.analyzer.symbolic.overflow import equal
from kernlint.analyzer.symbolic.solver import Term, Terms, all_of, any_of
from kernlint.fixers.ascend.footprints import (
    Access,
    count_of,
    covers,
    is_gathered,
    is_measured,
    length_of,
    updates,
    written_from,
)
from kernlint.fixers.ascend.proving.prover import Obligation
from kernlint.fixers.ascend.proving.scene import Scene
from kernlint.fixers.ascend.stale_lanes import StaleLanes
from kernlint.fixers.ascend.tile_sizes import TileSizes


class BufferUse:
    """One pass's use of a buffer, from the operation `start` on. `everywhere` are all operations on the buffer."""

    def __init__(self, buffer: Object, start: Op, ops: Sequence[Op], everywhere: Sequence[Op]) -> None:
        self._buffer, self._start, self._loops = buffer, start, start.loops
        self._writes, self._all_writes = self._writes_of(ops), self._writes_of(everywhere)
        self._reads = [(op, ref) for op in ops for ref in op.inputs if self._owns(ref)]
        self._sizes = TileSizes(start, everywhere)

    def obligations(self) -> Iterator[Obligation]:
        for read in self._reads:
            earlier = [
                each for each in self._writes if each[0].order < read[0].order and not exclusive(each[0], read[0])
            ]
            for write in earlier:
                is_moving = any(loop.changes(write[1].offset) for loop in self._loops)
                if is_moving or self._is_skipped_at_times(write[0], read[0]):
                    yield self._stated(write, read, partial(self._is_rewritten, write, read, earlier, is_moving))
            alike = [each for each in earlier if self._is_whole(each[0]) and not _has_other_twin(each, earlier)]
            left = [each for each in self._all_writes if each not in alike]
            if is_gathered(read):
                alone = (each for each in earlier if not any(exclusive(each[0], other) for other, _ in earlier))
                stale = (each for each in alone if self._is_skipped_at_times(each[0], read[0]))
                yield from (self._stated(each, read, partial(Scene.never)) for each in stale)
            if left and length_of(read) is not None:
                yield self._stated(left[0], read, partial(self._is_unused_past_the_writes, read, earlier))
            for write in self._outrun(read, earlier):
                yield self._stated(write, read, partial(self._is_filled_up, write, read, earlier))

    def _outrun(self, read: Access, writes: list[Access]) -> list[Access]:
        """The short writes that a read does not keep to, where the extent of one of the two is not known."""
        short = [each for each in writes if self._sizes.may_be_short(each)]
        if not short or (not is_gathered(read) and self._sizes.may_follow(read)):
            return []
        unmeasured = (each for each in writes if not is_measured(each, read[0]) and not each[0].has(Trait.REDUCES))
        if any(self._sizes.moves(each) or each not in short for each in unmeasured):
            return []  # That one is taken to fill the tile up.
        return [each for each in short if length_of(read) is None or not is_measured(each, read[0])]

    def _stated(self, write: Access, read: Access, goal: partial[Term]) -> Obligation:
        lines = read[0].span.line, write[0].span.line
        claim = f"line {lines[0]} needs nothing that line {lines[1]} left in `{self._buffer.name}` earlier"
        return Obligation(claim, (write[0], read[0]), goal)

    def _owns(self, ref: Ref) -> bool:
        return any(each.owner is self._buffer for each in ref.memory.candidates)

    def _writes_of(self, ops: Sequence[Op]) -> list[Access]:
        return [(op, ref) for op in ops for ref in op.writes if self._owns(ref) and not updates(op, ref)]

    def _is_skipped_at_times(self, write: Op, read: Op) -> bool:
        """Whether some passes may read without the write."""
        start, loops = self._start, self._loops
        jumps = (each for each in loops[0].walk() if isinstance(each, Jump)) if loops else ()
        earlier = [(each, each.target) for each in jumps if start.order < each.order < write.order and each.target]
        skips = [jump for jump, target in earlier if write.is_inside(target) and not read.is_inside(target)]
        arms = {arm for event in (write, *skips) for arm in event.guards}.difference(start.guards, read.guards)
        inner = (each for each in write.loops if each not in loops and not read.is_inside(each))
        controls = [*(arm.condition for arm in arms), *(each.trips or each.condition for each in inner)]
        return any(control is not None and loop.changes(control) for control in controls for loop in loops)

    def _is_whole(self, op: Op) -> bool:
        """Whether it works on as many elements in every pass."""
        sizes = [op.copy.rows, op.copy.row_bytes] if op.copy else [count_of(op)]
        return not any(size is not None and loop.changes(size) for size in sizes for loop in self._loops)

    def _is_rewritten(self, write: Access, read: Access, writes: list[Access], is_moving: bool, scene: Scene) -> Term:
        """The write, its twin in another arm, or one that covers it, has run in this pass."""
        terms = self._at(read, scene)
        sizes = [read[0].copy.rows, read[0].copy.row_bytes] if read[0].copy else [length_of(read)]
        ways = [terms.offset(size) <= 0 for size in sizes if size is not None]
        for other in writes:
            enough = [covers(other, read, scene)]
            if not is_moving:
                is_twin = other is write or exclusive(other[0], write[0])
                is_alike = terms.offset(other[1].offset) == terms.offset(write[1].offset)
                enough += [covers(other, write, scene), *[is_alike] * is_twin]
            ways.append(all_of(scene.surely_runs(other[0], read[0]), any_of(*enough)))
        return any_of(*ways)

    def _is_unused_past_the_writes(self, read: Access, writes: list[Access], scene: Scene) -> Term:
        """After a short write, the end of a tile still holds an earlier one. That may be computed on, but not used."""
        terms, length = self._at(read, scene), length_of(read)
        assert length is not None
        measured = [each for each in writes if is_measured(each, read[0])]
        # A sum that is put beside a tile does not fill that up.
        others = (op for op, ref in writes if (op, ref) not in measured and not (measured and op.has(Trait.REDUCES)))
        unmeasured = [scene.surely_runs(op, read[0]) for op in others]
        is_whole = any_of(*unmeasured, written_from(read, measured, scene) >= terms.offset(length))
        if scene.problem.proves(is_whole):
            return is_whole
        return any_of(is_whole, StaleLanes(read, self._start, self._buffer, measured).are_unused(scene))

    def _is_filled_up(self, short: Access, read: Access, writes: list[Access], scene: Scene) -> Term:
        """Other writes reach as far as the read, or as far as the short one ever does."""
        terms, length = self._at(read, scene), length_of(read)
        measured = [each for each in writes if is_measured(each, read[0])]
        written, ways = written_from(read, measured, scene), [scene.never()]
        if length is not None:
            ways.append(written >= terms.offset(length))
        elif is_measured(short, read[0]) or (short[0].copy is not None and short[0].loops == self._loops):
            end = terms.offset(read[1].offset) + written
            runs = (each for each in self._all_writes if each[0].node is short[0].node)
            ways.append(all_of(*(end >= _end_of(each, scene) for each in runs)))
        if not is_gathered(read):
            ways.append(StaleLanes(read, self._start, self._buffer, measured).are_unused(scene))
        return any_of(*ways)

    def _at(self, read: Access, scene: Scene) -> Terms:
        scene.at(self._start)
        return scene.at(read[0])


def _end_of(write: Access, scene: Scene) -> Term:
    """The furthest that it may reach, in any pass."""
    (op, ref), length = write, length_of(write)
    terms = scene.problem.terms.later(-op.loops[-1].iteration.traits) if op.loops else scene.problem.terms
    start = terms.offset(ref.offset)
    if length is not None:
        return start + terms.offset(length)
    if op.copy is None:
        return scene.problem.unknown()
    row = terms.offset(op.copy.row_bytes)
    return start + terms.number(op.copy.rows) * (row + -row % BLOCK_BYTES + terms.offset(op.copy.ub_gap))


def _has_other_twin(write: Access, writes: Sequence[Access]) -> bool:
    """Whether another arm writes in its place, with another length."""
    lengths = (length_of(each) for each in writes if exclusive(each[0], write[0]))
    return (own := length_of(write)) is not None and any(each is not None and not equal(each, own) for each in lengths)
