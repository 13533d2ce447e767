"""Picks a few of an operator's own cases: they are many, and most are too large to simulate."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from kernlint.launches.cases import Case
from kernlint.launches.hosts import Answer
from kernlint.launches.model import Origin
from kernlint.launches.search import Search
from kernlint.launches.signatures import signatures
from kernlint.simulator.operators.completing import settled
from kernlint.simulator.operators.planning import Plan, Planner, plan_from

_MOST_PLANS = 3
_MOST_ASKED = 120
_MOST_ELEMENTS = 1 << 21
_TOO_FEW_ELEMENTS = 256


def distinct_plans(planner: Planner, cases: Sequence[Case], origin: Origin) -> list[Plan]:
    """One for each tiling key and type that the host accepts, the small ones first."""
    host, definition = planner.operator.host, planner.definition
    declared = sorted((case for case in cases if signatures(definition, case)), key=_preference)[:_MOST_ASKED]
    whole = [Search(host, case).plainest() for case in declared]
    answers = zip(whole, host.answer(whole), host.answer(whole, infer=False), strict=True) if whole else ()
    chosen: dict[object, Plan] = {}
    for case, inferring, plain in answers:
        plan, tiling = _plan(case, inferring, origin), inferring.tiling or plain.tiling
        if tiling and (plan.inferred or plain.tiling):
            chosen.setdefault((tiling.key, case.tensors[0].dtype), plan)
    return list(chosen.values())


def own_plans(planner: Planner, plans: Sequence[Plan], as_they_are: bool) -> list[Plan]:
    """The first few that are small. If all are large, one of them is scaled down."""
    if not as_they_are:
        plans = [plan for plan in plans if plan.case.count <= _MOST_ELEMENTS] or [
            _scaled(planner, p) for p in plans[:1]
        ]
    runnable = (plan for plan in plans[:_MOST_PLANS] if as_they_are or plan.case.count <= _MOST_ELEMENTS)
    return [settled(planner, _with_better_outputs(planner, plan)) for plan in runnable]


def _with_better_outputs(planner: Planner, plan: Plan) -> Plan:
    """The test kit takes shapes from the reference, so some tables state wrong ones and never notice."""
    if plan.inferred or plan.origin is not Origin.CASE_TABLE:
        return plan
    (answer,) = planner.operator.host.answer([plan.case])
    inferred = plan_from(plan.case, answer, plan.origin)
    differs = answer.tiling is not None and inferred.case.key != plan.case.key

    def is_clean(each: Plan) -> bool:
        return planner.with_valid_indices(each, planner.run(each))[1].clean

    return inferred if differs and not is_clean(plan) and is_clean(inferred) else plan


def _preference(case: Case) -> tuple[bool, int]:
    return not _TOO_FEW_ELEMENTS <= case.count <= _MOST_ELEMENTS or 0 in (
        each.count for each in case.tensors
    ), case.count


def _plan(case: Case, answer: Answer, origin: Origin) -> Plan:
    """A table's output shapes come first. A tiling test's often mean nothing, so the inference beats them."""
    if answer.tiling is None:
        return Plan(case, origin)
    inferred = plan_from(case, answer, origin)
    return inferred if origin is Origin.TILING_TEST or inferred.case.key == case.key else Plan(case, origin)


def _scaled(planner: Planner, plan: Plan) -> Plan:
    smaller = planner.scaled_down(planner.variable(plan), _MOST_ELEMENTS // 4)
    if smaller.case.count > _MOST_ELEMENTS:
        return plan
    smaller = planner.remeasured(smaller)
    return replace(smaller, case=replace(smaller.case, name=f"{plan.case.name}, scaled down"))
