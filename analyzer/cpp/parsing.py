"""One C++ file, parsed."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Iterator
from functools import cache, cached_property
from typing import TYPE_CHECKING

from kernlint.analyzer.cpp.directives import DirectiveArm, Lexed, lex
from kernlint.analyzer.cpp.lexer import DirectiveLine, blank, brace_pairs, skip_back
from kernlint.analyzer.cpp.macro_statements import LONE_WORD, with_semicolons
from kernlint.analyzer.cpp.masking import mask_dialect, mask_macro_arguments, mask_macros
from kernlint.analyzer.cpp.tokens import Tokens
from kernlint.analyzer.source import Source, Span

if TYPE_CHECKING:
    import tree_sitter

_AN_ERROR = b";@"  # Without a statement, the braces may be taken for an initialiser.
_BEFORE_A_BODY = re.compile(rb"\)(?:\s*(?:const|noexcept|override|final))*\Z")


@cache
def _grammar() -> tree_sitter.Language:
    import tree_sitter
    import tree_sitter_cpp

    return tree_sitter.Language(tree_sitter_cpp.language())


def parse_text(text: bytes) -> tree_sitter.Node:
    import tree_sitter

    return tree_sitter.Parser(_grammar()).parse(text).root_node


def error_ranges(root: tree_sitter.Node) -> list[tuple[int, int]]:
    """The outermost parts that did not parse, in order."""
    found = []
    pending = [root] if root.has_error else []
    while pending:
        node = pending.pop()
        if node.is_error or node.is_missing:
            found.append((node.start_byte, node.end_byte))
        else:
            pending += (child for child in reversed(node.children) if child.has_error)
    return found


def _suspect_range(root: tree_sitter.Node, length: int) -> tuple[int, int]:
    """The one function body that holds every error, as while a statement is being typed, or else the whole file."""
    node = root
    while not node.is_error and len(faulty := [child for child in node.children if child.has_error]) == 1:
        if node.type == "function_definition" and faulty[0].type == "compound_statement":
            # A class behind a macro is misread as a function with a bare name.
            declarator = node.child_by_field_name("declarator")
            return faulty[0].byte_range if declarator and declarator.child_count else (0, length)
        node = faulty[0]
    return 0, length


def _function_bodies(text: bytes) -> Iterator[tuple[int, int]]:
    """Going by braces alone."""
    last_end = 0
    for start, end in brace_pairs(text):
        head_end = skip_back(text, start)
        if start >= last_end and _BEFORE_A_BODY.search(text, max(0, head_end - 40), head_end):
            last_end = end
            yield start, end


def _with_errors_confined(text: bytes, root: tree_sitter.Node) -> bytes:
    """Empties each function body whose error made the parser miss its end, as a half-typed statement often does."""
    confined = bytearray(text)
    for start, end in _function_bodies(text):
        node = root.descendant_for_byte_range(start, end)
        is_seen = node is not None and node.type == "compound_statement" and node.byte_range == (start, end)
        if not is_seen and parse_text(b"void f() {;" + text[start + 1 : end]).has_error:
            confined[start + 1 : end - 1] = blank(text[start + 1 : end - 1]).replace(b"  ", _AN_ERROR, 1)
    return bytes(confined)


class ParsedFile:
    """`source.data`, `code` (no comments or directives) and `text` (what was parsed) share their offsets."""

    def __init__(self, source: Source, lexed: Lexed | None = None) -> None:
        self.source = source
        self.lexed = lexed or lex(source.data)
        self.code = self.lexed.code
        self.text = mask_dialect(self.code)
        self.root = parse_text(self.text)
        if self.root.has_error or LONE_WORD.search(self.code):
            self._retry(0, self._with_macro_statements_ended())
        if self.root.has_error:
            start, end = _suspect_range(self.root, len(self.text))
            self._retry(start, mask_macros(self.text[start:end]))
        if self.root.has_error:
            start, end = _suspect_range(self.root, len(self.text))
            errors = error_ranges(self.root)
            ends = [last for _, last in errors]

            def has_error(first: int, last: int) -> bool:
                index = bisect_left(ends, start + first)
                return index < len(errors) and errors[index][0] <= start + last

            self._retry(start, mask_macro_arguments(self.text[start:end], has_error))
        if self.root.has_error:
            self._retry(0, _with_errors_confined(self.text, self.root))

    def _with_macro_statements_ended(self) -> bytes:
        text = bytearray(self.text)
        for start, end in _function_bodies(self.text):
            node = self.root.descendant_for_byte_range(start, end)
            is_sound = node is not None and node.byte_range == (start, end) and not node.has_error
            if not is_sound or LONE_WORD.search(self.code, start, end):
                text[start:end] = with_semicolons(self.text[start:end], self.code[start:end])
        return bytes(text)

    def _retry(self, start: int, masked: bytes) -> None:
        if not self.text.startswith(masked, start):
            self.text = self.text[:start] + masked + self.text[start + len(masked) :]
            self.root = parse_text(self.text)

    def span(self, start: int, end: int) -> Span:
        return Span(self.source, start, end)

    @cached_property
    def tokens(self) -> Tokens:
        """Those of `code`. A plain lint should not need them for every file."""
        return Tokens(self.code)

    def directives_in(self, start: int, end: int) -> list[DirectiveLine]:
        return [directive for directive in self.lexed.directives if start <= directive.start < end]

    def pragmas_start(self, start: int) -> int:
        """Where a statement begins, if the `#pragma` lines just before it count."""
        for directive in reversed(self.directives_in(skip_back(self.code, start), start)):
            if directive.keyword != "pragma":
                break
            start = directive.start
        return start

    def qualifiers_start(self, start: int) -> int:
        """Where a construct really begins, given that its leading qualifiers are masked."""
        return start - len(self.with_qualifiers(start, start).lstrip())

    def with_qualifiers(self, start: int, end: int) -> bytes:
        """The code of a range, with the qualifiers that were masked in it and just before it."""
        return self.code[skip_back(self.text, start) : end]

    @cached_property
    def _conditional_starts(self) -> list[int]:
        return [arms[0].start for arms in self.lexed.conditionals]

    def conditionals_in(self, start: int, end: int) -> list[list[DirectiveArm]]:
        """The `#if` groups that begin inside a range."""
        starts = self._conditional_starts
        return self.lexed.conditionals[bisect_left(starts, start) : bisect_left(starts, end)]

    def hides_code_in(self, start: int, end: int) -> bool:
        """Whether a range holds an `#if` arm that the model has not seen."""
        return any(arm.start < end and start < arm.end for arm in self.lexed.dropped)
