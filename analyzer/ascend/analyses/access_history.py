"""Remembers the accesses to each buffer, and compares a new one with those that nothing orders before it."""

from __future__ import annotations

from collections import deque
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from typing import NamedTuple

from kernlint.analyzer.ascend.analyses.accesses import Access
from kernlint.analyzer.ascend.analyses.conflicts import Conflicts, PassesApart
from kernlint.analyzer.ascend.analyses.pipe_order import PipeOrder, Slot
from kernlint.analyzer.ascend.analyses.same_address import reads_back
from kernlint.analyzer.ascend.ir.conditions import Guards, leaves_before
from kernlint.analyzer.ascend.ir.events import Loop, Op
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.ascend.ir.objects import Memory
from kernlint.analyzer.hardware import Pipe

_REMEMBERED = 6
"""Accesses for each buffer and pipe."""
_COPYING = (Pipe.MTE2, Pipe.MTE3)


class Race(NamedTuple):
    earlier: Access
    later: Access
    across: Loop | None
    """The loop in an earlier pass of which the first access was made."""


@dataclass(slots=True)
class Past:
    access: Access
    time: int
    passes: tuple[tuple[Loop, int], ...]


class AccessHistory:
    """What each buffer has seen so far in a replay, and the races among those accesses."""

    def __init__(self, kernel: Kernel) -> None:
        self.found: dict[Hashable, Race] = {}
        self._kernel = kernel
        self._guards = Guards()
        self._conflicts = Conflicts(kernel, self._guards)
        self._now = 1
        self._passes: tuple[tuple[Loop, int], ...] = ()
        self._apart: set[tuple[Access, Access, Hashable, PassesApart | None]] = set()
        self._slots: dict[Memory, Slot | None] = {}
        self._held: dict[Memory, Memory] = {}
        """What each tensor that a loop hands on is in the present pass."""
        self._history: dict[Slot | Memory, dict[Pipe, deque[Past]]] = {}
        self._added_to: list[deque[Past]] = []
        """The history of each access that was noted, in order."""

    @cached_property
    def _is_manual(self) -> bool:
        from kernlint.analyzer.build.auto_sync import is_auto_sync_off

        unit = self._kernel.unit
        return is_auto_sync_off(unit.source.path, unit.project, unit.options, unit.target)

    def _unordered_since(self, start: int, noted: int, order: PipeOrder) -> list[tuple[deque[Past], Past]]:
        added_to = self._added_to[noted:]
        histories = dict(zip(map(id, added_to), added_to, strict=True)).values()
        since = {pipe: max(start, time) for pipe, time in order.signalled()}
        return [(history, past) for history in histories for past in history if past.time > since[past.access.pipe]]

    def _hand_on(self, loop: Loop, *, is_first: bool) -> None:
        sources = {top: ends[not is_first] for top, ends in loop.carried_memories.items()}
        self._slots |= {top: self._slots.get(source) for top, source in sources.items()}
        self._held |= {top: self._held.get(source, source) for top, source in sources.items()}

    def _check_reload(self, load: Op, order: PipeOrder) -> None:
        source = load.reads[0]
        stores = self._history.get(self._held.get(source.memory, source.memory), {}).get(Pipe.MTE3, ())
        for past in stores:
            store, apart = past.access.op, self._passes_since(past)
            across = apart.loop if apart else None
            if past.time <= order.waited(Pipe.MTE2, Pipe.MTE3) or (store.node, load.node) in self.found:
                continue
            is_on_a_path = self._guards.nested(store, load) and not leaves_before(store, load)
            if is_on_a_path and reads_back(store, load, across):
                self.found[store.node, load.node] = Race(past.access, Access(load, source, Pipe.MTE2, False), across)

    def _touch(self, accesses: list[Access], order: PipeOrder) -> None:
        for access in accesses:
            memory = access.ref.memory
            buffer = self._slots.get(memory) or (self._held.get(memory, memory) if memory.space == "gm" else memory)
            if (by_pipe := self._history.get(buffer)) is None:
                by_pipe = self._history[buffer] = {}
            for pipe, earlier in by_pipe.items():
                if pipe is access.pipe and pipe not in _COPYING:
                    continue
                waited = order.waited(access.pipe, pipe)
                for past in reversed(earlier):
                    if past.time <= waited:
                        break
                    if past.access.writes or access.writes:
                        self._check_pair(past, access, buffer, order)
                        waited = order.waited(access.pipe, pipe)
            if access.writes or access.pipe is not Pipe.S:
                self._now += 1
                if access.pipe not in by_pipe:
                    by_pipe[access.pipe] = deque(maxlen=_REMEMBERED)
                by_pipe[access.pipe].append(Past(access, self._now, self._passes))
                self._added_to.append(by_pipe[access.pipe])

    def _check_pair(self, past: Past, later: Access, buffer: Slot | Memory, order: PipeOrder) -> None:
        """Records a race, if it is one, for two unordered accesses to a buffer of which at least one writes."""
        earlier, apart = past.access, self._passes_since(past)
        pair = (earlier, later, buffer, apart)
        if pair in self._apart:
            return
        if Pipe.S in (earlier.pipe, later.pipe) and not self._is_manual:
            order.order(earlier.pipe, later.pipe, self._now)
        elif self._conflicts.can_meet(earlier, later, buffer, apart):
            if self._is_too_early_for(later.op):
                return  # The next pass asks again, with what this one has ordered.
            race = Race(earlier, later, apart.loop if apart else None)
            self.found.setdefault((earlier.op.node, later.op.node), race)
            # One missing event is one finding: go on as if it were there.
            order.order(earlier.pipe, later.pipe, self._now)
        else:
            self._apart.add(pair)

    def _is_too_early_for(self, op: Op) -> bool:
        first_passes = takewhile(lambda each: each[1] == 0, self._passes)
        return any(self._conflicts.skips_the_first_pass(op, loop) for loop, _ in first_passes)

    def _passes_since(self, past: Past) -> PassesApart | None:
        """The loop, if any, that has started another pass since an earlier access."""
        for (then, earlier), (now, later) in zip(past.passes, self._passes, strict=False):
            if then is not now or earlier != later:
                return PassesApart(now, later - earlier) if then is now else None
        return None
