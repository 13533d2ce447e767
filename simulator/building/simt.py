"""Empties SIMT functions, so that the rest of their file builds without the SIMT library. Calling one stops the run."""

import re

from kernlint.analyzer.cpp.directives import lex
from kernlint.analyzer.cpp.lexer import blank

_HEAD = re.compile(rb"\b__simt_(?:vf|callee)__\b[^{};]*\{")
_BRACE = re.compile(rb"[{}]")
_CONDITIONAL = re.compile(rb"^\s*#\s*(if|endif)", re.MULTILINE)


def empty_simt_functions(source: bytes) -> bytes:
    if b"__simt_" not in source:
        return source
    code = lex(source).code
    pieces, done = [], 0
    for head in _HEAD.finditer(code):
        end = _closing_brace(code, head.end())
        body = source[head.end() : end]
        conditionals = _CONDITIONAL.findall(body)
        whole = conditionals.count(b"if") == conditionals.count(b"endif")
        # A constant function may size a buffer for the code around it.
        is_constant = b"constexpr" in code[code.rfind(b"\n", 0, head.start()) + 1 : head.end()]
        if head.start() >= done and whole and not is_constant:
            pieces += [source[done : head.end()], b" KL_SIMT_BODY ", blank(body)]
            done = end
    return b"".join(pieces) + source[done:]


def _closing_brace(code: bytes, start: int) -> int:
    depth = 1
    for brace in _BRACE.finditer(code, start):
        depth += 1 if brace[0] == b"{" else -1
        if depth == 0:
            return brace.start()
    return start
