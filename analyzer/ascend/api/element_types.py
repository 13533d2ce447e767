"""Sets of element types, for the table's statements of what each chip accepts.

Those follow the vendor's API documents. A chip that an entry does not mention is unknown, and `NONE` means that the
chip lacks the call.
"""

from collections.abc import Mapping

TypesByArchitecture = Mapping[int, frozenset[str]]

DAV_310P, DAV_310B, DAV_910B, DAV_950 = 2002, 3002, 2201, 3510
DOCUMENTED_ARCHITECTURES = (DAV_910B, DAV_950)
"""Those for which every compute call's limits are listed."""


def _types(names: str) -> frozenset[str]:
    return frozenset(names.split())


NONE = _types("")
BOOL = _types("bool")
I8, I16, I32, I64 = (_types(f"int{bits}_t") for bits in (8, 16, 32, 64))
INT8, INT16, INT32, INT64 = (_types(f"int{bits}_t uint{bits}_t") for bits in (8, 16, 32, 64))
"""Signed and unsigned. `I8` and the like are the signed ones."""
U8 = _types("uint8_t")
UNSIGNED = _types("uint8_t uint16_t uint32_t uint64_t")
INTEGERS = INT8 | INT16 | INT32 | INT64
FLOAT, BF16, DOUBLE = _types("float"), _types("bfloat16_t"), _types("double")
FLOATS = _types("half float")
TINY_FLOATS = _types("fp4x2_e2m1_t fp4x2_e1m2_t hifloat8_t fp8_e8m0_t fp8_e5m2_t fp8_e4m3fn_t")
COMPLEX = _types("complex32 complex64")
REALS = INTEGERS | FLOATS | BF16
B16_B32 = INT16 | INT32 | FLOATS | BF16
"""The reals of 16 and 32 bits."""
FILLABLE = REALS | BOOL | TINY_FLOATS | COMPLEX
DOCUMENTED = FILLABLE | DOUBLE | _types("int4x2_t")
"""Every type that the documents name."""
UP_TO_B32 = DOCUMENTED - INT64 - DOUBLE - _types("complex64")


def on(ascend910b: frozenset[str], ascend950: frozenset[str] | None = None) -> TypesByArchitecture:
    """With one set, both chips accept the same."""
    return {DAV_910B: ascend910b, DAV_950: ascend910b if ascend950 is None else ascend950}
