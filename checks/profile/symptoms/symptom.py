"""What a row of the table holds."""

from dataclasses import dataclass
from enum import IntEnum

from kernlint.checks.profile.conditions import Condition


class Rank(IntEnum):
    """Within a rank, advice is ordered by the time that it could save."""

    FIRST = 1
    USUAL = 2
    LAST_RESORT = 3
    """Said only when there is nothing else."""


@dataclass(frozen=True)
class Guard:
    """Rules a symptom out when it is known to hold."""

    condition: Condition
    reason: str
    grey: bool = False
    """The figure lies between two thresholds: the reader is told, but given no advice."""


@dataclass(frozen=True)
class Symptom:
    name: str
    title: str
    shown_by: Condition
    remedy: str
    rule: str | None = None
    guards: tuple[Guard, ...] = ()
    caution: str = ""
    """What would rule the remedy out, and only the source can show."""
    saves: float | None = None
    """A rough estimate of the most that the remedy could save, as a share of the time."""
    rank: Rank = Rank.USUAL
    outweighs: float = 0.0
    """Advice that could save less than this is not given beside it."""
    other_rules: tuple[str, ...] = ()
    """Rules for other causes that look the same in a profile."""
    needs_registers: bool = False
    """The remedy uses vector registers or SIMT, which only the 950 has."""
    distorts: bool = False
    """Later advice is provisional until this is mended."""

    @property
    def rules(self) -> tuple[str, ...]:
        return (self.rule, *self.other_rules) if self.rule else ()
