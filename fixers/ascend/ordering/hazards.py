"""The pairs of operations that must keep their order, and what keeps it."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import product

from kernlint.analyzer.ascend.analyses.accesses import queue_pipes
from kernlint.analyzer.ascend.api import SYNC_KINDS, OpKind
from kernlint.analyzer.ascend.host.launched import LaunchedKernel
from kernlint.analyzer.ascend.ir.buffers import exclusive
from kernlint.analyzer.ascend.ir.events import Call, Event, Loop, Op
from kernlint.analyzer.ascend.ir.objects import Memory, Object
from kernlint.analyzer.hardware import PIPES, Pipe
from kernlint.fixers.ascend.ordering.lifetimes import Lifetimes
from kernlint.fixers.ascend.ordering.other_cores import may_be_a_flag
from kernlint.fixers.ascend.ordering.touches import Touch, Touches, may_start_work
from kernlint.fixers.ascend.proving.overlap import GmAccesses
from kernlint.fixers.ascend.proving.prover import Prover
from kernlint.fixers.ascend.waiting import Waits, may_run_together, stand_in, ways_between
from kernlint.fixers.registry import Proof

_MOST_UNPROVED = 4
"""An open obligation costs the solver's whole allowance, so after this many the rest stay open untried."""


@dataclass(eq=False)
class Hazard:
    """`last` must wait for `first`, in a later pass of `loop` if there is one."""

    first: Op
    last: Op
    loop: Loop | None
    tensors: tuple[Memory, Memory] | None = None
    """What each touches in UB."""
    may_be_apart: bool = False
    """Whether they are copies in GM, which need no order if their addresses never meet."""
    fence: str = ""
    """What lies at one end, if only a full barrier is known to order it."""

    def passes(self, event: Event) -> bool:
        """Whether an event may run after `first` and before `last`."""
        if self.loop is not None:
            return event.is_inside(self.loop)
        own = [loop for loop in event.loops if self.first.is_inside(loop) != self.last.is_inside(loop)]
        is_on_path = not exclusive(self.first, event) and not exclusive(event, self.last)
        return bool(own) or (self.first.order < event.order < self.last.order and is_on_path)


class Hazards:
    """Those of one trace. The hand-overs of the `ignored` queues do not count."""

    def __init__(self, launched: LaunchedKernel, prover: Prover, ignored: Collection[Object] = ()) -> None:
        self._launched, self._prover, kernel = launched, prover, launched.kernel
        self.touches, self.lifetimes, self.gm = Touches(kernel), Lifetimes(kernel), GmAccesses(kernel)
        self.waits = Waits(kernel, self.lifetimes.irregular.union(ignored), solves=False)
        # Another overload may be the one that runs.
        links = kernel.ops(*SYNC_KINDS, OpKind.ENQUEUE, OpKind.DEQUEUE)
        self.waits.drop({op for op in links if any(isinstance(c, Call) and not c.certain for c in op.ancestors())})
        self.proofs: list[Proof] = []
        self._apart: dict[tuple[Op, Op, Loop | None], bool] = {}

    def across(self, places: Sequence[Event]) -> list[Hazard]:
        """Those that have one of some events between their two ends."""
        return [each for each in self._all(places) if any(map(each.passes, places))]

    def links(self, hazard: Hazard) -> list[Op] | None:
        """The flags, barriers and hand-overs that order it. None if nothing surely does."""
        through_queue = self._through_free(hazard)
        if through_queue is not None:
            return through_queue
        return self.waits.chain(hazard.first, hazard.last, hazard.loop) or None

    def is_apart(self, hazard: Hazard) -> bool:
        key = (hazard.first, hazard.last, hazard.loop)
        if hazard.may_be_apart and key not in self._apart:
            proof = None
            if sum(not each for each in self._apart.values()) < _MOST_UNPROVED:
                lines = hazard.last.span.line, hazard.first.span.line
                claim = f"the copy on line {lines[0]} misses what line {lines[1]} copied before"
                obligation = self.gm.apart(claim, *key)
                proof = self._prover.proof_in(self._launched, obligation) if obligation else None
            self._apart[key] = proof is not None
            self.proofs += filter(None, [proof])
        return hazard.may_be_apart and self._apart[key]

    def _all(self, places: Sequence[Event]) -> Iterator[Hazard]:
        def is_near(event: Event) -> bool:
            return any(may_run_together(event, place) for place in places)

        known = [each for each in self.touches.known if is_near(each.op)]
        in_ub = [each for each in known if each.memory.space != "gm"]
        for one, other in product(in_ub, repeat=2):
            is_scalar = one.op.pipe is other.op.pipe is Pipe.S
            if (one.writes or other.writes) and not is_scalar and self.touches.may_share(one.memory, other.memory):
                fence = "a scalar access" * (Pipe.S in (one.op.pipe, other.op.pipe))
                for loop in _ways(one.op, other.op):
                    yield Hazard(one.op, other.op, loop, (one.memory, other.memory), fence=fence)
        for one, other in product([each for each in known if each.memory.space == "gm"], repeat=2):
            yield from self._in_gm(one, other)
        ops = list(dict.fromkeys(each.op for each in known))
        for event in filter(is_near, self.touches.opaque):
            fence, start, end = "code that is not followed", stand_in(event, Pipe.S), stand_in(event, None)
            if isinstance(event, Op) and event.kind is not OpKind.UNKNOWN:
                fence = f"`{event.spelling}`"
            for op in ops:
                ways = ways_between(op, start) if op.pipe is not Pipe.S else ()
                yield from (Hazard(op, start, loop, fence=fence) for loop in ways)
                is_busy = may_start_work(event) or any(map(op.is_inside, event.loops))
                yield from (Hazard(end, op, loop, fence=fence) for loop in ways_between(end, op) if is_busy)
            for second in filter(is_near, self.touches.opaque) if may_start_work(event) else ():
                later = stand_in(second, Pipe.S)
                yield from (Hazard(end, later, loop, fence=fence) for loop in ways_between(end, later))

    def _in_gm(self, one: Touch, other: Touch) -> Iterator[Hazard]:
        first, last = one.op, other.op
        if not (one.writes or other.writes) or first.pipe is last.pipe is Pipe.S:
            return
        is_flag = other.writes and first is not last and may_be_a_flag(last)
        if is_flag or self.gm.may_meet(first, last):
            for loop in _ways(first, last):
                if Pipe.S in (first.pipe, last.pipe):
                    yield Hazard(first, last, loop, fence="a scalar access")
                elif is_flag and one.writes and loop is None and any(map(first.is_inside, last.loops)):
                    yield Hazard(first, last, loop, fence="a store that may be a flag for another core")
                else:
                    yield Hazard(first, last, loop, may_be_apart=not is_flag)

    def _through_free(self, hazard: Hazard) -> list[Op] | None:
        """Two buffers from one queue are different ones, or else the queue's own wait lies between their uses."""
        old, new = map(self.lifetimes.starts, hazard.tensors) if hazard.tensors else (frozenset[Op](),) * 2
        queues = {op.receiver for op in old | new}
        is_fresh = hazard.loop is not None and all(op.is_inside(hazard.loop) for op in new)
        if not old or not new or len(queues) != 1 or not (is_fresh or old.isdisjoint(new)):
            return None
        producer, consumer = (PIPES[name] for name in queue_pipes(next(iter(new))) or ())
        frees = [free for start in old for free in self.lifetimes.ends(start)]
        steps = [(hazard.first, stand_in(free, consumer)) for free in frees]
        steps += ((stand_in(start, producer), hazard.last) for start in new)
        used: list[Op] = []
        for first, last in (step for step in steps if not exclusive(*step)):
            chain = [] if first.pipe is last.pipe else self.waits.chain(first, last, None)
            if first.order > last.order or (first.pipe is not last.pipe and not chain):
                return None
            used += chain
        return used


def _ways(first: Op, last: Op) -> list[Loop | None]:
    """A scalar read has ended when it gives its value, so one from before the loops needs nothing from them."""
    is_over = first.kind is OpKind.GET_VALUE and not any(map(last.is_inside, first.loops)) and bool(last.loops)
    return [] if is_over or not may_run_together(first, last) else ways_between(first, last)
