"""What a loop moves through: the elements of its tensors, its counter's range, and the offsets that keep step."""

from __future__ import annotations

from dataclasses import dataclass, field

from kernlint.analyzer.symbolic.scalars import ScalarType
from kernlint.fixers.ascend.formulas import formula, spelled
from kernlint.fixers.ascend.writing import operand

_NEAREST = 8
"""Elements that lie at most this far apart take no more room with their gaps than with a block each."""


@dataclass(frozen=True)
class Stride:
    """The distance between two elements, in elements."""

    text: str
    is_backward: bool
    const: int | None


@dataclass(frozen=True)
class Stream:
    """Evenly spaced elements of one tensor. It is the same object for every type that the loop is read with."""

    tensor: str
    first: str
    """The index of the first."""
    current: str = field(compare=False)
    """The index in terms of the loop's counter."""
    in_gm: bool = field(compare=False)
    stride: Stride | None = None
    """None if they are consecutive."""

    def at(self, in_chunks: bool) -> str:
        index = self.current if in_chunks else self.first
        return self.tensor if index == "0" else f"{self.tensor}[{index}]"

    def is_spread(self, *, is_load: bool) -> bool:
        """Whether a copy gives each element a block of UB. Near ones are loaded with all that lies between them."""
        return self.in_gm and self.stride is not None and not (is_load and 0 < (self.stride.const or 0) <= _NEAREST)


@dataclass(frozen=True)
class Walk:
    """A variable besides the counter that each pass moves by the same step."""

    name: str
    kind: ScalarType
    step: str
    is_backward: bool
    outlives_the_loop: bool

    def after(self, passes: str) -> str:
        widened = f"static_cast<{self.kind}>({passes})" if self.kind.bits > 32 else operand(passes)
        distance = passes if self.step == "1" else f"{widened} * {operand(self.step)}"
        return f"{self.name} {'-' if self.is_backward else '+'}= {distance};"


@dataclass(frozen=True)
class Extent:
    """The counter goes from `start` up to `limit`, which it reaches only if `is_inclusive`."""

    counter: str
    kind: ScalarType
    start: str
    limit: str
    is_inclusive: bool
    walks: tuple[Walk, ...] = ()

    @property
    def count(self) -> str:
        return self.count_from(self.start)

    def count_from(self, first: str) -> str:
        return spelled(formula(self.limit) + int(self.is_inclusive) - formula(first))

    def reaches(self, first: str) -> str:
        return f"{operand(self.limit)} {'>=' if self.is_inclusive else '>'} {operand(first)}"

    @property
    def goes_on(self) -> str:
        return f"{self.counter} {'<=' if self.is_inclusive else '<'} {operand(self.limit)}"
