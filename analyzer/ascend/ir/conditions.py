"""Puts branch conditions in a normal form, so that `a < b` and `!(a >= b)` are the same constraint."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from kernlint.analyzer.ascend.ir.cores import ANY_CORE, Cores, cores_named
from kernlint.analyzer.ascend.ir.events import Arm, Branch, Event, Jump, Loop, Region
from kernlint.analyzer.symbolic.normal_form import Atom, polynomial_of, slope
from kernlint.analyzer.symbolic.opcodes import COMPARISONS, Opcode
from kernlint.analyzer.symbolic.polynomials import Polynomial
from kernlint.analyzer.symbolic.ranges import Bounds, Ranges
from kernlint.analyzer.symbolic.values import LOADED, OPAQUE, Carried, Value

_TYPE_TEST = re.compile(r"#(?:el)?if[\s(]*(ORIG_DTYPE_\w+)\s*==\s*(DT_\w+)[\s)]*")
_PLAIN_TYPE = re.compile(r"float|half|bfloat16_t|u?int\d+_t")
_SAME_TYPE = re.compile(r"is_same<(\w+), (\w+)>")


class Constraint(NamedTuple):
    """`difference < 0` or `difference == 0`, as `op` says. It is negated if `holds` is false."""

    op: Opcode
    difference: Polynomial[Atom]
    holds: bool

    @property
    def opposite(self) -> Constraint:
        return Constraint(self.op, self.difference, not self.holds)

    @property
    def is_compile_time(self) -> bool:
        return all(map(is_compile_time, self.difference.atoms()))

    @property
    def is_about_state(self) -> bool:
        """Whether it tests what earlier passes left in a variable other than a counter, such as `pending`."""
        return any(isinstance(atom.value, Carried) for atom in self.difference.atoms())

    @property
    def cores(self) -> Cores:
        """The kinds of core on which it can hold."""
        names = [atom.value.name for atom in self.difference.atoms()]
        named = cores_named(names) if self.op is Opcode.EQ else None
        return ANY_CORE if named is None else named if self.holds == (len(names) == 2) else ANY_CORE - named

    def varies_in(self, loop: Loop) -> bool:
        return any(loop.changes(atom.value) for atom in self.difference.atoms())


class Edge(NamedTuple):
    """A constraint that selects the first or last few passes of a loop. If `inside` is false, it selects the rest."""

    at_start: bool
    inside: bool
    outermost: bool
    """Whether it is exactly the first pass, or exactly the last."""


def is_compile_time(atom: Atom) -> bool:
    """Template arguments, `#if` conditions and constants from unseen headers are all symbols."""
    if not atom.operands:
        return atom.op is Opcode.SYMBOL
    return atom.op is not Opcode.FIELD and all(
        is_compile_time(inner) for each in atom.operands for inner in each.atoms()
    )


def constraint_of(condition: Value, holds: bool = True) -> Constraint:
    test = condition.bare
    if test.op is Opcode.NOT:
        return constraint_of(test.args[0], not holds)
    if (returned := _returned_test(test)) is not None:
        return constraint_of(test.args[0], holds == returned)
    if test.op not in COMPARISONS:
        return _is_zero(polynomial_of(test), not holds)
    difference = polynomial_of(test.args[0]) - polynomial_of(test.args[1])
    if test.op in (Opcode.EQ, Opcode.NE):
        return _is_zero(difference, holds == (test.op is Opcode.EQ))
    if test.op in (Opcode.LE, Opcode.GT):
        difference -= 1
    holds = holds == (test.op in (Opcode.LT, Opcode.LE))
    mirrored = difference * -1 - 1
    return (
        Constraint(Opcode.LT, difference, holds)
        if _is_canonical(difference, mirrored)
        else Constraint(Opcode.LT, mirrored, not holds)
    )


def _returned_test(value: Value) -> bool | None:
    """True if a value is `c ? true : false`, False if it is `c ? false : true`, and None otherwise."""
    truths = (
        [None if arm.const is None else bool(arm.const) for arm in value.args[1:]] if value.op is Opcode.SELECT else []
    )
    return truths[0] if truths in ([True, False], [False, True]) else None


def _is_zero(difference: Polynomial[Atom], holds: bool) -> Constraint:
    mirrored = difference * -1
    return Constraint(Opcode.EQ, difference if _is_canonical(difference, mirrored) else mirrored, holds)


def _is_canonical(difference: Polynomial[Atom], mirrored: Polynomial[Atom]) -> bool:
    # Python hashes -1 as it does -2, so the mirror images can share a hash.
    return (hash(difference), difference.constant_term) <= (hash(mirrored), mirrored.constant_term)


def implied_by(condition: Value, holds: bool) -> Iterator[Constraint]:
    """The condition itself, and each part of it that it settles."""
    test = condition.bare
    if test.op is Opcode.NOT:
        yield from implied_by(test.args[0], not holds)
        return
    if test.op in (Opcode.AND, Opcode.OR):
        open_parts = [part for part in test.args if part.const is None]
        if holds == (test.op is Opcode.AND) or len(open_parts) == 1:
            for part in open_parts:
                yield from implied_by(part, holds)
    yield constraint_of(test, holds)


def contradict(first: Iterable[Constraint], second: frozenset[Constraint]) -> bool:
    return any(constraint.opposite in second for constraint in first)


def edge_of(constraint: Constraint, loop: Loop) -> Edge | None:
    growth = slope(constraint.difference, loop.iteration)
    step = growth.constant if growth is not None else None
    if step not in (1, -1):
        return None
    # As `iteration == bound` or `iteration < bound`.
    bound, holds = polynomial_of(loop.iteration) - constraint.difference * step, constraint.holds
    if constraint.op is Opcode.LT and step == -1:
        bound, holds = bound + 1, not holds
    if bound.constant is not None and (loop.trips is None or bound != polynomial_of(loop.trips) - 1 or bound == 0):
        return Edge(True, holds, bound.constant == (constraint.op is Opcode.LT))
    remaining = (polynomial_of(loop.trips) - bound).constant if loop.trips is not None else None
    return None if remaining is None else Edge(False, holds == (constraint.op is Opcode.EQ), remaining == 1)


def is_unlisted_case(arm: Arm) -> bool:
    """Whether this is the missing last `else` of a chain. Such a chain lists the cases that the code is for."""
    branch = arm.parent
    if arm.taken or arm.events or branch is None:
        return False
    outer = branch.parent
    return isinstance(outer, Arm) and not outer.taken and outer.events == [branch]


class Guards:
    """What must hold for an event to run: the arms around it, and that no earlier jump skipped it."""

    def __init__(self) -> None:
        self._stretches: dict[Region, list[tuple[int, frozenset[Constraint]]]] = {}
        """What holds in a region after each point in its order, from the last point back."""
        self._is_live: dict[frozenset[Constraint], bool] = {}

    def of_arm(self, arm: Arm) -> frozenset[Constraint]:
        known: frozenset[Constraint] | None = arm.constraints
        if known is None:
            known = arm.constraints = frozenset(implied_by(arm.condition, arm.taken))
        return known

    def of(self, event: Event) -> frozenset[Constraint]:
        region = event.parent
        if region is None:
            return frozenset()
        if (stretches := self._stretches.get(region)) is None:
            entry = self.of(region) | self.of_arm(region) if isinstance(region, Arm) else self.of(region)
            stretches = self._stretches[region] = [(0, entry)]
            for order, constraints in self._early_exits(region):
                stretches.insert(0, (order, stretches[0][1] | constraints))
        for order, constraints in stretches:
            if order < event.order:
                return constraints
        return stretches[-1][1]

    def _early_exits(self, region: Region) -> Iterator[tuple[int, frozenset[Constraint]]]:
        for branch in region.events:
            if isinstance(branch, Branch):
                for arm in branch.events:
                    if isinstance(arm, Arm) and arm.events and isinstance(arm.events[-1], Jump):
                        yield branch.order, frozenset(implied_by(arm.condition, not arm.taken))

    def nested(self, first: Event, second: Event) -> bool:
        """Whether one event runs whenever the other does. Unrelated conditions do not count: they may be exclusive."""
        ours, theirs = self.of(first), self.of(second)
        return (ours <= theirs or theirs <= ours) and self.is_live(first) and self.is_live(second)

    def is_live(self, event: Event) -> bool:
        """False if the conditions around an event contradict each other."""
        constraints = self.of(event)
        if constraints not in self._is_live:
            self._is_live[constraints] = not contradict(constraints, constraints)
        return self._is_live[constraints]


def mostly_makes_fewer(loop: Loop, passes: int, bounds: Bounds) -> bool:
    """Whether its count, or a test of that on the way to it, holds a loop under some passes or cuts it off there."""
    if loop.trips is None:
        return False
    if (fixed := loop.most_trips) is not None:
        return fixed < passes or (fixed == passes and loop.trips.const is None)
    tests = (each for each in Guards().of(loop) if each.op is Opcode.LT)
    negative = (each.difference if each.holds else each.difference * -1 - 1 for each in tests)
    limits = ((polynomial_of(loop.trips) - each - 1).constant for each in negative)
    return any(each is not None and each <= passes for each in (Ranges(bounds).of(loop.trips).high, *limits))


def leaves_before(first: Event, second: Event) -> bool:
    """Whether, after `first`, a jump may skip a later event that lies outside `first`'s own branch."""
    for arm in first.guards:
        if second.is_inside(arm):
            break
        jumps = (event for event in arm.walk() if isinstance(event, Jump) and event.order > first.order)
        if any(jump.target is None or second.is_inside(jump.target) for jump in jumps):
            return True
    return False


def for_other_keys(some: Sequence[Arm], others: Sequence[Arm]) -> bool:
    """`if (key == 1) ...` and a later `if (key == 2) ...` exclude each other, as do tests for different types."""
    mine, theirs = ([_choices(arm.condition) for arm in arms if arm.taken] for arms in (some, others))
    return any(a and b and len({subject for subject, _ in a | b}) == 1 and not a & b for a in mine for b in theirs)


def for_other_launches(some: Sequence[Arm], others: Sequence[Arm]) -> bool:
    """Likewise, but not for a key that another core or a later pass may find different."""
    mine, theirs = ([arm for arm in arms if not arm.condition.traits & ~(LOADED | OPAQUE)] for arms in (some, others))
    return for_other_keys(mine, theirs)


def _choices(condition: Value) -> set[tuple[object, object]]:
    """What is compared and with which key, for each way in which a condition holds. Empty if it is of another form."""
    test = condition.bare
    if test.op is Opcode.OR:
        sides = [_choices(side) for side in test.args]
        return sides[0] | sides[1] if all(sides) else set()
    if typed := _TYPE_TEST.fullmatch(test.name):
        return {(typed[1], typed[2])}
    if pair := _SAME_TYPE.fullmatch(test.name):
        plain = [each for each in pair.groups() if _PLAIN_TYPE.fullmatch(each)]
        return {(each, plain[0]) for each in pair.groups() if each not in plain} if plain else set()
    if test.name == "TILING_KEY_IS" and test.args:
        return {(test.name, polynomial_of(test.args[0]))}
    return (
        {(polynomial_of(test.args[0]), test.args[1].const)}
        if test.op is Opcode.EQ and test.args[1].const is not None
        else set()
    )
