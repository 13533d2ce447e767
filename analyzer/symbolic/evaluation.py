"""Works out a value for given inputs, as the machine would."""

from __future__ import annotations

from collections.abc import Callable

from kernlint.analyzer.symbolic.opcodes import CONVERSIONS, LOGICAL, NAMED, UNIQUE, Opcode, fold
from kernlint.analyzer.symbolic.scalars import Number, convert
from kernlint.analyzer.symbolic.values import Carried, Value

_LEAVES = (UNIQUE | NAMED) - {Opcode.CARRIED}


def is_leaf(value: Value) -> bool:
    return value.const is None and value.op in _LEAVES


class Evaluation:
    """`given` answers for the leaves, a loop's iteration among them. None, from either side, means unknown."""

    def __init__(self, given: Callable[[Value], Number | None]) -> None:
        self._given = given
        self._known: dict[Value, Number | None] = {}

    def __call__(self, value: Value) -> Number | None:
        if value.const is not None:
            return value.const
        if value not in self._known:
            self._known[value] = self._compute(value)
        return self._known[value]

    def _compute(self, value: Value) -> Number | None:
        op = value.op
        if op in _LEAVES:
            return self._given(value)
        first = self(value.args[0])
        if op in LOGICAL:
            sides, deciding = (first, self(value.args[1])), op is Opcode.OR
            if any(side is not None and bool(side) == deciding for side in sides):
                return int(deciding)
            return None if None in sides else int(not deciding)
        if first is None:
            return None
        if isinstance(value, Carried):
            # A variable that does not step evenly is taken at its first value.
            step, passes = self(value.step) if value.step else 0, self(value.iteration)
            return None if step is None or passes is None else convert(first + step * passes, value.type)
        if op in CONVERSIONS:
            return convert(first, value.type)
        if op is Opcode.SELECT:
            chosen = self(value.args[1 if first else 2])
            return None if chosen is None else convert(chosen, value.type)
        if len(value.args) == 1:
            return fold(op, value.args[0].type if op is Opcode.NOT else value.type, first)
        second = self(value.args[1])
        return None if second is None else fold(op, value.operand_type, first, second)
