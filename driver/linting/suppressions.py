"""Comments that silence findings: kernlint's own, and the forms borrowed from ruff and clang-tidy."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from kernlint.analyzer.findings import SUPPRESSION_MARKERS, Finding
from kernlint.analyzer.languages import Model
from kernlint.analyzer.source import Source, Span
from kernlint.errors import did_you_mean
from kernlint.settings.selection import NOTICES, UNCHECKED_CODE, UNUSED_SUPPRESSION, rule_names

_DIRECTIVE = re.compile(
    rb"kernlint:[ \t]*(?P<verb>ignore|file-ignore|disable|enable)(?![\w-])(?:[ \t]*\[(?P<own>[^\]\n]*)\]?)?"
    rb"|\b(?P<tidy_verb>NOLINT(?:NEXTLINE|BEGIN|END)?)\((?P<tidy>[^)\n]*)\)"
    rb"|\bnoqa:[ \t]*(?P<noqa>[\w-]+(?:[ \t,]+[\w-]+)*)"
)
_NAME = re.compile(rb"[^\s,]+")
_TIDY_VERBS = {b"NOLINT": b"line", b"NOLINTNEXTLINE": b"next", b"NOLINTBEGIN": b"disable", b"NOLINTEND": b"enable"}
_END_OF_FILE = sys.maxsize


@dataclass
class _Suppression:
    rule: str
    """Empty for every rule."""
    span: Span
    first_line: int
    last_line: int
    used: bool = False

    def covers(self, finding: Finding) -> bool:
        lines = (finding.span.line, finding.span.end_line)
        return self.rule in ("", finding.rule) and any(self.first_line <= line <= self.last_line for line in lines)


class Suppressions:
    def __init__(self, model: Model) -> None:
        marked = any(marker in model.source.data for marker in SUPPRESSION_MARKERS)
        self._all = _read(model.source, model.comments) if marked else []

    def silence(self, finding: Finding) -> bool:
        covering = [suppression for suppression in self._all if suppression.covers(finding)]
        for suppression in covering:
            suppression.used = True
        return bool(covering)

    def unused(self, has_run: Callable[[str], bool]) -> Iterator[Finding]:
        """The suppressions that silenced nothing although their rule ran. Call it after `silence`."""
        for suppression in self._all:
            name = suppression.rule
            if suppression.used or name == UNUSED_SUPPRESSION:
                continue
            if name and name not in rule_names() and name not in NOTICES:
                message = f"suppression of unknown rule `{name}`{did_you_mean(name, rule_names())}"
            elif has_run(name):
                message = f"nothing here is reported by `{name}`" if name else "nothing here is reported"
            else:
                continue
            finding = Finding(suppression.span, message, help="remove the suppression", rule=UNUSED_SUPPRESSION)
            if not any(other.rule == UNUSED_SUPPRESSION and other.covers(finding) for other in self._all):
                yield finding


def _read(source: Source, comments: Sequence[Span]) -> list[_Suppression]:
    found: list[_Suppression] = []
    comments = sorted(comments, key=lambda comment: comment.start)
    for index, comment in enumerate(comments):
        for match in _DIRECTIVE.finditer(source.data, comment.start, comment.end):
            verb = match["verb"] or _TIDY_VERBS.get(match["tidy_verb"], b"line")
            line = source.line_number(match.start())
            for name, span in _names(source, match):
                if verb == b"enable":
                    for opened in found:
                        if opened.last_line == _END_OF_FILE and opened.first_line and name in ("", opened.rule):
                            opened.last_line = line
                else:
                    found.append(_Suppression(name, span, *_lines(verb, line, comments, index)))
    return found


def _names(source: Source, match: re.Match[bytes]) -> Iterator[tuple[str, Span]]:
    group = next((name for name in ("own", "tidy", "noqa") if match[name] is not None), None)
    if group is None:
        yield "", Span(source, *match.span())
        return
    for word in _NAME.finditer(source.data, *match.span(group)):
        span = Span(source, *word.span())
        # A borrowed form also lists other tools' codes.
        if group == "own" or span.text in rule_names() or span.text == UNCHECKED_CODE:
            yield span.text, span


def _lines(verb: bytes, line: int, comments: Sequence[Span], index: int) -> tuple[int, int]:
    if verb == b"file-ignore":
        return 0, _END_OF_FILE
    if verb == b"disable":
        return line, _END_OF_FILE
    comment = comments[index]
    source = comment.source
    if verb == b"next":
        line = comment.end_line + 1
    elif verb == b"ignore" and not source.data[source.line_starts[comment.line - 1] : comment.start].strip():
        line = _next_code_line(comments, index)
    return line, line


def _next_code_line(comments: Sequence[Span], index: int) -> int:
    source, end = comments[index].source, comments[index].end
    for comment in comments[index + 1 :]:
        if source.data[end : comment.start].strip():
            break
        end = comment.end
    code = re.compile(rb"\S").search(source.data, end)
    return source.line_number(code.start() if code else end)
