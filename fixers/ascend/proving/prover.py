"""Decides obligations, in every kernel that runs the code and for everything that its host can hand it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import TypeVar

from kernlint.analyzer.ascend.host.launched import LaunchedKernel, stored_in
from kernlint.analyzer.ascend.host.reading import HostTiling
from kernlint.analyzer.ascend.ir.events import Call, Event, Loop
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.ascend.ir.objects import Held, Object
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.cpp.types import Type
from kernlint.analyzer.source import Span
from kernlint.analyzer.symbolic.arithmetic import CPP
from kernlint.analyzer.symbolic.opcodes import Opcode
from kernlint.analyzer.symbolic.ranges import Ranges
from kernlint.analyzer.symbolic.scalars import INT64
from kernlint.analyzer.symbolic.solver import Premises, Solver, Term
from kernlint.analyzer.symbolic.values import ZERO, Carried, Value, cast
from kernlint.fixers.ascend.proving.entry_points import launches_reaching
from kernlint.fixers.ascend.proving.scene import Scene
from kernlint.fixers.registry import Proof, Refusal

E = TypeVar("E", bound=Event)

_MOST_UNDECIDED = 3
"""An open obligation costs the solver's whole allowance, so after this many the rest stay open untried."""


@dataclass(frozen=True)
class Obligation:
    claim: str
    """What must hold, as a clause. It also identifies the obligation across traces."""
    events: Sequence[Event]
    goal: Callable[[Scene], Term] | None
    """None if the model has settled it."""
    grounds: Sequence[Span] = ()
    """The lines from which the model did so."""


Statement = Callable[[E, Kernel], Iterable[Obligation]]
"""Gives the obligations for one run of an event."""


@dataclass
class Outcome:
    proofs: list[Proof] = field(default_factory=list)
    open: list[Obligation] = field(default_factory=list)
    probes: list[dict[str, int]] = field(default_factory=list)
    """Launch arguments at which an open obligation fails."""


class Prover:
    """Where entry points are known to lead to some code, it is traced from them, since that shows its arguments."""

    def __init__(self, unit: TracedUnit, *, by_type: bool = False) -> None:
        """`by_type` traces an operator once for each combination of its types."""
        self._unit, self._solver, self._by_type = unit, Solver(), by_type
        self._reaching: dict[Path, list[LaunchedKernel]] = {}

    def runs_of(self, event: E, kernel: Kernel, users: Iterable[Kernel] = ()) -> list[tuple[E, LaunchedKernel]]:
        """Each time that a kernel runs the same code. Without entry points, the traces at hand must do."""
        at_hand = dict.fromkeys((kernel, *self._unit.kernels, *users))
        from_entries = runs_in(self.launches_reaching(event), event)
        return from_entries or runs_in((LaunchedKernel(each, {}, self._unit) for each in at_hand), event)

    def launches_reaching(self, event: Event) -> list[LaunchedKernel]:
        if event.span.path not in self._reaching:
            self._reaching[event.span.path] = launches_reaching(self._unit, event, by_type=self._by_type)
        return self._reaching[event.span.path]

    def decide(
        self, event: E, kernel: Kernel, state: Statement[E], users: Sequence[Kernel] = (), also: Sequence[E] = ()
    ) -> Outcome:
        """For obligations that a guard can stand in for. `users` are further traces that hold the event.

        They are decided only for the launches that reach `event`, or one of those in `also`.
        """
        grounds: dict[str, list[Span]] = {}
        outcome, unproved, guarded = Outcome(), set[str](), set[tuple[Span, ...]]()
        for obligation, attempt in self._obligations([event, *also], kernel, state, users):
            # A helper's line needs a guard at each of its calls.
            place = tuple(each.span for event in obligation.events for each in (event, *event.ancestors()))
            if place in guarded:
                continue
            may_hold = obligation.claim not in unproved and len(unproved) < _MOST_UNDECIDED
            if may_hold and (found := attempt.grounds_for(obligation)) is not None:
                grounds.setdefault(obligation.claim, []).extend(found)
                continue
            unproved.add(obligation.claim)
            guarded.add(place)
            outcome.open.append(obligation)
            if may_hold and (probe := attempt.counterexample(obligation)):
                outcome.probes.append(probe)
        outcome.proofs = [Proof.of(claim, spans) for claim, spans in grounds.items() if claim not in unproved]
        return outcome

    def require(
        self, event: E, kernel: Kernel, state: Statement[E], users: Sequence[Kernel] = (), also: Sequence[E] = ()
    ) -> list[Proof]:
        """Raises `Refusal` at the first obligation that stays open."""
        grounds: dict[str, list[Span]] = {}
        for obligation, attempt in self._obligations([event, *also], kernel, state, users):
            if (found := attempt.grounds_for(obligation)) is None:
                sizes = ", ".join(f"`{name}` = {size}" for name, size in attempt.counterexample(obligation).items())
                raise Refusal(f"nothing proves that {obligation.claim}" + f"; it may fail at {sizes}" * bool(sizes))
            grounds.setdefault(obligation.claim, []).extend(found)
        return [Proof.of(claim, spans) for claim, spans in grounds.items()]

    def proof_in(self, launched: LaunchedKernel, obligation: Obligation) -> Proof | None:
        """For an obligation that only comes up while a rewrite is worked out in one trace."""
        grounds = _Attempt(self._solver, obligation.events[-1], launched, self._unit).grounds_for(obligation)
        return None if grounds is None else Proof.of(obligation.claim, grounds)

    def _obligations(
        self, events: Sequence[E], kernel: Kernel, state: Statement[E], users: Sequence[Kernel]
    ) -> Iterator[tuple[Obligation, _Attempt]]:
        for run, launched in (each for event in events for each in self.runs_of(event, kernel, users)):
            attempt = _Attempt(self._solver, run, launched, self._unit)
            yield from ((obligation, attempt) for obligation in state(run, launched.kernel))


def runs_in(kernels: Iterable[LaunchedKernel], event: E) -> list[tuple[E, LaunchedKernel]]:
    return [
        (each, launched)
        for launched in kernels
        for each in launched.kernel.events
        if each.node.start == event.node.start and isinstance(each, type(event)) and each.span == event.span
    ]


class _Attempt:
    def __init__(self, solver: Solver, event: Event, launched: LaunchedKernel, unit: TracedUnit) -> None:
        self._solver, self._event, self._launched = solver, event, launched
        self._ranges = Ranges(unit.options.bounds)

    def grounds_for(self, obligation: Obligation) -> list[Span] | None:
        """The lines from which it follows, or None. The host is read only if the kernel's own code is not enough."""
        own = [*(each.span for each in obligation.events), *obligation.grounds]
        if obligation.goal is None:
            return own
        scene = Scene(self._solver, Premises(self._ranges, self._after_loop))
        if scene.problem.proves(obligation.goal(scene)):
            return own + _definitions(scene)
        if self._launched.fields.keys().isdisjoint(scene.problem.used) or not self._launched.cases:
            return None
        for premises in self._from_hosts:
            scene = Scene(self._solver, premises)
            if not scene.problem.proves(obligation.goal(scene)):
                return None
            own += _definitions(scene)
        return own

    def counterexample(self, obligation: Obligation) -> dict[str, int]:
        """An operator's fields are left out: only its host may set them."""
        if obligation.goal is None or not self._arguments:
            return {}
        scene = Scene(self._solver, Premises(self._ranges, self._after_loop))
        found = scene.problem.counterexample(obligation.goal(scene), self._arguments)
        return {self._arguments[value]: number for value, number in found.items()}

    @cached_property
    def _from_hosts(self) -> list[Premises]:
        reaching = (case for case in self._launched.cases if case.may_reach(self._event))
        return [Premises(case, partial(self._stored, case.tiling), case.tiling.checks.known) for case in reaching]

    def _stored(self, tiling: HostTiling, value: Value) -> Value | None:
        return stored_in(tiling, self._launched.fields, value) or self._after_loop(value)

    @cached_property
    def _loops(self) -> dict[Value, Loop]:
        return {loop.iteration: loop for loop in self._launched.kernel.loops}

    def _after_loop(self, value: Value) -> Value | None:
        """What a loop leaves in a variable that it steps evenly."""
        if value.op is not Opcode.AFTER:
            return None
        before, last = value.args
        for carried in (each for each in last.walk() if isinstance(each, Carried) and each.args[0] is before):
            loop = self._loops.get(carried.iteration)
            if loop and carried.step and loop.following.get(carried) is last and (trips := _passes(loop)):
                total = CPP.binary(Opcode.ADD, cast(before, INT64), CPP.binary(Opcode.MUL, carried.step, trips))
                return cast(total, value.type) if value.type else total
        return None

    @cached_property
    def _arguments(self) -> dict[Value, str]:
        kernel = self._launched.kernel
        call = next((each for each in kernel.root.events if isinstance(each, Call)), None)
        bound = call.bindings.items() if call and kernel.is_entry_point else ()
        return dict(pair for name, held in bound for pair in _integers(name, held))


def _passes(loop: Loop) -> Value | None:
    is_plain = loop.counter is not None and loop.counter.args[0].is_exactly(0) and not loop.jumps
    return CPP.binary(Opcode.MAX, cast(loop.trips, INT64), ZERO) if loop.trips and is_plain else None


def _integers(name: str, held: Held | Type) -> Iterator[tuple[Value, str]]:
    if isinstance(held, Value) and held.op is Opcode.INPUT and held.bits:
        yield held, name
    elif isinstance(held, Object) and held.kind == "record" and held.memory is None and not held.type.pointer:
        for member, cell in held.fields.items():
            yield from _integers(f"{name}.{member}", cell.value)


def _definitions(scene: Scene) -> list[Span]:
    """Where the variables that a proof went through get their values."""
    return [each.span for each in scene.problem.used if each.op is Opcode.VAR and each.const is None and each.span]
