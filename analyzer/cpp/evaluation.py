"""Works out a symbolic value for given inputs."""

from __future__ import annotations

from collections.abc import Callable

from kernlint.analyzer.cpp.types import convert
from kernlint.analyzer.cpp.values import Carried, Value, binary, constant, unary

Number = int | float
_LEAVES = frozenset({"input", "unknown", "load", "core", "symbol", "field", "call", "after"})


def is_leaf(value: Value) -> bool:
    return value.const is None and value.op in _LEAVES


class Evaluation:
    """`given` answers for the leaves, a loop's `iteration` among them. None, from either side, is unknown."""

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
        if op in ("&&", "||"):
            sides = (first, self(value.args[1]))
            if any(side is not None and bool(side) == (op == "||") for side in sides):
                return int(op == "||")
        if first is None:
            return None
        if isinstance(value, Carried):
            step, passes = self(value.step) if value.step else 0, self(value.iteration)
            return None if step is None or passes is None else first + step * passes
        if op in ("var", "cast"):
            return convert(first, value.type)
        if op == "select":
            return self(value.args[1 if first else 2])
        left = constant(first, value.args[0].type)
        if len(value.args) == 1:
            return unary("-" if op == "neg" else op, left).const
        second = self(value.args[1])
        return None if second is None else binary(op, left, constant(second, value.args[1].type)).const
