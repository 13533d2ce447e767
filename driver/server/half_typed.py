"""Tells when an edit is a statement that is still being typed, and where the earlier findings then belong."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from kernlint.analyzer.cpp.declarations import Outline
from kernlint.analyzer.cpp.parsing import ParsedFile
from kernlint.analyzer.findings import SUPPRESSION_MARKERS
from kernlint.analyzer.source import Position, Source, SourceError, Span
from kernlint.linting.diagnostics import Diagnostic, Location

if TYPE_CHECKING:
    from tree_sitter import Node

_AROUND_STATEMENTS = ("_statement", "_clause", "_definition", "_loop")
_REACHES_FURTHER = (b"#", b"/*", b"*/", b'R"', *SUPPRESSION_MARKERS)
"""These can change what lines outside the function mean."""


class Body(NamedTuple):
    """The lines of a function's braces."""

    opening: int
    closing: int


def parsed_bodies(outline: Outline) -> list[Body]:
    line_of = outline.file.source.line_number
    bodies = (each.node.child_by_field_name("body") for each in outline.functions if not each.has_error)
    return [Body(line_of(body.start_byte), line_of(body.end_byte - 1)) for body in bodies if body]


class LineEdit:
    """The one run of lines in which two versions of a file differ."""

    def __init__(self, old: Source, new: Source) -> None:
        self._new = new
        self._old_lines, self._new_lines = old.data.splitlines(), new.data.splitlines()
        head = _lines_alike(self._old_lines, self._new_lines)
        tail = _lines_alike(self._old_lines[head:][::-1], self._new_lines[head:][::-1])
        self.replaced = range(head + 1, len(self._old_lines) - tail + 1)
        """Their numbers in the old version. It is empty if lines were only added."""
        self.growth = len(self._new_lines) - len(self._old_lines)

    def broken_body(self, bodies: Sequence[Body]) -> Body | None:
        """The body that holds the whole edit, if the edit makes it fail to parse. Only that body is parsed."""
        start, stop = self.replaced.start, self.replaced.stop
        body = next((each for each in bodies if each.opening < start and stop <= each.closing), None)
        edited = b"\n".join(self._old_lines[start - 1 : stop - 1] + self._new_lines[start - 1 : stop - 1 + self.growth])
        if body is None or any(text in edited for text in _REACHES_FURTHER):
            return None
        before = self._old_lines[body.opening : body.closing - 1]
        after = self._new_lines[body.opening : body.closing - 1 + self.growth]
        # Some bodies parse only in their place, and then nothing can be told from this.
        return body if not self._parses(after) and self._parses(before) else None

    def _parses(self, lines: list[bytes]) -> bool:
        try:
            root = ParsedFile(Source(self._new.path, b"\n".join([b"void f() {;", *lines, b"}"]))).root
        except SourceError:
            return True  # The analysis reports it.
        return not root.has_error and not any(map(_defines_a_function, root.named_children))

    def moved_diagnostic(self, diagnostic: Diagnostic, broken: Body) -> Diagnostic | None:
        """None if it lies on an edited line."""
        location = self._moved_location(diagnostic.location)
        if location is None:
            return None
        related = tuple((moved, label) for place, label in diagnostic.related if (moved := self._moved_location(place)))
        fixable = diagnostic.fixable and not broken.opening <= diagnostic.location.start.line <= broken.closing
        return diagnostic._replace(location=location, related=related, fixable=fixable)

    def moved_span(self, span: Span) -> Span | None:
        shift = self._shift(span.line, span.end_line)
        if shift is None:
            return None
        start = span.start - span.source.line_starts[span.line - 1] + self._new.line_starts[span.line - 1 + shift]
        return Span(self._new, start, start + span.end - span.start)

    def _moved_location(self, location: Location) -> Location | None:
        if location.filename != str(self._new.path):
            return location
        shift = self._shift(location.start.line, location.end.line)
        if shift is None:
            return None
        start, end = (Position(line + shift, column) for line, column in (location.start, location.end))
        return location._replace(start=start, end=end)

    def _shift(self, first: int, last: int) -> int | None:
        return 0 if last < self.replaced.start else self.growth if first >= self.replaced.stop else None


def _defines_a_function(node: Node) -> bool:
    """C++ has no nested functions, but the grammar takes a lone word and the `if (x) {}` below it for one."""
    inner = (child for child in node.named_children if child.type.endswith(_AROUND_STATEMENTS))
    return any(child.type == "function_definition" or _defines_a_function(child) for child in inner)


def _lines_alike(first: list[bytes], second: list[bytes]) -> int:
    pairs = enumerate(zip(first, second, strict=False))
    return next((count for count, (one, other) in pairs if one != other), min(len(first), len(second)))
