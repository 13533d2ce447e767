"""Byte-range edits, and applying them."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from kernlint.analyzer.source import Source, Span


class OverlappingEditsError(Exception):
    """Two edits of one rewrite touch the same bytes."""


@dataclass(frozen=True, slots=True)
class Edit:
    span: Span
    replacement: bytes

    @staticmethod
    def replace(span: Span, text: str) -> Edit:
        """Replace `span` by `text`, in the file's own encoding and line ends."""
        source = span.source
        return Edit(span, source.encode(text.replace("\r\n", "\n").replace("\n", source.newline_at(span.start))))

    @staticmethod
    def insert(source: Source, offset: int, text: str) -> Edit:
        return Edit.replace(Span(source, offset, offset), text)


def apply_edits(edits: Iterable[Edit]) -> dict[Path, bytes]:
    """The new contents of each edited file. A repeated edit counts once; insertions at one place keep their order."""
    by_path: dict[Path, list[Edit]] = {}
    for edit in dict.fromkeys(edits):
        by_path.setdefault(edit.span.path, []).append(edit)
    return {path: _apply_to_file(file_edits) for path, file_edits in by_path.items()}


def _apply_to_file(edits: list[Edit]) -> bytes:
    data = edits[0].span.source.data
    pieces: list[bytes] = []
    done = 0
    for edit in sorted(edits, key=lambda edit: (edit.span.start, edit.span.end)):
        if edit.span.start < done:
            raise OverlappingEditsError(f"two edits overlap on line {edit.span.line}")
        pieces += (data[done : edit.span.start], edit.replacement)
        done = edit.span.end
    return b"".join([*pieces, data[done:]])
