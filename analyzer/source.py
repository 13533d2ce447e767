"""Source files as bytes, and positions in them."""

from __future__ import annotations

import codecs
import re
from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

_LINE_END = re.compile(rb"\r\n?|\n")
_INDENT = re.compile(rb"[ \t]*")


def as_text(data: bytes) -> str:
    """Bytes that are not UTF-8, such as a comment in GBK, come back unchanged from `as_bytes`."""
    return data.decode(errors="surrogateescape")


def as_bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


class SourceError(Exception):
    """A file that cannot be analysed. The message gives the cause; the caller names the file."""

    def __init__(self, message: str, offset: int = 0) -> None:
        super().__init__(message)
        self.offset = offset


class Position(NamedTuple):
    """A 1-based line and column, counted in characters."""

    line: int
    column: int


class Source:
    """One version of one file. Offsets count bytes, so that an edit never re-encodes what it leaves alone."""

    def __init__(self, path: Path, data: bytes) -> None:
        self.path = path
        self.data = data

    def __repr__(self) -> str:
        return f"Source({str(self.path)!r})"

    @cached_property
    def line_starts(self) -> list[int]:
        first = len(codecs.BOM_UTF8) if self.data.startswith(codecs.BOM_UTF8) else 0
        ends = list(accumulate(map(len, self.data.splitlines(keepends=True))))
        return [first, *(ends if self.data.endswith((b"\r", b"\n")) else ends[:-1])]

    def decode(self, start: int = 0, end: int | None = None) -> str:
        return as_text(self.data[start:end])

    def encode(self, text: str) -> bytes:
        return as_bytes(text)

    def line_number(self, offset: int) -> int:
        return max(1, bisect_right(self.line_starts, offset))

    def position(self, offset: int) -> Position:
        line = self.line_number(offset)
        return Position(line, len(self.decode(self.line_starts[line - 1], offset)) + 1)

    def line_span(self, line: int) -> Span:
        """A 1-based line without its line end."""
        start = self.line_starts[line - 1]
        end = _LINE_END.search(self.data, start)
        return Span(self, start, end.start() if end else len(self.data))

    def newline_at(self, offset: int) -> str:
        """The line end in use at `offset`; a file may mix them."""
        end = _LINE_END.search(self.data, offset) or _LINE_END.search(self.data)
        return end.group().decode() if end else "\n"

    def indent_at(self, offset: int) -> str:
        indent = _INDENT.match(self.data, self.line_starts[self.line_number(offset) - 1])
        return indent.group().decode() if indent else ""


@dataclass(frozen=True, slots=True)
class Span:
    """A byte range, end exclusive."""

    source: Source
    start: int
    end: int

    def __repr__(self) -> str:
        return f"<{self.path.name}:{self.line} {self.text[:40]!r}>"

    @property
    def path(self) -> Path:
        return self.source.path

    @property
    def text(self) -> str:
        return self.source.decode(self.start, self.end)

    @property
    def line(self) -> int:
        return self.source.line_number(self.start)

    @property
    def end_line(self) -> int:
        return self.source.line_number(max(self.start, self.end - 1))

    def contains(self, other: Span) -> bool:
        return self.path == other.path and self.start <= other.start and other.end <= self.end
