"""The question that the verifier answers."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event

from kernlint.analyzer.options import Options
from kernlint.analyzer.project import Project
from kernlint.verifier.evidence import Evidence


@dataclass(frozen=True)
class Change:
    """What a judge compares: a project, and the new contents of some of its files."""

    before: Project
    contents: Mapping[Path, bytes]
    options: Options
    cancelled: Event = field(default_factory=Event)
    options_after: Options | None = None
    """If the edit changes the configuration too."""


Verifier = Callable[[Change], Evidence]
"""Runs the code before and after a change, and gives the verdict."""
