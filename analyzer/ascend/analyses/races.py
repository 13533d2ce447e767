"""Finds accesses to one buffer that no queue, flag or barrier orders, by replaying a kernel with vector clocks.

Where paths meet, an order that any of them established counts. So a race that is found does not rest on a guess about
which conditions go together.
"""

from __future__ import annotations

import sys
from functools import cached_property
from typing import cast

from kernlint.analyzer.ascend.analyses.access_history import AccessHistory, Past, Race
from kernlint.analyzer.ascend.analyses.accesses import (
    Access,
    accesses_of,
    may_block_scalar_pipe,
    overlap,
    queue_pipes,
    resolved,
)
from kernlint.analyzer.ascend.analyses.pipe_order import PipeOrder, joined
from kernlint.analyzer.ascend.api import QUEUE_KINDS, OpKind, Trait
from kernlint.analyzer.ascend.api.cube_calls import UNIT_FLAG
from kernlint.analyzer.ascend.ir.buffers import exclusive
from kernlint.analyzer.ascend.ir.conditions import Constraint, Edge, edge_of
from kernlint.analyzer.ascend.ir.events import Arm, Branch, Call, Event, Jump, Loop, Op, Region
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.ascend.ir.objects import Memory, Object, Ref
from kernlint.analyzer.hardware import CHIP_DATA, Pipe
from kernlint.analyzer.symbolic.normal_form import polynomial_of, slope
from kernlint.analyzer.symbolic.opcodes import Opcode
from kernlint.analyzer.symbolic.values import Carried

_USUAL_BUFFER_COUNT = 2
_PARTS = 2
_PASSES = 3
"""The third pass is the first to reuse one of two buffers."""
_FIRST_PASS = Edge(at_start=True, inside=True, outermost=True)
_JOINT_EVENTS = (("M", "V"), ("V", "M"), ("MTE3", "MTE1"), ("MTE1", "MTE3"))
_QUEUE_CALLS = frozenset(QUEUE_KINDS)
_WITHOUT_EFFECT = frozenset({OpKind.GET, OpKind.BIND, OpKind.INIT_BUFFER})


def races(kernel: Kernel) -> list[Race]:
    """Those over a buffer, and between two stores to GM."""
    return [race for race in _found_in(kernel) if not _is_reload(race)]


def reloads(kernel: Kernel) -> list[Race]:
    """Loads from GM that may overtake the store of the same bytes."""
    return list(filter(_is_reload, _found_in(kernel)))


def _is_reload(race: Race) -> bool:
    return race.later.ref.memory.space == "gm" and not race.later.writes


def _found_in(kernel: Kernel) -> list[Race]:
    if _replayed not in kernel.answers:
        kernel.answers[_replayed] = _replayed(kernel)
    return cast(list[Race], kernel.answers[_replayed])


def _replayed(kernel: Kernel) -> list[Race]:
    if not kernel.ops(OpKind.LOAD, OpKind.STORE, OpKind.GET_VALUE, OpKind.SET_VALUE, OpKind.CUBE):
        return []
    if kernel.this is None and not any(op.pipe and op.node.file is kernel.unit.file for op in kernel.ops()):
        return []  # It only calls into headers, whose races are found there.
    replay = _Replay(kernel)
    replay.run_stages()
    return list(replay.found.values())


class _Replay(AccessHistory):
    def __init__(self, kernel: Kernel) -> None:
        super().__init__(kernel)
        self._accesses: dict[Event, list[Access] | None] = {}
        self._steps: dict[Region, list[Event]] = {}
        self._first_pass_of: dict[Arm, Loop | None] = {}
        self._queue_pipes: dict[Op, tuple[str, str] | None] = {}
        self._arrivals: dict[Region | None, list[tuple[Jump, PipeOrder]]] = {}
        self._recycled = {op.receiver for op in kernel.ops(OpKind.FREE)}
        self._buffer_counts: dict[Object, int] = {}
        for allocation in kernel.allocations:
            count = allocation.count.integer or _USUAL_BUFFER_COUNT
            self._buffer_counts[allocation.buffer] = max(count, self._buffer_counts.get(allocation.buffer, 1))

    @cached_property
    def _has_joint_cores(self) -> bool:
        """There the vector unit changes formats and empties L0C, so the pipes of a cube core do not apply."""
        events = {op.event for op in self._kernel.ops(OpKind.SET_FLAG)}
        is_served = any("joint" in CHIP_DATA[chip.name].cores for chip in self._kernel.unit.chips)
        return is_served or not events.isdisjoint(_JOINT_EVENTS)

    def run_stages(self) -> None:
        """Replays each method.

        They may be alternatives, so only the last set-up method leaves work running for the next.
        """
        order = PipeOrder()
        for stage in self._kernel.root.events:
            if isinstance(stage, Call) and stage.function is not None:
                order = self._region(stage, order) or PipeOrder()
                if self._kernel.stages.set_up[-1:] != [stage.function]:
                    order.drain(self._now)

    def _run(self, region: Region, order: PipeOrder | None) -> PipeOrder | None:
        """Replays a region, and returns the state at its end. None if no path reaches the end."""
        if (steps := self._steps.get(region)) is None:
            steps = self._steps[region] = [each for each in region.events if type(each) is not Op or _has_effect(each)]
        for event in steps:
            if order is None:
                break
            if isinstance(event, Op):
                self._operation(event, order)
            elif isinstance(event, Jump):
                self._arrivals.setdefault(event.target, []).append((event, order))
                return None
            elif isinstance(event, Region):
                order = self._region(event, order)
        return order

    def _region(self, region: Region, order: PipeOrder) -> PipeOrder | None:
        ends: list[PipeOrder | None]
        if region.is_vector:
            self._touch(self._vector_accesses(region), order)
            return order
        if isinstance(region, Loop):
            ends = self._loop(region, order)
        elif isinstance(region, Branch):
            ends = self._branch(region, order)
        else:
            if isinstance(region, Call) and not region.certain:
                order.drain(self._now)
            ends = [self._run(region, order), *(arrival for _, arrival in self._arrivals.pop(region, ()))]
        self._now += 1
        return ends[0] if len(ends) == 1 else joined(ends, self._now)

    def _branch(self, branch: Branch, order: PipeOrder) -> list[PipeOrder | None]:
        arms = [arm for arm in branch.events if isinstance(arm, Arm) and not self._is_past_first_pass(arm)]
        if len(arms) != 2 or not (arms[0].events and arms[1].events):
            return [self._run(arm, order if arm is arms[-1] else order.copy()) for arm in arms]
        start, noted = self._now, len(self._added_to)
        first = self._run(arms[0], order.copy())
        unordered = self._unordered_since(start, noted, first) if first and len(self._added_to) > noted else []
        second = self._run(arms[1], order)
        # The second arm is replayed later, but its events do not order what the first arm left running.
        self._now += 1
        for history, past in unordered:
            history.append(Past(past.access, self._now, past.passes))
        return [first, second]

    def _is_past_first_pass(self, arm: Arm) -> bool:
        """Whether an arm runs only in a loop's first pass, while a later pass is being replayed."""
        if not arm.events or arm.condition.is_loaded:
            return False
        for loop, number in self._passes:
            if number and loop.changes(arm.condition):
                if arm not in self._first_pass_of:
                    is_first = any(_selects_the_first_pass(each, loop) for each in self._guards.of_arm(arm))
                    self._first_pass_of[arm] = loop if is_first else None
                return self._first_pass_of[arm] is loop
        return False

    def _loop(self, loop: Loop, start: PipeOrder) -> list[PipeOrder | None]:
        outer = self._passes
        passes = _PASSES if loop.trips is None or loop.trips.integer is None else min(_PASSES, loop.trips.integer)
        # In an outer loop's later passes one is enough, which keeps the replay from growing exponentially.
        passes = min(passes, 1) if any(number for _, number in outer) else passes
        order: PipeOrder | None = start
        stopped: list[PipeOrder | None] = []
        for number in range(passes):
            rings = dict(order.rings) if order else {}
            self._passes = (*outer, (loop, number))
            self._hand_on(loop, is_first=not number)
            end = self._run(loop, order)
            arrivals = self._arrivals.pop(loop, ())
            stopped += (arrival for jump, arrival in arrivals if jump.node.kind == "break")
            order = joined([end, *(each for jump, each in arrivals if jump.node.kind == "continue")], self._now)
            if order is None or (number and order.rings == rings and loop not in self._conflicts.alternating):
                break
        self._passes = outer
        return [order, *stopped]

    def _vector_accesses(self, function: Region) -> list[Access]:
        """The first read and write of each part of a buffer stand for the rest."""
        if function not in self._accesses:
            found: dict[tuple[Memory, bool], list[Access]] = {}
            for op in function.ops(OpKind.REGISTER):
                if refs := op.reads or op.writes:
                    access = Access(op, refs[0], Pipe.V, bool(op.writes))
                    known = found.setdefault((refs[0].memory, access.writes), [])
                    is_new = len(known) < _PARTS and not any(_stands_for(each, access) for each in known)
                    if is_new and (not op.guards or self._guards.is_live(op)):
                        known.append(access)
            self._accesses[function] = [access for known in found.values() for access in known]
        return self._accesses[function] or []

    def _operation(self, op: Op, order: PipeOrder) -> None:
        kind = op.kind
        if accesses := self._accesses.get(op):
            self._work(op, accesses, order)
        elif kind in _QUEUE_CALLS:
            self._queue_call(op, order)
        elif kind is OpKind.OTHER:
            order.order(Pipe.S if op.has(Trait.BARRIER) else Pipe.V, Pipe.S, self._now)
        elif kind is OpKind.SET_FLAG and (event := op.event):
            order.signal(event[0], event, self._now)
        elif kind is OpKind.WAIT_FLAG and (event := op.event):
            order.wait(event[1], event)
        elif kind is OpKind.BARRIER and (pipe := op.barrier_pipe) and pipe != "ALL":
            order.order(pipe, pipe, self._now)
        else:
            if op not in self._accesses:
                found = None if kind is OpKind.CUBE and self._has_joint_cores else accesses_of(op)
                self._accesses[op] = found and [_at_its_fixed_offset(each) for each in found]
            if (accesses := self._accesses[op]) is None:
                order.drain(self._now)
            else:
                self._work(op, accesses, order)

    def _work(self, op: Op, accesses: list[Access], order: PipeOrder) -> None:
        has_unit_flag = op.kind is OpKind.CUBE and UNIT_FLAG in op.modes
        if has_unit_flag:
            order.order("FIX", "M", self._now)
        self._touch(accesses, order)
        if has_unit_flag:
            order.order("M", "FIX", self._now)
        elif op.kind is OpKind.CUBE and op.has(Trait.FILLS):
            order.order("MTE2", "MTE1", self._now)  # The vendor's pages disagree on which of the two fills L1.
        if op.kind is OpKind.LOAD:
            self._check_reload(op, order)
        if may_block_scalar_pipe(op):
            order.order(Pipe.V, Pipe.S, self._now)

    def _queue_call(self, op: Op, order: PipeOrder) -> None:
        queue = op.receiver
        assert isinstance(queue, Object)
        if op not in self._queue_pipes:
            self._queue_pipes[op] = queue_pipes(op) if queue.is_tracked else None
        if (pipes := self._queue_pipes[op]) is None:
            order.drain(self._now)
        elif op.kind is OpKind.ENQUEUE:
            tensor = next(iter(op.args), None)
            order.enqueue(queue, self._slots.get(resolved(tensor).memory) if isinstance(tensor, Ref) else None)
            order.signal(pipes[0], (queue, OpKind.ENQUEUE), self._now)
        elif op.kind is OpKind.FREE:
            order.signal(pipes[1], (queue, OpKind.FREE), self._now)
        elif isinstance(op.result, Ref) and op.kind is OpKind.DEQUEUE:
            self._slots[op.result.memory] = order.dequeue(queue)
            order.wait(pipes[1], (queue, OpKind.ENQUEUE))
        elif isinstance(op.result, Ref):
            # A buffer that is never freed is never handed out again.
            count = self._buffer_counts.get(queue, _USUAL_BUFFER_COUNT) if queue in self._recycled else sys.maxsize
            self._slots[op.result.memory] = order.allocate(queue, count)
            order.wait(pipes[0], (queue, OpKind.FREE))


def _has_effect(op: Op) -> bool:
    if op.kind is OpKind.OTHER:
        return op.has(Trait.BARRIER) or op.has(Trait.AWAITS_VECTOR_UNIT)
    return op.barrier_pipe != Pipe.V if op.kind is OpKind.BARRIER else op.kind not in _WITHOUT_EFFECT


def _selects_the_first_pass(constraint: Constraint, loop: Loop) -> bool:
    """Also `offset == start`, where each pass adds a tile to the offset."""
    step = slope(constraint.difference, loop.iteration) if constraint.op is Opcode.EQ else None
    if step is not None and step != 0 and constraint.difference == step * polynomial_of(loop.iteration):
        return constraint.holds
    return edge_of(constraint, loop) == _FIRST_PASS


def _stands_for(first: Access, second: Access) -> bool:
    return not exclusive(first.op, second.op) and overlap(first, second)


def _at_its_fixed_offset(access: Access) -> Access:
    """A tensor that a loop hands on has an unknown offset, unless each pass leaves it as it was."""
    ref = access.ref
    if isinstance(top := ref.offset, Carried) and top.args[0].const is not None:
        ends = (loop.following[top] for loop in access.op.loops if top in loop.following)
        if any(end.const == top.args[0].const for end in ends):
            return access._replace(ref=Ref(ref.memory, top.args[0], ref.element))
    return access
