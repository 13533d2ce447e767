"""CMake's variables, lists and generator expressions. Every value is text, and one that holds `UNKNOWN` is unknown."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

UNKNOWN = "\0"

Lookup = Callable[[str], str | None]
"""A variable's value, or None if it is not defined."""

_LONGEST = 1 << 18
_PIECE = re.compile(r"\\.|\$(?:ENV|CACHE)?\{|\}|[^\\$}]+|.", re.DOTALL)
_ESCAPES = {"\\n": "\n", "\\t": "\t", "\\r": "\r", "\\\n": "", "\\;": "\\;"}
_BRACKETED = re.compile(r"\[(=*)\[\n?(.*)\]\1\]", re.DOTALL)
_INNERMOST = re.compile(r"\$<((?:(?!\$<)[^>])*)>")
_WORD_START = re.compile(r"(?<![^\s;])(?=[^\s;\0])")
_FALSE = re.compile(r"|0|OFF|NO|FALSE|N|IGNORE|(.*-)?NOTFOUND", re.IGNORECASE)
_KERNEL_LANGUAGES = frozenset({"ASC", "CCE", "CXX"})


class Word(NamedTuple):
    text: str
    quoted: bool


def items(value: str) -> list[str]:
    return [item.replace("\\;", ";") for item in re.split(r"(?<!\\);", value) if item]


def is_false(value: str) -> bool:
    return _FALSE.fullmatch(value) is not None


def doubted(value: str) -> str:
    """Each word keeps its spelling, so that a reader can tell what may or may not be there."""
    return _WORD_START.sub(UNKNOWN, value) or UNKNOWN


def merged(values: list[str | None]) -> str | None:
    """A variable after the arms of an undecided branch: the items that all agree on, and the rest in doubt."""
    if len(set(values)) == 1:
        return values[0]
    lists = [dict.fromkeys(items(value or "")) for value in values]
    every = dict.fromkeys(item for each in lists for item in each)
    result = ";".join(item if all(item in each for each in lists) else doubted(item) for item in every)
    return result if UNKNOWN in result else f"{result};{UNKNOWN}"


def words(arguments: Iterable[str], lookup: Lookup) -> list[Word]:
    found: list[Word] = []
    for argument in arguments:
        if bracketed := _BRACKETED.fullmatch(argument):
            found.append(Word(bracketed[2], True))
        elif argument.startswith('"'):
            found.append(Word(_expanded(argument[1:].removesuffix('"'), lookup), True))
        else:
            found += (Word(item, False) for item in items(_expanded(argument, lookup)))
    return found


def _expanded(text: str, lookup: Lookup) -> str:
    if "$" not in text and "\\" not in text:
        return text
    openers, values = [], [""]
    for piece in _PIECE.findall(text):
        if piece.startswith("$") and piece.endswith("{"):
            openers.append(piece)
            values.append("")
        elif piece == "}" and openers:
            name = values.pop()
            values[-1] += UNKNOWN if openers.pop() == "$ENV{" or UNKNOWN in name else lookup(name) or ""
        else:
            values[-1] += _ESCAPES.get(piece, piece[1:]) if piece.startswith("\\") else piece
    return UNKNOWN if openers or len(values[0]) > _LONGEST else values[0]


def generated(values: Iterable[str], lookup: Lookup) -> list[str]:
    """A list with its generator expressions worked out for a kernel's source. One may span several items."""
    text, count = ";".join(values), 1
    while count:
        text, count = _INNERMOST.subn(lambda match: _generator_value(match[1], lookup), text)
    return items(text)


def _generator_value(expression: str, lookup: Lookup) -> str:
    name, _, rest = expression.partition(":")
    parts = rest.split(",")
    if name in ("1", "BUILD_INTERFACE"):
        return rest
    if name in ("0", "INSTALL_INTERFACE"):
        return ""
    if UNKNOWN in name:
        return doubted(rest)
    if name in ("AND", "OR") and (deciding := "0" if name == "AND" else "1") in parts:
        return deciding
    if name == "CONFIG":
        rest += (build_type := lookup("CMAKE_BUILD_TYPE") or "")
    if UNKNOWN in rest:
        return UNKNOWN
    match name, parts:
        case "BOOL" | "NOT", _:
            truth = is_false(rest) == (name == "NOT")
        case "AND" | "OR", _:
            truth = name == "AND"
        case "STREQUAL" | "EQUAL", [left, right]:
            truth = left == right
        case "COMPILE_LANGUAGE", _:
            truth = not _KERNEL_LANGUAGES.isdisjoint(parts)
        case "CONFIG", [_, *_] if parts[0]:
            truth = build_type.lower() in map(str.lower, parts)
        case "IF", [condition, first, second]:
            return first if condition == "1" else second
        case _:
            return UNKNOWN
    return str(int(truth))
