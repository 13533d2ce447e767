"""Element types, under the names that users, host code and kernels give them."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class DType:
    name: str
    """As numpy and ml_dtypes spell it."""
    number: int
    """The value of the host's `ge::DataType`."""
    cpp: str
    """The kernel's type."""
    bits: int

    @property
    def is_float(self) -> bool:
        return "float" in self.name

    @property
    def is_integer(self) -> bool:
        return "int" in self.name

    @property
    def limits(self) -> tuple[int, int]:
        """The least and the greatest value of an integer type, or of `bool`."""
        if self.name.startswith("int"):
            return -(1 << self.bits - 1), (1 << self.bits - 1) - 1
        return 0, 1 if self.name == "bool" else (1 << self.bits) - 1

    def bytes_for(self, count: int) -> int:
        return (count * self.bits + 7) // 8

    def __repr__(self) -> str:
        return self.name


DTYPES = (
    DType("float32", 0, "float", 32),
    DType("float16", 1, "half", 16),
    DType("bfloat16", 27, "bfloat16_t", 16),
    DType("float64", 11, "double", 64),
    DType("int32", 3, "int32_t", 32),
    DType("int64", 9, "int64_t", 64),
    DType("int16", 6, "int16_t", 16),
    DType("int8", 2, "int8_t", 8),
    DType("uint8", 4, "uint8_t", 8),
    DType("uint16", 7, "uint16_t", 16),
    DType("uint32", 8, "uint32_t", 32),
    DType("uint64", 10, "uint64_t", 64),
    DType("bool", 12, "bool", 8),
    DType("float8_e4m3fn", 36, "fp8_e4m3fn_t", 8),
    DType("float8_e5m2", 35, "fp8_e5m2_t", 8),
    DType("float8_e8m0fnu", 37, "fp8_e8m0_t", 8),
    DType("hifloat8", 34, "hifloat8_t", 8),
    DType("float4_e2m1fn", 40, "fp4x2_e2m1_t", 4),
    DType("float4_e1m2", 41, "fp4x2_e1m2_t", 4),
    DType("int4", 29, "int4b_t", 4),
    DType("uint1", 30, "uint1b_t", 1),
    DType("complex32", 33, "complex32", 32),
    DType("complex64", 16, "complex64", 64),
    DType("complex128", 17, "complex128", 128),
)
"""The most usual first."""

_BY_NUMBER = {dtype.number: dtype for dtype in DTYPES}
_BY_NAME = {spelling: dtype for dtype in DTYPES for spelling in (dtype.name, dtype.cpp)}
_OTHER_SPELLINGS = {
    "fp32": "float32",
    "fp16": "float16",
    "bf16": "bfloat16",
    "float8_e8m0": "float8_e8m0fnu",
    "float4_e2m1": "float4_e2m1fn",
}


def dtype_named(name: str) -> DType | None:
    return _BY_NAME.get(_OTHER_SPELLINGS.get(name, name)) or _BY_NAME.get(name.removesuffix("_t"))


def load_into_numpy(name: str) -> bool:
    """Whether numpy now knows a type by that name. ml_dtypes is slow to load, so it is asked only for what it adds."""
    import numpy as np

    if name not in np.sctypeDict:
        import ml_dtypes  # noqa: F401 - gives numpy the names of bfloat16 and the 8-bit floats
    return name in np.sctypeDict


def dtype_numbered(number: int) -> DType | None:
    """None for a type that no kernel computes with, such as a string."""
    return _BY_NUMBER.get(number)
