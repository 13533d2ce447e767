"""Finds streams: queues through which a loop moves one tile after another between GM and UB."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import inf
from pathlib import Path

from kernlint.analyzer.ascend.api import VECTOR_BYTES, OpKind
from kernlint.analyzer.ascend.ir.buffers import Allocation, Queue, exclusive
from kernlint.analyzer.ascend.ir.events import Event, Loop, Op
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.ascend.ir.objects import Ref
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.cpp.declarations import Declared
from kernlint.analyzer.cpp.types import is_element_size
from kernlint.analyzer.source import Span
from kernlint.analyzer.symbolic.normal_form import polynomial_of
from kernlint.analyzer.symbolic.values import Value

_FEWEST_TILES = 3
# Fewer bytes than this are a row's statistics or a scale, not a tile.
_SMALLEST_TILE = VECTOR_BYTES
_LARGEST_FLAG = 64


@dataclass(eq=False)
class Stream:
    """A queue that gives a loop a fresh buffer in each pass, which a copy fills or empties."""

    kernel: Kernel
    queue: Queue
    allocation: Allocation
    refill: Op
    """The `AllocTensor` in the loop."""
    copy: Op
    loop: Loop

    @property
    def name(self) -> str:
        return self.queue.name

    @property
    def count(self) -> Value:
        return self.allocation.count

    @property
    def owner(self) -> Declared:
        """The class or free function that sets the queue up."""
        call = self.allocation.op.call
        record = call.this.classes[0].record if call and call.this and call.this.classes else None
        return record or (call and call.function) or self.kernel.subject

    @property
    def gm(self) -> Ref:
        return self.copy.reads[0] if self.copy.kind is OpKind.LOAD else self.copy.writes[0]

    @property
    def is_main(self) -> bool:
        """Whether it carries the loop's tiles, as opposed to side data or a copy of the same bytes each time."""
        length = self.copy.copy
        lengths = (self.allocation.size, *([length.row_bytes] if length and length.rows.is_exactly(1) else []))
        if any(_is_small(each) for each in lengths):
            return False
        offset = self.gm.offset
        return self.loop.changes(offset) or offset.is_opaque

    def place_in(self, path: Path) -> Span | None:
        """Where to report it in a file: at the buffer count or else at the loop. None if both are in a header."""
        spans = (self.allocation.op.argument(1).span, self.loop.header)
        return next((span for span in spans if span.path == path), None)

    def is_as_large_as(self, other: Stream) -> bool:
        """Whether it is provably at least half the other's size, like the same tile in a narrower type."""
        mine, theirs = polynomial_of(self.allocation.size), polynomial_of(other.allocation.size)
        return all(factor >= 0 for factor in (mine * 2 - theirs).terms.values())

    def in_every_pass(self, kind: OpKind) -> list[Op]:
        """The loop's operations of one kind that run whenever the queue is refilled."""
        guards = self.refill.guards
        return [op for op in self.loop.ops(kind) if all(arm in guards for arm in op.guards)]

    @property
    def full_barriers(self) -> list[Op]:
        return [op for op in self.in_every_pass(OpKind.BARRIER) if op.barrier_pipe == "ALL"]

    @property
    def is_held_up(self) -> bool:
        """Whether something else already makes copies and compute take turns, so that more buffers cannot help."""
        return bool(self.full_barriers) or self.is_held_up_without_barriers

    @property
    def is_held_up_without_barriers(self) -> bool:
        if self.in_every_pass(OpKind.SYNC_CORES):
            return True
        # The scalar unit issues the next copy only when it has finished with this tile.
        if self.queue.ops_of(OpKind.GET_VALUE, OpKind.SET_VALUE):
            return True
        return self._waits_for_its_stores() or self._waits_for_its_result()

    def _waits_for_its_stores(self) -> bool:
        stores = self.loop.ops(OpKind.STORE)
        raised = [op for op in self.loop.ops(OpKind.SET_FLAG) if op.event in (("MTE3", "MTE2"), ("MTE3", "S"))]
        waits = [
            wait
            for wait in self.loop.ops(OpKind.WAIT_FLAG)
            if any(flag.event == wait.event and flag.order < wait.order for flag in raised)
        ]
        return bool(stores) and all(any(set(wait.guards) <= set(op.guards) for wait in waits) for op in stores)

    def _waits_for_its_result(self) -> bool:
        """Whether the scalar unit waits for a pass's last vector work, and so issues the next load too late."""
        work = self.loop.ops(OpKind.COMPUTE, OpKind.REGISTER)
        if not work or self.copy.kind is OpKind.STORE:
            return False
        results = {ref.memory for op in work for ref in op.writes}
        reads = [op for op in self.in_every_pass(OpKind.GET_VALUE) if any(ref.memory in results for ref in op.reads)]
        waits = [op for op in self.in_every_pass(OpKind.WAIT_FLAG) if op.event == ("V", "S")]
        certain = [op for op in work if set(op.guards) <= set(self.refill.guards)]

        def distance(op: Op) -> tuple[bool, int]:
            """From this pass's load, on into the next pass."""
            return op.order < self.copy.order, op.order

        last_work = max(map(distance, certain or work[:1]))
        return any(distance(op) > last_work for op in (*reads, *waits))


def streams_of(kernel: Kernel) -> list[Stream]:
    """A kernel's streams, in the order of their `InitBuffer` calls. A queue has one for each such call."""
    found = [stream for queue in kernel.queues for stream in _streams_through(kernel, queue)]
    return sorted((each for each in found if not _alternates(each, found)), key=lambda each: each.allocation.op.order)


def tile_streams(unit: TracedUnit) -> list[list[Stream]]:
    """For each class or function, the main streams of its innermost streaming loops, as the first trace saw them."""
    return unit.shared(_tile_streams)


def _tile_streams(unit: TracedUnit) -> list[list[Stream]]:
    by_owner: dict[Declared, list[Stream]] = {}
    for kernel in unit.kernels:
        main = [stream for stream in streams_of(kernel) if stream.is_main]
        for stream in main:
            if not any(other.loop.is_inside(stream.loop) for other in main):
                known = by_owner.setdefault(stream.owner, [])
                if not known or known[0].kernel is kernel:
                    known.append(stream)
    return list(by_owner.values())


def with_buffers(unit: TracedUnit, streams: Sequence[Stream], count: int) -> list[Stream]:
    """The streams that have `count` buffers in every instantiation, and that more buffers could speed up."""

    def always(stream: Stream) -> bool:
        return all(each.count.is_exactly(count) for each in unit.instances_of(stream.allocation))

    chosen = [stream for stream in streams if stream.count.is_exactly(count) and always(stream)]
    deeper = [stream for stream in streams if stream not in chosen]
    # Beside a stream that has more, a smaller one was left as it is on purpose.
    return [
        stream
        for stream in chosen
        if not stream.is_held_up and all(stream.is_as_large_as(other) for other in deeper if other.loop is stream.loop)
    ]


def is_flag_sized(store: Op) -> bool:
    """Whether a copy is at most a cache line, as one is that only tells another core that something is ready."""
    copy = store.copy
    return copy is not None and copy.rows.is_exactly(1) and (copy.row_bytes.integer or inf) <= _LARGEST_FLAG


def _streams_through(kernel: Kernel, queue: Queue) -> Iterator[Stream]:
    if not queue.object.in_ub or not queue.object.is_tracked:
        return
    copies, frees = queue.ops_of(OpKind.LOAD, OpKind.STORE), queue.ops_of(OpKind.FREE)
    for allocation in queue.allocations:
        later = (op for op in queue.ops_of(OpKind.ALLOC) if op.order > allocation.op.order)
        for refill in sorted(later, key=lambda op: -len(op.loops)):
            loops = [loop for loop in refill.loops if loop.may_repeat and not allocation.op.is_inside(loop)]
            if not loops or exclusive(refill, allocation.op) or _passes(loops) < _FEWEST_TILES:
                continue
            copy = next((op for op in copies if op.order > refill.order and _shares(op, refill, loops[0])), None)
            if copy and any(op.order > refill.order and op.is_inside(loops[0]) for op in frees):
                yield Stream(kernel, queue, allocation, refill, copy, loops[0])
                break


def _shares(op: Event, refill: Op, loop: Loop) -> bool:
    return op.is_inside(loop) and not exclusive(op, refill)


def _passes(loops: Sequence[Loop]) -> int:
    total = 1
    for loop in loops:
        trips = loop.trips.integer if loop.trips else None
        total *= _FEWEST_TILES if trips is None else trips
    return total


def _is_small(size: Value) -> bool:
    """Whether a size is under a tile's, taking each unknown `sizeof(T)` as 4."""
    terms = polynomial_of(size).terms.items()
    if any(not is_element_size(atom.value) for monomial, _ in terms for atom, _ in monomial):
        return False
    return sum(factor * 4 ** len(monomial) for monomial, factor in terms) < _SMALLEST_TILE


def _alternates(stream: Stream, streams: Sequence[Stream]) -> bool:
    """Whether two queues take turns on one tensor in GM, which is double buffering done by hand."""
    for other in streams:
        if other.queue is not stream.queue and other.gm.memory is stream.gm.memory and other.loop is stream.loop:
            by_turns = any(stream.loop.changes(arm.condition) for arm in stream.refill.guards)
            if _take_every_other_tile(stream, other) or (by_turns and exclusive(stream.refill, other.refill)):
                return True
    return False


def _take_every_other_tile(first: Stream, second: Stream) -> bool:
    """Whether a loop is unrolled by hand, so that each pass moves two tiles the same way through two queues."""
    gap = polynomial_of(second.gm.offset) - polynomial_of(first.gm.offset)
    is_alike = first.copy.kind is second.copy.kind and gap != 0
    return is_alike and first.loop.stride(first.gm.offset) in (gap * 2, gap * -2)
