"""Relates the lines of a file to those of its rewritten form."""

from __future__ import annotations

from bisect import bisect_right
from difflib import SequenceMatcher
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from kernlint.analyzer.cpp.declarations import WORD
from kernlint.analyzer.cpp.lexer import scan
from kernlint.analyzer.cpp.tokens import Tokens
from kernlint.analyzer.source import Span

_LONGEST_MATCH = 4_000_000


class Lines(NamedTuple):
    """A range of lines, counted from 1, that includes both ends."""

    path: Path
    first: int
    last: int

    @staticmethod
    def of(span: Span) -> Lines:
        return Lines(span.path, span.line, span.end_line)

    def holds(self, line: tuple[Path, int]) -> bool:
        path, number = line
        return self.first <= number <= self.last and (path == self.path or path == self.path.resolve())


def tokens_by_line(data: bytes) -> list[tuple[str, ...]]:
    """Each line's tokens, without comments. A preprocessor line gets an end token, since its end has a meaning."""
    tokens = Tokens(data)
    line_ends = list(accumulate(map(len, (data + b" ").splitlines(keepends=True))))
    lines: list[list[str]] = [[] for _ in line_ends]
    for index, text in enumerate(tokens):
        # A space before it would make a macro's parameter list the start of its body.
        is_parameter_list = text == "(" and tokens.reads(index - 3, "#", "define") and tokens.touches_next(index - 1)
        lines[bisect_right(line_ends, tokens.start(index))].append("#(" if is_parameter_list else text)
    for directive in scan(data).directives:
        lines[bisect_right(line_ends, directive.end)].append("\n")
    return [tuple(line) for line in lines]


def words_in(code: bytes) -> set[str]:
    return {word.decode() for word in WORD.findall(code)}


def _tokens_on(lines: list[tuple[str, ...]], chosen: Lines) -> list[str]:
    return [token for line in lines[chosen.first - 1 : chosen.last] for token in line]


class LineMap:
    def __init__(self, path: Path, before: bytes, after: bytes) -> None:
        self.path = path
        self.old, self.new = tokens_by_line(before), tokens_by_line(after)

    @property
    def same_tokens(self) -> bool:
        return [token for line in self.old for token in line] == [token for line in self.new for token in line]

    @cached_property
    def _blocks(self) -> list[tuple[str, int, int, int, int]]:
        return list(SequenceMatcher(None, self.old, self.new, autojunk=False).get_opcodes())

    @cached_property
    def hunks(self) -> list[tuple[Lines, Lines]]:
        """Changed lines, before and after. Where one side has none, its `last` is one less than its `first`."""
        return [
            (Lines(self.path, i + 1, i_end), Lines(self.path, j + 1, j_end))
            for tag, i, i_end, j, j_end in self._blocks
            if tag != "equal" and any((*self.old[i:i_end], *self.new[j:j_end]))
        ]

    @cached_property
    def hunk_tokens(self) -> list[tuple[list[str], list[str]]]:
        return [(_tokens_on(self.old, old), _tokens_on(self.new, new)) for old, new in self.hunks]

    @cached_property
    def replacements(self) -> list[tuple[list[str], list[str]]]:
        """Each run of tokens that the edit removes, with what it puts in their place. Either may be empty."""
        found = []
        for old, new in self.hunk_tokens:
            if len(old) * len(new) > _LONGEST_MATCH:
                found.append((old, new))
                continue
            blocks = SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
            found += [(old[i:i_end], new[j:j_end]) for tag, i, i_end, j, j_end in blocks if tag != "equal"]
        return found

    def new_line(self, number: int) -> int:
        """Where a line is now, or 0 if it was changed."""
        kept = (number + j - i for tag, i, i_end, j, _ in self._blocks if tag == "equal" and i < number <= i_end)
        return next(kept, 0)

    def forward(self, lines: Lines) -> Lines:
        """The lines that some lines became, including whatever was inserted at their edges."""
        ends: list[int] = []
        for tag, i, i_end, j, j_end in self._blocks:
            first, last = max(lines.first, i + 1), min(lines.last, i_end)
            if tag == "equal" and first <= last:
                ends += (first + j - i, last + j - i)
            elif first <= last or (tag == "insert" and lines.first - 1 <= i <= lines.last):
                ends += (j + 1, j_end)
        return Lines(self.path, min(ends), max(ends)) if ends else lines
