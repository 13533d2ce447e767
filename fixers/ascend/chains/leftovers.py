"""Finds the helpers and comments that a chain leaves behind, and the place for its vector function."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.cpp.declarations import Function, Record
from kernlint.analyzer.cpp.includes import includers
from kernlint.analyzer.cpp.parsing import ParsedFile
from kernlint.analyzer.cpp.tokens import mentions
from kernlint.analyzer.source import Span
from kernlint.fixers.ascend.chains.removals import compiled_with, may_mean_anothers
from kernlint.fixers.ascend.chains.site import Site
from kernlint.fixers.ascend.statements import comments_between, own_lines, with_comments


def place_for(function: Function, unit: TracedUnit) -> int:
    """In front of the function, or of the class that it stands in, and of their comments."""
    file, tokens = unit.file, unit.file.tokens
    classes = (each for name in function.namespace for each in unit.symbols.named(name) if isinstance(each, Record))
    start = min(
        [function.extent.start, *(each.extent.start for each in classes if each.extent.contains(function.span))]
    )
    index = tokens.between(start, function.extent.end)[0]
    while index and tokens[index - 1] not in (";", "{", "}"):
        if file.directives_in(tokens.end(index - 1), tokens.start(index)):
            break
        index -= 1
    place = with_comments(file, tokens.start(index))
    # A class's banner may stand apart from it.
    above = comments_between(file, tokens.end(index - 1) if index else place, place)[-1:]
    has_banner = start < function.extent.start and above and re.fullmatch(r"//\s*[=-]{8,}\s*", above[0].text)
    is_free = has_banner and not file.directives_in(above[0].start, place)
    return with_comments(file, above[0].start) if is_free else place


def unused_helpers(site: Site, helpers: Iterable[Function], unit: TracedUnit) -> list[Span]:
    """Their definitions and declarations in this file, with their comments. Callers must come first."""
    file, gone = unit.file, [site.span]
    for name in dict.fromkeys(each.name for each in helpers):
        declared = unit.symbols.named(name)
        own = [each for each in declared if isinstance(each, Function) and each.file is file]
        spans = [own_lines(file, file.span(with_comments(file, each.extent.start), each.extent.end)) for each in own]
        parts = [each for each in spans if each is not None]
        if len(parts) < len(declared) or sum(each.is_definition for each in own) != 1 or file.lexed.dropped:
            continue
        uses = map(file.tokens.start, file.tokens.find(name))
        if not all(any(each.start <= use < each.end for each in (*gone, *parts)) for use in uses):
            continue
        others = includers(unit.project, unit.source.path, unit.options.include_paths)
        macros = (macro.body for each in unit.symbols.macros.values() for macro in each)
        if any(may_mean_anothers(name, path, unit) for path in compiled_with(unit)):
            continue
        if not any(mentions(text, name) for text in (*macros, *(unit.project.source(path).data for path in others))):
            gone += (_with_blank_line(file, each) for each in parts)
    return gone[1:]


def _with_blank_line(file: ParsedFile, lines: Span) -> Span:
    """One of the two around a definition goes with it."""
    source = file.source
    if lines.line == 1 or lines.end_line + 1 >= len(source.line_starts):
        return lines
    is_set_off = not any(source.line_span(line).text.strip() for line in (lines.line - 1, lines.end_line + 1))
    return file.span(lines.start, source.line_starts[lines.end_line + 1]) if is_set_off else lines


def comments_left(removed: Sequence[Span], lines: Sequence[str], spent: Collection[str], unit: TracedUnit) -> list[str]:
    """Those of code that leaves no line of its own, other than the `spent` ones."""
    text = " ".join(" ".join(lines).split())
    seen, left = Counter[str](), list[str]()
    for comment in (each for each in unit.comments if any(span.start <= each.start < span.end for span in removed)):
        if comment.text.rstrip() in spent or re.search(r"[@\\]param\b", comment.text):
            continue
        words = " ".join(comment.text.split())
        seen[words] += 1
        if seen[words] > text.count(words):
            left += (
                line.strip() if line.lstrip()[:1] != "*" else f" {line.strip()}" for line in comment.text.splitlines()
            )
    return left
