"""The lexical pass: comments and preprocessor lines, recorded and then blanked."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from kernlint.analyzer.source import SourceError

MAX_NESTING = 500

_BLANKS = bytes(byte if byte in b"\r\n" else 0x20 for byte in range(256))

_COMMENT = rb"//(?:[^\r\n\\]++|\\\r?\n?)*+|/\*.*?(?:\*/|\Z)"
_STRING = rb'"(?:[^"\\\r\n]++|\\\r?\n|\\.)*+"?'
_TOKEN = re.compile(
    b"|".join(
        (
            _COMMENT,
            rb'"(?<=R")([^\s()\\"]{0,16})\(.*?(?:\)\1"|\Z)',
            _STRING,
            rb"'(?<![0-9a-fA-F]')(?:[^'\\\r\n]|\\.){1,8}'",
        )
    ),
    re.DOTALL,
)
_DIRECTIVE = re.compile(rb"#[ \t]*(\w*)((?:[^\r\n\\]++|\\[ \t]*\r?\n?)*+)")
_INCLUDE = re.compile(rb'\s*(["<])([^">]+)[">]')
_DEFINE = re.compile(rb"[\s\\]*(\w+)(?:\(([^)]*)\))?")
_OPEN_BRACKETS, _CLOSE_BRACKETS = b"({[", b")}]"


def blank(data: bytes | bytearray) -> bytes:
    """Spaces of the same length, with the line ends kept."""
    return bytes(data).translate(_BLANKS)


@dataclass(slots=True)
class Include:
    name: str
    quoted: bool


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
class Arm:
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
    includes: list[Include] = field(default_factory=list)
    macros: dict[str, list[Macro]] = field(default_factory=dict)
    conditionals: list[list[Arm]] = field(default_factory=list)
    """Groups whose arms are all still in `code`, outermost first."""
    dropped: list[Arm] = field(default_factory=list)
    """Arms that a build may select, but that could not be parsed beside their siblings."""


def lex(data: bytes) -> Lexed:
    lexed = Lexed()
    code = bytearray(data)
    if data.startswith(b"\xef\xbb\xbf"):
        code[:3] = b"   "
    for match in _TOKEN.finditer(data):
        start, end = match.span()
        if data[start] == ord("/"):
            lexed.comments.append((start, end))
            code[start:end] = blank(match.group())
        elif match.group(1) is not None:
            code[start - 1 : end] = b' ""' + blank(data[start + 2 : end]) if end > start + 1 else b"  "
    _blank_directives(code, lexed)
    lexed.conditionals.sort(key=lambda arms: arms[0].start)
    lexed.code = bytes(code)
    return lexed


def _blank_directives(code: bytearray, lexed: Lexed) -> None:
    text = bytes(code)
    open_groups: list[list[Arm]] = []
    for match in _DIRECTIVE.finditer(text):
        start, end = match.span()
        if previous_code(text, start, b" \t\f") not in b"\r\n":
            continue
        code[start:end] = blank(match.group())
        keyword, rest = match.groups()
        if keyword in (b"if", b"ifdef", b"ifndef"):
            open_groups.append([Arm(_condition(keyword, rest), end, len(text))])
            if len(open_groups) > MAX_NESTING:
                raise SourceError(f"`#if` is nested deeper than the limit of {MAX_NESTING} levels", start)
        elif keyword in (b"elif", b"else", b"endif") and open_groups:
            open_groups[-1][-1].end = start
            if keyword == b"endif":
                _close_group(open_groups.pop(), code, lexed)
            else:
                open_groups[-1].append(Arm(_condition(keyword, rest), end, len(text)))
        elif keyword not in (b"include", b"define") or any(arms[-1].condition == "0" for arms in open_groups):
            continue
        elif keyword == b"include" and (include := _INCLUDE.match(rest)):
            lexed.includes.append(Include(include.group(2).decode(errors="replace"), include.group(1) == b'"'))
        elif keyword == b"define" and (define := _DEFINE.match(rest)):
            name, listed = define.group(1).decode(), define.group(2)
            parameters = None if listed is None else tuple(re.findall(r"[\w.]+", listed.decode(errors="replace")))
            guarded = bool(open_groups) and open_groups[-1][-1].condition == f"!defined({name})"
            macro = Macro(
                name, parameters, rest[define.end() :].replace(b"\\", b" "), match.start(2) + define.end(), guarded
            )
            lexed.macros.setdefault(name, []).append(macro)


def _condition(keyword: bytes, rest: bytes) -> str:
    condition = " ".join(rest.replace(b"\\", b" ").decode(errors="replace").split())
    forms = {b"ifdef": f"defined({condition})", b"ifndef": f"!defined({condition})", b"else": ""}
    return forms.get(keyword, condition)


def _close_group(arms: list[Arm], code: bytearray, lexed: Lexed) -> None:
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


def _can_follow_each_other(arms: list[Arm], code: bytearray) -> bool:
    if previous_code(code, arms[0].start) not in b";{}:":
        return False
    for arm in arms:
        body = code[arm.start : arm.end].rstrip()
        balanced = all(body.count(a) == body.count(b) for a, b in zip(_OPEN_BRACKETS, _CLOSE_BRACKETS, strict=True))
        if not balanced or body[-1:] not in b";}" or body.lstrip().startswith((b"else", b"}")):
            return False
    return True


def skip_back(text: bytes | bytearray, offset: int, spaces: bytes | None = None) -> int:
    """The offset just after the last character before `offset` that is not a space."""
    while offset > 0:
        start = max(0, offset - 256)
        if kept := len(text[start:offset].rstrip(spaces)):
            return start + kept
        offset = start
    return 0


def previous_code(text: bytes | bytearray, offset: int, spaces: bytes | None = None) -> bytes:
    end = skip_back(text, offset, spaces)
    return bytes(text[max(0, end - 1) : end])
