"""One call of a kernel, as data. The simulator generates the `main()` that makes it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

from kernlint.launches.cases import Tensor
from kernlint.launches.hosts import Field

Scalar: TypeAlias = bool | int | float


@dataclass(frozen=True)
class Buffer:
    """A tensor in GM."""

    tensor: Tensor
    name: str = ""
    """What faults call it."""
    file: Path | None = None
    """Holds its bytes."""
    blank: bool = False
    """An output that starts with no meaningful value, so that bytes left unwritten can be told."""


@dataclass(frozen=True)
class TensorList:
    """Passed as one argument, which `ListTensorDesc` reads."""

    buffers: tuple[Buffer, ...]


@dataclass(frozen=True)
class Internal:
    """GM that is neither an input nor an output: a workspace, or tiling data. It holds `data`, then zeros."""

    size: int
    data: bytes = b""
    has_system_part: bool = False
    """An operator's workspace starts with the system's part, and its kernel is given what follows."""


@dataclass(frozen=True)
class SameAs:
    """The address of an earlier argument, by its position."""

    index: int


@dataclass(frozen=True)
class StructValue:
    """A tiling structure, which the kernel takes by value or through GM."""

    struct: str
    fields: Mapping[str, Scalar]
    """By their paths, such as `rows` or `parts[1].start`. The rest are 0."""


Argument: TypeAlias = Scalar | Buffer | TensorList | Internal | SameAs | StructValue | None
"""None is a null pointer."""


@dataclass(frozen=True)
class KernelCall:
    file: Path
    entry: str
    arguments: tuple[Argument, ...]
    cores: int = 1
    tiling_key: int = 0
    key_parameters: tuple[str | None, ...] = ()
    """The types of the entry's template parameters that the tiling key fills; None for a type parameter."""
    structs: Mapping[str, tuple[Field, ...]] = field(default_factory=dict)
    """Those that the vendor's build would generate, each after the ones that it holds."""
    default_struct: str = ""
    """What `GET_TILING_DATA` reads, unless the kernel registers a structure itself."""

    @property
    def buffers(self) -> list[Buffer]:
        listed = (each.buffers if isinstance(each, TensorList) else (each,) for each in self.arguments)
        return [buffer for group in listed for buffer in group if isinstance(buffer, Buffer)]

    @property
    def values(self) -> list[Argument]:
        """The arguments that are not memory."""
        return [each for each in self.arguments if isinstance(each, Scalar | StructValue)]
