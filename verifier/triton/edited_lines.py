"""The statements that differ between two versions of a Python file."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import NamedTuple

_BLOCKS = ("body", "orelse", "finalbody", "handlers", "cases")


class Statement(NamedTuple):
    line: int
    function: str
    """The outermost one that holds it, or that it defines. Empty for a module's own statements."""
    runs_in_a_call: bool
    numbers: frozenset[int]


@dataclass(frozen=True)
class EditedLines:
    removed: list[Statement]
    added: list[Statement]

    @staticmethod
    def between(before: ast.Module, after: ast.Module) -> EditedLines:
        old, new = (list(_statements(tree.body, "", "")) for tree in (before, after))
        blocks = SequenceMatcher(None, [key for key, _ in old], [key for key, _ in new], autojunk=False).get_opcodes()
        changed = [block for block in blocks if block[0] != "equal"]
        return EditedLines(
            [each for _, first, end, _, _ in changed for _, each in old[first:end]],
            [each for _, _, _, first, end in changed for _, each in new[first:end]],
        )

    @property
    def new_numbers(self) -> list[int]:
        old, new = ({number for each in side for number in each.numbers} for side in (self.removed, self.added))
        return sorted(new - old)


def _statements(block: list[ast.stmt], function: str, path: str) -> Iterator[tuple[str, Statement]]:
    """Each with a key of its own text and its place in the blocks around it. Docstrings are left out."""
    for node in block:
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            continue
        own = [value for name, value in ast.iter_fields(node) if name not in _BLOCKS]
        parts = [each for value in own for each in (value if isinstance(value, list) else [value])]
        text = repr([ast.dump(part) if isinstance(part, ast.AST) else part for part in parts])
        constants = (each for part in parts if isinstance(part, ast.AST) for each in ast.walk(part))
        numbers = frozenset(
            each.value for each in constants if isinstance(each, ast.Constant) and type(each.value) is int
        )
        name = function or (node.name if isinstance(node, ast.FunctionDef) else "")
        # What only raises an error or does nothing need not be seen to run.
        runs = bool(function) and not isinstance(node, ast.Raise | ast.Pass | ast.Global | ast.Nonlocal)
        yield f"{name} {path} {type(node).__name__} {text}", Statement(node.lineno, name, runs, numbers)
        for field in _BLOCKS:
            for inner in getattr(node, field, ()):
                yield from _statements([inner] if isinstance(inner, ast.stmt) else inner.body, name, f"{path}/{field}")
