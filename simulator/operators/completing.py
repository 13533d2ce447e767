"""Turns part of a case into one that can be launched, with the host's help and, where it is silent, the kernel's."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import NamedTuple

from kernlint.launches.cases import Case, Shape, Tensor
from kernlint.launches.hosts import Answer, Presence
from kernlint.launches.model import LaunchError, Origin
from kernlint.launches.notation import flags, tensor_text
from kernlint.launches.search import Search
from kernlint.launches.signatures import describe, signatures
from kernlint.simulator.operators.planning import Plan, Planner, plan_from
from kernlint.simulator.results import ORDERING_FAULTS, Fault, FaultKind, Run, SimulationError, Status

_MOST_TRIALS = 10
_MOST_NEIGHBOURS = 8
_MOST_FAILED_BUILDS = 2
_SIZE_FAULTS = (FaultKind.UNWRITTEN_OUTPUT, FaultKind.OUT_OF_BOUNDS)


class _Tried(NamedTuple):
    plan: Plan
    run: Run


def complete(planner: Planner, given: Case, origin: Origin) -> Plan:
    """Raises `SimulationError` for an operator that cannot run, and `LaunchError` for a bad request."""
    return _Completion(planner, given, origin).plan()


def settled(planner: Planner, plan: Plan) -> Plan:
    """One of the project's own cases, mended if it faults only on what the project did not mean by it."""
    # A tiling test has no reason to get right the shapes that the host does not read.
    is_loose = plan.origin is Origin.TILING_TEST
    if not is_loose and not planner.open_indices(plan):
        return plan
    run = planner.run(plan)
    if run.clean or not run.status.has_run:
        return replace(plan, is_too_long=is_loose and run.was_cut_short)
    completion = _Completion(planner, Case() if is_loose else plan.case, plan.origin)
    other = completion.tried(plan, planner.operator.answers([plan.case])[0])
    return other.plan if _fits(other.run) and len(other.run.faults) < len(run.faults) else plan


class _Completion:
    def __init__(self, planner: Planner, given: Case, origin: Origin) -> None:
        self._planner = planner
        self._host = planner.operator.host
        self._definition = planner.definition
        self._given = given
        self._origin = origin
        self._fixed = {*given.inputs, *given.outputs}

    def plan(self) -> Plan:
        self._check_types()
        search = Search(self._host, self._given, self._planner.operator.words)
        return self._as_given(search) if self._is_whole() else self._searched(search)

    def tried(self, plan: Plan, answer: Answer) -> _Tried:
        """With the sizes that the host did not read measured, short enough to run, and with valid indices."""
        planner, unknown = self._planner, self._unknown(plan, answer)
        sized = planner.measured(plan, unknown)
        run = planner.run(sized)
        if run.status is Status.CRASH and unknown and (unbounded := self._unbounded(plan, unknown)):
            sized, run = unbounded
        if run.was_cut_short and not self._given.inputs:
            smaller = planner.scaled_down(plan, plan.case.count // 64)
            smaller = planner.measured(smaller, unknown) if smaller.case.count < plan.case.count else sized
            if smaller is not sized and not (shorter := planner.run(smaller)).was_cut_short:
                sized, run = smaller, shorter
        if not run.clean and run.status.has_run:
            sized, run = planner.with_valid_indices(sized, run)
        return _Tried(replace(sized, is_too_long=not self._given.inputs and not run.is_complete), run)

    def _unbounded(self, plan: Plan, names: frozenset[str]) -> _Tried | None:
        """For a case that crashes. Accesses through raw pointers cannot be measured, so our sizes may be the cause."""
        probe = self._planner.probed(plan, names)
        if probe.status in (Status.TIMEOUT, Status.MEMORY):
            listed = ", ".join(f"`{name}`" for name in sorted(names))
            reason = f"nothing states the size of {listed}, and the kernel needs more than was tried; see --input"
            raise SimulationError(Status.REJECTED, reason)
        return _Tried(replace(plan, unsized=names), probe) if probe.status is Status.OK else None

    def _check_types(self) -> None:
        name, rows = self._definition.name, signatures(self._definition)
        if not rows:
            raise SimulationError(Status.NOT_SIMULATED, f"{name} declares no type that is simulated")
        if not signatures(self._definition, self._given):
            declared = list(dict.fromkeys(describe(self._definition, row) for row in rows))
            listed = "; ".join(declared[:6]) + "; and more" * (len(declared) > 6)
            raise LaunchError(f"{name} does not declare these types and formats; it has {listed}")

    def _is_whole(self) -> bool:
        given, definition = self._given, self._definition
        inputs = {port.name for port in definition.inputs if port.presence is not Presence.OPTIONAL}
        attributes = {each.name for each in definition.attributes if each.default is None}
        return bool(given.inputs) and inputs <= given.inputs.keys() and attributes <= given.attributes.keys()

    def _as_given(self, search: Search) -> Plan:
        given, case = self._given, search.plainest()
        states_outputs = bool(given.outputs.keys() - given.inputs.keys())
        (answer,) = self._host.answer([case], infer=not states_outputs)
        if answer.failed and not answer.inferred:
            (answer,) = self._host.answer([case], infer=False)
        if answer.tiling is None and not answer.inferred and not states_outputs:
            # The host may be checking the shapes that we guessed for the outputs.
            fixed = Search(self._host, replace(case, outputs={}))
            case, answer = next(fixed.accepted(), (case, answer))
        if answer.tiling is None:
            raise SimulationError(Status.CRASH if answer.failed else Status.REJECTED, f"the host {answer.reason}")
        plan = plan_from(case, answer, self._origin, self._fixed - given.inputs.keys())
        guessed = self._unknown(plan, answer)
        plan = self._planner.measured(plan, guessed)
        return self._following_inputs(plan, guessed) if guessed else plan

    def _following_inputs(self, plan: Plan, guessed: frozenset[str]) -> Plan:
        """The kernel's accesses would hide a lost remainder, so an output follows the input that it usually does."""
        try:
            usual = complete(self._planner, Case(attributes=self._given.attributes), Origin.TRIED)
        except SimulationError:
            return plan
        shapes = {}
        for name in (guessed & usual.case.outputs.keys()) - usual.measured - usual.unsized:
            alike = (
                each for each, group in usual.case.inputs.items() if _shapes(group) == _shapes(usual.case.outputs[name])
            )
            if leaders := [plan.case.inputs[each][0] for each in alike if plan.case.inputs[each]]:
                shapes[name] = max(leaders, key=lambda tensor: tensor.count).shape
        return replace(plan, case=plan.case.reshaped(shapes), measured=plan.measured - shapes.keys())

    def _searched(self, search: Search) -> Plan:
        """Many hosts check little, so of the cases that one accepts, the first that also runs cleanly is taken."""
        accepted = self._accepted(search)
        tried: list[_Tried] = []
        for case, answer in accepted:
            tried.append(self.tried(plan_from(case, answer, self._origin, self._given.outputs), answer))
            run = tried[-1].run
            is_regardless_of_shape = bool(run.faults) and run.has_only(*ORDERING_FAULTS)
            failed_builds = sum(not each.run.status.has_run for each in tried)
            if run.clean or is_regardless_of_shape or failed_builds >= _MOST_FAILED_BUILDS:
                return self._chosen(tried[-1] if run.status.has_run else None, tried)
        if not tried:
            raise self._rejection(search)
        # Unequal inputs that the host does not compare would be "mended" by an output of the wrong size.
        plain = (each for each in tried if each is tried[0] or _has_equal_inputs(each.plan.case))
        if resized := next(filter(None, map(self._resized, islice(plain, 3))), None):
            return resized
        for case, answer in islice(_distinct(search.neighbours(tried[0].plan.case)), _MOST_NEIGHBOURS):
            other = self.tried(plan_from(case, answer, self._origin, self._given.outputs), answer)
            if other.run.clean or not other.run.status.has_run:
                return self._chosen(other if other.run.clean else None, tried)
            if other.plan.case.attributes != tried[0].plan.case.attributes and (resized := self._resized(other)):
                return resized
        return self._chosen(None, tried)

    def _chosen(self, best: _Tried | None, tried: list[_Tried]) -> Plan:
        first = next((each for each in tried if each.run.status.has_run), tried[0])
        if best is None or best is first or not first.run.faults:
            return (best or first).plan
        note = f"its host also accepts {self._planner.flags(first.plan)}, on which the kernel faults"
        return replace(best.plan, notes=(*best.plan.notes, note))

    def _accepted(self, search: Search) -> Iterator[tuple[Case, Answer]]:
        accepted = search.accepted()
        first = next(accepted, None)
        if first is None and search.furthest and self._depends_on_inference(*search.furthest):
            accepted = Search(self._host, self._given, self._planner.operator.words, infer=False).accepted()
            first = next(accepted, None)
        return islice(_distinct(chain([first], accepted)), _MOST_TRIALS) if first else iter(())

    def _depends_on_inference(self, case: Case, answer: Answer) -> bool:
        """The inference may be the project template's, and at odds with the operator."""
        return bool(answer.inferred) or self._host.answer([case], infer=False)[0].reason != answer.reason

    def _resized(self, tried: _Tried) -> Plan | None:
        """For a host that checks no shape, or that keeps the project template's inference, which a call never runs."""
        planner, plan = self._planner, tried.plan
        tensors = self._guessed(plan)
        about_sizes = (fault.message for fault in tried.run.faults if _is_about_sizes(fault))
        if not any(f"`{name}`" in message for message in about_sizes for name in tensors):
            return None
        probe = planner.probed(plan, tensors)
        reach = {
            name: probe.tensors[name].reach * 8 // tensors[name].dtype.bits for name in tensors if name in probe.tensors
        }
        # A small difference is a lost remainder or a rounded-up store, and so the kernel's own fault.
        wrong = [name for name, count in reach.items() if count > tensors[name].count * 9 // 8]
        if probe.is_complete:
            outputs = (name for name in reach if name not in plan.case.inputs)
            wrong += [name for name in outputs if 0 < reach[name] < tensors[name].count * 7 // 8]
        if not wrong or not _fits(probe):
            return None
        notes = [
            f"its shape inference gives {name}={tensor_text(tensors[name])}, which is not what its kernel writes"
            for name in wrong
            if name in plan.inferred
        ]
        plan = replace(plan, inferred=plan.inferred - set(wrong), notes=(*plan.notes, *notes))
        if probe.is_complete and _fits(planner.run(sized := planner.measured(plan, {*wrong, *plan.measured}))):
            return sized
        return replace(plan, unsized=frozenset(tensors), is_too_long=not probe.is_complete)

    def _guessed(self, plan: Plan) -> dict[str, Tensor]:
        """The single tensors whose shapes are not the user's."""
        tensors = {**plan.case.outputs, **plan.case.inputs}.items()
        return {
            name: group[0]
            for name, group in tensors
            if len(group) == 1 and not group[0].values and name not in self._fixed
        }

    def _unknown(self, plan: Plan, answer: Answer) -> frozenset[str]:
        """Those that the host did not even look at."""
        return frozenset(self._guessed(plan).keys() - plan.inferred - answer.shapes_read)

    def _rejection(self, search: Search) -> SimulationError:
        if search.furthest is None:
            return SimulationError(Status.REJECTED, "the host asks for no core on any case that was tried; see --input")
        case, answer = search.furthest
        reason = (
            f"the host accepts none of the {search.tries:,} cases that were tried; give one with --input and --attr. "
            f"It got furthest on {flags(case, self._definition)}, and {answer.reason}"
        )
        return SimulationError(Status.REJECTED, reason)


def _fits(run: Run) -> bool:
    """Whether nothing is wrong with the sizes of its tensors."""
    return run.status is Status.OK and not any(map(_is_about_sizes, run.faults))


def _is_about_sizes(fault: Fault) -> bool:
    return fault.kind in _SIZE_FAULTS and " UB " not in fault.message


def _distinct(pairs: Iterator[tuple[Case, Answer]]) -> Iterator[tuple[Case, Answer]]:
    """Cases that differ only where the host does not look would run alike."""
    seen = set()
    for case, answer in pairs:
        read = tuple(group for name, group in case.inputs.items() if name in answer.shapes_read)
        key = (answer.tiling, read, tuple(map(bool, case.inputs.values())))
        if key not in seen and answer.tiling and answer.tiling.cores:
            seen.add(key)
            yield case, answer


def _shapes(tensors: tuple[Tensor, ...]) -> list[Shape]:
    return [tensor.shape for tensor in tensors]


def _has_equal_inputs(case: Case) -> bool:
    return len({tensor.shape for group in case.inputs.values() for tensor in group if not tensor.values}) <= 1
