"""Records a file's includes, macros and `#if` groups, and blanks their lines for the parser."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field

from kernlint.analyzer.cpp.lexer import DirectiveLine, blank, previous_code, scan
from kernlint.analyzer.source import SourceError

MAX_NESTING = 500

_HEADER_NAME = re.compile(rb'\s*(["<])([^">\r\n]+)[">]')
_MACRO_HEAD = re.compile(rb"[\s\\]*(\w+)(?:\(([^)]*)\))?")
_OPEN_BRACKETS, _CLOSE_BRACKETS = b"({[", b")}]"


@dataclass(slots=True)
class Include:
    name: str
    quoted: bool
    start: int
    end: int
    """Of the name with its quotes or angle brackets."""


@dataclass(slots=True)
class Macro:
    name: str
    parameters: tuple[str, ...] | None
    body: bytes
    start: int
    """Where the body starts."""
    overridable: bool
    """Defined under its own `#ifndef`, so a build flag may replace it."""


@dataclass(slots=True)
class DirectiveArm:
    """The text under one `#if`, `#elif` or `#else`."""

    condition: str
    """Empty for `#else`."""
    start: int
    end: int


@dataclass(slots=True)
class Lexed:
    code: bytes = b""
    """The file with comments, directives and dropped arms blanked."""
    comments: list[tuple[int, int]] = field(default_factory=list)
    directives: list[DirectiveLine] = field(default_factory=list)
    includes: list[Include] = field(default_factory=list)
    macros: dict[str, list[Macro]] = field(default_factory=dict)
    conditionals: list[list[DirectiveArm]] = field(default_factory=list)
    """Groups whose arms are all still in `code`, outermost first."""
    dropped: list[DirectiveArm] = field(default_factory=list)
    """Arms that a build may select, but that could not be parsed beside their siblings."""


def lex(data: bytes) -> Lexed:
    text, comments, directives = scan(data)
    lexed, code = Lexed(comments=comments, directives=directives), bytearray(text)
    open_groups: list[list[DirectiveArm]] = []
    for directive in directives:
        keyword, start, keyword_end, end = directive
        code[start:end] = blank(text[start:end])
        rest = text[keyword_end:end]
        if keyword in ("if", "ifdef", "ifndef"):
            open_groups.append([DirectiveArm(_condition(keyword, rest), end, len(text))])
            if len(open_groups) > MAX_NESTING:
                raise SourceError(f"`#if` is nested deeper than the limit of {MAX_NESTING} levels", start)
        elif keyword in ("elif", "else", "endif") and open_groups:
            open_groups[-1][-1].end = start
            if keyword == "endif":
                _close_group(open_groups.pop(), code, lexed)
            else:
                open_groups[-1].append(DirectiveArm(_condition(keyword, rest), end, len(text)))
        elif keyword not in ("include", "define") or any(arms[-1].condition == "0" for arms in open_groups):
            continue
        elif keyword == "include" and (header := header_name(text, keyword_end, end)):
            lexed.includes.append(header)
        elif keyword == "define":
            _define(text, directive, open_groups[-1][-1].condition if open_groups else "", lexed)
    lexed.conditionals.sort(key=lambda arms: arms[0].start)
    lexed.code = bytes(code)
    return lexed


def header_name(code: bytes, start: int, end: int) -> Include | None:
    """The `"name"` or `<name>` that a range begins with. It is no token: a backslash in it escapes nothing."""
    match = _HEADER_NAME.match(code, start, end)
    return Include(os.fsdecode(match[2]), match[1] == b'"', match.start(1), match.end()) if match else None


def _define(code: bytes, directive: DirectiveLine, condition: str, lexed: Lexed) -> None:
    if head := _MACRO_HEAD.match(code, directive.keyword_end, directive.end):
        name, listed = head[1].decode(), head[2]
        parameters = None if listed is None else tuple(re.findall(r"[\w.]+", listed.decode(errors="replace")))
        body = code[head.end() : directive.end].replace(b"\\", b" ")
        macro = Macro(name, parameters, body, head.end(), overridable=condition == f"!defined({name})")
        lexed.macros.setdefault(name, []).append(macro)


def _condition(keyword: str, rest: bytes) -> str:
    condition = " ".join(rest.replace(b"\\", b" ").decode(errors="replace").split())
    forms = {"ifdef": f"defined({condition})", "ifndef": f"!defined({condition})", "else": ""}
    return forms.get(keyword, condition)


def _close_group(arms: list[DirectiveArm], code: bytearray, lexed: Lexed) -> None:
    """Keep every arm if they can be parsed one after the other; otherwise only the first."""
    live = [arm for arm in arms if arm.condition != "0"]
    if live and live[0].condition == "1":
        del live[1:]
    if len(live) > 1 and not _can_follow_each_other(live, code):
        lexed.dropped += live[1:]
        del live[1:]
    for arm in arms:
        if arm not in live:
            code[arm.start : arm.end] = blank(code[arm.start : arm.end])
    if live and live[0].condition not in ("", "1"):
        lexed.conditionals.append(live)


def _can_follow_each_other(arms: list[DirectiveArm], code: bytearray) -> bool:
    if previous_code(code, arms[0].start) not in b";{}:":
        return False
    for arm in arms:
        body = code[arm.start : arm.end].rstrip()
        balanced = all(body.count(a) == body.count(b) for a, b in zip(_OPEN_BRACKETS, _CLOSE_BRACKETS, strict=True))
        if not balanced or body[-1:] not in b";}" or body.lstrip().startswith((b"else", b"}")):
            return False
    return True
