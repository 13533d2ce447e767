"""The register instructions that the 950's library makes of a tensor call in its short form.

A vector function with the same instructions therefore gives the same bits.
"""

from enum import StrEnum
from typing import NamedTuple

from kernlint.analyzer.ascend.api import element_types as t
from kernlint.analyzer.ascend.api.entry import Combine


class Argument(StrEnum):
    """What follows a tensor call's destination."""

    TENSOR = "T"
    FIRST_ELEMENT = "F"
    """A tensor that stands for a scalar."""
    BITS = "B"
    """A tensor with one bit for each element."""
    SCRATCH = "W"
    SCALAR = "S"
    MODE = "M"
    COUNT = "N"
    FALSE = "0"

    @property
    def is_tensor(self) -> bool:
        return self in "TFBW"


class Instruction(NamedTuple):
    call: str
    operands: str
    """`a`, `b` and `c` are the tensor call's inputs, `d` is its destination, `r` the last result, and `1` is one."""
    mode: str = ""


class RegisterForm(NamedTuple):
    arguments: tuple[Argument, ...]
    instructions: tuple[Instruction, ...]
    """With none, the result is the input."""
    needs_mode: str = ""
    types: frozenset[str] = t.REALS - t.INT64


def _forms(
    signatures: str, *steps: str, mode: str = "", types: frozenset[str] = t.REALS - t.INT64
) -> list[RegisterForm]:
    instructions = tuple(Instruction(*step.split()) for step in steps)
    return [RegisterForm(tuple(map(Argument, each)), instructions, mode, types) for each in signatures.split()]


_ROUNDINGS = {"Ceil": "CEIL", "Floor": "FLOOR", "Trunc": "TRUNC", "Round": "RINT", "Rint": "RINT"}
_UNARY, _BINARY = "Abs Neg Relu Exp Ln Log Sqrt Not", "Add Sub Mul Div Max Min And Or Prelu AbsSub"
_SCALAR = "Adds Muls Maxs Mins LeakyRelu"
_WITH_SCALAR = "TSN TFN"

REGISTER_FORMS = {
    **{name: _forms("TN", f"{name} a") for name in _UNARY.split()},
    **{name: _forms("TTN", f"{name} ab") for name in _BINARY.split()},
    **{name: _forms(_WITH_SCALAR, f"{name} ab") for name in _SCALAR.split()},
    **{name: _forms("TN", f"Truncate a CAST_{mode}") for name, mode in _ROUNDINGS.items()},
    "Subs": _forms(f"{_WITH_SCALAR} STN", "Sub ab"),
    "Divs": _forms(f"{_WITH_SCALAR} STN", "Div ab"),
    "Reciprocal": _forms("TN", "Div 1a", types=t.FLOATS),
    "Rsqrt": _forms("TN", "Sqrt a", "Div 1r", types=t.FLOAT),
    "Axpy": _forms("TSN", "Axpy dab"),
    "MulAddDst": _forms("TTN", "MulAddDst dab"),
    "FusedMulAdd": _forms("TTN", "MulDstAdd dab"),
    "Fma": _forms("TTTN", "MulDstAdd abc", types=t.FLOATS),
    "ShiftLeft": _forms("TSN", "ShiftLefts ab"),
    "ShiftRight": _forms("TSN", "ShiftRights ab"),
    "Cast": _forms("TMN", "Cast a"),
    "Copy": _forms("TN", "Move a"),
    "Duplicate": _forms("SN FN"),
    "Compare": _forms("TTMN", "Compare ab"),
    "Compares": _forms("TSMN TFMN", "Compares ab"),
    "Select": [
        *_forms("BTTMN", "Select bca", mode="VSEL_TENSOR_TENSOR_MODE"),
        *_forms("BTSMN BSTMN", "Select bca", mode="VSEL_TENSOR_SCALAR_MODE"),
    ],
    "ReduceSum": _forms("TWN", "Reduce a SUM", types=t.FLOAT),
    "ReduceMax": _forms("TWN TWN0", "Reduce a MAX", types=t.FLOATS),
    "ReduceMin": _forms("TWN TWN0", "Reduce a MIN", types=t.FLOATS),
}  # fmt: skip

TAKING_A_REGISTER = {"Compares": "Compare", "LeakyRelu": "Prelu", "Axpy": "MulAddDst"}
"""Like `ApiCall.vector_form`, for calls whose template arguments or name change in more than a letter."""
REDUCING_WITH = {"SUM": Combine.ADD, "MAX": Combine.MAX, "MIN": Combine.MIN}
SCALAR_ARITHMETIC = {
    "+": Instruction("Adds", "ab"),
    "-": Instruction("Sub", "ab"),
    "*": Instruction("Muls", "ab"),
    "/": Instruction("Div", "ab", "exact"),
    "sqrt": Instruction("Sqrt", "a", "exact"),
    "negate": Instruction("Neg", "a"),
}
"""What gives the scalar unit's result for floats. Without their `exact` mode, two of these may miss by an ulp."""
SHIFTS = frozenset({"ShiftLefts", "ShiftRights"})
"""Their scalar is an `int16_t`, whatever the register holds."""
COMPARISONS = frozenset({"Compare", "Compares"})
READERS_OF_LAST_REDUCTION = ("GetAccVal", "GetReduceRepeatSumSpr", "GetReduceMaxMinCount", "GetReduceRepeatMaxMinSpr")
