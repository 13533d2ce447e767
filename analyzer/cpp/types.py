"""Types after aliases and template arguments are resolved, and the rules of C++ arithmetic."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kernlint.analyzer.cpp.declarations import Record
    from kernlint.analyzer.cpp.values import Value

INTEGER_BITS = {f"{sign}int{bits}_t": bits for sign in ("", "u") for bits in (8, 16, 32, 64)}
FLOAT_BYTES = {"half": 2, "bfloat16_t": 2, "float": 4, "double": 8}
_OTHER_BYTES = {"bool": 1, "hifloat8_t": 1, "fp8_e4m3fn_t": 1, "fp8_e5m2_t": 1, "fp8_e8m0_t": 1}
_SIZES = {**{name: bits // 8 for name, bits in INTEGER_BITS.items()}, **FLOAT_BYTES, **_OTHER_BYTES}
_SPELLINGS = {
    "int8_t": ("char", "signed char"),
    "uint8_t": ("unsigned char",),
    "int16_t": ("short", "short int"),
    "uint16_t": ("unsigned short", "unsigned short int"),
    "int32_t": ("int", "signed", "signed int"),
    "uint32_t": ("unsigned", "unsigned int", "uint"),
    "int64_t": ("long", "long int", "long long", "long long int", "ssize_t", "ptrdiff_t", "intptr_t"),
    "uint64_t": ("unsigned long", "unsigned long int", "unsigned long long", "size_t", "uintptr_t"),
    "half": ("float16_t",),
    "float": ("float32_t",),
}


@dataclass(slots=True, unsafe_hash=True)  # Never changed; `frozen` would make each one four times as dear to build.
class Type:
    """A template parameter that nothing binds, or a name from an absent header, is just its name."""

    name: str
    args: tuple[Type | Value, ...] = ()
    pointer: int = 0
    record: Record | None = None
    space: str | None = None
    """The address space that an alias gave a pointer."""

    def __str__(self) -> str:
        return self.name + (f"<{', '.join(map(str, self.args))}>" if self.args else "") + "*" * self.pointer

    @property
    def size(self) -> int | None:
        return 8 if self.pointer else _SIZES.get(self.name)

    @property
    def is_arithmetic(self) -> bool:
        return not self.pointer and self.name in _SIZES

    @property
    def element(self) -> Type:
        """The `T` of `T*` or `Tensor<T>`."""
        return Type(self.name, self.args, self.pointer - 1, self.record) if self.pointer else self.first_argument

    @property
    def first_argument(self) -> Type:
        return self.args[0] if self.args and isinstance(self.args[0], Type) else UNKNOWN_TYPE


UNKNOWN_TYPE = Type("?")
ARITHMETIC = {name: Type(name) for name in _SIZES}
ARITHMETIC |= {spelling: ARITHMETIC[name] for name, spellings in _SPELLINGS.items() for spelling in spellings}


def promoted(kind: str | None) -> str | None:
    return "int32_t" if kind == "bool" or (kind in INTEGER_BITS and INTEGER_BITS[kind] < 32) else kind


@cache
def common_type(left: str | None, right: str | None) -> str | None:
    """The type of `left + right`. With one side unknown, only a 64-bit other side says enough."""
    left, right = promoted(left), promoted(right)
    if left == right:
        return left
    for kind in ("double", "float", "uint64_t", "int64_t"):
        if kind in (left, right):
            return kind
    return "uint32_t" if left in INTEGER_BITS and right in INTEGER_BITS else None


def convert(number: int | float, kind: str | None) -> int | float | None:
    """A constant as a value of type `kind`; None where C++ gives it no value."""
    if kind == "bool":
        return int(bool(number))
    if kind in FLOAT_BYTES:
        return float(number)
    if kind not in INTEGER_BITS:
        return number if abs(number) < 1 << 64 or isinstance(number, float) else None
    if isinstance(number, float) and not abs(number) < 1 << 64:
        return None
    bits = INTEGER_BITS[kind]
    wrapped = int(number) & ((1 << bits) - 1)
    return wrapped - (1 << bits) if kind[0] == "i" and wrapped >> (bits - 1) else wrapped
