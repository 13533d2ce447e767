"""Puts an event in front of the later access of a race. A wait changes no value, so it only has to be free to run."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

from kernlint.analyzer.ascend.analyses.access_history import Race
from kernlint.analyzer.ascend.api import OpKind, Trait
from kernlint.analyzer.ascend.ir.events import Call, Event, Loop, Region
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.printer import Printer
from kernlint.analyzer.edits import Edit
from kernlint.fixers.ascend.ordering.events import EventWriter, Pipes, declares, open_flags, vendor_namespace
from kernlint.fixers.ascend.proving.prover import Prover
from kernlint.fixers.ascend.proving.whole_runs import whole_runs
from kernlint.fixers.ascend.statements import before, has_braces, statement_around
from kernlint.fixers.registry import Candidate, Proof, Refusal
from kernlint.verifier.ascend import repair_verifier


def ordered(race: Race, others: Sequence[Race], unit: TracedUnit, prover: Prover, *, leaves_helpers: bool) -> Candidate:
    """Also mends the kernel's other races that run with this one, since a launch is only right without them all."""
    repair = _Repair(unit, unit.kernel_of(race.later.op), prover, leaves_helpers)
    repair.add(race)
    for other in others:
        if other is not race and set(other.later.op.guards) <= set(race.later.op.guards):
            with suppress(Refusal):
                repair.add(other)
    waits = ", ".join(dict.fromkeys(f"`{name}`" for name in repair.names))
    verify = repair_verifier([race.later.op.span])
    return Candidate(f"wait with {waits}", repair.edits(), verify, proofs=repair.proofs)


class _Repair:
    def __init__(self, unit: TracedUnit, kernel: Kernel, prover: Prover, leaves_helpers: bool) -> None:
        self._leaves_helpers = leaves_helpers
        self._unit, self._kernel, self._prover, self._writer = unit, kernel, prover, EventWriter(unit)
        self._lines: dict[tuple[syntax.Stmt, syntax.Block], dict[Pipes, list[str]]] = {}
        self.names: list[str] = []
        self.proofs: list[Proof] = []

    def add(self, race: Race) -> None:
        place, where = self._place(race)
        pipes = (str(race.earlier.pipe), str(race.later.pipe))
        if pipes in self._lines.get(where, ()):
            return
        for run, launched in self._prover.runs_of(place, self._kernel):
            require_no_deadlock(launched.kernel, run)
        lines = (
            self._writer.lines(pipes, [(place, self._kernel)]) if pipes[0] == pipes[1] else self._event(pipes, place)
        )
        self.names.append(
            "PIPE_ALL" if lines is None else "_".join(pipes if pipes[0] != pipes[1] else ("PIPE", pipes[0]))
        )
        # A full barrier is slower, but needs no ID.
        barrier = [f"{vendor_namespace(place.node.file)}PipeBarrier<PIPE_ALL>();"]
        self._lines.setdefault(where, {})[pipes] = lines or barrier

    def edits(self) -> list[Edit]:
        edits = []
        for (statement, block), by_pipes in self._lines.items():
            lines = list(dict.fromkeys(line for each in by_pipes.values() for line in each))
            if declares(lines) and not has_braces(block):
                lines = ["{", *Printer.following(statement.file.code).indented(lines), "}"]
            edits.append(before(statement, lines))
        return edits

    def _event(self, pipes: Pipes, place: Event) -> list[str] | None:
        try:
            runs = whole_runs(self._prover, place)
        except Refusal:
            return None
        if lines := self._writer.lines(pipes, [(run, launched.kernel) for run, launched in runs]):
            claim = f"no other `{'_'.join(pipes)}` flag holds the event's ID at line {place.span.line}"
            self.proofs.append(Proof.of(claim, [place.span]))
        return lines

    def _place(self, race: Race) -> tuple[Event, tuple[syntax.Stmt, syntax.Block]]:
        """Just before the later access, but outside the loops and shared helpers that the earlier one is not in."""
        earlier, later, found = race.earlier.op, race.later.op, None
        for event in (later, *later.ancestors()):
            if event is race.across or (isinstance(event, Region) and earlier.is_inside(event) and not race.across):
                break
            is_wider = found is None or isinstance(event, Loop) or (isinstance(event, Call) and self._is_shared(event))
            is_own = event.node.file is self._unit.file and event.vector_region is None
            is_whole = (
                isinstance(event, Call | Loop) or event is later or (isinstance(event, Region) and event.is_vector)
            )
            if found and isinstance(event, Region) and earlier.is_inside(event):
                break
            if (
                is_wider
                and is_own
                and is_whole
                and (where := statement_around(event))
                and _lies_between(where[0], race)
            ):
                found = event, where
        if found is None:
            raise Refusal(f"no statement of this file starts between line {earlier.span.line} and the access after it")
        return found

    def _is_shared(self, call: Call) -> bool:
        """Whether a free function is called from several places, whose other callers need not wait."""
        calls = (each for each in self._kernel.events if isinstance(each, Call) and each.function is call.function)
        return self._leaves_helpers and call.this is None and len({each.span for each in calls}) > 1


def _lies_between(statement: syntax.Stmt, race: Race) -> bool:
    """A statement that also holds the earlier access, or the loop around both, starts too soon."""
    earlier = race.earlier.op
    held = (
        [race.across] if race.across else [earlier, *(each for each in earlier.ancestors() if isinstance(each, Call))]
    )
    shared = {region for region in race.later.op.ancestors() if isinstance(region, Call)}
    return not any(statement.span.contains(each.span) for each in held if each not in shared)


def require_no_deadlock(kernel: Kernel, at: Event) -> None:
    """A pipe that already waits for something later must not be waited for."""
    for op in kernel.ops(OpKind.SYNC_CORES):
        if not op.has(Trait.JOINS_CORES):
            raise Refusal(f"a new wait could deadlock with `{op.spelling}` on line {op.span.line}")
    flags = open_flags(kernel, at)
    for wait in (op for op in flags if op.kind is OpKind.WAIT_FLAG):
        sets = (op for op in flags if op.kind is OpKind.SET_FLAG and op.event == wait.event)
        # One under a condition may be skipped until the first flag is set.
        if not wait.guards and not any(op.order < wait.order for op in sets):
            raise Refusal(f"a new wait could deadlock with the one on line {wait.span.line}, which precedes its flag")
