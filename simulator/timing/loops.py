"""The loops of vector functions that cannot become hardware loops. Only the source shows which they are."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from kernlint.analyzer.source import Source

if TYPE_CHECKING:
    from kernlint.analyzer.cpp import syntax

_VECTOR_QUALIFIERS = frozenset({"__simd_vf__", "__simd_callee__"})
# Few vector functions branch, and only those files need parsing.
_MAY_BRANCH = re.compile(rb"(?:__simd_vf__|__simd_callee__|__VEC_SCOPE__)(?:(?!\n\}).)*?\b(?:if|while)\s*\(", re.DOTALL)


class VectorLoop(NamedTuple):
    first: int
    last: int
    software: bool


def vector_loops(source: Source) -> list[VectorLoop]:
    """The loops of each vector function that has a software loop, outermost first."""
    if not _MAY_BRANCH.search(source.data):
        return []
    from kernlint.analyzer.cpp import syntax

    found = []
    for body in _vector_bodies(source):
        loops = [
            VectorLoop(node.span.line, node.span.end_line, _is_software(node))
            for node in body.walk()
            if isinstance(node, syntax.Loop) and node.kind != "do"
        ]
        if any(loop.software for loop in loops):
            found += loops
    return found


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
