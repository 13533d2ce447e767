"""Finds declarations from tokens alone, for host code and macro-heavy files where only names and extents matter."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from kernlint.analyzer.cpp.lower_expressions import parse_number
from kernlint.analyzer.cpp.tokens import Invocation, Tokens

_NOT_FUNCTION_NAMES = frozenset({"noexcept", "throw", "decltype", "alignas", "__attribute__", "__launch_bounds__"})


class Skimmed(NamedTuple):
    """One declaration at namespace scope. Macro uses that no semicolon ends count as part of the next one."""

    extent: range
    head: range
    """Its tokens before the body, the initialiser or the semicolon."""
    function: Invocation | None
    """The name and parameters, if it looks like a function."""
    has_body: bool


def skim(tokens: Tokens, first: int = 0) -> Iterator[Skimmed]:
    """The declarations from token `first` on, inside namespaces and `extern "C"` too. Give it no directives."""
    while first < len(tokens):
        stop, function = _read_head(tokens, first)
        head = range(first, stop)
        opens_scope = tokens[stop] == "{" and ("namespace" in tokens.within(head) or tokens[stop - 2] == "extern")
        if not head or opens_scope or tokens[stop] == "}":
            first = stop + 1
            continue
        first = end_of_declaration(tokens, stop) + 1
        is_variable = tokens[stop] == "=" and tokens[stop + 1] not in ("default", "delete")
        yield Skimmed(range(head.start, first), head, None if is_variable else function, tokens[stop] in ("{", ":"))


def _read_head(tokens: Tokens, index: int) -> tuple[int, Invocation | None]:
    """Where the head that starts at `index` stops, and its last name with parentheses."""
    function = None
    while (text := tokens[index]) not in ("{", "}", ";", "=", ""):
        if text == ":" and function:
            break
        if text == "operator":
            index += 2 if tokens[index + 1] == "(" else 1
        elif text in ("class", "struct", "enum"):
            function = None
        elif text == "<":
            index = tokens.template_partner(index) or index
        elif text in ("(", "["):
            if tokens[index - 1].isidentifier() and tokens[index - 1] not in _NOT_FUNCTION_NAMES:
                function = tokens.invocation(index - 1) or function
            index = tokens.partner(index) or index
        index += 1
    return index, function


def end_of_declaration(tokens: Tokens, inside: int) -> int:
    """The `;` or `}` that ends the declaration whose head holds token `inside`; the last token if none does."""
    for index in tokens.outermost(range(inside, len(tokens))):
        if tokens[index] in (";", "}"):
            return index
        if tokens[index] == "{":
            closer = tokens.partner(index)
            if closer is None:
                break
            # After a member initialiser in braces, the constructor goes on.
            if tokens[closer + 1] not in (",", "{"):
                return closer
    return len(tokens) - 1


def body_after(tokens: Tokens, inside: int) -> int | None:
    """The opening brace of the definition whose head holds token `inside`."""
    closer = end_of_declaration(tokens, inside)
    opener = tokens.partner(closer) if tokens[closer] == "}" else None
    return opener if opener is not None and opener >= inside else None


def owner_of(tokens: Tokens, name: int) -> str:
    """The `A` of `A::name`, `A<T>::name` or `A::~name`. Empty if the name is not qualified."""
    colons = name - 1 - (tokens[name - 1] == "~")
    return tokens[(tokens.template_partner(colons - 1) or colons) - 1] if tokens[colons] == "::" else ""


def constants(tokens: Tokens) -> Iterator[tuple[str, int]]:
    """The name of each `const T NAME = ...` or `constexpr T NAME = ...`, and the index of its value's first token."""
    for keyword in tokens.find("const", "constexpr"):
        index = keyword + 1
        while tokens[index].isidentifier() or tokens[index] == "::":
            index += 1
        if tokens[index] == "=" and index > keyword + 2:
            yield tokens[index - 1], index + 1


def integer_value(token: str) -> int | None:
    """None unless the token is an integer literal."""
    number = parse_number(token) if token[:1].isdigit() else None
    return number[0] if number and isinstance(number[0], int) else None
