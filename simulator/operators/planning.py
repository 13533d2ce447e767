"""Turns part of a case into one that can be launched, with the host's help and, where it is silent, the kernel's."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, islice
from math import prod

from kernlint.launches.cases import Case, Shape
from kernlint.launches.hosts import Answer, Presence
from kernlint.launches.model import Launch, LaunchError, Origin
from kernlint.launches.notation import flags, tensor_text
from kernlint.launches.requests import Request
from kernlint.launches.search import Search
from kernlint.launches.signatures import describe, signatures
from kernlint.launches.sweep import extents, resized
from kernlint.launches.values import index_inputs, other_index_values, with_integer_ranges
from kernlint.simulator.operators.hosted import HostedOperator
from kernlint.simulator.results import FaultKind, Run, SimulationError, Status
from kernlint.simulator.run import run_launch
from kernlint.simulator.settings import RunSettings

TRIAL_OPERATIONS = 1_500_000
"""How long a run of our own choosing may be."""

_MOST_TRIALS = 10
_MOST_NEIGHBOURS = 8
_MOST_FAILED_BUILDS = 2
_MOST_WORDS = 40
_NO_STORE_LIMIT = 1 << 62
_WORD = re.compile(rb'"(\w{1,20})"')
_SIZE_FAULTS = (FaultKind.UNWRITTEN_OUTPUT, FaultKind.OUT_OF_BOUNDS)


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


class Planner:
    """Its methods raise `SimulationError` for an operator that cannot run, and `LaunchError` for a bad request."""

    def __init__(self, operator: HostedOperator, request: Request, settings: RunSettings) -> None:
        self._request = request
        self.operator = operator
        self.definition = operator.definition
        self.settings = replace(settings, timed=False, timeline=False, max_operations=TRIAL_OPERATIONS)

    def launch(self, plan: Plan) -> Launch:
        case = with_integer_ranges(self.definition, plan.case)
        return Launch(
            plan.case.name or self.flags(plan),
            plan.origin,
            self.operator.entry.file,
            case=case,
            unsized=plan.unsized,
            target=self.operator.chip,
            defines=self._request.defines,
            include_paths=self._request.include_paths,
            notes=plan.notes,
        )

    def flags(self, plan: Plan) -> str:
        """Those that give this very case."""
        stated = (name for name in plan.case.outputs if name not in plan.inferred | plan.unsized)
        return flags(with_integer_ranges(self.definition, plan.case), self.definition, stated)

    def run(self, plan: Plan, settings: RunSettings | None = None) -> Run:
        operator = self.operator
        run = run_launch(self.launch(plan), operator.project, operator.options, settings or self.settings)
        if run.status in (Status.CANCELLED, Status.NO_COMPILER):
            raise SimulationError(run.status, run.reason)
        return run

    def complete(self, given: Case, origin: Origin) -> Plan:
        """Of the cases that the host accepts, the first that runs cleanly; failing that, the likeliest."""
        self._check_types(given)
        if self._is_whole(given):
            return self._as_given(given, origin)
        trials: list[tuple[Plan, Run]] = []
        search = Search(self.operator.host, given, self._words)
        for case, answer in self._candidates(search, given):
            trials.append(self._trial(self.plan(case, answer, given, origin), answer, given))
            failed_builds = {run.reason for _, run in trials if not run.status.has_run}
            if trials[-1][1].clean or len(failed_builds) >= _MOST_FAILED_BUILDS:
                break
        if not trials:
            raise self._rejection(search)
        return min(trials, key=lambda trial: (not trial[1].clean, not trial[1].status.has_run, not trial[1].kernels))[0]

    def varied(self, plan: Plan, cases: Sequence[Case]) -> list[tuple[Plan, Answer]]:
        """Other cases, with their outputs settled as they were for `plan`."""
        answers = self.operator.host.answer(cases, infer=bool(plan.inferred))
        settled = (_with_inferred(case, answer, plan.inferred) for case, answer in zip(cases, answers, strict=True))
        return [(replace(plan, case=case, notes=()), answer) for case, answer in zip(settled, answers, strict=True)]

    def variable(self, plan: Plan) -> Plan:
        """Ready to be resized: an output that neither follows the inputs' extents nor is inferred must be measured."""
        known = {1, *(extent for group in plan.case.inputs.values() for tensor in group for extent in tensor.shape)}
        others = (name for name, group in plan.case.outputs.items() if len(group) == 1 and set(group[0].shape) - known)
        return replace(plan, measured=plan.measured | (frozenset(others) - plan.inferred))

    def settled(self, plan: Plan) -> Plan:
        """One of the project's own cases, mended if it faults only on what the project did not mean by it."""
        is_loose = plan.origin is Origin.TILING_TEST
        if not is_loose and not index_inputs(self.definition, plan.case):
            return plan
        run = self.run(plan)
        if run.clean or not run.status.has_run:
            return plan
        # A tiling test has no reason to get the shapes right that the host does not read.
        other = self._trial(plan, self.operator.answers([plan.case])[0], plan.case if not is_loose else Case())
        return other[0] if other[1].clean else plan

    def remeasured(self, plan: Plan) -> Plan:
        return self._measure(replace(plan, measured=frozenset()), plan.measured, flat=True) if plan.measured else plan

    def with_valid_indices(self, plan: Plan) -> tuple[Plan, Run] | None:
        """For a case that faults: the same with other values where we chose indices, if it then does not."""
        for case in other_index_values(self.definition, plan.case):
            other = self.remeasured(replace(plan, case=case))
            if (run := self.run(other)).clean:
                return other, run
        return None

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

    def _check_types(self, given: Case) -> None:
        rows = signatures(self.definition)
        if not rows:
            raise SimulationError(Status.NOT_SIMULATED, f"{self.definition.name} declares no type that is simulated")
        if not signatures(self.definition, given):
            declared = list(dict.fromkeys(describe(self.definition, row) for row in rows))
            listed = "; ".join(declared[:6]) + "; and more" * (len(declared) > 6)
            raise LaunchError(f"{self.definition.name} does not declare these types and formats; it has {listed}")

    def _is_whole(self, given: Case) -> bool:
        required = (port.name for port in self.definition.inputs if port.presence is not Presence.OPTIONAL)
        attributes = (each.name for each in self.definition.attributes if each.default is None)
        return (
            bool(given.inputs) and set(required) <= given.inputs.keys() and set(attributes) <= given.attributes.keys()
        )

    def _as_given(self, given: Case, origin: Origin) -> Plan:
        search = Search(self.operator.host, given, self._words)
        case = search.plainest()
        (answer,) = self.operator.host.answer([case], infer=not given.outputs.keys() - given.inputs.keys())
        if answer.tiling is None and not answer.inferred and not given.outputs:
            case, answer = next(search.accepted(), (case, answer))  # The host may check the outputs' shapes.
        if answer.tiling is None:
            raise SimulationError(Status.CRASH if answer.failed else Status.REJECTED, f"the host {answer.reason}")
        plan = self.plan(case, answer, given, origin)
        plan = self._measure(plan, self._unknown(plan, answer, given))
        if plan.measured and (usual := self._usual_plan):
            # The kernel's accesses would hide a lost remainder, so an output follows the input that it usually does.
            shapes = {name: case.inputs[like][0].shape for name, like in _alike(usual).items() if case.inputs[like]}
            followed = {name: shapes[name] for name in plan.measured if name in shapes}
            plan = replace(plan, case=plan.case.reshaped(followed), measured=plan.measured - followed.keys())
        return plan

    @cached_property
    def _usual_plan(self) -> Plan | None:
        try:
            return self.complete(Case(), Origin.TRIED)
        except SimulationError:
            return None

    def _candidates(self, search: Search, given: Case) -> Iterator[tuple[Case, Answer]]:
        accepted = search.accepted()
        first = next(accepted, None)
        if first is None and search.furthest and search.furthest[1].inferred:
            # The inference may be the project template's, and at odds with the tiling.
            search = Search(self.operator.host, given, self._words, infer=False)
            accepted = search.accepted()
            first = next(accepted, None)
        if first:
            yield from islice(_distinct(chain([first], accepted)), _MOST_TRIALS)
            yield from islice(_distinct(search.neighbours(first[0])), _MOST_NEIGHBOURS)

    def plan(self, case: Case, answer: Answer, given: Case, origin: Origin) -> Plan:
        known = (
            name for name, shapes in answer.inferred.items() if all(min(shape, default=0) >= 0 for shape in shapes)
        )
        inferred = frozenset(known) - given.outputs.keys()
        return Plan(_with_inferred(case, answer, inferred), origin, inferred)

    def _unknown(self, plan: Plan, answer: Answer, given: Case) -> frozenset[str]:
        """The tensors whose shapes are our guesses, and that the host did not look at."""
        case = plan.case
        single = {
            name for name, group in {**case.outputs, **case.inputs}.items() if len(group) == 1 and not group[0].values
        }
        return frozenset(single - plan.inferred - answer.shapes_read - {*given.inputs, *given.outputs})

    def _trial(self, plan: Plan, answer: Answer, given: Case) -> tuple[Plan, Run]:
        unknown = self._unknown(plan, answer, given)
        sized = self._measure(plan, unknown)
        run = self.run(sized)
        if run.was_cut_short and not given.inputs:
            smaller = self.scaled_down(plan, plan.case.count // 64)
            if smaller.case.count < plan.case.count:
                sized = self._measure(smaller, unknown)
                run = self.run(sized)
        sized = replace(sized, is_too_long=run.was_cut_short and not given.inputs)
        if run.clean or not run.status.has_run:
            return sized, run
        return self.with_valid_indices(sized) or self._despite_inference(sized, run, unknown) or (sized, run)

    def _despite_inference(self, plan: Plan, run: Run, unknown: frozenset[str]) -> tuple[Plan, Run] | None:
        """A single call never runs shape inference, so many operators keep the template's, which copies a shape."""
        lead = next((group[0].shape for group in plan.case.inputs.values() if group), None)
        copied = frozenset(name for name in plan.inferred if [each.shape for each in plan.case.outputs[name]] == [lead])
        if not copied or not any(fault.kind in _SIZE_FAULTS for fault in run.faults):
            return None
        other = self._measure(replace(plan, inferred=plan.inferred - copied), copied | unknown)
        was, now = (each.case.outputs for each in (plan, other))
        # A small difference is a lost remainder or a rounded-up store: the kernel's fault, not the inference's.
        wrong = [
            name for name in sorted(copied) if abs(now[name][0].count - was[name][0].count) > was[name][0].count // 8
        ]
        if not wrong or not (run := self.run(other)).clean:
            return None
        notes = (
            f"the operator's shape inference gives {name}={tensor_text(was[name][0])}, but its kernel writes "
            f"{now[name][0].count:,} elements there; that size is used"
            for name in wrong
        )
        return replace(other, notes=(*other.notes, *notes)), run

    def _measure(self, plan: Plan, names: Collection[str], flat: bool = False) -> Plan:
        """Runs the kernel with those tensors unbounded, and gives each a shape that holds what was accessed."""
        if not names:
            return plan
        probe = replace(plan, unsized=frozenset(names))
        run = self.run(probe, replace(self.settings, max_stores_per_core=_NO_STORE_LIMIT))
        if run.was_cut_short:
            return probe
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

    def _rejection(self, search: Search) -> SimulationError:
        assert search.furthest is not None
        case, answer = search.furthest
        reason = (
            f"the host accepts none of the {search.tries:,} cases that were tried; give one with --input and --attr. "
            f"It got furthest on {flags(case, self.definition)}, and {answer.reason}"
        )
        return SimulationError(Status.REJECTED, reason)

    @cached_property
    def _words(self) -> list[str]:
        """The short strings in the host's own files, which an attribute may have to equal."""
        folder = self.operator.operator.folder
        own = (source.data for source in self.operator.host.sources if source.path.is_relative_to(folder))
        lines = (line for data in own for line in data.splitlines() if b"Input(" not in line and b"_LOG" not in line)
        names = {port.name for port in (*self.definition.inputs, *self.definition.outputs)}
        names |= {attribute.name for attribute in self.definition.attributes}
        words = dict.fromkeys(word.decode() for line in lines for word in _WORD.findall(line))
        return [word for word in words if word not in names and not word.startswith("ascend")][:_MOST_WORDS]


def _with_inferred(case: Case, answer: Answer, names: Collection[str]) -> Case:
    outputs = dict(case.outputs)
    for name in names:
        shapes = answer.inferred.get(name, ())
        if outputs[name] and shapes and all(min(shape, default=0) >= 0 for shape in shapes):
            outputs[name] = tuple(replace(outputs[name][0], shape=shape) for shape in shapes)
    return replace(case, outputs=outputs)


def _distinct(pairs: Iterator[tuple[Case, Answer]]) -> Iterator[tuple[Case, Answer]]:
    """Cases that differ only where the host does not look would run alike."""
    seen = set()
    for case, answer in pairs:
        read = tuple(group for name, group in case.inputs.items() if name in answer.shapes_read)
        key = (answer.tiling, read, tuple(map(bool, case.inputs.values())))
        if key not in seen and answer.tiling and answer.tiling.cores:
            seen.add(key)
            yield case, answer


def _part_of(shapes: Sequence[Shape], count: int) -> Shape | None:
    """Some consecutive dimensions of a known shape that hold `count` elements, the most first."""
    parts = (
        shape[start:end] for shape in shapes for start in range(len(shape)) for end in range(len(shape), start, -1)
    )
    return next((part for part in chain(parts, [(1,)]) if prod(part) == count), None)


def _alike(plan: Plan) -> dict[str, str]:
    """For each output that is shaped like an input, the first such input."""
    inputs = {group[0].shape: name for name, group in reversed(list(plan.case.inputs.items())) if group}
    outputs = (
        (name, group[0].shape) for name, group in plan.case.outputs.items() if group and name not in plan.measured
    )
    return {name: inputs[shape] for name, shape in outputs if shape in inputs}
