"""Searches among other tilings of one kernel: times each, and verifies the smallest change that is near the best."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate
from statistics import geometric_mean

from kernlint.launches.model import Origin
from kernlint.launches.sweep import largest_tensor
from kernlint.launches.values import ANY_SPECIAL
from kernlint.simulator.results import Run
from kernlint.verifier.change import Change
from kernlint.verifier.claims import Claim, Measure, Retiling
from kernlint.verifier.evidence import EarlyVerdict, Evidence, Verdict
from kernlint.verifier.gain import TOLERATED_LOSS, Gain, measure_gain
from kernlint.verifier.lines import Lines
from kernlint.verifier.program.cost import operation_limit, operations_of, run_size
from kernlint.verifier.program.coverage import ENOUGH_PASSES, Region, fewest_passes, shows_results
from kernlint.verifier.program.dialect import check_dialect
from kernlint.verifier.program.given import MOST_LAUNCHES, GivenLaunches
from kernlint.verifier.program.pair import VersionPair
from kernlint.verifier.program.scenarios import PairedTrial, Scenario
from kernlint.verifier.program.trials import Trials
from kernlint.verifier.program.variations import Variations

_NEAR_THE_BEST = 1.05
_MOST_OPERATIONS = 10_000_000
_LARGEST_TIMED = 1 << 22
_EDGE_ELEMENTS = 1 << 21
"""In all the lengths that are tried for one size of element."""
_SMALL_RUN = 0.1
_OURS = "a shape of the sweep"


def search(change: Change, claim: Claim, settings: Sequence[Retiling]) -> list[Evidence]:
    """The verdict on each setting. At most one is `verified`."""
    original = VersionPair(replace(change, contents=settings[0].contents))
    try:
        timed = _timed_launches(original, claim)
    except EarlyVerdict as early:
        return [original.early_evidence(early)] * len(settings)
    attempts = [_Attempt(original.with_contents(each.contents), claim, each) for each in settings]
    chosen = None
    try:
        for chosen in attempts:
            chosen.time(timed)
        while waiting := [each for each in attempts if each.shortfall is None]:
            best = min(each.share_left for each in waiting)
            chosen = next(each for each in waiting if each.share_left <= best * _NEAR_THE_BEST)
            chosen.sweep()
            if chosen.shortfall is None:
                return [each.evidence(chosen) for each in attempts]
    except EarlyVerdict as early:
        # The outputs depend on the split after all, so no other number is to be trusted either.
        assert chosen is not None
        evidence = chosen.versions.early_evidence(early)
        return [replace(evidence, reason=f"if you {chosen.setting.title}, {evidence.reason}")] * len(settings)
    return [each.evidence(None) for each in attempts]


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


class _Attempt:
    """One setting. Its methods raise `EarlyVerdict` where the versions disagree."""

    def __init__(self, versions: VersionPair, claim: Claim, setting: Retiling) -> None:
        self.versions, self.setting, self._claim = versions, setting, claim
        self._trials = Trials(versions, claim)
        self._timed: list[PairedTrial] = []
        self._gains: dict[str, Gain] = {}
        """On the timed launches, and then on those of the sweep."""

    def time(self, launches: Sequence[tuple[Scenario, Run]]) -> None:
        check_dialect(self.versions)
        self._timed = [self._trials.run(*pair) for pair in launches]
        for trial in self._timed:
            self._measure(trial)

    def sweep(self) -> None:
        first = self._timed[0]
        variations = Variations(self.versions, self._claim, self._trials, None)
        variations.of_inputs(first, thorough=run_size(first.before) < _SMALL_RUN)
        if run_size(first.before) < 1:
            special = replace(first.scenario, inputs=ANY_SPECIAL, most_operations=4 * operation_limit(first.before))
            self._trials.derived(special, first.before)
        self._check_not_vacuous()
        for trial in variations.of_shape(first) if first.scenario.launch.case is None else self._resized(first):
            self._measure(trial)
            if self.shortfall:
                return

    def _resized(self, first: PairedTrial) -> Iterator[PairedTrial]:
        operators, launch = self.versions.operators, first.scenario.launch
        others = [*operators.resized(launch, self._edges), *operators.with_other_attributes(launch, thorough=False)]
        others += (next(launches) for launches in operators.by_key())
        for other in {each.name: each for each in others if each.name not in self._gains}.values():
            trial = self._trials.derived(Scenario(other, derived=_OURS), first.before)
            if trial and self._trials.agreed[-1] is trial:
                self._trials.agreed[-1] = first  # Only counted, so that its buffers need not be kept.
                yield trial

    def _edges(self, element_bytes: int) -> list[int]:
        """Lengths that one split divides evenly and the other does not, and those that just spill over."""
        tiles, cores = [max(1, each // element_bytes) for each in self.setting.tile_bytes], self.setting.cores
        block = 32 // element_bytes
        lengths = [length for tile in tiles for length in (tile, tile + block, 3 * tile + 1)]
        for count in cores:
            lengths += (count + 1, 3 * count * block, 257 * count * block)
            lengths += (times * tile for tile in tiles for times in (count, count + 1, 3 * count))
        ordered = sorted(set(lengths))
        return [each for each, total in zip(ordered, accumulate(ordered), strict=True) if total <= _EDGE_ELEMENTS]

    def _measure(self, trial: PairedTrial) -> None:
        gain = measure_gain(Measure.KERNEL, trial.before, trial.after, (), ())
        if gain.before and gain.after:
            self._gains[trial.scenario.label] = gain
        elif any(trial is each for each in self._timed):
            reason = f"on {trial.scenario.label} a version could not be timed"
            raise EarlyVerdict(Verdict.UNVERIFIED, reason, cacheable=False)

    def _check_not_vacuous(self) -> None:
        runs = [run for trial in self._timed for run in (trial.before, trial.after)]
        if fewest_passes(runs, self._claim.repeated) < ENOUGH_PASSES:
            reason = f"no launch gives the loop {ENOUGH_PASSES} passes on a core; give a larger shape with --input"
            raise EarlyVerdict(Verdict.UNVERIFIED, reason)
        if not shows_results([trial.before for trial in self._trials.agreed]):
            raise EarlyVerdict(Verdict.UNVERIFIED, "the launches write no finite and varied output to compare")

    @property
    def _table(self) -> dict[str, Gain]:
        return {trial.scenario.label: self._gains[trial.scenario.label] for trial in self._timed}

    @property
    def share_left(self) -> float:
        return geometric_mean(gain.after / gain.before for gain in self._table.values())

    @property
    def _headline(self) -> tuple[str, Gain]:
        """The longest launch that gains."""
        return max(self._table.items(), key=lambda pair: (pair[1].suffices, pair[1].before))

    @property
    def shortfall(self) -> str | None:
        if not (gain := self._headline[1]).suffices:
            return gain.shortfall
        for label, gain in self._gains.items():
            if -gain.share > TOLERATED_LOSS:
                return f"the kernel is {-gain.share:.1%} slower on {label}"
        return None

    def evidence(self, winner: _Attempt | None) -> Evidence:
        (label, gain), count = self._headline, len(self._trials.agreed)
        same = f"the outputs match and nothing faults in {count} run{'s' * (count > 1)}"
        notes = [f"timed on {label}", *self._rows()]
        if winner is self:
            verdict, reason = Verdict.VERIFIED, f"{same}, with {gain.summary}"
            lost = max(-each.share for each in self._gains.values())
            worst = f"the worst takes {lost:.1%} more cycles" if lost >= 0.0005 else "none is slower"
            notes += [f"of {len(self._gains)} shapes, {worst}"] * (len(self._gains) > 1)
            notes += (gain.expectation, *self.setting.notes)
        else:
            rival = winner and f"it is better to {winner.setting.title}"
            verdict, reason = Verdict.NO_GAIN, f"{same}, but {self.shortfall or rival}"
        evidence = self.versions.evidence(verdict, reason, (gain.before, gain.after), notes)
        launch = next(trial.scenario.launch for trial in self._timed if trial.scenario.label == label)
        return replace(evidence, gain_range=gain.error_bar.range, timed_case=self.versions.operators.timed_case(launch))

    def _rows(self) -> Iterator[str]:
        rows = sorted(self._table.items(), key=lambda pair: pair[1].before)
        width = max(len(f"{max(gain.before, gain.after):,}") for _, gain in rows)
        for label, gain in rows if len(rows) > 1 else ():
            change = gain.after / gain.before - 1
            yield f"{gain.before:>{width},} -> {gain.after:>{width},} cycles ({change:+6.1%}) on {label}"
