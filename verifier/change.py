"""A change to verify."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event

from kernlint.analyzer.options import Options
from kernlint.analyzer.project import Project
from kernlint.simulator.run_cache import RunCache
from kernlint.simulator.settings import RunSettings
from kernlint.verifier.evidence import Evidence


@dataclass(frozen=True)
class Change:
    """What a verifier compares: a project, and the new contents of some of its files."""

    before: Project
    contents: Mapping[Path, bytes]
    options: Options
    cancelled: Event = field(default_factory=Event)
    options_after: Options | None = None
    """The new options, if the edit changes the configuration too."""
    runs: RunCache = field(default_factory=RunCache)

    @property
    def run_settings(self) -> RunSettings:
        """What every run for this change starts from."""
        return RunSettings(cancel=self.cancelled, cache=self.runs)


Verifier = Callable[[Change], Evidence]
"""Runs the code before and after a change, and gives the verdict."""
