"""Writes out chosen macros, for code whose declarations they hide."""

from __future__ import annotations

import re
from collections.abc import Mapping

from kernlint.analyzer.cpp.declarations import WORD
from kernlint.analyzer.cpp.directives import Macro, lex

_MOST_EXPANSIONS = 200
_BRACKETS = re.compile(rb"[(),]")
_PASTE = re.compile(rb"\s*##\s*")


def with_macros_expanded(data: bytes, macros: Mapping[str, list[Macro]], word: str) -> bytes:
    """Expands each use of a macro that holds `word`, itself or through others. Lines do not keep their places."""
    chosen: dict[bytes, Macro] = {}
    wanted = {word.encode()}
    while more := {
        name.encode(): definitions[0]
        for name, definitions in macros.items()
        if name.encode() not in chosen and not wanted.isdisjoint(WORD.findall(definitions[0].body))
    }:
        chosen |= more
        wanted |= more.keys()
    for _ in range(_MOST_EXPANSIONS if chosen else 0):
        code = lex(data).code
        if (use := next((each for each in WORD.finditer(code) if each[0] in chosen), None)) is None:
            break
        macro = chosen[use[0]]
        arguments, end = ([], use.end()) if macro.parameters is None else _arguments(code, use.end())
        data = data[: use.start()] + _body(macro, arguments) + data[end:]
    return data


def _arguments(code: bytes, start: int) -> tuple[list[bytes], int]:
    """Those in the parentheses at `start`, and where these end."""
    arguments, depth = [], 0
    for mark in _BRACKETS.finditer(code, start):
        depth += (mark[0] == b"(") - (mark[0] == b")")
        if depth == 1 and mark[0] == b"(":
            start = mark.end()
        elif (depth == 1 and mark[0] == b",") or depth <= 0:
            arguments.append(code[start : mark.start()].strip())
            start = mark.end()
        if depth <= 0:
            break
    return arguments, start


def _body(macro: Macro, arguments: list[bytes]) -> bytes:
    names = [name.encode() for name in macro.parameters or ()]
    values = dict(zip(names, arguments, strict=False)) | {b"__VA_ARGS__": b", ".join(arguments[len(names) - 1 :])}
    return _PASTE.sub(b"", WORD.sub(lambda word: values.get(word[0], word[0]), macro.body))
