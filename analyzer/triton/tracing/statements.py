"""Walks a function's statements once, tracking which definition of each name reaches each use."""

from __future__ import annotations

import ast

from kernlint.analyzer.triton.api import CHANGE_A_CONTAINER
from kernlint.analyzer.triton.imports import Resolver, Symbol
from kernlint.analyzer.triton.ir.values import Check, Condition, DependsOn, Trace, TritonOp, TritonValue, alternatives
from kernlint.analyzer.triton.modules import Module, blocks_of, dotted, statements_in
from kernlint.analyzer.triton.tracing.expressions import OPERATORS, Evaluator

_MAX_CALL_DEPTH = 4
_MAX_INLINED_VALUES = 6000
"""Per function, so that time stays linear in the size of a file."""
_RANGES = frozenset({"range", "static_range"})
_MAX_CONDITIONS = 24


def trace_function(resolver: Resolver, module: Module, function: ast.FunctionDef | None, *, on_device: bool) -> Trace:
    """The trace of a function, or of a module's own statements."""
    tracer = StatementTracer(resolver, module, on_device=on_device)
    if function is None:
        tracer.run([node for node in module.tree.body if not isinstance(node, ast.FunctionDef)])
        return tracer.trace
    tracer.declare_parameters(function)
    tracer.run(function.body)
    tracer.trace.returned = [value for _, value in tracer.returns]
    return tracer.trace


def trace_result(resolver: Resolver, module: Module, function: ast.FunctionDef) -> TritonValue:
    """What a host function returns, in terms of its parameters."""
    tracer = StatementTracer(resolver, module, on_device=False)
    tracer.declare_parameters(function)
    return tracer.result_of(function)


def trace_expression(resolver: Resolver, module: Module, node: ast.expr) -> TritonValue:
    """The value of an expression at module level, such as a decorator."""
    return StatementTracer(resolver, module, on_device=False).evaluate(node)


def signature(function: ast.FunctionDef | ast.Lambda) -> list[tuple[ast.arg, ast.expr | None]]:
    """Each named parameter with its default."""
    spec = function.args
    positional = [*spec.posonlyargs, *spec.args]
    defaults = [*[None] * (len(positional) - len(spec.defaults)), *spec.defaults, *spec.kw_defaults]
    return list(zip([*positional, *spec.kwonlyargs], defaults, strict=True))


def bind_arguments(names: list[str], call: TritonValue, skip: int = 0) -> dict[str, TritonValue]:
    """A call's arguments by parameter name; the first `skip` values are not arguments."""
    assert isinstance(call.node, ast.Call)
    positional = call.positional[skip:]
    starred = [at for at, node in enumerate(call.node.args) if isinstance(node, ast.Starred)]
    bound = dict(zip(names, positional[: starred[0]] if starred else positional, strict=False))
    for name, value in zip(call.keywords, call.args[len(call.positional) :], strict=True):
        if name != "**":
            bound[name] = value
        elif value.callee == "dict":
            bound.update(zip(value.keywords, value.args[len(value.positional) :], strict=True))
    return bound


def is_constexpr(resolver: Resolver, module: Module, annotation: ast.expr | None) -> bool:
    if annotation is None:
        return False
    if isinstance(annotation, ast.Constant):
        return "constexpr" in str(annotation.value)
    name = dotted(annotation.value if isinstance(annotation, ast.Subscript) else annotation)
    return name is not None and resolver.symbol(module, name, follow=False).name.endswith("constexpr")


class StatementTracer(Evaluator):
    def __init__(self, resolver: Resolver, module: Module, *, on_device: bool) -> None:
        super().__init__(resolver, module, on_device=on_device)
        self.returns: list[tuple[tuple[Condition, ...], TritonValue]] = []
        self._stack: list[ast.FunctionDef] = []
        self._inlined_values = 0

    def bind(self, name: str, value: TritonValue) -> None:
        self.scope[name] = value
        if not value.name:
            value.name = name

    def declare_parameters(self, function: ast.FunctionDef) -> None:
        for argument, _ in signature(function):
            origin = 0 if is_constexpr(self.resolver, self.module, argument.annotation) else DependsOn.ARGUMENT
            self.bind(argument.arg, self.make(TritonOp.PARAM, argument, (), argument.arg, origin))
        self.trace.parameters = self.scope.copy()

    def run(self, block: list[ast.stmt]) -> bool:
        """Whether control can reach the end of the block."""
        for node in block:
            if isinstance(node, ast.Assign):
                value = self.evaluate(node.value)
                for target in node.targets:
                    self._assign(target, value)
            elif isinstance(node, ast.Expr):
                value = self.evaluate(node.value)
                if value.op is TritonOp.CALL and value.data in ("_check", "_assert") and value.args:
                    self._check(value.args[0])
            elif isinstance(node, ast.If):
                if not self._branch(node):
                    return False
            elif isinstance(node, ast.Return):
                self.returns.append((self.conditions, self.evaluate(node.value) if node.value else self.opaque(node)))
                self._check(None)
                return False
            elif isinstance(node, ast.Raise | ast.Continue | ast.Break):
                self._check(None)
                return False
            else:
                self._other_statement(node)
        return True

    def _check(self, asserted: TritonValue | None, length: int | None = None) -> None:
        # A longer list of conditions has lost its first ones.
        if not self.on_device and len(self.conditions) <= _MAX_CONDITIONS:
            self.checks = (*self.checks, Check(self.conditions, asserted, length))

    def _other_statement(self, node: ast.stmt) -> None:
        if isinstance(node, ast.AugAssign):
            left, right = self.evaluate(node.target), self.evaluate(node.value)
            self._assign(node.target, self.binary(OPERATORS[type(node.op)], node, left, right))
        elif isinstance(node, ast.AnnAssign) and node.value:
            value = self.evaluate(node.value)
            if is_constexpr(self.resolver, self.module, node.annotation):
                self.trace.constants.append(value)
            self._assign(node.target, value)
        elif isinstance(node, ast.For | ast.While):
            self._loop(node)
        elif isinstance(node, ast.Assert):
            self.trace.assertions.append(self.evaluate(node.test))
            self._check(self.trace.assertions[-1])
        elif isinstance(node, ast.Try):
            self._any_one_of(node, [node.body + node.orelse, *(handler.body for handler in node.handlers)])
            self.run(node.finalbody)
        elif isinstance(node, ast.Match):
            self._any_one_of(node, [*blocks_of(node), []])
        elif isinstance(node, ast.FunctionDef):
            if not self.resolver.jit_decorator(self.module, node):
                self.bind(node.name, self.local_function(node))
        elif isinstance(node, ast.Global):
            # A branch that does not assign the name leaves it with the module's value.
            self.scope.update({name: self._global(node, name) for name in node.names})
        else:
            for item in node.items if isinstance(node, ast.With) else ():
                if item.optional_vars:
                    self._assign(item.optional_vars, self.opaque(item.optional_vars))
            for block in blocks_of(node):
                self.run(block)

    def _assign(self, target: ast.expr, value: TritonValue) -> None:
        if isinstance(target, ast.Name):
            self.bind(target.id, value)
        elif isinstance(target, ast.Tuple | ast.List):
            shift = 0
            if value.op is TritonOp.ATTRIBUTE and not any(isinstance(part, ast.Starred) for part in target.elts):
                self._check(value, len(target.elts))
            for index, part in enumerate(target.elts):
                if isinstance(part, ast.Starred):
                    self._assign(part.value, self.opaque(part, value))
                    shift = len(target.elts)
                else:
                    self._assign(part, self.item(part, value, self.constant(part, index - shift)))
        elif isinstance(target, ast.Subscript):
            self._change(target.value, target, value)

    def _change(self, container: ast.expr, node: ast.expr, *values: TritonValue) -> None:
        """Forgets the items of a list or dictionary that is changed in place."""
        if not isinstance(container, ast.Name) or (old := self.scope.get(container.id)) is None:
            return
        if any(each.op is TritonOp.TUPLE or each.callee in ("list", "dict") for each in alternatives(old)) or (
            values and old.callee == "zeros"
        ):
            self.bind(container.id, self.opaque(node, old, *values))

    def method_called(self, method: ast.Attribute) -> None:
        if method.attr in CHANGE_A_CONTAINER and not self.on_device:
            self._change(method.value, method)

    def _branch(self, node: ast.If) -> bool:
        test = self.evaluate(node.test)
        if test.op is TritonOp.CONST and self._stack:
            return self.run(node.body if test.data else node.orelse)
        self.trace.tests.append(test)
        before, outer = self.scope, self.conditions
        arms = []
        for block, holds in ((node.body, True), (node.orelse, False)):
            self.scope, self.conditions = before.copy(), (*outer[-_MAX_CONDITIONS:], (test, holds))
            if self.run(block):
                arms.append((self.scope, self.conditions))
        if len(arms) < 2:
            self.scope, self.conditions = arms[0] if arms else (before, outer)
            return bool(arms)
        self.conditions = outer
        self._merge(node, test, arms[0][0])
        return True

    def _merge(self, node: ast.stmt, test: TritonValue, if_true: dict[str, TritonValue]) -> None:
        for name, value in if_true.items():
            other = self.scope.setdefault(name, value)
            if other is not value:
                self.bind(name, self.choice(node, test, value, other))

    def _any_one_of(self, node: ast.stmt, blocks: list[list[ast.stmt]]) -> None:
        """Blocks of which it is not known which one runs, so that what they test holds only inside them."""
        before, outer = self.scope, (self.conditions, self.checks)
        scopes = []
        for block in blocks:
            self.scope = before.copy()
            if self.run(block):
                scopes.append(self.scope)
            self.conditions, self.checks = outer
        self.scope = scopes.pop() if scopes else before
        for scope in scopes:
            self._merge(node, self.opaque(node), scope)

    def _loop(self, node: ast.For | ast.While) -> None:
        trip = self._trip(node)
        carried = {}
        for name in _assigned_names(node.body):
            if name in self.scope:
                carried[name] = self.make(TritonOp.CARRIED, node, (self.scope[name], trip), None, DependsOn.LOOP)
                self.bind(name, carried[name])
        outer, checks, first = self.conditions, self.checks, len(self.trace.values)
        if isinstance(node, ast.While):
            self.trace.loop_tests.append(self.evaluate(node.test))
            self.conditions = (*outer, (self.trace.loop_tests[-1], True))
        else:
            self._assign(
                node.target, self.make(TritonOp.COUNTER, node.target, (trip,)) if trip.op is TritonOp.TRIP else trip
            )
        self.loop_depth += 1
        self.run(node.body)
        self.loop_depth -= 1
        self.conditions, self.checks = outer, checks
        self.trace.loop_bodies.append(slice(first, len(self.trace.values)))
        for name, value in carried.items():
            self.trace.updates[value] = self.scope[name]
            self.bind(name, self.make(TritonOp.RESULT, node, (value, self.scope[name])))
        self.run(node.orelse)

    def _trip(self, node: ast.For | ast.While) -> TritonValue:
        """Loops over equal ranges share a trip, so an index in one pass equals that index in the next."""
        if isinstance(node, ast.While):
            return self.make(TritonOp.OPAQUE, node, (), None, DependsOn.LOOP)
        source = self.evaluate(node.iter)
        bounds = source.positional
        if source.callee not in _RANGES or not 1 <= len(bounds) <= 3:
            return self.make(TritonOp.OPAQUE, node, (source,), None, DependsOn.LOOP | DependsOn.UNKNOWN)
        start, end = bounds[:2] if len(bounds) > 1 else (self.constant(node, 0), bounds[0])
        step = source.argument(2, "step") or self.constant(node, 1)
        return self.make(TritonOp.TRIP, node.iter, (start, end, step), self.loop_depth, DependsOn.LOOP)

    def inline(self, call: TritonValue, symbol: Symbol) -> TritonValue | None:
        function, module = symbol.node, symbol.module
        if not (module and isinstance(function, ast.FunctionDef) and self.resolver.jit_decorator(module, function)):
            return None
        spent = self._inlined_values > _MAX_INLINED_VALUES
        if spent or function in self._stack or len(self._stack) >= _MAX_CALL_DEPTH:
            return None
        parameters = signature(function)
        passed = bind_arguments([argument.arg for argument, _ in parameters], call)
        self.trace.helpers[function] = module
        call.discard()
        outer, start, counted = (self.module, self.scope), len(self.trace.values), self._inlined_values
        self.module, self.scope = module, {}
        for argument, default in parameters:
            value = passed.get(argument.arg) or (self.evaluate(default) if default else self.opaque(argument))
            self.scope[argument.arg] = value
            if is_constexpr(self.resolver, module, argument.annotation):
                self.trace.constants.append(value)
        self._stack.append(function)
        result = self.result_of(function)
        self._stack.pop()
        self.module, self.scope = outer
        self._inlined_values = counted + len(self.trace.values) - start
        return result

    def local_function(self, node: ast.Lambda | ast.FunctionDef) -> TritonValue:
        outer, self.scope = self.scope, self.scope.copy()
        for argument, default in signature(node):
            self.bind(argument.arg, self.evaluate(default) if default else self.opaque(argument))
        result = self.evaluate(node.body) if isinstance(node, ast.Lambda) else self.result_of(node)
        self.scope = outer
        return self.make(TritonOp.FUNCTION, node, (result,))

    def result_of(self, function: ast.FunctionDef) -> TritonValue:
        outer = self.returns, self.conditions, self.checks
        self.returns = []
        self.run(function.body)
        result = self.returns.pop()[1] if self.returns else self.opaque(function)
        for conditions, value in reversed(self.returns):
            test, holds = conditions[-1] if conditions else (self.opaque(function), True)
            result = self.choice(function, test, *((value, result) if holds else (result, value)))
        self.returns, self.conditions, self.checks = outer
        return result


def _assigned_names(block: list[ast.stmt]) -> dict[str, None]:
    targets: list[ast.expr] = []
    for node in statements_in(block):
        if isinstance(node, ast.Assign):
            targets += node.targets
        elif isinstance(node, ast.AugAssign | ast.AnnAssign):
            targets.append(node.target)
    names: dict[str, None] = {}
    for target in targets:
        if isinstance(target, ast.Name):
            names[target.id] = None
        elif isinstance(target, ast.Tuple | ast.List):
            targets += target.elts
    return names
