"""Turns expressions into values. The different spellings of an operation all give the same kind of value."""

from __future__ import annotations

import ast
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from kernlint.analyzer.triton.api import ASSERTIONS, HINTS, INFINITY, LIBRARIES, REDUCTIONS
from kernlint.analyzer.triton.imports import Resolver, Symbol
from kernlint.analyzer.triton.ir.constants import fold
from kernlint.analyzer.triton.ir.lanes import rank
from kernlint.analyzer.triton.ir.values import (
    MAX_DEPTH,
    CallSite,
    Check,
    Condition,
    DependsOn,
    Trace,
    TritonOp,
    TritonValue,
    dtype_name,
)
from kernlint.analyzer.triton.modules import Located, Module, dotted
from kernlint.analyzer.triton.tracing.windows import with_window

OPERATORS: dict[type[ast.AST], TritonOp] = {
    ast.Add: TritonOp.ADD, ast.Sub: TritonOp.SUB, ast.Mult: TritonOp.MUL, ast.Div: TritonOp.DIV,
    ast.FloorDiv: TritonOp.FLOOR_DIV, ast.Mod: TritonOp.MOD, ast.Pow: TritonOp.POW, ast.LShift: TritonOp.SHL,
    ast.RShift: TritonOp.SHR, ast.BitAnd: TritonOp.AND, ast.BitOr: TritonOp.OR, ast.BitXor: TritonOp.XOR,
    ast.MatMult: TritonOp.MATMUL, ast.And: TritonOp.AND, ast.Or: TritonOp.OR, ast.Lt: TritonOp.LT, ast.LtE: TritonOp.LE,
    ast.Gt: TritonOp.GT, ast.GtE: TritonOp.GE, ast.Eq: TritonOp.EQ, ast.NotEq: TritonOp.NE, ast.Is: TritonOp.IS,
    ast.IsNot: TritonOp.IS_NOT, ast.In: TritonOp.IN, ast.NotIn: TritonOp.NOT_IN, ast.USub: TritonOp.NEG,
    ast.UAdd: TritonOp.POS, ast.Not: TritonOp.NOT, ast.Invert: TritonOp.INVERT,
}  # fmt: skip

_SITES = REDUCTIONS | {"load", "store", "dsa.copy"}
_NEVER_EQUAL = frozenset({TritonOp.OPAQUE, TritonOp.LOAD, TritonOp.CARRIED})
_TYPE_TAGS: dict[type, tuple[str, ...]] = {float: ("float",), bool: ("bool",)}
"""0, 0.0 and False are equal in Python, but must get different keys."""
_RESHAPES = frozenset({"expand_dims", "trans", "broadcast_to"})
_SIMPLIFIED = HINTS | ASSERTIONS | _RESHAPES | {"constexpr", "float", "size", "program_id", "arange", "to", "cast"}
_BY_DESCRIPTOR = {"load_tensor_descriptor": "load", "store_tensor_descriptor": "store"}
_BUILTINS = {"min": "minimum", "max": "maximum"} | {
    name: name for name in ("abs", "float", "int", "len", "range", "pow", "tuple", "list")
}


class Evaluator:
    def __init__(self, resolver: Resolver, module: Module, *, on_device: bool) -> None:
        self.resolver = resolver
        self.module = module
        self.on_device = on_device
        self.trace = Trace(resolver)
        self.scope: dict[str, TritonValue] = {}
        self.conditions: tuple[Condition, ...] = ()
        self.checks: tuple[Check, ...] = ()
        self.loop_depth = 0
        self._globals: dict[tuple[Module, str], TritonValue] = {}

    def make(
        self,
        op: TritonOp,
        node: Located,
        args: tuple[TritonValue, ...] = (),
        data: Any = None,
        origin: int = 0,
        keywords: tuple[str, ...] = (),
    ) -> TritonValue:
        """A lint spends most of its time here, so the case of two arguments is written out."""
        trace = self.trace
        identity: tuple[Any, ...]
        if len(args) == 2:
            left, right = args
            origin |= left.origin | right.origin
            depth = left.depth if left.depth > right.depth else right.depth
            identity = (op, data, keywords, left.key, right.key)
        else:
            depth, identity = 0, (op, data, keywords)
            for argument in args:
                origin |= argument.origin
                identity += (argument.key,)
                if argument.depth > depth:
                    depth = argument.depth
        if depth >= MAX_DEPTH:
            op, depth, origin = TritonOp.OPAQUE, 0, origin | DependsOn.UNKNOWN
        value = TritonValue()
        value.op = op
        value.args = args
        value.data = data
        value.keywords = keywords
        value.depth = depth + 1
        value.origin = origin
        value.name = ""
        value.node = node
        value.module = self.module
        value.trace = trace
        fresh = len(trace.by_key)
        value.key = key = fresh if op in _NEVER_EQUAL else trace.keys.setdefault(identity, fresh)
        if key == fresh:
            trace.by_key.append(value)
        trace.values.append(value)
        return value

    def constant(self, node: Located, data: Any) -> TritonValue:
        return self.make(TritonOp.CONST, node, (), data, 0, _TYPE_TAGS.get(type(data), ()))

    def opaque(self, node: Located, *args: TritonValue) -> TritonValue:
        return self.make(TritonOp.OPAQUE, node, args, None, DependsOn.UNKNOWN)

    def binary(self, op: TritonOp, node: Located, left: TritonValue, right: TritonValue) -> TritonValue:
        if left.op is TritonOp.CONST is right.op and (result := fold(op, left.number, right.number)) is not None:
            return self.constant(node, result)
        return self.make(op, node, (left, right))

    def choice(self, node: Located, test: TritonValue, first: TritonValue, second: TritonValue) -> TritonValue:
        return first if first is second else self.make(TritonOp.CHOICE, node, (test, first, second))

    def item(self, node: Located, container: TritonValue, index: TritonValue) -> TritonValue:
        if container.op is TritonOp.TUPLE and isinstance(index.number, int):
            if -len(container.args) <= index.number < len(container.args):
                return container.args[index.number]
        elif container.op is TritonOp.CHOICE and container.args[1].op is TritonOp.TUPLE:
            test, first, second = container.args
            return self.choice(node, test, self.item(node, first, index), self.item(node, second, index))
        return self.make(TritonOp.ITEM, node, (container, index))

    def evaluate(self, node: ast.expr) -> TritonValue:
        if type(node) is ast.Name:
            return self.scope.get(node.id) or self._global(node, node.id)
        handler = _HANDLERS.get(type(node))
        if handler:
            return handler(self, node)
        parts = list(ast.walk(node))
        names = (inner.id for inner in parts if isinstance(inner, ast.Name))
        value = self.opaque(node, *(self.scope[name] for name in names if name in self.scope))
        for assignment in (each for each in parts if isinstance(each, ast.NamedExpr)):
            self.scope[assignment.target.id] = self.opaque(assignment.target, value)
        return value

    def inline(self, call: TritonValue, symbol: Symbol) -> TritonValue | None:
        """The result of calling a jit function, if it can be followed."""
        raise NotImplementedError

    def local_function(self, node: ast.Lambda | ast.FunctionDef) -> TritonValue:
        raise NotImplementedError

    def method_called(self, method: ast.Attribute) -> None:
        raise NotImplementedError

    def _global(self, node: Located, name: str) -> TritonValue:
        key = (self.module, name)
        if key in self._globals:
            return self._globals[key]
        symbol = self.resolver.symbol(self.module, name, follow=self.on_device)
        value = self._globals[key] = self.make(TritonOp.GLOBAL, node, (), symbol.name)
        if symbol.name in INFINITY:
            value = self.constant(node, float("inf"))
        elif symbol.module and isinstance(symbol.node, ast.expr):
            outer = self.module, self.scope
            self.module, self.scope = symbol.module, {}
            value = self.evaluate(symbol.node)
            self.module, self.scope = outer
        value.name = name
        self._globals[key] = value
        return value

    def _literal(self, node: ast.Constant) -> TritonValue:
        return self.make(TritonOp.CONST, node, (), node.value, 0, _TYPE_TAGS.get(type(node.value), ()))

    def _binary(self, node: ast.BinOp) -> TritonValue:
        return self.binary(OPERATORS[type(node.op)], node, self.evaluate(node.left), self.evaluate(node.right))

    def _boolean(self, node: ast.BoolOp) -> TritonValue:
        result = self.evaluate(node.values[0])
        for operand in node.values[1:]:
            result = self.binary(OPERATORS[type(node.op)], node, result, self.evaluate(operand))
        return result

    def _compare(self, node: ast.Compare) -> TritonValue:
        sides = [self.evaluate(side) for side in (node.left, *node.comparators)]
        result = self.binary(OPERATORS[type(node.ops[0])], node, sides[0], sides[1])
        for op, left, right in zip(node.ops[1:], sides[1:], sides[2:], strict=False):
            result = self.binary(TritonOp.AND, node, result, self.binary(OPERATORS[type(op)], node, left, right))
        return result

    def _unary(self, node: ast.UnaryOp) -> TritonValue:
        op, operand = OPERATORS[type(node.op)], self.evaluate(node.operand)
        if operand.number is not None and op in (TritonOp.NEG, TritonOp.NOT):
            return self.constant(node, -operand.number if op == TritonOp.NEG else not operand.number)
        return operand if op == TritonOp.POS else self.make(op, node, (operand,))

    def _conditional(self, node: ast.IfExp) -> TritonValue:
        test, outer = self.evaluate(node.test), self.conditions
        if test.op is TritonOp.CONST and self.on_device:
            return self.evaluate(node.body if test.data else node.orelse)
        self.trace.tests.append(test)
        self.conditions = (*outer, (test, True))
        first = self.evaluate(node.body)
        self.conditions = (*outer, (test, False))
        second = self.evaluate(node.orelse)
        self.conditions = outer
        return self.choice(node, test, first, second)

    def _sequence(self, node: ast.Tuple | ast.List) -> TritonValue:
        items = tuple([self.evaluate(item) for item in node.elts])
        if any(type(item) is ast.Starred for item in node.elts):
            return self.opaque(node, *items)
        return self.make(TritonOp.TUPLE, node, items)

    def _dictionary(self, node: ast.Dict) -> TritonValue:
        names = tuple(str(key.value) if isinstance(key, ast.Constant) else "**" for key in node.keys)
        return self.make(TritonOp.CALL, node, tuple(map(self.evaluate, node.values)), "dict", keywords=names)

    def _attribute(self, node: ast.Attribute) -> TritonValue:
        name = dotted(node)
        if name and name.partition(".")[0] not in self.scope:
            return self._global(node, name)
        owner = self.evaluate(node.value)
        if node.attr == "T" and self.on_device:
            return self.make(TritonOp.VIEW, node, (owner,), ((1, 0), 2))
        return self.make(TritonOp.ATTRIBUTE, node, (owner,), node.attr)

    def _subscript(self, node: ast.Subscript) -> TritonValue:
        container = self.evaluate(node.value)
        if self.on_device and container.op is not TritonOp.TUPLE:
            parts = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
            if all(type(part) is ast.Slice or (type(part) is ast.Constant and part.value is None) for part in parts):
                return self._view(node, container, [type(part) is ast.Slice for part in parts])
        return self.item(node, container, self.evaluate(node.slice))

    def _view(self, node: ast.expr, value: TritonValue, kept: list[bool]) -> TritonValue:
        # The axes that a subscript does not name stay at the end.
        if value.op is not TritonOp.LANES or not any(kept):
            kept = kept + [True] * ((rank(value) or 0) - sum(kept))
        places = tuple(place for place, keep in enumerate(reversed(kept)) if keep)
        return self.make(TritonOp.VIEW, node, (value,), (places, len(kept)))

    def _call(self, node: ast.Call) -> TritonValue:
        function, symbol = node.func, None
        name = dotted(function)
        args: list[TritonValue] = []
        if name and name.partition(".")[0] not in self.scope:
            symbol = self.resolver.symbol(self.module, name, follow=self.on_device and name not in _BUILTINS)
            op, callee = _classify(symbol.name, symbol.node is not None)
        elif isinstance(function, ast.Attribute):
            op, callee = TritonOp.CALL, function.attr
            args.append(self.evaluate(function.value))
            self.method_called(function)
        else:
            op, callee = TritonOp.EXTERN, "()"
            args.append(self.evaluate(function))
        args += map(self.evaluate, node.args)
        keywords: tuple[str, ...] = ()
        if node.keywords:
            args += [self.evaluate(keyword.value) for keyword in node.keywords]
            keywords = tuple([keyword.arg or "**" for keyword in node.keywords])
        if callee == "reduce" and op == TritonOp.CALL and self.on_device:
            callee = self._reduction_named(node, args) or callee
        origin = DependsOn.UNKNOWN if op == TritonOp.EXTERN else 0
        if op == TritonOp.CALL and self.on_device and (callee in ("load", "store") or callee.startswith("atomic_")):
            args, keywords = with_window(self, node, args, keywords)
            if callee != "store":
                op, origin = TritonOp.LOAD if callee == "load" else op, DependsOn.MEMORY
        call = self.make(op, node, tuple(args), callee, origin, keywords)
        if call.op is TritonOp.OPAQUE:
            return call
        if op == TritonOp.EXTERN and symbol and self.on_device and (result := self.inline(call, symbol)):
            return result
        if op == TritonOp.CALL and callee in _SIMPLIFIED and args and (simple := self._simplify(call, node)):
            if simple is not args[0]:
                call.discard()
            return simple
        self.trace.calls.append(call)
        if callee == "()" or (self.on_device and op != TritonOp.EXTERN and (origin or callee in _SITES)):
            self.trace.sites.append(
                CallSite(call, self.conditions, self.scope.copy(), self.loop_depth > 0, self.checks)
            )
        return call

    def _reduction_named(self, node: ast.Call, args: list[TritonValue]) -> str | None:
        """`prod` for a `reduce` whose function only multiplies its two parameters, and so on."""
        names = [dotted(argument) for argument in (*node.args, *(keyword.value for keyword in node.keywords))]
        for name in filter(None, names[1:]):
            function = self.resolver.symbol(self.module, name).node
            result = function.body[0] if isinstance(function, ast.FunctionDef) and len(function.body) == 1 else None
            if (
                isinstance(result, ast.Return)
                and isinstance(result.value, ast.BinOp)
                and args[0].op is not TritonOp.TUPLE
            ):
                sides = (result.value.left, result.value.right)
                if all(isinstance(side, ast.Name) for side in sides):
                    return {TritonOp.MUL: "prod", TritonOp.ADD: "sum"}.get(OPERATORS[type(result.value.op)])
        return None

    def _simplify(self, call: TritonValue, node: ast.Call) -> TritonValue | None:
        """The canonical form of a call, if it has one."""
        callee, first = call.data, call.args[0]
        if callee == "constexpr":
            return first
        if callee == "float" and first.op is TritonOp.CONST:
            try:
                return self.constant(node, float(first.data))
            except (TypeError, ValueError, OverflowError):
                return None
        if not self.on_device:
            if callee == "size" and len(call.args) <= 2:
                shape = self.make(TritonOp.ATTRIBUTE, node, (first,), "shape")
                return self.item(node, shape, call.args[1]) if len(call.args) == 2 else shape
            return None
        if callee == "program_id":
            return self.make(TritonOp.PROGRAM, node, (), first.number, DependsOn.PROGRAM)
        if callee == "arange" and (start := call.argument(0, "start")) and (end := call.argument(1, "end")):
            return self.make(TritonOp.LANES, node, (start, end), None, DependsOn.LANES)
        if callee in ("to", "cast") and (dtype := call.argument(1, "dtype")) and "bitcast" not in call.keywords:
            return self.make(TritonOp.CAST, node, (first, dtype), dtype_name(dtype))
        if callee in ASSERTIONS:
            self.trace.assertions.append(first)
        return first if callee in HINTS else self._reshaped(call, node)

    def _reshaped(self, call: TritonValue, node: ast.Call) -> TritonValue | None:
        callee, first = call.data, call.args[0]
        if callee not in _RESHAPES or (axes := rank(first)) is None:
            return None
        if callee == "trans":
            return self.make(TritonOp.VIEW, node, (first,), ((1, 0), 2)) if axes == 2 and len(call.args) == 1 else None
        second = call.argument(1, "axis", "shape")
        if second and callee == "expand_dims" and isinstance(second.number, int):
            return self._view(node, first, [axis != second.number % (axes + 1) for axis in range(axes + 1)])
        if second and second.op is TritonOp.TUPLE and callee == "broadcast_to":
            return self.make(TritonOp.VIEW, node, (first,), (tuple(range(axes)), len(second.args)))
        return None


@lru_cache(maxsize=4096)
def _classify(dotted_name: str, is_defined: bool) -> tuple[TritonOp, str]:
    prefix, _, name = dotted_name.rpartition(".")
    if dotted_name.startswith("triton.experimental.tle"):
        return (TritonOp.CALL, f"dsa.{name}") if prefix.endswith(".dsa") else (TritonOp.EXTERN, name)
    if dotted_name.startswith(LIBRARIES):
        return TritonOp.CALL, _BY_DESCRIPTOR.get(name, name)
    if not prefix and not is_defined and name in _BUILTINS:
        return TritonOp.CALL, _BUILTINS[name]
    return TritonOp.EXTERN, name


_HANDLERS: dict[type[ast.AST], Callable[[Evaluator, Any], TritonValue]] = {
    ast.Constant: Evaluator._literal,
    ast.BinOp: Evaluator._binary,
    ast.BoolOp: Evaluator._boolean,
    ast.Compare: Evaluator._compare,
    ast.UnaryOp: Evaluator._unary,
    ast.IfExp: Evaluator._conditional,
    ast.Tuple: Evaluator._sequence,
    ast.List: Evaluator._sequence,
    ast.Dict: Evaluator._dictionary,
    ast.Attribute: Evaluator._attribute,
    ast.Subscript: Evaluator._subscript,
    ast.Call: Evaluator._call,
    ast.Lambda: lambda evaluator, node: evaluator.local_function(node),
}
