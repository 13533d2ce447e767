"""What a fixer claims about a rewrite for speed. The verifier tests these claims."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, StrEnum, auto
from pathlib import Path

from kernlint.analyzer.source import Span

JOIN = "\0"
"""In a rewritten loop's text, marks where the accumulator holds the value that the original loop ends with."""


class Measure(StrEnum):
    """Where the gain must show. Each value completes "fewer cycles ..."."""

    VECTOR = "in the rewritten vector code"
    ELAPSED = "in the rewritten region"
    KERNEL = "in the kernel"


class Sums(Enum):
    """What a rewrite does to the order of floating-point additions."""

    EXACT = auto()
    REORDERED = auto()
    """The fixer has shown it from the dataflow."""
    PERHAPS_REORDERED = auto()
    """Low bits may change, but only where runs show that nothing but that order differs."""


Fallback = Callable[[int], Mapping[Path, bytes]]
"""For a rewrite with a run-time guard on UB: given a smaller UB size, returns the files with the guard set to it."""

Probe = Mapping[str, int]
"""Sizes at which an obligation fails or only just holds.

A key is a scalar parameter of the entry point, such as `rows`, or a field of one, such as `plan.cols`. A key that names
nothing of a launch is ignored.
"""


@dataclass(frozen=True)
class CountedLoop:
    """Calls in the original by which a loop's passes are counted. The one that runs most often gives the count."""

    calls: tuple[Span, ...]
    in_each_pass: int = 1
    """How often one pass makes the call: more than once if it is in a helper that the loop uses several times."""


@dataclass(frozen=True)
class Claim:
    region: tuple[Span, ...]
    """Code of the original that is rewritten. Each span must run."""
    measures: tuple[Measure, ...]
    """A gain in any one of these counts."""
    repeated: tuple[CountedLoop, ...] = ()
    """Loops that must each go round several times on a core."""
    sums: Sums = Sums.EXACT
    fallback: Fallback | None = None
    notes: tuple[str, ...] = ()
    probes: tuple[Probe, ...] = ()
    by_hand: bool = False
    """No precondition was checked, so more shapes are run and every changed statement must be reached."""
    saves_each_pass: bool = False
    """The saving grows with the passes of the `repeated` loops, so a small case may hide it."""
    saves_each_element: bool = False
    """The saving grows with the tensors, and with how many of their elements a byte of GM brings."""
    margin: float = 1
    """How many times the model's error the kernel must gain. A long rewrite has to be worth reading."""


@dataclass(frozen=True)
class Retiling:
    """A version of some files in which the same work is cut into other tiles, or shared among other cores."""

    title: str
    contents: Mapping[Path, bytes]
    tile_bytes: tuple[int, ...]
    """Before and after, where they are known. With the `cores` they give the sizes at which a split may go wrong."""
    cores: tuple[int, ...]
    """Empty only where just the buffers change."""
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Choice:
    """A version among those that one search compares."""

    setting: Retiling
    claim: Claim
    options: tuple[int, ...]
    """Which value it takes for each thing that is tuned, from 1 for the smallest change. 0 leaves the thing alone."""

    @property
    def changes(self) -> int:
        return sum(map(bool, self.options))

    def is_part_of(self, other: Choice) -> bool:
        return all(mine in (0, theirs) for mine, theirs in zip(self.options, other.options, strict=True))

    def is_next_to(self, other: Choice) -> bool:
        return sum(mine != theirs for mine, theirs in zip(self.options, other.options, strict=True)) == 1


@dataclass(frozen=True, eq=False)
class LoopRewrites:
    """The alternative rewrites of one accumulating loop. They may edit any part of its vector function."""

    loop: Span
    accumulator: str
    reorders_floats: bool
    real_trips: int | None
    """The trip count or its bound, if known."""
    versions: Sequence[bytes]
    """The rewritten files, with `JOIN` marks. They share one build."""
    rereading: Sequence[bytes] = ()
    """The versions that load a term twice on purpose. The others may load no more than the original."""
    types: Collection[str] = ()
    """Those that the accumulator has in the project's kernels, if all are known."""
