"""Runs an operator on many shapes and on every declared type, and shrinks each fault to its smallest case."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace

from kernlint.launches.cases import Case
from kernlint.launches.hosts import Answer, Tiling
from kernlint.launches.signatures import covering_signatures, signatures, with_signature
from kernlint.launches.sweep import CaseKind, smaller_cases, sweep_cases
from kernlint.simulator.operators.causes import Cause, causes
from kernlint.simulator.operators.planning import Plan, Planner
from kernlint.simulator.operators.trials import Runner, Trial, TrialOutcome
from kernlint.simulator.operators.validity import Validity
from kernlint.simulator.results import Fault, FaultKind

_ELEMENTS_HELD = 1 << 24
"""Before the reference is asked about the runs so far, and their buffers are dropped."""
_MOST_SHRUNK = 6
_RUNS_A_SHRINK = 24
_RUNS_A_ROUND = 8


@dataclass
class SweepFault:
    cause: Cause
    """With the related faults of every case."""
    trial: Trial
    """The smallest case that shows it."""
    cases: int = 0
    """How many of the sweep's cases do."""


@dataclass(frozen=True)
class Sweep:
    trials: list[tuple[CaseKind, Trial]]
    faults: list[SweepFault]
    doubtful: list[SweepFault]
    """Those that only cases that may be invalid show."""


def sweep(runner: Runner, bases: Sequence[Plan], notify: Callable[[str], None]) -> Sweep:
    notify("asking the host for its boundaries")
    planned = {plan.case.key: (kind, plan, answer) for kind, plan, answer in swept_plans(runner.planner, bases)}
    kinds = [kind for kind, _, _ in planned.values()]
    trials = _run_all(runner, [(plan, answer) for _, plan, answer in planned.values()], notify)
    validity = Validity(runner.planner, trials)
    trials = [validity.judged(trial) for trial in trials]
    faults = _gathered([trial for trial in trials if trial.outcome is TrialOutcome.FAULT])
    for number, found in enumerate(faults[:_MOST_SHRUNK], 1):
        notify(f"shrinking fault {number} of {len(faults)}")
        found.cause.fault, found.trial = _shrunk(runner, validity, found.cause.fault, found.trial)
    known = {fault.identity for trial in trials for fault in trial.faults}
    doubtful = _gathered([trial for trial in trials if trial.outcome is TrialOutcome.DOUBTFUL], known)
    return Sweep(list(zip(kinds, trials, strict=True)), faults, doubtful)


def _gathered(trials: Sequence[Trial], known: Collection[Hashable] = ()) -> list[SweepFault]:
    """One for each cause, in the order of their kinds."""
    gathered: dict[Hashable, SweepFault] = {}
    owners: dict[Hashable, SweepFault] = {}
    for trial in sorted(trials, key=lambda trial: _size(trial.plan.case)):
        shown = {}
        for cause in causes(trial.run.faults):
            key = _sweep_identity(cause.fault)
            if cause.fault.identity in known:
                continue
            if key not in owners:
                gathered[key] = owners[key] = SweepFault(Cause(cause.fault), trial)
            found = shown[id(owners[key])] = owners[key]
            for fault in (cause.fault, *cause.related):
                if all(fault.identity != each.identity for each in (found.cause.fault, *found.cause.related)):
                    found.cause.related.append(fault)
                # Which of several like lines comes first depends on the case.
                if fault.kind is cause.fault.kind:
                    owners.setdefault(_sweep_identity(fault), found)
        for found in shown.values():
            found.cases += 1
    return sorted(gathered.values(), key=lambda found: list(FaultKind).index(found.cause.fault.kind))


def swept_plans(
    planner: Planner, bases: Sequence[Plan], *, thorough: bool = True
) -> Iterator[tuple[CaseKind, Plan, Answer]]:
    """Every kind of shape from the first base; a few of each from the others, and for each further type."""
    bases = [replace(base, varied_from=base.case) for base in bases]
    definition, first = planner.definition, bases[0]
    rows = [next(iter(signatures(definition, base.case)), 0) for base in bases]
    others = (row for row in covering_signatures(definition, rows[0]) if row not in rows)
    retyped = (replace(first, case=replace(with_signature(definition, first.case, row), name="")) for row in others)
    for number, base in enumerate(map(planner.variable, (*bases, *retyped))):

        def tilings(cases: Sequence[Case], base: Plan = base) -> list[Tiling | None]:
            return [answer.tiling for _, answer in planner.varied(base, cases)]

        chip = replace(planner.operator.chip, cores=planner.operator.host.cores)
        made = sweep_cases(base.case, chip, tilings, thorough=thorough and number == 0)
        for (kind, _), (plan, answer) in zip(made, planner.varied(base, [case for _, case in made]), strict=True):
            yield (
                kind,
                replace(plan, measured=frozenset()) if kind is CaseKind.BASE and number < len(bases) else plan,
                answer,
            )


def _run_all(runner: Runner, cases: Sequence[tuple[Plan, Answer]], notify: Callable[[str], None]) -> list[Trial]:
    done: list[Trial] = []
    waiting: list[Trial] = []
    planner = runner.planner
    for number, (plan, answer) in enumerate(cases, 1):
        notify(f"case {number} of {len(cases)}")
        # The framework does not launch a kernel on no cores, which is how many hosts decline an empty tensor.
        if answer.tiling and not answer.tiling.cores and _size(plan.case)[0]:
            answer = replace(answer, tiling=None, reason="asks for no core")
        if answer.tiling:
            trial = runner.run(planner.remeasured(plan), planner.settings)
            waiting.append(replace(trial, plan=replace(trial.plan, measured=plan.measured)))
        else:
            waiting.append(runner.refused(plan, answer))
        if number == len(cases) or sum(trial.plan.case.count for trial in waiting) > _ELEMENTS_HELD:
            done += runner.compared(waiting)
            waiting = []
    return done


def _shrunk(runner: Runner, validity: Validity, fault: Fault, trial: Trial) -> tuple[Fault, Trial]:
    tried: set[Hashable] = set()
    while len(tried) < _RUNS_A_SHRINK:
        smaller = [case for case in smaller_cases(trial.plan.case) if case.key not in tried]
        varied = zip(smaller, runner.planner.varied(trial.plan, smaller) if smaller else (), strict=True)
        valid = ((case, pair) for case, pair in varied if not validity.doubt(pair[0]))
        batch = [(case, pair) for case, pair in valid if pair[1].tiling or pair[1].failed][:_RUNS_A_ROUND]
        if not batch:
            break
        tried.update(case.key for case, _ in batch)
        trials = _run_all(runner, [pair for _, pair in batch], lambda _: None)
        same = ((each, other) for other in trials for each in other.faults if each.identity == fault.identity)
        fault, trial = next((pair for pair in same if pair[1].outcome is TrialOutcome.FAULT), (fault, trial))
    return fault, trial


def _sweep_identity(fault: Fault) -> Hashable:
    """The size of the case decides which of a kernel's buffers is the first that does not fit."""
    return (fault.kind, fault.path) if fault.kind is FaultKind.UB_OVERFLOW else fault.identity


def _size(case: Case) -> tuple[bool, int, int]:
    """An empty case comes last, as the least likely call."""
    is_empty = any(tensor.count == 0 for tensor in case.tensors)
    return is_empty, case.count, sum(len(tensor.shape) for tensor in case.tensors)
