"""What an operator is called with: tensors and attributes, by the names in its definition."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from math import prod
from typing import TypeAlias

from kernlint.launches.dtypes import DType

Shape: TypeAlias = tuple[int, ...]
AttributeValue: TypeAlias = "bool | int | float | str | tuple[AttributeValue, ...]"


@dataclass(frozen=True)
class Tensor:
    dtype: DType
    shape: Shape
    format: str = "ND"
    """The name of a `ge::Format`, without `FORMAT_`."""
    range: tuple[float, float] | None = None
    """Seeded values lie in [low, high)."""
    values: tuple[float, ...] = ()
    """If given, they repeat to fill the tensor, and the host can read them too."""
    strides: Shape = ()
    """In elements, for a torch tensor that is not contiguous."""

    @property
    def dense_strides(self) -> Shape:
        return tuple(prod(max(size, 1) for size in self.shape[at + 1 :]) for at in range(len(self.shape)))

    @property
    def count(self) -> int:
        return prod(self.shape)

    @property
    def size(self) -> int:
        """In bytes."""
        return self.dtype.bytes_for(self.count)


Tensors: TypeAlias = Mapping[str, tuple[Tensor, ...]]
"""A name has one tensor, several if it is a list, or none if it is optional and left out."""


@dataclass(frozen=True)
class Case:
    inputs: Tensors = field(default_factory=dict)
    outputs: Tensors = field(default_factory=dict)
    attributes: Mapping[str, AttributeValue] = field(default_factory=dict)
    """Those that are not given have the definition's defaults."""
    name: str = ""
    """What the project's own table or test calls it."""

    @property
    def tensors(self) -> list[Tensor]:
        return [tensor for side in (self.inputs, self.outputs) for group in side.values() for tensor in group]

    @property
    def count(self) -> int:
        """Of the elements in all its tensors."""
        return sum(tensor.count for tensor in self.tensors)

    @property
    def key(self) -> Hashable:
        """Equal for two cases that differ in name only."""
        return tuple(self.inputs.items()), tuple(self.outputs.items()), tuple(self.attributes.items())

    def mapped(self, change: Callable[[str, Tensor], Tensor]) -> Case:
        """With each tensor changed, given its name."""
        inputs, outputs = (
            {name: tuple(change(name, tensor) for tensor in group) for name, group in side.items()}
            for side in (self.inputs, self.outputs)
        )
        return Case(inputs, outputs, self.attributes, self.name)

    def reshaped(self, shapes: Mapping[str, Shape]) -> Case:
        return self.mapped(lambda name, tensor: replace(tensor, shape=shapes[name]) if name in shapes else tensor)

    def with_attribute(self, name: str, value: AttributeValue) -> Case:
        return replace(self, attributes={**self.attributes, name: value})
