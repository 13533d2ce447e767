"""An analysis in the protocol's terms: diagnostics, hovers, inlay hints and the actions on offer."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

from lsprotocol import types

from kernlint.analyzer.languages import CPP_SUFFIXES
from kernlint.checks.registry import all_rules
from kernlint.linting.diagnostics import Diagnostic
from kernlint.reports.pages import page_of
from kernlint.server.positions import Positions
from kernlint.server.session import Analysis
from kernlint.settings.selection import UNUSED_SUPPRESSION

FIX_ALL = "source.fixAll.kernlint"

_MARKUP = re.compile(r"^```.*\n|^#+ ", re.MULTILINE)
_SEVERITIES = {
    "error": types.DiagnosticSeverity.Error,
    "warning": types.DiagnosticSeverity.Warning,
    "info": types.DiagnosticSeverity.Information,
}


class View:
    def __init__(self, analysis: Analysis, positions: Positions) -> None:
        self.analysis = analysis
        self._source = analysis.source
        self._positions = positions

    def diagnostics(self) -> list[types.Diagnostic]:
        return [self.converted(diagnostic) for diagnostic in self.analysis.diagnostics]

    def converted(self, diagnostic: Diagnostic) -> types.Diagnostic:
        sources = self.analysis.headers
        related = [
            types.DiagnosticRelatedInformation(
                types.Location(Path(place.filename).as_uri(), self._positions.range(sources[place.filename], place)),
                label,
            )
            for place, label in diagnostic.related
            if place.filename in sources
        ]
        return types.Diagnostic(
            range=self._range(diagnostic),
            message=diagnostic.message + (f"\nhelp: {diagnostic.help}" if diagnostic.help else ""),
            severity=_SEVERITIES[diagnostic.severity],
            code=diagnostic.rule,
            source="kernlint",
            tags=[types.DiagnosticTag.Unnecessary] if diagnostic.rule == UNUSED_SUPPRESSION else None,
            related_information=related or None,
        )

    def on_lines(self, lines: types.Range) -> list[Diagnostic]:
        """Rules' findings that touch these lines. Editors ask with the cursor, which is seldom on the very token."""
        first, last = lines.start.line + 1, lines.end.line + 1
        found = (diagnostic for diagnostic in self.analysis.diagnostics if diagnostic.group)
        return [entry for entry in found if entry.location.start.line <= last and first <= entry.location.end.line]

    def hover(self, position: types.Position, kind: types.MarkupKind) -> types.Hover | None:
        """The page of each rule that reports this spot, or that a suppression on this line names."""
        here = self.on_lines(types.Range(position, position))
        names = [entry.rule for entry in here if self._range(entry).start <= position <= self._range(entry).end]
        if position.line < len(self._source.line_starts):
            names += re.findall(r"[\w-]+", self._source.line_span(position.line + 1).text.partition("kernlint:")[2])
        pages = [page_of(all_rules()[name]) for name in dict.fromkeys(names) if name in all_rules()]
        text = "\n---\n\n".join(pages)
        text = text if kind == types.MarkupKind.Markdown else _MARKUP.sub("", text)
        return types.Hover(types.MarkupContent(kind, text)) if pages else None

    def inlay_hints(self, shown: types.Range) -> Iterator[types.InlayHint]:
        for use in self.analysis.ub_uses:
            source = use.span.source
            end = use.span.end + source.data.startswith(b";", use.span.end)
            position = self._positions.point(source, source.position(end))
            if shown.start <= position <= shown.end:
                label = "UB: size set at run time" if use.bytes is None else f"UB: +{_kib(use.bytes)} KiB"
                if use.total is not None:
                    label += f", {_kib(use.total)} of {_kib(self.analysis.ub_bytes)} KiB"
                yield types.InlayHint(position, label, padding_left=True)

    def suppression(self, diagnostic: Diagnostic) -> types.TextEdit | None:
        """A comment on a new line above. None inside a continued line, which that would cut in two."""
        source, line = self._source, diagnostic.location.start.line
        if line > 1 and source.line_span(line - 1).text.rstrip().endswith("\\"):
            return None
        start = source.line_starts[line - 1]
        opener = "//" if source.path.suffix in (*CPP_SUFFIXES, ".c") else "#"
        text = f"{source.indent_at(start)}{opener} kernlint: ignore[{diagnostic.rule}]{source.newline_at(start)}"
        return types.TextEdit(types.Range(types.Position(line - 1, 0), types.Position(line - 1, 0)), text)

    def _range(self, diagnostic: Diagnostic) -> types.Range:
        return self._positions.range(self._source, diagnostic.location)


def _kib(size: int) -> str:
    return f"{size / 1024:,.2f}".rstrip("0").rstrip(".")
