"""The calls of vector functions, in `AscendC::Reg` (once `MicroAPI`). Only the 950 has them."""

from collections.abc import Mapping
from functools import partial

from kernlint.analyzer.ascend.api import conversions
from kernlint.analyzer.ascend.api import element_types as t
from kernlint.analyzer.ascend.api.entry import ApiCall, Combine, Masking, MemoryExtent, OpKind, Returns, Trait, roles
from kernlint.analyzer.hardware import Pipe


def _call(
    name: str,
    operands: str,
    types: frozenset[str] | None,
    *traits: Trait,
    aliases: tuple[str, ...] = (),
    implied_modes: Mapping[str, str] = {},
    extent: MemoryExtent = MemoryExtent.UNKNOWN,
    masking: Masking | None = None,
    returns: Returns = Returns.UNKNOWN,
    combines: Combine | None = None,
    vector_form: str = "",
    fused_form: str = "",
    slots: int = 1,
    latency: int = 0,
    pairs: Mapping[int, conversions.Conversions] = {},
) -> ApiCall:
    """Unless it says otherwise, a call that takes a mask zeroes the other lanes of a register that it writes."""
    return ApiCall(
        name, OpKind.REGISTER, roles(operands), frozenset(traits), aliases, implied_modes, Pipe.V, extent,
        masking or (Masking.ZEROING if operands.startswith("dst") and operands.endswith("mask") else Masking.NONE),
        {t.DAV_910B: t.NONE} if types is None else t.on(t.NONE, types),
        returns, combines=combines, vector_form=vector_form, fused_form=fused_form, slots=slots, latency=latency,
        conversions=pairs,
    )  # fmt: skip


def _transfer(name: str, operands: str, extent: MemoryExtent, *traits: Trait, old_name: str = "") -> ApiCall:
    aliases = (old_name,) if old_name else ()
    return _call(name, operands, t.DOCUMENTED, Trait.FOUND_BY_ARGUMENTS, *traits, aliases=aliases, extent=extent)


_may_merge = partial(_call, masking=Masking.ZEROING_OR_MERGING)
_indexed = partial(_call, extent=MemoryExtent.INDEXED, slots=8)

_UNARY, _BINARY, _WITH_SCALAR = "dst src mask", "dst src src mask", "dst src scalar mask"
_ACCUMULATES, _HALF_RATE, _BY_ARGUMENTS = Trait.ACCUMULATES, Trait.HALF_RATE_ON_INTEGERS, Trait.FOUND_BY_ARGUMENTS
_NUMBERS = t.REALS | t.COMPLEX
_FACTORS = _NUMBERS - t.INT8
_SIGNED = t.I8 | t.I16 | t.I32 | t.I64 | t.FLOATS
_BITS = t.INTEGERS | t.BOOL
_REDUCED = t.B16_B32 - t.BF16
_REDUCTION = (Trait.REDUCES, Trait.SINGLE_ISSUE, _BY_ARGUMENTS)

REGISTER_CALLS = (
    # Arithmetic
    _may_merge("Add", _BINARY, _NUMBERS, _ACCUMULATES, _HALF_RATE, Trait.ADDS, combines=Combine.ADD, latency=3),
    _may_merge("Max", _BINARY, t.REALS, _ACCUMULATES, combines=Combine.MAX, latency=2),
    _may_merge("Min", _BINARY, t.REALS, _ACCUMULATES, combines=Combine.MIN, latency=2),
    _call("Sub", _BINARY, _NUMBERS, _ACCUMULATES, _HALF_RATE),
    _call("Mul", _BINARY, _FACTORS, _ACCUMULATES, _HALF_RATE, fused_form="MulAddDst"),
    _call("Div", _BINARY, _FACTORS - t.BF16, slots=4),
    _call("Adds", _WITH_SCALAR, _NUMBERS, _HALF_RATE, vector_form="Add"),
    _call("Muls", _WITH_SCALAR, _FACTORS - t.BF16, _HALF_RATE, vector_form="Mul", fused_form="Axpy"),
    _call("Maxs", _WITH_SCALAR, t.REALS, vector_form="Max"),
    _call("Mins", _WITH_SCALAR, t.REALS, vector_form="Min"),
    _call(
        "MulAddDst", "dst+ src src mask", t.REALS - t.INT8, _ACCUMULATES, Trait.ADDS, _BY_ARGUMENTS,
        aliases=("Mula",), combines=Combine.ADD, latency=4,
    ),
    _call("Axpy", "dst+ src scalar mask", t.FLOATS | t.INT64, Trait.ADDS, combines=Combine.ADD, latency=4),
    _call("MulDstAdd", "dst+ src src mask", t.FLOATS | t.BF16, _BY_ARGUMENTS, aliases=("FusedMulDstAdd",)),
    _call("Mull", "dst dst src src mask", t.INT32),
    _call("AddC", "dst dst src src src mask", t.INT32, _BY_ARGUMENTS),
    _call("SubC", "dst dst src src src mask", t.INT32, _BY_ARGUMENTS),
    _call("AddCarryOut", "dst dst src src mask", t.INT32),
    _call("SubCarryOut", "dst dst src src mask", t.INT32),
    _call("Abs", _UNARY, _SIGNED | t.COMPLEX),
    _call("Neg", _UNARY, _SIGNED),
    _call("AbsSub", _BINARY, t.FLOATS | t.I64, aliases=("FusedAbsSub",)),
    _call("Relu", _UNARY, t.FLOATS | t.I32 | t.I64),
    _call("LeakyRelu", _WITH_SCALAR, t.FLOATS),
    _call("Prelu", _BINARY, t.FLOATS),
    _call("Sqrt", _UNARY, t.FLOATS, slots=4),
    _call("Exp", _UNARY, t.FLOATS, slots=4),
    _call("ExpSub", _BINARY, t.FLOATS, aliases=("FusedExpSub",), slots=4, pairs=conversions.EXPONENTIALS),
    _call("Ln", _UNARY, t.FLOATS, slots=4),
    *(_call(name, _UNARY, t.FLOATS, slots=4) for name in ("Log", "Log2", "Log10")),
    # Bits
    _call("And", _BINARY, _BITS, _ACCUMULATES, aliases=("MaskAnd",)),
    _call("Or", _BINARY, _BITS, _ACCUMULATES, aliases=("MaskOr",)),
    _call("Xor", _BINARY, _BITS, _ACCUMULATES, aliases=("MaskXor",)),
    _call("Not", _UNARY, t.INTEGERS | t.FLOATS, aliases=("MaskNot",)),
    _call("ShiftLeft", _BINARY, t.INTEGERS),
    _call("ShiftRight", _BINARY, t.INTEGERS),
    _call("ShiftLefts", _WITH_SCALAR, t.INTEGERS, _BY_ARGUMENTS),
    _call("ShiftRights", _WITH_SCALAR, t.INTEGERS, _BY_ARGUMENTS),
    # Conversions
    _call("Cast", _UNARY, None, Trait.CONVERTS, pairs=conversions.REGISTER_CASTS),
    _call("Truncate", _UNARY, t.FLOATS | t.BF16),
    _call("MulsCast", _WITH_SCALAR, t.FLOAT, _BY_ARGUMENTS, aliases=("FusedMulsCast",)),
    # Fills, moves and comparisons
    _may_merge("Duplicate", "dst scalar mask", t.FILLABLE, Trait.FILLS),
    _call("Arange", "dst scalar", _SIGNED),
    _call("=", "dst src", None, Trait.PASSES_ON, Trait.NO_INSTRUCTION),
    _call("Move", _UNARY, t.REALS | t.BOOL, Trait.PASSES_ON, _BY_ARGUMENTS, aliases=("Copy",), masking=Masking.MERGING),
    _call("Select", _BINARY, t.DOCUMENTED, Trait.PASSES_ON, masking=Masking.NONE),
    _call("Compare", _BINARY, t.REALS),
    _call("Compares", _WITH_SCALAR, t.REALS, aliases=("CompareScalar",)),
    # Across lanes
    _call(
        "Reduce", _UNARY, _REDUCED | t.INT64, *_REDUCTION, Trait.REDUCES_ALL_LANES,
        implied_modes={f"Reduce{mode}": mode.upper() for mode in ("Sum", "Max", "Min")},
    ),
    _call(
        "ReduceDataBlock", _UNARY, _REDUCED, *_REDUCTION,
        implied_modes={f"Reduce{mode}WithDataBlock": mode.upper() for mode in ("Sum", "Max", "Min")},
    ),
    _call("PairReduceElem", _UNARY, t.FLOATS, _BY_ARGUMENTS),
    _call("Pack", "dst src", t.INTEGERS - t.INT8, Trait.SINGLE_ISSUE, _BY_ARGUMENTS),
    _call("UnPack", "dst src", t.INTEGERS - t.INT64, Trait.SINGLE_ISSUE, _BY_ARGUMENTS),
    _call("Interleave", "dst dst src src", t.DOCUMENTED, Trait.SINGLE_ISSUE),
    _call("DeInterleave", "dst dst src src", t.DOCUMENTED, Trait.SINGLE_ISSUE),
    _call("Squeeze", _UNARY, _REDUCED | t.INT8, Trait.SINGLE_ISSUE, _BY_ARGUMENTS, aliases=("GatherMask",)),
    _call("Unsqueeze", "dst mask", t.INTEGERS - t.INT64, _BY_ARGUMENTS),
    _call("Histograms", "dst+ src mask", t.INT8 & t.UNSIGNED, _BY_ARGUMENTS),
    # Masks and address registers
    _call("CreateMask", "", t.DOCUMENTED, Trait.FIXED_MASK, returns=Returns.MASK),
    _call("UpdateMask", "count", t.DOCUMENTED, Trait.COUNTS_DOWN, returns=Returns.MASK),
    _call("MoveMask", "", None, returns=Returns.MASK),
    _call("CreateAddrReg", "other other", None, Trait.NO_INSTRUCTION, returns=Returns.ADDRESS_REGISTER),
    _call("MaskGenWithRegTensor", "dst src", None, _BY_ARGUMENTS),
    _call("MaskMov", "dst src", None),
    _call("MaskSel", _BINARY, None, masking=Masking.NONE),
    _call("MaskPack", "dst src", None, _BY_ARGUMENTS),
    _call("MaskUnPack", "dst src", None, _BY_ARGUMENTS),
    _call("MaskInterleave", "dst dst src src", t.UP_TO_B32, _BY_ARGUMENTS),
    _call("MaskDeInterleave", "dst dst src src", t.UP_TO_B32, _BY_ARGUMENTS),
    # Loads and stores. An old name that both have means the store if the pointer comes first.
    _transfer("LoadAlign", "dst pointer", MemoryExtent.REGISTER, Trait.ALIGNED, old_name="DataCopy"),
    _transfer("StoreAlign", "pointer src mask", MemoryExtent.REGISTER, Trait.ALIGNED, old_name="DataCopy"),
    _transfer("Load", "dst pointer", MemoryExtent.REGISTER),
    _transfer("Store", "pointer src", MemoryExtent.REGISTER),
    _transfer(
        "LoadUnAlignPre", "carry pointer", MemoryExtent.STREAM, Trait.PRIMES_STREAM, old_name="DataCopyUnAlignPre"
    ),
    _transfer("LoadUnAlign", "dst carry pointer", MemoryExtent.STREAM, old_name="DataCopyUnAlign"),
    _transfer("StoreUnAlign", "pointer src carry", MemoryExtent.STREAM, old_name="DataCopyUnAlign"),
    _transfer("StoreUnAlignPost", "pointer carry", MemoryExtent.STREAM, old_name="DataCopyUnAlignPost"),
    _transfer("GatherB", "dst pointer src mask", MemoryExtent.UNKNOWN, old_name="DataCopyGatherB"),
    _indexed("Gather", "dst pointer src mask", t.DOCUMENTED, _BY_ARGUMENTS, aliases=("DataCopyGather",)),
    _indexed("Scatter", "pointer src src mask", t.DOCUMENTED, _BY_ARGUMENTS, aliases=("DataCopyScatter",)),
    _call("LocalMemBar", "", None, Trait.MEMORY_BARRIER, aliases=("mem_bar",)),
)  # fmt: skip
