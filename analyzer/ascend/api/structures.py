"""The vendor's structures of parameters, and where the long forms of calls take them and their repeats."""

from typing import NamedTuple

from kernlint.analyzer.ascend.api.entry import ApiCall, Masking, MemoryExtent, Role, Trait
from kernlint.analyzer.symbolic.scalars import INT64, UINT8, UINT16, UINT32, UINT64, ScalarType


class StructureField(NamedTuple):
    name: str
    type: ScalarType | None
    """That of the constructor's parameter. None where it is no fixed integer type."""
    type_on_950: ScalarType | None = None
    """Where it differs."""


def _fields(names: str, kind: ScalarType | None, on_950: ScalarType | None = None) -> tuple[StructureField, ...]:
    return tuple(StructureField(name, kind, on_950) for name in names.split())


_PADDING = (*_fields("isPad", None), *_fields("leftPadding rightPadding", UINT8), *_fields("paddingValue", None))

STRUCTURES = {
    "DataCopyParams": _fields("blockCount blockLen srcStride dstStride", UINT16),
    "DataCopyExtParams": (
        *_fields("blockCount", UINT16),
        *_fields("blockLen", UINT32),
        *_fields("srcStride dstStride", UINT32, on_950=INT64),
        *_fields("rsv", UINT32),
    ),
    "DataCopyPadParams": _PADDING,
    "DataCopyPadExtParams": _PADDING,
    "UnaryRepeatParams": (*_fields("dstBlkStride srcBlkStride", UINT16), *_fields("dstRepStride srcRepStride", UINT8)),
    "BinaryRepeatParams": _fields(
        "dstBlkStride src0BlkStride src1BlkStride dstRepStride src0RepStride src1RepStride", UINT8
    ),
    "CopyRepeatParams": _fields("dstStride srcStride dstRepeatSize srcRepeatSize", UINT16),
    "BrcbRepeatParams": _fields("dstBlkStride dstRepStride", UINT16),
    "GatherRepeatParams": _fields("dstBlkStride dstRepStride", UINT8),
    "GatherMaskParams": (
        *_fields("src0BlockStride", UINT8),
        *_fields("repeatTimes src0RepeatStride", UINT16),
        *_fields("src1RepeatStride", UINT8),
    ),
    "Nd2NzParams": (
        *_fields("ndNum nValue", UINT16),
        *_fields("dValue", UINT16, on_950=UINT32),
        *_fields("srcNdMatrixStride srcDValue", UINT16, on_950=UINT64),
        *_fields("dstNzC0Stride dstNzNStride", UINT16),
        *_fields("dstNzMatrixStride", UINT16, on_950=UINT32),
    ),
    "Nz2NdParamsFull": _fields("ndNum nValue dValue srcNdMatrixStride srcNStride dstDStride dstNdMatrixStride", UINT16),
}
"""The fields in the order of each one's constructor. None is an aggregate, so a list must give them all."""
REPEAT_STRUCTURES = frozenset(name for name in STRUCTURES if name.endswith("RepeatParams"))

COMPACT_PADDING = "Compact"


class LongForm(NamedTuple):
    """Positions among the arguments of a call that counts repeats."""

    mask: int | None
    repeats: int | None
    """None where they are not cut to 8 bits."""
    structure: str = ""
    """The type of the last argument, where its length does not tell."""


_IRREGULAR = {
    ("Copy", 5): LongForm(2, 3, "CopyRepeatParams"),
    ("Brcb", 4): LongForm(None, 2, "BrcbRepeatParams"),
    ("Gatherb", 5): LongForm(None, 3, "GatherRepeatParams"),
}
_STRIDES_BY_LENGTH = {4: "UnaryRepeatParams", 6: "BinaryRepeatParams"}


def long_form(call: ApiCall, arguments: int) -> LongForm | None:
    """Most have a mask and the repeats in place of the count, and then the strides."""
    count = len(call.operands) - 1
    if arguments >= count + 3 and call.masking is Masking.PER_REPEAT and call.operands[count] is Role.COUNT:
        return LongForm(count, None if Trait.REDUCES in call.traits else count + 1)
    return _IRREGULAR.get((call.name, arguments))


def structure_passed(call: ApiCall, arguments: int, position: int, length: int) -> str | None:
    """The type that a bare list of some length has as an argument of a tensor call."""
    if Trait.COPIES in call.traits:
        forms = {(2, 4): "DataCopyParams"}
        if call.extent is MemoryExtent.BYTES:
            forms |= {(2, 5): "DataCopyExtParams", (3, 4): "DataCopyPadExtParams"}
        return forms.get((position, length))
    form = long_form(call, arguments)
    if form is None or form.repeats != position - 1:
        return None
    return form.structure or _STRIDES_BY_LENGTH.get(length)
