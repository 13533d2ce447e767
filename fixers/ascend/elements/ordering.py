"""Decides what must wait, or be flushed, once the scalar unit's work has moved to the other pipes."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import permutations

from kernlint.analyzer.ascend.analyses.accesses import queue_pipes
from kernlint.analyzer.ascend.analyses.element_loops import SCALAR_ACCESSES, address_of
from kernlint.analyzer.ascend.api import OPAQUE_KINDS, OpKind, Trait
from kernlint.analyzer.ascend.ir.buffers import exclusive
from kernlint.analyzer.ascend.ir.events import Loop, Op
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.ascend.ir.objects import Memory, Ref
from kernlint.analyzer.hardware import Pipe
from kernlint.analyzer.symbolic.scalars import BOOL
from kernlint.analyzer.symbolic.values import Value
from kernlint.fixers.ascend.elements.facts import Facts, touches
from kernlint.fixers.ascend.elements.passes import Stream
from kernlint.fixers.ascend.proving.overlap import GmAccesses, gm_of
from kernlint.fixers.ascend.waiting import Waits, is_same_test, runs_with, stand_in, ways_between
from kernlint.fixers.registry import Refusal

_COPIES = (OpKind.LOAD, OpKind.STORE)


@dataclass
class Ordering:
    waits_before: bool = False
    waits_after: bool = False
    flushed: Stream | None = None
    """One whose memory the data cache may hold. The whole cache is flushed."""
    is_manual: bool = False
    """Whether dependent vector calls need barriers, and the scalar unit events."""

    def wait_for(self, other: Op, loop: Loop) -> None:
        is_around = any(other.is_inside(each) for each in loop.loops)
        if is_around or not exclusive(other, loop):
            self.waits_before |= is_around or other.order < loop.order
            self.waits_after |= is_around or other.order > loop.order


def ordering_of(facts: Facts, stored: Collection[Stream], *, is_manual: bool, keeps_loop: bool) -> Ordering:
    """`keeps_loop` says that the scalar loop may still run in place of the rewrite."""
    found = Ordering(is_manual=is_manual)
    for loop, launched in facts.runs:
        kernel = launched.kernel
        streams = {stream: op for op in loop.ops(*SCALAR_ACCESSES) if (stream := facts.stream_of(op, loop))}
        _check_modes(kernel, loop, streams, stored)
        waits, calls = Waits(kernel), stand_in(loop, Pipe.V)
        found.waits_after |= _orders_others(loop, kernel, waits)
        for stream, op in streams.items():
            if stream.in_gm:
                _in_gm(found, op, stream, stream in stored, loop, kernel)
                is_cached = stream in stored and (facts.skipped or (keeps_loop and loop.loops))
                found.flushed = found.flushed or (stream if is_cached else None)
                continue
            for memory in address_of(op).memory.candidates:
                for other in _unordered(memory, kernel, is_manual):
                    if other.is_inside(loop) or (stream not in stored and other.kind is OpKind.STORE):
                        continue
                    found.waits_before |= not _is_ordered(other, calls, waits)
                    found.waits_after |= not _is_ordered(calls, other, waits)
    return found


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


def _in_gm(found: Ordering, op: Op, stream: Stream, is_stored: bool, loop: Loop, kernel: Kernel) -> None:
    accesses = GmAccesses(kernel)
    if is_stored and loop.loops:
        found.waits_after = True  # The next time round may read or store the same elements.
    for other in kernel.ops(*_COPIES, *SCALAR_ACCESSES):
        ref = gm_of(other)
        if ref is None or other.is_inside(loop) or not (is_stored or ref in other.writes):
            continue
        if accesses.may_meet(op, other) and (not exclusive(other, loop) or set(other.loops) & set(loop.loops)):
            found.wait_for(other, loop)
            found.flushed = found.flushed or (stream if other.kind in SCALAR_ACCESSES else None)
    # Another core may be told next that the elements are there, or no longer needed.
    telling = (each for each in kernel.ops() if each.has(Trait.FLUSHES_CACHE) or each.has(Trait.ATOMIC_UPDATE))
    found.waits_after |= any(ways_between(loop, each) for each in telling)
    for other in kernel.ops(OpKind.SYNC_CORES, *OPAQUE_KINDS):
        if other.kind is OpKind.SYNC_CORES or touches(other, address_of(op).memory):
            found.wait_for(other, loop)


def _unordered(memory: Memory, kernel: Kernel, is_manual: bool) -> Iterator[Op]:
    """The other pipes' accesses to a tensor that no queue orders against vector calls on it."""
    owner = memory.owner
    kinds = (*_COPIES, *OPAQUE_KINDS, *(SCALAR_ACCESSES if is_manual else ()))
    taken = (op for op in kernel.ops(OpKind.ALLOC, OpKind.DEQUEUE) if isinstance(op.result, Ref))
    source = next((op for op in taken if isinstance(op.result, Ref) and op.result.memory is memory), None)
    pipes = queue_pipes(source) if source and owner and owner.is_tracked else None
    # A queue hands its tensors between two pipes. On the vector pipe's side, the other pipe's work is ordered.
    far = None
    if pipes and pipes[memory.origin is OpKind.DEQUEUE] == Pipe.V:
        far = pipes[memory.origin is not OpKind.DEQUEUE]
    for op in kernel.ops(*kinds):
        refs = (each for each in (op.receiver, *op.args) if isinstance(each, Ref) and each.memory.space != "gm")
        for other in (each for ref in refs for each in ref.memory.candidates):
            may_share = owner is None or other.owner in (owner, None) or other.name.endswith("[?]")
            if may_share and (other is memory or op.pipe is None or op.pipe != far):
                yield op
