"""Respells syntax that the running Python is too old for, so that `ast` can parse it. No offset moves.

None of it can occur in a kernel's arithmetic, so little is lost: a formatted string's fields, and type parameters.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator
from itertools import accumulate

import libcst
from libcst.metadata import CodePosition, MetadataWrapper, PositionProvider

_STRINGS = ("ConcatenatedString", "FormattedString", "TemplatedString")


def respelled(text: str) -> str | None:
    """None if no version of Python accepts it."""
    try:
        wrapper = MetadataWrapper(libcst.parse_module(text), unsafe_skip_copy=True)
    except (libcst.ParserSyntaxError, libcst.CSTValidationError):
        return None
    places, lines = wrapper.resolve(PositionProvider), text.split("\n")
    starts = [0, *accumulate(len(line.encode()) + 1 for line in lines)]
    data = bytearray(text.encode())

    def offset(position: CodePosition) -> int:
        return starts[position.line - 1] + len(lines[position.line - 1][: position.column].encode())

    def extent(node: libcst.CSTNode) -> slice:
        return slice(offset(places[node].start), offset(places[node].end))

    def blank(place: slice, head: bytes = b"", tail: bytes = b"") -> None:
        inside = data[place][len(head) : len(data[place]) - len(tail)]
        data[place] = head + bytes(byte if byte in b"\n" else 0x20 for byte in inside) + tail

    for node in _nodes(wrapper.module):
        if type(node).__name__ in _STRINGS:
            if not _parses(b"(%b)" % bytes(data[extent(node)])):
                blank(extent(node), b"(_", b")")
        elif isinstance(node, libcst.TypeAlias):
            blank(extent(node), b"(_", b")")
        elif isinstance(node, libcst.FunctionDef | libcst.ClassDef) and node.type_parameters:
            place = slice(extent(node.type_parameters.lbracket).start, extent(node.type_parameters.rbracket).stop)
            blank(place)
            # Line ends must now be escaped. That takes a byte, which an empty line lacks.
            data[place] = data[place].replace(b" \n", b"\\\n")
        elif isinstance(node, libcst.ExceptHandler) and isinstance(node.type, libcst.Tuple) and not node.type.lpar:
            blank(slice(extent(node.type.elements[0].value).stop, extent(node.type).stop))
    return data.decode()


def _nodes(module: libcst.Module) -> Iterator[libcst.CSTNode]:
    pending: list[libcst.CSTNode] = [module]
    while pending:
        node = pending.pop()
        yield node
        if type(node).__name__ not in _STRINGS and not isinstance(node, libcst.TypeAlias | libcst.TypeParameters):
            pending += node.children


def _parses(data: bytes) -> bool:
    try:
        ast.parse(data)
    except SyntaxError:
        return False
    return True
