"""Changes to what a program's kernels are launched with. The runtime makes them, so nothing is rebuilt."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple


class Patch(NamedTuple):
    """New bytes for a scalar argument, or for a field of a structure that is passed by value or through GM."""

    kernel: str
    position: int
    offset: int
    old: bytes
    """Launches of the kernel that pass another value keep theirs."""
    new: bytes


class Cores(NamedTuple):
    kernel: str
    old: int
    new: int


class Alias(NamedTuple):
    """The address argument at `position` becomes the one at `shares`."""

    kernel: str
    position: int
    shares: int


Override = Patch | Cores | Alias


@dataclass(frozen=True)
class Overrides:
    changes: tuple[Override, ...]
    room: int = 1
    """Each GM buffer is this many times as large as the host asks, for sizes and core counts above the host's."""
