"""Tries arguments until a launcher accepts them and its kernels run.

Like a fuzzer, it keeps each try that reaches new code and goes on from the one that got furthest. A try first only
lists its launches, and is run when it would reach a kernel that has not run yet.
"""

from __future__ import annotations

import heapq
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count, islice
from typing import NamedTuple

from kernlint.launches.triton.cases import LauncherCase
from kernlint.launches.triton.choices import Choice, Choices

_MOST_TRIES = 2500
_MOST_RUNS = 40
"""For one launcher and one set of kernels."""
_TURN = 40
_LARGE = 1 << 14


class Attempt(NamedTuple):
    is_accepted: bool
    has_fault: bool
    is_stuck: bool
    """A kernel could not be interpreted, which the compiler may explain."""
    is_too_long: bool
    launched: frozenset[str]
    ran: frozenset[str]
    """Jit functions, by name."""
    steps: frozenset[Hashable]
    """The places in the code that it reached."""
    reason: str
    words: frozenset[str]
    """Those in the error and its line."""


@dataclass
class Found:
    cases: list[LauncherCase] = field(default_factory=list)
    obstacles: dict[str, str] = field(default_factory=dict)
    """Why a kernel has no case."""


class _Node(NamedTuple):
    cost: float
    order: int
    rate: int
    """What each of its neighbours adds to the cost."""
    depth: int
    neighbours: Iterator[Choice]


class Search:
    def __init__(
        self,
        attempt: Callable[[LauncherCase, bool], Attempt],
        kernels: Collection[str],
        seconds_left: Callable[[], float],
    ) -> None:
        """`attempt` is told whether to run the launches."""
        self._attempt, self._seconds_left = attempt, seconds_left
        self._wanted = set(kernels)
        self._done: set[str] = set()
        self._clean: list[LauncherCase] = []
        self._faulty: dict[str, LauncherCase] = {}
        self._reasons: dict[str, tuple[tuple[bool, bool, int], str]] = {}

    def run(self, starts: Sequence[LauncherCase]) -> Found:
        """Inner launchers join in once the others are through, or half of the time is gone."""
        half = self._seconds_left() / 2
        walks: list[Iterator[None]] = []
        for is_inner, floor in ((False, half), (True, 0)):
            walks += (self._walk(Choices(start)) for start in starts if start.launcher.is_inner == is_inner)
            while walks and self._seconds_left() > floor:
                walk = walks.pop(0)
                if len(list(islice(walk, _TURN))) == _TURN:
                    walks.append(walk)
        faulty = {case.key: case for kernel, case in self._faulty.items() if kernel in self._wanted}
        missing = sorted(self._wanted - self._faulty.keys())
        reasons = {kernel: self._reasons.get(kernel, (0, "the time for trying ran out"))[1] for kernel in missing}
        return Found([*self._clean, *faulty.values()], reasons)

    def _walk(self, choices: Choices) -> Iterator[None]:
        own, order = set(choices.start.launcher.kernels), count()
        seen: set[Hashable] = set()
        tried: set[str] = set()
        runs: Counter[Hashable] = Counter()
        queue = [_Node(0, 0, 1, 0, iter([choices.first]))]
        while queue and own & self._wanted and len(tried) < _MOST_TRIES and self._seconds_left() > 0:
            node = heapq.heappop(queue)
            if (choice := next(node.neighbours, None)) is None:
                continue
            heapq.heappush(queue, node._replace(cost=node.cost + node.rate))
            if (case := choices.case(choice)) is None or case.key in tried:
                continue
            tried.add(case.key)
            attempt = self._attempt(case, False)
            news = attempt.launched & self._wanted or attempt.launched - own - self._done
            # With no kernel run, a launcher that reads a result may fail for that reason alone.
            cost = 1 if attempt.is_accepted else _MOST_RUNS // 8
            if news and not attempt.is_too_long and runs[key := (attempt.launched, cost)] < _MOST_RUNS:
                attempt = self._attempt(case, True)
                runs[key] += _MOST_RUNS // 3 if attempt.is_too_long else cost
                self._note_run(case, attempt)
            self._note_reason(own, attempt)
            if not attempt.steps <= seen:
                # What got further is followed first, until its likelier neighbours are used up. A dead end seldom is.
                is_promising = bool(attempt.launched) or len(attempt.steps) > node.depth
                lead = min(len(attempt.steps - seen), 30) + 30 * bool(attempt.launched & self._wanted)
                seen |= attempt.steps
                rate = (1 if is_promising else 4) * (1 + (case.count > _LARGE) + 2 * attempt.is_too_long)
                neighbours = choices.neighbours(choice, attempt.words)
                start = node.cost - lead * is_promising
                heapq.heappush(queue, _Node(start, -next(order) - 1, rate, len(attempt.steps), neighbours))
            yield

    def _note_run(self, case: LauncherCase, attempt: Attempt) -> None:
        if attempt.has_fault or attempt.is_stuck:
            for kernel in attempt.launched & self._wanted:
                self._faulty.setdefault(kernel, case)
        elif attempt.is_accepted:
            self._clean += [case] * bool(attempt.ran & self._wanted)
            self._wanted -= attempt.ran
            self._done |= attempt.launched

    def _note_reason(self, kernels: set[str], attempt: Attempt) -> None:
        for kernel in kernels & self._wanted:
            rank = kernel in attempt.launched, attempt.is_accepted, len(attempt.steps)
            reason = attempt.reason or "no inputs that were tried make its launcher choose it"
            if (attempt.reason or not rank[0]) and rank > self._reasons.get(kernel, ((False, False, -1), ""))[0]:
                self._reasons[kernel] = rank, reason
