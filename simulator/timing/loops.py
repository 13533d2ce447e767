"""The loops of vector functions. A trace shows neither how they nest nor which cannot become hardware loops."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.declarations import Outline
from kernlint.analyzer.cpp.parsing import ParsedFile
from kernlint.analyzer.cpp.skimming import end_of_declaration
from kernlint.analyzer.cpp.tokens import Tokens
from kernlint.analyzer.source import Source, SourceError

_VECTOR_QUALIFIERS = frozenset({"__simd_vf__", "__simd_callee__"})
_VECTOR_MARKS = (*_VECTOR_QUALIFIERS, "__VEC_SCOPE__")


class VectorLoop(NamedTuple):
    first: int
    last: int
    software: bool


def vector_loops(source: Source) -> Sequence[VectorLoop]:
    """Outermost first. Empty if no vector function of the file has more than one plain loop."""
    return _loops_in(source.path, source.data)


def _worth_parsing(data: bytes) -> bool:
    tokens = Tokens(data if any(mark.encode() in data for mark in _VECTOR_MARKS) else b"")
    controls = [index for index in tokens.find("for", "while", "if", "switch") if tokens[index + 1] == "("]
    for mark in tokens.find(*_VECTOR_MARKS):
        end = end_of_declaration(tokens, mark)
        if [tokens[index] for index in controls if mark < index < end] not in ([], ["for"]):
            return True
    return False


@lru_cache(maxsize=256)
def _loops_in(path: Path, data: bytes) -> Sequence[VectorLoop]:
    if not _worth_parsing(data):
        return ()
    try:
        return [
            VectorLoop(node.span.line, node.span.end_line, _is_software(node))
            for body in _vector_bodies(Source(path, data))
            for node in body.walk()
            if isinstance(node, syntax.LoopStmt) and node.kind != "do"
        ]
    except (SourceError, RecursionError):
        return ()  # The compiler has accepted the file, so it is run and timed without its loops.


def _vector_bodies(source: Source) -> Iterator[syntax.Block]:
    for function in Outline(ParsedFile(source)).functions:
        if function.head_words & _VECTOR_QUALIFIERS:
            yield function.body.block
        elif "__VEC_SCOPE__" in function.extent.text:
            nodes = function.body.block.walk()
            yield from (node for node in nodes if isinstance(node, syntax.Block) and node.vector_scope)


def _is_software(loop: syntax.LoopStmt) -> bool:
    """Whether a loop is certain to be a software loop. The compiler can hoist a branch that no trip changes."""
    return loop.kind == "while" or any(
        isinstance(name, syntax.Name) and name.name in loop.assigned
        for node in loop.body.walk()
        if isinstance(node, syntax.If) and node.kind in ("if", "switch")
        for name in node.condition.walk()
    )
