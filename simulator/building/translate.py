"""Rewrites the pieces of Ascend C that are not C++. Every line stays where it was."""

import ctypes
import re
from collections.abc import Iterator
from functools import cache

from kernlint.analyzer.cpp.directives import lex
from kernlint.analyzer.cpp.lexer import blank, skip_back
from kernlint.simulator.building.simt import empty_simt_functions

DEVICE_SUFFIX, HOST_SUFFIX = "_kl_device", "_kl_host"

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
_STATIC_TRAIT = re.compile(rb"\b(?:static\s+const\w*|constexpr\s+static)\s+[\w:]*(?:Trait|Config)\s+(\w+)")
_REGISTER_ONLY = (
    rb"(?:Load|Store|DataCopy)(?:Align|UnAlign|Gather|Scatter)\w*|Load|Store|Move|GatherB|(?:Mask)?(?:Un)?Pack"
    rb"|Reduce|Reduce\w+WithDataBlock|PairReduceElem|Squeeze|Unsqueeze|Mula|(?:Fused)?(?:MulDstAdd|MulsCast)|AddC|SubC"
    rb"|Shift(?:Lefts|Rights)|Mask(?:De)?Interleave|Histograms|MaskGenWithRegTensor"
)
_BARE_REGISTER_CALL = re.compile(rb"^[ \t]*(%b)<[^;(){}]*>\(" % _REGISTER_ONLY, re.MULTILINE)
_PUNCTUATION = re.compile(rb"[(){};]")
_C_ENTRY = re.compile(
    rb"""(?P<linkage>extern\s*"C"\s*)?(?P<head>(?:\b__\w+__\s+)*\bvoid\s+(?:__\w+__\s+)*(?P<name>\w+)\s*\()"""
    rb"""(?=\s*(?:GM_ADDR|(?:__gm__\s+)?uint8_t\s*\*))"""
)
_ENUMERATION = re.compile(rb"\benum\b[\w\s:]*\{([^}]*)\}")
_QUALIFIED_TYPE = re.compile(rb"::(DT_\w+)")
_TYPE_MACRO = re.compile(rb"(?:\A|,)\s*(DT_\w+)")


def translate(source: bytes) -> bytes:
    return translate_entries(translate_traits(translate_ub_arrays(translate_launches(empty_simt_functions(source)))))


def preamble(source: bytes) -> bytes:
    """Lines to put before a file."""
    return _freed_type_macros(source) + _register_templates(source)


def _register_templates(source: bytes) -> bytes:
    """g++ finds `Name<T>(register)` by its arguments only if some template called `Name` is already in sight."""
    names = sorted(set(_BARE_REGISTER_CALL.findall(source))) if b"Reg" in source else []
    return b"".join(b'extern "C++" template <int> void %b(::kl::Site*);\n' % name for name in names)


def _freed_type_macros(source: bytes) -> bytes:
    """Host code may have enumerators named like the device's `DT_*` macros."""
    enumerations = _ENUMERATION.findall(only_code(source)) if b"DT_" in source and b"enum" in source else []
    names = [name for body in enumerations for name in _TYPE_MACRO.findall(body)]
    names += _QUALIFIED_TYPE.findall(only_code(source)) if b"::DT_" in source else []
    return b"".join(b"#undef %b\n" % name for name in dict.fromkeys(names))


def translate_entries(source: bytes) -> bytes:
    """Makes a kernel named like a function of the C library, such as `div`, an overload of it."""

    def overload(entry: re.Match[bytes]) -> bytes:
        if not _is_in_c_library(entry["name"].decode()):
            return entry[0]
        if entry["linkage"]:
            return entry[0].replace(b'"C"', b'"C++"', 1)
        # It may be in an `extern "C"` block.
        before = lex(source).code[: entry.start()].rstrip()
        starts_declaration = before.endswith((b";", b"{", b"}")) and b"__global__" in entry["head"]
        return b'extern "C++" ' + entry[0] if starts_declaration else entry[0]

    return _C_ENTRY.sub(overload, source) if b'"C"' in source else source


@cache
def _is_in_c_library(name: str) -> bool:
    return hasattr(ctypes.CDLL(None), name)


def translate_launches(source: bytes) -> bytes:
    """Turns `kernel<<<cores, ...>>>(arguments)` into a call of the runtime."""
    if b"<<<" not in source:
        return source
    code = only_code(source)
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


def translate_traits(source: bytes, declarations: bytes = b"") -> bytes:
    """Spells a static trait or configuration `*&name`. As a template's argument, g++ 12 crashes on the plain name."""
    declarations += source
    names = set(_STATIC_TRAIT.findall(declarations)) if b"Trait" in declarations or b"Config" in declarations else set()
    if not names:
        return source
    return re.sub(rb"([<,]\s*)(%b)(?=\s*(?:,[^;(){}<>]*)?>\s*\()" % b"|".join(sorted(names)), rb"\1*&\2", source)


def translate_ub_arrays(source: bytes) -> bytes:
    """Moves each local `__ubuf__ T name[N];` from the stack to UB."""
    if not _UB_ARRAY.search(source):
        return source
    for array in reversed(list(_UB_ARRAY.finditer(only_code(source)))):
        placed = b"auto& %b = ::kl::UbArray<%b%b>([] {});" % (array["name"], array["type"], array["extents"])
        source = source[: array.start()] + placed + source[array.end() :]
    return source


def rename_on_one_side(source: bytes, name: str, on_device: bool) -> bytes:
    """Gives the device's function `name`, or the host's, a name of its own. Ascend C tells them apart by side."""
    code = only_code(source)
    call = re.compile(rb"(?<![\w.])(?<!->)(?<!AscendC::)(?<![Ss]td::)%b(?=\s*[(<])" % re.escape(name.encode()))
    device = list(device_functions(code)) if name.encode() in code else []
    ends = [use.end() for use in call.finditer(code) if any(a <= use.start() < b for a, b in device) == on_device]
    pieces = (source[start:end] for start, end in zip([0, *ends], [*ends, len(source)], strict=True))
    return (DEVICE_SUFFIX if on_device else HOST_SUFFIX).encode().join(pieces)


def only_code(source: bytes) -> bytes:
    return _NOT_CODE.sub(lambda match: blank(match.group()), source)


def device_functions(code: bytes) -> Iterator[tuple[int, int]]:
    """From each device qualifier to the end of its declaration or body."""
    end = 0
    while qualifier := _DEVICE_QUALIFIER.search(code, end):
        end = end_of_declaration(code, qualifier.end())
        yield qualifier.start(), end


def end_of_declaration(code: bytes, start: int) -> int:
    depth = 0
    for mark in _PUNCTUATION.finditer(code, start):
        depth += (mark[0] in b"({") - (mark[0] in b")}")
        # After a member initialiser in braces, the constructor goes on.
        goes_on = code[mark.end() : mark.end() + 80].lstrip().startswith((b",", b"{"))
        if depth <= 0 and mark[0] in b"};" and not goes_on:
            return mark.end()
    return len(code)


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
