"""Finds the comments that belong to a statement, so that they can move with it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.parsing import ParsedFile
from kernlint.analyzer.source import Span


def comments_in(node: syntax.Node, start: int, end: int) -> list[Span]:
    return [node.file.span(first, last) for first, last in node.file.lexed.comments if start <= first < end]


def end_of_line(statement: syntax.Node) -> int:
    """Where a statement ends, with the comment that follows on its line."""
    source = statement.file.source
    line = source.line_span(source.line_number(statement.end - 1))
    found = comments_in(statement, statement.end, line.end)
    is_next = found and not statement.file.code[statement.end : found[0].start].strip()
    return found[0].start + len(source.data[found[0].start : found[0].end].rstrip()) if is_next else statement.end


def with_comments(file: ParsedFile, start: int) -> int:
    """The comments that stand on lines of their own just above belong to what follows."""
    source = file.source
    for first, last in reversed([each for each in file.lexed.comments if each[1] <= start]):
        line = source.line_starts[source.line_number(first) - 1]
        is_next = source.line_number(last - 1) + 1 == source.line_number(start) and not source.data[last:start].strip()
        if not is_next or source.data[line:first].strip():
            break
        start = first
    return start


def comments_left(removed: Sequence[Span], lines: Sequence[str], unit: TracedUnit) -> list[str]:
    """Those of code that leaves no line of its own."""
    text = " ".join(" ".join(lines).split())
    seen, left = Counter[str](), list[str]()
    for comment in (each for each in unit.comments if any(span.start <= each.start < span.end for span in removed)):
        words = " ".join(comment.text.split())
        seen[words] += 1
        if seen[words] > text.count(words):
            left += (
                line.strip() if line.lstrip()[:1] != "*" else f" {line.strip()}" for line in comment.text.splitlines()
            )
    return left
