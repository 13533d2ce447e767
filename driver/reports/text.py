"""The formats for people: `full`, `concise` and `--statistics`."""

from collections import Counter
from collections.abc import Sequence
from unicodedata import combining, east_asian_width

from kernlint.linting.diagnostics import Diagnostic, Location
from kernlint.terminal import LineWriter, printable, relative

_STYLES = {"error": "bold red", "warning": "bold yellow", "info": "bold cyan"}
_MARGIN = "bold blue"
_WIDEST_EXCERPT = 160


def place(location: Location) -> str:
    return f"{relative(location.filename)}:{location.start.line}:{location.start.column}"


def write_concise(diagnostics: Sequence[Diagnostic], out: LineWriter) -> None:
    for diagnostic in diagnostics:
        notes = "".join(f" ({note})" for note in diagnostic.notes)
        out.line((place(diagnostic.location), "bold"), ": ", *_heading(diagnostic), diagnostic.message, notes)


def write_full(diagnostics: Sequence[Diagnostic], out: LineWriter) -> None:
    for diagnostic in diagnostics:
        location = diagnostic.location
        marks = [(location, ""), *diagnostic.related]
        gutter = " " * max(len(str(mark.start.line)) for mark, _ in marks)
        out.line(*_heading(diagnostic), (diagnostic.message, "bold"))
        for filename in dict.fromkeys(mark.filename for mark, _ in marks):
            in_file = [(mark, label) for mark, label in marks if mark.filename == filename]
            arrow = "-->" if filename == location.filename else ":::"
            out.line(gutter, (f"{arrow} ", _MARGIN), place(in_file[0][0]))
            if any(mark.line_text or label for mark, label in in_file):
                _write_excerpt(sorted(in_file), diagnostic, gutter, out)
        for note in diagnostic.notes:
            out.line(("profile", "bold magenta"), ": ", note)
        if diagnostic.help:
            out.line(("help", "bold cyan"), ": ", diagnostic.help)
        out.line()


def write_statistics(diagnostics: Sequence[Diagnostic], out: LineWriter) -> None:
    rows = statistics(diagnostics)
    for rule, variant, count, fixable in rows:
        mark = ("[*]" if fixable else "[ ]", "cyan")
        out.line(f"{count:>{len(str(rows[0][2]))}}  ", mark, " ", (rule, "bold"), f"  {variant}" if variant else "")


def statistics(diagnostics: Sequence[Diagnostic]) -> list[tuple[str, str, int, int]]:
    """Each rule and variant with its findings and its fixable findings, commonest first."""
    counts = Counter((diagnostic.rule, diagnostic.variant) for diagnostic in diagnostics)
    fixable = Counter((diagnostic.rule, diagnostic.variant) for diagnostic in diagnostics if diagnostic.fixable)
    return [(*key, counts[key], fixable[key]) for key in sorted(counts, key=lambda key: (-counts[key], key))]


def _heading(diagnostic: Diagnostic) -> list[tuple[str, str]]:
    return [(f"{diagnostic.rule} ", _STYLES[diagnostic.severity]), ("[*] " if diagnostic.fixable else "", "cyan")]


def _write_excerpt(marks: list[tuple[Location, str]], diagnostic: Diagnostic, gutter: str, out: LineWriter) -> None:
    bar = (f"{gutter} | ", _MARGIN)
    out.line(bar)
    shown = (0, "")
    for mark, label in marks:
        line = mark.start.line
        before, marked, after = _split(mark)
        if shown[0] and line > shown[0] + 1:
            out.line(("...", _MARGIN))
        if shown != (line, before + marked + after):
            shown = (line, before + marked + after)
            out.line((f"{line:>{len(gutter)}} | ", _MARGIN), shown[1])
        sign, style = ("^", _STYLES[diagnostic.severity]) if mark is diagnostic.location else ("-", _MARGIN)
        out.line(bar, " " * _width(before), (f"{sign * max(1, _width(marked))} {label}".rstrip(), style))
    out.line(bar)


def _split(mark: Location) -> tuple[str, str, str]:
    """The line before, in and after the mark, cut down around it if it is very long."""
    text, start = mark.line_text, mark.start.column - 1
    end = mark.end.column - 1 if mark.end.line == mark.start.line else len(text)
    before, marked, after = (
        printable(part.replace("\t", "    ")) for part in (text[:start], text[start:end], text[end:])
    )
    if len(text) > _WIDEST_EXCERPT:
        third = _WIDEST_EXCERPT // 3
        before = before if len(before) <= third else "..." + before[-third:]
        marked, after = (part if len(part) <= third else part[:third] + "..." for part in (marked, after))
    return before, marked, after


def _width(text: str) -> int:
    return sum(0 if combining(char) else 2 if east_asian_width(char) in "WF" else 1 for char in text)
