"""Verifies a correctness fix: a failure goes away on a launch that shows it, and the other launches stay the same."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from kernlint.analyzer.source import Span
from kernlint.simulator.results import Run, Status
from kernlint.verifier.change import Change
from kernlint.verifier.claims import Probe
from kernlint.verifier.evidence import EarlyVerdict, Evidence, Verdict
from kernlint.verifier.program.comparison import compare, same_outputs
from kernlint.verifier.program.dialect import check_dialect
from kernlint.verifier.program.pair import Scenario, VersionPair
from kernlint.verifier.program.shapes import swept_scenarios

_RAN = (Status.OK, Status.CRASH)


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
                for scenario in (given, *swept_scenarios(versions, given, first, thorough=self.by_hand)):
                    self._try(scenario, versions.original(scenario))
        if not self._repaired:
            nothing = "no launch shows the fault that this removes; add a `[[launch]]` with a shape that does"
            raise EarlyVerdict(Verdict.UNVERIFIED, next(iter(self._obstacles), nothing))
        reason = f"{self._repaired[0]}; now it does not, and launches that were right are unchanged"
        return versions.evidence(Verdict.VERIFIED, reason, notes=self._obstacles[:2])

    def _try(self, scenario: Scenario, before: Run) -> None:
        versions = self.versions
        if before.status not in _RAN or not (before.kernels or before.status is Status.CRASH):
            return
        after = versions.candidate(scenario)
        versions.log.append(scenario.label)
        failure, remaining = (
            versions.failure(scenario, before, rewritten=False),
            versions.failure(scenario, after, rewritten=True),
        )
        if failure is None:
            if self.changes_values and not scenario.checks_itself and not remaining and not same_outputs(before, after):
                self._obstacles.append(f"the outputs change on {scenario.label}, which does not check which are right")
            else:
                compare(versions, scenario, before, after)
        elif remaining is None:
            self._repaired.append(f"on {scenario.label} the original {failure}")
        else:
            self._weigh_failures(scenario, before, after, f"on {scenario.label} the original {failure}")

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
