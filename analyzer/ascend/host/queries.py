"""The host's inputs: what it may ask about its tensors, attributes and chip, and what the answers can be."""

from __future__ import annotations

from typing import NamedTuple

from kernlint.analyzer.cpp.syntax import Node
from kernlint.analyzer.symbolic.opcodes import Opcode
from kernlint.analyzer.symbolic.ranges import NOT_NEGATIVE, POSITIVE, Range
from kernlint.analyzer.symbolic.scalars import BOOL, FLOAT, INT32, INT64, UINT32, UINT64, ScalarType
from kernlint.analyzer.symbolic.values import Value, walk_all


class Query(Value):
    """A question without effects, named as the vendor's function is. `args[0]` is what it is asked of, if anything.

    A shape, a tensor or a pointer to an attribute is a *handle*: a query whose only number is whether it is null.
    So the first extent of the second input is `GetDim(GetStorageShape(GetInputShape(1)), 0)`.
    """

    __slots__ = ()

    def __init__(self, name: str, args: tuple[Value, ...], kind: ScalarType, node: Node | None) -> None:
        super().__init__(Opcode.CALL, args, kind, node, name)


class Answers(NamedTuple):
    type: ScalarType
    range: Range = Range()
    is_handle: bool = False


class DataType(NamedTuple):
    number: int
    """Its `ge::DataType`."""
    size: int


UB_SIZE, TYPE_SIZE, TEMPLATE_KEY = "GetCoreMemSize", "GetSizeByDataType", "GET_TPL_TILING_KEY"
SHAPE, STORAGE, POINTEE = "Shape", "storage", "*"
"""A shape from a list of extents; an array, with its elements if they are constant; and what a handle points to."""

_MAY_BE_NULL, _NEVER_NULL = Answers(UINT64, is_handle=True), Answers(UINT64, POSITIVE, is_handle=True)
_CORES = Answers(UINT32, Range(1, 0xFFFF))
_PARTS = ("Shape", "Desc", "Tensor")

POINTEES = {"GetInt": INT64, "GetBool": BOOL, "GetFloat": FLOAT}
OF_CONTEXT = {
    **{f"Get{which}Input{part}": _MAY_BE_NULL for which in ("", "Optional", "Required", "Dynamic") for part in _PARTS},
    **dict.fromkeys(("GetOutputShape", "GetOutputDesc", "GetAttrs", "GetPlatformInfo"), _MAY_BE_NULL),
    **dict.fromkeys(("GetComputeNodeInfo", "GetIrInputInstanceInfo", "GetIrOutputInstanceInfo"), _MAY_BE_NULL),
    **dict.fromkeys(("GetComputeNodeInputNum", "GetComputeNodeOutputNum"), Answers(UINT64)),
    "GetDeterministic": Answers(INT32),
}
OF_HANDLES = {
    **dict.fromkeys(("GetStorageShape", "GetOriginShape", "GetShape", "GetFormat"), _NEVER_NULL),
    **dict.fromkeys(("GetAttrPointer", "GetStr", "GetListInt", "GetListFloat", *POINTEES), _MAY_BE_NULL),
    **dict.fromkeys(("GetInputInstanceInfo", "GetOutputInstanceInfo"), _MAY_BE_NULL),
    **dict.fromkeys(("GetDim", "GetShapeSize"), Answers(INT64, NOT_NEGATIVE)),
    **dict.fromkeys(("GetDataType", "GetStorageFormat", "GetOriginFormat"), Answers(INT32)),
    **dict.fromkeys(("GetSize", "GetAttrNum", "GetInstanceNum", "GetInputsNum", "GetOutputsNum"), Answers(UINT64)),
    "GetDimNum": Answers(UINT64, Range(0, 25)),
    "IsScalar": Answers(BOOL),
}
OF_CHIP = {
    **dict.fromkeys(("GetCoreNum", "GetCoreNumAiv"), _CORES),
    **dict.fromkeys(("GetCoreNumAic", "GetCoreNumVector"), Answers(UINT32, Range(0, _CORES.range.high))),
    **dict.fromkeys(("GetLibApiWorkSpaceSize", "GetVecRegLen"), Answers(UINT32)),
}
ANSWERS = {
    **OF_CONTEXT,
    **OF_HANDLES,
    **OF_CHIP,
    **dict.fromkeys((SHAPE, STORAGE), _NEVER_NULL),
    **dict.fromkeys((UB_SIZE, TEMPLATE_KEY, "GetCapacity"), Answers(UINT64)),
    "GetCompileInfo": _MAY_BE_NULL,
    TYPE_SIZE: Answers(INT32, Range(-1, 1007)),  # For a type of under a byte it is 1000 plus the bits.
}

_NUMBERS_BY_SIZE = {
    1: {"INT8": 2, "UINT8": 4, "BOOL": 12, "HIFLOAT8": 34, "FLOAT8_E5M2": 35, "FLOAT8_E4M3FN": 36, "FLOAT8_E8M0": 37},
    2: {"FLOAT16": 1, "INT16": 6, "UINT16": 7, "BF16": 27},
    4: {"FLOAT": 0, "INT32": 3, "UINT32": 8, "COMPLEX32": 33},
    8: {"INT64": 9, "UINT64": 10, "DOUBLE": 11, "COMPLEX64": 16},
    16: {"COMPLEX128": 17},
}
DATA_TYPES = {
    f"DT_{name}": DataType(number, size) for size, each in _NUMBERS_BY_SIZE.items() for name, number in each.items()
}
"""Those of whole bytes."""


def element_type(kind: DataType) -> str:
    """As a kernel spells it."""
    name = next(name for name, each in DATA_TYPES.items() if each == kind).removeprefix("DT_").lower()
    return {"float16": "half", "bf16": "bfloat16_t"}.get(name, f"{name}_t" if "int" in name else name)


def is_handle(value: Value) -> bool:
    """Whether it is one on some path."""
    value = value.bare
    if value.op is Opcode.SELECT:
        return any(map(is_handle, value.args[1:]))
    return isinstance(value, Query) and value.name in ANSWERS and ANSWERS[value.name].is_handle


def is_ub_size(value: Value) -> bool:
    return value.op is Opcode.CALL and value.name == UB_SIZE


def is_known(value: Value) -> bool:
    """Whether the host's inputs decide a value, with nothing in it that was not followed."""
    undecided = (Opcode.INPUT, Opcode.UNKNOWN, Opcode.SYMBOL, Opcode.FIELD, Opcode.CARRIED, Opcode.AFTER)
    return value.const is not None or not any(part.op in undecided and part.const is None for part in walk_all([value]))
