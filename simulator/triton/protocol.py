"""What the verifier asks of the confined process, and what it answers."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

from kernlint.launches.values import MIXED_SIGNS, VariedInputs

Version = Literal["before", "after"]
Place = tuple[int, str, str]
"""A line of the extracted kernel, a tensor, and `load` or `store`."""

TILE_NAME = "KERNLINT_TILE"
"""Stands in the extracted kernel for a tile size that is written as a number."""
REQUEST_FILE = "request.pickle"
ANSWER_FILE = "answer.json"


@dataclass(frozen=True)
class TensorSpec:
    """An endless tensor. If it holds integers, they are `first + step * index`."""

    name: str
    dtype: str = "float32"
    first: int = 1
    step: int = 1
    floats: VariedInputs | None = MIXED_SIGNS
    """None for zeros."""


@dataclass(frozen=True)
class DtypeSpec:
    name: str


@dataclass(frozen=True)
class LaunchSpec:
    arguments: dict[str, Any]
    grid: tuple[int, ...] = (1,)
    literal_tile: int | None = None
    first_program: int = 0
    """Where program ids start, to reach the far end of a huge grid."""
    may_stop_early: bool = False


@dataclass(frozen=True)
class Compile:
    version: Version
    launch: LaunchSpec
    to_ptx: bool = False


@dataclass(frozen=True)
class CountKeys:
    version: Version
    launches: tuple[LaunchSpec, ...]


@dataclass(frozen=True)
class Interpret:
    version: Version
    launch: LaunchSpec
    bounds_from: Interpret | None = None
    """The run whose accesses define the extent of each tensor."""
    tuner_options: dict[str, list[str]] | None = None
    """If given, the launch goes through Triton's tuner."""


Step = Compile | CountKeys | Interpret


@dataclass
class Result:
    error: str = ""
    keys: int = 0
    access_bits: list[int] = field(default_factory=list)
    """The widths of the global loads and stores in PTX."""
    written: dict[str, dict[str, float]] = field(default_factory=dict)
    """By tensor and element."""
    outside: list[tuple[Place, int]] = field(default_factory=list)
    """How many elements each place touched out of bounds."""
    wrapped: dict[str, int] = field(default_factory=dict)
    """By line, how many 32-bit operations overflowed."""
    lines: list[int] = field(default_factory=list)
    """Those that computed anything."""
    farthest: int = 0
    """The highest element that was touched."""
