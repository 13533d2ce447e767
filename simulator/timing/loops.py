"""The loops of vector functions. A trace shows neither how they nest nor which cannot become hardware loops."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from kernlint.analyzer.source import Source, SourceError

if TYPE_CHECKING:
    from kernlint.analyzer.cpp import syntax

_VECTOR_QUALIFIERS = frozenset({"__simd_vf__", "__simd_callee__"})
_VECTOR_CODE = re.compile(rb"__simd_vf__|__simd_callee__|__VEC_SCOPE__")
_CONTROL = re.compile(rb"\b(for|while|if|switch)\s*\(")


class VectorLoop(NamedTuple):
    first: int
    last: int
    software: bool


def vector_loops(source: Source) -> Sequence[VectorLoop]:
    """Outermost first. Empty if no vector function of the file has more than one plain loop."""
    return _loops_in(source.path, source.data) if _worth_parsing(source.data) else ()


def _worth_parsing(data: bytes) -> bool:
    for definition in data.split(b"\n}"):
        marker = _VECTOR_CODE.search(definition)
        if marker and _CONTROL.findall(definition, marker.end()) not in ([], [b"for"]):
            return True
    return False


@lru_cache(maxsize=256)
def _loops_in(path: Path, data: bytes) -> Sequence[VectorLoop]:
    from kernlint.analyzer.cpp import syntax

    try:
        return [
            VectorLoop(node.span.line, node.span.end_line, _is_software(node))
            for body in _vector_bodies(Source(path, data))
            for node in body.walk()
            if isinstance(node, syntax.Loop) and node.kind != "do"
        ]
    except (SourceError, RecursionError):
        return ()  # The compiler has accepted the file, so it is run and timed without its loops.


def _vector_bodies(source: Source) -> Iterator[syntax.Block]:
    from kernlint.analyzer.cpp import syntax
    from kernlint.analyzer.cpp.declarations import Outline
    from kernlint.analyzer.cpp.parsing import ParsedFile

    for function in Outline(ParsedFile(source)).functions:
        if function.head_words & _VECTOR_QUALIFIERS:
            yield function.body.block
        elif "__VEC_SCOPE__" in function.extent.text:
            nodes = function.body.block.walk()
            yield from (node for node in nodes if isinstance(node, syntax.Block) and node.vector_scope)


def _is_software(loop: syntax.Loop) -> bool:
    """Only where it is certain: the compiler can lift a branch that no trip changes out of the loop."""
    from kernlint.analyzer.cpp import syntax

    return loop.kind == "while" or any(
        isinstance(name, syntax.Name) and name.name in loop.assigned
        for node in loop.body.walk()
        if isinstance(node, syntax.If) and node.kind in ("if", "switch")
        for name in node.condition.walk()
    )
