"""One CMake file, parsed."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from kernlint.analyzer.project import Project
from kernlint.analyzer.source import Source

if TYPE_CHECKING:
    import tree_sitter

_BLOCKS = frozenset({"if_condition", "foreach_loop", "while_loop", "function_def", "macro_def", "block_def"})
_DEEPEST = 40


class CMakeCommand(NamedTuple):
    name: str
    """In lower case."""
    arguments: tuple[str, ...]
    """As written, with their quotes. A parenthesis is an argument of its own."""
    body: tuple[CMakeCommand, ...] = ()
    """What a loop, definition or arm encloses."""
    others: tuple[CMakeCommand, ...] = ()
    """The `elseif` and `else` of an `if`."""


def parsed(project: Project, path: Path) -> tuple[CMakeCommand, ...]:
    """Raises `SourceError`. What does not parse becomes a command named `?`."""
    return project.derived(path, "cmake.parsed", _parse)


@cache
def _grammar() -> tree_sitter.Language:
    import tree_sitter
    import tree_sitter_cmake

    return tree_sitter.Language(tree_sitter_cmake.language())


def _parse(source: Source) -> tuple[CMakeCommand, ...]:
    import tree_sitter

    text = source.data.decode("utf-8-sig", errors="surrogateescape").replace("\r\n", "\n").replace("\r", "\n")
    # The grammar rejects bytes that are not UTF-8, which comments often hold.
    return tuple(_commands(tree_sitter.Parser(_grammar()).parse(text.encode(errors="replace")).root_node, 0))


def _commands(parent: tree_sitter.Node, depth: int) -> Iterator[CMakeCommand]:
    for node in parent.children:
        if node.type == "normal_command":
            yield _command(node)
        elif node.is_error or (node.type in _BLOCKS and depth > _DEEPEST):
            yield CMakeCommand("?", ())
        elif node.type in _BLOCKS:
            arms: list[CMakeCommand] = []
            for part in node.children:
                if part.type == "body" and arms:
                    arms[-1] = arms[-1]._replace(body=tuple(_commands(part, depth + 1)))
                elif part.type.endswith("_command") and not part.type.startswith("end"):
                    arms.append(_command(part))
            yield arms[0]._replace(others=tuple(arms[1:]))


def _command(node: tree_sitter.Node) -> CMakeCommand:
    arguments: list[str] = []
    end = -1
    for part in (part for child in node.children if child.type == "argument_list" for part in child.children):
        if part.type == "argument" and part.start_byte == end:
            arguments[-1] += _text(part)  # The grammar splits `NAME="text"`, which is one argument to CMake.
        elif not part.type.endswith("comment"):
            arguments.append(_text(part))
        end = part.end_byte if part.type == "argument" else -1
    return CMakeCommand(_text(node.children[0]).lower(), tuple(arguments))


def _text(node: tree_sitter.Node) -> str:
    return (node.text or b"").decode(errors="replace")
