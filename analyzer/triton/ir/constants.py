"""Folds operators on Python numbers, which is what literals and `constexpr` values are."""

from __future__ import annotations

from kernlint.analyzer.symbolic import opcodes
from kernlint.analyzer.symbolic.opcodes import Opcode
from kernlint.analyzer.symbolic.scalars import DOUBLE, PYTHON_INT
from kernlint.analyzer.triton.ir.values import COMPARISONS

OPCODES = {
    "+": Opcode.ADD, "-": Opcode.SUB, "*": Opcode.MUL, "/": Opcode.DIV, "//": Opcode.FLOOR_DIV, "%": Opcode.FLOOR_MOD,
    "<<": Opcode.SHL, ">>": Opcode.SHR, "&": Opcode.BIT_AND, "|": Opcode.BIT_OR,
    "<": Opcode.LT, "<=": Opcode.LE, ">": Opcode.GT, ">=": Opcode.GE, "==": Opcode.EQ, "!=": Opcode.NE,
}  # fmt: skip
ARITHMETIC = frozenset({*OPCODES, "**"})
_LARGEST_EXPONENT, _LARGEST_INTEGER = 64, 2**128


def fold(op: str, left: float | None, right: float | None) -> float | None:
    """None unless both operands are known, and the result is defined and of a sensible size."""
    if left is None or right is None or op not in ARITHMETIC or (op in ("**", "<<") and abs(right) > _LARGEST_EXPONENT):
        return None
    is_float = op == "/" or isinstance(left, float) or isinstance(right, float)
    result = (
        _power(left, right)
        if op == "**"
        else opcodes.fold(OPCODES[op], DOUBLE if is_float else PYTHON_INT, left, right)
    )
    if result is None or (isinstance(result, int) and abs(result) > _LARGEST_INTEGER):
        return None
    is_logical = op in ("&", "|") and isinstance(left, bool) and isinstance(right, bool)
    return bool(result) if is_logical or op in COMPARISONS else result


def _power(base: float, exponent: float) -> float | None:
    try:
        result = base**exponent
    except ArithmeticError:
        return None
    return result if isinstance(result, int | float) else None
