"""The calls that compute on tensors or copy them."""

from collections.abc import Mapping
from functools import partial

from kernlint.analyzer.ascend.api import conversions
from kernlint.analyzer.ascend.api import element_types as t
from kernlint.analyzer.ascend.api.conversions import Conversions
from kernlint.analyzer.ascend.api.element_types import TypesByArchitecture, on
from kernlint.analyzer.ascend.api.entry import ApiCall, Combine, Masking, MemoryExtent, OpKind, Trait, roles
from kernlint.analyzer.ascend.api.limits import Limit, limited
from kernlint.analyzer.hardware import Pipe

_STEPS = Limit.IN_STEP | Limit.BYTE_REPEATS
_SCRATCH = Limit.WRITES_SCRATCH | Limit.SCRATCH_APART
_LANEWISE = limited(_STEPS, on_950=Limit.MASKS_B16_B32)
_SCALAR_LANEWISE = limited(_STEPS, Limit.SCALAR_LAST, Limit.MASKS_B16_B32)
_BITWISE = limited(_STEPS, Limit.HALF_WORD_LANES, Limit.MASKS_B16_B32)
_COMPARISON = Limit.WHOLE_REPEATS | Limit.INTEGERS_ONLY_EQUAL
_REPEATS, _REPEATS_910B = limited(Limit.BYTE_REPEATS), limited(on_910b=Limit.BYTE_REPEATS)
_ON_ROWS = limited(Limit.BLOCK_ROWS, _SCRATCH)


def _routine(
    name: str,
    operands: str,
    types: TypesByArchitecture,
    *traits: Trait,
    aliases: tuple[str, ...] = (),
    extent: MemoryExtent = MemoryExtent.UNKNOWN,
    masking: Masking = Masking.NONE,
    combines: Combine | None = None,
    pairs: Mapping[int, Conversions] = {},
    limits: Mapping[int, Limit] = {},
) -> ApiCall:
    return ApiCall(
        name, OpKind.COMPUTE, roles(operands), frozenset(traits), aliases,
        pipe=Pipe.V, extent=extent, masking=masking, types=types, combines=combines, conversions=pairs, limits=limits,
    )  # fmt: skip


def _elementwise(
    name: str,
    operands: str,
    types: TypesByArchitecture,
    *traits: Trait,
    aliases: tuple[str, ...] = (),
    combines: Combine | None = None,
    pairs: Mapping[int, Conversions] = {},
    limits: Mapping[int, Limit] = _LANEWISE,
) -> ApiCall:
    return _masked(
        name, operands, types, *traits, Trait.VECTOR_ONLY, Trait.ALIGNED,
        aliases=aliases, extent=MemoryExtent.COUNT, combines=combines, pairs=pairs, limits=limits,
    )  # fmt: skip


def _math(
    names: str, types: TypesByArchitecture, *traits: Trait, operands: str = "dst src", on_910b: Limit = Limit.NONE
) -> list[ApiCall]:
    """The 950 computes these in registers, where the 910B goes through UB."""
    limits = limited(Limit.IN_STEP, on_910b)
    return [_routine(name, operands, types, Trait.SMALL_SCRATCH, *traits, limits=limits) for name in names.split()]


def _layers(names: str, operands: str, types: TypesByArchitecture, limits: Mapping[int, Limit] = {}) -> list[ApiCall]:
    return [_routine(name, operands, types, Trait.LARGE_SCRATCH, limits=limits) for name in names.split()]


_masked = partial(_routine, masking=Masking.PER_REPEAT)
_with_scalar = partial(_elementwise, limits=_SCALAR_LANEWISE)
_converting = partial(_elementwise, limits=limited(_STEPS))
_whole_reduction = partial(_masked, limits=limited(on_910b=Limit.WRITES_SCRATCH))
_repeat_reduction = partial(_masked, limits=_REPEATS_910B)

_UNARY, _BINARY, _WITH_SCALAR = "dst src count", "dst src src count", "dst src scalar count"
_ACCUMULATING = "dst+ src src count"
_BASIC, _VECTOR_ONLY = Trait.BASIC_ARITHMETIC, Trait.VECTOR_ONLY
_REDUCES, _SUMS_UP = (_VECTOR_ONLY, Trait.REDUCES), (_VECTOR_ONLY, Trait.REDUCES, Trait.ADDS)
_FLOATS, _FLOATS_950, _ANY_950 = on(t.FLOATS), on(t.NONE, t.FLOATS), on(t.NONE, t.DOCUMENTED)
_NORMALISED = on(t.FLOATS, t.FLOATS | t.BF16)
_SIGNED = t.I16 | t.I32 | t.FLOATS
_SCALARS_950 = _SIGNED | t.BF16 | t.INT64
_RECTIFIED = on(t.FLOATS | t.I16, t.FLOATS | t.I16 | t.INT64)
_SUMS = on(t.FLOATS, t.FLOATS | t.INT32 | t.INT64)
_EXTREMES = on(t.FLOATS, t.REALS)
_REPEAT_REDUCTIONS = on(t.FLOATS, t.B16_B32 - t.BF16)
_COMPARED = on(t.FLOATS | t.I32, t.REALS | t.DOUBLE)
# Calls that only move elements go by their width, so they take more types than their pages list.
_MOVED = on(t.B16_B32, t.DOCUMENTED)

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
    _elementwise("AddRelu", _BINARY, _RECTIFIED),
    _elementwise("SubRelu", _BINARY, _RECTIFIED),
    _elementwise("Prelu", _BINARY, _FLOATS_950),
    _elementwise("AbsSub", _BINARY, _FLOATS_950, aliases=("FusedAbsSub",)),
    _elementwise("ExpSub", _BINARY, _FLOATS_950, aliases=("FusedExpSub",), pairs=conversions.EXPONENTIALS),
    _routine("Mull", "dst dst src src count", on(t.NONE, t.INT32)),
    _with_scalar("Adds", _WITH_SCALAR, on(_SIGNED, _SCALARS_950 | t.INT8 | t.COMPLEX), _BASIC),
    _with_scalar("Muls", _WITH_SCALAR, on(_SIGNED, _SCALARS_950 | t.COMPLEX), _BASIC),
    _with_scalar("Subs", _WITH_SCALAR, on(t.NONE, _SCALARS_950 | t.COMPLEX)),
    _with_scalar("Divs", _WITH_SCALAR, on(t.NONE, t.FLOATS | t.INT64 | t.COMPLEX)),
    _with_scalar("Maxs", _WITH_SCALAR, on(_SIGNED, _SCALARS_950 | t.INT8), _BASIC),
    _with_scalar("Mins", _WITH_SCALAR, on(_SIGNED, _SCALARS_950 | t.INT8), _BASIC),
    _with_scalar("LeakyRelu", _WITH_SCALAR, _FLOATS),
    _elementwise(
        "Axpy", "dst+ src scalar count", on(t.FLOATS, t.FLOATS | t.BF16 | t.INT64), _BASIC, Trait.ADDS,
        pairs=conversions.MULTIPLY_ADDS,
    ),
    _elementwise(
        "MulAddDst", _ACCUMULATING, on(t.FLOATS, t.FLOATS | t.INT64), Trait.ADDS, pairs=conversions.MULTIPLY_ADDS
    ),
    _elementwise("FusedMulAdd", _ACCUMULATING, on(t.FLOATS, t.FLOATS | t.BF16 | t.INT64), Trait.ADDS),
    _elementwise(
        "MulAddRelu", _ACCUMULATING, on(t.FLOATS, t.FLOATS | t.INT64), Trait.ADDS, aliases=("FusedMulAddRelu",)
    ),
    # Bits
    _elementwise("And", _BINARY, on(t.INT16 | t.INT32, t.INTEGERS), Trait.BITWISE, limits=_BITWISE),
    _elementwise("Or", _BINARY, on(t.INT16 | t.INT32, t.INTEGERS), Trait.BITWISE, limits=_BITWISE),
    _elementwise("Not", _UNARY, on(t.INT16, t.INTEGERS | t.FLOATS), Trait.BITWISE),
    _with_scalar("Ands", _WITH_SCALAR, on(t.NONE, t.INT16 | t.INT64)),
    _with_scalar("Ors", _WITH_SCALAR, on(t.NONE, t.INT16 | t.INT64)),
    _with_scalar("ShiftLeft", _WITH_SCALAR, on(t.INT16 | t.INT32, t.INTEGERS)),
    _with_scalar("ShiftRight", _WITH_SCALAR, on(t.INT16 | t.INT32, t.INTEGERS)),
    *_math("Xor", on(t.INT16), _VECTOR_ONLY, operands="dst src src", on_910b=_SCRATCH | Limit.NOT_IN_PLACE),
    *_math("BitwiseAnd BitwiseOr BitwiseXor BitwiseNot", on(t.NONE, t.INTEGERS)),
    *_math("LogicalAnd LogicalOr LogicalXor LogicalNot LogicalAnds LogicalOrs", on(t.NONE, t.REALS | t.BOOL)),
    # Conversions
    _converting("Cast", "dst src other count", {}, _BASIC, Trait.CONVERTS, pairs=conversions.CASTS),
    _converting("MulCast", _BINARY, {}, pairs=conversions.NARROWED_PRODUCTS),
    _converting("AddReluCast", _BINARY, {}, pairs=conversions.NARROWED_SUMS),
    _converting("SubReluCast", _BINARY, {}, pairs=conversions.NARROWED_SUMS),
    _masked("CastDeq", _UNARY, on(t.I16 | t.I32)),
    _routine("Truncate", _UNARY, on(t.NONE, t.FLOATS | t.BF16), limits=_LANEWISE),
    # Fills
    _with_scalar("Duplicate", "dst scalar count", on(t.B16_B32, t.FILLABLE), Trait.FILLS),
    _masked("CreateVecIndex", "dst scalar count", on(_SIGNED, _SIGNED | t.I8 | t.I64), limits=_LANEWISE),
    _routine("ArithProgression", "dst scalar scalar count", on(_SIGNED, _SIGNED | t.I64), aliases=("Arange",)),
    _routine("Brcb", "dst src", _MOVED, _VECTOR_ONLY, Trait.SPREADS, limits=_REPEATS),
    _routine(
        "Broadcast", "dst src", on(t.B16_B32 | t.INT8, t.DOCUMENTED), Trait.LARGE_SCRATCH, aliases=("BroadCast",),
        limits=limited(on_910b=Limit.BLOCK_ROWS | Limit.WRITES_SCRATCH),
    ),
    # Comparing and selecting
    _masked(
        "Compare", "dst src src other count", _COMPARED, _VECTOR_ONLY, Trait.WRITES_BITS,
        limits=limited(Limit.BYTE_REPEATS, _COMPARISON, Limit.MASKS_B16_B32),
    ),
    _masked(
        "Compares", "dst src scalar other count", _COMPARED, _VECTOR_ONLY, Trait.WRITES_BITS,
        aliases=("CompareScalar",),
        limits=limited(Limit.BYTE_REPEATS, _COMPARISON | Limit.SCALAR_LAST, Limit.MASKS_B16_B32),
    ),
    _masked(
        "Select", "dst mask src src other count", on(t.FLOATS, t.REALS | t.COMPLEX), _VECTOR_ONLY,
        limits=limited(_STEPS, Limit.WRITES_TOP_OF_UB, Limit.MASKS_B16_B32),
    ),
    *_math("Where", on(t.NONE, t.REALS | t.BOOL)),
    _routine("GatherMask", "dst src other other other other scalar-result", on(t.B16_B32, t.B16_B32 | t.INT8)),
    # Reductions
    _masked(
        "ReduceSum", "dst src scratch count", _SUMS, Trait.REDUCES, Trait.ADDS, limits=limited(Limit.WRITES_SCRATCH)
    ),
    _whole_reduction("ReduceMax", "dst src scratch count", _EXTREMES, Trait.REDUCES, combines=Combine.MAX),
    _whole_reduction("ReduceMin", "dst src scratch count", _EXTREMES, Trait.REDUCES, combines=Combine.MIN),
    _repeat_reduction("WholeReduceSum", "dst src", _REPEAT_REDUCTIONS, *_SUMS_UP),
    _repeat_reduction("WholeReduceMax", "dst src", _REPEAT_REDUCTIONS, *_REDUCES, combines=Combine.MAX),
    _repeat_reduction("WholeReduceMin", "dst src", _REPEAT_REDUCTIONS, *_REDUCES, combines=Combine.MIN),
    _repeat_reduction("RepeatReduceSum", "dst src", _REPEAT_REDUCTIONS, *_SUMS_UP),
    _repeat_reduction("BlockReduceSum", "dst src", _FLOATS, *_SUMS_UP),
    _repeat_reduction("BlockReduceMax", "dst src", _FLOATS, *_REDUCES, combines=Combine.MAX),
    _repeat_reduction("BlockReduceMin", "dst src", _FLOATS, *_REDUCES, combines=Combine.MIN),
    _repeat_reduction("PairReduceSum", "dst src", _FLOATS, *_SUMS_UP),
    _repeat_reduction("ReduceRepeat", "dst src", _REPEAT_REDUCTIONS, *_SUMS_UP),
    _repeat_reduction("ReduceDataBlock", "dst src", _FLOATS, *_SUMS_UP),
    _repeat_reduction("ReducePairElem", "dst src", _FLOATS, *_SUMS_UP),
    *(
        _routine(
            name, "dst src", types, Trait.LARGE_SCRATCH, Trait.REDUCES, *traits,
            limits=limited(on_910b=Limit.BLOCK_ROWS | Limit.WRITES_SCRATCH),
        )
        for name, types, *traits in (
            ("Sum", _FLOATS, Trait.ADDS),
            ("Mean", _FLOATS, Trait.ADDS),
            ("ReduceMean", on(t.FLOAT), Trait.ADDS),
            ("ReduceProd", on(t.FLOAT)),
            ("ReduceAny", on(t.FLOAT | t.U8)),
            ("ReduceAll", on(t.FLOAT | t.U8)),
        )
    ),
    *_layers("CumSum", "dst dst src", _FLOATS, _ON_ROWS),
    # Rearranging and sorting
    _masked("Gather", "dst src src other count", _MOVED, _VECTOR_ONLY, Trait.GATHERS, limits=limited(_STEPS)),
    _routine("Gatherb", "dst src src", _MOVED, _VECTOR_ONLY, Trait.GATHERS, limits=_REPEATS),
    _masked("Scatter", "dst src src other count", _ANY_950, Trait.SCATTERS, limits=_REPEATS),
    _routine("Interleave", "dst dst src src", on(t.NONE, t.REALS)),
    _routine("DeInterleave", "dst dst src", on(t.NONE, t.REALS)),
    _routine(
        "Transpose", "dst src", on(t.REALS - t.INT64, t.UP_TO_B32), _VECTOR_ONLY,
        limits=limited(Limit.NOT_IN_PLACE | Limit.BLOCK_ROWS),  # A square of 16 by 16 can be transposed in place.
    ),
    _routine("TransDataTo5HD", "dst src", on(t.REALS - t.INT64 - t.BF16, t.REALS - t.INT64)),
    *_layers("Pad UnPad", "dst src", on(t.B16_B32)),
    _routine("Concat", "dst src scratch", _FLOATS),
    _routine("Extract", "dst dst src", _FLOATS),
    _routine("Sort", "dst src", on(t.FLOATS, t.REALS), limits=limited(Limit.BYTE_REPEATS | Limit.WRITES_SCRATCH)),
    _routine("Sort32", "dst src src", _FLOATS, _VECTOR_ONLY, limits=_REPEATS),
    _routine("MrgSort", "dst", _FLOATS, limits=limited(Limit.NOT_IN_PLACE)),
    *_layers("TopK", "dst dst src", on(t.FLOATS, t.REALS), limited(on_910b=_SCRATCH)),
    # Math functions
    *_math("Ceil Floor Round", _FLOATS, _VECTOR_ONLY, Trait.ROUNDS),
    *_math("Log", _FLOATS, _VECTOR_ONLY),
    *_math("Cos Erf FasterGelu Gelu Sigmoid Sin Tanh", _FLOATS, _VECTOR_ONLY, on_910b=_SCRATCH),
    *_math("ClampMax ClampMin Log2 Log10 Trunc", _FLOATS),
    *_math("Acosh Asinh Atan Atanh Cosh Erfc FasterGeluV2 Lgamma Sinh Tan", _FLOATS, on_910b=_SCRATCH),
    *_math("Acos Asin Digamma", _FLOATS, on_910b=_SCRATCH | Limit.FLOATS_NOT_IN_PLACE),
    *_math("Frac", _FLOATS, on_910b=Limit.FLOATS_NOT_IN_PLACE),
    *_math("Fmod GeGLU SwiGLU", _FLOATS, operands="dst src src", on_910b=Limit.FLOATS_NOT_IN_PLACE),
    *_math("ReGlu", on(t.FLOATS | t.BF16), operands="dst src src"),
    *_math("Sign", on(t.FLOATS, t.FLOATS | t.I64), _VECTOR_ONLY, on_910b=_SCRATCH),
    *_math("Power", on(t.FLOATS | t.I32, t.REALS - t.INT64), on_910b=_SCRATCH),
    *_math("Fma Rint", _FLOATS_950),
    *_math("SinCos", _FLOATS_950, operands="dst dst src"),
    *_math("Hypot IsFinite IsInf IsNan", on(t.NONE, t.FLOATS | t.BF16)),
    *_math("Clamp", on(t.NONE, t.REALS)),
    _routine("Silu", _UNARY, _FLOATS, _VECTOR_ONLY, limits=limited(Limit.NOT_IN_PLACE)),
    _routine("Swish", _UNARY, _FLOATS, limits=limited(Limit.NOT_IN_PLACE)),
    # Layers
    *_layers("SoftMax LogSoftMax SimpleSoftMax SoftmaxFlashV2 SoftmaxGrad SoftmaxGradFront", "dst", _FLOATS, _ON_ROWS),
    *_layers("AdjustSoftMaxRes", "dst+ src", _FLOATS),
    *_layers("LayerNormGradBeta", "dst dst src src", _FLOATS),
    *_layers("RmsNorm GroupNorm DeepNorm", "dst", _FLOATS, limited(on_910b=Limit.WRITES_SCRATCH)),
    *_layers("LayerNorm Normalize", "dst", _NORMALISED, limited(on_910b=Limit.WRITES_SCRATCH)),
    *_layers("DropOut", "dst src", _NORMALISED),
    *_layers("Quantize Dequantize AntiQuantize", "dst src", _ANY_950),
    *_layers("PhiloxRandom", "dst", on(t.NONE, t.INT32 | t.FLOAT)),
    # Copies
    _masked("Copy", "dst src", _MOVED, _VECTOR_ONLY, limits=limited(_STEPS, Limit.NO_COUNT_FORM)),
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
)  # fmt: skip
