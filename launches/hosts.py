"""What an operator's host code says: its definition, and its answer to a case."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple, Protocol

from kernlint.launches.cases import AttributeValue, Case, Shape
from kernlint.launches.dtypes import DType


class Presence(StrEnum):
    REQUIRED = "required"
    OPTIONAL = "optional"
    LIST = "list"


@dataclass(frozen=True)
class Port:
    """An input or an output. An output with an input's name is that input, changed in place."""

    name: str
    presence: Presence
    dtypes: tuple[DType | None, ...]
    """One for each combination of types that the operator declares, so as many for every port."""
    formats: tuple[str, ...]
    """Likewise."""
    host_reads_values: bool = False
    is_scalar: bool = False
    initial_value: float | None = None
    """What the framework fills an output with before the kernel starts."""
    shape_is_computed: bool = False
    """The kernel decides an output's shape, and writes it to one more argument."""


@dataclass(frozen=True)
class Attribute:
    name: str
    kind: str
    """`bool`, `int`, `float` or `string`, with `[]` after it for each level of list."""
    default: AttributeValue | None = None


class Field(NamedTuple):
    type: str
    name: str
    length: int | None = None
    """Of an array."""


@dataclass(frozen=True)
class Definition:
    """As it holds for one chip."""

    name: str
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    attributes: tuple[Attribute, ...]
    chips: tuple[str, ...] = ()
    kernel_file: str = ""
    """Without its suffix. Empty unless the definition names one, as is `kernel_entry`."""
    kernel_entry: str = ""
    structs: Mapping[str, tuple[Field, ...]] = field(default_factory=dict)
    """From `BEGIN_TILING_DATA_DEF`. Each is laid out as a C++ `struct alignas(8)` of these fields would be."""
    registered_structs: Mapping[str, str] = field(default_factory=dict)
    """From `REGISTER_TILING_DATA_CLASS`: the operator's name, or `NAME_KEY`, to the name of a struct."""
    runs_when_empty: bool = False
    """By default the framework runs neither the tiling nor the kernel if every output is empty."""

    def struct_for(self, key: int) -> str:
        """The name of the tiling structure that goes with a key, if any is registered."""
        return self.registered_structs.get(f"{self.name}_{key}") or self.registered_structs.get(self.name, "")


@dataclass(frozen=True)
class Tiling:
    """What the host decided for a case."""

    key: int
    cores: int
    data: bytes
    workspace_bytes: int
    clears_outputs: bool = False
    """It called `SetNeedAtomic(true)`."""
    key_arguments: tuple[int, ...] = ()
    """Those of the kernel's template, if the key was made from any."""


class Comparison(NamedTuple):
    """Two integers that the operator's own code compared."""

    left: int
    right: int


@dataclass(frozen=True)
class Answer:
    tiling: Tiling | None
    """None if the host rejected the case, or failed on it."""
    reason: str = ""
    """Why not, to follow "the host": "rejects it: x must have 2 dimensions", "crashed: floating point exception"."""
    failed: bool = False
    """It crashed or hung, rather than returned an error."""
    inferred: Mapping[str, tuple[Shape, ...]] = field(default_factory=dict)
    """The outputs' shapes from the operator's shape inference, where it has one. -1 is an extent left open."""
    shapes_read: frozenset[str] = frozenset()
    """The inputs and outputs whose extents the tiling or the inference read."""
    values_read: frozenset[str] = frozenset()
    """The inputs whose contents it asked for, whether or not the case had any."""
    progress: int = 0
    """How many distinct basic blocks of the operator's code ran."""
    comparisons: tuple[Comparison, ...] = ()
    """The latest distinct ones before a rejection, or before the end of a case that is explored, latest first."""
    blocks: int = 0
    """Of an accepted case that is explored: a bit for each basic block that ran. A few share one."""

    @property
    def unequal(self) -> list[Comparison]:
        return [pair for pair in self.comparisons if pair.left != pair.right]


class Host(Protocol):
    """An operator's host code, built for one chip."""

    @property
    def definition(self) -> Definition: ...

    def answer(self, cases: Sequence[Case], *, infer: bool = True, explore: bool = False) -> list[Answer]:
        """Each case has every port, and every attribute that lacks a default.

        With `infer`, the operator's shape inference runs first, if it has one, and the tiling sees those shapes in
        place of the case's own outputs. With `explore`, an accepted case too says how the host came to its tiling.
        """
        ...
