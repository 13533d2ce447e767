"""Asks an operator's host about many cases, to find the paths through it. No kernel is built or run.

As a fuzzer does, it keeps varying the cases that ran new code, and those that its caller likes best.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

from kernlint.launches.cases import Case
from kernlint.launches.doubts import shape_doubts
from kernlint.launches.hosts import Answer, Tiling
from kernlint.launches.model import Origin
from kernlint.launches.neighbours import Neighbours
from kernlint.launches.values import with_plain_floats
from kernlint.simulator.operators.choosing import Choice
from kernlint.simulator.operators.host_tests import tested_cases
from kernlint.simulator.operators.own_cases import distinct_plans
from kernlint.simulator.operators.planning import Plan

Cost = Callable[["Found"], tuple[float, ...]]

_BATCH = 64
_MOST_ROUNDS = 60
_PATIENCE = 14
"""Rounds without a better case. One that runs new code counts half."""
_POLISHING_ROUNDS = 1
_MOST_REPAIRED, _REPAIRS = 4, 8
_MOST_FAILURES = 40
"""Of a host that crashes or hangs, which is slow."""


@dataclass(frozen=True, eq=False)
class Found:
    """A case that the host accepts."""

    plan: Plan
    answer: Answer
    tiling: Tiling

    @property
    def blocks(self) -> int:
        return self.answer.blocks

    @cached_property
    def is_doubtful(self) -> bool:
        """Whether it may be no valid call, though the host accepts it."""
        plan = self.plan
        derived = (plan.inferred - plan.case.inputs.keys()) | plan.measured
        return any(shape_doubts(plan.varied_from or plan.case, plan.case, derived))

    @property
    def build(self) -> Hashable:
        """Equal for cases that share one build of the kernel."""
        return self.tiling.key, tuple(each.dtype for each in self.plan.case.tensors)


class Explorer:
    """Its methods raise `SimulationError`."""

    def __init__(self, choice: Choice) -> None:
        self._planner = planner = choice.planner
        self._neighbours = Neighbours(planner.definition, planner.operator.words)
        self.found: list[Found] = []
        self._tried: set[Hashable] = set()
        self._blocks = 0
        self._novel: list[Found] = []
        self._rounds: Counter[Found] = Counter()
        self._rejections: set[Hashable] = set()
        self._failures = 0
        self._has_tests = any(plan.origin is Origin.TILING_TEST for plan in choice.plans)
        self._start_from([*choice.plans, *choice.examples])

    def search(self, cost: Cost, is_enough: Callable[[Found], bool]) -> None:
        """Adds to `found`, until a case is enough or the search stalls."""
        self._climb(cost, is_enough)
        if self.found and min(map(cost, self.found))[0] and not self._has_tests:
            # Tests cost a build, but their authors knew the way to most tiling keys.
            self._has_tests, count = True, len(self._novel)
            self._start_from(
                distinct_plans(self._planner, tested_cases(self._planner.operator.host), Origin.TILING_TEST)
            )
            if len(self._novel) > count:
                self._climb(cost, is_enough)

    def _climb(self, cost: Cost, is_enough: Callable[[Found], bool]) -> None:
        stalled = 0.0
        for number in range(_MOST_ROUNDS if self.found else 0):
            best, count = min(self.found, key=cost), len(self._novel)
            if (
                (number >= _POLISHING_ROUNDS and is_enough(best))
                or stalled >= _PATIENCE
                or self._failures > _MOST_FAILURES
            ):
                return
            # In turn, the best case and the best of those that have been varied least.
            fresh = min(self._novel, key=lambda each: (self._rounds[each], cost(each)))
            self._vary(fresh if number % 2 or self._rounds[best] > 2 else best)
            is_better = min(map(cost, self.found))[:-1] < cost(best)[:-1]
            stalled = 0 if is_better else stalled + (0.5 if len(self._novel) > count else 1)

    def _start_from(self, plans: Sequence[Plan]) -> None:
        for infers in (True, False):
            alike = (plan for plan in plans if bool(plan.inferred) == infers)
            bases = (replace(self._planner.variable(plan), varied_from=plan.case) for plan in alike)
            self._ask([(base, with_plain_floats(base.case)) for base in bases], infers)

    def _vary(self, found: Found) -> None:
        plan, turn = found.plan, self._rounds[found]
        self._rounds[found] += 1
        cases = (each for each in self._neighbours.of(plan.case, found.answer, turn) if each.key not in self._tried)
        rejected = self._ask([(plan, case) for case in islice(cases, _BATCH)], bool(plan.inferred))
        # Another type or mode often needs one more change to go with it.
        repairs = (islice(self._neighbours.repaired(plan.case, *each), _REPAIRS) for each in rejected[:_MOST_REPAIRED])
        self._ask([(plan, case) for each in repairs for case in each], bool(plan.inferred))

    def _ask(self, pairs: Sequence[tuple[Plan, Case]], infers: bool) -> list[tuple[Case, Answer]]:
        """Each case is like its plan's. Returns those that were rejected at a check that had rejected none before."""
        fresh = {case.key: (plan, case) for plan, case in pairs if case.key not in self._tried}
        self._tried.update(fresh)
        cases = [case for _, case in fresh.values()]
        answers = self._planner.operator.host.answer(cases, infer=infers, explore=True)
        rejected = []
        for (plan, case), answer in zip(fresh.values(), answers, strict=True):
            self._failures += answer.failed
            if answer.tiling and answer.tiling.cores:
                self._keep(Found(plan.with_case(replace(case, name=""), answer), answer, answer.tiling))
            elif not answer.tiling and answer.progress not in self._rejections:
                self._rejections.add(answer.progress)
                rejected.append((case, answer))
        return sorted(rejected, key=lambda pair: -pair[1].progress)

    def _keep(self, found: Found) -> None:
        if found.blocks & ~self._blocks or all(each.tiling.key != found.tiling.key for each in self._novel):
            self._novel.append(found)
        self._blocks |= found.blocks
        self.found.append(found)
