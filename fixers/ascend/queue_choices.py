"""Chooses the queues that get more buffers, where not all of a loop's can."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from kernlint.analyzer.ascend.analyses.budget import Budget, position
from kernlint.analyzer.ascend.analyses.streams import Stream, streams_of
from kernlint.analyzer.ascend.api import OpKind
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.symbolic.overflow import equal
from kernlint.fixers.ascend.deeper_queues import QueueObligations
from kernlint.fixers.ascend.more_buffers import Deepening
from kernlint.fixers.ascend.one_buffer_hazards import reliance_on_one_buffer
from kernlint.fixers.ascend.proving.prover import Prover
from kernlint.fixers.ascend.users import other_ub_use, users_of
from kernlint.fixers.registry import Candidate, Refusal


class QueueChoices:
    """Among some main streams and the side streams of their loops. Raises `Refusal`."""

    def __init__(self, unit: TracedUnit, main: Sequence[Stream]) -> None:
        self._unit, self._main, self._all, self._prover = unit, main, _with_side_streams(main), Prover(unit)
        self._users = users_of(unit, {stream.allocation.op.span for stream in self._all})
        self._obligations: dict[frozenset[Stream], QueueObligations] = {}
        if reason := other_ub_use(self._users):
            raise Refusal(f"the kernel's UB use cannot be added up: {reason}")

    def doubled(self) -> list[Candidate]:
        """As many of the queues as can be had, the reported one among them."""
        return self._candidates(((each, 2) for each in self._ever_fewer() if self._main[0] in each), most=1)

    def deepened(self, counts: Sequence[int]) -> list[Candidate]:
        """All the queues, to each of the counts that can be had."""
        return self._candidates(((self._all, count) for count in counts), most=len(counts))

    def _ever_fewer(self) -> Iterator[Sequence[Stream]]:
        """All, the main ones, those with events left, those that are safe, one direction, and the reported one."""
        main, first = self._main, self._main[0]
        yield self._all
        yield main
        yield (counted := self._within_the_events(main))
        yield (able := list(filter(self._may_have_two, counted)) if self._may_have_two(first) else [])
        yield [stream for stream in able if stream.copy.kind is first.copy.kind]
        yield [first]

    def _may_have_two(self, stream: Stream) -> bool:
        try:
            return reliance_on_one_buffer(stream) is None and self._obligations_of([stream]).required is not None
        except Refusal:
            return False

    def _within_the_events(self, streams: Sequence[Stream]) -> list[Stream]:
        """A position has only so many. They go to the first copies of a pass, which can then start early."""
        kept: list[Stream] = []
        left: list[Stream] = []
        for stream in sorted(streams, key=lambda each: each.copy.order):
            anchors = [each.allocation for each in (*kept, stream)]
            budget = Budget(stream.kernel, anchors, dict.fromkeys(anchors, 2))
            is_behind = any(_holds_up(each, stream) for each in left)
            (left if is_behind or budget.excess_buffers(self._unit.options.bounds) else kept).append(stream)
        return [each for each in streams if each in kept and not any(_holds_up(other, each) for other in left)]

    def _candidates(self, choices: Iterable[tuple[Sequence[Stream], int]], most: int) -> list[Candidate]:
        """For the first `most` choices that can be had. Raises the first `Refusal`."""
        found: list[Candidate] = []
        refusals, tried = [], set()
        for streams, count in choices:
            if (key := (frozenset(streams), count)) not in tried:
                tried.add(key)
                try:
                    deepening = Deepening(self._unit, self._users, self._obligations_of(streams), streams, count)
                    found += deepening.candidates()
                except Refusal as refusal:
                    refusals.append(refusal)
            if len(found) >= most:
                break
        if not found:
            raise refusals[0]
        return found

    def _obligations_of(self, streams: Sequence[Stream]) -> QueueObligations:
        return self._obligations.setdefault(frozenset(streams), QueueObligations(self._prover, self._users, streams))


def _holds_up(single: Stream, stream: Stream) -> bool:
    """Whether the wait for one queue's only buffer comes before another's load, on the same pipe."""
    is_alike = single.loop is stream.loop and position(single.allocation) == position(stream.allocation)
    return is_alike and stream.copy.kind is OpKind.LOAD and single.refill.order < stream.copy.order


def _with_side_streams(main: Sequence[Stream]) -> list[Stream]:
    """Copies on one pipe run in order, so a small queue with too few buffers holds up the tiles behind it."""
    loops, count = {stream.loop for stream in main}, main[0].count
    peers = {peer for stream in main for peer in stream.allocation.alongside}
    beside = [each for each in streams_of(main[0].kernel) if each.loop in loops and each.allocation in peers]
    known = {stream.allocation for stream in main}
    extra = [each for each in beside if each.allocation not in known and equal(each.count, count)]
    return sorted((*main, *extra), key=lambda stream: stream.allocation.op.order)
