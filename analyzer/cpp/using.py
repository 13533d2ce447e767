"""Finds the `using a::b;` that gives a name its meaning. The syntax tree keeps none of them."""

from __future__ import annotations

import re

from kernlint.analyzer.cpp.syntax import Name

_BRACE = re.compile(rb"[{}]")
_DECLARATION = re.compile(rb"using\s+(\w*::[\w:\s,]+);")


def namespace_named_for(name: Name) -> tuple[str, ...]:
    """By the last such declaration before it whose block is still open. Empty if there is none."""
    code, written = name.file.code, name.file.source.data  # Only the second has the whole of a list of names.
    for found in reversed(list(_DECLARATION.finditer(written, 0, name.start))):
        for *namespace, last in (re.findall(r"\w+", each) or [""] for each in found[1].decode().split(",")):
            if last == name.name and code.startswith(b"using", found.start()) and _is_open(code, found.end(), name):
                return tuple(namespace)
    return ()


def _is_open(code: bytes, start: int, name: Name) -> bool:
    depth = 0
    for brace in _BRACE.findall(code, start, name.start):
        depth += 1 if brace == b"{" else -1
        if depth < 0:
            return False
    return True
