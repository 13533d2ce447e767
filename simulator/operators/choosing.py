"""Chooses the chip and the cases on which to run an operator."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from kernlint.analyzer.options import Options
from kernlint.analyzer.project import Project
from kernlint.analyzer.source import SourceError
from kernlint.launches.case_tables import table_cases, table_files
from kernlint.launches.cases import Case
from kernlint.launches.model import Origin
from kernlint.launches.notation import read_case
from kernlint.launches.operator_chips import operator_chips
from kernlint.launches.operators import Operator
from kernlint.launches.requests import Request
from kernlint.simulator.operators.completing import complete
from kernlint.simulator.operators.host_tests import tested_cases
from kernlint.simulator.operators.hosted import HostedOperator
from kernlint.simulator.operators.own_cases import distinct_plans, own_plans
from kernlint.simulator.operators.planning import Plan, Planner
from kernlint.simulator.results import SimulationError, Status
from kernlint.simulator.settings import RunSettings


@dataclass(frozen=True)
class Choice:
    """Cases for one chip."""

    planner: Planner
    plans: list[Plan]
    source: str
    """Where they come from, as a phrase."""
    reference: str = ""
    notes: tuple[str, ...] = ()
    examples: Sequence[Plan] = ()
    """The operator's own case for each tiling key and type, however large."""


class NotInKernel(SimulationError):
    """The file is not part of the operator on any of its chips."""


def choose(
    operator: Operator,
    request: Request,
    project: Project,
    options: Options,
    settings: RunSettings,
    *,
    file: Path | None = None,
    name: str | None = None,
    tries_shapes: bool = True,
) -> Choice:
    """On the first of the operator's chips on which it runs, and on which `file` is part of it.

    `name` picks one of the project's own cases. Raises `SimulationError` and `LaunchError`.
    """
    options = options.extended(request.defines, request.include_paths)
    chips, notes = operator_chips(operator, file, project, request.target or options.target)
    failures: list[SimulationError] = []
    for chip in chips:
        try:
            hosted = HostedOperator.of(operator, chip, project, options, settings)
            if file is not None and file not in hosted.files:
                continue
            choice = _cases(Planner(hosted, request, settings), request, name, tries_shapes)
            if (
                choice.plans
                and chip is not chips[-1]
                and not (run := choice.planner.run(choice.plans[0])).status.has_run
            ):
                raise SimulationError(run.status, run.reason, run.stderr)
        except SimulationError as error:
            if error.status in (Status.CANCELLED, Status.NO_COMPILER):
                raise
            failures.append(error)
            notes += [f"it does not run for {chip.name}: {error}"]
        else:
            return replace(choice, notes=(*notes, *filter(None, [chip.caveat]), *hosted.host.notes, *choice.notes))
    raise failures[0] if failures else NotInKernel(Status.BUILD_ERROR, "the operator's kernel does not include it")


def _cases(planner: Planner, request: Request, name: str | None, tries_shapes: bool) -> Choice:
    if request.names_a_case:
        given = replace(read_case(planner.definition, request.inputs, request.attributes), name=request.name)
        source = "the configuration" if request.origin is Origin.CONFIGURATION else "the command line"
        return Choice(planner, [complete(planner, given, request.origin)], source, request.reference)
    notes: list[str] = []
    for origin, source, cases in _own_cases(planner, notes):
        distinct = distinct_plans(planner, [case for case in cases if name in (None, case.name)], origin)
        if plans := own_plans(planner, distinct, name is not None):
            source = f"{len(plans)} of the {len(cases)} in {source}"
            return Choice(planner, plans, source, request.reference, tuple(notes), distinct)
    plans = [complete(planner, Case(), Origin.TRIED)] if tries_shapes and name is None else []
    return Choice(planner, plans, "a small one that its host accepts", request.reference, tuple(notes))


def _own_cases(planner: Planner, notes: list[str]) -> Iterator[tuple[Origin, str, list[Case]]]:
    hosted = planner.operator
    cases, files = [], table_files(hosted.operator.folder)
    for path in files:
        try:
            read, unread = table_cases(path, hosted.project, planner.definition)
        except SourceError as error:
            notes.append(f"{path.name} is left out: {error}")
        else:
            cases += read
            notes += [f"rows of {path.name} that do not fit the definition are left out: {unread}"] * bool(unread)
    yield Origin.CASE_TABLE, " and ".join(dict.fromkeys(path.name for path in files)), cases
    yield Origin.TILING_TEST, "its tiling tests", tested_cases(hosted.host)
