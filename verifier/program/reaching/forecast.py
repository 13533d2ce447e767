"""Foretells from a case's tiling, with no kernel built or run, whether it gets to some lines and how often."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from itertools import zip_longest
from math import log2, prod
from typing import NamedTuple

from kernlint.analyzer.symbolic.evaluation import Evaluation
from kernlint.analyzer.symbolic.opcodes import COMPARISONS, LOGICAL, Opcode
from kernlint.analyzer.symbolic.values import Value
from kernlint.launches.cases import Case
from kernlint.launches.hosts import Tiling
from kernlint.simulator.operators.hosted import HostedOperator
from kernlint.verifier.claims import CountedLoop
from kernlint.verifier.lines import Lines
from kernlint.verifier.program.reaching.numbers import Numbers
from kernlint.verifier.program.reaching.routes import Clause, EntryTrace, Route, Test

_OTHER_BUILD = 100
"""Added to the distance of a case whose key or types lead elsewhere."""
_ENDLESS = 1 << 31


class Outlook(NamedTuple):
    distance: float = 0
    """0 unless a condition is known to fail. The nearer each is to holding, the less it adds."""
    doubts: int = 0
    """Conditions that could not be worked out."""
    passes: float | None = None
    """Of the shortest rewritten loop, on the first core."""
    obstacle: Test | None = None

    @property
    def is_of_another_build(self) -> bool:
        return self.distance >= _OTHER_BUILD


class _Build(NamedTuple):
    numbers: Evaluation
    open: list[Route]
    outlook: Outlook
    """For its cases, if no route is open."""
    calls: list[list[list[Route]]]
    """The open routes to each call of each loop."""


class Forecast:
    def __init__(self, operator: HostedOperator, lines: Lines, loops: Sequence[CountedLoop]) -> None:
        self.trace = trace = EntryTrace.of(operator, lines.path)
        self.routes = trace.routes_to(lines)
        self._loops = loops
        self._calls = [[trace.routes_to_call(call) for call in loop.calls] for loop in loops]
        self._numbers = Numbers(operator, trace)
        self._builds: dict[Hashable, _Build] = {}

    def __call__(self, case: Case, tiling: Tiling) -> Outlook:
        if not self.routes:
            return Outlook(doubts=1)
        build = self._build(case, tiling)
        if not build.open:
            return build.outlook
        cores = [self._numbers.of_core(build.numbers, tiling, core) for core in {0, max(0, tiling.cores - 1)}]
        best = min((_along(route, core) for core in cores for route in build.open), key=lambda each: each[:2])
        return best if best.distance else best._replace(passes=self._passes(build, cores[0], tiling))

    @property
    def closed_on_the_chip(self) -> Test | None:
        """One that fails whatever the case, if every route has one."""
        chip = self._numbers.of_chip()
        obstacles = [_along(route, chip).obstacle for route in self.routes or ()]
        return obstacles[0] if obstacles and all(obstacles) else None

    def _build(self, case: Case, tiling: Tiling) -> _Build:
        key = tiling.key, tuple((each.dtype, each.format) for each in case.tensors)
        if key not in self._builds:
            assert self.routes
            numbers = self._numbers.of_build(case, tiling)
            outlooks = {route: _along(route, numbers, tiling.key) for route in self.routes}
            nearest = min(outlooks.values(), key=lambda each: each.distance)
            calls = [
                [[each for each in call if not _along(each, numbers).distance] for call in loop] for loop in self._calls
            ]
            routes = [route for route, outlook in outlooks.items() if not outlook.distance]
            self._builds[key] = _Build(
                numbers, routes, nearest._replace(distance=_OTHER_BUILD + nearest.distance), calls
            )
        return self._builds[key]

    def _passes(self, build: _Build, core: Evaluation, tiling: Tiling) -> float | None:
        first_pass = self._numbers.of_core(build.numbers, tiling, 0, iteration=0)
        found = []
        for loop, calls in zip(self._loops, build.calls, strict=True):
            counts = [0.0]
            for routes in filter(None, calls):
                taken = (route for route in routes if not _along(route, core).distance)
                trips = [
                    [first_pass(each.trips) if each.trips else None for each in route.event.loops] for route in taken
                ]
                if any(None in each for each in trips):
                    return None
                counts.append(sum(prod(n if n and 0 < n < _ENDLESS else 0 for n in each) for each in trips))
            if len(counts) > 1:
                found.append(max(counts) / loop.in_each_pass)
        return min(found, default=None)


def _along(route: Route, numbers: Evaluation, key: int | None = None) -> Outlook:
    distance, doubts, obstacle = 0.0, 0, None
    for clause in route.clauses:
        if (gap := _gap_of(clause, numbers, key)) is None:
            doubts += 1
        elif gap:
            distance += gap
            # That a case takes another arm says less than what this arm wants.
            obstacle = clause[0] if obstacle is None or (clause[0].holds and not obstacle.holds) else obstacle
    return Outlook(distance, doubts, None, obstacle)


def _gap_of(clause: Clause, numbers: Evaluation, key: int | None) -> float | None:
    gaps = [_gap(test.value, test.holds, numbers, key) for test in clause]
    return 0 if 0 in gaps else None if None in gaps else min(filter(None, gaps))


def _gap(value: Value, holds: bool, numbers: Evaluation, key: int | None) -> float | None:
    """0 if a condition has that outcome, and from 1 to 2 for each part of it that stands in the way."""
    if (number := numbers(value)) is None:
        return None
    if bool(number) == holds:
        return 0
    test = value.bare
    if test.op is Opcode.NOT:
        return _gap(test.args[0], not holds, numbers, key) or 2
    if test.op in LOGICAL:
        gaps = [gap for side in test.args if (gap := _gap(side, holds, numbers, key))] or [2]
        return sum(gaps) if (test.op is Opcode.AND) == holds else min(gaps)
    sides = [side for side in map(numbers, test.args) if isinstance(side, int)]
    if test.op in COMPARISONS and len(sides) == 2:
        return _bounded(abs(log2(abs(sides[0]) + 1) - log2(abs(sides[1]) + 1)))
    if test.name == "TILING_KEY_IS" and key is not None and sides and holds:
        # Hosts put a key together from digits, each for one choice.
        return _bounded(sum(a != b for a, b in zip_longest(str(key)[::-1], str(sides[0])[::-1])))
    return 2


def _bounded(gap: float) -> float:
    return 1 + gap / (gap + 1)
