"""The state of the race check: how far each pipe has waited for the others, and each queue's next buffer."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from kernlint.analyzer.ascend.ir.objects import Object
from kernlint.analyzer.hardware import PIPES, Pipe

_POSITION: dict[str, int] = {pipe: position for position, pipe in enumerate(PIPES)}
_MAX_ENQUEUED = 8

Clock = tuple[int, ...]
"""For each pipe, the time up to which its work is finished."""
_START: Clock = (0,) * len(PIPES)


class Slot(NamedTuple):
    """One of a queue's buffers."""

    queue: Object
    epoch: int
    """Changes where paths disagree on which buffer is next."""
    number: int


class _Ring(NamedTuple):
    epoch: int = 0
    next_number: int = 0
    enqueued: tuple[Slot | None, ...] = ()


_UNUSED = _Ring()


def _later(first: Clock, second: Clock) -> Clock:
    return first if first == second else tuple([a if a > b else b for a, b in zip(first, second, strict=True)])


@dataclass(slots=True)
class PipeOrder:
    finished: Clock = _START
    """What the scalar pipe has waited for. It issues everything, so this holds for all pipes."""
    clocks: dict[Hashable, Clock] = field(default_factory=dict)
    """What each other pipe has waited for, and what each signal stands for."""
    rings: dict[Object, _Ring] = field(default_factory=dict)

    def copy(self) -> PipeOrder:
        return PipeOrder(self.finished, dict(self.clocks), dict(self.rings))

    def waited(self, pipe: Pipe, source: Pipe) -> int:
        """The time up to which one pipe has waited for another's work."""
        position = _POSITION[source]
        by_all, by_itself = self.finished[position], self.clocks.get(pipe, _START)[position]
        return by_all if by_all > by_itself else by_itself

    def signalled(self) -> Iterator[tuple[Pipe, int]]:
        """For each pipe, the time up to which some event, whether waited for yet or not, covers its work."""
        return zip(PIPES.values(), map(max, zip(self.finished, *self.clocks.values(), strict=True)), strict=True)

    def signal(self, pipe: str, signal: Hashable, now: int) -> None:
        clock = list(self.clocks.get(pipe, _START))
        if pipe in _POSITION:
            clock[_POSITION[pipe]] = now
        self.clocks[signal] = tuple(clock)
        if pipe == Pipe.S:
            self.wait(Pipe.S, signal)

    def wait(self, pipe: str, signal: Hashable) -> None:
        clock = self.clocks.get(signal)
        if clock is not None and pipe == Pipe.S:
            self.finished = _later(self.finished, clock)
        elif clock is not None:
            self.clocks[pipe] = _later(self.clocks.get(pipe, clock), clock)

    def order(self, source: str, destination: str, now: int) -> None:
        self.signal(source, None, now)
        self.wait(destination, None)

    def drain(self, now: int) -> None:
        self.finished = (now,) * len(_START)

    def allocate(self, queue: Object, count: int) -> Slot:
        epoch, number, enqueued = self.rings.get(queue, _UNUSED)
        self.rings[queue] = _Ring(epoch, (number + 1) % count, enqueued)
        return Slot(queue, epoch, number)

    def enqueue(self, queue: Object, slot: Slot | None) -> None:
        epoch, number, enqueued = self.rings.get(queue, _UNUSED)
        self.rings[queue] = _Ring(epoch, number, (*enqueued[-_MAX_ENQUEUED:], slot))

    def dequeue(self, queue: Object) -> Slot | None:
        epoch, number, enqueued = self.rings.get(queue, _UNUSED)
        self.rings[queue] = _Ring(epoch, number, enqueued[1:])
        return enqueued[0] if enqueued else None

    def absorb(self, other: PipeOrder, now: int) -> PipeOrder:
        self.finished = _later(self.finished, other.finished)
        for key, clock in other.clocks.items():
            if (own := self.clocks.get(key, _START)) is not clock:
                self.clocks[key] = _later(own, clock)
        if self.rings == other.rings:
            return self
        for queue in {queue for queue, _ in self.rings.items() ^ other.rings.items()}:
            waiting = max(len(each.rings.get(queue, _UNUSED).enqueued) for each in (self, other))
            self.rings[queue] = _Ring(now, 0, (None,) * waiting)
        return self


def joined(orders: Iterable[PipeOrder | None], now: int) -> PipeOrder | None:
    """Merges the states of paths that meet, keeping every ordering that any of them has. None is a path that ended."""
    result = None
    for order in orders:
        if order is not None:
            result = order if result is None else result.absorb(order, now)
    return result
