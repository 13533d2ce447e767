"""The options of `@triton.jit` and of a tuner."""

from __future__ import annotations

import ast
from dataclasses import dataclass

from kernlint.analyzer.source import Span
from kernlint.analyzer.triton.ir.values import TritonOp, TritonValue


@dataclass(frozen=True)
class ListedParameter:
    """One item of an option that lists parameters, by name or by index."""

    name: str | None
    """None for an index that is out of range."""
    value: TritonValue

    @property
    def span(self) -> Span:
        return self.value.span


@dataclass(frozen=True, eq=False)
class Decorator:
    span: Span
    node: ast.expr
    value: TritonValue
    parameter_names: list[str]

    def option(self, name: str, position: int | None = None) -> TritonValue | None:
        return self.value.argument(position, name) if isinstance(self.node, ast.Call) else None

    def entries(self, name: str, position: int | None = None) -> list[ListedParameter] | None:
        """The parameters that an option lists, by name or index; None if that is only known at run time."""
        option = self.option(name, position)
        if option is None:
            return None if "**" in self.value.keywords else []
        if option.op is not TritonOp.TUPLE or any(item.op is not TritonOp.CONST for item in option.args):
            return None
        by_index = dict(enumerate(self.parameter_names))
        return [
            ListedParameter(item.data if isinstance(item.data, str) else by_index.get(item.data), item)
            for item in option.args
        ]

    def names(self, name: str, position: int | None = None) -> set[str] | None:
        entries = self.entries(name, position)
        return None if entries is None else {entry.name for entry in entries if entry.name}
