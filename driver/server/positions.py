"""Our positions count characters from 1; the protocol's count the units that were negotiated, from 0."""

import difflib

from lsprotocol import types

from kernlint.analyzer.source import Position, Source
from kernlint.linting.diagnostics import Location

_UNITS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}


class Positions:
    """Lines come from `Source`, because pygls also ends a line at a form feed and at U+2028."""

    def __init__(self, encoding: str) -> None:
        self._codec, self._unit_bytes = _UNITS[encoding]

    def point(self, source: Source, position: Position) -> types.Position:
        line = min(position.line, len(source.line_starts))
        before = source.line_span(line).text[: position.column - 1]
        return types.Position(line - 1, len(before.encode(self._codec, "replace")) // self._unit_bytes)

    def range(self, source: Source, location: Location) -> types.Range:
        return types.Range(self.point(source, location.start), self.point(source, location.end))

    def edits(self, before: Source, after: bytes) -> list[types.TextEdit]:
        """Whole changed lines, so that the editor keeps its cursor, marks and folds elsewhere."""
        old, new = _lines(before), _lines(Source(before.path, after))
        end = self.point(before, before.position(len(before.data)))

        def start_of(index: int) -> types.Position:
            return types.Position(index, 0) if index < len(old) else end

        return [
            types.TextEdit(types.Range(start_of(i), start_of(j)), b"".join(new[k:m]).decode(errors="replace"))
            for tag, i, j, k, m in difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
            if tag != "equal"
        ]


def _lines(source: Source) -> list[bytes]:
    starts = source.line_starts
    return [source.data[start:end] for start, end in zip(starts, [*starts[1:], None], strict=True)]
