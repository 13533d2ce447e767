"""Runs an operator's cases, and says how each came out."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from kernlint.launches.hosts import Answer
from kernlint.simulator.operators.planning import Plan, Planner
from kernlint.simulator.results import ORDERING_FAULTS, Fault, FaultKind, Run, Status
from kernlint.simulator.settings import RunSettings


class TrialOutcome(StrEnum):
    MATCHED = "matched"
    """Without a fault, and the reference agrees."""
    CLEAN = "clean"
    FAULT = "fault"
    REJECTED = "rejected"
    NEEDS_RANGE = "needs a range"
    """It faults on the indices that we chose, and not on others."""
    DOUBTFUL = "doubtful"
    """It faults, but it is a case that we made up, and may not be a valid call."""
    CUT_SHORT = "cut short"
    NOT_RUN = "not run"


@dataclass(frozen=True)
class Trial:
    plan: Plan
    outcome: TrialOutcome
    run: Run
    detail: str = ""
    """Why it was not run, or not compared with the reference."""

    @property
    def faults(self) -> tuple[Fault, ...]:
        return self.run.faults if self.outcome is TrialOutcome.FAULT else ()

    @property
    def has_values(self) -> bool:
        """Whether it ran on the plan's own inputs, with no fault that would change its results here."""
        if self.outcome is TrialOutcome.FAULT:
            return self.plan.indices is None and self.run.has_only(*ORDERING_FAULTS, FaultKind.UB_OVERFLOW)
        return self.outcome is TrialOutcome.CLEAN


class Runner:
    """Its methods raise `UnusableReference`."""

    def __init__(self, planner: Planner, reference: str) -> None:
        self.planner = planner
        self.reference = reference

    def run(self, plan: Plan, settings: RunSettings) -> Trial:
        if self.reference:
            from kernlint.simulator.operators.references import CAPTURE_BYTES

            settings = replace(settings, capture_bytes=CAPTURE_BYTES)
        run = self.planner.run(plan, settings)
        if run.status is Status.REJECTED:
            return Trial(plan, TrialOutcome.REJECTED, run, run.reason)
        if not run.status.has_run or (run.status is not Status.OK and not run.stopped_at):
            return Trial(plan, TrialOutcome.NOT_RUN, run, run.reason)
        if run.stopped_at:
            run = replace(run, faults=(*run.faults, Fault(FaultKind.CRASH, run.reason, *run.stopped_at)))
        run = replace(run, faults=tuple(fault for fault in run.faults if not _passes_unsized(fault, plan)))
        if not run.faults:
            return Trial(plan, TrialOutcome.CUT_SHORT if run.was_cut_short else TrialOutcome.CLEAN, run)
        other, again = self.planner.with_valid_indices(plan, run)
        if again.clean:
            return Trial(plan, TrialOutcome.NEEDS_RANGE, run, ", ".join(self.planner.open_indices(plan)))
        return Trial(other, TrialOutcome.FAULT, replace(run, faults=again.faults))

    def refused(self, plan: Plan, answer: Answer) -> Trial:
        """For a case that has no tiling."""
        reason = f"the host {answer.reason}"
        if not answer.failed:
            return Trial(plan, TrialOutcome.REJECTED, Run(Status.REJECTED, reason), reason)
        fault = Fault(FaultKind.HOST_FAILURE, reason, *self.planner.operator.host_place)
        return Trial(plan, TrialOutcome.FAULT, Run(Status.CRASH, reason, faults=(fault,)))

    def compared(self, trials: Sequence[Trial]) -> list[Trial]:
        """With the reference's word on those whose values can be trusted. The captured bytes are dropped."""
        if not self.reference:
            return list(trials)
        from kernlint.simulator.operators.references import check_reference

        planner = self.planner
        pairs = [(planner.launch(trial.plan), trial.run) for trial in trials if trial.has_values]
        checks = iter(check_reference(planner.operator, self.reference, pairs, planner.settings))
        results = []
        for trial in trials:
            if trial.has_values:
                check = next(checks)
                outcome = (
                    TrialOutcome.FAULT
                    if check.run.faults
                    else TrialOutcome.CLEAN
                    if check.obstacle
                    else TrialOutcome.MATCHED
                )
                trial = Trial(trial.plan, outcome, check.run, check.obstacle)
            kernels = tuple(replace(kernel, buffers=()) for kernel in trial.run.kernels)
            results.append(replace(trial, run=replace(trial.run, kernels=kernels)))
        return results


def _passes_unsized(fault: Fault, plan: Plan) -> bool:
    """The room that a tensor of unknown size is given is no bound of the operator's."""
    is_past_end = fault.kind is FaultKind.OUT_OF_BOUNDS and "bytes -" not in fault.message
    return is_past_end and any(f"`{name}`" in fault.message for name in plan.unsized)
