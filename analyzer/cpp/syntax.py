"""The syntax tree that the models work on: smaller than tree-sitter's, and typed. Parentheses leave no node."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from kernlint.analyzer.cpp.parsing import ParsedFile
    from kernlint.analyzer.source import Span

_ADDRESS_SPACE = re.compile(rb"__(gm|ubuf|local_mem|ssbuf|cbuf|ca|cb|cc|fbuf)__")

TOGGLED_STRICTNESS = {">": ">=", ">=": ">", "<": "<=", "<=": "<"}


@dataclass(slots=True, eq=False, repr=False)
class Node:
    file: ParsedFile
    start: int
    end: int

    def __repr__(self) -> str:
        return f"{type(self).__name__}{self.span!r}"

    @property
    def span(self) -> Span:
        return self.file.span(self.start, self.end)

    @property
    def text(self) -> str:
        return self.file.source.decode(self.start, self.end)

    def walk(self) -> Iterator[Node]:
        """This node and all below it, in source order."""
        pending: list[Node] = [self]
        while pending:
            node = pending.pop()
            yield node
            for name in _child_fields(node):
                child = getattr(node, name)
                if isinstance(child, Node):
                    pending.append(child)
                elif type(child) is tuple:
                    pending += (item for item in reversed(child) if isinstance(item, Node))


_CHILD_FIELDS: dict[type, tuple[str, ...]] = {}


def _child_fields(node: Node) -> tuple[str, ...]:
    kind = type(node)
    if kind not in _CHILD_FIELDS:
        _CHILD_FIELDS[kind] = tuple(each.name for each in fields(node)[:2:-1])
    return _CHILD_FIELDS[kind]


class Expr(Node):
    """A plain `Expr` is something without effects that the models ignore, such as a string."""

    __slots__ = ()


@dataclass(slots=True, eq=False, repr=False)
class Name(Expr):
    name: str
    scope: tuple[Name, ...] = ()
    template_args: tuple[Expr, ...] | None = None


@dataclass(slots=True, eq=False, repr=False)
class TypeName(Name):
    """A type. In a template argument list it may turn out to name a value."""

    pointer: int = 0
    reference: bool = False
    const: bool = False

    @property
    def address_space(self) -> str | None:
        """`gm`, `ubuf`, `ssbuf` and so on."""
        match = _ADDRESS_SPACE.search(self.file.with_qualifiers(self.start, self.end))
        return match.group(1).decode().replace("local_mem", "ubuf") if match else None


@dataclass(slots=True, eq=False, repr=False)
class Number(Expr):
    value: int | float
    type: str


@dataclass(slots=True, eq=False, repr=False)
class Member(Expr):
    base: Expr
    member: Name


@dataclass(slots=True, eq=False, repr=False)
class CallExpr(Expr):
    callee: Expr
    args: tuple[Expr, ...]


@dataclass(slots=True, eq=False, repr=False)
class Index(Expr):
    base: Expr
    index: Expr


@dataclass(slots=True, eq=False, repr=False)
class Unary(Expr):
    op: str
    operand: Expr


@dataclass(slots=True, eq=False, repr=False)
class Binary(Expr):
    op: str
    left: Expr
    right: Expr


@dataclass(slots=True, eq=False, repr=False)
class Assign(Expr):
    """`op` is empty for `=` and `+` for `+=`. `i++` and `++i` are `i += 1`."""

    op: str
    target: Expr
    value: Expr
    postfix: bool = False


@dataclass(slots=True, eq=False, repr=False)
class Conditional(Expr):
    condition: Expr
    then: Expr
    otherwise: Expr


@dataclass(slots=True, eq=False, repr=False)
class Cast(Expr):
    type: TypeName
    operand: Expr


@dataclass(slots=True, eq=False, repr=False)
class Braces(Expr):
    """`{a, b}`, `T{a, b}`, or the `(a, b)` of `T x(a, b)`."""

    type: TypeName | None
    items: tuple[Expr, ...]
    designators: tuple[str, ...] = ()


@dataclass(slots=True, eq=False, repr=False)
class SizeOf(Expr):
    operand: Expr


@dataclass(slots=True, eq=False, repr=False)
class DirectiveCondition(Expr):
    """The condition of an `#if` arm."""

    condition: str


@dataclass(slots=True, eq=False, repr=False)
class Lambda(Expr):
    parameters: tuple[Variable, ...]
    body: Block


@dataclass(slots=True, eq=False, repr=False)
class Unsupported(Expr):
    """Code that may have effects but has no form here, such as inline assembly or `new`, with the names in it."""

    names: tuple[Expr, ...]


@dataclass(slots=True, eq=False, repr=False)
class Variable(Node):
    """A local, parameter, member or constant. The span is the name; the declaration begins at `statement_start`."""

    name: str
    type: TypeName
    dimensions: tuple[Expr, ...]
    value: Expr | None
    statement_start: int
    static: bool = False

    @property
    def head(self) -> bytes:
        """The declaration up to the name, with every qualifier."""
        return self.file.with_qualifiers(self.statement_start, self.start)


class Stmt(Node):
    """A plain `Stmt` has no effect on the models."""

    __slots__ = ()


@dataclass(slots=True, eq=False, repr=False)
class Block(Stmt):
    statements: tuple[Stmt, ...]
    vector_scope: bool = False


@dataclass(slots=True, eq=False, repr=False)
class Declaration(Stmt):
    variables: tuple[Variable, ...]


@dataclass(slots=True, eq=False, repr=False)
class Alias(Stmt):
    name: str
    type: TypeName


@dataclass(slots=True, eq=False, repr=False)
class ExprStmt(Stmt):
    expr: Expr


@dataclass(slots=True, eq=False, repr=False)
class If(Stmt):
    """`#if` groups and `switch` statements become chains of these too."""

    kind: Literal["if", "constexpr", "directive", "switch"]
    condition: Expr
    then: Stmt
    otherwise: Stmt | None


Calls = list[tuple[str, tuple[Expr, ...]]]
"""Each callee's name, with its arguments."""


@dataclass(slots=True, eq=False, repr=False)
class LoopStmt(Stmt):
    kind: Literal["for", "range", "while", "do"]
    init: Stmt | None
    condition: Expr | None
    update: Expr | None
    body: Stmt
    assigned: frozenset[str] = frozenset()
    """Names that the loop itself assigns, not counting its callees."""
    calls: Calls = field(default_factory=list)

    @property
    def called(self) -> set[str]:
        return {name for name, _ in self.calls}

    @property
    def header(self) -> Span:
        """`for (…)`, without the body."""
        return self.file.span(self.start, self.start + len(self.file.text[self.start : self.body.start].rstrip()))


@dataclass(slots=True, eq=False, repr=False)
class JumpStmt(Stmt):
    kind: Literal["return", "break", "continue", "goto"]
    value: Expr | None = None
