"""Searches an operator's host for cases that should reach some lines, and gives their loops enough passes."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import chain
from math import log2
from typing import TypeVar

from kernlint.analyzer.source import Source
from kernlint.launches.sweep import largest_tensor
from kernlint.simulator.operators.choosing import Choice
from kernlint.simulator.operators.exploring import Explorer, Found
from kernlint.simulator.operators.planning import Plan
from kernlint.verifier.claims import CountedLoop
from kernlint.verifier.lines import Lines
from kernlint.verifier.program.coverage import ENOUGH_PASSES
from kernlint.verifier.program.reaching.forecast import Forecast, Outlook

_BEST_BITS = 17
"""Of the largest tensor's elements: enough to time, and quick to run."""
_FEWEST_BITS, _MOST_BITS = 12, 24
_MOST_KEYS_NAMED = 6
_FEW_BUILDS, _SOME_BUILDS, _MOST_BUILDS = 2, 4, 8
_DOUBTFUL = 8
"""As bad as a size that is off by so many bits."""

_T = TypeVar("_T")


class CaseSearch:
    """Raises `SimulationError` if the host cannot be asked."""

    def __init__(self, choice: Choice, lines: Lines, loops: Sequence[CountedLoop]) -> None:
        self.choice = choice
        self._operator = choice.planner.operator
        self._forecast = Forecast(self._operator, lines, loops)
        self._explorer = Explorer(choice)
        self._outlooks: dict[Found, Outlook] = {}

    def builds(self) -> Iterator[Iterator[Plan]]:
        """For a few tiling keys and types that may get there, cases that differ from each other, the best first."""
        if self._forecast.routes == [] or self._forecast.closed_on_the_chip:
            return
        self._explorer.search(self._cost, self._is_enough)
        by_build: dict[Hashable, list[Found]] = {}
        for found in sorted(self._explorer.found, key=self._cost):
            if not self._outlook(found).distance and _bits(found) <= _MOST_BITS:
                by_build.setdefault(found.build, []).append(found)
        # Another key is the likeliest to be another path, and then elements of another size.
        groups = _unlike_first([*by_build.values()], lambda each: each[0].tiling.key, lambda each: _width(each[0]))
        is_blind = not any(each.distance for each in self._outlooks.values())
        is_certain = bool(groups) and not self._outlook(groups[0][0]).doubts
        for group in groups[: _FEW_BUILDS if is_certain else _MOST_BUILDS if is_blind else _SOME_BUILDS]:
            yield (each.plan for each in _unlike_first(group, lambda each: each.blocks))

    def obstacle(self) -> str | None:
        """What keeps every case that was found from the lines, if the kernel's code shows it."""
        chip, found = self._operator.chip.name, self._explorer.found
        if self._forecast.routes == []:
            return "the kernel's entry point never calls them"
        if closed := self._forecast.closed_on_the_chip:
            return f"they are dead for {chip}, where no launch {closed}"
        nearest = min(found, key=self._cost, default=None)
        if nearest is None or (test := self._outlook(nearest).obstacle) is None:
            is_large = nearest is not None and _bits(nearest) > _MOST_BITS
            return "every case that was found to lead there is too large to simulate" if is_large else None
        if self._outlook(nearest).is_of_another_build and self._is_dead():
            return f"they are dead for {chip}, where no launch {test}"
        keys = sorted({each.tiling.key for each in found})
        listed = ", ".join(map(str, keys[:_MOST_KEYS_NAMED])) + ", ..." * (len(keys) > _MOST_KEYS_NAMED)
        given = f" (with the tiling key{'s' * (len(keys) > 1)} {listed})" * self._outlook(nearest).is_of_another_build
        asks = any(b"GetDeterministic" in source.data for source in self._own_sources())
        mode = "; the host also has a deterministic mode, which is not simulated" * asks
        return f"none of the {len(found):,} cases that the host accepted for {chip}{given} {test}{mode}"

    def _own_sources(self) -> Iterator[Source]:
        folder = self._operator.operator.folder
        return (source for source in self._operator.host.sources if source.path.is_relative_to(folder))

    def _is_dead(self) -> bool:
        """For every launch, and not only for those that were tried."""
        routes = self._forecast.routes or ()
        cases = [case for kernel in self._forecast.trace.kernels for case in kernel.cases]
        return bool(cases) and not any(case.may_reach(route.event) for case in cases for route in routes)

    def _outlook(self, found: Found) -> Outlook:
        if found not in self._outlooks:
            self._outlooks[found] = self._forecast(found.plan.case, found.tiling)
        return self._outlooks[found]

    def _cost(self, found: Found) -> tuple[float, ...]:
        outlook, bits = self._outlook(found), _bits(found)
        lacking = 0 if outlook.passes is None else max(0, ENOUGH_PASSES - outlook.passes)
        # More passes take more work, though few steps towards that add a whole pass.
        size = -bits if lacking and bits <= _MOST_BITS else abs(bits - _BEST_BITS)
        doubtful = _DOUBTFUL * (not outlook.distance and found.is_doubtful)
        return round(outlook.distance, 2), max(0, bits - _MOST_BITS), lacking, size + outlook.doubts + doubtful

    def _is_enough(self, found: Found) -> bool:
        is_sized = _FEWEST_BITS <= _bits(found) <= _BEST_BITS + 4
        return not any(self._cost(found)[:3]) and is_sized and not self._outlook(found).doubts and not found.is_doubtful


def _bits(found: Found) -> float:
    return log2(max(1, largest_tensor(found.plan.case)))


def _width(found: Found) -> int:
    return found.plan.case.tensors[0].dtype.bits


def _unlike_first(items: Sequence[_T], *traits: Callable[[_T], Hashable]) -> list[_T]:
    """The first item with each value of the first trait, then of the next, and then the rest."""
    firsts = ({trait(item): at for at, item in reversed(list(enumerate(items)))}.values() for trait in traits)
    return [items[at] for at in dict.fromkeys(chain(*map(sorted, firsts), range(len(items))))]
