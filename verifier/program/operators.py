"""The launches that an operator's own host code gives the verifier."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

from kernlint.analyzer.cpp.includes import includers
from kernlint.launches.cases import AttributeValue
from kernlint.launches.declared import requests_for
from kernlint.launches.dtypes import DType
from kernlint.launches.hosts import Answer
from kernlint.launches.model import Launch, Origin
from kernlint.launches.notation import flags
from kernlint.launches.operators import Operator
from kernlint.launches.sweep import CaseKind, cases_of_length, grown_cases, scattered_cases, short_row_cases
from kernlint.launches.values import other_attribute_values, with_plain_floats
from kernlint.simulator.operators.choosing import Choice, NotInKernel, choose
from kernlint.simulator.operators.planning import Plan, Planner
from kernlint.simulator.operators.sweeping import swept_plans
from kernlint.simulator.results import Run, SimulationError, Status
from kernlint.verifier.change import Change
from kernlint.verifier.claims import CountedLoop
from kernlint.verifier.evidence import TimedCase
from kernlint.verifier.lines import Lines
from kernlint.verifier.program.reaching.cases import CaseSearch

_MOST_BORROWED_OPERATORS = 2
_MOST_KEYS = 12
_MOST_BASES = 24
_SCATTERED = 64
"""Shapes from each base that the host is asked about."""
_MOST_SHAPES = {False: 12, True: 80}
"""For a fixer's rewrite, and for a hand edit."""
_SHAPES_A_BUILD = 3
_MOST_ATTRIBUTE_CASES = {False: 2, True: 30}
_VALUES_AN_ATTRIBUTE = {False: 1, True: 5}


class OperatorLaunches:
    """Chooses cases with the original's host code. Each version then tiles them with its own."""

    def __init__(self, change: Change) -> None:
        self._change = change
        self._choices: dict[tuple[Operator, str, str], Choice] = {}
        self._plans: dict[tuple[Path, str], tuple[Choice, Plan]] = {}
        self._by_key: dict[Planner, dict[int, list[Plan]]] = {}
        self.obstacles: list[str] = []
        self.too_long: list[Launch] = []
        """Of the operators that have no other."""
        self.is_cacheable = True

    @property
    def notes(self) -> list[str]:
        return [note for choice in self._choices.values() for note in choice.notes]

    def of(self, path: Path) -> list[Launch]:
        """The launches of the file's operator, or else of a few operators that include it. Raises `LaunchError`."""
        project, options = self._change.before, self._change.options
        own = Operator.at(path)
        launches = self._of_operator(own, path) if own else []
        if launches or path.suffix == ".cpp" or "op_kernel" not in path.parts:
            return launches
        users = dict.fromkeys(filter(None, map(Operator.at, includers(project, path, options.include_paths))))
        borrowed = islice((user for user in users if user != own), _MOST_BORROWED_OPERATORS)
        return [launch for user in borrowed for launch in self._of_operator(user, path)]

    def by_key(self) -> Iterator[Iterator[Launch]]:
        """For each tiling key that some case leads to, launches of many proportions that share one build."""
        for choice in list(self._choices.values()):
            for plans in islice(self._scattered(choice).values(), _MOST_KEYS):
                yield (self._launch(choice, plan) for plan in plans)

    def searches(self, lines: Lines, loops: Sequence[CountedLoop]) -> Iterator[CaseSearch]:
        """For cases that reach some lines. A shape that the user gave is not varied."""
        chosen = (choice for choice in list(self._choices.values()) if not choice.plans[0].origin.is_stated)
        return (CaseSearch(choice, lines, loops) for choice in chosen if lines.path in choice.planner.operator.files)

    def found_by(self, search: CaseSearch) -> Iterator[Iterator[Launch]]:
        """For each build that may reach its lines, launches that share it."""
        return ((self._launch(search.choice, plan) for plan in plans) for plans in search.builds())

    def with_valid_indices(self, launch: Launch, run: Run) -> Launch | None:
        """For a launch that faults: the same with other values where we chose indices, if it then does not."""
        choice, plan = self._plans[launch.source, launch.name]
        other, again = choice.planner.with_valid_indices(replace(plan, origin=choice.plans[0].origin), run)
        return self._launch(choice, other) if again.clean else None

    def with_plain_floats(self, launch: Launch) -> Iterator[Launch]:
        """Without the odd values that the operator's own table or test gives its inputs, if it gives any."""
        if launch.case is not None and not launch.origin.is_stated:
            choice, plan = self._plans[launch.source, launch.name]
            if (case := with_plain_floats(plan.case)).key != plan.case.key:
                yield self._launch(choice, replace(plan, case=replace(case, name="")))

    def alike(self, launch: Launch) -> Iterator[Launch]:
        """Launches of many proportions with the same tiling key."""
        if launch.case is not None:
            choice, plan = self._plans[launch.source, launch.name]
            (answer,) = choice.planner.operator.answers([plan.case])
            if answer.tiling is None or launch.origin.is_stated:
                return
            key, planner = answer.tiling.key, choice.planner
            # A case that a search found may be the only one of its kind.
            plans = self._scattered(choice).get(key, []) if plan in choice.plans else []
            own = () if plans else planner.varied(planner.variable(plan), scattered_cases(plan.case, _SCATTERED))
            plans = plans or [each for each, tiled in own if tiled.tiling and tiled.tiling.key == key]
            yield from (self._launch(choice, each) for each in plans)

    def _scattered(self, choice: Choice) -> dict[int, list[Plan]]:
        """By tiling key. A shape that the user gave is not varied."""
        planner = choice.planner
        if planner not in self._by_key and not choice.plans[0].origin.is_stated:
            bases = map(planner.variable, [*choice.plans, *choice.examples][:_MOST_BASES])
            found = [pair for base in bases for pair in planner.varied(base, scattered_cases(base.case, _SCATTERED))]
            swept = swept_plans(planner, choice.plans)
            found += ((plan, answer) for kind, plan, answer in swept if kind not in (CaseKind.EMPTY, CaseKind.TINY))
            by_key = self._by_key[planner] = {}
            for plan, answer in found:
                plans = by_key.setdefault(answer.tiling.key, []) if answer.tiling else []
                if not plans or _types(plan) == _types(plans[0]):
                    plans.append(plan)
        return self._by_key.get(planner, {})

    def longer(self, launch: Launch, *, any_key: bool = False) -> Iterator[Launch]:
        """Ever larger cases, as a rule with the same tiling key. A shape that the user gave is not enlarged."""
        if launch.case is None or launch.origin.is_stated:
            return
        choice, plan = self._plans[launch.source, launch.name]
        planner = choice.planner
        (original,) = planner.operator.answers([plan.case])
        for other, answer in planner.varied(planner.variable(plan), grown_cases(plan.case)):
            if answer.tiling and original.tiling and (any_key or answer.tiling.key == original.tiling.key):
                yield self._launch(choice, other)

    def with_short_rows(self, launch: Launch) -> Iterator[Launch]:
        """Under any tiling key. A shape that the user gave is not changed."""
        if launch.case is not None and not launch.origin.is_stated:
            choice, plan = self._plans[launch.source, launch.name]
            varied = choice.planner.varied(choice.planner.variable(plan), short_row_cases(plan.case))
            yield from (self._launch(choice, other) for other, answer in varied if answer.tiling)

    def with_narrower_floats(self, launch: Launch) -> Iterator[Launch]:
        """The same shapes, for each such type of the first input. A type that the user gave is not changed."""
        if launch.case is None or launch.origin.is_stated:
            return
        choice, plan = self._plans[launch.source, launch.name]
        for kind, other, answer in swept_plans(choice.planner, [plan], thorough=False):
            old, new = _types(plan)[0], _types(other)[0]
            if kind is CaseKind.BASE and answer.tiling and new.bits < old.bits and not new.is_integer:
                yield self._launch(choice, other)

    def swept(self, launch: Launch, *, thorough: bool) -> Iterator[Launch]:
        """Other shapes and types. The shapes of a choice's first case stand for all of its cases."""
        choice, plan = self._plans[launch.source, launch.name]
        swept = swept_plans(choice.planner, [plan], thorough=thorough)
        accepted = [(each, answer) for _, each, answer in swept if answer.tiling and each.case.key != plan.case.key]
        if thorough:
            chosen = _every_build_first(accepted)
        else:
            # Each further type is two more builds, so a fixer's rewrite gets one such type.
            types = list(dict.fromkeys(each.case.tensors[0].dtype for each, _ in accepted))[:2]
            chosen = [each for each, _ in accepted if each.case.tensors[0].dtype in types]
        yield from (self._launch(choice, each) for each in chosen[: _MOST_SHAPES[thorough]])

    def timed_case(self, launch: Launch) -> TimedCase | None:
        if launch.case is None:
            return None
        planner = self._plans[launch.source, launch.name][0].planner
        # With the outputs, whose types the inputs may leave open.
        words = "" if launch.origin.is_stated else flags(launch.case, planner.definition, launch.case.outputs)
        return TimedCase(str(launch.source), planner.operator.chip.name, launch.name, words)

    def resized(self, launch: Launch, lengths: Callable[[int], Iterable[int]]) -> Iterator[Launch]:
        """The sweep in every type, and for each size of element some `lengths` of a row and numbers of rows."""
        choice, plan = self._plans[launch.source, launch.name]
        planner, sizes = choice.planner, set[int]()
        for kind, base, answer in swept_plans(planner, [plan], thorough=False):
            found = [(base, answer)]
            if kind is CaseKind.BASE and (size := max(1, base.case.tensors[0].dtype.bits // 8)) not in sizes:
                sizes.add(size)
                found += planner.varied(base, cases_of_length(base.case, lengths(size)))
            yield from (self._launch(choice, each) for each, tiled in found if tiled.tiling)

    def attributes(self, launch: Launch) -> dict[str, AttributeValue]:
        """Those of a launch's case, with the defaults."""
        choice, plan = self._plans[launch.source, launch.name]
        defaults = {
            each.name: each.default for each in choice.planner.definition.attributes if each.default is not None
        }
        return {**defaults, **plan.case.attributes}

    def with_other_attributes(self, launch: Launch, *, thorough: bool) -> Iterator[Launch]:
        """One attribute at a time, at values that the host accepts. Only `thorough` pays for another key's build."""
        choice, plan = self._plans[launch.source, launch.name]
        planner, chosen = choice.planner, list[Plan]()
        (given,) = planner.operator.answers([plan.case])
        for name, value in self.attributes(launch).items():
            others = other_attribute_values(value, planner.operator.words)
            cases = [replace(plan.case.with_attribute(name, each), name="") for each in others]
            by_tiling = {given.tiling: plan}
            for other, answer in planner.varied(planner.variable(plan), cases) if cases else ():
                if answer.tiling and given.tiling and (thorough or answer.tiling.key == given.tiling.key):
                    by_tiling.setdefault(answer.tiling, other)
            chosen += list(by_tiling.values())[1 : 1 + _VALUES_AN_ATTRIBUTE[thorough]]
        yield from (self._launch(choice, each) for each in chosen[: _MOST_ATTRIBUTE_CASES[thorough]])

    def _of_operator(self, operator: Operator, path: Path) -> list[Launch]:
        project, options = self._change.before, self._change.options
        settings = self._change.run_settings
        launches = []
        for request in requests_for(operator, project, options):
            try:
                choice = choose(operator, request, project, options, settings, file=path)
            except NotInKernel:
                continue
            except SimulationError as error:
                self.obstacles.append(f"{operator.folder.name} cannot be run through its host: {error}")
                self.is_cacheable &= error.status in (Status.REJECTED, Status.NOT_SIMULATED, Status.UNKNOWN_API)
                continue
            if plans := [plan for plan in choice.plans if not plan.is_too_long and not plan.unsized]:
                choice = replace(choice, plans=plans)
                self._choices[operator, choice.planner.operator.chip.name, request.name] = choice
                launches += [self._launch(choice, plan, is_derived=False) for plan in plans]
            else:
                self.obstacles.append(f"every case that {operator.folder.name} accepts is too long to simulate")
                self.too_long += (choice.planner.launch(plan) for plan in choice.plans if plan.is_too_long)
        return launches

    def _launch(self, choice: Choice, plan: Plan, is_derived: bool = True) -> Launch:
        if is_derived:
            plan = replace(choice.planner.remeasured(plan), origin=Origin.TRIED, measured=plan.measured)
        launch = replace(choice.planner.launch(plan), reference=choice.reference)
        self._plans[launch.source, launch.name] = choice, plan
        return launch


def _types(plan: Plan) -> tuple[DType, ...]:
    return tuple(tensor.dtype for tensor in plan.case.tensors)


def _every_build_first(cases: list[tuple[Plan, Answer]]) -> list[Plan]:
    """A few cases of each combination of types and tiling key, and then the rest."""
    seen: Counter[object] = Counter()
    first: list[Plan] = []
    rest: list[Plan] = []
    for plan, answer in cases:
        build = (answer.tiling and answer.tiling.key, _types(plan))
        seen[build] += 1
        (first if seen[build] <= _SHAPES_A_BUILD else rest).append(plan)
    return first + rest
