"""Writes a traced scalar as C++ that means the same in place of the loop."""

from __future__ import annotations

import re

from kernlint.analyzer.ascend.api import OpKind
from kernlint.analyzer.ascend.ir.events import Op
from kernlint.analyzer.ascend.tracing.expressions import scalar
from kernlint.analyzer.symbolic.opcodes import COMPARISONS, CONVERSIONS, LOGICAL, SHIFTS, Opcode
from kernlint.analyzer.symbolic.scalars import FLOAT, INT64, ScalarType
from kernlint.analyzer.symbolic.values import Value
from kernlint.fixers.ascend.elements.reading import Reading
from kernlint.fixers.ascend.elements.streams import Stride, Walk
from kernlint.fixers.ascend.formulas import formula, spelled
from kernlint.fixers.ascend.writing import operand
from kernlint.fixers.registry import Refusal

_INFIX = {Opcode.ADD, Opcode.SUB, Opcode.MUL, Opcode.DIV, Opcode.MOD, Opcode.BIT_AND, *SHIFTS, *COMPARISONS, *LOGICAL}
_PREFIX = {Opcode.NEG: "-", Opcode.NOT: "!", Opcode.INVERT: "~"}


def converted(text: str, kind: ScalarType) -> str:
    if kind is FLOAT and text.lstrip("-").isdigit():
        return f"{text}.0f"
    if kind is FLOAT and re.fullmatch(r"-?\d+\.\d{0,6}", text):
        return f"{text}f"
    return f"static_cast<{kind.name}>({text})"


class Spelling:
    def __init__(self, reading: Reading) -> None:
        self._reading, self._loop = reading, reading.loop
        self._reads = {op.result: op for op in self._loop.ops(OpKind.GET_VALUE)}
        self._varies: dict[Value, bool] = {}
        self.walks: dict[Value, Walk] = {}
        """The rewrite keeps these up to date, so they go by their names."""
        self.equals: dict[Value, Value] = {}
        """Other offsets, in terms of the counter."""

    def varies(self, value: Value) -> bool:
        """Unlike `Loop.changes`, it takes a fixed element for the same in every pass, which is proved later."""
        if value not in self._varies:
            is_derived = bool(value.args) and value.op not in (Opcode.CARRIED, Opcode.UNKNOWN)
            changes = self._loop.changes(value)
            self._varies[value] = changes and (not is_derived or any(map(self.varies, value.args)))
        return self._varies[value]

    def tensor(self, op: Op) -> str:
        if op not in self._reading.tensors:
            raise Refusal(f"line {op.span.line} goes through a raw pointer, and the model cannot time that")
        if (text := self._reading.spellings.get(self._reading.tensors[op])) is None:
            raise Refusal(f"the tensor on line {op.span.line} has no name outside the loop")
        return text

    def of(self, value: Value, counter: str = "") -> str:
        """`counter` stands for the loop's own."""
        if counter and value is self._loop.counter:
            return counter
        if counter and value in self.equals:
            return self.index(self.equals[value], counter)
        if counter and value in self.walks:
            return self.walks[value].name
        if (text := self._reading.spellings.get(value)) is not None:
            return text
        if (op := self._reads.get(value)) is not None:
            return f"{self.tensor(op)}.GetValue({self.of(scalar(op.args[0]), counter)})"
        if value.op is Opcode.CONST and value.integer is not None:
            return str(value.integer)
        if value.op in CONVERSIONS:
            text = self.of(value.args[0], counter)
            if value.type is None:
                raise Refusal(f"the type of `{value.name or text}` is not known")
            return text if value.type is value.args[0].type else converted(text, value.type)
        if value.op not in {*_INFIX, *_PREFIX, Opcode.SELECT, Opcode.CALL}:
            raise Refusal(f"`{value.name or 'a value'}` cannot be written outside the loop")
        return self._operator(value, [self.of(each, counter) for each in value.args])

    def _operator(self, value: Value, args: list[str]) -> str:
        if value.op is Opcode.CALL:
            return f"{value.name}({', '.join(args)})"
        if value.op in _PREFIX:
            return _PREFIX[value.op] + operand(args[0])
        if value.op is Opcode.SELECT:
            return "{} ? {} : {}".format(*map(operand, args))
        if value.op is Opcode.ADD and not value.is_float and "0" not in args:
            return (
                spelled(formula(args[0]) + formula(args[1])) if args[0] != args[1] else " + ".join(map(operand, args))
            )
        return f"{operand(args[0])} {value.op.value} {operand(args[1])}"

    def index(self, value: Value, counter: str) -> str:
        """Like `of`, but without the terms that are 0, and the conversions that an index does not need."""
        while value.op in CONVERSIONS and (value.bits or 0) >= (value.args[0].bits or 64) and self.varies(value):
            value = value.args[0]
        if counter != "0" or not self.varies(value):
            return self.of(value, counter)
        if value is self._loop.counter:
            return counter
        if value.op is Opcode.ADD:
            for side, other in (value.args, value.args[::-1]):
                if self.varies(side) and self.index(side, counter) == "0":
                    return self.index(other, counter)
        takes_away = value.op is Opcode.SUB and value.args[0].type is value.type and self.varies(value.args[1])
        if takes_away and self.index(value.args[1], counter) == "0":
            return self.index(value.args[0], counter)
        factors = value.args if value.op in (Opcode.MUL, *CONVERSIONS) else ()
        if any(self.varies(each) and self.index(each, counter) == "0" for each in factors):
            return "0"
        if value.op is Opcode.ADD:
            return spelled(sum((formula(self._term(each, value)) for each in value.args), formula(0)))
        return self.of(value, counter)

    def stride(self, index: Value) -> Stride | None:
        """For an index that grows evenly. None unless one product says by how much."""
        factors, is_backward, value = list[str](), False, index.bare
        while value is not self._loop.counter and value not in self.walks:
            value = self.equals.get(value, value)
            moving = [each for each in value.args if self.varies(each)]
            if len(moving) != 1 or value.op not in (Opcode.ADD, Opcode.SUB, Opcode.MUL, Opcode.SHL):
                return None
            other = value.args[value.args[0] is moving[0]]
            if value.op is Opcode.SHL and other.op is not Opcode.CONST:
                return None
            if value.op in (Opcode.MUL, Opcode.SHL):
                factors.insert(0, self.of(other) if value.op is Opcode.MUL else str(1 << (other.integer or 0)))
            is_backward ^= value.op is Opcode.SUB and other is value.args[0]
            value = moving[0].bare
        if walk := self.walks.get(value):
            factors, is_backward = [walk.step, *factors], is_backward ^ walk.is_backward
        first, *rest = [each for each in factors if each != "1"] or ["1"]
        text = " * ".join([converted(first, INT64), *map(operand, rest)]) if rest else first
        slope = self._loop.stride(index)
        const = slope.constant if slope is not None else None
        return Stride(text, is_backward, const and (-const if is_backward else const))

    def _term(self, value: Value, total: Value) -> str:
        """One that has lost a wider part is widened again, since its sum may need that."""
        if not self.varies(value):
            return self.of(value)
        is_as_wide = all(
            each.type is total.type for each in value.walk() if self.varies(each) and each.op is Opcode.ADD
        )
        others = [each for each in total.args if each is not value]
        text = self.index(value, "0")
        is_needed = total.type is not None and others[0].type is not total.type and (total.bits == 64 or not is_as_wide)
        return converted(text, total.type) if is_needed and total.type else text
