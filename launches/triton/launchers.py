"""Finds the Python functions that may launch a file's kernels. It reads names only; a run shows what they reach."""

from __future__ import annotations

import ast
import operator
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from kernlint.analyzer.triton.model import TritonFile
from kernlint.analyzer.triton.modules import Module, dotted, statements_in
from kernlint.analyzer.triton.neighbours import possible_launchers
from kernlint.launches.triton.cases import CONSTRUCTOR_PREFIX, Launcher, LauncherKind, Parameter
from kernlint.launches.triton.parameters import parameters_of

_FOLDING: dict[type, Any] = {ast.Mult: operator.mul, ast.LShift: operator.lshift, ast.Pow: operator.pow}
_LARGEST_NUMBER = 1 << 21


class FileLaunchers:
    def __init__(self, file: TritonFile) -> None:
        self._file = file
        self.path = file.source.path
        self._own = _HostCode(file.module)

    @cached_property
    def kernels(self) -> list[str]:
        """The jit functions that host code launches, or hands to a decorator that does."""
        own = self._own
        named = {name for definition in own.hosts for name in own.mentions[definition]} & own.jits.keys()
        return [name for name in own.jits if name in named or any(name in each.kernels for each in self._elsewhere)]

    @cached_property
    def launchers(self) -> list[Launcher]:
        """Autograd functions first, since they reach the backward kernels with the right arguments; inner ones last."""
        found = [*self._own.launchers(list(self._own.jits)), *self._elsewhere]
        return sorted(found, key=lambda each: (each.is_inner, each.kind is not LauncherKind.AUTOGRAD))

    @cached_property
    def _elsewhere(self) -> list[Launcher]:
        own, found = self._own, {}
        mentioned = {name for names in own.mentions.values() for name in names}
        strays = [name for name, node in own.jits.items() if name not in mentioned and _is_entry_point(node)]
        for name in strays:
            for path in possible_launchers(self._file.resolver.project, self.path, name):
                module = self._file.resolver.module(path)
                symbol = self._file.resolver.symbol(module, name) if module else None
                if module and symbol and symbol.module and symbol.module.source.path == self.path:
                    found[path] = module
                    break
        return [each for module in found.values() for each in _HostCode(module).launchers(strays)]


def _is_jit(node: ast.AST) -> bool:
    decorators = (each.func if isinstance(each, ast.Call) else each for each in getattr(node, "decorator_list", ()))
    return any((dotted(each) or "").rpartition(".")[2] == "jit" for each in decorators)


def _is_entry_point(function: ast.FunctionDef) -> bool:
    return not any(isinstance(each, ast.Return) and each.value for each in statements_in(function.body))


class _HostCode:
    def __init__(self, module: Module) -> None:
        self._module = module
        self.jits = {node.name: node for node in module.functions if _is_jit(node)}
        self.hosts: dict[str, ast.FunctionDef | ast.ClassDef] = {}
        self._nodes: dict[str, list[ast.AST]] = {}
        for node in statements_in(module.tree.body):
            if isinstance(node, ast.FunctionDef | ast.ClassDef):
                self._nodes[node.name] = list(ast.walk(node))
                if not _is_jit(node):
                    self.hosts[node.name] = node
        for name, values in module.assignments.items():
            self._nodes.setdefault(name, []).extend(each for value in values for each in ast.walk(value))
        self.mentions = {
            name: {each.id for each in nodes if isinstance(each, ast.Name)} - {name}
            for name, nodes in self._nodes.items()
        }
        for name in self.hosts:
            # A table of kernels, or a kernel that is wrapped by assignment.
            for table in self.mentions[name] & module.assignments.keys():
                self.mentions[name] = self.mentions[name] | self.mentions[table]

    def _reached(self, name: str) -> list[str]:
        names = [name]
        for each in names:
            if each not in self.jits:
                names += sorted(self.mentions.get(each, set()) - set(names))
        return names

    def launchers(self, kernels: list[str]) -> Iterator[Launcher]:
        for name, node in self.hosts.items():
            reached = self._reached(name)
            if not (own := tuple(each for each in kernels if each in reached)):
                continue
            nodes = [each for used in reached if used not in self.jits for each in self._nodes.get(used, ())]
            numbers = {number for each in nodes if 4 < (number := _number(each)) <= _LARGEST_NUMBER}
            texts = (each.value for each in nodes if isinstance(each, ast.Constant) and isinstance(each.value, str))
            words = tuple(dict.fromkeys(text for text in texts if text.isidentifier()))
            is_called = any(name in self.mentions[other] for other in self.hosts)
            for path, function, kind in _callables(node, own):
                takes_context = kind is LauncherKind.AUTOGRAD and "setup_context" not in _methods(node)
                parameters = parameters_of(function, self._module, skip=takes_context or kind is LauncherKind.METHOD)
                is_inner = is_called and kind is not LauncherKind.AUTOGRAD
                if kind is LauncherKind.METHOD:
                    parameters += self._for_constructor(node, parameters)
                    is_inner = any(function.name in _called_on_self(each) for each in _methods(node).values())
                yield Launcher(
                    self._module.source.path,
                    path,
                    function.lineno,
                    kind,
                    parameters,
                    own,
                    is_inner,
                    tuple(sorted(numbers)),
                    words,
                )

    def _for_constructor(
        self, node: ast.FunctionDef | ast.ClassDef, taken: Sequence[Parameter]
    ) -> tuple[Parameter, ...]:
        """One whose name the method has too gets `init_` before it."""
        constructor, names = _methods(node).get("__init__"), {each.name for each in taken}
        found = parameters_of(constructor, self._module, skip=True) if constructor else ()
        return tuple(
            replace(each, name=CONSTRUCTOR_PREFIX * (each.name in names) + each.name, is_for_constructor=True)
            for each in found
            if not each.is_positional
        )


def _called_on_self(method: ast.FunctionDef) -> set[str]:
    return {each.attr for each in ast.walk(method) if isinstance(each, ast.Attribute) and dotted(each.value) == "self"}


def _methods(node: ast.FunctionDef | ast.ClassDef) -> dict[str, ast.FunctionDef]:
    return {each.name: each for each in node.body if isinstance(each, ast.FunctionDef)}


def _callables(
    node: ast.FunctionDef | ast.ClassDef, kernels: Sequence[str]
) -> Iterator[tuple[str, ast.FunctionDef, LauncherKind]]:
    if isinstance(node, ast.FunctionDef):
        yield node.name, node, LauncherKind.FUNCTION
    elif "forward" in _methods(node) and any((dotted(base) or "").endswith("Function") for base in node.bases):
        yield node.name, _methods(node)["forward"], LauncherKind.AUTOGRAD
    else:
        methods = _methods(node)
        # A method that goes through a function needs no object: that function is a launcher.
        launching = [
            name for name, each in methods.items() if any(getattr(n, "id", "") in kernels for n in ast.walk(each))
        ]
        for name in launching:
            launching += [
                other for other, each in methods.items() if name in _called_on_self(each) and other not in launching
            ]
        for name, method in methods.items():
            decorators = set(map(dotted, method.decorator_list))
            if "staticmethod" in decorators:
                yield f"{node.name}.{name}", method, LauncherKind.FUNCTION
            elif name in launching and name != "__init__" and not decorators & {"classmethod", "property"}:
                yield f"{node.name}.{name}", method, LauncherKind.METHOD


def _number(node: ast.AST) -> int:
    if isinstance(node, ast.BinOp) and type(node.op) in _FOLDING:
        left, right = _number(node.left), _number(node.right)
        return (
            int(_FOLDING[type(node.op)](left, right))
            if left and 0 < right < (64 if type(node.op) is not ast.Mult else 1 << 32)
            else 0
        )
    return node.value if isinstance(node, ast.Constant) and type(node.value) is int else 0
