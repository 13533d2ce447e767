"""Findings as plain data: what caches keep, workers send and reports print."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from kernlint.analyzer.findings import Finding
from kernlint.analyzer.source import Position, Span
from kernlint.checks.registry import Group

INVALID_SOURCE = "invalid-source"
INTERNAL_ERROR = "internal-error"
_LONGEST_EXCERPT = 2000


class Location(NamedTuple):
    """Lines and columns start at 1 and count characters; the end is exclusive."""

    filename: str
    start: Position
    end: Position
    line_text: str = ""
    """The source line that it starts on."""

    @staticmethod
    def of(span: Span) -> Location:
        source = span.source
        start, end = source.position(span.start), source.position(span.end)
        return Location(str(span.path), start, end, source.line_span(start.line).text[:_LONGEST_EXCERPT])

    @staticmethod
    def top_of(path: Path) -> Location:
        return Location(str(path), Position(1, 1), Position(1, 1))


class Diagnostic(NamedTuple):
    rule: str
    group: str
    """Empty for what is not a rule's finding: an invalid source, a crash, unchecked code, an unused suppression."""
    message: str
    location: Location
    help: str = ""
    related: tuple[tuple[Location, str], ...] = ()
    fixable: bool = False
    """A fixer will try. It may still refuse, and its rewrite may fail verification."""
    variant: str = ""
    notes: tuple[str, ...] = ()
    """What a profile measured here."""
    assumption: str = ""
    """The guess that it rests on, which the message also states."""

    @staticmethod
    def of(finding: Finding, group: str, *, fixable: bool) -> Diagnostic:
        related = tuple((Location.of(span), label) for span, label in finding.related)
        location = Location.of(finding.span)
        head = (finding.rule, str(group), finding.message, location, finding.help)
        return Diagnostic(*head, related, fixable, finding.variant, assumption=finding.assumption)

    @property
    def is_failure(self) -> bool:
        """The file was not fully checked."""
        return self.rule in (INVALID_SOURCE, INTERNAL_ERROR)

    @property
    def severity(self) -> str:
        if self.is_failure or (self.group == Group.CORRECTNESS and not self.assumption):
            return "error"
        return "info" if self.group == Group.PEDANTIC else "warning"

    @property
    def code(self) -> str:
        """The flagged line without its spacing: what identifies a finding when lines move."""
        return " ".join(self.location.line_text.split())


class FileResult(NamedTuple):
    diagnostics: tuple[Diagnostic, ...] = ()
    unparsed: tuple[Location, ...] = ()
    """Functions that were skipped."""
    is_kernel: bool = False
    kernel_count: int = 0
