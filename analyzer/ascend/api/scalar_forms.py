"""The tensor calls that do to every element what an operator or a function does to one scalar."""

from typing import NamedTuple

from kernlint.analyzer.ascend.api.entry import Combine
from kernlint.analyzer.symbolic.opcodes import Opcode


class TensorForms(NamedTuple):
    of_tensors: str
    with_scalar: str = ""
    """Only those that every chip has."""


OPERATOR_FORMS = {
    Opcode.ADD: TensorForms("Add", "Adds"),
    Opcode.SUB: TensorForms("Sub"),
    Opcode.MUL: TensorForms("Mul", "Muls"),
    Opcode.DIV: TensorForms("Div"),
    Opcode.MAX: TensorForms("Max", "Maxs"),
    Opcode.MIN: TensorForms("Min", "Mins"),
    Opcode.SHL: TensorForms("", "ShiftLeft"),
    Opcode.SHR: TensorForms("", "ShiftRight"),
}
FUNCTION_FORMS = {
    spelling: call
    for call, spellings in (("Abs", "abs fabs fabsf"), ("Sqrt", "sqrt sqrtf"), ("Exp", "exp expf"), ("Ln", "log logf"))
    for spelling in spellings.split()
}
CONVERTING_FUNCTIONS = {"ToFloat": "float", "ToBfloat16": "bfloat16_t"}
"""With the type that each gives."""
FLOAT_CONSTANTS = frozenset({"INFINITY", "NAN", "FLT_MAX", "FLT_MIN", "FLT_EPSILON"})
"""Macros of the C library, whose headers are not read."""
REDUCTION_FORMS = {Combine.ADD: "ReduceSum", Combine.MAX: "ReduceMax", Combine.MIN: "ReduceMin"}
APPROXIMATED = frozenset({"Div", "Sqrt", "Exp", "Ln"})
"""On a device, their last bit may differ from the scalar unit's."""
