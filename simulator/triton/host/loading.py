"""Imports the user's modules, as far as they can be imported on this machine.

A module of the project runs one statement at a time. One that fails, for want of a library or a device, is left out
together with what needs it, and the rest stands. In a large package, the `__init__` files above the launcher would
import everything, so there a statement runs only when a name that it defines is asked for.
"""

from __future__ import annotations
import __future__

import ast
import importlib
import linecache
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from importlib.abc import Loader
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import decode_source, module_from_spec
from itertools import islice
from pathlib import Path
from types import ModuleType
from typing import Any

import triton

from kernlint.simulator.triton.interpreting.state import Stop
from kernlint.simulator.triton.outcomes import Ending

_LARGE_PACKAGE = 100
_TUNER_OPTIONS = ("configs", "key", "prune_configs_by", "reset_to_zero", "restore_value", "pre_hook", "post_hook")

texts: dict[Path, bytes] = {}
"""What hides the disk."""
loaded_files: set[str] = set()
failures: dict[str, str] = {}
"""Why each name that was left out is missing."""
dropped_decorators: dict[str, str] = {}
refused_tuners: dict[str, tuple[int, str]] = {}
"""By kernel, the line of a tuner whose options name no parameter, and Triton's error."""
_roots: list[Path] = []
_lazy_packages: set[Path] = set()


def cause(error: BaseException) -> str:
    if missing := failures.get(_missing_name(error)):
        return missing
    text = str(error).strip().partition("\n")[0][:200]
    return f"{type(error).__name__}: {text}" if text else type(error).__name__


def is_missing_here(error: BaseException) -> bool:
    """Whether the error comes from what could not be loaded, and says nothing about a case."""
    return isinstance(error, ImportError) or _missing_name(error) in failures


def _missing_name(error: BaseException) -> str:
    if type(error) is ImportError and str(error).startswith("cannot import name"):
        return str(error).split("'")[1]
    is_global = isinstance(error, NameError) or isinstance(getattr(error, "obj", None), ModuleType)
    return (getattr(error, "name", "") or "") if is_global else ""


def install(roots: Sequence[Path], overlay: Mapping[Path, bytes]) -> None:
    """`roots` are the folders that the project's modules are imported from."""
    _roots.extend(roots)
    texts.update(overlay)
    sys.path[:0] = map(str, roots)
    sys.meta_path.insert(0, _Loader())


def prepare(path: Path, name: str, text: bytes) -> None:
    """Runs the imports of a module, which every version of it then finds done."""
    packages = path.parents[: name.count(".") + (path.stem == "__init__")]
    if packages and len(list(islice(packages[-1].rglob("*.py"), _LARGE_PACKAGE + 1))) > _LARGE_PACKAGE:
        _lazy_packages.update(package / "__init__.py" for package in packages)
    names = {"__name__": name, "__package__": name if path.stem == "__init__" else name.rpartition(".")[0]}
    for statement in ast.parse(text).body:
        if isinstance(statement, ast.Import | ast.ImportFrom):
            with suppress(Exception, SystemExit):
                exec(compile(ast.Module([statement], []), str(path), "exec"), names)


def load(path: Path, name: str, text: bytes) -> ModuleType:
    texts[path] = text
    _lazy_packages.discard(path)
    if parent := name.rpartition(".")[0]:
        importlib.import_module(parent)
    spec = ModuleSpec(name, _Loader(), origin=str(path), is_package=path.stem == "__init__")
    spec.submodule_search_locations = [str(path.parent)] if path.stem == "__init__" else None
    spec.has_location = True
    # A script may be named after a library that it imports.
    is_taken = not parent and getattr(sys.modules.get(name), "__file__", str(path)) != str(path)
    spec.name = f"kernlint_{name}" if is_taken else name
    module = sys.modules[spec.name] = module_from_spec(spec)
    _Loader().exec_module(module)
    return module


class _Loader(Loader):
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path)
        file = Path(spec.origin) if spec and spec.origin else None
        if spec is None or file is None or file.suffix != ".py":
            return None
        if not any(root in file.parents and "site-packages" not in file.relative_to(root).parts for root in _roots):
            return None
        spec.loader = self
        return spec

    def exec_module(self, module: ModuleType) -> None:
        path = Path(module.__file__ or "")
        loaded_files.add(str(path))
        text = decode_source(texts[path] if path in texts else path.read_bytes())
        # Triton reads a kernel's source from here. An entry with no time is never checked against the disk.
        linecache.cache[str(path)] = (len(text), None, f"{text}\n".splitlines(keepends=True), str(path))
        body = _Body(module, ast.parse(text, str(path)).body)
        if path in _lazy_packages:
            body.defer()
        else:
            body.run_all()


class _Body:
    def __init__(self, module: ModuleType, statements: list[ast.stmt]) -> None:
        self._module = module
        self._waiting = [each for statement in statements for each in _split(statement)]
        futures = [each for each in self._waiting if isinstance(each, ast.ImportFrom) and each.module == "__future__"]
        self._flags = sum({getattr(__future__, each.names[0].name).compiler_flag for each in futures})

    def run_all(self) -> None:
        for statement in self._waiting:
            self._run(statement)

    def defer(self) -> None:
        vars(self._module)["__getattr__"] = self._find

    def _find(self, name: str) -> Any:
        names = vars(self._module)
        self._define(name)
        folder = Path(self._module.__file__ or "").parent
        if name not in names and ((folder / f"{name}.py").is_file() or (folder / name / "__init__.py").is_file()):
            return importlib.import_module(f"{self._module.__name__}.{name}")
        if name not in names and not name.startswith("__"):
            for statement in self._waiting[::-1]:
                if isinstance(statement, ast.ImportFrom) and statement.names[0].name == "*":
                    with suppress(Exception):
                        origin = "." * statement.level + (statement.module or "")
                        return getattr(importlib.import_module(origin, self._module.__name__), name)
        if name not in names:
            raise AttributeError(f"module `{self._module.__name__}` has no `{name}`", name=name, obj=self._module)
        return names[name]

    def _define(self, name: str) -> None:
        statements = [each for each in self._waiting if name in _bound(each)]
        self._waiting = [each for each in self._waiting if each not in statements]
        for statement in statements:
            for used in dict.fromkeys(node.id for node in ast.walk(statement) if isinstance(node, ast.Name)):
                self._define(used)
            self._run(statement)

    def _run(self, statement: ast.stmt) -> None:
        try:
            self._execute(statement)
        except (Exception, SystemExit, Stop) as error:
            if isinstance(error, Stop) and error.ending is Ending.TOO_LONG:
                raise
            if not (isinstance(statement, ast.FunctionDef) and self._decorate_in_turn(statement)):
                place = f"{Path(self._module.__file__ or '').name}:{statement.lineno}"
                known = _missing_name(error) in failures
                failures.update(dict.fromkeys(_bound(statement), cause(error) if known else f"{place}: {cause(error)}"))

    def _execute(self, statement: ast.stmt, flags: int = 0) -> None:
        tree = ast.Module([statement], [])
        exec(compile(tree, self._module.__file__ or "", "exec", self._flags | flags, True), vars(self._module))

    def _evaluate(self, node: ast.expr) -> Any:
        return eval(compile(ast.Expression(node), self._module.__file__ or "", "eval"), vars(self._module))

    def _decorate_in_turn(self, function: ast.FunctionDef) -> bool:
        """Annotations and decorators that fail are left out, and a tuner of the project's becomes Triton's own."""
        decorators, function.decorator_list = function.decorator_list, []
        try:
            self._execute(function, __future__.annotations.compiler_flag)
        except Exception:
            return False
        names = vars(self._module)
        for decorator in decorators[::-1]:
            try:
                names[function.name] = self._evaluate(decorator)(names[function.name])
            except Exception as error:
                if not isinstance(names[function.name], triton.KernelInterface) and "jit" in ast.unparse(decorator):
                    del names[function.name]
                    return False
                dropped_decorators[function.name] = f"`@{ast.unparse(decorator).partition('(')[0]}`: {cause(error)}"
                with suppress(Exception):
                    names[function.name] = self._tuned(names[function.name], decorator, function.name)
        return True

    def _tuned(self, kernel: Any, decorator: Any, name: str) -> Any:
        given = dict(zip(_TUNER_OPTIONS, decorator.args, strict=False))
        given |= {each.arg: each.value for each in decorator.keywords}
        options = {option: self._evaluate(given[option]) for option in _TUNER_OPTIONS if option in given}
        try:
            return triton.autotune(**options)(kernel)
        except ValueError as error:
            refused_tuners[name] = decorator.lineno, str(error).partition(". ")[0]
            del dropped_decorators[name]
            return triton.autotune(options["configs"], [])(kernel)


def _split(statement: ast.stmt) -> list[ast.stmt]:
    """One import for each name, so that each stands or falls alone."""
    if isinstance(statement, ast.ImportFrom):
        return [
            ast.copy_location(ast.ImportFrom(statement.module, [alias], statement.level), statement)
            for alias in statement.names
        ]
    if isinstance(statement, ast.Import):
        return [ast.copy_location(ast.Import([alias]), statement) for alias in statement.names]
    return [statement]


def _bound(node: ast.AST) -> Iterator[str]:
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        yield node.name
    elif isinstance(node, ast.alias):
        yield node.asname or node.name.partition(".")[0]
    elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
        yield node.id
    elif not isinstance(node, ast.comprehension):
        for child in ast.iter_child_nodes(node):
            yield from _bound(child)
