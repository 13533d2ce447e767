"""Puts questions about a trace to the solver: what holds where an event runs, and in a later pass of its loop."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from kernlint.analyzer.ascend.ir.events import Arm, Branch, Event, Jump, Loop, Op
from kernlint.analyzer.cpp.types import Type, size_of
from kernlint.analyzer.symbolic.arithmetic import CPP
from kernlint.analyzer.symbolic.opcodes import Opcode
from kernlint.analyzer.symbolic.solver import Premises, Problem, Solver, Term, Terms, all_of, negation
from kernlint.analyzer.symbolic.values import Carried, Value, walk_all
from kernlint.analyzer.targets import TARGETS

LARGEST_UB = max(chip.whole_ub_bytes for chip in TARGETS.values() if chip.family == "ascend")


class Scene:
    """One launch on which the original is right. Each method that gives `Terms` assumes that its event runs."""

    def __init__(self, solver: Solver, premises: Premises) -> None:
        self.problem = Problem(solver, replace(premises, consequence=_same_sizes))

    def at(self, event: Event) -> Terms:
        return self._running(event, self.problem.terms)

    def in_later_pass(self, loop: Loop, event: Event) -> Terms:
        """Any pass of `loop` after the one that `at` speaks of. The loops around it are still in the same pass."""
        later = self._later(loop, event)
        refs = event.reads + event.writes if isinstance(event, Op) else ()
        used = set(walk_all(ref.offset for ref in refs)) | self.problem.used.keys()
        for carried in loop.carried.values():
            if carried.step is None and carried in used:
                self._follow(carried, loop, later)
        return later

    def in_any_pass(self, event: Event) -> Terms:
        """Of all the loops around it, whichever passes `at` speaks of."""
        traits = -event.loops[-1].iteration.traits if event.loops else 0
        return self._running(event, self.problem.terms.later(traits))

    def surely_runs(self, event: Event, before: Event) -> Term:
        """The condition under which an event has run, in the same pass, when a later one does."""
        terms = self.problem.terms
        own = [region for region in event.ancestors() if not before.is_inside(region)]
        conditions = [terms.truth(arm.condition, arm.taken) for arm in own if isinstance(arm, Arm)]
        conditions += (
            terms.number(each.trips) > 0 if each.trips else self.never()
            for each in own
            if isinstance(each, Loop) and each.node.kind != "do"
        )
        for jump in (each for region in own[-1:] for each in region.walk() if isinstance(each, Jump)):
            if jump.order < event.order and (jump.target is None or jump.target in own):
                taken = (terms.truth(arm.condition, arm.taken) for arm in jump.guards)
                conditions.append(negation(all_of(self.always(), *taken)))
        return all_of(self.always(), *conditions)

    def may_run(self, event: Event) -> Term:
        """A condition without which an event does not run."""
        return all_of(self.always(), *_conditions(event, self.problem.terms))

    def always(self) -> Term:
        return self.problem.constant(0) == 0

    def never(self) -> Term:
        """The goal of an obligation about something that the model cannot express."""
        return self.problem.constant(0) == 1

    def index_below(self, count: Term) -> Term:
        """Any number from 0 up to `count`, which it does not reach."""
        index = self.problem.unknown()
        self.problem.assume(index >= 0, index < count)
        return index

    def _running(self, event: Event, terms: Terms) -> Terms:
        self.problem.assume(*_conditions(event, terms))
        if isinstance(event, Op) and event.copy is not None:
            length = terms.offset(event.copy.row_bytes)
            self.problem.assume(length >= 0, length <= LARGEST_UB)
        return terms

    def _later(self, loop: Loop, event: Event) -> Terms:
        later = self.problem.terms.later(-loop.iteration.traits)
        self.problem.assume(later.number(loop.iteration) > self.problem.terms.number(loop.iteration))
        return self._running(event, later)

    def _follow(self, carried: Carried, loop: Loop, later: Terms) -> None:
        """A variable with no even step may still move one way only, or stay as it is until the last pass."""
        probe, top_of_pass = Scene(self.problem.solver, self.problem.premises), Event(loop.node)
        top_of_pass.parent = loop
        terms = probe.at(top_of_pass)
        probe._later(loop, top_of_pass)
        step = terms.offset(loop.following[carried]) - terms.offset(carried)
        now = self.problem.terms
        first, top, end = now.offset(carried.args[0]), now.offset(carried), now.offset(loop.following[carried])
        if probe.problem.proves(step >= 0):
            self.problem.assume(first <= top, end <= later.offset(carried))
        if probe.problem.proves(step <= 0):
            self.problem.assume(first >= top, end >= later.offset(carried))


def _same_sizes(test: Value) -> Value | None:
    """What follows from a test that two types are the same."""
    names = re.fullmatch(r"is_same<(\w+), (\w+)>", test.name)
    return CPP.binary(Opcode.EQ, size_of(Type(names[1])), size_of(Type(names[2]))) if names else None


def _conditions(event: Event, terms: Terms) -> Iterator[Term]:
    inner = event
    for region in event.ancestors():
        if isinstance(region, Arm):
            yield terms.truth(region.condition, region.taken)
        elif isinstance(region, Loop):
            yield from _in_a_pass(region, terms)
        for earlier in region.events:
            if isinstance(earlier, Branch) and earlier.order < inner.order:
                leaving = (arm for arm in earlier.events if isinstance(arm, Arm) and _leaves(arm))
                yield from (terms.truth(arm.condition, not arm.taken) for arm in leaving)
        inner = region


def _leaves(arm: Arm) -> bool:
    return bool(arm.events) and isinstance(last := arm.events[-1], Jump) and last.target is not None


def _in_a_pass(loop: Loop, terms: Terms) -> Iterator[Term]:
    iteration = terms.number(loop.iteration)
    if loop.condition is not None and loop.node.kind != "do":
        yield terms.truth(loop.condition)
    if (counter := loop.counter) is not None and counter.step is not None:
        # A counter that wrapped would never end its loop.
        yield terms.number(counter) == terms.number(counter.args[0]) + terms.offset(counter.step) * iteration
        if loop.trips is not None and loop.condition is not None and loop.condition.bare.op is Opcode.NE:
            yield iteration < terms.number(loop.trips)
