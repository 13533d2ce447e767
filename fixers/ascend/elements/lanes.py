"""What a tensor's lanes hold: a scalar, a stream's elements, a wider form of those, or the result of a call."""

from __future__ import annotations

from dataclasses import dataclass
from struct import pack, unpack

from kernlint.analyzer.ascend.api import Trait, call_named
from kernlint.analyzer.symbolic.scalars import (
    BFLOAT16,
    BOOL,
    DOUBLE,
    FLOAT,
    HALF,
    INT8,
    INT16,
    INT32,
    UINT8,
    Number,
    ScalarType,
    convert,
)
from kernlint.fixers.ascend.elements.spelling import converted
from kernlint.fixers.ascend.elements.streams import Stream

BITS = ScalarType("uint8_t", 0)
"""The result of a comparison, with one bit for each element."""
OFFSETS = ScalarType(INT32.name, INT32.bits)
"""The distances in bytes at which a gather finds its elements."""
HOLDS = {
    HALF: (BOOL, INT8, UINT8),
    INT16: (BOOL, INT8, UINT8),
    INT32: (BOOL, INT8, UINT8, INT16),
    FLOAT: (BOOL, INT8, UINT8, INT16, HALF, BFLOAT16),
    DOUBLE: (BOOL, INT8, UINT8, INT16, INT32, HALF, BFLOAT16, FLOAT),
}
"""For a type, those whose every number it has."""


@dataclass(frozen=True)
class Scalar:
    text: str
    type: ScalarType
    const: Number | None = None
    origin: Scalar | None = None
    """What it was widened from."""
    in_chunks: str = ""
    """Its text in a loop over chunks, if that is another."""


@dataclass(frozen=True)
class Elements:
    stream: Stream
    type: ScalarType


@dataclass(frozen=True)
class Widened:
    """A conversion that loses nothing. It is made only if the narrow form will not do."""

    source: Lanes
    type: ScalarType


@dataclass(frozen=True, eq=False)
class Step:
    """One call. `Algebra` makes each only once."""

    call: str
    args: tuple[Lanes, ...]
    type: ScalarType
    mode: str = ""
    viewed_as: ScalarType | None = None
    """The type of the same width as which it takes its tensors."""

    @property
    def gathers(self) -> bool:
        return Trait.GATHERS in call_named(self.call).traits

    @property
    def spreads(self) -> bool:
        return Trait.SPREADS in call_named(self.call).traits


Lanes = Scalar | Elements | Widened | Step


def number(const: Number, kind: ScalarType) -> Scalar:
    return Scalar(str(const) if kind is INT32 else converted(str(const), kind), kind, const)


def is_exact(const: Number | None, kind: ScalarType) -> bool:
    if const is None or kind not in (HALF, FLOAT):
        return const is not None and convert(const, kind) == const
    form = "e" if kind is HALF else "f"
    return abs(const) <= (65504 if kind is HALF else 3e38) and unpack(form, pack(form, const))[0] == const


def narrowed(value: Lanes, kind: ScalarType) -> Lanes | None:
    """The same numbers in a narrower type, if they are known to have come from one."""
    if value.type is kind:
        return value
    if isinstance(value, Widened):
        source = value.source
        return Widened(source, kind) if source.type in HOLDS.get(kind, ()) else narrowed(source, kind)
    if isinstance(value, Scalar) and value.origin and (found := narrowed(value.origin, kind)):
        return found
    if isinstance(value, Scalar) and is_exact(value.const, kind):
        return Scalar(converted((value.origin or value).text, kind), kind, value.const)
    return None
