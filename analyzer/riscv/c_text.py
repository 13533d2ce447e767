"""C and C++ as tokens. Intrinsics hide in macros and in every `#if` arm, where a parser would not look."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from kernlint.analyzer.cpp.lexer import DirectiveLine, blank, literal_contents, scan
from kernlint.analyzer.cpp.skimming import end_of_declaration
from kernlint.analyzer.cpp.tokens import Tokens
from kernlint.analyzer.source import Source, Span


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
        self.strings: list[Span] = []
        _, comments, lines = scan(source.data)
        self.comments = [Span(source, *comment) for comment in comments]
        code = bytearray(source.data)
        for start, end in comments:
            code[start:end] = blank(code[start:end])
        for quote, start, end in literal_contents(source.data):
            code[start:end] = blank(code[start:end])
            self.strings += [Span(source, start, end)] * (quote == '"')
        for start, end in list(_dead_arms(bytes(code), lines)):
            code[start:end] = blank(code[start:end])
        self._lines = [line for line in lines if code[line.start] == ord("#")]
        self.code = bytes(code)
        """The source with comments, the insides of literals and `#if 0` arms blanked."""

    @cached_property
    def directives(self) -> list[Directive]:
        directives = []
        arms: list[tuple[int, int]] = []
        depth = done = 0
        for name, start, _, end in self._lines:
            depth += self.code.count(b"{", done, start) - self.code.count(b"}", done, start)
            done = min(len(self.code), end + 1 + self.code.startswith(b"\r\n", end))
            if name.startswith("if"):
                arms.append((start, depth))
            elif arms and name.startswith("el"):
                # Each arm may open the same brace.
                depth = arms[-1][1]
                arms[-1] = (start, depth)
            elif arms and name == "endif":
                arms.pop()
            directives.append(Directive(name, start, done, tuple(arm for arm, _ in arms[:64]), depth == 0))
        return directives

    @cached_property
    def tokens(self) -> Tokens:
        return Tokens(self.code)

    @cached_property
    def type_aliases(self) -> list[list[str]]:
        """The tokens of each `typedef` or `using`."""
        tokens = self.tokens
        return [tokens.within(range(at, end_of_declaration(tokens, at))) for at in tokens.find("typedef", "using")]

    def arms_at(self, offset: int) -> tuple[int, ...]:
        return next((directive.arms for directive in reversed(self.directives) if directive.start <= offset), ())

    def arguments(self, offset: int) -> list[Span] | None:
        """The arguments of the call whose name ends at `offset`; None if it is not a call."""
        tokens = self.tokens
        opener = tokens.index_at(offset)
        if tokens[opener] != "(" or tokens.partner(opener) is None:
            return None
        return [Span(self.source, tokens.end(each.start - 1), tokens.start(each.stop)) for each in tokens.items(opener)]

    def code_of(self, span: Span) -> str:
        return self.code[span.start : span.end].decode("latin-1").strip()


def _dead_arms(code: bytes, lines: list[DirectiveLine]) -> Iterator[tuple[int, int]]:
    depth = dead_from = 0
    for name, start, name_end, end in lines:
        if depth and name.startswith("if"):
            depth += 1
        elif depth and (name == "endif" or (depth == 1 and name.startswith("el"))):
            depth -= 1
            if depth == 0:
                yield dead_from, start
        elif name == "if" and code[name_end:end].strip() == b"0":
            depth, dead_from = 1, end
