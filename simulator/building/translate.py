"""Rewrites the pieces of Ascend C that are not C++. Every line stays where it was."""

import re
from collections.abc import Iterator

from kernlint.analyzer.cpp.directives import blank, skip_back

DEVICE_SUFFIX = "_kl_device"

_NOT_CODE = re.compile(
    rb"""//[^\r\n]*|/\*.*?\*/|R"(\w*)\(.*?\)\1"|"(?:[^"\\\r\n]|\\.)*"|(?<![0-9a-fA-F])'(?:[^'\\\r\n]|\\.){1,8}'""",
    re.DOTALL,
)
_LAUNCH = re.compile(rb"(?<!<)<<<(?!<)([^;{}]*?)>>>(?=[\s\\]*\()")
_NAME_AT_END = re.compile(rb"(?:::\s*)?(?:\w+\s*(?:::|##)\s*)*\w+\Z")
_UB_ARRAY = re.compile(rb"__ubuf__ +(?P<type>[\w:]+) +(?P<name>\w+) *(?P<extents>(?:\[[^\]\r\n]+\])+) *;")
_SPACES = b" \t\r\n\\"
_LONGEST_NAME = 512
_DEVICE_QUALIFIER = re.compile(rb"\b__(?:aicore|global|simd_vf|simd_callee)__\b")
_STATIC_TRAIT = re.compile(rb"\b(?:static\s+const\w*|constexpr\s+static)\s+[\w:]*CastTrait\s+(\w+)")
_PUNCTUATION = re.compile(rb"[(){};]")


def translate(source: bytes) -> bytes:
    return translate_traits(translate_ub_arrays(translate_launches(source)))


def translate_launches(source: bytes) -> bytes:
    """Turns `kernel<<<cores, ...>>>(arguments)` into a call of the runtime."""
    if b"<<<" not in source:
        return source
    code = _only_code(source)
    pieces, done = [], 0
    for launch in _LAUNCH.finditer(code):
        name = _callee(code, launch.start())
        if name is None or name.start() < done or name[0].endswith(b"operator"):
            continue
        pieces += [
            source[done : name.start()],
            b"::kl::Launch(::kl::Site::Here(), KL_NAME(%b), [&](auto&&... kl_arguments) { " % b"".join(name[0].split()),
            source[name.start() : launch.start()],
            b"(kl_arguments...); }, %b)" % source[launch.start(1) : launch.end(1)],
        ]
        done = launch.end()
    return b"".join(pieces) + source[done:]


def translate_traits(source: bytes) -> bytes:
    """Spells a static `CastTrait` argument `*&trait`. Inside a template, g++ 12 crashes on the plain name."""
    names = set(_STATIC_TRAIT.findall(source)) if b"CastTrait" in source else set()
    if not names:
        return source
    return re.sub(rb"(,\s*)(%b)(?=\s*>\s*\()" % b"|".join(sorted(names)), rb"\1*&\2", source)


def translate_ub_arrays(source: bytes) -> bytes:
    """Moves each local `__ubuf__ T name[N];` from the stack to UB."""
    if not _UB_ARRAY.search(source):
        return source
    for array in reversed(list(_UB_ARRAY.finditer(_only_code(source)))):
        placed = b"auto& %b = ::kl::UbArray<%b%b>([] {});" % (array["name"], array["type"], array["extents"])
        source = source[: array.start()] + placed + source[array.end() :]
    return source


def rename_on_device(source: bytes, name: str) -> bytes:
    """Gives the device's function `name` a name of its own. Ascend C lets the host have one of the same signature."""
    code = _only_code(source)
    call = re.compile(rb"(?<![\w.])(?<!->)%b(?=\s*[(<])" % re.escape(name.encode()))
    ends = [match.end() for start, end in _device_functions(code) for match in call.finditer(code, start, end)]
    return DEVICE_SUFFIX.encode().join(
        source[start:end] for start, end in zip([0, *ends], [*ends, len(source)], strict=True)
    )


def _only_code(source: bytes) -> bytes:
    return _NOT_CODE.sub(lambda match: blank(match.group()), source)


def _device_functions(code: bytes) -> Iterator[tuple[int, int]]:
    """From each device qualifier to the end of its declaration or body."""
    end = 0
    while qualifier := _DEVICE_QUALIFIER.search(code, end):
        depth, end = 0, len(code)
        for mark in _PUNCTUATION.finditer(code, qualifier.end()):
            depth += (mark[0] in b"({") - (mark[0] in b")}")
            # After a member initialiser in braces, the constructor goes on.
            if (
                depth <= 0
                and mark[0] in b"};"
                and not code[mark.end() : mark.end() + 80].lstrip().startswith((b",", b"{"))
            ):
                end = mark.end()
                break
        yield qualifier.start(), end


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
