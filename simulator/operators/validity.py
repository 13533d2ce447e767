"""Tells the faults of a sweep that are the operator's from those that may come from an invalid case of ours."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from kernlint.launches.cases import Case
from kernlint.launches.doubts import has_empty_outputs, shape_doubts, type_doubts
from kernlint.launches.model import Origin
from kernlint.simulator.operators.planning import Plan, Planner
from kernlint.simulator.operators.trials import Trial, TrialOutcome
from kernlint.simulator.results import FaultKind

_EMPTY = "the framework runs no operator whose outputs are all empty"
_UNKNOWN = "none of the shapes that were tried runs cleanly, so the operator may need others"
_FROM_SHAPES = (FaultKind.OUT_OF_BOUNDS, FaultKind.UNWRITTEN_OUTPUT, FaultKind.CRASH)
_HAS_RUN = (TrialOutcome.MATCHED, TrialOutcome.CLEAN, TrialOutcome.FAULT)


class Validity:
    """A doubt is dropped if most of the cases that raise it show no fault of their own."""

    def __init__(self, planner: Planner, trials: Sequence[Trial]) -> None:
        self._planner = planner
        self._unproven = {trial.plan.case.key for trial in trials if self._is_wrong_guess(trial)}
        doubted = [(trial, self._doubts(trial.plan)) for trial in trials if trial.outcome in _HAS_RUN]
        sure = {fault.identity for trial, doubts in doubted if not doubts for fault in trial.faults}
        votes: Counter[str] = Counter()
        for trial, doubts in doubted:
            votes.update(dict.fromkeys(doubts, 1 if all(fault.identity in sure for fault in trial.faults) else -1))
        self._dropped = {doubt for doubt, count in votes.items() if count > 0} - {_EMPTY}

    def doubt(self, plan: Plan) -> str:
        """Why it may not be a valid call; empty if there is no reason to think so."""
        return next((doubt for doubt in self._doubts(plan) if doubt not in self._dropped), "")

    def judged(self, trial: Trial) -> Trial:
        doubt = self.doubt(trial.plan) if trial.faults else ""
        return replace(trial, outcome=TrialOutcome.DOUBTFUL, detail=doubt) if doubt else trial

    def _doubts(self, plan: Plan) -> list[str]:
        base, case = plan.varied_from or plan.case, plan.case
        if has_empty_outputs(case) and not self._planner.definition.runs_when_empty:
            return [_EMPTY]
        doubts = [*[_UNKNOWN] * (base.key in self._unproven), *type_doubts(base, case)]
        if not self._elementwise(base):
            doubts += shape_doubts(base, case, (plan.inferred - case.inputs.keys()) | plan.measured | plan.unsized)
        return doubts

    def _is_wrong_guess(self, trial: Trial) -> bool:
        """Authors do test round shapes, so a fault on all of those is likelier to be a tensor that we got wrong."""
        plan = trial.plan
        if plan.origin is not Origin.TRIED or plan.varied_from is None or plan.varied_from.key != plan.case.key:
            return False
        guessed = [name for name, group in {**plan.case.inputs, **plan.case.outputs}.items() if group]
        # With one input there is little to guess, but the inference may be the project template's.
        is_alone = len({*guessed} - (plan.inferred - plan.case.inputs.keys())) == 1
        kinds = (FaultKind.UNWRITTEN_OUTPUT,) if is_alone else _FROM_SHAPES
        return any(fault.kind in kinds for fault in trial.faults) and not self._elementwise(plan.case)

    def _elementwise(self, case: Case) -> bool:
        """All its tensors have one shape, and the host tiles them as it would if they were flat."""
        if len({tensor.shape for tensor in case.tensors}) != 1:
            return False
        flat = case.mapped(lambda _, tensor: replace(tensor, shape=(tensor.count,)))
        one, other = self._planner.operator.answers([case, flat])
        return one.tiling is not None and one.tiling == other.tiling
