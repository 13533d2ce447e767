"""Instructions in assembly files, in inline assembly and in objdump listings, by name or by encoding."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterator

from kernlint.analyzer.cpp.lexer import blank
from kernlint.analyzer.cpp.tokens import Tokens
from kernlint.analyzer.riscv.c_text import CText
from kernlint.analyzer.riscv.opcodes import BY_MNEMONIC, OP_V, RiscvOpcode, Spelling, Use, decode
from kernlint.analyzer.source import Source, Span

_COMMENT = re.compile(
    rb'"(?P<string>(?:\\.|[^"\\\r\n])*+)"?|#[ \t]*define\b|##|(?P<comment>(?:#|//)[^\r\n]*|/\*(?s:.*?)(?:\*/|\Z))'
)
_NAMES = "|".join(map(re.escape, BY_MNEMONIC)).encode()
_NUMBER = rb"(?:0x[0-9a-f]{1,16}|0b[01]{1,32}|\d{1,12})\b"
_STATEMENT = re.compile(
    rb"(?<![\w.$<])(?:(?P<mnemonic>%(names)s)(?![\w.:>])"
    rb"|\.insn[ \t]+r[ \t]+(?P<major>\w{1,12})[ \t]*,[ \t]*(?P<funct3>%(number)s)[ \t]*,[ \t]*(?P<funct7>%(number)s)"
    rb"|\.(?:insn|word|long|int|4byte)[ \t]+(?P<words>[^;\r\n]*)"
    rb"|\.(?P<section>text|data|bss|previous|popsection|(?:push)?section[ \t]+[^;\r\n]*)(?![\w.]))"
    % {b"names": _NAMES, b"number": _NUMBER},
    re.IGNORECASE,
)
# Registers may be added to a constant base, as in `0x06001057 | (8 << 7)`.
_WORD = re.compile(rb"(?:^|,)[ \t(]*(%s)(?=[ \t)]*(?:[,|+]|$))" % _NUMBER, re.IGNORECASE)
_DATA_SECTION = re.compile(rb"(?:^|[\s.])(?:s|t|ro|sro)?(?:data|bss)|\.(?:debug|note|comment|eh_frame)")
_LISTING = re.compile(
    rb"^Disassembly of section|^[ \t]*[0-9a-f]+:[ \t]+(?:[0-9a-f]{8}|(?:[0-9a-f]{2} ){4})\s", re.MULTILINE
)
_LISTED = re.compile(
    rb"^(?:Disassembly of section(?P<section>[^\r\n]*)"
    rb"|[ \t]*[0-9a-f]+:[ \t]+(?:(?P<raw>[0-9a-f]{8}|[0-9a-f]{2}(?: [0-9a-f]{2}){3})(?!\S))?(?P<text>[^\r\n]*))",
    re.MULTILINE | re.IGNORECASE,
)
_ASM_KEYWORDS, _ASM_QUALIFIERS = ("asm", "__asm", "__asm__"), ("volatile", "inline", "goto")
_INSTRUCTION_START = re.compile(
    rb"\s*(?:\w+:\s*)?(?:\.(?:insn|word|long|4byte)\s|v[\w.]+(?:\s+[v%]|\s*$))", re.IGNORECASE
)


def without_comments(source: Source) -> tuple[bytes, list[Span]]:
    """The file with its comments and strings blanked, and the comments."""
    code, comments = _strip(source.data)
    return code, [Span(source, *comment) for comment in comments]


def _strip(text: bytes) -> tuple[bytes, list[tuple[int, int]]]:
    code, comments = bytearray(text), []
    for match in _COMMENT.finditer(text):
        if match.lastgroup:
            start, end = match.span(match.lastgroup)
            code[start:end] = blank(code[start:end])
        if match.lastgroup == "comment":
            comments.append(match.span())
    return bytes(code), comments


def statement_uses(source: Source, code: bytes, base: int = 0) -> Iterator[Use]:
    """`code` is assembly without comments that starts at offset `base` of the source."""

    def use(opcode: RiscvOpcode | None, start: int, end: int, spelling: Spelling) -> list[Use]:
        return [Use(opcode, Span(source, base + start, base + end), spelling)] if opcode else []

    in_data = was_in_data = False
    for match in _STATEMENT.finditer(code):
        if match.group("mnemonic"):
            yield from use(BY_MNEMONIC[match.group().decode().lower()], *match.span(), Spelling.MNEMONIC)
        elif match.group("major"):
            yield from use(_decode_fields(match), *match.span(), Spelling.ENCODING)
        elif section := match.group("section"):
            restores = section in (b"previous", b"popsection")
            in_data, was_in_data = was_in_data if restores else bool(_DATA_SECTION.search(section)), in_data
        elif not in_data:
            offset = match.start("words")
            for word in _WORD.finditer(match.group("words")):
                opcode = decode(_integer(word.group(1)))
                yield from use(opcode, offset + word.start(1), offset + word.end(1), Spelling.ENCODING)


def _integer(literal: bytes) -> int:
    return int(literal, 8) if re.fullmatch(rb"0[0-7]+", literal) else int(literal, 10 if literal.isdigit() else 0)


def _decode_fields(match: re.Match[bytes]) -> RiscvOpcode | None:
    major = match.group("major").upper()
    if major != b"OP_V" and not (re.fullmatch(_NUMBER, major, re.IGNORECASE) and _integer(major) == OP_V):
        return None
    opcode = decode(_integer(match.group("funct7")) << 25 | _integer(match.group("funct3")) << 12 | OP_V)
    # `vfsqrt.v` shares these fields with other instructions.
    return None if opcode is None or opcode.stem == "vfsqrt" else opcode


def is_listing(code: bytes) -> bool:
    return _LISTING.search(code) is not None


def listing_uses(source: Source, code: bytes) -> Iterator[Use]:
    """Only lines with an address count: the rest are symbols and interleaved source."""
    in_data = False
    for line in _LISTED.finditer(code):
        if line.group("section"):
            in_data = bool(_DATA_SECTION.search(line.group("section")))
        elif line.group("text") is not None and not in_data:
            named = list(statement_uses(source, line.group("text"), line.start("text")))
            yield from named
            # A disassembler that does not know the vector extension still prints the bytes.
            if not named and (raw := line.group("raw")):
                word = int.from_bytes(bytes.fromhex(raw.decode()), "little" if b" " in raw else "big")
                if opcode := decode(word):
                    yield Use(opcode, Span(source, *line.span("raw")), Spelling.ENCODING)


def inline_uses(text: CText) -> Iterator[Use]:
    """Strings in an `asm` statement, and strings in macros that read like an instruction."""
    statements = list(_asm_statements(text.tokens)) if b"asm" in text.code else []
    macros = [(directive.start, directive.end) for directive in text.directives if directive.name == "define"]
    for string in text.strings:
        # Escapes become blanks of the same length, so that offsets hold.
        data = re.sub(rb"\\[tr\r\n]", b"  ", text.source.data[string.start : string.end].replace(b"\\n", b"\n "))
        if _within(statements, string.start) or (_within(macros, string.start) and _INSTRUCTION_START.match(data)):
            yield from statement_uses(text.source, _strip(data)[0], string.start)


def _asm_statements(tokens: Tokens) -> Iterator[tuple[int, int]]:
    for index in tokens.find(*_ASM_KEYWORDS):
        while tokens[index + 1].strip("_") in _ASM_QUALIFIERS:
            index += 1
        if statement := tokens.invocation(index):
            yield tokens.end(index + 1), tokens.start(statement.close)


def _within(ranges: list[tuple[int, int]], offset: int) -> bool:
    index = bisect_right(ranges, offset, key=lambda bounds: bounds[0])
    return index > 0 and offset < ranges[index - 1][1]
