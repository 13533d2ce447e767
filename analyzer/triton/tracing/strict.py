"""Traces a launcher for a proof. A lint takes a name's likely value; here it has its certain value, or none."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Iterator

from kernlint.analyzer.triton.api import ALLOCATIONS, CHANGE_A_CONTAINER
from kernlint.analyzer.triton.imports import Resolver
from kernlint.analyzer.triton.ir.values import Trace, TritonOp, TritonValue, reachable
from kernlint.analyzer.triton.modules import Located, Module, dotted, stores_in
from kernlint.analyzer.triton.tracing.statements import StatementTracer, signature

_TAKES_SIZES = ALLOCATIONS | {"view", "reshape", "prod", "len"}
_IMMUTABLE = (TritonOp.CONST, TritonOp.TUPLE, TritonOp.GLOBAL)


def trace_strictly(resolver: Resolver, module: Module, function: ast.FunctionDef) -> Trace:
    tracer = _StrictTracer(resolver, module, function)
    tracer.declare_parameters(function)
    for name in sorted(tracer.unfollowed - set(tracer.scope)):
        tracer.scope[name] = tracer.opaque(function)
    tracer.run(function.body)
    tracer.trace.returned = [value for _, value in tracer.returns]
    return tracer.trace


class _StrictTracer(StatementTracer):
    def __init__(self, resolver: Resolver, module: Module, function: ast.FunctionDef) -> None:
        super().__init__(resolver, module, on_device=False)
        self.unfollowed = set(_unfollowed_names(function))
        self._unchanged_lists = set(_unchanged_lists(function))

    def evaluate(self, node: ast.expr) -> TritonValue:
        value = super().evaluate(node)
        if isinstance(node, ast.Name):
            is_certain = node.id not in self.unfollowed
        else:
            is_mutable = isinstance(node, ast.List | ast.Dict) or value.callee in ("dict", "list")
            is_certain = not is_mutable or node in self._unchanged_lists
        return value if is_certain else self.opaque(node, value)

    def local_function(self, node: ast.Lambda | ast.FunctionDef) -> TritonValue:
        """Nothing says when it runs, or with what, so a launch inside it is no site."""
        known = len(self.trace.sites)
        function = super().local_function(node)
        del self.trace.sites[known:]
        return function

    def _other_statement(self, node: ast.stmt) -> None:
        # A context manager may swallow a failed check.
        outer = self.conditions, self.checks
        super()._other_statement(node)
        if isinstance(node, ast.With):
            self.conditions, self.checks = outer

    def _global(self, node: Located, name: str) -> TritonValue:
        value = super()._global(node, name)
        is_fixed = all(part.op in _IMMUTABLE for part in reachable([value], lambda part: part.args))
        return value if is_fixed and name.partition(".")[0] not in self.module.rebound else self.opaque(node, value)


def _unfollowed_names(function: ast.FunctionDef) -> Iterator[str]:
    """All but those that only plain assignments and `if` decide."""
    stores = list(stores_in(function))
    counts = Counter([*(name.id for name in stores), *(argument.arg for argument, _ in signature(function))])
    assigned: set[ast.Name] = set()
    for node in ast.walk(function):
        if isinstance(node, ast.Assign | ast.AugAssign | ast.AnnAssign):
            assigned.update(*map(stores_in, node.targets if isinstance(node, ast.Assign) else [node.target]))
        elif isinstance(node, ast.For | ast.While):
            yield from (name.id for name in stores_in(node))
        elif isinstance(node, ast.With | ast.Try | ast.TryStar | ast.Match):
            # These can be left half way.
            yield from (name.id for name in stores_in(node) if counts[name.id] > 1)
        elif isinstance(node, ast.Global | ast.Nonlocal):
            yield from node.names
        elif isinstance(node, ast.ExceptHandler | ast.MatchAs | ast.MatchStar) and node.name:
            yield node.name
        elif isinstance(node, ast.alias) and counts[node.asname or node.name]:
            yield node.asname or node.name
        elif isinstance(node, ast.Attribute) and node.attr in CHANGE_A_CONTAINER and isinstance(node.value, ast.Name):
            yield node.value.id
        elif isinstance(node, ast.FunctionDef | ast.Lambda) and node is not function:
            read = {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}
            yield from (name.id for name in stores if name.id in read and name.lineno > (node.end_lineno or 0))
    own = {
        name for node in ast.walk(function) if isinstance(node, ast.comprehension) for name in stores_in(node.target)
    }
    yield from (name.id for name in stores if name not in assigned and name not in own)


def _unchanged_lists(function: ast.FunctionDef) -> Iterator[ast.AST]:
    """Lists that serve only as sizes, as a grid or after `in`, directly or through one name."""
    nodes = list(ast.walk(function))
    read: set[ast.AST] = set()
    for node in nodes:
        if isinstance(node, ast.Call):
            name = (dotted(node.func) or "").rpartition(".")[2].removeprefix("new_")
            read.update([*node.args, *(each.value for each in node.keywords)] if name in _TAKES_SIZES else ())
        elif isinstance(node, ast.Subscript):
            read.add(node.slice)
        elif isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.In | ast.NotIn):
            read.add(node.comparators[0])
    yield from read
    mentions = Counter(node.id for node in nodes if isinstance(node, ast.Name) and node not in read)
    for node in nodes:
        if isinstance(node, ast.Assign) and all(isinstance(t, ast.Name) and mentions[t.id] == 1 for t in node.targets):
            yield node.value
