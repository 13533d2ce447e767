"""What both versions are run on."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

from kernlint.analyzer.project import Project
from kernlint.launches.model import Launch, Origin
from kernlint.launches.overrides import Overrides
from kernlint.launches.values import VariedInputs
from kernlint.simulator.results import Run
from kernlint.simulator.settings import Excerpt


class Adjusted(Enum):
    FLOAT = auto()
    INTEGER = auto()
    TABLE = auto()
    CORES = auto()
    ADDRESS = auto()
    PROBE = auto()


@dataclass(frozen=True)
class Adjustment:
    """A change to what the kernels are launched with, which their host knows nothing of."""

    kind: Adjusted
    overrides: tuple[Overrides, Overrides]
    """For the original and for the rewritten code."""
    name: str = ""
    """Of the scalar."""
    ratio: float = 1.0
    """Of an integer to what it was. One that was 0 is no size, and has a ratio of at most 0."""
    may_not_occur: bool = False
    """The versions' hosts pass different sizes, so one change to both need not be the same launch."""


@dataclass(frozen=True)
class Scenario:
    """A launch, with the inputs and adjustments that both versions get."""

    launch: Launch
    inputs: VariedInputs | None = None
    derived: str = ""
    """How it differs from the launch that the user gave; empty if it is that launch."""
    rewrite: Callable[[Project], Mapping[Path, bytes]] | None = None
    """Changes the host code of either version."""
    adjustment: Adjustment | None = None
    most_operations: int | None = None
    """For a scenario on which even the original may never end."""
    orderless_sums: bool = False
    excerpt: Excerpt | None = None

    @property
    def label(self) -> str:
        return ", ".join(filter(None, (self.launch.name, self.derived, str(self.inputs or ""))))

    @property
    def has_own_data(self) -> bool:
        """Whether the kernels compute just what their host asks for."""
        return self.inputs is None and self.adjustment is None and not self.orderless_sums

    @property
    def checks_itself(self) -> bool:
        """Whether its exit status says that the outputs are right."""
        launch = self.launch
        return self.has_own_data and launch.origin is not Origin.UNIT_TEST and not (launch.case or launch.call)

    def noting(self, difference: str) -> Scenario:
        return replace(self, derived=", ".join(filter(None, (self.derived, difference))))


class PairedTrial(NamedTuple):
    """A scenario, and each version's run of it."""

    scenario: Scenario
    before: Run
    after: Run
