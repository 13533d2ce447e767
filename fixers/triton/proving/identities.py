"""Which values of a launcher are surely one object.

Equal keys only say that two are spelled alike. `jobs.pop()` gives another tensor each time, and `state.buffer` may
have been assigned in between.
"""

from __future__ import annotations

import ast
from collections.abc import Collection, Hashable

from kernlint.analyzer.triton.ir.values import Trace, TritonOp, TritonValue


class Identities:
    """`repeatable` are the calls that give the same result for the same arguments."""

    def __init__(self, repeatable: Collection[str]) -> None:
        self._repeatable = repeatable
        self._known: dict[TritonValue, int] = {}
        self._numbered: dict[Hashable, int] = {}
        self._targets: dict[Trace, set[str]] = {}

    def of(self, value: TritonValue) -> int:
        if value.op is TritonOp.GLOBAL and self.is_stored(value.data.rpartition(".")[2], value):
            # All mentions of a global are one value.
            return self._numbered.setdefault(object(), len(self._numbered))
        if value not in self._known:
            parts = value if self._may_differ(value) else (value.trace, value.key, *map(self.of, value.args))
            self._known[value] = self._numbered.setdefault(parts, len(self._numbered))
        return self._known[value]

    def is_stored(self, name: str, beside: TritonValue) -> bool:
        """Whether the function that holds a value assigns to an attribute of that name, or to an item of one."""
        if beside.trace not in self._targets:
            [function] = beside.module.functions_at([beside.span.start])
            nodes = ast.walk(function or beside.module.tree)
            stores = (each for each in nodes if isinstance(getattr(each, "ctx", None), ast.Store | ast.Del))
            self._targets[beside.trace] = {_last_name(each) for each in stores if not isinstance(each, ast.Name)}
        return name in self._targets[beside.trace]

    def _may_differ(self, value: TritonValue) -> bool:
        if value.op is TritonOp.ATTRIBUTE:
            return value.data != "shape" and self.is_stored(value.data, value)
        if value.op is TritonOp.ITEM:
            return self.is_stored(f"{value.args[0].name}[]", value)
        return value.op is TritonOp.OPAQUE or (bool(value.callee) and value.callee not in self._repeatable)


def _last_name(target: ast.AST) -> str:
    """`b` for `a.b` and `a.b[0]`, and `a[]` for `a[0]`."""
    if isinstance(target, ast.Subscript):
        return f"{target.value.id}[]" if isinstance(target.value, ast.Name) else _last_name(target.value)
    return target.attr if isinstance(target, ast.Attribute) else ""
