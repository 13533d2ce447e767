"""Queues, and the UB that `InitBuffer` calls take."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from kernlint.analyzer.ascend.api import BLOCK_BYTES, OpKind, Trait
from kernlint.analyzer.ascend.ir.conditions import Guards
from kernlint.analyzer.ascend.ir.events import Event, Op
from kernlint.analyzer.ascend.ir.objects import Object
from kernlint.analyzer.symbolic.values import ONE, Value, unknown


@dataclass(eq=False)
class Allocation:
    """One `InitBuffer`."""

    op: Op
    buffer: Object
    count: Value
    size: Value
    """Of one buffer, before rounding."""
    peers: list[Allocation] = field(repr=False)
    """All that come from the same pipe between two resets, this one included."""

    @property
    def bytes(self) -> int | None:
        count, size = self.count.integer, self.size.integer
        return None if count is None or size is None else count * whole_blocks(size)

    @property
    def alongside(self) -> list[Allocation]:
        """The UB allocations that can be live together with this one, itself included."""
        return [peer for peer in self.peers if peer.buffer.in_ub and not exclusive(peer.op, self.op)]


@dataclass(eq=False)
class Queue:
    object: Object
    allocations: list[Allocation] = field(default_factory=list)
    ops: list[Op] = field(default_factory=list)
    """Its own calls, and every operation on a tensor from it, in program order."""

    @property
    def name(self) -> str:
        return self.object.name

    def ops_of(self, *kinds: OpKind) -> list[Op]:
        return [op for op in self.ops if op.kind in kinds]


def whole_blocks(size: int) -> int:
    return -(-size // BLOCK_BYTES) * BLOCK_BYTES


def exclusive(first: Event, second: Event) -> bool:
    """Whether two events lie in opposite arms of one branch, or on different kinds of core."""
    if first.cores.isdisjoint(second.cores):
        return True
    arms = {arm.parent: arm for arm in first.guards}
    return any(arms.get(arm.parent, arm) is not arm for arm in second.guards)


def live_with(last: Allocation, others: Iterable[Allocation], guards: Guards) -> list[Allocation]:
    """Those of some allocations that have certainly been made once `last` has, itself included."""
    constraints = guards.of(last.op)
    earlier = (each for each in others if each.peers is last.peers and each.op.order <= last.op.order)
    # A buffer that is initialised again belongs to another run of the pipe, or to another overload.
    return list({each.buffer: each for each in earlier if guards.of(each.op) <= constraints}.values())


def allocations_of(ops: Iterable[Op]) -> list[Allocation]:
    found: list[Allocation] = []
    live: dict[object, list[Allocation]] = {}
    for op in ops:
        receiver = op.receiver
        # Pointers to a `TPipe` that the trace did not see made are all the same one: only one may be live.
        separate = isinstance(receiver, Object) and (receiver.type.name == "TBufPool" or (receiver.constructed))
        pipe = receiver if separate else None
        if op.kind is OpKind.RESET:
            live.pop(pipe, None)
        elif isinstance(buffer := op.args[0], Object):
            numbers = [arg if isinstance(arg, Value) else unknown() for arg in op.args[1:3]]
            count, size = numbers if len(numbers) == 2 and not op.has(Trait.MAKES_POOL) else (ONE, numbers[0])
            found.append(Allocation(op, buffer, count, size, live.setdefault(pipe, [])))
            live[pipe].append(found[-1])
    return found


def queues_of(ops: Sequence[Op], allocations: Iterable[Allocation]) -> list[Queue]:
    queues: dict[Object, Queue] = {}

    def note(owner: Object, op: Op) -> None:
        if owner.kind == "queue":
            if owner not in queues:
                queues[owner] = Queue(owner)
            listed = queues[owner].ops
            if not listed or listed[-1] is not op:
                listed.append(op)

    for allocation in allocations:
        if allocation.buffer.kind == "queue":
            queues.setdefault(allocation.buffer, Queue(allocation.buffer)).allocations.append(allocation)
    for op in ops:
        if isinstance(op.receiver, Object):
            note(op.receiver, op)
        for ref in op.reads + op.writes:
            for memory in ref.memory.alternatives or (ref.memory,):
                if memory.owner is not None:
                    note(memory.owner, op)
    return list(queues.values())
