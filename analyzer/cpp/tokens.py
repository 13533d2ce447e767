"""Reads C++ as tokens: for macros and `#if` arms that the parser does not see, and for edits that need no tree."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from kernlint.analyzer.cpp.lexer import split

_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_BRACKETS = frozenset("()[]{}")
_ENDS_TEMPLATE_SEARCH = frozenset({"", ";", *_BRACKETS})
_LONGEST_TEMPLATE_LIST = 1000

Splice = tuple[int, int, bytes]
"""A range of offsets, and what takes its place."""


class Invocation(NamedTuple):
    """A name and the parentheses after it: a call, a macro's use or a function's head. Numbers are token indices."""

    name: int
    arguments: list[range]
    close: int


class Tokens:
    """The tokens of a text, by index. Directives are tokens like any other; comments are left out.

    An index outside the text reads as the empty string, so looking ahead or behind needs no bounds check.
    """

    def __init__(self, text: bytes | str) -> None:
        self.data = text.encode(errors="replace") if isinstance(text, str) else text
        self.texts, self.starts = split(self.data)

    def __len__(self) -> int:
        return len(self.texts)

    def __getitem__(self, index: int) -> str:
        return self.texts[index] if 0 <= index < len(self.texts) else ""

    def __iter__(self) -> Iterator[str]:
        return iter(self.texts)

    @cached_property
    def distinct(self) -> frozenset[str]:
        return frozenset(self.texts)

    def start(self, index: int) -> int:
        """The token's offset, or the end of the text for an index past the last token."""
        return self.starts[index] if index < len(self.starts) else len(self.data)

    def end(self, index: int) -> int:
        return self.start(index) + len(self[index])

    def index_at(self, offset: int) -> int:
        """The first token that starts at or after an offset."""
        return bisect_left(self.starts, offset)

    def between(self, start: int, end: int) -> range:
        """The tokens that start between two offsets."""
        return range(self.index_at(start), self.index_at(end))

    def touches_next(self, index: int) -> bool:
        return self.end(index) == self.start(index + 1)

    def starts_line(self, index: int) -> bool:
        between = self.data[self.end(index - 1) : self.start(index)] if index else b"\n"
        return b"\n" in between or b"\r" in between

    def find(self, *texts: str) -> list[int]:
        """The index of each token that is one of these, in order."""
        wanted = self.distinct.intersection(texts)
        return [index for index, text in enumerate(self.texts) if text in wanted] if wanted else []

    def reads(self, index: int, *texts: str) -> bool:
        """Whether these tokens stand from `index` on."""
        return index >= 0 and self.texts[index : index + len(texts)] == list(texts)

    def within(self, indices: range) -> list[str]:
        return self.texts[indices.start : indices.stop]

    def spelling(self, indices: range) -> str:
        """Some tokens on one line, with a space wherever the source has any space or comment between them."""
        return "".join(self[index] + ("" if self.touches_next(index) else " ") for index in indices).rstrip()

    def qualified(self, name: int) -> range:
        """A name with the namespaces in front of it, as in `AscendC::Reg::Add`."""
        first = name
        while self[first - 1] == "::" and self[first - 2].isidentifier():
            first -= 2
        return range(first, name + 1)

    def qualified_from(self, first: int) -> range:
        """The name, with any namespaces, that starts at a token. Empty if none does."""
        last = first + (self[first] == "::")
        while self[last + 1] == "::" and self[last + 2].isidentifier():
            last += 2
        return range(first, last + 1 if self[last].isidentifier() else first)

    def partner(self, index: int) -> int | None:
        """The bracket that matches a `(`, `[` or `{`, or one of their closers. None if it has no match."""
        return self._partners.get(index)

    @cached_property
    def _partners(self) -> dict[int, int]:
        # A stack for each kind, so that a stray bracket does not unpair those of the other kinds.
        partners: dict[int, int] = {}
        unclosed: dict[str, list[int]] = {closer: [] for closer in _CLOSERS.values()}
        for index in self.find(*_BRACKETS):
            text = self.texts[index]
            if text in _CLOSERS:
                unclosed[_CLOSERS[text]].append(index)
            elif unclosed[text]:
                partners[index] = opener = unclosed[text].pop()
                partners[opener] = index
        return partners

    def template_partner(self, index: int) -> int | None:
        """The `>` for a `<`, or the `<` for a `>`, supposing that they enclose template arguments."""
        mark, depth = self[index], 0
        if mark not in ("<", ">"):
            return None
        step, other, nested = (1, ">", ("(", "[", "{")) if mark == "<" else (-1, "<", (")", "]", "}"))
        for _ in range(_LONGEST_TEMPLATE_LIST):
            text = self[index]
            if text in nested and (partner := self.partner(index)) is not None:
                index = partner
            elif text in _ENDS_TEMPLATE_SEARCH:
                return None
            depth += (text == mark) - (text == other)
            if depth == 0:
                return index
            index += step
        return None

    def items(self, opener: int) -> list[range]:
        """What commas separate inside a bracket. As for a macro's arguments, `<` and `>` protect no comma."""
        closer = self.partner(opener) if self[opener] in _CLOSERS else None
        if closer is None or closer == opener + 1:
            return []
        commas = [index for index in self.outermost(range(opener + 1, closer)) if self[index] == ","]
        return [range(before + 1, after) for before, after in pairwise([opener, *commas, closer])]

    def outermost(self, indices: range) -> Iterator[int]:
        """Those of the indices that no bracket among them encloses. A pair of brackets gives only its opener."""
        index = indices.start
        while index < indices.stop:
            yield index
            index = max(index, self._partners.get(index, index)) + 1

    def invocation(self, name: int) -> Invocation | None:
        """None unless a pair of parentheses follows the token."""
        close = self.partner(name + 1) if self[name + 1] == "(" else None
        return None if close is None else Invocation(name, self.items(name + 1), close)

    def invocations(self, *names: str) -> list[Invocation]:
        return [found for index in self.find(*names) if (found := self.invocation(index))]

    def first_arguments(self, *names: str) -> list[str]:
        """The spelling of the first argument wherever one of these functions or macros is invoked."""
        return [self.spelling(each.arguments[0]) for each in self.invocations(*names) if each.arguments]


def mentions(data: bytes, *names: str) -> bool:
    """Whether one of these names is a token of the text. Quick where none of them occurs at all."""
    return any(name.encode() in data for name in names) and not Tokens(data).distinct.isdisjoint(names)


def spliced(data: bytes, splices: Iterable[Splice]) -> bytes:
    """A splice that starts inside an earlier one is dropped."""
    pieces, done = [], 0
    for start, end, text in sorted(splices, key=lambda splice: splice[:2]):
        if start >= done:
            pieces += [data[done:start], text]
            done = end
    return b"".join(pieces) + data[done:]


def string_contents(token: str) -> str | None:
    """What stands between a string literal's quotes, escapes and all. None for any other token."""
    return token[1:-1] if len(token) > 1 and token[0] == token[-1] == '"' else None
