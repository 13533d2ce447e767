"""Cases that are ready to launch, and the ways to vary one: other extents, measured sizes, other indices."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from math import prod

from kernlint.launches.cases import Case, Shape
from kernlint.launches.hosts import Answer
from kernlint.launches.model import Launch, Origin
from kernlint.launches.notation import flags
from kernlint.launches.requests import Request
from kernlint.launches.sweep import extents, resized
from kernlint.launches.values import IndexPattern, index_inputs, with_index_pattern, with_integer_ranges
from kernlint.simulator.operators.hosted import HostedOperator
from kernlint.simulator.operators.running import run_operator
from kernlint.simulator.results import Run, SimulationError, Status
from kernlint.simulator.settings import RunSettings

TRIAL_OPERATIONS = 1_500_000
"""How long a run of our own choosing may be."""

_NO_STORE_LIMIT = 1 << 62


@dataclass(frozen=True)
class Plan:
    """A whole case, and how it came about."""

    case: Case
    origin: Origin
    inferred: frozenset[str] = frozenset()
    """The outputs whose shapes come from the operator's shape inference."""
    measured: frozenset[str] = frozenset()
    """The tensors that are as large as the kernel's accesses, for want of any other word on them."""
    unsized: frozenset[str] = frozenset()
    """Those that could not even be measured."""
    is_too_long: bool = False
    """Only the start of each core's work is run."""
    notes: tuple[str, ...] = ()
    indices: IndexPattern | None = None
    """What the open indices hold in place of seeded values. Kept out of the case, it fits any extents."""
    varied_from: Case | None = None
    """The case that a sweep made this one from."""

    def with_case(self, case: Case, answer: Answer) -> Plan:
        """Another case, whose outputs are settled in the same way."""
        return replace(self, case=_with_inferred(case, answer, self.inferred), notes=())


class Planner:
    """Its methods raise `SimulationError`."""

    def __init__(self, operator: HostedOperator, request: Request, settings: RunSettings) -> None:
        self._request = request
        self.operator = operator
        self.definition = operator.definition
        self.settings = replace(settings, timed=False, timeline=False, max_operations=TRIAL_OPERATIONS)

    def launch(self, plan: Plan) -> Launch:
        return Launch(
            plan.case.name or self.flags(plan),
            plan.origin,
            self.operator.entry.file,
            case=self._filled(plan),
            unsized=plan.unsized,
            target=self.operator.chip,
            defines=self._request.defines,
            include_paths=self._request.include_paths,
            notes=plan.notes,
        )

    def flags(self, plan: Plan) -> str:
        """Those that give this very case."""
        stated = (name for name in plan.case.outputs if name not in plan.inferred | plan.unsized)
        return flags(self._filled(plan), self.definition, stated)

    def open_indices(self, plan: Plan) -> list[str]:
        """A table's ranges do not settle them: its test kit often replaces the values that it draws."""
        return index_inputs(self.definition, plan.case, even_ranged=plan.origin is Origin.CASE_TABLE)

    def _filled(self, plan: Plan) -> Case:
        case = with_index_pattern(plan.case, self.open_indices(plan), plan.indices) if plan.indices else plan.case
        return with_integer_ranges(self.definition, case)

    def run(self, plan: Plan, settings: RunSettings | None = None) -> Run:
        operator, settings = self.operator, settings or self.settings
        if plan.unsized or plan.is_too_long or settings.max_operations:
            settings = replace(settings, max_operations=TRIAL_OPERATIONS, max_stores_per_core=_NO_STORE_LIMIT)
        run = run_operator(self.launch(plan), operator.project, operator.options, settings)
        if run.status in (Status.CANCELLED, Status.NO_COMPILER):
            raise SimulationError(run.status, run.reason)
        return run

    def varied(self, plan: Plan, cases: Sequence[Case]) -> list[tuple[Plan, Answer]]:
        """Other cases, with their outputs settled as they were for `plan`."""
        answers = self.operator.host.answer(cases, infer=bool(plan.inferred))
        return [(plan.with_case(case, answer), answer) for case, answer in zip(cases, answers, strict=True)]

    def variable(self, plan: Plan) -> Plan:
        """Ready to be resized: an output that neither follows the inputs' extents nor is inferred must be measured."""
        known = {1, *(extent for group in plan.case.inputs.values() for tensor in group for extent in tensor.shape)}
        others = (name for name, group in plan.case.outputs.items() if len(group) == 1 and set(group[0].shape) - known)
        return replace(plan, measured=plan.measured | (frozenset(others) - plan.inferred))

    def remeasured(self, plan: Plan) -> Plan:
        return self.measured(replace(plan, measured=frozenset()), plan.measured, flat=True) if plan.measured else plan

    def with_valid_indices(self, plan: Plan, run: Run) -> tuple[Plan, Run]:
        """For a case that faults: the same with other values where we chose indices, if some faults then go away."""
        best = plan, run
        for pattern in IndexPattern if self.open_indices(plan) else ():
            if pattern is not plan.indices and not best[1].clean:
                other = self.remeasured(replace(plan, indices=pattern))
                again = self.run(other)
                if again.clean or (again.status is Status.OK and _places(again) < _places(best[1])):
                    best = other, again
        return best

    def scaled_down(self, plan: Plan, most_elements: int) -> Plan:
        """As near to that size as the host allows."""
        while plan.case.count > most_elements:
            steps = ({each: each // by} for each in extents(plan.case) for by in (16, 4, 2) if each >= by)
            cases = [resized(plan.case, step) for step in steps]
            accepted = [each for each, answer in self.varied(plan, cases) if answer.tiling]
            # Outer extents go first, since they seldom change the path through the kernel.
            smaller = next((each for each in accepted if each.case.count < plan.case.count), None)
            if smaller is None:
                break
            plan = replace(smaller, notes=plan.notes)
        return plan

    def probed(self, plan: Plan, names: Collection[str]) -> Run:
        """A run in which those tensors have no bounds."""
        return self.run(replace(plan, unsized=frozenset(names)))

    def measured(self, plan: Plan, names: Collection[str], flat: bool = False) -> Plan:
        """Gives each of those tensors a shape that holds what the kernel accesses."""
        if not names:
            return plan
        run = self.probed(plan, names)
        if run.kernels and not run.is_complete:
            return replace(plan, unsized=frozenset(names))
        tensors = {**plan.case.outputs, **plan.case.inputs}
        known = [group[0].shape for name, group in tensors.items() if group and name not in names]
        shapes, measured = {}, set()
        for name in names:
            if name in run.tensors and run.tensors[name].reach:
                count = run.tensors[name].reach * 8 // tensors[name][0].dtype.bits
                shape = None if flat else _part_of(known, count)
                shapes[name] = (count,) if shape is None else shape
                measured |= {name} if shape is None else set()
        return replace(plan, case=plan.case.reshaped(shapes), measured=frozenset(measured), unsized=frozenset())


def plan_from(case: Case, answer: Answer, origin: Origin, stated: Collection[str] = ()) -> Plan:
    """With the shapes that the host inferred, but for the outputs that are `stated`."""
    known = (name for name, shapes in answer.inferred.items() if all(min(shape, default=0) >= 0 for shape in shapes))
    inferred = frozenset(known) - set(stated)
    return Plan(_with_inferred(case, answer, inferred), origin, inferred)


def _places(run: Run) -> set[Hashable]:
    return {fault.identity for fault in run.faults}


def _with_inferred(case: Case, answer: Answer, names: Collection[str]) -> Case:
    outputs = dict(case.outputs)
    for name in names:
        shapes = answer.inferred.get(name, ())
        if outputs[name] and shapes and all(min(shape, default=0) >= 0 for shape in shapes):
            outputs[name] = tuple(replace(outputs[name][0], shape=shape) for shape in shapes)
    return replace(case, outputs=outputs)


def _part_of(shapes: Sequence[Shape], count: int) -> Shape | None:
    """Some consecutive dimensions of a known shape that hold `count` elements, the most first."""
    parts = (
        shape[start:end] for shape in shapes for start in range(len(shape)) for end in range(len(shape), start, -1)
    )
    return next((part for part in chain(parts, [(1,)]) if prod(part) == count), None)
