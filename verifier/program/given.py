"""Chooses, among the launches that a project offers, those that can show something about a rewrite."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, zip_longest
from math import log

from kernlint.launches.model import Launch, Origin
from kernlint.simulator.results import Run, SimulationError, Status
from kernlint.verifier.claims import Claim
from kernlint.verifier.evidence import EarlyVerdict, Verdict
from kernlint.verifier.gain import vector_share
from kernlint.verifier.program.cost import operations_of
from kernlint.verifier.program.coverage import ENOUGH_PASSES, Region, fewest_passes
from kernlint.verifier.program.pair import VersionPair
from kernlint.verifier.program.scenarios import Scenario

MOST_LAUNCHES = 4

_MOST_OPERATIONS = 40_000_000
_SHAPES_AT_ONCE = 3
_MOST_VAIN_MENDS = 2
_MOST_SHAPES = 10
_MOST_TRIES = 3
_FULL_ELEMENTS = 1 << 22


class OriginalFails(EarlyVerdict):
    """A launch that the user gave shows a fault in the original, so there is no right answer to keep."""


class GivenLaunches:
    """Each comes with the original's run of it."""

    def __init__(self, versions: VersionPair, claim: Claim, regions: Sequence[Region]) -> None:
        self._versions = versions
        self._claim = claim
        self._regions = regions
        self._has_run = False
        """Whether some launch ran to its end, and missed the region."""
        self._closed: list[str] = []
        """What searches found to keep every case from a region."""
        self._vain_mends = 0

    def usable(self) -> list[tuple[Scenario, Run]]:
        """The user's launches on which the original runs cleanly through the region, the most telling first."""
        usable: list[tuple[Scenario, Run]] = []
        obstacles: list[str] = []
        at_the_lines: list[str] = []
        for scenario, before in self._runs(usable):
            reached = self._reaches_region(before)
            failure = self._versions.failure(scenario, before, rewritten=False)
            if failure and (reached or before.status is not Status.OK or not before.kernels):
                obstacles.append(f"on {scenario.label} the original {failure}")
                if reached:
                    at_the_lines.append(obstacles[-1])
                # A test's own buffers or shapes are often at fault, and the other tests are no worse for that.
                origin = scenario.launch.origin
                is_meant = origin.is_stated or (self._claim.by_hand and origin is not Origin.UNIT_TEST and not usable)
                if reached and before.kernels and is_meant:
                    raise OriginalFails(Verdict.UNVERIFIED, obstacles[-1], vetoes=True)
            elif reached:
                usable.append((scenario, before))
                if self._is_enough([run for _, run in usable]):
                    break
        if not usable and not self._has_run:
            raise EarlyVerdict(Verdict.UNVERIFIED, obstacles[0])
        if not usable and at_the_lines:
            reason = f"no launch that reaches the rewritten lines runs cleanly: {at_the_lines[0]}"
            raise EarlyVerdict(Verdict.UNVERIFIED, reason)
        if not usable:
            # The code may be dead, so a gain in the region harness alone would mean nothing.
            reason = f"no launch reaches the rewritten lines{self.why_unreached}"
            reason += f", and {obstacles[0]}" if obstacles and not self._closed else ""
            raise EarlyVerdict(Verdict.UNVERIFIED, reason, vetoes=not obstacles)
        self._versions.notes += [f"left out: {obstacle}" for obstacle in obstacles[:2]]
        return sorted(usable, key=lambda pair: (pair[0].launch.origin is Origin.UNIT_TEST, -self._interest(pair[1])))

    @property
    def why_unreached(self) -> str:
        """To follow a statement that no launch reaches some lines."""
        return "".join(f": {each}" for each in self._closed[:1])

    def _reaches_region(self, run: Run) -> bool:
        return self._claim.by_hand or any(region.ran_in([run]) for region in self._regions)

    def _runs(self, usable: Sequence[tuple[Scenario, Run]]) -> Iterator[tuple[Scenario, Run]]:
        """An operator's other keys, attributes and shapes come only while part of the region has not been reached."""
        launches = self._versions.launches
        tests = [each for each in launches if each.origin is Origin.UNIT_TEST]
        yield from (self._run(each) for each in launches if each not in tests)
        # An edit may lie in no function, and then any key may depend on it.
        other_keys = (self._run(next(each)) for each in self._versions.operators.by_key())
        for region in (each for each in self._regions if "op_kernel" in each.lines.path.parts):
            others = chain(self._searched(region), other_keys if self._claim.by_hand else ())
            while not region.ran_in([run for _, run in usable]) and (pair := next(others, None)):
                yield pair
            if not region.ran_in([run for _, run in usable]):
                break
        # Beside a host, a unit test times nothing. It can only refute a fix that would otherwise pass.
        if usable or self._claim.by_hand or not any(each.case for each in launches):
            yield from map(self._run, tests)

    def _run(self, launch: Launch) -> tuple[Scenario, Run]:
        run = self._versions.original(scenario := Scenario(launch), needs_details=self._reaches_region)
        self._has_run |= run.status is Status.OK and bool(run.kernels) and not self._reaches_region(run)
        return scenario, run

    def _searched(self, region: Region) -> Iterator[tuple[Scenario, Run]]:
        """Runs of the cases that the host and the kernel's conditions suggest for a region, the likeliest first."""
        operators, path = self._versions.operators, region.lines.path.resolve()
        try:
            for search in operators.searches(region.lines, self._claim.repeated):
                promising = []
                for launches in operators.found_by(search):
                    yield (first := self._run_with_valid_indices(next(launches)))
                    if any(line.path.resolve() == path for kernel in first[1].kernels for line in kernel.line_counts):
                        promising.append(launches)
                        yield from map(self._run_with_valid_indices, islice(launches, _SHAPES_AT_ONCE))
                in_turn = filter(None, chain.from_iterable(zip_longest(*promising)))
                yield from map(self._run, islice(in_turn, _MOST_SHAPES))
                self._closed += filter(None, [search.obstacle()])
        except SimulationError as error:
            raise EarlyVerdict(Verdict.UNVERIFIED, str(error), cacheable=False) from None

    def _run_with_valid_indices(self, launch: Launch) -> tuple[Scenario, Run]:
        scenario, run = self._run(launch)
        if not run.faults or self._vain_mends >= _MOST_VAIN_MENDS:
            return scenario, run
        mended = self._versions.operators.with_valid_indices(launch, run)
        self._vain_mends += mended is None
        return self._run(mended) if mended else (scenario, run)

    def with_more_passes(self) -> list[tuple[Scenario, Run]]:
        """A case of any proportions, types and attributes on which the rewritten loops are long enough."""
        for region in self._regions[:1]:
            for scenario, run in islice(self._searched(region), _MOST_TRIES):
                if self._is_usable(scenario, run) and self.is_long(run):
                    return [(scenario, run)]
        return []

    def _is_usable(self, scenario: Scenario, run: Run) -> bool:
        return self._reaches_region(run) and not self._versions.failure(scenario, run, rewritten=False)

    def heaviest(self, given: Sequence[tuple[Scenario, Run]]) -> list[tuple[Scenario, Run]]:
        """The case of an operator, among some of other proportions, whose time goes into the region the most."""
        lines = [each for region in self._regions for each in region.parts]
        return sorted(self.reshaped(given), key=lambda pair: vector_share(pair[1], lines))[-1:]

    def reshaped(self, given: Sequence[tuple[Scenario, Run]]) -> list[tuple[Scenario, Run]]:
        """Cases of an operator with other proportions, on which the original runs cleanly through the region."""
        found = []
        for launch in islice(self._versions.operators.alike(given[0][0].launch), _MOST_SHAPES):
            scenario, run = self._run(launch)
            if self._is_usable(scenario, run):
                found.append((scenario, run))
        return found

    def filling_the_chip(self, scenario: Scenario, run: Run) -> list[tuple[Scenario, Run]]:
        """The largest affordable case like this one. Many hosts choose another tiling key for it."""
        small, operations = scenario.launch.case, operations_of(run)
        sized = [(each.case.count, each) for each in self._versions.operators.longer(scenario.launch, any_key=True)
                 if each.case and small and operations * each.case.count <= _MOST_OPERATIONS * small.count]  # fmt: skip
        nearest = sorted(sized, key=lambda pair: abs(log(pair[0] / _FULL_ELEMENTS)))
        return self._first_usable(launch for _, launch in nearest[:_MOST_TRIES])

    def with_short_rows(self, scenario: Scenario) -> list[tuple[Scenario, Run]]:
        """A case like this one with many short rows, if the host runs such rows through the region."""
        return self._first_usable(self._versions.operators.with_short_rows(scenario.launch))

    def narrower(self, scenario: Scenario) -> list[tuple[Scenario, Run]]:
        """The same case with narrower floats, if the operator takes any and they run through the region."""
        return self._first_usable(islice(self._versions.operators.with_narrower_floats(scenario.launch), 1))

    def _first_usable(self, launches: Iterable[Launch]) -> list[tuple[Scenario, Run]]:
        for scenario, run in map(self._run, launches):
            if self._is_usable(scenario, run) and self.is_long(run):
                return [(scenario, run)]
        return []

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
