"""Whether the data that one run of a loop loads can be loaded once, and which calls must move for that."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from kernlint.analyzer.ascend.analyses.accesses import queue_pipes
from kernlint.analyzer.ascend.analyses.invariant_loads import reloading_loop
from kernlint.analyzer.ascend.analyses.registers import inherited, writers
from kernlint.analyzer.ascend.api import QUEUE_KINDS, SYNC_KINDS, OpKind, Trait
from kernlint.analyzer.ascend.host.launched import LaunchedKernel
from kernlint.analyzer.ascend.ir.events import Call, Loop, Op
from kernlint.analyzer.ascend.ir.objects import Memory, Ref
from kernlint.analyzer.hardware import Pipe
from kernlint.analyzer.symbolic.values import Value
from kernlint.fixers.ascend.ordering.hazards import Hazards
from kernlint.fixers.ascend.ordering.other_cores import require_no_signals
from kernlint.fixers.ascend.ordering.touches import Touch, Touches, may_start_work, touches_of
from kernlint.fixers.ascend.proving.prover import Prover
from kernlint.fixers.ascend.waiting import may_run_together, stand_in, ways_between
from kernlint.fixers.registry import Proof, Refusal


@dataclass
class Hoist:
    loop: Loop
    ops: list[Op]
    """What moves in front of the loop, in order."""
    free: Op | None = None
    """The `FreeTensor` that moves behind it."""
    conversions: list[Op] = field(default_factory=list)
    """The only readers of a queue's tensor, if they give the same in each pass. Then all may move in front."""
    proofs: list[Proof] = field(default_factory=list)


def register_hoist(load: Op, launched: LaunchedKernel) -> Hoist:
    loop, (register,), touches = _loop_of(load), load.targets, Touches(launched.kernel)
    if register in inherited(loop.events) or writers(loop, register) != [load]:
        raise Refusal(f"the loop also uses `{register.name}` for another value")
    inside = [touch for op in loop.ops() for touch in touches_of(op)]
    _require_unwritten(load.reads[0].memory, load, inside, touches)
    return Hoist(
        loop, [load], proofs=[Proof.of(f"the loop never writes what line {load.span.line} loads", [load.span])]
    )


def copy_hoist(load: Op, launched: LaunchedKernel, prover: Prover) -> Hoist:
    loop, kernel, hazards = _loop_of(load), launched.kernel, Hazards(launched, prover)
    require_no_signals(kernel)
    assert load.copy is not None
    if any(loop.changes(each) for each in (load.copy.ub_gap, *load.copy.padding.values())):
        raise Refusal("the copy's padding changes from pass to pass")
    if opaque := next((each for each in hazards.touches.opaque if each.is_inside(loop) and not _is_atomic(each)), None):
        raise Refusal(f"line {opaque.span.line} may change what the load does")
    inside = [each for each in hazards.touches.known if each.op.is_inside(loop)]
    target = load.writes[0].memory
    _require_unwritten(target, load, inside, hazards.touches)
    hoist = Hoist(loop, [load], proofs=list(_source_stays(load, loop, inside, hazards, launched, prover)))
    users = [each.op for each in inside if each.op is not load and _meets(each, target, hazards.touches)]
    if early := next((op for op in users if op.order < load.order), None):
        raise Refusal(f"line {early.span.line} reads `{target.name}` before the first pass has loaded it")
    if target.origin is not None:
        _hold_through_loop(hoist, load, users, hazards)
        _require_no_riders(hoist, hazards, Hazards(launched, prover, [target.owner] if target.owner else []))
        hoist.conversions = users if all(_is_conversion(op, loop, inside, hazards, launched) for op in users) else []
    _require_earlier_work_done(hoist, load, hazards)
    return hoist


def _loop_of(load: Op) -> Loop:
    loop = reloading_loop(load)
    if loop is None or loop.trips is None:
        raise Refusal(f"line {load.span.line} also runs outside a counted loop, or with an address that changes")
    if call := next((each for each in loop.walk() if isinstance(each, Call) and not each.certain), None):
        raise Refusal(f"line {call.span.line} may call one of several overloads")
    return loop


def _is_atomic(event: object) -> bool:
    return isinstance(event, Op) and event.has(Trait.ATOMIC_MODE)


def _meets(touch: Touch, memory: Memory, touches: Touches) -> bool:
    return touch.memory.space != "gm" and touches.may_share(touch.memory, memory)


def _require_unwritten(memory: Memory, by: Op, inside: Sequence[Touch], touches: Touches) -> None:
    for each in inside:
        if each.op is not by and each.writes and _meets(each, memory, touches):
            raise Refusal(f"line {each.op.span.line} may write `{memory.name}` in the loop")


def _source_stays(
    load: Op, loop: Loop, inside: Sequence[Touch], hazards: Hazards, launched: LaunchedKernel, prover: Prover
) -> Iterator[Proof]:
    claim = f"the loop never stores to what line {load.span.line} loads"
    yield Proof.of(claim, [load.span])
    for store in (each.op for each in inside if each.writes and each.memory.space == "gm"):
        for way in (loop, *[None] * (store.order < load.order)):
            if obligation := hazards.gm.apart(claim, store, load, way):
                if (proof := prover.proof_in(launched, obligation)) is None:
                    raise Refusal(f"nothing proves that line {store.span.line} never stores to what the loop loads")
                yield proof


def _hold_through_loop(hoist: Hoist, load: Op, users: Sequence[Op], hazards: Hazards) -> None:
    queue, loop = load.writes[0].memory.owner, hoist.loop
    calls = [op for op in loop.ops(*QUEUE_KINDS) if op.receiver is queue]
    name = load.writes[0].memory.name
    if [op.kind for op in calls] != [OpKind.ALLOC, OpKind.ENQUEUE, OpKind.DEQUEUE, OpKind.FREE]:
        raise Refusal(f"a pass does more with `{name}` than fill one buffer, read it and free it")
    alloc, enqueue, dequeue, hoist.free = calls
    is_input = all(queue_pipes(op) == (Pipe.MTE2, Pipe.V) for op in calls)
    if queue in hazards.lifetimes.irregular or not is_input or not alloc.order < load.order < enqueue.order:
        raise Refusal(f"`{name}` is not a plain input queue, or is filled ahead")
    if hazards.lifetimes.starts(load.writes[0].memory) != {alloc} or not isinstance(dequeue.result, Ref):
        raise Refusal(f"the load does not fill the buffer that its pass takes from `{name}`")
    for op in users:
        if op.pipe not in (Pipe.V, Pipe.S) or not dequeue.order < op.order < hoist.free.order:
            raise Refusal(f"line {op.span.line} uses `{name}` outside the queue's order")
    hoist.ops = [alloc, load, enqueue, dequeue]


def _require_no_riders(hoist: Hoist, before: Hazards, after: Hazards) -> None:
    """The queue's waits in each pass may also have ordered other buffers."""
    load, queue = hoist.ops[1], hoist.ops[0].receiver
    for hazard in after.across([*hoist.ops, *filter(None, [hoist.free])]):
        first, last = hazard.first, hazard.last
        is_own = load in (first, last) or any(each.owner is queue for each in hazard.tensors or ())
        if is_own or not (first.is_inside(hoist.loop) or last.is_inside(hoist.loop)):
            continue
        if first.pipe is last.pipe is Pipe.V or after.links(hazard) is not None:
            continue
        # The wait for a free buffer is not among the links, and holds up the next load and all that follows it.
        may_ride = not hazard.fence and not first.pipe is last.pipe is Pipe.MTE3
        if (may_ride or before.links(hazard) is not None) and not after.is_apart(hazard):
            lines = f"line {first.span.line} before line {last.span.line}"
            raise Refusal(f"only the waits of `{load.writes[0].memory.name}` may keep {lines}")
    hoist.proofs += after.proofs


def _require_earlier_work_done(hoist: Hoist, load: Op, hazards: Hazards) -> None:
    """The load moves ahead of the waits that stood before it in a pass."""
    loop, touches, target = hoist.loop, hazards.touches, load.writes[0].memory
    holding = (OpKind.ALLOC, OpKind.DEQUEUE, *SYNC_KINDS)
    if not any(op.order < load.order and op not in hoist.ops for op in loop.ops(*holding)):
        return
    rivals = [stand_in(each, None) for each in touches.opaque if may_start_work(each)]
    for each in touches.known:
        if each.memory.space == "gm":
            rivals += [each.op] * (each.writes and not each.op.is_inside(loop) and hazards.gm.may_meet(each.op, load))
        elif _meets(each, target, touches) and not (hoist.free and each.memory.owner is target.owner):
            rivals.append(each.op)
    moved = stand_in(loop, Pipe.MTE2)
    for op in (each for each in rivals if may_run_together(each, load)):
        if not all(hazards.waits.chain(op, moved, way) for way in ways_between(op, moved)):
            raise Refusal(f"in front of the loop, the load would not wait for line {op.span.line}")


def _is_conversion(op: Op, loop: Loop, inside: Sequence[Touch], hazards: Hazards, launched: LaunchedKernel) -> bool:
    """Whether a call fills a `TBuf` from the loaded tensor alone, in the same way in each pass."""
    if op.element_count is None or not op.has(Trait.VECTOR_ONLY) or len(op.reads) != 1 or len(op.writes) != 1:
        return False
    values = (*(arg for arg in op.args if isinstance(arg, Value)), *(ref.offset for ref in op.reads + op.writes))
    target, touches = op.writes[0].memory, hazards.touches
    if any(loop.changes(each) or each.is_opaque for each in values) or target.owner is None or target.origin:
        return False
    others = [each for each in touches.known if each.op is not op and _meets(each, target, touches)]
    is_only_read = all(not each.writes and each.op.order > op.order for each in others if each in inside)
    # A call by count also sets the mask, which a later call may use.
    sets_masks = any(each.has(Trait.SETS_MASK) for each in launched.kernel.ops(OpKind.OTHER))
    return is_only_read and all(each.op.pipe is Pipe.V for each in others) and not sets_masks
