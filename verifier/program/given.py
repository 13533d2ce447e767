"""Chooses, among the launches that a project offers, those that can show something about a rewrite."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import islice

from kernlint.launches.model import Launch, Origin
from kernlint.simulator.results import Run, Status
from kernlint.verifier.claims import Claim
from kernlint.verifier.evidence import EarlyVerdict, Verdict
from kernlint.verifier.program.cost import operations_of
from kernlint.verifier.program.coverage import ENOUGH_PASSES, Region, fewest_passes
from kernlint.verifier.program.pair import VersionPair
from kernlint.verifier.program.scenarios import Scenario

MOST_LAUNCHES = 4

_MOST_OPERATIONS = 40_000_000
_MOST_OTHER_ATTRIBUTES = 8
_FULL_ELEMENTS = 1 << 22


class OriginalFails(EarlyVerdict):
    """A launch that the user gave shows a fault in the original, so there is no right answer to keep."""


class GivenLaunches:
    """Each comes with the original's run of it."""

    def __init__(self, versions: VersionPair, claim: Claim, regions: Sequence[Region]) -> None:
        self._versions = versions
        self._claim = claim
        self._regions = regions

    def usable(self) -> list[tuple[Scenario, Run]]:
        """The user's launches on which the original runs cleanly through the region, the most telling first."""
        usable: list[tuple[Scenario, Run]] = []
        obstacles: list[str] = []
        for scenario in map(Scenario, self._launches(usable)):
            before = self._versions.original(scenario, needs_details=self._reaches_region)
            reached = self._reaches_region(before)
            failure = self._versions.failure(scenario, before, rewritten=False)
            if failure and (reached or before.status is not Status.OK or not before.kernels):
                obstacles.append(f"on {scenario.label} the original {failure}")
                # A test's own buffers or shapes are often at fault, and the other tests are no worse for that.
                origin = scenario.launch.origin
                is_meant = origin.is_stated or (self._claim.by_hand and origin is not Origin.UNIT_TEST and not usable)
                if reached and before.kernels and is_meant:
                    raise OriginalFails(Verdict.UNVERIFIED, obstacles[-1], vetoes=True)
            elif reached:
                usable.append((scenario, before))
                if self._is_enough([run for _, run in usable]):
                    break
        if not usable and not obstacles:
            # The code may be dead, so a gain in the region harness alone would mean nothing.
            raise EarlyVerdict(Verdict.UNVERIFIED, "no launch reaches the rewritten lines", vetoes=True)
        if not usable:
            raise EarlyVerdict(Verdict.UNVERIFIED, obstacles[0])
        self._versions.notes += [f"left out: {obstacle}" for obstacle in obstacles[:2]]
        return sorted(usable, key=lambda pair: (pair[0].launch.origin is Origin.UNIT_TEST, -self._interest(pair[1])))

    def _reaches_region(self, run: Run) -> bool:
        return self._claim.by_hand or any(region.ran_in([run]) for region in self._regions)

    def _launches(self, usable: Sequence[tuple[Scenario, Run]]) -> Iterator[Launch]:
        """The launches to try.

        An operator's other tiling keys, attributes and shapes come only while part of the region has not been reached.
        """
        yield from self._versions.launches
        others = self._other_cases()
        in_kernels = [region for region in self._regions if "op_kernel" in region.lines.path.parts]
        while not all(region.ran_in([run for _, run in usable]) for region in in_kernels):
            if (launch := next(others, None)) is None:
                return
            yield launch

    def _other_cases(self) -> Iterator[Launch]:
        operators = self._versions.operators
        yield from operators.with_other_keys()
        for launch in [each for each in self._versions.launches if each.case and not each.origin.is_stated][:1]:
            yield from islice(operators.with_other_attributes(launch, thorough=True), _MOST_OTHER_ATTRIBUTES)
            yield from operators.swept(launch, thorough=False)

    def lengthened(self, given: Sequence[tuple[Scenario, Run]], *, fully: bool) -> list[tuple[Scenario, Run]]:
        """A larger case of an operator, as its host tiles it: the first that is long, or one that fills the chip."""
        for scenario, run in given[:2]:
            operations = operations_of(run)
            small, found = scenario.launch.case, []
            for launch in self._versions.operators.longer(scenario.launch):
                assert small is not None
                assert launch.case is not None
                if operations * launch.case.count > _MOST_OPERATIONS * small.count:
                    break
                before = self._versions.original(longer := Scenario(launch))
                if self._versions.failure(longer, before, rewritten=False) is None and self.is_long(before):
                    found = [(longer, before)]
                    if not fully or launch.case.count >= _FULL_ELEMENTS:
                        break
            if found:
                return found
        return []

    def is_long(self, run: Run) -> bool:
        return fewest_passes([run], self._claim.repeated) >= ENOUGH_PASSES

    def _is_enough(self, runs: Sequence[Run]) -> bool:
        """Whether to stop looking for launches. An operator may have dozens of unit tests, each with a slow script."""
        long = [run for run in runs if self.is_long(run)]
        covered = all(region.ran_in(long) for region in self._regions)
        return covered and len(long) >= MOST_LAUNCHES and not self._claim.by_hand

    def _interest(self, run: Run) -> float:
        passes = fewest_passes([run], self._claim.repeated) if self._claim.repeated else 0
        return sum(region.ran_in([run]) for region in self._regions) + passes / (passes + 1)
