"""The types of scalars, and what converting to one does."""

from dataclasses import dataclass
from math import inf, isfinite

Number = int | float


@dataclass(frozen=True, eq=False, repr=False, slots=True)
class ScalarType:
    """There is one object for each type, so compare with `is`."""

    name: str
    """As C++ spells it."""
    bits: int
    low: Number = -inf
    high: Number = inf
    is_float: bool = False
    wraps: bool = False
    """Whether it is an integer type of fixed width, which holds numbers modulo `2 ** bits`. `bool` is not."""

    def __repr__(self) -> str:
        return self.name

    @property
    def is_unsigned(self) -> bool:
        return self.low == 0


def _integer(bits: int, *, signed: bool) -> ScalarType:
    low = -(1 << bits - 1) if signed else 0
    return ScalarType(f"{'' if signed else 'u'}int{bits}_t", bits, low, low + (1 << bits) - 1, wraps=True)


BOOL = ScalarType("bool", 1, 0, 1)
INT8, INT16, INT32, INT64 = (_integer(bits, signed=True) for bits in (8, 16, 32, 64))
UINT8, UINT16, UINT32, UINT64 = (_integer(bits, signed=False) for bits in (8, 16, 32, 64))
HALF, BFLOAT16, FLOAT, DOUBLE = (
    ScalarType(name, bits, is_float=True)
    for name, bits in (("half", 16), ("bfloat16_t", 16), ("float", 32), ("double", 64))
)
INTEGERS = (INT8, INT16, INT32, INT64, UINT8, UINT16, UINT32, UINT64)

PYTHON_INT = ScalarType("int", 1 << 16)
"""A number of a Triton launcher, or a `constexpr`. It never overflows."""


def convert(number: Number, kind: ScalarType | None) -> Number | None:
    """A number as a variable of that type holds it. None where the result is undefined."""
    if kind is None:
        return number if isinstance(number, float) or abs(number) < 1 << 64 else None
    if kind.wraps and type(number) is int and kind.low <= number <= kind.high:
        return number
    if kind is BOOL:
        return int(bool(number))
    if kind.is_float:
        return float(number)
    if isinstance(number, float):
        return int(number) if isfinite(number) and kind.low <= int(number) <= kind.high else None
    if kind.low <= number <= kind.high:
        return int(number)
    return (number - int(kind.low)) % (1 << kind.bits) + int(kind.low)
