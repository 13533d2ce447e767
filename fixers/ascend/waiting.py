"""Whether flags, barriers and hand-overs surely make one operation wait for an earlier one.

The wait for a queue's free buffer never counts, since that is what the rewrites loosen.
"""

from __future__ import annotations

from bisect import insort
from collections.abc import Collection, Iterator
from functools import cached_property

from kernlint.analyzer.ascend.analyses.accesses import queue_pipes
from kernlint.analyzer.ascend.api import SYNC_KINDS, OpKind, Trait
from kernlint.analyzer.ascend.ir.buffers import exclusive
from kernlint.analyzer.ascend.ir.conditions import for_other_keys
from kernlint.analyzer.ascend.ir.events import Arm, Event, Jump, Loop, Op
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.ascend.ir.objects import Object
from kernlint.analyzer.cpp.types import Type
from kernlint.analyzer.hardware import Pipe
from kernlint.analyzer.symbolic.overflow import equal
from kernlint.analyzer.symbolic.ranges import Ranges
from kernlint.analyzer.symbolic.solver import Premises, Solver
from kernlint.analyzer.symbolic.values import Value, constant, same_expression
from kernlint.fixers.ascend.proving.scene import Scene

_ANSWERS = {OpKind.SET_FLAG: OpKind.WAIT_FLAG, OpKind.ENQUEUE: OpKind.DEQUEUE}
_OWN_ID = constant(-1)


class Waits:
    """Those of one trace. The hand-overs of the `batched` queues do not count, as most passes lose them."""

    def __init__(self, kernel: Kernel, batched: Collection[Object] = (), *, solves: bool = True) -> None:
        """Without `solves`, a link under a condition counts only if an access is under the same one. That is faster."""
        self._kernel, self._solves = kernel, solves
        hand_overs = (op for op in kernel.ops(OpKind.ENQUEUE, OpKind.DEQUEUE) if op.receiver not in batched)
        self._links = sorted((*kernel.ops(*SYNC_KINDS), *filter(self._is_in_step, hand_overs)), key=lambda op: op.order)
        self._jumps = [each for each in kernel.events if isinstance(each, Jump)]

    def unordered_ways(self, first: Op, last: Op) -> Iterator[Loop | None]:
        """The loops whose later passes may start `last` before `first` has ended. None stands for the same pass."""
        return (loop for loop in ways_between(first, last) if not self.chain(first, last, loop))

    def orders(self, first: Op, last: Op) -> bool:
        return not list(self.unordered_ways(first, last))

    def drop(self, links: Collection[Op]) -> None:
        """Reasons from now on as if they were not there."""
        self._links = [op for op in self._links if op not in links]

    def add(self, link: Op) -> None:
        """It follows the links that have the same place in the trace."""
        insort(self._links, link, key=lambda op: op.order)

    def chain(self, first: Op, last: Op, loop: Loop | None) -> list[Op]:
        """The links that carry the news that `first` has ended from pipe to pipe. Empty if it may not reach `last`."""
        used: list[Op] = []
        waiting: set[str | None] = set()
        signals: list[tuple[Op, bool]] = []
        for op, is_later_pass in self._between(first, last, loop):
            source, destination = _pipes(op)
            if op.kind in _ANSWERS:
                is_link = source == first.pipe or source in waiting
            elif op.kind in _ANSWERS.values():
                is_link = any(_answers(op, each, loop if was != is_later_pass else None) for each, was in signals)
            else:
                is_link = destination is Pipe.S or destination == first.pipe
            if is_link and destination not in waiting and self._surely_runs(op, first, last, loop, is_later_pass):
                used.append(op)
                if op.kind in _ANSWERS:
                    signals.append((op, is_later_pass))
                elif destination in (last.pipe, Pipe.S):  # The scalar unit issues all that follows.
                    return used
                else:
                    waiting.add(destination)
        return []

    def _between(self, first: Op, last: Op, loop: Loop | None) -> list[tuple[Op, bool]]:
        if loop is None:
            return [(op, False) for op in self._links if first.order < op.order < last.order]
        inside = [op for op in self._links if op.is_inside(loop)]
        after = [(op, False) for op in inside if op.order > first.order]
        return after + [(op, True) for op in inside if op.order < last.order]

    def _surely_runs(self, op: Op, first: Op, last: Op, loop: Loop | None, is_later_pass: bool) -> bool:
        follows = not is_later_pass and not any(_may_skip(jump, first, op) for jump in self._jumps)
        precedes = is_later_pass or loop is None
        if (follows and runs_with(op, first)) or (precedes and runs_with(op, last)):
            return True
        anchor = last if is_later_pass else first if follows else last if precedes else None
        if anchor is None or not all(map(anchor.is_inside, op.loops)) or _is_jumped_over(op, anchor):
            return False
        arms = [arm for arm in op.guards if not anchor.is_inside(arm)]
        if not self._solves:
            return all(any(is_same_test(arm, other) for other in anchor.guards) for arm in arms)
        # Such as a wait under `if (i > 0)`.
        key, answers = (Waits, *arms, self._place(first), self._place(last), loop, is_later_pass), self._kernel.answers
        if key not in answers:
            scene = Scene(self._solver, Premises(Ranges(self._kernel.unit.options.bounds)))
            now, later = scene.at(first), scene.in_later_pass(loop, last) if loop else scene.at(last)
            terms = later if is_later_pass else now
            answers[key] = all(scene.problem.proves(terms.truth(arm.condition, arm.taken)) for arm in arms)
        return bool(answers[key])

    def _place(self, op: Op) -> tuple[Event, ...]:
        """All that decides what a scene knows where it runs."""
        passed = (each for each in self._jumps if each.order < op.order and each.target and op.is_inside(each.target))
        return *op.guards, *op.loops, *passed, *[op] * (op.copy is not None)

    def _is_in_step(self, op: Op) -> bool:
        """Whether a `DeQue` gives what the last `EnQue` got. With a prefetch, it gives an older buffer."""
        return op.receiver not in self._prefetched

    @cached_property
    def _prefetched(self) -> set[object]:
        found: set[object] = set()
        latest: dict[object, Op] = {}
        for op in self._kernel.ops(OpKind.ENQUEUE, OpKind.DEQUEUE):
            earlier = latest.get(op.receiver)
            if earlier and earlier.kind is op.kind is OpKind.ENQUEUE and not exclusive(earlier, op):
                found.add(op.receiver)
            latest[op.receiver] = op
        return found

    @cached_property
    def _solver(self) -> Solver:
        return Solver()


def ways_between(first: Event, last: Event) -> list[Loop | None]:
    """The loops in whose later passes `last` may follow `first`. None stands for the same pass."""
    same_pass: list[Loop | None] = [None] * (first.order < last.order and _in_one_pass(first, last))
    return same_pass + [loop for loop in first.loops if last.is_inside(loop) and loop.may_repeat]


def may_run_together(one: Event, other: Event) -> bool:
    """Whether one launch may run both."""
    return any(map(other.is_inside, one.loops)) or _in_one_pass(one, other)


def _in_one_pass(one: Event, other: Event) -> bool:
    return not exclusive(one, other) and not for_other_keys(one.guards, other.guards)


def stand_in(place: Event, pipe: Pipe | None, kind: OpKind = OpKind.OTHER, mode: str = "") -> Op:
    """An operation that a rewrite would put at an event's place. `mode` is a flag's event or a barrier's pipe."""
    op = Op(place.node, kind, "", (_OWN_ID,))
    op.parent, op.order, op.pipe, op.template_args = place.parent, place.order, pipe, (Type(mode),)
    return op


def runs_with(event: Event, other: Event) -> bool:
    """Whether it runs whenever the other does, unless a jump between the two intervenes."""
    own = (region for region in event.ancestors() if not other.is_inside(region))
    return not any(isinstance(region, Arm | Loop) for region in own) and not _is_jumped_over(event, other)


def _is_jumped_over(event: Event, other: Event) -> bool:
    """Whether a helper that holds the event, and not the other, may return before it."""
    own = [region for region in event.ancestors() if not other.is_inside(region)]
    jumps = (each for region in own[-1:] for each in region.walk() if isinstance(each, Jump))
    return any(each.order < event.order and each.target in own for each in jumps)


def is_same_test(one: Arm, other: Arm) -> bool:
    return one.taken == other.taken and same_expression(one.condition, other.condition)


def _may_skip(jump: Jump, first: Op, op: Op) -> bool:
    return first.order < jump.order < op.order and (jump.target is None or op.is_inside(jump.target))


def _pipes(op: Op) -> tuple[str | None, str | None]:
    """The pipe that signals, and the one that is held up."""
    if op.kind in (OpKind.ENQUEUE, OpKind.DEQUEUE):
        return (queue_pipes(op) if isinstance(op.receiver, Object) else None) or (None, None)
    if op.kind in (OpKind.BARRIER, OpKind.SYNC_CORES):
        return None, Pipe.S if op.barrier_pipe == "ALL" or op.has(Trait.JOINS_CORES) else op.barrier_pipe
    return op.event or (None, None)


def _answers(wait: Op, signal: Op, across: Loop | None) -> bool:
    """An ID that changes from pass to pass names an older flag."""
    if _ANSWERS[signal.kind] is not wait.kind or _pipes(signal) != _pipes(wait):
        return False
    if wait.kind is OpKind.DEQUEUE:
        return wait.receiver is signal.receiver
    one, other = (op.args[-1] if op.args else None for op in (wait, signal))
    if not isinstance(one, Value) or not isinstance(other, Value):
        return False
    return equal(one, other) and not (across and across.changes(one))
