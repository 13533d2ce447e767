"""The lexical grammar of C and C++: comments, literals, directive lines and tokens.

`scan` stops only at comments, literals and `#`, so it is cheap enough for every file of a lint. `split` yields every
token; `tokens.Tokens` is the way to read them. Both accept any bytes, and report offsets into those bytes.
"""

from __future__ import annotations

import codecs
import re
from collections.abc import Iterator
from itertools import accumulate
from operator import add, sub
from typing import NamedTuple

_CONTINUATION = r"\\[ \t]*(?:\r\n?|\n)"
_LINE_COMMENT = rf"//(?:[^\r\n\\]++|{_CONTINUATION}|\\)*+"
_BLOCK_COMMENT = r"/\*(?:[^*]++|\*(?!/))*+(?:\*/)?"
# Each of these starts at its quote and looks behind for a prefix, so that the search can skip to the next quote.
_RAW_STRING = r'"(?:(?<=\bR")|(?<=\b[uUL]R")|(?<=\bu8R"))(?P<delimiter>[^\s()\\"]{0,16})\(.*?(?:\)(?P=delimiter)"|\Z)'
_STRING = rf'"(?:[^"\\\r\n]++|{_CONTINUATION}|\\.)*+"?'
# A quote after a digit separates digits, as in `0xFF'FF`. `u8`, `case` and `else` only seem to end in one.
_CHARACTER = r"'(?:(?<![0-9a-fA-F]')|(?<=u8')|(?<=se'))(?:[^'\\\r\n]|\\.){1,10}'"
_NUMBER = r"\.?\d(?:[eEpP][-+]|[\w.]|'\w)*"
_WORD = r"[\w$\x80-\xff]+"
# `>>` is two tokens, since it may close two template argument lists.
_PUNCTUATOR = r"<<<|<<=?|\.\.\.|->|\+\+|--|&&|\|\||::|##|[-+*/%&|^<>=!]=|\S"

_COMMENT = f"{_LINE_COMMENT}|{_BLOCK_COMMENT}"
_LITERAL = f"{_RAW_STRING}|{_STRING}|{_CHARACTER}"
_SCANNED = re.compile(f"{_COMMENT}|{_LITERAL}|#".encode(), re.DOTALL)
_BRACES = re.compile(f"{_LITERAL}|[{{}}]".encode(), re.DOTALL)
_DIRECTIVE = re.compile(
    rf"""#[ \t]*(?P<keyword>\w*)(?:[^\r\n\\/"']++|{_CONTINUATION}|{_COMMENT}|{_LITERAL}|[^\r\n])*""".encode(), re.DOTALL
)
_SPACE_AND_TOKEN = re.compile(
    rf"((?:\s+|{_CONTINUATION}|{_COMMENT}|\A\xef\xbb\xbf)*+)({_NUMBER}|{_WORD}|{_LITERAL}|{_PUNCTUATOR}|\Z)",
    re.DOTALL | re.ASCII,
)

_BLANKS = bytes(byte if byte in b"\r\n" else 0x20 for byte in range(256))
_SLASH, _HASH = b"/#"


class DirectiveLine(NamedTuple):
    """A preprocessor line with its continuations, from its `#` to just before its line end."""

    keyword: str
    start: int
    keyword_end: int
    end: int


class Scanned(NamedTuple):
    code: bytes
    """The text with its comments blanked and its raw strings made empty. Length and lines are as they were."""
    comments: list[tuple[int, int]]
    directives: list[DirectiveLine]


def scan(data: bytes) -> Scanned:
    code = bytearray(data)
    if data.startswith(codecs.BOM_UTF8):
        code[:3] = b"   "
    comments: list[tuple[int, int]] = []
    directives: list[DirectiveLine] = []
    directive_end = 0
    for match in _SCANNED.finditer(data):
        start, end = match.span()
        if data[start] == _SLASH:
            comments.append((start, end))
            code[start:end] = match[0].translate(_BLANKS)
        elif data[start] == _HASH:
            if start >= directive_end and _opens_line(code, start) and (line := _DIRECTIVE.match(data, start)):
                directive_end = line.end()
                directives.append(DirectiveLine(line["keyword"].decode(), start, line.end("keyword"), directive_end))
        elif match.lastgroup:
            code[start - 1 : end] = b' ""' + blank(data[start + 2 : end])
    return Scanned(bytes(code), comments, directives)


def _opens_line(code: bytearray, offset: int) -> bool:
    return code[offset - 1 : offset] == b"\n" or previous_code(code, offset, b" \t\f") in b"\r\n"


def literal_contents(data: bytes) -> Iterator[tuple[str, int, int]]:
    """For each string or character literal: its quote mark, and the range of what it encloses."""
    for match in _SCANNED.finditer(data):
        start, end = match.span()
        if match[0][0] in (_SLASH, _HASH):
            continue
        delimiter = match["delimiter"]
        closer = match[0][:1] if delimiter is None else b')%b"' % delimiter
        inner = start + len(closer)
        yield chr(data[start]), inner, max(inner, end - len(closer) * match[0].endswith(closer))


def brace_pairs(code: bytes) -> list[tuple[int, int]]:
    """The range of each `{ ... }` in text without comments, in order of their starts. Empty if some are unpaired."""
    pairs, opened = [], []
    for match in _BRACES.finditer(code):
        if match[0] == b"{":
            opened.append(match.start())
        elif match[0] == b"}":
            if not opened:
                return []
            pairs.append((opened.pop(), match.end()))
    return [] if opened else sorted(pairs)


def split(data: bytes) -> tuple[list[str], list[int]]:
    """Each token's text, decoded as Latin-1 so that its length is in bytes, and its offset.

    A literal's prefix, such as `u8` or `R`, is a token of its own. A line continuation ends a name or an operator.
    """
    found = _SPACE_AND_TOKEN.findall(data.decode("latin-1"))
    while found and not found[-1][1]:
        found.pop()
    if not found:
        return [], []
    spaces, texts, _ = zip(*found, strict=True)
    ends = accumulate(map(add, map(len, spaces), map(len, texts)))
    return list(texts), list(map(sub, ends, map(len, texts)))


def blank(data: bytes | bytearray) -> bytes:
    """Spaces of the same length, with the line ends kept."""
    return bytes(data).translate(_BLANKS)


def skip_back(text: bytes | bytearray, offset: int, spaces: bytes | None = None) -> int:
    """The offset just after the last character before `offset` that is not a space."""
    while offset > 0:
        start = max(0, offset - 256)
        if kept := len(text[start:offset].rstrip(spaces)):
            return start + kept
        offset = start
    return 0


def previous_code(text: bytes | bytearray, offset: int, spaces: bytes | None = None) -> bytes:
    """The last character before `offset` that is not a space; empty at the start of the text."""
    end = skip_back(text, offset, spaces)
    return bytes(text[max(0, end - 1) : end])
