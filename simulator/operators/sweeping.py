"""Runs an operator on many shapes and on every declared type, and shrinks each fault to its smallest case."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace

from kernlint.launches.cases import Case
from kernlint.launches.hosts import Answer, Tiling
from kernlint.launches.signatures import covering_signatures, signatures, with_signature
from kernlint.launches.sweep import Kind, smaller_cases, sweep_cases
from kernlint.simulator.operators.planning import Plan, Planner
from kernlint.simulator.operators.trials import Outcome, Runner, Trial
from kernlint.simulator.results import Fault

_ELEMENTS_HELD = 1 << 24
"""Before the reference is asked about the runs so far, and their buffers are dropped."""
_MOST_SHRUNK = 6
_RUNS_A_SHRINK = 24
_RUNS_A_ROUND = 8


@dataclass(frozen=True)
class SweepFault:
    fault: Fault
    plan: Plan
    """The smallest case that shows it."""
    cases: int
    """How many of the sweep's cases do."""


@dataclass(frozen=True)
class Sweep:
    trials: list[tuple[Kind, Trial]]
    faults: list[SweepFault]


def sweep(runner: Runner, bases: Sequence[Plan], notify: Callable[[str], None]) -> Sweep:
    notify("asking the host for its boundaries")
    planned = {plan.case.key: (kind, plan, answer) for kind, plan, answer in swept_plans(runner.planner, bases)}
    kinds = [kind for kind, _, _ in planned.values()]
    trials = _run_all(runner, [(plan, answer) for _, plan, answer in planned.values()], notify)
    showing: dict[Hashable, list[tuple[Fault, Trial]]] = {}
    for trial in trials:
        for fault in {_identity(fault): fault for fault in reversed(trial.faults)}.values():
            showing.setdefault(_identity(fault), []).append((fault, trial))
    faults = []
    for number, pairs in enumerate(showing.values(), 1):
        fault, trial = min(pairs, key=lambda pair: _size(pair[1].plan.case))
        if number <= _MOST_SHRUNK:
            notify(f"shrinking fault {number} of {len(showing)}")
            fault, trial = _shrunk(runner, fault, trial)
        faults.append(SweepFault(fault, trial.plan, len(pairs)))
    return Sweep(list(zip(kinds, trials, strict=True)), faults)


def swept_plans(
    planner: Planner, bases: Sequence[Plan], *, thorough: bool = True
) -> Iterator[tuple[Kind, Plan, Answer]]:
    """Every kind of shape from the first base; a few of each from the others, and for each further type."""
    definition, first = planner.definition, bases[0]
    rows = [next(iter(signatures(definition, base.case)), 0) for base in bases]
    others = (row for row in covering_signatures(definition, rows[0]) if row not in rows)
    retyped = (replace(first, case=replace(with_signature(definition, first.case, row), name="")) for row in others)
    for number, base in enumerate(map(planner.variable, (*bases, *retyped))):

        def tilings(cases: Sequence[Case], base: Plan = base) -> list[Tiling | None]:
            return [answer.tiling for _, answer in planner.varied(base, cases)]

        made = sweep_cases(base.case, planner.operator.chip, tilings, thorough=thorough and number == 0)
        for (kind, _), (plan, answer) in zip(made, planner.varied(base, [case for _, case in made]), strict=True):
            yield (
                kind,
                replace(plan, measured=frozenset()) if kind is Kind.BASE and number < len(bases) else plan,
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


def _shrunk(runner: Runner, fault: Fault, trial: Trial) -> tuple[Fault, Trial]:
    tried: set[Hashable] = set()
    while len(tried) < _RUNS_A_SHRINK:
        smaller = [case for case in smaller_cases(trial.plan.case) if case.key not in tried]
        varied = zip(smaller, runner.planner.varied(trial.plan, smaller) if smaller else (), strict=True)
        batch = [(case, pair) for case, pair in varied if pair[1].tiling or pair[1].failed][:_RUNS_A_ROUND]
        if not batch:
            break
        tried.update(case.key for case, _ in batch)
        trials = _run_all(runner, [pair for _, pair in batch], lambda _: None)
        same = ((each, other) for other in trials for each in other.faults if _identity(each) == _identity(fault))
        fault, trial = next((pair for pair in same if pair[1].outcome is Outcome.FAULT), (fault, trial))
    return fault, trial


def _identity(fault: Fault) -> Hashable:
    return fault.kind, fault.path, fault.line


def _size(case: Case) -> tuple[bool, int, int]:
    """An empty case comes last: frameworks often skip the launch for one."""
    is_empty = any(tensor.count == 0 for tensor in case.tensors)
    return is_empty, case.count, sum(len(tensor.shape) for tensor in case.tensors)
