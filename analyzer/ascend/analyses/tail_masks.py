"""Finds loops that count a mask down with `UpdateMask`, and tells whether their last mask may be partial."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from kernlint.analyzer.ascend.api import OpKind, Trait
from kernlint.analyzer.ascend.ir.events import Loop, Op
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.ascend.ir.objects import Object
from kernlint.analyzer.symbolic.facts import proved
from kernlint.analyzer.symbolic.normal_form import Atom, polynomial_of
from kernlint.analyzer.symbolic.opcodes import Opcode
from kernlint.analyzer.symbolic.polynomials import Polynomial
from kernlint.analyzer.symbolic.ranges import upper_bound
from kernlint.analyzer.symbolic.values import Carried, Value


class Countdown(NamedTuple):
    """`UpdateMask(count)` in a loop that hands `count` on from pass to pass."""

    maker: Op
    loop: Loop
    counter: Carried
    lanes: Polynomial[Atom]
    """What one pass takes off the count."""

    @property
    def start(self) -> Value:
        return self.counter.args[0]

    @property
    def may_end_short(self) -> bool:
        """Whether a pass after the first may have a partial mask."""
        trips, lanes = self.loop.trips, self.lanes
        if trips is None or is_at_most_one(trips):
            return False
        start, passes = polynomial_of(self.start), polynomial_of(trips)
        spare = (start - passes * lanes).constant
        if spare is not None:
            return spare < 0
        rounds_down = passes.atom is not None and passes.atom.op is Opcode.DIV and passes.atom.operands[0] == start
        peels_last = passes.constant_term < 0 or _is_guarded_decrement(passes.atom)
        return not (peels_last or rounds_down or start.divided_by(lanes) is not None)


class LastMaskUse(NamedTuple):
    op: Op
    accumulator: Object
    loop: Loop
    """The loop that fills the accumulator."""
    maker: Op
    """The `UpdateMask` that gives the partial mask."""


def is_at_most_one(trips: Value) -> bool:
    return any(most is not None and most <= 1 for most in (polynomial_of(trips).constant, proved(upper_bound(trips))))


def _is_guarded_decrement(atom: Atom | None) -> bool:
    """Whether a value has the form `n > 0 ? n - 1 : 0`."""
    return (
        atom is not None
        and atom.op in (Opcode.SELECT, Opcode.MAX)
        and any(part.constant_term < 0 for part in atom.operands)
    )


def countdowns(kernel: Kernel) -> Iterator[Countdown]:
    for op in kernel.ops(OpKind.REGISTER):
        if op.has(Trait.COUNTS_DOWN) and (found := countdown_of(op)):
            yield found


def countdown_of(maker: Op) -> Countdown | None:
    cell = maker.cells[0] if maker.has(Trait.COUNTS_DOWN) and maker.cells else None
    loop = next(iter(maker.loops), None)
    count = loop.carried.get(cell) if loop and cell else None
    if loop is None or count is None or not only_counts_down(loop.following[count], count) or count.step is None:
        return None
    return Countdown(maker, loop, count, polynomial_of(count.step) * -1)


def only_counts_down(value: Value, count: Carried) -> bool:
    """Whether nothing but `UpdateMask` lies between a counter and a later value of it."""
    while value is not count:
        if (
            value.op is Opcode.VAR
            and value.node is not None
            and value.args[0].op is Opcode.SUB
            and value.args[0].node is None
        ):
            value = value.args[0].args[0]
        elif value.op is Opcode.AFTER:
            value = value.args[1]
        elif isinstance(value, Carried):
            value = value.args[0]
        elif value.op is Opcode.SELECT:
            return all(only_counts_down(arm, count) for arm in value.args[1:])
        else:
            return False
    return True
