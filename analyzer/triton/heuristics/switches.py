"""Which kernels are launched only from branches that a module's constant turns off."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Iterator

from kernlint.analyzer.symbolic.facts import Guessed
from kernlint.analyzer.triton.every_launch import StrictHost
from kernlint.analyzer.triton.model import JitFunction, TritonFile
from kernlint.analyzer.triton.modules import Module
from kernlint.analyzer.triton.tracing.statements import signature

_Known = dict[str, ast.Constant]


class Switches:
    """It is a guess, since code outside the project may call a launcher, or set the constant."""

    def __init__(self, file: TritonFile) -> None:
        self._file = file
        self._bindings: dict[ast.AST, Counter[str]] = {}
        self._calls: dict[ast.FunctionDef, list[_Known]] = {}
        self._literals: set[ast.Constant] = set()
        """Arguments and defaults that are written in place. They choose among a launcher's uses, and are no switch."""
        self._host = StrictHost(file.resolver, file.module)

    def turn_off(self, kernel: JitFunction) -> Guessed[bool]:
        calls = [launch.site.call for launch in kernel.launches]
        is_off = bool(calls) and all(self._is_skipped(call.module, call.node) for call in calls)
        if is_off:
            mentions = self._host.mentions(kernel.name)
            is_off = all(self._is_skipped(module, node) for module, nodes in mentions for node in nodes)
        return Guessed(is_off, f"nothing else launches `{kernel.name}`")

    def _is_skipped(self, module: Module, place: ast.AST) -> bool:
        function = next((each for each in module.outer_functions if _holds(each, place)), None)
        if function is None:
            return False
        for test, needed in _tests_around(function, place):
            names = {each.id for each in ast.walk(test) if isinstance(each, ast.Name)}
            known = {name: found for name in names if (found := self._constant(module, name))}
            if _truth(test, known) is (not needed):
                return True
            kept = {name for name in names if self._bound(function)[name] == 1} & _parameters(function).keys()
            if kept and module is self._file.module:
                calls = [{name: each[name] for name in kept & each.keys()} for each in self._passed_to(function)]
                is_switch = any(value not in self._literals for each in calls for value in each.values())
                if is_switch and all(_truth(test, known | each) is (not needed) for each in calls):
                    return True
        return False

    def _passed_to(self, function: ast.FunctionDef) -> list[_Known]:
        """For each use of a launcher, the arguments that are constants."""
        if function not in self._calls:
            found = self._calls[function] = [{}] if function.decorator_list else []
            for module, nodes in self._host.mentions(function.name):
                calls = {each.func: each for each in ast.walk(module.tree) if isinstance(each, ast.Call)}
                found += (self._arguments(module, function, calls[node]) if node in calls else {} for node in nodes)
        return self._calls[function]

    def _arguments(self, module: Module, function: ast.FunctionDef, call: ast.Call) -> _Known:
        if any(isinstance(each, ast.Starred) for each in call.args) or not all(each.arg for each in call.keywords):
            return {}
        defaults = _parameters(function)
        given = dict(zip(defaults, call.args, strict=False)) | {each.arg or "": each.value for each in call.keywords}
        found: _Known = {}
        for name, node in (defaults | given).items():
            if isinstance(node, ast.Constant):
                self._literals.add(found.setdefault(name, node))
            elif name in given and isinstance(node, ast.Name) and (constant := self._constant(module, node.id)):
                found[name] = constant
        return found

    def _constant(self, module: Module, name: str) -> ast.Constant | None:
        """The literal that a name has everywhere in a module."""
        origin, owner, node = self._file.resolver.symbol(module, name)
        if owner is None or not isinstance(node, ast.Constant) or origin != name:
            return None
        is_set_once = self._bound(owner.tree)[name] == 1 and (owner is module or not self._bound(module.tree)[name])
        return node if is_set_once else None

    def _bound(self, scope: ast.AST) -> Counter[str]:
        if scope not in self._bindings:
            self._bindings[scope] = Counter(
                node.arg if isinstance(node, ast.arg) else node.id
                for node in ast.walk(scope)
                if isinstance(node, ast.arg) or (isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store))
            )
        return self._bindings[scope]


def _parameters(function: ast.FunctionDef) -> dict[str, ast.expr | None]:
    return {argument.arg: default for argument, default in signature(function)}


def _holds(statement: ast.stmt, place: ast.AST) -> bool:
    return statement.lineno <= getattr(place, "lineno", 0) <= (statement.end_lineno or 0)


def _tests_around(function: ast.FunctionDef, place: ast.AST) -> Iterator[tuple[ast.expr, bool]]:
    for node in ast.walk(function):
        if isinstance(node, ast.If) and _holds(node, place):
            for block, needed in ((node.body, True), (node.orelse, False)):
                if any(_holds(each, place) for each in block):
                    yield node.test, needed


def _truth(test: ast.expr, known: _Known) -> bool | None:
    def literal(node: ast.expr) -> ast.Constant | None:
        return known.get(node.id) if isinstance(node, ast.Name) else node if isinstance(node, ast.Constant) else None

    if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        inner = _truth(test.operand, known)
        return None if inner is None else not inner
    if isinstance(test, ast.BoolOp):
        sides, deciding = {_truth(each, known) for each in test.values}, isinstance(test.op, ast.Or)
        return deciding if deciding in sides else None if None in sides else not deciding
    if isinstance(test, ast.Compare) and len(test.ops) == 1 and isinstance(test.ops[0], ast.Eq | ast.NotEq):
        left, right = literal(test.left), literal(test.comparators[0])
        return (left.value == right.value) == isinstance(test.ops[0], ast.Eq) if left and right else None
    return bool(whole.value) if (whole := literal(test)) else None
