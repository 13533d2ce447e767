"""Guesses from a program's source its sizes and modes. They only choose further runs, so a miss proves nothing."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from kernlint.analyzer.cpp.skimming import constants, integer_value
from kernlint.analyzer.cpp.tokens import Tokens, string_contents

_CONVERSIONS = "atoi atol atoll stoi stol stoll stoul stoull strtol strtoll strtoul strtoull"
_INTEGER_TYPE = re.compile(r"u?int\d*(?:_t)?|size_t|long|unsigned")
_NOT_A_SHAPE = re.compile(r"(?i)core|block|tile|byte|ub|seed|align|space")
_COMPARISONS = ("strcmp", "strncmp", "strcasecmp", "compare")
_ANY_WORD = "1"
_GUESSED_DEFAULT = 64
_MOST_ARGUMENTS = 6
_LONGEST_SHIFT = 40


class WrittenSize(NamedTuple):
    name: str
    value: int
    start: int
    end: int
    """The offsets of the value."""


def sizes_in_main(code: bytes) -> list[WrittenSize]:
    """The integer variables from `main()` on that start as a number and seem to be part of a shape."""
    tokens = Tokens(code)
    first = next((main.name for main in tokens.invocations("main")), len(tokens))
    sizes = []
    for equals in (index for index in tokens.find("=") if index > first):
        before, name, (value, stop) = tokens[equals - 2], tokens[equals - 1], _product(tokens, equals + 1)
        is_declared = (before == "," or _INTEGER_TYPE.fullmatch(before)) and tokens[stop] in (";", ",")
        if is_declared and value is not None and value > 8 and not _NOT_A_SHAPE.search(name):
            sizes.append(WrittenSize(name, value, tokens.start(equals + 1), tokens.end(stop - 1)))
    return sizes


def tile_sizes(code: bytes) -> list[int]:
    """The first few named constants that could be the length of a tile or batch."""
    tokens = Tokens(code)
    products = (_product(tokens, first) for _, first in constants(tokens))
    values = (value for value, stop in products if value is not None and tokens[stop] == ";")
    return list(dict.fromkeys(value for value in values if 4 <= value <= 1 << 16))[:3]


def numeric_defaults(code: bytes) -> list[int]:
    """The default of each leading argument that the program reads as an integer."""
    tokens = Tokens(code)
    if (names := _main_parameters(tokens)) is None:
        return []
    count, vector = names
    found: dict[int | None, int] = {}
    for position, default in (*_helper_reads(tokens, count, vector), *_conversions(tokens, vector)):
        found.setdefault(integer_value(position), _value_at(tokens, default))
    leading = next(index for index in range(1, len(found) + 2) if index not in found)
    return [found[index] for index in range(1, min(leading, _MOST_ARGUMENTS + 1))]


def mode_words(code: bytes, sizes: int) -> list[tuple[str, ...]]:
    """Arguments to try after the first `sizes`: the strings that the program compares with, or any word at all."""
    tokens = Tokens(code)
    if (names := _main_parameters(tokens)) is None:
        return []
    counted = (
        (integer_value(tokens[index + 2]) or 0) - (tokens[index + 1] not in (">", "<="))
        for index in tokens.find(names[0])
        if tokens[index + 1] in (">", ">=", "==", "!=", "<", "<=")
    )
    indexed = (integer_value(tokens[index + 2]) or 0 for index in tokens.find(names[1]) if tokens[index + 1] == "[")
    further = min(max((*counted, *indexed), default=0) - sizes, _MOST_ARGUMENTS)
    compared = [index for call in tokens.invocations(*_COMPARISONS) for index in range(call.name, call.close)]
    compared += (index + side for index in tokens.find("==", "!=") for side in (-1, 1))
    words = dict.fromkeys(filter(None, (string_contents(tokens[index]) for index in compared)))
    return [(word,) * count for count in range(1, further + 1) for word in words or (_ANY_WORD,)]


def _main_parameters(tokens: Tokens) -> tuple[str, str] | None:
    main = next((each for each in tokens.invocations("main") if len(each.arguments) == 2), None)
    names = [[text for text in tokens.within(each) if text.isidentifier()] for each in main.arguments] if main else []
    return (names[0][-1], names[1][-1]) if names and all(names) else None


def _helper_reads(tokens: Tokens, count: str, vector: str) -> Iterator[tuple[str, int]]:
    """For each `Helper(argc, argv, POSITION, DEFAULT)`: the position, and the index of the default."""
    for index in tokens.find(count):
        if tokens.reads(index - 1, "(", count, ",", vector, ",") and len(tokens.items(index - 1)) == 4:
            yield tokens[index + 4], index + 6


def _conversions(tokens: Tokens, vector: str) -> Iterator[tuple[str, int]]:
    """For each `atoi(argv[POSITION])`: the position, and the index of the `?:`'s other arm or the assigned variable."""
    for name in tokens.find(*_CONVERSIONS.split()):
        if tokens.reads(name + 1, "(", vector, "["):
            other_arm = _in_statement(tokens, name, 1, ":")
            assignment = _in_statement(tokens, name, -1, "=")
            yield tokens[name + 4], other_arm + 1 if other_arm else assignment - 1 if assignment else len(tokens)


def _in_statement(tokens: Tokens, index: int, step: int, wanted: str) -> int | None:
    while tokens[index] not in (wanted, ";", "{", "}", ""):
        index += step
    return index if tokens[index] == wanted else None


def _value_at(tokens: Tokens, index: int) -> int:
    """Of a literal, or of a variable that starts as one."""
    value, stop = _product(tokens, index)
    if value is not None and tokens[stop] in (",", ";", ")"):
        return value
    is_variable = tokens[index].isidentifier() and tokens[index + 1] in (",", ";", ")", "=")
    for use in tokens.find(tokens[index]) if is_variable else ():
        is_macro = tokens[use - 1] == "define"
        value, stop = _product(tokens, use + 1 + (tokens[use + 1] in ("=", "{")))
        if value is not None and (tokens[stop] in (";", ",", "}") or (is_macro and tokens.starts_line(stop))):
            return value
    return _GUESSED_DEFAULT


def _product(tokens: Tokens, index: int) -> tuple[int | None, int]:
    """The value of literals joined by `*` and `<<`, read from left to right, and the index after them."""
    value = integer_value(tokens[index])
    while value is not None and tokens[index + 1] in ("*", "<<"):
        if (operand := integer_value(tokens[index + 2])) is None:
            break
        value = value * operand if tokens[index + 1] == "*" else value << min(operand, _LONGEST_SHIFT)
        index += 2
    return value, index + 1
