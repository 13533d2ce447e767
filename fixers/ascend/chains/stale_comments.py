"""Brings the comments around a rewritten chain up to date, where that can be told from their place or their names."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import count, groupby, takewhile

from kernlint.analyzer.cpp.includes import lexed
from kernlint.analyzer.edits import Edit
from kernlint.analyzer.project import Project
from kernlint.analyzer.source import Source, Span
from kernlint.fixers.ascend.chains.comments import (
    COLONS,
    NUMBERS_A_STEP,
    ROW,
    may_suppress,
    names_any,
    pruned,
    without_clauses_on,
    without_counts,
    without_items,
    without_sentences_on,
)

_ENDS = re.compile(r"/\*|\*/")
_LONGEST_PARAGRAPH = 12
_TOTAL = re.compile(r"[\s*/|=-]*(?:total\b|sum\b|合计|总计|共\s*\d)", re.IGNORECASE)


class Comments:
    """Of one file, as whole lines. Those that one of the `edits` touches are left to it."""

    def __init__(self, source: Source, edits: Sequence[Edit], project: Project) -> None:
        self._source, self._edits = source, [each for each in edits if each.span.path == source.path]
        found = lexed(project, source.path)
        self._code, self._spans = found.code, [Span(source, start, end) for start, end in found.comments]
        self._edited = {line for each in self._edits for line in _lines_of(each.span)}
        self._new: dict[int, list[str]] = {}

    def edits(self) -> list[Edit]:
        starts = self._source.line_starts
        spans = {line: Span(self._source, starts[line - 1], starts[line]) for line in self._new}
        return [Edit.replace(spans[line], "".join(f"{each}\n" for each in new)) for line, new in self._new.items()]

    def in_doubt(self, names: Collection[str], changed: Collection[Span]) -> list[int]:
        """The lines that stay, though they name one of some things or explain a paragraph with `changed` code."""
        touched = {line for each in changed if each.path == self._source.path for line in _lines_of(each)}
        lines = {line for each in self._spans for line in _lines_of(each)}
        found = {line for line in lines - self._edited if names_any(self._left_of(line), names)}
        deleted = {line for each in self._edits if not each.replacement for line in _lines_of(each.span)}
        found |= (lines & touched) - deleted
        for block in self._blocks():
            if not touched.isdisjoint(self._paragraph_below(block[-1])):
                found.update([line for line in block if self._left_of(line)][:1])
        return sorted(found)

    def _left_of(self, line: int) -> str:
        return " ".join(self._new.get(line, [self._text(line)]))

    def drop_rows(self, names: Collection[str], registers: Collection[str] = ()) -> None:
        """In a table of buffers, the rows of some, the lines that continue those, and the total.

        A list that loses one of them also loses the tensors that are now `registers`.
        """
        for block in self._blocks():
            indent, has_lost = None, False
            for line in block:
                text = self._text(line)
                row, depth = ROW.match(text), self._depth(line)
                is_dead = row is not None and all(names_any(each, names) for each in re.findall(r"\w+", row[1]))
                goes_on = indent is not None and indent + 2 < depth and not row
                indent = depth if is_dead else indent if goes_on else None
                if (is_dead or goes_on or (has_lost and _TOTAL.match(text))) and not _ENDS.search(text):
                    self._new[line], has_lost = [], True
                elif (shorter := without_items(text, names)) != text and not _ENDS.search(text):
                    shorter = shorter and without_items(shorter, registers)
                    self._new[line] = [shorter] if shorter else []
            self._uncount(block)

    def _uncount(self, block: Sequence[int]) -> None:
        heading = None
        for line in block:
            heading = line if self._text(line).endswith(COLONS) else heading if self._depth(line) else None
            if heading and self._new.get(line) == [] and heading not in self._new:
                text = self._text(heading)
                self._new |= {heading: [new]} if (new := without_counts(text)) != text else {}

    def drop_remarks(self, buffers: Collection[str], living: Collection[str]) -> None:
        """A line that stands alone and speaks of removed `buffers`, wherever it is."""
        for line in (block[0] for block in self._blocks() if len(block) == 1 and block[0] not in self._new):
            text = self._text(line)
            is_prose = text.lstrip().startswith("//") and not may_suppress(text) and not NUMBERS_A_STEP.search(text)
            if is_prose and names_any(text, buffers) and not names_any(text, living):
                self._new[line] = []

    def prune_around(
        self, replaced: Span, dead: Collection[str], lost: Collection[str], living: Collection[str]
    ) -> None:
        """Those that head deleted code or the chain, and those that end the chain's last paragraph.

        Of the `dead` variables, the `lost` ones do not live on as registers.
        """
        deleted = {line for each in self._edits if not each.replacement for line in _lines_of(each.span)}
        for block in self._blocks():
            following = next(line for line in count(block[-1] + 1) if line not in deleted)
            ends_there = not self._holds_code(following) or self._text(following).lstrip().startswith("}")
            has_lost = following > block[-1] + 1 and (ends_there or not self._holds_code(following - 1))
            new = old = [each for line in block for each in self._new.get(line, [self._text(line)])]
            is_alone = has_lost and not names_any(" ".join(old), living)
            if is_alone or following == replaced.line or (block[0] == replaced.end_line + 1 and ends_there):
                new = pruned(old, lost, {})
            elif not deleted.isdisjoint(self._paragraph_below(block[-1])):
                new = without_sentences_on(old, dead)
            if new != old:
                self._new |= {line: [] for line in block} | {block[0]: new}

    def _paragraph_below(self, line: int) -> Iterator[int]:
        return takewhile(self._holds_code, range(line + 1, line + _LONGEST_PARAGRAPH))

    def prune_remark(self, line: int, names: Collection[str]) -> None:
        if line not in self._edited and (new := without_clauses_on(self._text(line), names)) != self._text(line):
            self._new[line] = [new]

    def _depth(self, line: int) -> int:
        text = self._text(line)
        return len(text) - len(rest) if (rest := text.lstrip(" \t*/")) else 0

    def _blocks(self) -> Iterator[list[int]]:
        lines = {line for each in self._spans for line in _lines_of(each)} - self._edited
        own = sorted(line for line in lines if not self._holds_code(line) and line < len(self._source.line_starts))
        for _, run in groupby(enumerate(own), lambda pair: pair[1] - pair[0]):
            yield [line for _, line in run]

    def _holds_code(self, line: int) -> bool:
        """Or a directive, which is blanked too."""
        span = self._source.line_span(min(line, len(self._source.line_starts)))
        return bool(self._code[span.start : span.end].strip()) or span.text.lstrip().startswith("#")

    def _text(self, line: int) -> str:
        return self._source.line_span(min(line, len(self._source.line_starts))).text.rstrip()


def _lines_of(span: Span) -> range:
    return range(span.line, span.end_line + 1) if span.start < span.end else range(0)
