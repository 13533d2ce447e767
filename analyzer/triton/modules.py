"""One Python file: its syntax tree, positions, and the names it defines."""

from __future__ import annotations

import ast
import io
import re
import sys
import tokenize
import warnings
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from importlib.util import decode_source

from kernlint.analyzer.source import Source, SourceError, Span

Located = ast.expr | ast.stmt | ast.arg | ast.keyword

_STRING_OR_COMMENT = re.compile(
    rb"""(\#[^\r\n]*)|'''(?:\\.|[^\\])*?'''|\"\"\"(?:\\.|[^\\])*?\"\"\"|'(?:\\.|[^\\'\n])*'|"(?:\\.|[^\\"\n])*\"""",
    re.DOTALL,
)
_CALL_BACKWARDS = re.compile(rb"\((\w+)")
_PARSER_RECURSION_LIMIT = 4000
_COMPOUND = (ast.If, ast.For, ast.While, ast.With, ast.Try, ast.Match)


def blocks_of(statement: ast.stmt) -> list[list[ast.stmt]]:
    """The blocks directly inside a compound statement, other than a definition."""
    if isinstance(statement, ast.If | ast.For | ast.While):
        return [statement.body, statement.orelse]
    if isinstance(statement, ast.With):
        return [statement.body]
    if isinstance(statement, ast.Try):
        handlers = [handler.body for handler in statement.handlers]
        return [statement.body, *handlers, statement.orelse, statement.finalbody]
    return [case.body for case in statement.cases] if isinstance(statement, ast.Match) else []


def statements_in(block: list[ast.stmt]) -> Iterator[ast.stmt]:
    """Every statement of one scope, in source order."""
    pending = block[::-1]
    while pending:
        statement = pending.pop()
        yield statement
        if isinstance(statement, _COMPOUND):
            for inner in reversed(blocks_of(statement)):
                pending += inner[::-1]


def stores_in(node: ast.AST) -> Iterator[ast.Name]:
    return (each for each in ast.walk(node) if isinstance(each, ast.Name) and not isinstance(each.ctx, ast.Load))


def dotted(node: ast.expr) -> str | None:
    """`a.b.c` for a chain of attributes on a name."""
    suffix = ""
    while isinstance(node, ast.Attribute):
        suffix, node = f".{node.attr}{suffix}", node.value
    return node.id + suffix if isinstance(node, ast.Name) else None


class Module:
    """Depends on its own file only; `imports.Resolver` joins modules."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.tree = _parse(source)
        self.imports: dict[str, str] = {}
        """Local name to dotted name, with leading dots if relative."""
        self.star_imports: list[str] = []
        self.assignments: dict[str, list[ast.expr]] = {}
        """Every value given to a module-level name."""
        self.functions: list[ast.FunctionDef] = []
        """At any depth, in source order."""
        self.outer_functions: list[ast.FunctionDef] = []
        """Those that are not inside another function."""
        self.definitions: dict[str, ast.FunctionDef] = {}
        self._collect(self.tree.body, in_function=False, in_class=False)

    def _collect(self, block: list[ast.stmt], *, in_function: bool, in_class: bool) -> None:
        for statement in statements_in(block):
            if isinstance(statement, ast.Assign):
                if not (in_function or in_class):
                    self._assign(statement.targets[0], statement.value)
            elif isinstance(statement, ast.FunctionDef):
                self.functions.append(statement)
                if not in_function:
                    self.outer_functions.append(statement)
                if not in_class and (not in_function or statement.name not in self.definitions):
                    self.definitions[statement.name] = statement
                self._collect(statement.body, in_function=True, in_class=False)
            elif isinstance(statement, ast.ClassDef):
                self._collect(statement.body, in_function=in_function, in_class=True)
            elif isinstance(statement, ast.Import | ast.ImportFrom):
                self._import(statement)
            elif not (in_function or in_class) and isinstance(statement, ast.AnnAssign) and statement.value:
                self._assign(statement.target, statement.value)

    def _assign(self, target: ast.expr, value: ast.expr) -> None:
        if isinstance(target, ast.Name):
            self.assignments.setdefault(target.id, []).append(value)

    def _import(self, statement: ast.Import | ast.ImportFrom) -> None:
        # The first binding wins: later ones are usually fallbacks in an `except ImportError`.
        for alias in statement.names:
            if isinstance(statement, ast.Import):
                top = alias.name.partition(".")[0]
                self.imports.setdefault(alias.asname or top, alias.name if alias.asname else top)
                continue
            origin = "." * statement.level + (f"{statement.module}." if statement.module else "")
            if alias.name == "*":
                self.star_imports.append(origin)
            else:
                self.imports.setdefault(alias.asname or alias.name, origin + alias.name)

    @cached_property
    def rebound(self) -> set[str]:
        """The module's names that are given a value more than once."""
        statements = [each for each in self.tree.body if not isinstance(each, ast.FunctionDef | ast.ClassDef)]
        counts = Counter(name.id for statement in statements for name in stores_in(statement))
        declared = {name for node in ast.walk(self.tree) if isinstance(node, ast.Global) for name in node.names}
        return declared | {name for name, count in counts.items() if count > 1 and name in self.assignments}

    @cached_property
    def encoding(self) -> str:
        """As Python reads the file: its coding cookie, or UTF-8."""
        return tokenize.detect_encoding(io.BytesIO(_with_line_feeds(self.source.data)).readline)[0].removesuffix("-sig")

    def span(self, node: Located) -> Span:
        end = self._offset(node.end_lineno or node.lineno, node.end_col_offset or 0)
        return Span(self.source, self._offset(node.lineno, node.col_offset), end)

    def text(self, node: Located) -> str:
        span = self.span(node)
        return self.source.data[span.start : span.end].decode(self.encoding, errors="replace")

    def _offset(self, line: int, column: int) -> int:
        """`ast` counts columns in UTF-8 bytes, whatever the file's encoding."""
        start = self.source.line_starts[line - 1]
        if self.encoding == "utf-8":
            return start + column
        text = self.source.data[start : self.source.line_span(line).end].decode(self.encoding)
        return start + len(text.encode()[:column].decode().encode(self.encoding))

    def comments(self) -> list[Span]:
        matches = _STRING_OR_COMMENT.finditer(self.source.data)
        return [Span(self.source, *match.span()) for match in matches if match.group(1)]

    @cached_property
    def call_offsets(self) -> dict[bytes, list[int]]:
        """Where each name is called."""
        offsets: dict[bytes, list[int]] = {}
        # Backwards, since a pattern that starts with a literal is searched for many times faster.
        for match in _CALL_BACKWARDS.finditer(self.source.data[::-1]):
            offsets.setdefault(match.group(1)[::-1], []).append(len(self.source.data) - match.end())
        return offsets

    def functions_at(self, offsets: list[int]) -> list[ast.FunctionDef | None]:
        """The outer functions that hold these bytes; None stands for the code outside every function."""
        found: dict[ast.FunctionDef | None, None] = {}
        for line in map(self.source.line_number, sorted(offsets)):
            index = bisect_left(self.outer_functions, line, key=lambda function: function.end_lineno or 0)
            function = self.outer_functions[index] if index < len(self.outer_functions) else None
            found[function if function and function.lineno <= line else None] = None
        return list(found)


def _with_line_feeds(data: bytes) -> bytes:
    """`tokenize` looks for a coding cookie line by line, and knows no line that ends in a lone CR."""
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")


def _parse_any_version(text: str) -> ast.Module:
    try:
        return ast.parse(text)
    except SyntaxError:
        from kernlint.analyzer.triton.newer_syntax import respelled

        if (older := respelled(text)) is None:
            raise
    return ast.parse(older)


def _parse(source: Source) -> ast.Module:
    # The parser recurses in C as far as this limit allows, and the C++ model raises it past what the stack holds.
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(min(limit, _PARSER_RECURSION_LIMIT))
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return _parse_any_version(decode_source(_with_line_feeds(source.data)))
    except SyntaxError as error:
        line = source.line_span(min(max(error.lineno or 1, 1), len(source.line_starts)))
        offset = min(line.start + max((error.offset or 1) - 1, 0), line.end)
        raise SourceError(f"invalid Python: {error.msg}", offset) from None
    except (RecursionError, MemoryError):
        raise SourceError("the code is nested too deeply to parse") from None
    except ValueError as error:
        raise SourceError(f"invalid Python: {error}") from None
    finally:
        sys.setrecursionlimit(max(limit, sys.getrecursionlimit()))
