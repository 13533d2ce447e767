"""Verifies a rewrite for speed by running whole programs before and after it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from kernlint.launches.model import Origin
from kernlint.simulator.results import Run
from kernlint.verifier.change import Change
from kernlint.verifier.claims import Claim, Measure, Sums
from kernlint.verifier.evidence import EarlyVerdict, Evidence, Verdict
from kernlint.verifier.gain import TOLERATED_LOSS, Gain, measure_gain
from kernlint.verifier.lines import Lines
from kernlint.verifier.program.coverage import ENOUGH_PASSES, Region, fewest_passes, shows_results
from kernlint.verifier.program.dependence import Dependence
from kernlint.verifier.program.dialect import check_dialect
from kernlint.verifier.program.excerpts import ExcerptVerification
from kernlint.verifier.program.given import MOST_LAUNCHES, GivenLaunches
from kernlint.verifier.program.pair import NoLaunch, VersionPair
from kernlint.verifier.program.scenarios import PairedTrial, Scenario
from kernlint.verifier.program.trials import Trials
from kernlint.verifier.program.variations import Variations
from kernlint.verifier.program.vendor import vendor_gain

_LEAST_PROMISE, _PLAIN_GAIN = 0.01, 0.5
"""Between these shares of a small case's time, starting the kernel may hide much of a gain."""


def verify_speed(change: Change, claim: Claim) -> Evidence:
    versions = VersionPair(change)
    try:
        return _verdict(versions, claim)
    except EarlyVerdict as early:
        return versions.early_evidence(early)


def _verdict(versions: VersionPair, claim: Claim) -> Evidence:
    verification = SpeedVerification(versions, claim)
    try:
        verification.compare_versions()
    except NoLaunch:
        if not versions.operators.too_long or versions.change.options.judge_command:
            raise
        return ExcerptVerification(versions, claim, versions.operators.too_long[0]).verdict()
    return verification.verdict()


class SpeedVerification:
    """Call `compare_versions`, then `verdict`. Either raises `EarlyVerdict` as soon as the verdict is known."""

    def __init__(self, versions: VersionPair, claim: Claim) -> None:
        self._versions = versions
        self._claim = claim
        self._regions = [self._region(Lines.of(span), rewritten=False) for span in claim.region]
        self.trials = Trials(versions, claim)
        self.dependence: Dependence | None = None
        """Of a hand edit, once the versions are compared."""
        self._timed: list[PairedTrial] = []
        self._short: list[PairedTrial] = []
        self._why_unreached = ""

    def compare_versions(self) -> None:
        versions, by_hand = self._versions, self._claim.by_hand
        versions.reorders_sums = self._claim.sums is Sums.REORDERED
        if versions.reorders_sums and versions.change.options.exact_floats:
            raise EarlyVerdict(Verdict.UNVERIFIED, "it reorders float sums, which `exact-floats` forbids", vetoes=True)
        check_dialect(versions)
        launches = GivenLaunches(versions, self._claim, self._regions)
        given = launches.usable()[: None if by_hand else MOST_LAUNCHES]
        self._why_unreached = launches.why_unreached
        long = [pair for pair in given if by_hand or launches.is_long(pair[1])]
        if not by_hand and any(launch.case for launch in versions.launches):
            # A unit test fills in a tiling of its own, which the host may never produce.
            long = [pair for pair in long if pair[0].launch.origin is not Origin.UNIT_TEST]
        short = [pair for pair in given if not any(pair is each for each in long)]
        if by_hand or not long:
            long += launches.lengthened(given, fully=by_hand)
        long = long or launches.with_more_passes()
        if not long and not any(scenario.launch.origin.is_stated for scenario, _ in short):
            raise self._too_short([before for _, before in short])  # Before the cost of a second build.
        self._timed, self._short = ([self.trials.run(*pair) for pair in side] for side in (long, short))
        compared, gains = [*self._timed, *self._short], [] if by_hand else list(map(self._gain, self._timed))
        if not by_hand and Measure.VECTOR in self._claim.measures and not any(gain.suffices for gain in gains):
            # The cases at hand may give the loop few passes, or its kernel much else to do.
            self._timed += (self.trials.run(*pair) for pair in launches.heaviest(given))
            gains = list(map(self._gain, self._timed))
        if self._claim.saves_each_pass and gains and not any(gain.suffices for gain in gains):
            self._time_more_passes(launches, given)
        elif self._claim.saves_each_element and gains:
            self._time_more_elements(launches)
        elif any(gain.helps_region for gain in gains) and not any(gain.suffices for gain in gains):
            # In a small case, starting the kernel takes most of its time.
            self._timed += (self.trials.run(*pair) for pair in launches.lengthened(given, fully=True))
        self._vary(compared, may_pass=by_hand or self._may_pass())

    def _time_more_passes(self, launches: GivenLaunches, given: Sequence[tuple[Scenario, Run]]) -> None:
        """A batch gains most on many short rows. Where the host has no such case, the best one is enlarged."""
        if short := launches.with_short_rows(self._timed[0].scenario):
            self._timed.append(self.trials.run(*short[0]))
            return
        if max(self._gain(trial).share for trial in self._timed) <= 0:
            self._timed += (self.trials.run(*pair) for pair in launches.reshaped(given) if launches.is_long(pair[1]))
        best = max(self._timed, key=lambda trial: self._gain(trial).share)
        if (gain := self._gain(best)).share > 0 and not gain.suffices:
            longer = launches.lengthened([(best.scenario, best.before)], fully=True)
            self._timed += (self.trials.run(*pair) for pair in longer)

    def _time_more_elements(self, launches: GivenLaunches) -> None:
        """Enlarges the case that gains most. If GM then sets the pace, it may not for a narrower type."""
        best = max(self._timed, key=lambda trial: self._gain(trial).kernel_share)
        is_scalar = bool(self._claim.repeated)  # Scalar loops are slow to simulate, and gain alike at most sizes.
        if is_scalar and not _LEAST_PROMISE < self._gain(best).kernel_share < _PLAIN_GAIN:
            return
        self._timed += (self.trials.run(*pair) for pair in launches.filling_the_chip(best.scenario, best.before))
        if not is_scalar and not self._may_pass():
            for narrower in launches.narrower(best.scenario):
                self._timed += (self.trials.run(*pair) for pair in launches.filling_the_chip(*narrower))

    def _may_pass(self) -> bool:
        """A fix without a gain is not applied, so it need not be built for further types and shapes."""
        is_judged_elsewhere = not self._timed or bool(self._versions.change.options.judge_command)
        return is_judged_elsewhere or any(self._gain(trial).suffices for trial in self._timed)

    def _vary(self, given: Sequence[PairedTrial], *, may_pass: bool) -> None:
        """The host's own launches come first, since a refutation on one of those is the easiest to reproduce."""
        by_hand = self._claim.by_hand
        if by_hand:
            paths = (path for trial in given for path in trial.before.files_read | trial.after.files_read)
            self.dependence = Dependence(self._versions, paths)
        variations = Variations(self._versions, self._claim, self.trials, self.dependence)
        others: list[PairedTrial] = []
        for index, trial in enumerate(given):
            variations.of_inputs(trial, thorough=index < (MOST_LAUNCHES if by_hand else 1))
            if trial.scenario.launch.case is None or (index == 0 and may_pass):
                others += variations.of_shape(trial)
        for trial in (*given, *others) if by_hand else given:
            variations.of_launch(trial)

    def verdict(self) -> Evidence:
        self._check_not_vacuous()
        gains = [(self._gain(trial), trial) for trial in self._timed]
        gain, timed = max(gains, key=lambda pair: (pair[0].suffices, pair[0].kernel_before))
        fell_back = self._claim.fallback is not None and not self.trials.check_fallback(timed)
        count = len(self.trials.agreed)
        same = f"the outputs match and nothing faults in {count} run{'s' * (count > 1)}"
        if self._versions.change.options.judge_command:
            return vendor_gain(self._versions, same, self._claim.notes)
        cycles = (gain.before, gain.after)
        notes = [f"timed on {timed.scenario.label}"]
        if gain.measure is not Measure.KERNEL:
            notes[0] += f"; the whole kernel goes from {gain.kernel_before:,} to {gain.kernel_after:,} modelled cycles"
        worst, loser = min(gains, key=lambda pair: pair[0].kernel_share)
        if self.trials.repaired:
            reason = f"{self.trials.repaired[0]}; now it does not, and elsewhere {same}"
            return self._versions.evidence(Verdict.VERIFIED, reason, cycles, notes)
        if fell_back:
            shortfall = "the guard finds no room in UB at this tiling"
            notes += self._claim.notes
        elif not gain.suffices:
            shortfall = gain.shortfall
        elif worst.kernel_share < -TOLERATED_LOSS:
            shortfall = f"the kernel is {-worst.kernel_share:.1%} slower on {loser.scenario.label}"
        else:
            reason = f"{same}, with {gain.summary}"
            evidence = self._with_range(Verdict.VERIFIED, reason, gain, (*notes, gain.expectation, *self._claim.notes))
            return replace(evidence, timed_case=self._versions.operators.timed_case(timed.scenario.launch))
        return self._with_range(Verdict.NO_GAIN, f"{same}, but {shortfall}", gain, notes)

    def _with_range(self, verdict: Verdict, reason: str, gain: Gain, notes: Sequence[str]) -> Evidence:
        evidence = self._versions.evidence(verdict, reason, (gain.before, gain.after), notes)
        return replace(evidence, gain_range=gain.error_bar.range)

    def _region(self, lines: Lines, *, rewritten: bool) -> Region:
        versions = self._versions
        project = versions.rewritten if rewritten else versions.change.before
        return Region(lines) if self._claim.by_hand else Region.of(lines, project, versions.change.options)

    def _too_short(self, runs: Sequence[Run]) -> EarlyVerdict:
        passes = fewest_passes(runs, self._claim.repeated)
        return EarlyVerdict(
            Verdict.UNVERIFIED,
            f"the launches give a rewritten loop at most {passes} pass{'es' * (passes != 1)} a core, and it takes "
            f"{ENOUGH_PASSES} to show anything; give a larger shape with --input or a `[[launch]]`",
            *self._claim.notes,
        )

    def _check_not_vacuous(self) -> None:
        # A size of our own making shows nothing about how long a loop gets.
        originals = [trial.before for trial in self.trials.agreed if trial.scenario.adjustment is None]
        for region in () if self._claim.by_hand else self._regions:
            if not region.ran_in(originals):
                reason = f"no launch reaches {region.lines.path.name}:{region.lines.first}{self._why_unreached}"
                raise EarlyVerdict(Verdict.UNVERIFIED, reason)
        if not self._timed:
            raise self._too_short([trial.before for trial in self._short])
        if fewest_passes(originals, self._claim.repeated) < ENOUGH_PASSES:
            raise self._too_short(originals)
        if not shows_results(originals):
            raise EarlyVerdict(Verdict.UNVERIFIED, "the launches write no finite and varied output to compare")

    def _gain(self, trial: PairedTrial) -> Gain:
        maps = self._versions.maps
        moved = (
            maps[each.lines.path].forward(each.lines) if each.lines.path in maps else each.lines
            for each in self._regions
        )
        old = [lines for region in self._regions for lines in region.parts]
        new = [lines for each in moved for lines in self._region(each, rewritten=True).parts]
        gains = [measure_gain(each, trial.before, trial.after, old, new) for each in self._claim.measures]
        if not gains[0].kernel_before or not gains[0].kernel_after:
            raise EarlyVerdict(
                Verdict.UNVERIFIED, f"on {trial.scenario.label} a version could not be timed", cacheable=False
            )
        gains = [replace(gain, margin=self._claim.margin) for gain in gains]
        return max(gains, key=lambda gain: (gain.suffices, gain.helps_region))
