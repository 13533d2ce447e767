"""Runs both versions on scenarios, compares them, and keeps those that count."""

from __future__ import annotations

from kernlint.simulator.results import FaultKind, Run
from kernlint.verifier.claims import Claim
from kernlint.verifier.evidence import EarlyVerdict, Verdict
from kernlint.verifier.program.comparison import OtherInputs, compare
from kernlint.verifier.program.extents import drops_a_remainder, is_supported, read_beyond_the_size
from kernlint.verifier.program.pair import VersionPair
from kernlint.verifier.program.scenarios import PairedTrial, Scenario


class Trials:
    """Its methods raise `EarlyVerdict` where the versions disagree."""

    def __init__(self, versions: VersionPair, claim: Claim) -> None:
        self._versions = versions
        self._claim = claim
        self.agreed: list[PairedTrial] = []
        self.overflows: list[str] = []
        """Generated shapes on which a hand edit overflows UB. They do not refute it, since they may never occur."""
        self.repaired: list[str] = []
        """An operator's cases on which only the original fails."""

    def run(self, scenario: Scenario, before: Run) -> PairedTrial:
        """`before` must be a clean run of the original."""
        return self.compared(PairedTrial(scenario, before, self._versions.candidate(scenario)))

    def compared(self, trial: PairedTrial) -> PairedTrial:
        self._versions.log.append(trial.scenario.label)
        try:
            compare(self._versions, *trial, self._claim.sums)
            self.agreed.append(trial)
        except OtherInputs:
            # The program's own data is good for timing, then, and only seeded inputs for comparing.
            if trial.scenario.inputs:
                raise
        return trial

    def derived(self, scenario: Scenario, given: Run) -> PairedTrial | None:
        """Compares the versions if the original is right on the scenario. `given` is the run that it comes from."""
        versions, by_hand = self._versions, self._claim.by_hand
        before = versions.original(scenario)
        if (failure := versions.failure(scenario, before, rewritten=False)) is not None:
            can_occur = scenario.launch.case is not None and scenario.adjustment is None
            if by_hand and can_occur and before.faults and versions.candidate(scenario).clean:
                self.repaired.append(f"on {scenario.label} the original {failure}")
            return None
        if not is_supported(scenario, before, given):
            return None
        trial = PairedTrial(scenario, before, versions.candidate(scenario))
        faults = trial.after.faults if by_hand and scenario.derived and scenario.launch.case is None else ()
        if faults and faults[0].kind is FaultKind.UB_OVERFLOW:
            # Whether a size of our own making must fit is for the proof on UB to say.
            if scenario.adjustment is None:
                self.overflows.append(f"on {scenario.label}: {versions.describe(faults[0], rewritten=True)}")
            return None
        return self._adjusted(trial, given) if scenario.adjustment else self.compared(trial)

    def check_fallback(self, trial: PairedTrial) -> bool:
        """Whether the guard let the rewrite take more UB. If so, checks that it falls back with a byte less."""
        assert self._claim.fallback is not None
        pairs = list(zip(trial.before.kernels, trial.after.kernels, strict=False))
        grown = [new.ub_bytes for old, new in pairs if new.ub_bytes > old.ub_bytes]
        if not grown:
            return False
        scenario = trial.scenario.noting("the guard's other arm")
        fallen = self._versions.variant(scenario, self._claim.fallback(min(grown) - 1), rewritten=True)
        self.compared(PairedTrial(scenario, trial.before, fallen))
        for (old, _), new in zip(pairs, fallen.kernels, strict=False):
            if new.ub_bytes > max(old.ub_bytes, min(grown) - 1):
                reason = (
                    f"on {trial.scenario.label} the guard allows {new.ub_bytes:,} bytes in a UB of {min(grown) - 1:,}"
                )
                raise EarlyVerdict(Verdict.REFUTED, reason)
        return True

    def _adjusted(self, trial: PairedTrial, given: Run) -> PairedTrial | None:
        scenario, after = trial.scenario, trial.after
        assert scenario.adjustment is not None
        # No fixer's speed-up means to do more than the original.
        is_clean = after.kernels and not after.faults and after.is_complete
        if self._claim.by_hand and is_clean and drops_a_remainder(trial, given):
            return None
        try:
            self.compared(trial)
            if overrun := read_beyond_the_size(trial, given):
                raise EarlyVerdict(Verdict.REFUTED, f"on {scenario.label} the rewritten code {overrun}")
        except EarlyVerdict as early:
            if not scenario.adjustment.may_not_occur or early.evidence.verdict is not Verdict.REFUTED:
                raise
            name = scenario.adjustment.name
            reason = f"the edit depends on `{name}`, which could not be varied alike for two hosts that differ"
            raise EarlyVerdict(Verdict.UNVERIFIED, reason, early.evidence.reason, vetoes=True) from None
        return trial
