"""Adds one line at a host's budget, which names the buffers that are gone. The author's comments stay as they are."""

from __future__ import annotations

import re
from collections.abc import Mapping
from contextlib import suppress
from textwrap import shorten

from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.build.folders import host_folder
from kernlint.analyzer.build.host_sources import HostSources
from kernlint.analyzer.cpp.includes import lexed
from kernlint.analyzer.cpp.printer import LINE_LENGTH
from kernlint.analyzer.cpp.symbols import outline
from kernlint.analyzer.edits import Edit
from kernlint.analyzer.source import SourceError, Span
from kernlint.analyzer.targets import ASCEND950
from kernlint.fixers.ascend.chains.comments import may_suppress
from kernlint.fixers.ascend.chains.removals import statements_of

_UB = r"\b\w*ub_?(?:size|bytes|length)\w*"
_DIVIDES_UB = re.compile(rf'{_UB}[^;{{}}",]*/|Div\([^;{{}}",]*{_UB}'.encode(), re.IGNORECASE)
_WIDTH, _MORE = LINE_LENGTH - 8, "..."
_HEAD = "// Now in registers, not in UB: "
_FOR_SOME = "; for some types: "
_ONLY_FOR_SOME = "// Now in registers for some types: "
_WRITTEN = re.compile(rf"(?:{_HEAD}([\w, .]+)|{_ONLY_FOR_SOME}([\w, .]+))(?:{_FOR_SOME}([\w, .]+))?".encode())


def division_by_name(unit: TracedUnit) -> Span | None:
    """For a host that could not be traced, the first division of UB, if only one of its files has any."""
    host, project = host_folder(unit.source.path), unit.project
    sources = HostSources(host.parent, project, unit.target or ASCEND950) if host else None
    found = []
    for path in filter(sources.is_needed, sources.own()) if sources else ():
        with suppress(SourceError):
            if division := _DIVIDES_UB.search(lexed(project, path).code):
                found.append(Span(project.source(path), *division.span()))
    return found[0] if len(found) == 1 else None


def note_at(division: Span, buffers: Mapping[str, bool], unit: TracedUnit) -> list[Edit]:
    """`buffers` tell whether each is gone for all types. A line from an earlier fix takes them in."""
    source = division.source
    if old := _WRITTEN.search(source.data):
        gone, *partly = (re.findall(r"\w+", (each or b"").decode()) for each in old.groups())
        earlier = dict.fromkeys([*partly[0], *partly[1]], False) | dict.fromkeys(gone, True)
        now = {name: is_gone or name in gone for name, is_gone in buffers.items()}
        text = _line(earlier | now, is_cut=old[0].endswith(_MORE.encode()))
        return [Edit.replace(Span(source, *old.span()), text)] * (text.encode() != old[0])
    functions = (each for each in outline(unit.project, division.path).functions if each.extent.contains(division))
    around = (each.span for function in functions for each, _ in statements_of(function))
    # The outermost, since each arm of an `if` may divide for another type.
    line = min((each.line for each in around if each.contains(division)), default=0)
    while line > 1 and may_suppress(above := source.line_span(line - 1).text) and above.lstrip().startswith("//"):
        line -= 1
    if line < 2 or source.line_span(line - 1).text.rstrip().endswith("\\"):
        return []
    start = source.line_starts[line - 1]
    indent = source.indent_at(start)
    # It takes in the indentation, so that a second fix waits for this one instead of adding a line of its own.
    return [Edit.replace(Span(source, start, start + len(indent)), f"{indent}{_line(buffers)}\n{indent}")]


def _line(buffers: Mapping[str, bool], *, is_cut: bool = False) -> str:
    gone, partly = (", ".join(name for name in buffers if buffers[name] is each) for each in (True, False))
    text = _HEAD + gone + (_FOR_SOME + partly) * bool(partly) if gone else _ONLY_FOR_SOME + partly
    if not is_cut and len(text) <= _WIDTH:
        return text
    return shorten(f"{text.partition(';')[0]}, {_MORE}", _WIDTH, placeholder=f" {_MORE}")
