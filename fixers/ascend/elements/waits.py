"""Writes the narrowest flags and barriers that give a rewrite its order."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.hardware import Pipe
from kernlint.fixers.ascend.elements.ordering import Wait
from kernlint.fixers.ascend.elements.placing import Version
from kernlint.fixers.ascend.elements.scratch import ROUTES
from kernlint.fixers.ascend.ordering.events import EventWriter, Run


class WaitWriter:
    def __init__(self, unit: TracedUnit, runs: Sequence[Run], versions: Sequence[Version], prefix: str) -> None:
        self._events, self._runs = EventWriter(unit), runs
        self._everything = [f"{prefix}PipeBarrier<PIPE_ALL>();"]
        roles = {place.role for version in versions for place in version.places}
        self._queued = [set(pipes) for role, pipes in ROUTES.items() if role in roles]
        """The traces do not show which IDs the new queues between these pipes take."""
        self._written: dict[object, list[str] | None] = {}

    def lines(self, waits: Collection[Wait], place: object) -> list[str]:
        """Each type's version gets the same text for one `place`. Several flags read worse than one barrier."""
        # What the scalar unit waits for, all that follows waits for.
        left = sorted(each for each in waits if each and (each[1] == Pipe.S or (each[0], Pipe.S) not in waits))
        left = [each for each in left if each != (Pipe.S, Pipe.S)]
        flags = [each for each in left if each[0] != each[1]]
        if None in waits or len(flags) > 1 or any(set(each) in self._queued for each in flags):
            return self._everything
        for each in left:
            if (each, place) not in self._written:
                self._written[each, place] = self._events.lines(each, self._runs)
        parts = [self._written[each, place] for each in left]
        return self._everything if None in parts else [line for part in parts for line in part or ()]
