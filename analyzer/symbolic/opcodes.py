"""The ways in which a value is made, and what each operator computes."""

import operator
from collections.abc import Callable
from enum import Enum
from typing import Any

from kernlint.analyzer.symbolic.scalars import Number, ScalarType, convert


class Opcode(Enum):
    """The value of a member is how it is printed."""

    CONST = "const"
    INPUT = "input"
    """A parameter, a tiling field, or a member that nothing has set."""
    UNKNOWN = "unknown"
    """The result of code that was not followed. Its arguments are what it may depend on."""
    LOAD = "load"
    """Read from memory."""
    ITERATION = "iteration"
    """0 in a loop's first pass, 1 in the second, and so on."""
    CARRIED = "carried"
    """A variable at the top of a loop's pass; see `Carried`."""
    AFTER = "after"
    """What a loop leaves in a variable. Its arguments are the value before the loop and in the last pass."""

    CORE = "core"
    """The index of the core or program."""
    SYMBOL = "symbol"
    """Fixed at compile time but not known: an enumerator, a template argument, `sizeof(T)`.

    If it has arguments, it is one of them.
    """
    FIELD = "field"
    """A member or element of a structure whose definition was not seen."""
    CALL = "call"
    """A function without side effects."""

    VAR = "var"
    """The argument, stored in the variable `name` and so converted to its type."""
    CAST = "cast"

    NEG = "neg"
    NOT = "!"
    INVERT = "~"
    ADD = "+"
    SUB = "-"
    MUL = "*"
    DIV = "/"
    """On integers it truncates towards zero, in C++ and in a Triton kernel alike."""
    MOD = "%"
    FLOOR_DIV = "//"
    """Python's, which rounds down."""
    FLOOR_MOD = "floormod"
    CEIL_DIV = "ceildiv"
    """`(a + b - 1) / b`, with a sum that does not overflow."""
    MIN = "min"
    MAX = "max"
    BIT_AND = "&"
    BIT_OR = "|"
    BIT_XOR = "^"
    SHL = "<<"
    SHR = ">>"
    AND = "&&"
    OR = "||"
    LT = "<"
    LE = "<="
    GT = ">"
    GE = ">="
    EQ = "=="
    NE = "!="
    SELECT = "select"
    """Its arguments are the condition, the value if it holds, and the value if not."""

    __hash__ = object.__hash__  # `Enum` hashes in Python, which is too slow for the tracer.


UNIQUE = frozenset({Opcode.INPUT, Opcode.UNKNOWN, Opcode.LOAD, Opcode.ITERATION, Opcode.CARRIED, Opcode.AFTER})
"""Such a value is known to equal only itself."""
NAMED = frozenset({Opcode.CORE, Opcode.SYMBOL, Opcode.FIELD, Opcode.CALL})
"""Two such values are equal if their names and arguments are."""
CONVERSIONS = frozenset({Opcode.VAR, Opcode.CAST})
ORDERINGS = frozenset({Opcode.LT, Opcode.LE, Opcode.GT, Opcode.GE})
EQUALITIES = frozenset({Opcode.EQ, Opcode.NE})
COMPARISONS = ORDERINGS | EQUALITIES
LOGICAL = frozenset({Opcode.AND, Opcode.OR})
SHIFTS = frozenset({Opcode.SHL, Opcode.SHR})
REMAINDERS = frozenset({Opcode.MOD, Opcode.FLOOR_MOD})
DIVISIONS = REMAINDERS | {Opcode.DIV, Opcode.FLOOR_DIV, Opcode.CEIL_DIV}

MIRRORED = {Opcode.LT: Opcode.GT, Opcode.LE: Opcode.GE, Opcode.GT: Opcode.LT, Opcode.GE: Opcode.LE}
"""The same ordering with its operands swapped."""


def truncated_quotient(left: int, right: int) -> int:
    return abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1)


def _quotient(left: Number, right: Number) -> Number:
    return truncated_quotient(left, right) if isinstance(left, int) and isinstance(right, int) else left / right


FOLDS: dict[Opcode, Callable[..., Any]] = {
    Opcode.NEG: operator.neg,
    Opcode.NOT: operator.not_,
    Opcode.INVERT: operator.invert,
    Opcode.ADD: operator.add,
    Opcode.SUB: operator.sub,
    Opcode.MUL: operator.mul,
    Opcode.DIV: _quotient,
    Opcode.MOD: lambda left, right: left - truncated_quotient(left, right) * right,
    Opcode.FLOOR_DIV: operator.floordiv,
    Opcode.FLOOR_MOD: operator.mod,
    Opcode.CEIL_DIV: lambda left, right: truncated_quotient(left + right - 1, right),
    Opcode.MIN: min,
    Opcode.MAX: max,
    Opcode.BIT_AND: operator.and_,
    Opcode.BIT_OR: operator.or_,
    Opcode.BIT_XOR: operator.xor,
    Opcode.SHL: operator.lshift,
    Opcode.SHR: operator.rshift,
    Opcode.AND: lambda left, right: bool(left and right),
    Opcode.OR: lambda left, right: bool(left or right),
    Opcode.LT: operator.lt,
    Opcode.LE: operator.le,
    Opcode.GT: operator.gt,
    Opcode.GE: operator.ge,
    Opcode.EQ: operator.eq,
    Opcode.NE: operator.ne,
}
OPERATORS = frozenset({*FOLDS, *CONVERSIONS, Opcode.SELECT})
"""Such a value follows from its arguments. The others are leaves."""


def fold(op: Opcode, kind: ScalarType | None, *operands: Number) -> Number | None:
    """What an operator gives when it computes in the type `kind`. None where the result is undefined."""
    try:
        if op in SHIFTS:
            if not 0 <= operands[1] < (kind.bits if kind else 64):
                return None
            result = FOLDS[op](convert(operands[0], kind), operands[1])
        elif len(operands) == 2:
            result = FOLDS[op](convert(operands[0], kind), convert(operands[1], kind))
        else:
            result = FOLDS[op](convert(operands[0], kind))
        return int(result) if type(result) is bool else convert(result, kind)
    except (ArithmeticError, TypeError, ValueError):
        return None
