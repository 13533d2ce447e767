"""The import rules of docs/architecture.md. Imports inside functions and under `TYPE_CHECKING` count too."""

import ast
from collections import defaultdict
from functools import cache
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

import pytest
from support.command import REPOSITORY

LEVELS = {"analyzer": 0, "checks": 1, "launches": 1, "simulator": 2, "verifier": 3, "fixers": 4, "driver": 5}
"""A layer may import those on a lower level."""


def imported_modules(source, modules):
    """A module is a tuple of the names on its path, such as ("driver", "cli") or ("checks", "__init__")."""
    for node in ast.walk(ast.parse(source)):
        if not isinstance(node, ast.Import | ast.ImportFrom):
            continue
        assert getattr(node, "level", 0) == 0, "imports are absolute"
        prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
        for alias in node.names:
            package, *parts = (prefix + alias.name).split(".")
            if package == "kernlint":
                path = tuple(parts) if parts and parts[0] in LEVELS else ("driver", *parts)
                meanings = (path, (*path, "__init__"), path[:-1], (*path[:-1], "__init__"))
                yield next(meaning for meaning in meanings if meaning in modules)


def import_graph(sources):
    return {module: set(imported_modules(source, sources)) - {module} for module, source in sources.items()}


def cycles(graph):
    """One for each folder whose files and subfolders import each other in a circle, as the imports that close it.

    Any cycle of modules shows in the nearest folder that holds them all.
    """
    folders = defaultdict(lambda: defaultdict(dict))
    for module, imports in sorted(graph.items()):
        for imported in sorted(imports):
            depth = next(index for index, pair in enumerate(zip(module, imported, strict=False)) if len(set(pair)) > 1)
            folders[module[:depth]][module[depth]][imported[depth]] = f"{'/'.join(module)} -> {'/'.join(imported)}"
    found = {}
    for folder, children in folders.items():
        try:
            TopologicalSorter(children).prepare()
        except CycleError as error:
            found["/".join(folder)] = sorted(children[user][used] for used, user in pairwise(error.args[1]))
    return found


@cache
def our_graph():
    files = (file for layer in LEVELS for file in (REPOSITORY / layer).rglob("*.py"))
    return import_graph({file.relative_to(REPOSITORY).with_suffix("").parts: file.read_bytes() for file in files})


def test_every_form_of_import_is_seen():
    source = (
        "import kernlint.checks.x\nfrom kernlint import fixers, lint\n"
        "if TYPE_CHECKING:\n    from kernlint.cli import main\ndef f():\n    from kernlint.simulator import y"
    )
    modules = [("checks", "x"), ("fixers", "__init__"), ("driver", "__init__"), ("driver", "cli"), ("simulator", "y")]
    assert list(imported_modules(source, modules)) == modules


def test_a_cycle_is_seen_between_modules_and_between_folders():
    sources = {
        ("checks", "a"): "import kernlint.checks.b",
        ("checks", "b"): "def f(): import kernlint.checks.a",
        ("fixers", "one", "top"): "import kernlint.fixers.two.middle",
        ("fixers", "two", "middle"): "import kernlint.fixers.one.bottom",
        ("fixers", "one", "bottom"): "",
    }
    assert cycles(import_graph(sources)) == {
        "checks": ["checks/a -> checks/b", "checks/b -> checks/a"],
        "fixers": ["fixers/one/top -> fixers/two/middle", "fixers/two/middle -> fixers/one/bottom"],
    }


@pytest.mark.parametrize("layer", LEVELS)
def test_a_layer_imports_only_those_below_it(layer):
    own = {module: imports for module, imports in our_graph().items() if module[0] == layer}
    assert own
    upward = [
        (module, imported)
        for module, imports in own.items()
        for imported in imports
        if imported[0] != layer and LEVELS[imported[0]] >= LEVELS[layer]
    ]
    assert upward == []


@pytest.mark.parametrize("layer", LEVELS)
def test_nothing_imports_in_a_circle(layer):
    assert {folder: cycle for folder, cycle in cycles(our_graph()).items() if folder.split("/")[0] == layer} == {}


def test_no_fixer_or_verifier_can_reach_a_guess():
    graph = our_graph()
    reached = [module for module in graph if module[0] in ("fixers", "verifier")]
    for module in reached:
        reached += graph[module].difference(reached)
    guessing = {module for module in graph if module[0] == "analyzer" and {"heuristics", "guesses"} & set(module)}
    assert {("analyzer", "ascend", "heuristics"), ("analyzer", "symbolic", "guesses")} <= guessing
    assert {module: graph[module] & guessing for module in reached if graph[module] & guessing} == {}


def test_a_guess_is_opened_in_one_place():
    opening = [
        module for module in our_graph() if "_sealed" in REPOSITORY.joinpath(*module).with_suffix(".py").read_text()
    ]
    assert sorted(opening) == [("analyzer", "symbolic", "facts"), ("analyzer", "symbolic", "guesses")]
