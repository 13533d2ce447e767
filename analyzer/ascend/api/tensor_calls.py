"""The calls that compute on tensors or copy them."""

from functools import partial

from kernlint.analyzer.ascend.api import element_types as t
from kernlint.analyzer.ascend.api.element_types import TypesByArchitecture, on
from kernlint.analyzer.ascend.api.entry import ApiCall, Combine, Masking, MemoryExtent, OpKind, Trait, roles
from kernlint.analyzer.hardware import Pipe


def _routine(
    name: str,
    operands: str,
    types: TypesByArchitecture,
    *traits: Trait,
    aliases: tuple[str, ...] = (),
    extent: MemoryExtent = MemoryExtent.UNKNOWN,
    masking: Masking = Masking.NONE,
    combines: Combine | None = None,
) -> ApiCall:
    return ApiCall(
        name, OpKind.COMPUTE, roles(operands), frozenset(traits), aliases,
        pipe=Pipe.V, extent=extent, masking=masking, types=types, combines=combines,
    )  # fmt: skip


def _elementwise(
    name: str, operands: str, types: TypesByArchitecture, *traits: Trait, combines: Combine | None = None
) -> ApiCall:
    traits += (Trait.VECTOR_ONLY, Trait.ALIGNED)
    return _masked(name, operands, types, *traits, extent=MemoryExtent.COUNT, combines=combines)


def _math(name: str, types: TypesByArchitecture, *traits: Trait, operands: str = "dst src") -> ApiCall:
    return _routine(name, operands, types, Trait.SMALL_SCRATCH, *traits)


_masked = partial(_routine, masking=Masking.PER_REPEAT)

_UNARY, _BINARY, _WITH_SCALAR = "dst src count", "dst src src count", "dst src scalar count"
_BASIC, _VECTOR_ONLY = Trait.BASIC_ARITHMETIC, Trait.VECTOR_ONLY
_FLOATS = on(t.FLOATS)
_SIGNED = t.I16 | t.I32 | t.FLOATS
_SCALARS_950 = _SIGNED | t.BF16 | t.INT64
_SUMS = on(t.FLOATS, t.FLOATS | t.INT32 | t.INT64)
_EXTREMES = on(t.FLOATS, t.REALS)
_REPEAT_REDUCTIONS = on(t.FLOATS, t.B16_B32 - t.BF16)
_COMPARED = on(t.FLOATS | t.I32, t.REALS | t.DOUBLE)  # The 910B compares `int32_t` only for equality.

TENSOR_CALLS = (
    # Element-wise arithmetic
    _elementwise("Abs", _UNARY, on(t.FLOATS, _SIGNED | t.I8 | t.I64 | t.COMPLEX), _BASIC),
    _elementwise("Neg", _UNARY, on(t.NONE, _SIGNED | t.I8 | t.I64)),
    _elementwise("Relu", _UNARY, on(t.FLOATS | t.I32, t.FLOATS | t.I32 | t.I64), _BASIC),
    _elementwise("Exp", _UNARY, _FLOATS, _BASIC),
    _elementwise("Ln", _UNARY, _FLOATS, _BASIC),
    _elementwise("Sqrt", _UNARY, _FLOATS, _BASIC),
    _elementwise("Rsqrt", _UNARY, _FLOATS, _BASIC),
    _elementwise("Reciprocal", _UNARY, on(t.FLOATS, t.FLOATS | t.INT64)),
    _elementwise("Add", _BINARY, on(_SIGNED, t.REALS | t.COMPLEX), _BASIC, Trait.ADDS, combines=Combine.ADD),
    _elementwise("Sub", _BINARY, on(_SIGNED, t.REALS | t.COMPLEX), _BASIC),
    _elementwise("Mul", _BINARY, on(_SIGNED, t.B16_B32 | t.INT64 | t.COMPLEX), _BASIC),
    _elementwise("Div", _BINARY, on(t.FLOATS, (t.B16_B32 - t.BF16) | t.INT64 | t.COMPLEX), _BASIC),
    _elementwise("Max", _BINARY, on(_SIGNED, t.REALS), _BASIC, combines=Combine.MAX),
    _elementwise("Min", _BINARY, on(_SIGNED, t.REALS), _BASIC, combines=Combine.MIN),
    _elementwise("AddRelu", _BINARY, on(t.FLOATS | t.I16, t.FLOATS | t.I16 | t.INT64)),
    _elementwise("Adds", _WITH_SCALAR, on(_SIGNED, _SCALARS_950 | t.INT8 | t.COMPLEX), _BASIC),
    _elementwise("Muls", _WITH_SCALAR, on(_SIGNED, _SCALARS_950 | t.COMPLEX), _BASIC),
    _elementwise("Subs", _WITH_SCALAR, on(t.NONE, _SCALARS_950 | t.COMPLEX)),
    _elementwise("Divs", _WITH_SCALAR, on(t.NONE, t.FLOATS | t.INT64 | t.COMPLEX)),
    _elementwise("Maxs", _WITH_SCALAR, on(_SIGNED, _SCALARS_950 | t.INT8), _BASIC),
    _elementwise("Mins", _WITH_SCALAR, on(_SIGNED, _SCALARS_950 | t.INT8), _BASIC),
    _elementwise("LeakyRelu", _WITH_SCALAR, _FLOATS),
    _elementwise("Axpy", "dst+ src scalar count", on(t.FLOATS, t.FLOATS | t.BF16 | t.INT64), _BASIC, Trait.ADDS),
    _elementwise("MulAddDst", "dst+ src src count", on(t.FLOATS, t.FLOATS | t.INT64), Trait.ADDS),
    _elementwise("FusedMulAdd", "dst+ src src count", on(t.FLOATS, t.FLOATS | t.BF16 | t.INT64), Trait.ADDS),
    # Bits. The 910B also takes 32-bit tensors for `And` and `Or`, but then counts 16-bit lanes.
    _elementwise("And", _BINARY, on(t.INT16, t.INTEGERS)),
    _elementwise("Or", _BINARY, on(t.INT16, t.INTEGERS)),
    _elementwise("Not", _UNARY, on(t.INT16, t.INTEGERS | t.FLOATS)),
    _elementwise("ShiftLeft", _WITH_SCALAR, on(t.INT16 | t.INT32, t.INTEGERS)),
    _elementwise("ShiftRight", _WITH_SCALAR, on(t.INT16 | t.INT32, t.INTEGERS)),
    _math("Xor", on(t.INT16), _VECTOR_ONLY, operands="dst src src"),
    # Conversions. What `Cast` accepts depends on both types and on the rounding mode.
    _elementwise("Cast", "dst src other count", {}, _BASIC, Trait.CONVERTS),
    _masked("CastDeq", _UNARY, on(t.I16 | t.I32)),
    # Fills
    _elementwise("Duplicate", "dst scalar count", on(t.B16_B32, t.FILLABLE), Trait.FILLS),
    _masked("CreateVecIndex", "dst scalar count", on(_SIGNED, _SIGNED | t.I8 | t.I64)),
    _routine("ArithProgression", "dst scalar scalar count", on(_SIGNED, _SIGNED | t.I64)),
    _routine("Brcb", "dst src", on(t.B16_B32, t.REALS), _VECTOR_ONLY),
    _routine("Broadcast", "dst src", on(t.FLOATS | t.INT8, t.DOCUMENTED), Trait.LARGE_SCRATCH, aliases=("BroadCast",)),
    # Comparing and selecting
    _masked("Compare", "dst src src other count", _COMPARED, _VECTOR_ONLY),
    _masked("Compares", "dst src scalar other count", _COMPARED, _VECTOR_ONLY, aliases=("CompareScalar",)),
    _masked("Select", "dst mask src src other count", on(t.FLOATS, t.REALS | t.COMPLEX), _VECTOR_ONLY),
    _routine("GatherMask", "dst src other other other other scalar-result", on(t.B16_B32, t.B16_B32 | t.INT8)),
    # Reductions
    _masked("ReduceSum", "dst src scratch count", _SUMS, Trait.REDUCES, Trait.ADDS),
    _masked("ReduceMax", "dst src scratch count", _EXTREMES, Trait.REDUCES, combines=Combine.MAX),
    _masked("ReduceMin", "dst src scratch count", _EXTREMES, Trait.REDUCES, combines=Combine.MIN),
    _masked("WholeReduceSum", "dst src", _REPEAT_REDUCTIONS, _VECTOR_ONLY, Trait.REDUCES, Trait.ADDS),
    _masked("WholeReduceMax", "dst src", _REPEAT_REDUCTIONS, _VECTOR_ONLY, Trait.REDUCES, combines=Combine.MAX),
    _masked("WholeReduceMin", "dst src", _REPEAT_REDUCTIONS, _VECTOR_ONLY, Trait.REDUCES, combines=Combine.MIN),
    _masked("RepeatReduceSum", "dst src", _REPEAT_REDUCTIONS, _VECTOR_ONLY, Trait.REDUCES, Trait.ADDS),
    _masked("BlockReduceSum", "dst src", _FLOATS, _VECTOR_ONLY, Trait.REDUCES, Trait.ADDS),
    _masked("BlockReduceMax", "dst src", _FLOATS, _VECTOR_ONLY, Trait.REDUCES, combines=Combine.MAX),
    _masked("BlockReduceMin", "dst src", _FLOATS, _VECTOR_ONLY, Trait.REDUCES, combines=Combine.MIN),
    _masked("PairReduceSum", "dst src", _FLOATS, _VECTOR_ONLY, Trait.REDUCES, Trait.ADDS),
    _routine("Sum", "dst src", _FLOATS, Trait.LARGE_SCRATCH, Trait.REDUCES, Trait.ADDS),
    _routine("Mean", "dst src", _FLOATS, Trait.LARGE_SCRATCH, Trait.REDUCES, Trait.ADDS),
    _routine("CumSum", "dst dst src", _FLOATS, Trait.LARGE_SCRATCH),
    _routine("SoftMax", "dst", _FLOATS, Trait.LARGE_SCRATCH),
    # Rearranging and sorting
    _masked("Gather", "dst src src other count", on(t.B16_B32, t.REALS), _VECTOR_ONLY),
    _routine("Gatherb", "dst src src", on((t.INT16 | t.INT32) & t.UNSIGNED, t.REALS), _VECTOR_ONLY),
    _masked("Scatter", "dst src src other count", on(t.NONE, t.REALS)),
    _routine("Transpose", "dst src", on(t.REALS - t.INT64 - t.BF16, t.UP_TO_B32 - t.BOOL), _VECTOR_ONLY),
    _routine("TransDataTo5HD", "dst src", on(t.REALS - t.INT64 - t.BF16, t.REALS - t.INT64)),
    _routine("Concat", "dst src scratch", _FLOATS),
    _routine("Extract", "dst dst src", _FLOATS),
    _routine("Sort", "dst src", on(t.FLOATS, t.REALS)),
    _routine("Sort32", "dst src src", _FLOATS, _VECTOR_ONLY),
    _routine("MrgSort", "dst", _FLOATS),
    # Math functions
    *(
        _math(name, _FLOATS, _VECTOR_ONLY)
        for name in ("Ceil", "Cos", "Erf", "FasterGelu", "Floor", "Gelu", "Log", "Round", "Sigmoid", "Sin", "Tanh")
    ),
    *(
        _math(name, _FLOATS)
        for name in ("Acos", "Acosh", "Asin", "Asinh", "Atan", "Atanh", "Cosh", "Erfc", "Frac", "Sinh", "Tan", "Trunc")
    ),
    _math("Rint", on(t.NONE, t.FLOATS)),
    _math("Sign", on(t.FLOATS, t.FLOATS | t.I64), _VECTOR_ONLY),
    _math("Power", on(t.FLOATS | t.I32, t.REALS - t.INT64)),
    _math("ClampMax", _FLOATS),
    _math("ClampMin", _FLOATS),
    _routine("Silu", _UNARY, _FLOATS, _VECTOR_ONLY),
    # Copies
    _masked("Copy", "dst src", on(t.B16_B32, t.REALS | t.TINY_FLOATS), _VECTOR_ONLY),
    _routine(
        "DataCopy", "dst src other", on(t.REALS | t.DOUBLE, t.DOCUMENTED), Trait.COPIES, Trait.ALIGNED, _VECTOR_ONLY,
        extent=MemoryExtent.BLOCKS,
    ),
    ApiCall(
        "DataCopyPad", OpKind.COMPUTE, roles("dst src other"),
        frozenset({Trait.COPIES, Trait.OUTSIDE_VECTOR_FUNCTIONS}), extent=MemoryExtent.BYTES,
        types={
            **on(t.REALS | t.DOUBLE, t.REALS | t.DOUBLE | t.BOOL | t.COMPLEX),
            t.DAV_310B: t.REALS - t.INT64,
            t.DAV_310P: t.NONE,
        },
    ),
    ApiCall("InitConstValue", operands=roles("dst"), pipe=Pipe.MTE2),
)  # fmt: skip
