"""What a name refers to, across the modules of a project."""

from __future__ import annotations

import ast
import re
from pathlib import Path
from typing import NamedTuple

from kernlint.analyzer.project import Project
from kernlint.analyzer.source import SourceError
from kernlint.analyzer.triton.modules import Module, dotted

_MAX_HOPS = 6
_LIBRARIES = frozenset({"triton", "torch", "torch_npu", "math", "numpy", "functools", "builtins", "logging"})
# Projects that make Triton optional hand out `triton` and `tl` from a shim, which may not be in the tree.
_SHIMMED = re.compile(r".*\.(triton|tl)$")
GLUON_JIT = "triton.experimental.gluon.jit"
_JIT = frozenset({"triton.jit", "triton.runtime.jit", "triton.runtime.jit.jit", GLUON_JIT})


class Symbol(NamedTuple):
    """A dotted name, and its definition if that lies in the project."""

    name: str
    module: Module | None = None
    node: ast.FunctionDef | ast.expr | None = None


class Resolver:
    """Serves the analysis of one file, and reads every other file through the project."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self._symbols: dict[tuple[Module, str, bool], Symbol] = {}

    def module(self, path: Path) -> Module | None:
        try:
            return self.project.derived(path, Module, Module)
        except SourceError:
            return None

    def symbol(self, module: Module, name: str, *, follow: bool = True) -> Symbol:
        """`name` as `module` sees it. Without `follow`, no other file is read."""
        key = (module, name, follow)
        if key not in self._symbols:
            self._symbols[key] = self._lookup(module, name, _MAX_HOPS, follow)
        return self._symbols[key]

    def imported(self, importer: Module, name: str) -> Symbol | None:
        """The definition behind an absolute or relative dotted name."""
        return self._imported(importer, name, _MAX_HOPS)

    def decorator_name(self, module: Module, decorator: ast.expr) -> str:
        name = dotted(decorator.func if isinstance(decorator, ast.Call) else decorator)
        return self.symbol(module, name, follow=False).name if name else ""

    def jit_decorator(self, module: Module, function: ast.FunctionDef) -> ast.expr | None:
        return next((node for node in function.decorator_list if self.decorator_name(module, node) in _JIT), None)

    def _lookup(self, module: Module, name: str, hops: int, follow: bool) -> Symbol:
        head, dot, rest = name.partition(".")
        if head in module.definitions and not rest:
            return Symbol(name, module, module.definitions[head])
        if head in module.imports:
            origin = module.imports[head]
            if origin.partition(".")[0] in _LIBRARIES:
                return Symbol(origin + dot + rest)
            if shim := _SHIMMED.match(origin):
                return Symbol(("triton.language" if shim.group(1) == "tl" else "triton") + dot + rest)
            full = origin + dot + rest
            return (self._imported(module, full, hops - 1) if follow and hops else None) or Symbol(full)
        values = [value for value in module.assignments.get(head, ()) if not _is_none(value)]
        if len(values) == 1:
            alias = dotted(values[0])
            if alias and hops:
                return self._lookup(module, alias + dot + rest, hops - 1, follow)
            if not rest:
                return Symbol(name, module, values[0])
        for origin in module.star_imports if follow and hops and not values else ():
            if origin == "triton.language.":
                return Symbol(origin + name)
            found = self._imported(module, origin + name, hops // 2)
            if found and (found.node or found.name.startswith("triton")):
                return found
        return Symbol(name)

    def _imported(self, importer: Module, name: str, hops: int) -> Symbol | None:
        parts = name.lstrip(".").split(".")
        level = len(name) - len(name.lstrip("."))
        parents = importer.source.path.parents
        for folder in parents[level - 1 : level] if level else parents:
            path, rest = self._deepest_module(folder, parts)
            if path and rest:
                module = self.module(path)
                return self._lookup(module, ".".join(rest), hops, follow=True) if module else None
            if folder == self.project.root and not self.project.exists(folder / "__init__.py"):
                break
        return None

    def _deepest_module(self, folder: Path, parts: list[str]) -> tuple[Path | None, list[str]]:
        if not (self.project.exists(folder / f"{parts[0]}.py") or (folder / parts[0]).is_dir()):
            return None, []
        for length in range(len(parts) - 1, 0, -1):
            stem = "/".join(parts[:length])
            for path in (folder / f"{stem}.py", folder / f"{stem}/__init__.py"):
                if self.project.exists(path):
                    return path, parts[length:]
        return None, []


def _is_none(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and node.value is None
