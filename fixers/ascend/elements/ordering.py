"""Decides what must wait, or be flushed, once the scalar unit's work has moved to the other pipes."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import permutations, product

from kernlint.analyzer.ascend.analyses.accesses import queue_pipes
from kernlint.analyzer.ascend.analyses.element_streams import SCALAR_ACCESSES, address_of
from kernlint.analyzer.ascend.api import OPAQUE_KINDS, OpKind, Trait
from kernlint.analyzer.ascend.ir.buffers import exclusive
from kernlint.analyzer.ascend.ir.events import Loop, Op
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.ascend.ir.objects import Memory, Ref
from kernlint.analyzer.hardware import Pipe
from kernlint.analyzer.symbolic.scalars import BOOL
from kernlint.analyzer.symbolic.values import Value
from kernlint.fixers.ascend.elements.facts import Facts, touches
from kernlint.fixers.ascend.elements.placing import Version
from kernlint.fixers.ascend.elements.streams import Stream
from kernlint.fixers.ascend.proving.overlap import GmAccesses, gm_of
from kernlint.fixers.ascend.waiting import Waits, is_same_test, runs_with, stand_in, ways_between
from kernlint.fixers.registry import Refusal

_COPIES = (OpKind.LOAD, OpKind.STORE)
_PIPES = {Pipe.S, Pipe.V, Pipe.MTE2, Pipe.MTE3}
Wait = tuple[str, str] | None
"""The pipe that signals and the one that waits. None stands for a barrier on all."""


@dataclass
class Ordering:
    before: set[Wait] = field(default_factory=set)
    after: set[Wait] = field(default_factory=set)
    flushed: Stream | None = None
    """One whose memory the data cache may hold. The whole cache is flushed."""
    flushed_after: Stream | None = None
    """One that the rewrite's own scalar reads may bring into the cache before a copy stores it."""

    def wait_for(self, other: Op, loop: Loop, pipes: Collection[Pipe]) -> None:
        """Between another operation and what the rewrite does on some pipes."""
        is_around = any(other.is_inside(each) for each in loop.loops)
        if is_around or (other.order < loop.order and not exclusive(other, loop)):
            self.before.update(_wait(_pipe_of(other), each) for each in pipes)
        if is_around or (other.order > loop.order and not exclusive(other, loop)):
            self.after.update(_wait(each, _pipe_of(other)) for each in pipes)


def _pipe_of(op: Op) -> Pipe | None:
    return None if op.kind in (OpKind.SYNC_CORES, *OPAQUE_KINDS) else op.pipe


def _wait(source: Pipe | None, destination: Pipe | None) -> Wait:
    return (source, destination) if source and destination and {source, destination} <= _PIPES else None


def ordering_of(facts: Facts, versions: Sequence[Version], *, is_manual: bool, keeps_loop: bool) -> Ordering:
    """`keeps_loop` says that the scalar loop may still run in place of the rewrite."""
    found, stored = Ordering(), {stream for version in versions for stream in version.stored}
    is_direct = any(version.copies for version in versions)
    on_ub = {_pipe_on_ub(version) for version in versions}
    for loop, launched in facts.runs:
        kernel, waits = launched.kernel, Waits(launched.kernel)
        streams = {stream: op for op in loop.ops(*SCALAR_ACCESSES) if (stream := facts.stream_of(op, loop))}
        _check_modes(kernel, loop, streams, stored)
        if None in on_ub or (is_direct and (is_manual or not kernel.is_entry_point or not kernel.complete)):
            found.before.add(None)
            found.after.add(None)
        if _orders_others(loop, kernel, waits) or (not is_manual and _orders_copies(loop, on_ub, kernel, waits)):
            found.after.add(None)
        for stream, op in streams.items():
            if stream.in_gm:
                own = (each for each in loop.ops(*SCALAR_ACCESSES) if facts.stream_of(each, loop) == stream)
                pipes = {Pipe.MTE3 if each.writes else Pipe.MTE2 for each in own}
                _in_gm(found, op, stream, pipes, loop, kernel)
                is_cached = stream in stored and (facts.skipped or (keeps_loop and loop.loops))
                found.flushed = found.flushed or (stream if is_cached else None)
                if stream in stored:
                    found.after.update(_against_later_runs(op, facts, loop, kernel))
                    if (loop.loops or found.flushed) and _may_be_cached(op, facts, loop, kernel):
                        found.flushed_after = stream
                continue
            for pipe, memory in product(filter(None, on_ub), address_of(op).memory.candidates):
                calls = stand_in(loop, pipe)
                for other in _unordered(memory, pipe, kernel, is_manual):
                    if other.is_inside(loop):
                        # What stays scalar may meet the calls of another run.
                        stays = keeps_loop or facts.skipped or facts.stream_of(other, loop) is None
                        if stays and (stream in stored or other.writes):
                            found.before.update([(Pipe.S, pipe)] * any(waits.unordered_ways(other, calls)))
                            found.after.update([(pipe, Pipe.S)] * any(waits.unordered_ways(calls, other)))
                    elif stream in stored or other.kind is not OpKind.STORE:
                        found.before.update([] if _is_ordered(other, calls, waits) else [_wait(_pipe_of(other), pipe)])
                        found.after.update([] if _is_ordered(calls, other, waits) else [_wait(pipe, _pipe_of(other))])
                if (pipe is not Pipe.V or memory.origin is None) and _outlasts_a_reset(calls, kernel, waits):
                    found.after.add(None)
                if (
                    pipe is Pipe.MTE2
                    and loop.loops
                    and not (memory.origin and memory.owner and memory.owner.is_tracked)
                ):
                    found.after.add(_wait(pipe, pipe))
    return found


def _pipe_on_ub(version: Version) -> Pipe | None:
    """The one that works on the kernel's own tensors. None if copies go both ways."""
    pipes = {Pipe.MTE3 if each.in_gm else Pipe.MTE2 for each in version.stored if version.copies}
    return None if len(pipes) > 1 else next(iter(pipes), Pipe.V)


def _against_later_runs(store: Op, facts: Facts, loop: Loop, kernel: Kernel) -> Iterator[Wait]:
    """The next time round, the loop may read or store the same elements."""
    for other in loop.ops(*SCALAR_ACCESSES) if loop.loops else ():
        if gm_of(other) and GmAccesses(kernel).may_meet(store, other):
            is_copied = facts.stream_of(other, loop) is not None
            yield _wait(Pipe.MTE3, Pipe.MTE3 if other.writes else Pipe.MTE2) if is_copied else None


def _may_be_cached(store: Op, facts: Facts, loop: Loop, kernel: Kernel) -> bool:
    """A read of one fixed element fetches its whole line."""
    fixed = (op for op in loop.ops(*SCALAR_ACCESSES) if gm_of(op) and facts.stream_of(op, loop) is None)
    return any(GmAccesses(kernel).may_meet(store, op) for op in fixed)


def _outlasts_a_reset(calls: Op, kernel: Kernel, waits: Waits) -> bool:
    """`Reset` gives a buffer's place to others, and waits only for what a queue knows of."""
    set_ups = kernel.ops(OpKind.INIT_BUFFER)
    resets = (op for op in kernel.ops(OpKind.RESET) if any(ways_between(op, each) for each in set_ups))
    return not all(waits.orders(calls, stand_in(op, Pipe.S)) for op in resets)


def _orders_copies(loop: Loop, pipes: Collection[Pipe | None], kernel: Kernel, waits: Waits) -> bool:
    """Like `_orders_others`, for a copy of one of the loop's tensors and a later one of the same GM."""
    own = {each for op in loop.ops(*SCALAR_ACCESSES) for each in address_of(op).memory.candidates}
    copies = [op for op in kernel.ops(*_COPIES) if gm_of(op)]
    for first in (op for op in copies if op.copy and op.copy.ub.memory in own and None in ways_between(op, loop)):
        for last in (op for op in copies if op.kind is not first.kind and None in ways_between(loop, op)):
            # The rewrite waits for the first, so one that waits for the rewrite is safe.
            is_own = last.copy is not None and last.copy.ub.memory in own
            follows = is_own or all(waits.chain(stand_in(loop, pipe), last, None) for pipe in pipes)
            if not follows and GmAccesses(kernel).may_meet(first, last) and not waits.chain(first, last, None):
                return True
    return False


def _orders_others(loop: Loop, kernel: Kernel, waits: Waits) -> bool:
    """A scalar access waits for other pipes, and with it all that follows. Code may rely on that."""
    by_memory: dict[Memory, list[Op]] = {}
    for op in kernel.ops(*_COPIES, OpKind.COMPUTE):
        for memory in {ref.memory for ref in op.reads + op.writes if ref.memory.space != "gm"}:
            by_memory.setdefault(memory, []).append(op)
    for memory, ops in by_memory.items():
        for first, last in permutations(ops, 2):
            is_conflict = first.pipe != last.pipe and any(ref.memory is memory for ref in first.writes + last.writes)
            is_between = is_conflict and ways_between(first, loop) and ways_between(loop, last)
            is_new_each_time = memory.origin is not None
            if is_between and any(not (way and is_new_each_time) for way in waits.unordered_ways(first, last)):
                return True
    return False


def _is_ordered(first: Op, last: Op, waits: Waits) -> bool:
    return waits.orders(first, last) if first.pipe and last.pipe else not ways_between(first, last)


def _check_modes(kernel: Kernel, loop: Loop, streams: Collection[Stream], stored: Collection[Stream]) -> None:
    modes = {Trait.SETS_MASK: "sets the vector mask itself, which a call with a count would undo"}
    if any(each.in_gm for each in streams):
        modes[Trait.COPY_MODE] = "sets a mode that changes what copies do"
    if any(each.in_gm for each in stored):
        modes[Trait.ATOMIC_MODE] = "may leave stores atomic, which scalar stores never are"
    for trait, reason in modes.items():
        switches = [op for op in kernel.ops(OpKind.OTHER) if op.has(trait)]
        for op in (each for each in switches if not _is_off(each)):
            for way in ways_between(op, loop):
                if not any(_is_off(each) and _surely_between(op, each, loop, way) for each in switches):
                    raise Refusal(f"line {op.span.line} {reason}")
    masks = [op for op in kernel.ops(OpKind.OTHER) if op.has(Trait.SETS_MASK)]
    for op in filter(_keeps_the_mask, kernel.ops(OpKind.COMPUTE)):
        for way in ways_between(loop, op):
            if not any(each.order < op.order and (way or loop.order < each.order) for each in masks):
                raise Refusal(f"line {op.span.line} uses the mask of an earlier call, which a new call would undo")


def _keeps_the_mask(op: Op) -> bool:
    """`Abs<float, false>(…)`."""
    is_off = any(isinstance(arg, Value) and arg.type is BOOL and not arg.const for arg in op.template_args)
    return is_off and op.has(Trait.VECTOR_ONLY) and op.element_count is None


def _is_off(switch: Op) -> bool:
    is_off = switch.has(Trait.ATOMICS_OFF) or switch.has(Trait.COUNTER_MASK_OFF) or not (switch.args or switch.modes)
    return is_off and not switch.has(Trait.COUNTER_MASK_ON) and not switch.has(Trait.ATOMICS_ON)


def _surely_between(first: Op, op: Op, loop: Loop, way: Loop | None) -> bool:
    """Whether it runs on the way from `first` to the loop, which is in a later pass of `way` if that is given."""
    follows, precedes = first.order < op.order, op.order < loop.order
    if not (follows and precedes if way is None else op.is_inside(way)):
        return False
    arms = (arm for arm in op.guards if not first.is_inside(arm))
    is_alike = set(op.loops) <= set(first.loops) and all(any(is_same_test(a, b) for b in first.guards) for a in arms)
    return (follows and is_alike) or (precedes and runs_with(op, loop))


def _in_gm(found: Ordering, op: Op, stream: Stream, pipes: set[Pipe], loop: Loop, kernel: Kernel) -> None:
    accesses, is_stored = GmAccesses(kernel), Pipe.MTE3 in pipes
    for other in kernel.ops(*_COPIES, *SCALAR_ACCESSES):
        ref = gm_of(other)
        if ref is None or other.is_inside(loop) or not (is_stored or ref in other.writes):
            continue
        if accesses.may_meet(op, other) and (not exclusive(other, loop) or set(other.loops) & set(loop.loops)):
            found.wait_for(other, loop, pipes)
            found.flushed = found.flushed or (stream if other.kind in SCALAR_ACCESSES else None)
    # Another core may be told next that the elements are there, or no longer needed.
    telling = (each for each in kernel.ops() if each.has(Trait.FLUSHES_CACHE) or each.has(Trait.ATOMIC_UPDATE))
    found.after.update(None for each in telling if ways_between(loop, each))
    for other in kernel.ops(OpKind.SYNC_CORES, *OPAQUE_KINDS):
        if other.kind is OpKind.SYNC_CORES or touches(other, address_of(op).memory):
            found.wait_for(other, loop, pipes)


def _unordered(memory: Memory, pipe: Pipe, kernel: Kernel, is_manual: bool) -> Iterator[Op]:
    """The accesses to a tensor that no queue orders against one pipe's work on it. Vector calls keep their order."""
    owner = memory.owner
    kinds = (*_COPIES, *OPAQUE_KINDS, *(SCALAR_ACCESSES if is_manual else ()))
    kinds += () if pipe is Pipe.V else (OpKind.COMPUTE, OpKind.REGISTER)
    taken = (op for op in kernel.ops(OpKind.ALLOC, OpKind.DEQUEUE) if isinstance(op.result, Ref))
    source = next((op for op in taken if isinstance(op.result, Ref) and op.result.memory is memory), None)
    pipes = queue_pipes(source) if source and owner and owner.is_tracked else None
    # A queue hands its tensors between two pipes. On one pipe's side, the other pipe's work is ordered.
    far = None
    if pipes and pipes[memory.origin is OpKind.DEQUEUE] == pipe:
        far = pipes[memory.origin is not OpKind.DEQUEUE]
    for op in kernel.ops(*kinds):
        refs = (each for each in (op.receiver, *op.args) if isinstance(each, Ref) and each.memory.space != "gm")
        for other in (each for ref in refs for each in ref.memory.candidates):
            may_share = owner is None or other.owner in (owner, None) or other.name.endswith("[?]")
            if may_share and (other is memory or op.pipe is None or op.pipe != far):
                yield op
