"""Verifies a rewrite for speed by running whole programs before and after it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from kernlint.launches.model import Launch, Origin
from kernlint.launches.values import EXACT, POSITIVE, SIGN_SETS, WIDE
from kernlint.simulator.results import FaultKind, Run, Status
from kernlint.verifier.change import Change
from kernlint.verifier.claims import Claim, Measure, Sums
from kernlint.verifier.evidence import EarlyVerdict, Evidence, Verdict
from kernlint.verifier.gain import MINIMUM_GAIN, Gain, measure_gain
from kernlint.verifier.lines import Lines
from kernlint.verifier.program.comparison import OtherInputs, compare
from kernlint.verifier.program.coverage import ENOUGH_PASSES, fewest_passes, has_run, shows_results
from kernlint.verifier.program.dialect import check_dialect
from kernlint.verifier.program.pair import Scenario, VersionPair
from kernlint.verifier.program.shapes import operations_of, run_size, swept_scenarios
from kernlint.verifier.program.vendor import vendor_gain

_MOST_LAUNCHES = 4
_MOST_OPERATIONS = 40_000_000
_FULL_ELEMENTS = 1 << 22
_TOLERATED_LOSS = 0.01
"""How much slower the kernel may get on launches other than the one that shows the gain."""


class PairedTrial(NamedTuple):
    """A scenario, and each version's run of it."""

    scenario: Scenario
    before: Run
    after: Run


class OriginalFails(EarlyVerdict):
    """A launch that the user gave shows a fault in the original, so there is no right answer to keep."""


def verify_speed(change: Change, claim: Claim) -> Evidence:
    versions = VersionPair(change)
    try:
        verification = SpeedVerification(versions, claim)
        verification.compare_versions()
        return verification.verdict()
    except EarlyVerdict as early:
        return versions.early_evidence(early)


class SpeedVerification:
    """Call `compare_versions`, then `verdict`. Either raises `EarlyVerdict` as soon as the verdict is known."""

    def __init__(self, versions: VersionPair, claim: Claim) -> None:
        self._versions = versions
        self._claim = claim
        self._region = [Lines.of(span) for span in claim.region]
        self._kernel_region = [lines for lines in self._region if "op_kernel" in lines.path.parts]
        self._repeated = claim.repeated
        self.trials: list[PairedTrial] = []
        self.overflows: list[str] = []
        """Generated shapes on which a hand edit overflows UB. They do not refute it, since they may never occur."""
        self._repaired: list[str] = []
        self._timed: list[PairedTrial] = []
        self._short: list[PairedTrial] = []

    def compare_versions(self) -> None:
        if self._claim.sums is Sums.REORDERED and self._versions.change.options.exact_floats:
            raise EarlyVerdict(Verdict.UNVERIFIED, "it reorders float sums, which `exact-floats` forbids", vetoes=True)
        check_dialect(self._versions)
        given = self._given()[: None if self._claim.by_hand else _MOST_LAUNCHES]
        long = [pair for pair in given if self._claim.by_hand or self._is_long(pair[1])]
        short = [pair for pair in given if not self._claim.by_hand and not self._is_long(pair[1])]
        if self._claim.by_hand or not long:
            long += self._lengthened(given)
        if not long and not any(scenario.launch.origin.is_stated for scenario, _ in short):
            raise self._too_short([before for _, before in short])  # Before the cost of a second build.
        self._timed, self._short = ([self._try(*pair) for pair in side] for side in (long, short))
        for index, trial in enumerate((*self._timed, *self._short)):
            self._vary_inputs(trial, thorough=index < (_MOST_LAUNCHES if self._claim.by_hand else 1))
            if trial.scenario.launch.case is None or index == 0:
                self._vary_shape(trial)

    def verdict(self) -> Evidence:
        self._check_not_vacuous()
        gains = [(self._gain(trial), trial.scenario) for trial in self._timed]
        gain, scenario = max(gains, key=lambda pair: (pair[0].suffices, pair[0].kernel_before))
        timed = next(trial for trial in self._timed if trial.scenario is scenario)
        fell_back = self._claim.fallback is not None and not self._check_fallback(timed)
        same = f"the outputs match and nothing faults in {len(self.trials)} run{'s' * (len(self.trials) > 1)}"
        if self._versions.change.options.judge_command:
            return vendor_gain(self._versions, same, self._claim.notes)
        cycles = (gain.before, gain.after)
        notes = [f"timed on {scenario.label}"]
        if gain.measure is not Measure.KERNEL:
            notes[0] += f"; the whole kernel goes from {gain.kernel_before:,} to {gain.kernel_after:,} modelled cycles"
        worst, loser = max(gains, key=lambda pair: pair[0].kernel_loss)
        if self._repaired:
            reason = f"{self._repaired[0]}; now it does not, and elsewhere {same}"
            return self._versions.evidence(Verdict.VERIFIED, reason, cycles, notes)
        if fell_back:
            shortfall = "the guard finds no room in UB at this tiling"
            notes += self._claim.notes
        elif gain.share < -_TOLERATED_LOSS:
            shortfall = f"it takes {-gain.share:.0%} more cycles {gain.measure}"
        elif gain.share < MINIMUM_GAIN:
            shortfall = f"it saves under {MINIMUM_GAIN:.0%} of the cycles {gain.measure}"
        elif worst.kernel_loss > _TOLERATED_LOSS or not gain.suffices:
            shortfall = f"the kernel is {worst.kernel_loss:.1%} slower on {loser.label}"
        else:
            reason = f"{same}, with {gain.share:.0%} fewer cycles {gain.measure}"
            return self._versions.evidence(Verdict.VERIFIED, reason, cycles, (*notes, *self._claim.notes))
        return self._versions.evidence(Verdict.NO_GAIN, f"{same}, but {shortfall}", cycles, notes)

    def _given(self) -> list[tuple[Scenario, Run]]:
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
        if not usable:
            raise EarlyVerdict(
                Verdict.UNVERIFIED, obstacles[0] if obstacles else "no launch reaches the rewritten lines"
            )
        self._versions.notes += [f"left out: {obstacle}" for obstacle in obstacles[:2]]
        return sorted(usable, key=lambda pair: -self._interest(pair[1]))

    def _reaches_region(self, run: Run) -> bool:
        return self._claim.by_hand or any(has_run([run], lines) for lines in self._region)

    def _launches(self, usable: Sequence[tuple[Scenario, Run]]) -> Iterator[Launch]:
        """The launches to try.

        An operator's other tiling keys come only while part of the region has not been reached.
        """
        yield from self._versions.launches
        others = self._versions.operators.with_other_keys()
        while not all(has_run([run for _, run in usable], lines) for lines in self._kernel_region):
            if (launch := next(others, None)) is None:
                return
            yield launch

    def _lengthened(self, given: Sequence[tuple[Scenario, Run]]) -> list[tuple[Scenario, Run]]:
        """A larger case of an operator, as its host tiles it. For a hand edit, one that fills the chip."""
        for scenario, run in given[:2]:
            operations = operations_of(run)
            small, found = scenario.launch.case, []
            for launch in self._versions.operators.longer(scenario.launch):
                assert small is not None
                assert launch.case is not None
                if operations * launch.case.count > _MOST_OPERATIONS * small.count:
                    break
                before = self._versions.original(longer := Scenario(launch))
                if self._versions.failure(longer, before, rewritten=False) is None and self._is_long(before):
                    found = [(longer, before)]
                    if not self._claim.by_hand or launch.case.count >= _FULL_ELEMENTS:
                        break
            if found:
                return found
        return []

    def _is_enough(self, runs: Sequence[Run]) -> bool:
        """Whether to stop looking for launches. An operator may have dozens of unit tests, each with a slow script."""
        long = [run for run in runs if self._is_long(run)]
        covered = all(has_run(long, lines) for lines in self._region)
        return covered and len(long) >= _MOST_LAUNCHES and not self._claim.by_hand

    def _interest(self, run: Run) -> float:
        passes = fewest_passes([run], self._repeated) if self._repeated else 0
        return sum(has_run([run], lines) for lines in self._region) + passes / (passes + 1)

    def _try(self, scenario: Scenario, before: Run) -> PairedTrial:
        after = self._versions.candidate(scenario)
        self._versions.log.append(scenario.label)
        return self._compared(PairedTrial(scenario, before, after))

    def _compared(self, trial: PairedTrial) -> PairedTrial:
        try:
            compare(self._versions, *trial, self._claim.sums)
            self.trials.append(trial)
        except OtherInputs:
            # The program's own data is good for timing, then, and only seeded inputs for comparing.
            if trial.scenario.inputs:
                raise
        return trial

    def _try_derived(self, scenario: Scenario) -> None:
        """Compares the versions on a generated scenario, provided that the original is right on it."""
        before = self._versions.original(scenario)
        if (failure := self._versions.failure(scenario, before, rewritten=False)) is not None:
            is_judged = self._claim.by_hand and scenario.launch.case is not None and before.faults
            if is_judged and self._versions.candidate(scenario).clean:
                self._repaired.append(f"on {scenario.label} the original {failure}")
            return
        may_never_occur = self._claim.by_hand and scenario.derived and scenario.launch.case is None
        faults = self._versions.candidate(scenario).faults if may_never_occur else ()
        if faults and faults[0].kind is FaultKind.UB_OVERFLOW:
            self.overflows.append(f"on {scenario.label}: {self._versions.describe(faults[0], rewritten=True)}")
        else:
            self._try(scenario, before)

    def _is_long(self, run: Run) -> bool:
        return fewest_passes([run], self._repeated) >= ENOUGH_PASSES

    def _too_short(self, runs: Sequence[Run]) -> EarlyVerdict:
        passes = fewest_passes(runs, self._repeated)
        return EarlyVerdict(
            Verdict.UNVERIFIED,
            f"the launches give a rewritten loop at most {passes} pass{'es' * (passes != 1)} a core, and it takes "
            f"{ENOUGH_PASSES} to show anything; give a larger shape with --input or a `[[launch]]`",
            *self._claim.notes,
        )

    def _vary_inputs(self, trial: PairedTrial, thorough: bool) -> None:
        # Large terms can overflow in one order of a sum and not in another.
        reordered = self._claim.sums is Sums.REORDERED
        sets = (*SIGN_SETS, *([EXACT] if reordered else [WIDE] * self._claim.by_hand))
        for inputs in sets if thorough and run_size(trial.before) < 1 else sets[:1]:
            self._try_derived(replace(trial.scenario, inputs=inputs))
        if not shows_results([each.before for each in self.trials if each.scenario.launch is trial.scenario.launch]):
            self._try_derived(replace(trial.scenario, inputs=POSITIVE))

    def _vary_shape(self, trial: PairedTrial) -> None:
        for count, scenario in enumerate(
            swept_scenarios(self._versions, trial.scenario, trial.before, thorough=self._claim.by_hand)
        ):
            self._try_derived(scenario)
            if self._claim.by_hand and count < 3:
                for inputs in SIGN_SETS[1:]:
                    self._try_derived(replace(scenario, inputs=inputs))

    def _check_not_vacuous(self) -> None:
        originals = [trial.before for trial in self.trials]
        for span, lines in zip(self._claim.region, self._region, strict=True):
            if not self._claim.by_hand and not has_run(originals, lines):
                raise EarlyVerdict(Verdict.UNVERIFIED, f"no launch reaches {span.path.name}:{span.line}")
        if not self._timed:
            raise self._too_short([trial.before for trial in self._short])
        if fewest_passes(originals, self._repeated) < ENOUGH_PASSES:
            raise self._too_short(originals)
        if not shows_results(originals):
            raise EarlyVerdict(Verdict.UNVERIFIED, "the launches write no finite and varied output to compare")

    def _check_fallback(self, trial: PairedTrial) -> bool:
        """Whether the guard let the rewrite take more UB. If so, checks that it falls back with a byte less."""
        assert self._claim.fallback is not None
        pairs = list(zip(trial.before.kernels, trial.after.kernels, strict=False))
        grown = [new.ub_bytes for old, new in pairs if new.ub_bytes > old.ub_bytes]
        if not grown:
            return False
        scenario = replace(
            trial.scenario, derived=", ".join(filter(None, (trial.scenario.derived, "the guard's other arm")))
        )
        fallen = self._versions.variant(scenario, self._claim.fallback(min(grown) - 1), rewritten=True)
        self._versions.log.append(scenario.label)
        self._compared(PairedTrial(scenario, trial.before, fallen))
        for (old, _), new in zip(pairs, fallen.kernels, strict=False):
            if new.ub_bytes > max(old.ub_bytes, min(grown) - 1):
                reason = (
                    f"on {trial.scenario.label} the guard allows {new.ub_bytes:,} bytes in a UB of {min(grown) - 1:,}"
                )
                raise EarlyVerdict(Verdict.REFUTED, reason)
        return True

    def _gain(self, trial: PairedTrial) -> Gain:
        maps = self._versions.maps
        new = [maps[lines.path].forward(lines) if lines.path in maps else lines for lines in self._region]
        gains = [measure_gain(each, trial.before, trial.after, self._region, new) for each in self._claim.measures]
        return _first_sufficient(gains)


def _first_sufficient(gains: Sequence[Gain]) -> Gain:
    return next((gain for gain in gains if gain.suffices), gains[0])
