"""Builds the values of operators by a language's rules: which type each computes in, and what constants give."""

from __future__ import annotations

from abc import ABC, abstractmethod
from functools import cache

from kernlint.analyzer.symbolic.opcodes import COMPARISONS, CONVERSIONS, LOGICAL, SHIFTS, Opcode, fold
from kernlint.analyzer.symbolic.scalars import (
    BFLOAT16,
    BOOL,
    DOUBLE,
    FLOAT,
    HALF,
    INT32,
    INT64,
    PYTHON_INT,
    UINT64,
    ScalarType,
)
from kernlint.analyzer.symbolic.values import ZERO, Carried, ComparisonValue, Located, Value, cast


class Arithmetic(ABC):
    """Use `CPP` or `TRITON`. The values that they build carry their types, so nothing else depends on the language."""

    @abstractmethod
    def promoted(self, kind: ScalarType | None) -> ScalarType | None:
        """The type of `-x`."""

    @abstractmethod
    def common_type(self, op: Opcode, left: ScalarType | None, right: ScalarType | None) -> ScalarType | None:
        """The type that a binary operator computes in. None if it cannot be told."""

    def unary(self, op: Opcode, operand: Value, node: Located | None = None) -> Value:
        kind, number = self.promoted(operand.type), operand.const
        if number is not None:
            number = fold(op, kind, number)
        return Value(op, (operand,), BOOL if op is Opcode.NOT else kind, node, "", number)

    def binary(self, op: Opcode, left: Value, right: Value, node: Located | None = None) -> Value:
        a, b = left.const, right.const
        if op in LOGICAL:
            deciding = op is Opcode.OR
            if (a is not None and bool(a) == deciding) or (b is not None and bool(b) == deciding):
                return Value(op, (left, right), BOOL, node, "", int(deciding))
            return Value(op, (left, right), BOOL, node, "", None if a is None or b is None else int(not deciding))
        kind = self.common_type(op, left.type, right.type)
        number = None if a is None or b is None else fold(op, kind, a, b)
        if op not in COMPARISONS:
            return Value(op, (left, right), kind, node, "", number)
        comparison = ComparisonValue(op, (left, right), BOOL, node, "", number)
        comparison.compared_as = kind
        return comparison

    def select(self, condition: Value, then: Value, otherwise: Value, node: Located | None = None) -> Value:
        is_alike = then.type is otherwise.type
        kind = then.type if is_alike else self.common_type(Opcode.SELECT, then.type, otherwise.type)
        if condition.const is not None:
            return cast(then if condition.const else otherwise, kind, node)
        if then is otherwise or (then.const is not None and then.const == otherwise.const):
            return then if is_alike else cast(then, kind, node)
        return Value(Opcode.SELECT, (condition, then, otherwise), kind, node)

    def step_of(self, carried: Carried, following: Value) -> Value | None:
        """What a pass adds to a variable that it leaves as `following`. None unless every pass adds the same."""
        step, value, varying = ZERO, following, carried.iteration.traits
        while value is not carried:
            if value.is_float != carried.is_float or (value.type and value.type.bits < (carried.bits or 0)):
                return None  # On the way, the sum is rounded or cut to fewer bits than the variable has.
            if value.op in CONVERSIONS:
                value = value.args[0]
            elif value.op in (Opcode.ADD, Opcode.SUB) and not value.args[1].traits & varying:
                step, value = self.binary(value.op, step, _signed(value.args[1])), value.args[0]
            elif value.op is Opcode.ADD and not value.args[0].traits & varying:
                step, value = self.binary(Opcode.ADD, step, _signed(value.args[0])), value.args[1]
            else:
                return None
        return step


def _signed(value: Value) -> Value:
    """Keeps a step that counts down negative, where unsigned arithmetic would wrap it."""
    return value if value.is_float else cast(value, INT64, value.node)


def _wider_integer(left: ScalarType, right: ScalarType) -> ScalarType:
    """Of two with the same width, the unsigned one."""
    return max(left, right, key=lambda kind: (kind.bits, kind.is_unsigned))


class _Cpp(Arithmetic):
    def promoted(self, kind: ScalarType | None) -> ScalarType | None:
        return INT32 if kind is not None and kind.bits < 32 and not kind.is_float else kind

    def common_type(self, op: Opcode, left: ScalarType | None, right: ScalarType | None) -> ScalarType | None:
        if left is right and left is not None and left.bits >= 32:
            return left
        return self.promoted(left) if op in SHIFTS else _usual_conversion(left, right)


@cache
def _usual_conversion(left: ScalarType | None, right: ScalarType | None) -> ScalarType | None:
    left, right = CPP.promoted(left), CPP.promoted(right)
    if left is right:
        return left
    if DOUBLE in (left, right) or FLOAT in (left, right):
        return DOUBLE if DOUBLE in (left, right) else FLOAT
    if left is None or right is None:
        return UINT64 if UINT64 in (left, right) else None  # No other integer type wins against every type.
    return None if left.is_float or right.is_float else _wider_integer(left, right)


class _Triton(Arithmetic):
    """Narrow integers stay narrow, and a Python number takes the type of the tensor that it meets."""

    def promoted(self, kind: ScalarType | None) -> ScalarType | None:
        return kind

    def common_type(self, op: Opcode, left: ScalarType | None, right: ScalarType | None) -> ScalarType | None:
        if left is None or right is None:
            return None
        if (left is PYTHON_INT) != (right is PYTHON_INT):
            tensor = right if left is PYTHON_INT else left
            left = right = INT32 if tensor is BOOL else tensor
        if not (left.is_float or right.is_float):
            return _wider_integer(left, right)
        if DOUBLE in (left, right):
            return DOUBLE
        if FLOAT in (left, right) or op in (Opcode.DIV, Opcode.MOD):
            return FLOAT
        return (
            HALF if HALF in (left, right) else left if left is right else FLOAT if BFLOAT16 in (left, right) else None
        )

    def binary(self, op: Opcode, left: Value, right: Value, node: Located | None = None) -> Value:
        """`//` and `%` round down between Python numbers, and truncate once a tensor takes part."""
        if op in _TRUNCATING and any(side.type not in (None, PYTHON_INT) for side in (left, right)):
            op = _TRUNCATING[op]
        return super().binary(op, left, right, node)


_TRUNCATING = {Opcode.FLOOR_DIV: Opcode.DIV, Opcode.FLOOR_MOD: Opcode.MOD}

CPP: Arithmetic = _Cpp()
TRITON: Arithmetic = _Triton()
