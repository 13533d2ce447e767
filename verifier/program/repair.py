"""Judges a correctness fix: a failure goes away on a launch that shows it, and the other launches stay the same."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from kernlint.analyzer.source import Span
from kernlint.simulator.results import Run, Status
from kernlint.verifier.change import Change
from kernlint.verifier.evidence import Evidence, Verdict
from kernlint.verifier.program.comparison import compare, same_outputs
from kernlint.verifier.program.dialect import check_dialect
from kernlint.verifier.program.pair import Bench, Case, Concluded
from kernlint.verifier.program.shapes import swept_cases

_RAN = (Status.OK, Status.CRASH)


def judge_repair(change: Change, region: Sequence[Span], changes_values: bool) -> Evidence:
    bench = Bench(change)
    try:
        return Repair(bench, changes_values=changes_values).hear(region)
    except Concluded as end:
        return bench.concluded(end)


@dataclass
class Repair:
    bench: Bench
    changes_values: bool = False
    by_hand: bool = False
    """Then more shapes are run, and the user's launches must end up with no fault at all."""
    _repaired: list[str] = field(default_factory=list)
    _obstacles: list[str] = field(default_factory=list)

    def hear(self, region: Sequence[Span] = ()) -> Evidence:
        """Raises `Concluded`."""
        bench = self.bench
        check_dialect(bench)
        for given in map(Case, bench.launches):
            first = bench.original(given)
            if first.status not in _RAN:
                self._obstacles.append(f"on {given.label} the original {bench.failure(given, first, rewritten=False)}")
            elif all(span.path in first.files_read for span in region):
                for case in (given, *swept_cases(bench, given, first, thorough=self.by_hand)):
                    self._try(case, bench.original(case))
        if not self._repaired:
            nothing = "no launch shows the fault that this removes; add a `[[launch]]` with a shape that does"
            raise Concluded(Verdict.UNVERIFIED, next(iter(self._obstacles), nothing))
        reason = f"{self._repaired[0]}; now it does not, and launches that were right are unchanged"
        return bench.evidence(Verdict.VERIFIED, reason, notes=self._obstacles[:2])

    def _try(self, case: Case, before: Run) -> None:
        bench = self.bench
        if before.status not in _RAN or not (before.kernels or before.status is Status.CRASH):
            return
        after = bench.candidate(case)
        bench.log.append(case.label)
        failure, remaining = bench.failure(case, before, rewritten=False), bench.failure(case, after, rewritten=True)
        if failure is None:
            if self.changes_values and not case.checks_itself and not remaining and not same_outputs(before, after):
                self._obstacles.append(f"the outputs change on {case.label}, which does not check which are right")
            else:
                compare(bench, case, before, after)
        elif remaining is None:
            self._repaired.append(f"on {case.label} the original {failure}")
        else:
            self._weigh_failures(case, before, after, f"on {case.label} the original {failure}")

    def _weigh_failures(self, case: Case, before: Run, after: Run, original: str) -> None:
        """Both versions fail."""
        bench = self.bench
        still = f"{original}, and the rewritten code {bench.failure(case, after, rewritten=True)}"
        was_complete = before.status is Status.OK and all(kernel.complete for kernel in before.kernels)
        known = Counter(fault.kind for fault in before.faults)
        bench.require_built(after)
        if new := [fault for fault in after.faults if fault.kind not in known]:
            # A run that stopped early may have hidden it.
            verdict = Verdict.REFUTED if was_complete else Verdict.UNVERIFIED
            reason = f"on {case.label} there is a new fault: {bench.describe(new[0], rewritten=True)}"
            raise Concluded(verdict, reason, binding=True)
        if case.checks_itself and before.exit_code == 0 and after.exit_code != 0:
            raise Concluded(Verdict.REFUTED, f"on {case.label} the program no longer passes its own check")
        if self.by_hand and not case.derived:
            raise Concluded(Verdict.UNVERIFIED, still, binding=True)
        if after.status is Status.OK and after.faults and len(after.faults) < len(before.faults):
            self._repaired.append(f"on {case.label} the original has {len(before.faults)} faults")
        if not case.derived:
            self._obstacles.append(still)
