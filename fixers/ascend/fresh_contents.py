"""The obligation that no pass relies on what an earlier one left in a buffer."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from kernlint.analyzer.ascend.api import BLOCK_BYTES, OpKind, Role, Trait
from kernlint.analyzer.ascend.ir.buffers import exclusive
from kernlint.analyzer.ascend.ir.events import Arm, Jump, Loop, Op
from kernlint.analyzer.ascend.ir.objects import Memory, Object, Ref
from kernlint.analyzer.cpp.types import size_of
from kernlint.analyzer.symbolic.arithmetic import CPP
from kernlint.analyzer.symbolic.opcodes import Opcode
from kernlint.analyzer.symbolic.overflow import equal
from kernlint.analyzer.symbolic.ranges import Ranges
from kernlint.analyzer.symbolic.scalars import BOOL
from kernlint.analyzer.symbolic.solver import Term, Terms, all_of, any_of, choice, negation
from kernlint.analyzer.symbolic.values import Value, constant
from kernlint.fixers.ascend.proving.prover import Obligation
from kernlint.fixers.ascend.proving.scene import Scene

Access = tuple[Op, Ref]


class BufferUse:
    """One pass's use of a buffer, from the operation `start` on. `everywhere` are all operations on the buffer."""

    def __init__(self, buffer: Object, start: Op, ops: Sequence[Op], everywhere: Sequence[Op]) -> None:
        self._buffer, self._start, self._loops = buffer, start, start.loops
        self._writes, self._all_writes = self._writes_of(ops), self._writes_of(everywhere)
        self._reads = [(op, ref) for op in ops for ref in op.inputs if self._owns(ref)]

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
            if read[0].has(Trait.GATHERS) and read[1] is read[0].reads[0]:
                alone = (each for each in earlier if not any(exclusive(each[0], other) for other, _ in earlier))
                stale = (each for each in alone if self._is_skipped_at_times(each[0], read[0]))
                yield from (self._stated(each, read, partial(Scene.never)) for each in stale)
            if left and length_of(read) is not None:
                yield self._stated(left[0], read, partial(self._is_unused_past_the_writes, read, earlier, left))

    def _stated(self, write: Access, read: Access, goal: partial[Term]) -> Obligation:
        lines = read[0].span.line, write[0].span.line
        claim = f"line {lines[0]} needs nothing that line {lines[1]} left in `{self._buffer.name}` earlier"
        return Obligation(claim, (write[0], read[0]), goal)

    def _owns(self, ref: Ref) -> bool:
        return any(each.owner is self._buffer for each in ref.memory.candidates)

    def _writes_of(self, ops: Sequence[Op]) -> list[Access]:
        return [(op, ref) for op in ops for ref in op.writes if self._owns(ref) and not _updates(op, ref)]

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
        sizes = [op.copy.rows, op.copy.row_bytes] if op.copy else [_count(op)]
        return not any(size is not None and loop.changes(size) for size in sizes for loop in self._loops)

    def _is_rewritten(self, write: Access, read: Access, writes: list[Access], is_moving: bool, scene: Scene) -> Term:
        """The write, its twin in another arm, or one that covers it, has run in this pass."""
        terms = self._at(read, scene)
        sizes = [read[0].copy.rows, read[0].copy.row_bytes] if read[0].copy else [length_of(read)]
        ways = [terms.offset(size) <= 0 for size in sizes if size is not None]
        for other in writes:
            enough = [_covers(other, read, scene)]
            if not is_moving:
                is_twin = other is write or exclusive(other[0], write[0])
                is_alike = terms.offset(other[1].offset) == terms.offset(write[1].offset)
                enough += [_covers(other, write, scene), *[is_alike] * is_twin]
            ways.append(all_of(scene.surely_runs(other[0], read[0]), any_of(*enough)))
        return any_of(*ways)

    def _is_unused_past_the_writes(self, read: Access, writes: list[Access], left: list[Access], scene: Scene) -> Term:
        """After a short write, the end of a tile still holds an earlier one. That may be computed on, but not used."""
        terms, length = self._at(read, scene), length_of(read)
        assert length is not None
        start = terms.offset(read[1].offset)
        unmeasured = [scene.surely_runs(each[0], read[0]) for each in writes if not _is_measured(each, read[0])]
        fresh = written_up_to(start, [each for each in writes if _is_measured(each, read[0])], read[0], scene) - start
        ways = [*unmeasured, fresh >= terms.offset(length)]
        if self._loops and all(ref.offset.is_exactly(0) for _, ref in (read, *left)):
            size = terms.number(size_of(read[1].element))
            unused = []
            for sink in _sinks(read[0], self._loops[0]):
                count = _count(sink)
                is_from_start = all(ref.offset.is_exactly(0) for ref in sink.reads)
                is_within = terms.offset(count) * size <= fresh if count and is_from_start else scene.never()
                unused.append(any_of(is_within, negation(scene.may_run(sink))))
            ways.append(all_of(scene.always(), *unused))
        return any_of(*ways)

    def _at(self, read: Access, scene: Scene) -> Terms:
        scene.at(self._start)
        return scene.at(read[0])


def _updates(op: Op, written: Ref) -> bool:
    """Whether it leaves some of what was there, or only changes what it has read there."""
    if op.has(Trait.SCATTERS):
        return True
    if (region := op.vector_region) is not None:
        return any(ref.memory is written.memory for each in region.ops() if each.order < op.order for ref in each.reads)
    return any(ref.memory is written.memory and equal(ref.offset, written.offset) for ref in op.inputs)


def _has_other_twin(write: Access, writes: Sequence[Access]) -> bool:
    """Whether another arm writes in its place, with another length."""
    lengths = (length_of(each) for each in writes if exclusive(each[0], write[0]))
    return (own := length_of(write)) is not None and any(each is not None and not equal(each, own) for each in lengths)


def _count(op: Op) -> Value | None:
    """The elements that an operation works on, if they lie in one piece."""
    if op.copy is not None:
        elements = op.copy.count or CPP.binary(Opcode.DIV, op.copy.row_bytes, size_of(op.copy.ub.element))
        return elements if op.copy.rows.is_exactly(1) else None
    roles = op.api.operands
    if op.kind is OpKind.COMPUTE and roles[-1:] == (Role.COUNT,) and len(op.args) == len(roles):
        return op.args[-1] if isinstance(op.args[-1], Value) else None
    scalars = (arg for arg in op.args if isinstance(arg, Value) and arg.bare.op is not Opcode.SYMBOL)
    integers = [each for each in scalars if not each.is_float and each.type is not BOOL]
    is_short = op.kind is OpKind.COMPUTE and len(integers) == 1 and all(isinstance(arg, Value | Ref) for arg in op.args)
    return op.element_count or (integers[0] if is_short else None)


def length_of(access: Access) -> Value | None:
    op, ref = access
    if op.copy is not None:
        return op.copy.row_bytes if op.copy.rows.is_exactly(1) else None
    if op.kind in (OpKind.GET_VALUE, OpKind.SET_VALUE):
        return size_of(ref.element)
    count = None if op.has(Trait.REDUCES) and ref in op.writes else _count(op)
    if count and op.has(Trait.WRITES_BITS) and ref in op.writes:
        return CPP.binary(Opcode.DIV, count, constant(8))
    return count and CPP.binary(Opcode.MUL, count, size_of(ref.element))


def _is_measured(write: Access, read: Op) -> bool:
    """One in a loop of its own reaches further than its arguments say."""
    return length_of(write) is not None and all(map(read.is_inside, write[0].loops))


def _covers(outer: Access, inner: Access, scene: Scene) -> Term:
    terms, long, short = scene.problem.terms, length_of(outer), length_of(inner)
    if long is None or short is None:
        return scene.never()
    start, first = terms.offset(outer[1].offset), terms.offset(inner[1].offset)
    return all_of(start <= first, first + terms.offset(short) <= start + terms.offset(long))


def written_up_to(
    start: Term, writes: Sequence[Access], read: Op, scene: Scene, measure: Callable[[Access], Value | None] = length_of
) -> Term:
    """How far some writes reach from `start`, one after the other."""
    terms, end = scene.problem.terms, start
    for op, ref in sorted(writes, key=lambda each: not each[1].offset.is_exactly(0)):
        length = measure((op, ref))
        assert length is not None
        first = terms.offset(ref.offset)
        stop = first + terms.offset(length)
        if op.copy is not None and op.copy.padding:
            stop += -terms.offset(length) % BLOCK_BYTES  # The copy fills its last block.
        end = choice(all_of(scene.surely_runs(op, read), first <= end, stop > end), stop, end)
    return end


def _sinks(reader: Op, loop: Loop) -> Iterator[Op]:
    """Where the lanes that an operation reads may come to matter: stores, reductions and sums over the passes."""
    reached: set[Object | Memory] = set()
    for op in loop.ops():
        if op is reader or (op.order > reader.order and not reached.isdisjoint(map(_holder, op.reads))):
            if op.kind is not OpKind.COMPUTE or op.has(Trait.REDUCES) or _outlives_the_pass(op, loop):
                yield op
            elif not _keeps_lanes(op) or not all(ref.offset.is_exactly(0) for ref in op.reads + op.writes):
                yield op  # It moves lanes about.
            else:
                reached.update(map(_holder, op.writes))


def _keeps_lanes(op: Op) -> bool:
    return op.element_count is not None or (op.is_lanewise and _count(op) is not None)


def _holder(ref: Ref) -> Object | Memory:
    return ref.memory.owner or ref.memory


def _outlives_the_pass(op: Op, loop: Loop) -> bool:
    """Whether a later pass, or the code after the loop, may read what it writes."""
    target = _holder(op.writes[0])
    uses = [each for each in list(loop.ancestors())[-1].ops() if target in map(_holder, each.reads + each.writes)]
    starts = [each for each in uses if each.is_inside(loop) and target not in map(_holder, each.inputs)]

    def is_fresh(reader: Op) -> bool:
        earlier = (each for each in starts if each.order < reader.order and _replaces(each, op, reader, loop))
        return _one_always_runs([[arm for arm in each.guards[::-1] if not reader.is_inside(arm)] for each in earlier])

    is_held = op.writes[0].memory.origin is None
    readers = [each for each in uses if each not in starts and each.is_inside(loop)]
    after = [each for each in uses if each.order > loop.order and not each.is_inside(loop)]
    is_kept = any(target in map(_holder, each.inputs) for each in (after if is_held else after[:1]))
    return is_kept or not all(is_fresh(each) for each in readers if is_held or each is op)


def _replaces(write: Op, stale: Op, reader: Op, loop: Loop) -> bool:
    """Whether it covers what `stale` wrote, or what is read of that."""
    target = _holder(stale.writes[0])
    trips = (each.trips for each in write.loops if not reader.is_inside(each))
    if any(each is not None and loop.changes(each) and not each.exceeds(0) for each in trips):
        return False

    def covers(own: Access, other: Access) -> bool:
        long, short = length_of(own), length_of(other)
        if long is None or short is None or not _is_measured(own, reader):
            return True
        is_longer = equal(long, short) or Ranges().of(long).low >= Ranges().of(short).high
        return is_longer and equal(own[1].offset, other[1].offset)

    reads = [(reader, ref) for ref in reader.inputs if _holder(ref) is target]
    return any(
        covers(own, (stale, stale.writes[0])) or all(covers(own, each) for each in reads)
        for own in ((write, ref) for ref in write.writes if _holder(ref) is target)
    )


def _one_always_runs(paths: Sequence[Sequence[Arm]]) -> bool:
    """Whether every way through some branches takes one of these paths, each of which starts at its outermost arm."""
    if not all(paths):
        return True
    covered = [
        arm.parent
        for arm in {path[0] for path in paths}
        if _one_always_runs([path[1:] for path in paths if path[0] is arm])
    ]
    return len(set(covered)) < len(covered)
