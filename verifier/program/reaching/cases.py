"""Searches an operator's host for cases that should reach some lines, and gives their loops enough passes."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from itertools import chain, zip_longest
from math import log2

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


class CaseSearch:
    """Raises `SimulationError` if the host cannot be asked."""

    def __init__(self, choice: Choice, lines: Lines, loops: Sequence[CountedLoop]) -> None:
        self.choice = choice
        self._operator = choice.planner.operator
        self._forecast = Forecast(self._operator, lines, loops)
        self._explorer = Explorer(choice)
        self._outlooks: dict[Found, Outlook] = {}

    def builds(self) -> Iterator[Iterator[Plan]]:
        """For each tiling key and types that may get there, cases that differ from each other, the best first."""
        if self._forecast.routes == []:
            return
        self._explorer.search(self._cost, self._is_enough)
        by_build: dict[Hashable, list[Found]] = {}
        for found in sorted(self._explorer.found, key=self._cost):
            if not self._outlook(found).distance and _bits(found) <= _MOST_BITS:
                by_build.setdefault(found.build, []).append(found)
        by_key: dict[int, list[list[Found]]] = {}
        for group in by_build.values():
            by_key.setdefault(group[0].tiling.key, []).append(group)
        # Another key is more likely to be another path than other types are.
        for group in filter(None, chain.from_iterable(zip_longest(*by_key.values()))):
            yield (each.plan for each in _unlike_first(group))

    @property
    def is_blind(self) -> bool:
        """Whether the kernel's code says nothing of which cases get there."""
        return not any(each.distance for each in self._outlooks.values()) and not self._is_certain

    @property
    def _is_certain(self) -> bool:
        return any(not each.distance and not each.doubts for each in self._outlooks.values())

    def obstacle(self) -> str | None:
        """What keeps every case that was found from the lines, if the kernel's code shows it."""
        chip, found = self._operator.chip.name, self._explorer.found
        if self._forecast.routes == []:
            return "the kernel's entry point never calls them"
        nearest = min(found, key=self._cost, default=None)
        if nearest is None or (test := self._outlook(nearest).obstacle) is None:
            is_large = nearest is not None and _bits(nearest) > _MOST_BITS
            return "every case that was found to lead there is too large to simulate" if is_large else None
        if self._outlook(nearest).is_of_another_build and self._is_dead():
            return f"they are dead for {chip}, where no launch {test}"
        keys = sorted({each.tiling.key for each in found})
        listed = ", ".join(map(str, keys[:_MOST_KEYS_NAMED])) + ", ..." * (len(keys) > _MOST_KEYS_NAMED)
        given = f" (with the tiling key{'s' * (len(keys) > 1)} {listed})" * self._outlook(nearest).is_of_another_build
        return f"none of the {len(found):,} cases that the host accepted for {chip}{given} {test}"

    def _is_dead(self) -> bool:
        """For every launch, and not only for those that were tried."""
        routes = self._forecast.routes or ()
        if self._forecast.is_closed_on_the_chip:
            return True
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
        return round(outlook.distance, 2), max(0, bits - _MOST_BITS), lacking, size + outlook.doubts

    def _is_enough(self, found: Found) -> bool:
        is_sized = _FEWEST_BITS <= _bits(found) <= _BEST_BITS + 4
        return not any(self._cost(found)[:3]) and is_sized and not self._outlook(found).doubts


def _bits(found: Found) -> float:
    return log2(max(1, largest_tensor(found.plan.case)))


def _unlike_first(group: Sequence[Found]) -> Iterator[Found]:
    """One for each path through the host, and then the rest."""
    firsts = {each.blocks: each for each in reversed(group)}
    return chain(*([each for each in group if (firsts[each.blocks] is each) == is_first] for is_first in (True, False)))
