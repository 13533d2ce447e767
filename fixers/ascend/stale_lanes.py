"""Follows the lanes past the end of a short tile, which hold an earlier one, to wherever they could matter.

Call a pass's fresh lanes those below the end of what it wrote. A lanewise call keeps the others among themselves. They
do no harm if every other call stays below that end, and if no later pass or later code reads what was computed there.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from kernlint.analyzer.ascend.api import OpKind, Role, Trait
from kernlint.analyzer.ascend.ir.buffers import exclusive
from kernlint.analyzer.ascend.ir.events import Loop, Op
from kernlint.analyzer.ascend.ir.objects import Memory, Object, Ref
from kernlint.analyzer.cpp.types import size_of
from kernlint.analyzer.symbolic.overflow import equal
from kernlint.analyzer.symbolic.solver import Term, all_of, any_of, negation
from kernlint.analyzer.symbolic.values import Value
from kernlint.fixers.ascend.footprints import (
    Access,
    count_of,
    covers,
    is_measured,
    length_of,
    lie_apart,
    updates,
    written_from,
)
from kernlint.fixers.ascend.proving.scene import Scene
from kernlint.fixers.ascend.waiting import runs_with

_BYTE = 8
_MOST_TRIED = 8
"""Calls that write one buffer. Each costs a proof, for each read that is not plainly fresh."""


@dataclass(eq=False)
class _Stain:
    """A place that lanewise calls write from stale lanes."""

    ref: Ref
    is_bits: bool
    """Whether it is a mask, with one bit for each lane."""
    writers: list[Op] = field(default_factory=list)


class StaleLanes:
    """Those that one operation reads from `buffer`. `writes` are those of known length in the pass from `start` on."""

    def __init__(self, read: Access, start: Op, buffer: Object, writes: Sequence[Access]) -> None:
        self._read, self._start, self._buffer, self._writes = read, start, buffer, writes
        reader = read[0]
        self._loop = reader.loops[0] if reader.loops else None
        self._everything = list(reader.ancestors())[-1].ops()
        ops = self._loop.ops() if self._loop else self._everything
        self._later = [op for op in ops if op.order >= reader.order and not exclusive(op, reader)]
        self._stains: list[_Stain] = []
        self._carriers: dict[Op, _Stain] = {}
        self._spread()

    def are_unused(self, scene: Scene) -> Term:
        fresh = self._fresh(scene)
        stays = {op: self._stays_below(op, fresh, scene) for op in self._later if self._is_reached(op)}
        # In a loop of its own, a call may be long in one pass and be read in another.
        is_clean = {op: scene.never() if self._own_loops(op) else stays[op] for op in self._carriers}
        needs = [] if self._read[0] in self._carriers else [stays[self._read[0]]]
        for op in self._later:
            for ref, stain, writers in self._meetings(op):
                is_harmless = self._is_harmless((op, ref), stain, writers, scene)
                if is_harmless is True and op in self._carriers:
                    continue
                ways = [] if is_harmless is True else [is_harmless]
                if op not in self._carriers and equal(ref.offset, stain.ref.offset):
                    ways = [all_of(stays[op], *ways)]
                needs.append(any_of(*ways, negation(scene.may_run(op)), all_of(*map(is_clean.get, writers))))
        needs += (is_clean[op] for op in self._outliving(scene))
        return all_of(scene.always(), *needs)

    def _fresh(self, scene: Scene) -> Term:
        return written_from(self._read, self._writes, scene)

    def _spread(self) -> None:
        """An inner loop may bring them back to an earlier call, so this goes round until it finds no more."""
        found = -1
        while found < len(self._carriers):
            found = len(self._carriers)
            for op in self._later:
                if op not in self._carriers and self._keeps_lanes(op) and self._is_reached(op):
                    self._carry(op)

    def _carry(self, op: Op) -> None:
        ref, is_bits = op.writes[0], op.has(Trait.WRITES_BITS) or self._combines_masks(op)
        alike = (each for each in self._stains if each.is_bits == is_bits and _is_same_place(each.ref, ref))
        if (stain := next(alike, None)) is None:
            self._stains.append(stain := _Stain(ref, is_bits))
        stain.writers.append(op)
        self._carriers[op] = stain

    def _keeps_lanes(self, op: Op) -> bool:
        count = count_of(op)
        if op.kind is not OpKind.COMPUTE or op.has(Trait.REDUCES) or len(op.writes) != 1:
            return False
        if count is None:
            return _takes_whole_tensors(op) and not self._own_loops(op)
        moves = any(loop.changes(each) for loop in self._own_loops(op) for each in (count, op.writes[0].offset))
        return not moves and (op.element_count is not None or op.is_lanewise)

    def _own_loops(self, op: Op) -> list[Loop]:
        return [loop for loop in op.loops if not self._read[0].is_inside(loop)]

    def _meetings(self, op: Op) -> Iterator[tuple[Ref, _Stain, list[Op]]]:
        """Its operands in a buffer that has a stain, with the calls that may have made that before."""
        for ref in op.inputs:
            for stain in (each for each in self._stains if _may_share(each.ref, ref)):
                if writers := [each for each in stain.writers if self._may_precede(each, op)]:
                    yield ref, stain, writers

    def _may_precede(self, writer: Op, op: Op) -> bool:
        is_earlier = writer.order < op.order and not exclusive(writer, op)
        return is_earlier or any(map(op.is_inside, self._own_loops(writer)))

    def _is_reached(self, op: Op) -> bool:
        return op is self._read[0] or any(equal(ref.offset, stain.ref.offset) for ref, stain, _ in self._meetings(op))

    def _combines_masks(self, op: Op) -> bool:
        """Such as `And`, which takes a mask for numbers and leaves each of its bits in place."""
        is_bitwise = op.has(Trait.BITWISE) or op.has(Trait.COPIES)
        return is_bitwise and any(stain.is_bits for _, stain, _ in self._meetings(op))

    def _stays_below(self, op: Op, fresh: Term, scene: Scene) -> Term:
        """It works on fresh lanes only, or does not run."""
        count, terms = count_of(op), scene.problem.terms
        if count is None or op.has(Trait.GATHERS):
            return negation(scene.may_run(op))
        lanes = terms.offset(count)
        for ref in [ref for ref, stain, _ in self._meetings(op) if stain.is_bits and not _is_mask((op, ref))][:1]:
            lanes *= _bits((op, ref), scene)
        return any_of(lanes * _bits(self._read, scene) <= fresh * _BYTE, negation(scene.may_run(op)))

    def _is_harmless(self, access: Access, stain: _Stain, writers: list[Op], scene: Scene) -> Term:
        """Its fresh lanes lie before the stain's others. True if that needs no proof."""
        (op, ref), terms = access, scene.problem.terms
        is_aligned = equal(ref.offset, stain.ref.offset)
        if is_aligned and stain.is_bits:
            keeps_bits = op not in self._carriers or self._carriers[op].is_bits
            if _is_mask(access) or (keeps_bits and not op.has(Trait.WRITES_BITS)):
                return True
        elif is_aligned and (_is_mask(access) or equal(size_of(ref.element), size_of(stain.ref.element))):
            return True
        ways = [all_of(*(lie_apart(access, terms, (each, each.writes[0]), terms, scene) for each in writers))]
        if is_aligned and not stain.is_bits:
            ways.append(_bits(access, scene) <= terms.number(size_of(stain.ref.element)) * _BYTE)
        if not any(map(self._own_loops, writers)):
            since = max(each.order for each in writers)
            between = (each for each in self._writes_before(access) if each[0].order > since)
            ways += (all_of(scene.surely_runs(each[0], op), covers(each, access, scene)) for each in between)
        return any_of(*ways)

    def _writes_before(self, access: Access) -> list[Access]:
        reader, ref = access
        earlier = (op for op in self._everything if op.order < reader.order and not exclusive(op, reader))
        writes = ((op, each) for op in earlier for each in op.writes if _holder(each.memory) is _holder(ref.memory))
        return [each for each in writes if not updates(*each) and self._is_same_tensor(each, access)]

    def _is_same_tensor(self, write: Access, read: Access) -> bool:
        """A queue may have handed out several."""
        written, wanted = ({each for each in ref.memory.candidates if not each.is_unset} for _, ref in (write, read))
        if write[1].memory is read[1].memory or (wanted == written and len(wanted) == 1):
            return True
        between = (op for op in self._everything if op.kind is OpKind.ENQUEUE and write[0].order < op.order)
        handed = (arg for op in between if op.order < read[0].order for arg in op.args if isinstance(arg, Ref))
        is_dequeued = all(each.origin is not OpKind.ALLOC for each in wanted)
        return is_dequeued and any(not written.isdisjoint(each.memory.candidates) for each in handed)

    def _outliving(self, scene: Scene) -> Iterator[Op]:
        """The calls whose results a later pass, or the code after the loop, may read."""
        if (loop := self._loop) is None:
            return
        stained = [(op, op.writes[0]) for op in self._carriers]
        if self._start.is_inside(loop):  # Each pass fills the buffer anew, and its reads have obligations of their own.
            stained = [each for each in stained if each[1].memory.owner is not self._buffer]
        later = (op for op in self._everything if op.order > loop.order or any(map(op.is_inside, loop.loops)))
        for access in ((op, ref) for op in later for ref in op.inputs):
            if near := [each for each in stained if _may_share(each[1], access[1])]:
                writes = self._writes_since(loop, access)
                sure = [each for each in writes if runs_with(each[0], access[0])]
                is_wiped = all(any(_plainly_wipes(write, each) for write in sure) for each in near)
                if is_wiped or self._is_rewritten(access, writes, scene):
                    continue
                is_missed = len(near) <= _MOST_TRIED and all(_is_missed(each, access, writes, scene) for each in near)
                if not is_missed:
                    stained = [each for each in stained if each not in near]
                    yield from (op for op, _ in near)

    def _writes_since(self, loop: Loop, access: Access) -> list[Access]:
        """Those that may come between a pass of the loop and a read that follows it."""
        reader = access[0]
        around = next(filter(reader.is_inside, (loop, *loop.loops)), None)
        writes = [each for each in self._writes_before(access) if around is None or each[0].is_inside(around)]
        is_after = reader.order > loop.order and around is not loop
        return [each for each in writes if not is_after or (each[0].order > loop.order and not each[0].is_inside(loop))]

    def _is_rewritten(self, access: Access, writes: list[Access], scene: Scene) -> bool:
        reader, ref = access

        def is_enough(write: Access) -> bool:
            long, short, is_aligned = length_of(write), length_of(access), equal(write[1].offset, ref.offset)
            if long is None or short is None or not is_measured(write, reader):
                return False
            if _is_mask(access) and write[0].has(Trait.WRITES_BITS):
                long, short = count_of(write[0]) or long, count_of(reader) or short
            return is_aligned and equal(long, short)

        def goal(other: Scene) -> Iterator[Term]:
            for write in writes:
                enough = other.always() if is_enough(write) else covers(write, access, other)
                enough = any_of(enough, *self._covers_the_fresh_lanes(write, access, other))
                yield all_of(other.surely_runs(write[0], reader), enough)

        is_plain = any(is_enough(each) and runs_with(each[0], reader) for each in writes)
        return is_plain or _always(reader, goal, scene)

    def _covers_the_fresh_lanes(self, write: Access, access: Access, scene: Scene) -> Iterator[Term]:
        """That is enough for a call whose other lanes count as stale in any case."""
        (op, ref), length, terms = access, length_of(write), scene.problem.terms
        is_followed = op in self._carriers and runs_with(self._read[0], op) and not self._combines_masks(op)
        if is_followed and length is not None and equal(write[1].offset, ref.offset):
            written = terms.offset(length) * _bits(self._read, scene)
            yield written >= self._fresh(scene) * _bits(access, scene)


def _takes_whole_tensors(op: Op) -> bool:
    """Such as `Tanh(y, x)`."""
    return op.has(Trait.SMALL_SCRATCH) and all(isinstance(arg, Ref) for arg in op.args)


def _plainly_wipes(write: Access, stained: Access) -> bool:
    """Whether it writes over all that a call wrote, in whichever pass."""
    (op, ref), long, short = write, length_of(write), length_of(stained)
    if not equal(ref.offset, stained[1].offset):
        return False
    if _takes_whole_tensors(op):
        return op.node is stained[0].node and not any(loop.changes(ref.offset) for loop in op.loops)
    return long is not None and short is not None and equal(long, short) and _is_fixed(stained)


def _is_missed(stained: Access, access: Access, writes: list[Access], scene: Scene) -> bool:
    """Whether a read lies apart from what one call wrote in any pass, or all of that has been written over."""

    def goal(other: Scene) -> Iterator[Term]:
        yield lie_apart(access, other.problem.terms, stained, other.in_any_pass(stained[0]), other)
        for write in writes if _is_fixed(stained) else ():
            yield all_of(other.surely_runs(write[0], access[0]), covers(write, stained, other))

    return _always(access[0], goal, scene)


def _always(op: Op, ways: Callable[[Scene], Iterator[Term]], scene: Scene) -> bool:
    """Whether one of the ways holds in every run of an operation, and not only in the pass that `scene` speaks of."""
    other = Scene(scene.problem.solver, scene.problem.premises)
    other.at(op)
    is_proved = other.problem.proves(any_of(other.never(), *ways(other)))
    scene.problem.used |= other.problem.used  # They say whether the host can help, and where a proof comes from.
    return is_proved


def _is_fixed(access: Access) -> bool:
    """Whether it touches the same bytes in every pass."""
    values: tuple[Value | None, ...] = (access[1].offset, length_of(access))
    return not any(each is None or loop.changes(each) for each in values for loop in access[0].loops)


def _is_mask(access: Access) -> bool:
    op, ref = access
    return any(role is Role.MASK and arg is ref for role, arg in zip(op.api.operands, op.args, strict=False))


def _bits(access: Access, scene: Scene) -> Term:
    """Of one lane."""
    return scene.problem.one if _is_mask(access) else scene.problem.terms.number(size_of(access[1].element)) * _BYTE


def _holder(memory: Memory) -> Object | Memory:
    return memory.owner or memory


def _may_share(one: Ref, other: Ref) -> bool:
    return not set(map(_holder, one.memory.candidates)).isdisjoint(map(_holder, other.memory.candidates))


def _is_same_place(one: Ref, other: Ref) -> bool:
    is_alike = equal(one.offset, other.offset) and equal(size_of(one.element), size_of(other.element))
    return is_alike and _holder(one.memory) is _holder(other.memory)
