"""The pairs of types that converting calls accept on each chip, and the rounding modes of each pair.

With any other pair or mode, a release build of the vendor's library emits no instruction. The 950's library takes a few
more modes than its documents list, and those are included.
"""

from collections.abc import Mapping

from kernlint.analyzer.ascend.api.element_types import DAV_910B, DAV_950

Conversions = Mapping[tuple[str, str], frozenset[str]]
"""From a source type and a destination type to the modes."""
ConversionsByArchitecture = Mapping[int, Conversions]

NO_ROUNDING, TO_NEAREST = "CAST_NONE", "CAST_RINT"
TOWARD_ZERO = "CAST_TRUNC"
ONE_WAY_MODES = {"CAST_CEIL": "up", "CAST_FLOOR": "down", TOWARD_ZERO: "toward zero"}
ROUND_MODES = (
    NO_ROUNDING,
    TO_NEAREST,
    "CAST_FLOOR",
    "CAST_CEIL",
    "CAST_ROUND",
    "CAST_TRUNC",
    "CAST_ODD",
    "CAST_HYBRID",
)

_ANY, _EXACT, _ROUNDED = frozenset(ROUND_MODES), frozenset({NO_ROUNDING}), frozenset(ROUND_MODES[1:6])
_EITHER = _EXACT | _ROUNDED
_FP4 = "fp4x2_e2m1_t fp4x2_e1m2_t"


def _pairs(sources: str, destinations: str, modes: frozenset[str] = _ANY) -> dict[tuple[str, str], frozenset[str]]:
    return {(source, destination): modes for source in sources.split() for destination in destinations.split()}


def _unchanged(types: str) -> dict[tuple[str, str], frozenset[str]]:
    return {(each, each): _ANY for each in types.split()}


def _on(ascend910b: Conversions, added_by_950: Conversions) -> ConversionsByArchitecture:
    return {DAV_910B: ascend910b, DAV_950: {**ascend910b, **added_by_950}}


CASTS = _on(
    _pairs("int4x2_t int8_t uint8_t", "half", _EXACT)
    | _pairs("int16_t half bfloat16_t", "float", _EXACT)
    | _pairs("int32_t", "int16_t int64_t", _EXACT)
    | _pairs("int64_t", "int32_t", _EXACT)
    | _pairs("half", "int4x2_t int8_t uint8_t", _EITHER)
    | _pairs("int16_t", "half", _EITHER)
    | _pairs("int32_t", "float", _EITHER)
    | _pairs("float", "half", _EITHER | {"CAST_ODD"})
    | _pairs("half", "int16_t int32_t", _ROUNDED)
    | _pairs("bfloat16_t", "int32_t", _ROUNDED)
    | _pairs("float", "int16_t int32_t int64_t bfloat16_t float", _ROUNDED)
    | _pairs("int64_t", "float", _ROUNDED)
    | _pairs("int32_t", "half"),  # It is scaled by `SetDeqScale`, and ignores the mode.
    _pairs("int4x2_t", "int16_t bfloat16_t", _EXACT)
    | _pairs("int8_t", "int16_t int32_t", _EXACT)
    | _pairs("uint8_t", "uint16_t uint32_t", _EXACT)
    | _pairs("int16_t", "int4x2_t uint8_t int32_t uint32_t", _EXACT)
    | _pairs("uint16_t", "uint8_t uint32_t", _EXACT)
    | _pairs("int32_t uint32_t", "uint8_t int16_t uint16_t", _EXACT)
    | _pairs(_FP4, "bfloat16_t", _EXACT)
    | _pairs("hifloat8_t", "half float", _EXACT)
    | _pairs("fp8_e5m2_t fp8_e4m3fn_t", "float", _EXACT)
    | _pairs("complex32", "complex64", _EXACT)
    | _pairs("half", "bfloat16_t", _ROUNDED)
    | _pairs("bfloat16_t", f"half {_FP4}", _ROUNDED)
    | _pairs("half float", "hifloat8_t", frozenset({"CAST_ROUND", "CAST_HYBRID"}))
    | _pairs("float", "fp8_e5m2_t fp8_e4m3fn_t", frozenset({TO_NEAREST}))
    | _pairs("int64_t", "double", _ROUNDED)
    | _pairs("double", "bfloat16_t float", _ROUNDED)
    | _pairs("double", "int32_t int64_t", frozenset({"CAST_TRUNC"}))
    | _pairs("complex64", "complex32", _EITHER | {"CAST_ODD"})
    | _pairs("complex64", "complex64", _ROUNDED),
)
MULTIPLY_ADDS = _on(_unchanged("half float") | _pairs("half", "float"), _unchanged("bfloat16_t int64_t uint64_t"))
NARROWED_PRODUCTS = _on(_pairs("half", "int8_t uint8_t"), _pairs("int64_t", "float int32_t"))
NARROWED_SUMS = _on(_pairs("half int16_t", "int8_t") | _pairs("float", "half"), _pairs("int64_t", "float int32_t"))
EXPONENTIALS = {DAV_950: _unchanged("half float") | _pairs("half", "float")}

# A register cast ignores a mode that its pair has no use for, and lacks the pairs that take several instructions.
_SEVERAL_STEPS = {"double", "complex32", "complex64"}
REGISTER_CASTS = {
    DAV_950: {
        pair: _ANY
        for pair in CASTS[DAV_950]
        if _SEVERAL_STEPS.isdisjoint(pair) and pair not in (("float", "float"), ("int32_t", "half"))
    }
    | _pairs("float", "bfloat16_t", _ANY - _EXACT)
    | _pairs("fp8_e8m0_t", "bfloat16_t")
    | _pairs("bfloat16_t", "fp8_e8m0_t")
}
