"""Verifies a correctness fix: a failure goes away on a launch that shows it, and the other launches stay the same."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import chain

from kernlint.analyzer.source import Span
from kernlint.launches.values import ANY_SPECIAL, SIGN_SETS, SPECIAL_SETS
from kernlint.simulator.results import FaultKind, Run, Status
from kernlint.verifier.change import Change
from kernlint.verifier.claims import Probe
from kernlint.verifier.evidence import EarlyVerdict, Evidence, Verdict
from kernlint.verifier.program.adjustments import Adjustments
from kernlint.verifier.program.buffers import same_outputs
from kernlint.verifier.program.comparison import check_it_ran, check_no_failure, compare
from kernlint.verifier.program.cost import operation_limit, run_size
from kernlint.verifier.program.dialect import check_dialect, removed_violation
from kernlint.verifier.program.extents import has_written, is_supported
from kernlint.verifier.program.pair import VersionPair
from kernlint.verifier.program.scenarios import Adjusted, PairedTrial, Scenario
from kernlint.verifier.program.shapes import swept_scenarios

_RAN = (Status.OK, Status.CRASH)
_UNCHECKED = "this fix is meant to change wrong values; add a launch on which the original faults or fails a check"
_MOST_VARIED = 2
_MOST_SCALARS = 8
_VALUES_EACH = {False: 2, True: 6}
"""For a fixer's repair, and for a hand edit."""


def verify_repair(change: Change, region: Sequence[Span], changes_values: bool, probes: Sequence[Probe]) -> Evidence:
    versions = VersionPair(change)
    try:
        return RepairVerification(versions, changes_values, probes).verdict(region)
    except EarlyVerdict as early:
        return versions.early_evidence(early)


@dataclass
class RepairVerification:
    versions: VersionPair
    changes_values: bool = False
    probes: Sequence[Probe] = ()
    by_hand: bool = False
    """For a hand edit, more shapes are run, and the user's launches must end up with no fault at all."""
    _repaired: list[str] = field(default_factory=list)
    _obstacles: list[str] = field(default_factory=list)
    _mended_a_check: bool = False
    _kept_outputs: bool = False
    """Whether a launch that was right, and wrote something, has given the same outputs."""
    _varied: int = 0

    def verdict(self, region: Sequence[Span] = ()) -> Evidence:
        """Raises `EarlyVerdict`."""
        versions = self.versions
        check_dialect(versions)
        for given in map(Scenario, versions.launches):
            first = versions.original(given)
            if first.status not in _RAN:
                self._obstacles.append(
                    f"on {given.label} the original {versions.failure(given, first, rewritten=False)}"
                )
            elif all(span.path in first.files_read for span in region):
                shapes = (given, *swept_scenarios(versions, given, first, thorough=self.by_hand))
                if trials := [trial for scenario in shapes if (trial := self._try(scenario, first))]:
                    self._vary(trials)
        if not self._repaired and self._kept_outputs and (removed := removed_violation(versions)):
            reason = f"{removed}; the change removes it, and the outputs are the same"
            return versions.evidence(Verdict.VERIFIED, reason, notes=self._obstacles[:2])
        if not self._repaired:
            nothing = "no launch shows the fault that this removes; add a `[[launch]]` with a shape that does"
            raise EarlyVerdict(Verdict.UNVERIFIED, next(iter(self._obstacles), nothing))
        reason = f"{self._repaired[0]}; now it does not, and launches that were right are unchanged"
        return versions.evidence(Verdict.VERIFIED, reason, notes=self._obstacles[:2])

    def _vary(self, trials: Sequence[PairedTrial]) -> None:
        """Runs the probes, and then looks near a launch that was right for one that the repair breaks."""
        first, values_each = trials[0], _VALUES_EACH[self.by_hand]
        adjustments = Adjustments(self.versions, first)
        probes = (scenario for probe in self.probes for scenario in adjustments.of_probe(probe))
        trials = [*trials, *filter(None, (self._try(scenario, first.before) for scenario in probes))]
        # Where the host's launches all fail, a smaller size or core count may avoid the fault.
        others = (self._try(each, first.before) for each in adjustments.few(values_each, _MOST_SCALARS))
        base = next(filter(self._was_right, chain(trials, filter(None, others))), None)
        if base is None or run_size(base.before) >= 1 or self._varied >= _MOST_VARIED:
            return
        self._varied += 1
        scenario = replace(base.scenario, most_operations=base.scenario.most_operations or operation_limit(base.before))
        for inputs in () if self._mends_values else (*SIGN_SETS, *SPECIAL_SETS) if self.by_hand else [ANY_SPECIAL]:
            self._try(replace(scenario, inputs=inputs), base.before)
        for other in Adjustments(self.versions, base).few(values_each, _MOST_SCALARS):
            self._try(other, base.before)

    def _was_right(self, trial: PairedTrial) -> bool:
        return has_written(trial.before) and not self.versions.failure(trial.scenario, trial.before, rewritten=False)

    @property
    def _mends_values(self) -> bool:
        """Whether the original can be wrong without a fault."""
        return self.changes_values or self._mended_a_check

    def _try(self, scenario: Scenario, given: Run) -> PairedTrial | None:
        """`given` is the run that the scenario comes from. None if the scenario shows nothing."""
        versions, before = self.versions, self.versions.original(scenario)
        if before.status not in _RAN or not (before.kernels or before.status is Status.CRASH):
            return None
        failure = versions.failure(scenario, before, rewritten=False)
        is_probe = scenario.adjustment is not None and scenario.adjustment.kind is Adjusted.PROBE
        # That the original fails on data or sizes of our own making says nothing.
        if (failure and not (scenario.has_own_data or is_probe)) or not is_supported(scenario, before, given):
            return None
        trial = PairedTrial(scenario, before, after := versions.candidate(scenario))
        versions.log.append(scenario.label)
        if failure is None:
            self._check_unchanged(trial)
        elif versions.failure(scenario, after, rewritten=True) is None:
            if not (scenario.most_operations and after.was_cut_short):
                self._repaired.append(f"on {scenario.label} the original {failure}")
                self._mended_a_check |= before.has_only(FaultKind.WRONG_RESULT) and before.status is Status.OK
        elif not is_probe:
            self._weigh_failures(scenario, before, after, f"on {scenario.label} the original {failure}")
        return trial

    def _check_unchanged(self, trial: PairedTrial) -> None:
        """For a scenario in which the original does not fail."""
        versions, (scenario, before, after) = self.versions, trial
        kind = scenario.adjustment.kind if scenario.adjustment else None
        if kind and self.by_hand and after.faults and after.faults[0].kind is FaultKind.UB_OVERFLOW:
            return
        check_it_ran(versions, scenario, after)
        # At a size that no host chose, the very mistake that is being repaired may pass without a fault.
        if kind in (Adjusted.INTEGER, Adjusted.TABLE, Adjusted.CORES) or (kind and self._mends_values):
            check_no_failure(versions, scenario, after)
        elif self.changes_values and not same_outputs(before, after):
            check_no_failure(versions, scenario, after)
            self._note_other_outputs(trial)
        else:
            compare(versions, *trial)
            self._kept_outputs |= has_written(before)

    def _note_other_outputs(self, trial: PairedTrial) -> None:
        """The original may have been wrong without failing, so this is no refutation. Nor is it a repair shown."""
        try:
            compare(self.versions, *trial)
        except EarlyVerdict as early:
            doubt = f"the outputs change, and nothing checks which are right: {early.evidence.reason}"
            if trial.scenario.launch.origin.is_stated and not trial.scenario.launch.case:
                raise EarlyVerdict(Verdict.UNVERIFIED, doubt, *early.evidence.notes, _UNCHECKED, vetoes=True) from None
            self._obstacles.append(doubt)

    def _weigh_failures(self, scenario: Scenario, before: Run, after: Run, original: str) -> None:
        """For a scenario in which both versions fail: checks that the rewrite made nothing worse."""
        versions = self.versions
        still = f"{original}, and the rewritten code {versions.failure(scenario, after, rewritten=True)}"
        was_complete = before.status is Status.OK and all(kernel.complete for kernel in before.kernels)
        known = Counter(fault.kind for fault in before.faults)
        versions.require_built(after)
        if new := [fault for fault in after.faults if fault.kind not in known]:
            # A run that stopped early may have hidden it.
            verdict = Verdict.REFUTED if was_complete else Verdict.UNVERIFIED
            reason = f"on {scenario.label} there is a new fault: {versions.describe(new[0], rewritten=True)}"
            raise EarlyVerdict(verdict, reason, vetoes=True)
        if scenario.checks_itself and before.exit_code == 0 and after.exit_code != 0:
            raise EarlyVerdict(Verdict.REFUTED, f"on {scenario.label} the program no longer passes its own check")
        if self.by_hand and not scenario.derived:
            raise EarlyVerdict(Verdict.UNVERIFIED, still, vetoes=True)
        if after.status is Status.OK and after.faults and len(after.faults) < len(before.faults):
            self._repaired.append(f"on {scenario.label} the original has {len(before.faults)} faults")
        if not scenario.derived:
            self._obstacles.append(still)
