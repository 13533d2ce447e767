"""C and C++ as tokens. Intrinsics hide in macros and in every `#if` arm, where a parser would not look."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from kernlint.analyzer.source import Source, Span

_LITERAL = re.compile(
    rb"(?P<comment>//(?:\\\r?\n|[^\r\n])*|/\*.*?(?:\*/|\Z))"
    rb'|R"(?P<tag>[^\s()\\]{0,16})\((?P<raw>.*?)(?:\)(?P=tag)"|\Z)'
    rb'|"(?P<string>(?:\\.|[^"\\\r\n])*+)"?'
    rb"|\b\d[\w']*+|'(?P<character>(?:\\.|[^'\\\r\n]){1,8})'",
    re.DOTALL,
)
_DIRECTIVE = re.compile(
    rb"(?:^|(?<=\r)|(?<=\A\xef\xbb\xbf))[ \t]*#[ \t]*(\w*)((?:\\\r?\n|[^\r\n])*+)(?:\r\n?|\n)?", re.MULTILINE
)
_BLANKED = bytes(byte if byte in b"\r\n" else ord(" ") for byte in range(256))
_BRACKET = re.compile(rb"[()\[\]{},]")
_CALL = re.compile(rb"(?:\s|\\)*\(")
_DEEPEST_NESTING = 256


def blank(code: bytearray, start: int, end: int) -> None:
    code[start:end] = code[start:end].translate(_BLANKED)


@dataclass(frozen=True)
class Directive:
    name: str
    start: int
    end: int
    arms: tuple[int, ...]
    """The `#if` arms that are open after it, each named by its offset."""
    at_file_scope: bool


class CText:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.comments: list[Span] = []
        self.strings: list[Span] = []
        code = bytearray(source.data)
        for match in _LITERAL.finditer(source.data):
            if match.lastgroup:
                span = Span(source, *match.span(match.lastgroup))
                blank(code, span.start, span.end)
                if match.lastgroup != "character":
                    (self.comments if match.lastgroup == "comment" else self.strings).append(span)
        for start, end in list(_dead_arms(bytes(code))):
            blank(code, start, end)
        self.code = bytes(code)
        """The source with comments, the insides of literals and `#if 0` arms blanked."""

    @cached_property
    def directives(self) -> list[Directive]:
        directives = []
        arms: list[tuple[int, int]] = []
        depth = done = 0
        for match in _DIRECTIVE.finditer(self.code):
            depth += self.code.count(b"{", done, match.start()) - self.code.count(b"}", done, match.start())
            name, done = match.group(1).decode(), match.end()
            if name.startswith("if"):
                arms.append((match.start(), depth))
            elif arms and name.startswith("el"):
                # Each arm may open the same brace.
                depth = arms[-1][1]
                arms[-1] = (match.start(), depth)
            elif arms and name == "endif":
                arms.pop()
            directives.append(Directive(name, match.start(), done, tuple(arm for arm, _ in arms[:64]), depth == 0))
        return directives

    @cached_property
    def type_aliases(self) -> list[str]:
        return [alias.decode("latin-1") for alias in re.findall(rb"\b(?:typedef|using)\b[^;{}]{0,300}", self.code)]

    def arms_at(self, offset: int) -> tuple[int, ...]:
        return next((directive.arms for directive in reversed(self.directives) if directive.start <= offset), ())

    def arguments(self, offset: int) -> list[Span] | None:
        """The arguments of the call whose name ends at `offset`; None if it is not a call."""
        call = _CALL.match(self.code, offset)
        ends = self._argument_ends.get(call.end() - 1) if call else None
        return [Span(self.source, start + 1, end) for start, end in pairwise(ends)] if ends else None

    @cached_property
    def _argument_ends(self) -> dict[int, list[int]]:
        """For each `(` that is closed: its own offset, those of its commas, and that of its `)`."""
        closed = {}
        # Bounded, because brackets that `#if` arms leave open are never closed.
        unclosed: deque[list[int]] = deque(maxlen=_DEEPEST_NESTING)
        for bracket in _BRACKET.finditer(self.code):
            mark = bracket.group()
            if mark in b"([{":
                unclosed.append([bracket.start()])
            elif unclosed:
                unclosed[-1].append(bracket.start())
                if mark != b",":
                    offsets = unclosed.pop()
                    closed[offsets[0]] = offsets
        return closed

    def code_of(self, span: Span) -> str:
        return self.code[span.start : span.end].decode("latin-1").strip()


def _dead_arms(code: bytes) -> Iterator[tuple[int, int]]:
    depth = start = 0
    for match in _DIRECTIVE.finditer(code):
        name = match.group(1)
        if depth and name.startswith(b"if"):
            depth += 1
        elif depth and (name == b"endif" or (depth == 1 and name.startswith(b"el"))):
            depth -= 1
            if depth == 0:
                yield start, match.start()
        elif name == b"if" and match.group(2).strip() == b"0":
            depth, start = 1, match.end()
