"""Turns a jit function into Python that means what the compiler makes of it.

Triton's own interpreter runs the source nearly as it is, so that `a and b` drops one of two masks, and a loop's index
is a Python integer that never overflows.
"""

from __future__ import annotations

import ast
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any

import triton

from kernlint.simulator.triton.interpreting.state import USER_CODE

_HELPERS = "_kernlint"
_TRITON = Path(triton.__file__).parent


def definition_line(jit: Any) -> int:
    if not hasattr(jit, "raw_src"):  # Triton 3.4 does not keep it.
        jit.raw_src = inspect.getsourcelines(jit.fn)[0]
    lines = jit.raw_src
    return int(jit.starting_line_number) + next(at for at, line in enumerate(lines) if line.lstrip().startswith("def "))


def rewritten(jit: Any, helpers: Any) -> Callable[..., Any]:
    """`helpers` has what the new code calls."""
    original = jit.fn
    path = Path(original.__code__.co_filename)
    is_own = _TRITON not in path.parents
    function = ast.increment_lineno(ast.parse(jit.src), definition_line(jit) - 1).body[0]
    assert isinstance(function, ast.FunctionDef)
    constants = {each.name for each in jit.params if each.is_constexpr}
    rewriter = _Rewriter(str(path) if is_own else "", constants)
    function.body = rewriter.block(function.body)
    if is_own:
        function.body.insert(0, _statement("enter", function, _pair(str(path), function.name)))
    arguments = function.args
    arguments.defaults, arguments.kw_defaults = [], [None] * len(arguments.kwonlyargs)
    function.returns, function.decorator_list = None, []
    for argument in ast.walk(arguments):
        if isinstance(argument, ast.arg):
            argument.annotation = None
    # Another name, so that it does not hide a global of its own name.
    function.name = f"{_HELPERS}_{function.name}"
    names = ", ".join((_HELPERS, *original.__code__.co_freevars))
    module = ast.parse(f"def make({names}):\n    return {function.name}")
    maker = module.body[0]
    assert isinstance(maker, ast.FunctionDef)
    maker.body.insert(0, function)
    made: dict[str, Any] = {}
    exec(compile(ast.fix_missing_locations(module), str(path), "exec"), original.__globals__, made)
    result: Callable[..., Any] = made["make"](helpers, *(cell.cell_contents for cell in original.__closure__ or ()))
    result.__defaults__, result.__kwdefaults__ = original.__defaults__, original.__kwdefaults__
    if is_own:
        USER_CODE[result.__code__] = path
    return result


def _call(helper: str, at: ast.AST, *arguments: ast.expr) -> ast.expr:
    callee = ast.Attribute(ast.Name(_HELPERS, ast.Load()), helper, ast.Load())
    return ast.copy_location(ast.Call(callee, list(arguments), []), at)


def _statement(helper: str, at: ast.AST, *arguments: ast.expr) -> ast.stmt:
    return ast.copy_location(ast.Expr(_call(helper, at, *arguments)), at)


def _pair(path: str, place: str | int) -> ast.expr:
    return ast.Tuple([ast.Constant(path), ast.Constant(place)], ast.Load())


def _deferred(node: ast.expr) -> ast.expr:
    return ast.copy_location(ast.Lambda(ast.arguments([], [], None, [], [], None, []), node), node)


class _Rewriter(ast.NodeTransformer):
    def __init__(self, path: str, constants: set[str]) -> None:
        self._path = path
        self._constants = constants

    def block(self, statements: list[ast.stmt]) -> list[ast.stmt]:
        result = []
        for statement in statements:
            if self._path:
                result.append(_statement("reach", statement, _pair(self._path, statement.lineno)))
            blocks = {name: getattr(statement, name) for name in ("body", "orelse") if hasattr(statement, name)}
            vars(statement).update({name: [] for name in blocks})
            changed = self.visit(statement)
            vars(changed).update({name: self.block(inner) for name, inner in blocks.items()})
            result.append(changed)
        return result

    def visit_Assign(self, node: ast.Assign) -> ast.AST:
        self.generic_visit(node)
        target = node.targets[0]
        if not (isinstance(target, ast.Name) and target.id in self._constants):
            node.value = _call("variables" if isinstance(target, ast.Tuple) else "variable", node.value, node.value)
        return node

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        if node.value is None:
            return ast.copy_location(ast.Pass(), node)
        if isinstance(node.target, ast.Name) and "constexpr" in ast.unparse(node.annotation):
            self._constants.add(node.target.id)
        return self.visit_Assign(ast.copy_location(ast.Assign([node.target], node.value), node))

    def _branch(self, node: ast.If | ast.IfExp | ast.While) -> ast.AST:
        self.generic_visit(node)
        node.test = _call("truth", node.test, node.test)
        return node

    visit_If = visit_IfExp = visit_While = _branch

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.AST:
        self.generic_visit(node)
        return _call("logical", node, ast.Constant(isinstance(node.op, ast.And)), *map(_deferred, node.values))

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        self.generic_visit(node)
        return _call("negation", node, node.operand) if isinstance(node.op, ast.Not) else node

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        if len(node.ops) > 1:
            lefts = (node.left, *node.comparators)
            pairs: list[ast.expr] = [
                ast.copy_location(ast.Compare(left, [op], [right]), node)
                for left, op, right in zip(lefts, node.ops, node.comparators, strict=False)
            ]
            return self.visit_BoolOp(ast.copy_location(ast.BoolOp(ast.And(), pairs), node))
        self.generic_visit(node)
        if isinstance(node.ops[0], ast.Is | ast.IsNot):
            node.left = _call("plain", node, node.left)
        return node

    def visit_Assert(self, node: ast.Assert) -> ast.AST:
        return _statement("check", node, self.visit(node.test), ast.Constant(ast.unparse(node.msg or node.test)))

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        self.generic_visit(node)
        return _call("value_of", node, node.value) if node.attr == "value" else node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        node.func = _call("callee", node.func, node.func)
        return node
