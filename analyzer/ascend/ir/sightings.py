"""What the tracer comes across that leaves no event, but that a compiler would judge."""

from __future__ import annotations

from typing import NamedTuple

from kernlint.analyzer.ascend.ir.objects import Cell, Held
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.declarations import Function
from kernlint.analyzer.cpp.types import Type
from kernlint.analyzer.symbolic.scalars import ScalarType
from kernlint.analyzer.symbolic.values import Value


class FilledList(NamedTuple):
    """One evaluation of a list in braces or parentheses."""

    node: syntax.Braces
    type: Type
    """Unknown for a list that is passed or assigned."""
    items: list[Held]
    names: dict[str, Cell | Type]
    """The local names there."""


class FilledField(NamedTuple):
    """An assignment to a member of a structure that the project does not define."""

    node: syntax.Assign
    structure: Type
    name: str
    value: Value


class Sightings:
    """Over all of a file's traces, headers included. A call that is answered from a summary adds nothing."""

    def __init__(self) -> None:
        self.lists: list[FilledList] = []
        self.assigned_lists: dict[syntax.Braces, Type] = {}
        """The type of the variable, for each list that is assigned to the parameters of a copy."""
        self.fields: list[FilledField] = []
        self.float_casts: list[tuple[syntax.Expr, Value, ScalarType]] = []
        """Each written cast from or to a floating-point type, with its operand."""
        self.cut_constants: dict[syntax.Node, Value] = {}
        """For a variable or an assignment, the constant that it changes by storing it."""
        self.unmarked_calls: dict[syntax.Node, Function] = {}
        """Calls of functions that have none of the known specifiers of device code."""
        self.recursive_calls: dict[syntax.Node, Function] = {}
