"""Rewrites the one piece of Ascend C that is not C++: `kernel<<<cores, ...>>>(arguments)`."""

import re

from kernlint.analyzer.cpp.directives import blank, skip_back

_NOT_CODE = re.compile(
    rb"""//[^\r\n]*|/\*.*?\*/|R"(\w*)\(.*?\)\1"|"(?:[^"\\\r\n]|\\.)*"|(?<![0-9a-fA-F])'(?:[^'\\\r\n]|\\.){1,8}'""",
    re.DOTALL,
)
_LAUNCH = re.compile(rb"(?<!<)<<<(?!<)([^;{}]*?)>>>(?=[\s\\]*\()")
_NAME_AT_END = re.compile(rb"(?:::\s*)?(?:\w+\s*(?:::|##)\s*)*\w+\Z")
_SPACES = b" \t\r\n\\"
_LONGEST_NAME = 512


def translate_launches(source: bytes) -> bytes:
    """Keeps every line where it was."""
    if b"<<<" not in source:
        return source
    code = _NOT_CODE.sub(lambda match: blank(match.group()), source)
    pieces, done = [], 0
    for launch in _LAUNCH.finditer(code):
        name = _callee(code, launch.start())
        if name is None or name.start() < done:
            continue
        pieces += [
            source[done : name.start()],
            b"::kl::Launch(::kl::Site::Here(), KL_NAME(%b), [&](auto&&... kl_arguments) { " % b"".join(name[0].split()),
            source[name.start() : launch.start()],
            b"(kl_arguments...); }, %b)" % source[launch.start(1) : launch.end(1)],
        ]
        done = launch.end()
    return b"".join(pieces) + source[done:]


def _callee(code: bytes, end: int) -> re.Match[bytes] | None:
    """The kernel's name before `end`, skipping its template arguments."""
    end = skip_back(code, end, _SPACES)
    if code[end - 1 : end] == b">":
        angles = parentheses = 0
        while end > 0:
            end -= 1
            character = code[end : end + 1]
            parentheses += (character == b")") - (character == b"(")
            if parentheses == 0:
                angles += (character == b">") - (character == b"<")
            if angles == 0:
                break
        end = skip_back(code, end, _SPACES)
    return _NAME_AT_END.search(code, max(0, end - _LONGEST_NAME), end)
