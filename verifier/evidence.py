"""What a verifier concluded, and on what grounds."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple


class Verdict(StrEnum):
    VERIFIED = "verified"
    NO_GAIN = "no-gain"
    REFUTED = "refuted"
    UNVERIFIED = "unverified"


class TimedCase(NamedTuple):
    """An operator's case, in words from which it can be run again."""

    entry: str
    """The path of the kernel's entry file."""
    chip: str
    name: str
    flags: str
    """Empty for a case that the user gave."""


@dataclass(frozen=True)
class Evidence:
    verdict: Verdict
    reason: str
    launches: tuple[str, ...] = ()
    """One line for each launch that was run."""
    cycles_before: int | None = None
    cycles_after: int | None = None
    """Modelled cycles, at the launch where the gain was judged."""
    notes: tuple[str, ...] = ()
    """Further lines for the reader: the break-even, that low bits change, the refuting element."""
    inputs: tuple[Path, ...] = ()
    """What the fix loop saw the verifier read; a cached verdict holds until one of them changes."""
    cacheable: bool = True
    """False when the verdict depends on this machine: a missing compiler, a time limit."""
    vetoes: bool = False
    """For `unverified`: a run showed a reason for doubt, so a pass by another method cannot override it."""
    gain_range: tuple[float, float] | None = None
    """The least and the most of the kernel's time that a device may be expected to save, as shares."""
    timed_case: TimedCase | None = None
    searched: tuple[tuple[int, int], ...] = ()
    """After a joint search, the index and the cycles of each version that was timed. The first is the verified one."""

    @property
    def outputs_match(self) -> bool:
        return self.verdict in (Verdict.VERIFIED, Verdict.NO_GAIN)


class EarlyVerdict(Exception):
    """Ends a verification as soon as its verdict is known."""

    def __init__(
        self, verdict: Verdict, reason: str, *notes: str, vetoes: bool = False, cacheable: bool = True
    ) -> None:
        super().__init__(reason)
        self.evidence = Evidence(verdict, reason, notes=notes, cacheable=cacheable, vetoes=vetoes)
