"""Types after aliases and template arguments are resolved."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import lru_cache
from typing import TYPE_CHECKING

from kernlint.analyzer.symbolic.opcodes import Opcode
from kernlint.analyzer.symbolic.scalars import BFLOAT16, BOOL, DOUBLE, FLOAT, HALF, INTEGERS, UINT64, ScalarType
from kernlint.analyzer.symbolic.values import Value

if TYPE_CHECKING:
    from kernlint.analyzer.cpp.declarations import Record

_SMALL_FLOATS = ("hifloat8_t", "fp8_e4m3fn_t", "fp8_e5m2_t", "fp8_e8m0_t")
SCALARS = {kind.name: kind for kind in (BOOL, *INTEGERS, HALF, BFLOAT16, FLOAT, DOUBLE)}
SCALARS |= {name: ScalarType(name, 8, is_float=True) for name in _SMALL_FLOATS}
_SIZES = {name: max(1, kind.bits // 8) for name, kind in SCALARS.items()}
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
    scalar: ScalarType | None = field(init=False, compare=False, repr=False)
    is_arithmetic: bool = field(init=False, compare=False, repr=False)

    def __post_init__(self) -> None:
        self.scalar = None if self.pointer else SCALARS.get(self.name)
        self.is_arithmetic = self.scalar is not None

    def __str__(self) -> str:
        return self.name + (f"<{', '.join(map(str, self.args))}>" if self.args else "") + "*" * self.pointer

    @property
    def size(self) -> int | None:
        return 8 if self.pointer else _SIZES.get(self.name)

    @property
    def is_integer(self) -> bool:
        return self.scalar is not None and self.scalar.wraps

    @property
    def element(self) -> Type:
        """The `T` of `T*` or `Tensor<T>`."""
        if self.pointer == 1 and self.name in _SIZES and not self.args and self.record is None:
            return ARITHMETIC[self.name]
        return Type(self.name, self.args, self.pointer - 1, self.record) if self.pointer else self.first_argument

    @property
    def first_argument(self) -> Type:
        return self.args[0] if self.args and isinstance(self.args[0], Type) else UNKNOWN_TYPE


UNKNOWN_TYPE = Type("?")
ARITHMETIC = {name: Type(name) for name in _SIZES}
ARITHMETIC |= {spelling: ARITHMETIC[name] for name, spellings in _SPELLINGS.items() for spelling in spellings}


_KNOWN_SIZES = {name: Value(Opcode.SYMBOL, (), UINT64, None, f"sizeof({name})", size) for name, size in _SIZES.items()}


def size_of(kind: Type) -> Value:
    if not kind.pointer and kind.name in _KNOWN_SIZES:
        return _KNOWN_SIZES[kind.name]
    if kind.record is not None and not kind.pointer:
        return _size_symbol(f"struct {kind}", None)  # The solver takes any other type for an element's.
    return _size_symbol(str(kind) if kind.args or kind.pointer else kind.name, 8 if kind.pointer else None)


@lru_cache(maxsize=256)
def _size_symbol(spelling: str, size: int | None) -> Value:
    return Value(Opcode.SYMBOL, (), UINT64, None, f"sizeof({spelling})", size)


def is_element_size(value: Value) -> bool:
    """Whether it is `sizeof(T)` for a `T` that is not known."""
    return value.const is None and value.name.startswith("sizeof(")
