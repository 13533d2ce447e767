"""A trace of one instance of code whose types a build chooses."""

from __future__ import annotations

from collections.abc import Mapping

from kernlint.analyzer.ascend.tracing.calls import Tracer
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.symbols import Symbols
from kernlint.analyzer.cpp.types import Type
from kernlint.analyzer.symbolic.values import Value


class AssumingTracer(Tracer):
    """`assumed` stands in for the types that the code only names, such as `DTYPE_X`."""

    def __init__(self, symbols: Symbols) -> None:
        super().__init__(symbols)
        self.assumed: Mapping[str, Type] = {}

    def concrete(self, kind: Type) -> Type:
        known = self.assumed.get(kind.name)
        return kind if known is None else Type(known.name, (), kind.pointer, None, kind.space)

    def resolve_type(self, name: syntax.Name) -> Type:
        return self.concrete(super().resolve_type(name))

    def template_argument(self, node: syntax.Expr) -> Type | Value:
        found = super().template_argument(node)
        return self.concrete(found) if isinstance(found, Type) else found
