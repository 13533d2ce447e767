"""Searches among other tilings of one kernel: times some, and verifies the smallest change that is near the best."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from kernlint.launches.model import Origin
from kernlint.launches.sweep import largest_tensor
from kernlint.simulator.results import Run
from kernlint.verifier.change import Change
from kernlint.verifier.claims import Choice, Claim, Retiling
from kernlint.verifier.evidence import EarlyVerdict, Evidence, Verdict
from kernlint.verifier.lines import Lines
from kernlint.verifier.program.cost import operations_of
from kernlint.verifier.program.coverage import Region
from kernlint.verifier.program.given import MOST_LAUNCHES, GivenLaunches
from kernlint.verifier.program.pair import VersionPair
from kernlint.verifier.program.scenarios import Scenario
from kernlint.verifier.program.tuning_attempt import Attempt

_NEAR_THE_BEST = 1.05
_MOST_OPERATIONS = 10_000_000
_LARGEST_TIMED = 1 << 22
_MOST_TIMED, _MOST_SWEPT = 12, 3
"""In a joint search."""


def search(change: Change, claim: Claim, settings: Sequence[Retiling]) -> list[Evidence]:
    """The verdict on each value of one number. At most one is `verified`."""
    choices = [Choice(each, claim, (index,)) for index, each in enumerate(settings, 1)]
    found = _Search(change, choices, len(choices), len(choices))
    try:
        winner = found.winner()
    except EarlyVerdict as early:
        return [found.early_evidence(early)] * len(settings)
    return [each.evidence(winner) for each in found.timed]


def joint_search(change: Change, choices: Sequence[Choice]) -> Evidence:
    """The verdict on the best of some combinations."""
    found = _Search(change, choices, _MOST_TIMED, _MOST_SWEPT)
    try:
        winner = found.winner()
    except EarlyVerdict as early:
        return found.early_evidence(early)
    if winner is None:
        return found.timed[0].evidence(None)
    ranked = sorted(found.timed, key=lambda each: each is not winner)
    searched = tuple((choices.index(each.choice), each.cycles_on(winner.headline)) for each in ranked)
    return replace(winner.evidence(winner), searched=searched)


class _Search:
    """Starts with everything changed a little, and varies one thing at a time around the best so far."""

    def __init__(self, change: Change, choices: Sequence[Choice], most_timed: int, most_swept: int) -> None:
        self._choices, self._most_timed, self._sweeps_left = choices, most_timed, most_swept
        self._start = min(choices, key=lambda each: (-each.changes, each.options))
        self._original = VersionPair(replace(change, contents=self._start.setting.contents))
        self._launches: list[tuple[Scenario, Run]] = []
        self._current: Attempt | None = None
        self.timed: list[Attempt] = []

    def winner(self) -> Attempt | None:
        """Raises `EarlyVerdict`."""
        self._launches = _timed_launches(self._original, self._start.claim)
        self._time(self._start)
        losses: list[Scenario] = []
        while self._sweeps_left:
            while len(self.timed) < self._most_timed and (choice := self._next_to_time()):
                self._time(choice)
            self._current = chosen = self._smallest_near_the_best()
            if chosen is None:
                return None
            by_options = {each.choice.options: each for each in self.timed}
            for other in self._choices:
                if other.is_next_to(chosen.choice) and other.changes < chosen.choice.changes:
                    chosen.must_beat(by_options.get(other.options))
            # A shape that one version was slower on will often rule out the next, for the cost of one run.
            chosen.compare([] if chosen.shortfall else losses)
            if chosen.shortfall is None:
                self._sweeps_left -= 1
                losses += chosen.sweep()
            if chosen.shortfall is None:
                self._vary_arguments(chosen.choice)
                return chosen
        return None

    def early_evidence(self, early: EarlyVerdict) -> Evidence:
        """For all versions: if the outputs depend on the split after all, no other number is to be trusted either."""
        if self._current is None:
            return self._original.early_evidence(early)
        evidence = self._current.versions.early_evidence(early)
        return replace(evidence, reason=f"if you {self._current.choice.setting.title}, {evidence.reason}")

    def _time(self, choice: Choice) -> None:
        self._current = attempt = Attempt(self._original.with_contents(choice.setting.contents), choice)
        attempt.time(self._launches)
        self.timed.append(attempt)

    def _vary_arguments(self, chosen: Choice) -> None:
        """Versions with other tilings cannot be given the same arguments, but the step that keeps the tiling can."""
        if not chosen.setting.cores or self._launches[0][0].launch.case:
            return
        for part in self._choices:
            if not part.setting.cores and part.is_part_of(chosen):
                self._current = attempt = Attempt(self._original.with_contents(part.setting.contents), part)
                attempt.time(self._launches[:1])
                attempt.vary_arguments()

    def _next_to_time(self) -> Choice | None:
        """The neighbours of the one that would be taken show whether it needs each of its changes."""
        fastest = min(self.timed, key=lambda each: each.share_left)
        done = {each.choice.options for each in self.timed}
        for centre in (each.choice for each in (fastest, self._smallest_near_the_best()) if each):
            if around := [each for each in self._choices if each.options not in done and each.is_next_to(centre)]:
                # The last thing first, which is the tile: it matters most.
                return min(around, key=lambda each: (each.options[-1] == centre.options[-1], -each.changes))
        return None

    def _smallest_near_the_best(self) -> Attempt | None:
        gaining = [each for each in self.timed if each.shortfall is None]
        limit = _NEAR_THE_BEST * min((each.share_left for each in gaining), default=0)
        near = (each for each in gaining if each.share_left <= limit)
        return min(near, key=lambda each: (each.choice.changes, each.choice.options), default=None)


def _timed_launches(versions: VersionPair, claim: Claim) -> list[tuple[Scenario, Run]]:
    """The user's shapes. Without any, an operator's own cases and a spread of larger ones."""
    usable = GivenLaunches(versions, claim, [Region(Lines.of(span)) for span in claim.region]).usable()
    # A unit test fills in a tiling of its own.
    given = [pair for pair in usable if pair[0].launch.case or pair[0].launch.origin is Origin.MAIN]
    if not given:
        obstacle = next(iter(versions.operators.obstacles), "no launch goes through the host's code")
        raise EarlyVerdict(Verdict.UNVERIFIED, obstacle, vetoes=True)
    if stated := [pair for pair in given if pair[0].launch.origin.is_stated]:
        return stated
    found, (first, run), sizes = given[:MOST_LAUNCHES], given[0], set[int]()
    for launch in versions.operators.longer(first.launch):
        assert launch.case is not None
        assert first.launch.case is not None
        size, growth = largest_tensor(launch.case), launch.case.count / max(1, first.launch.case.count)
        if size not in sizes and size <= _LARGEST_TIMED and operations_of(run) * growth <= _MOST_OPERATIONS:
            before = versions.original(scenario := Scenario(launch))
            if versions.failure(scenario, before, rewritten=False) is None:
                sizes.add(size)
                found.append((scenario, before))
    return found
