"""What was asked of the fix loop, and what became of each finding."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event

from kernlint.fixers.registry import Proof
from kernlint.linting.diagnostics import Diagnostic
from kernlint.linting.discovery import Job
from kernlint.verifier.evidence import Evidence


class Cancelled(Exception):
    """The request's `cancelled` event was set."""


@dataclass(frozen=True)
class FixRequest:
    unsafe: bool = False
    verify: bool = True
    workers: int = 1
    own_file_only: bool = False
    """Refuse a rewrite that reaches into another file."""
    wanted: Callable[[Job, Sequence[Diagnostic]], Sequence[Diagnostic]] = lambda _job, diagnostics: diagnostics
    """Picks the findings to fix from those of a file."""
    objection: Callable[[Job, Diagnostic], str | None] = lambda _job, _diagnostic: None
    """A reason to leave a finding alone."""
    on_progress: Callable[[int, int, str], None] = lambda _done, _total, _subject: None
    cancelled: Event = field(default_factory=Event)


@dataclass(frozen=True)
class Fix:
    """What became of one finding that has a fixer."""

    diagnostic: Diagnostic
    applied: bool
    title: str = ""
    evidence: Evidence | None = None
    refusal: str = ""
    """Why nothing was applied, where the verdict does not say."""
    changes: Mapping[Path, tuple[bytes, bytes]] = field(default_factory=dict)
    """Each file that the rewrite edits, before and after."""
    alternatives: tuple[tuple[str, Evidence], ...] = ()
    """The other rewrites that were tried, by title."""
    relies_on: frozenset[Path] = frozenset()
    """The files that must be as they were for the verdict to hold."""
    proofs: Sequence[Proof] = ()

    @property
    def status(self) -> str:
        """The verdict, or `refused`."""
        return self.evidence.verdict.value if self.evidence else "refused"

    @property
    def unwritten(self) -> bool:
        """It was accepted, but its file could not be replaced."""
        return bool(self.evidence and self.refusal)


def net_changes(fixes: Sequence[Fix]) -> dict[Path, tuple[bytes, bytes]]:
    """Each file before the first applied fix and after the last."""
    changes: dict[Path, tuple[bytes, bytes]] = {}
    for fix in fixes:
        for path, (before, after) in fix.changes.items() if fix.applied else ():
            changes[path] = (changes[path][0] if path in changes else before, after)
    return dict(sorted(changes.items()))
