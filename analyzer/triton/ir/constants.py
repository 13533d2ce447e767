"""Folds operators on Python numbers, which is what literals and `constexpr` values are."""

from __future__ import annotations

from kernlint.analyzer.symbolic import opcodes
from kernlint.analyzer.symbolic.opcodes import Opcode
from kernlint.analyzer.symbolic.scalars import DOUBLE, PYTHON_INT
from kernlint.analyzer.triton.ir.values import COMPARISONS, TritonOp

OPCODES = {
    TritonOp.ADD: Opcode.ADD, TritonOp.SUB: Opcode.SUB, TritonOp.MUL: Opcode.MUL, TritonOp.DIV: Opcode.DIV,
    TritonOp.FLOOR_DIV: Opcode.FLOOR_DIV, TritonOp.MOD: Opcode.FLOOR_MOD, TritonOp.SHL: Opcode.SHL,
    TritonOp.SHR: Opcode.SHR, TritonOp.AND: Opcode.BIT_AND, TritonOp.OR: Opcode.BIT_OR, TritonOp.LT: Opcode.LT,
    TritonOp.LE: Opcode.LE, TritonOp.GT: Opcode.GT, TritonOp.GE: Opcode.GE, TritonOp.EQ: Opcode.EQ,
    TritonOp.NE: Opcode.NE,
}  # fmt: skip
ARITHMETIC = frozenset({*OPCODES, TritonOp.POW})
_LARGEST_EXPONENT, _LARGEST_INTEGER = 64, 2**128


def fold(op: TritonOp, left: float | None, right: float | None) -> float | None:
    """None unless both operands are known, and the result is defined and of a sensible size."""
    if (
        left is None
        or right is None
        or op not in ARITHMETIC
        or (op in (TritonOp.POW, TritonOp.SHL) and abs(right) > _LARGEST_EXPONENT)
    ):
        return None
    is_float = op == TritonOp.DIV or isinstance(left, float) or isinstance(right, float)
    result = (
        _power(left, right)
        if op == TritonOp.POW
        else opcodes.fold(OPCODES[op], DOUBLE if is_float else PYTHON_INT, left, right)
    )
    if result is None or (isinstance(result, int) and abs(result) > _LARGEST_INTEGER):
        return None
    is_logical = op in (TritonOp.AND, TritonOp.OR) and isinstance(left, bool) and isinstance(right, bool)
    return bool(result) if is_logical or op in COMPARISONS else result


def _power(base: float, exponent: float) -> float | None:
    try:
        result = base**exponent
    except ArithmeticError:
        return None
    return result if isinstance(result, int | float) else None
