"""Tells which versions of a C++ document have the same findings, so that the editor analyses only one of them.

A function that does not parse is skipped, so nothing typed inside it matters until it parses again. Lines of comment
between statements do not matter either.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator

from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.cpp.declarations import Outline
from kernlint.analyzer.cpp.parsing import error_ranges
from kernlint.analyzer.findings import SUPPRESSION_MARKERS


def version_key(unit: TracedUnit) -> Hashable:
    """Equal for two versions of a file if they get the same findings on the same lines, other files being unchanged."""
    outline, line_of = unit.symbols.outline, unit.source.line_number
    idle = _idle_lines(outline)
    # What is masked, and how the parser recovers from an error, can depend on text that is far away.
    lines = enumerate(zip(unit.source.data.splitlines(), unit.file.text.splitlines(), strict=False), 1)
    text = b"\n".join(b"" if number in idle else written + masked for number, (written, masked) in lines)
    functions = tuple((line_of(each.start), line_of(each.node.end_byte), each.has_error) for each in outline.functions)
    bodies = list(_skipped_bodies(outline))
    errors = tuple(
        (line_of(start), line_of(end))
        for start, end in error_ranges(unit.file.root)
        if not any(first < start and end < last for first, last in bodies)
    )
    return text, functions, errors, tuple(outline.by_name), unit.target, unit.ub


def _skipped_bodies(outline: Outline) -> Iterator[tuple[int, int]]:
    for function in outline.functions:
        if function.has_error and (body := function.node.child_by_field_name("body")):
            yield body.byte_range


def _idle_lines(outline: Outline) -> set[int]:
    """The lines that no rule reads."""
    file, source = outline.file, outline.file.source
    idle: set[int] = set()
    is_between_statements = True
    for number, line in enumerate(file.code.splitlines(), 1):
        if code := line.rstrip():
            is_between_statements = code.endswith((b";", b"{", b"}"))
        elif is_between_statements:
            idle.add(number)
    for start, end in _skipped_bodies(outline):
        idle.update(range(source.line_number(start) + 1, source.line_number(end - 1)))
    kept = [(directive.start, directive.end) for directive in file.lexed.directives]
    if any(marker in source.data for marker in SUPPRESSION_MARKERS):
        texts = ((each, source.data[slice(*each)]) for each in file.lexed.comments)
        kept += (each for each, text in texts if any(marker in text for marker in SUPPRESSION_MARKERS))
    for start, end in kept:
        idle.difference_update(range(source.line_number(start), source.line_number(end) + 1))
    return idle
