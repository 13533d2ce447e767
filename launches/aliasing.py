"""Which GM arguments of an entry point can be the same memory, going by the code that launches it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import combinations
from typing import NamedTuple

from kernlint.analyzer.ascend.ir.translation_unit import TranslationUnit
from kernlint.analyzer.build.folders import host_folder
from kernlint.analyzer.build.host_sources import HostSources
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.declarations import Function
from kernlint.analyzer.cpp.includes import includers, tokenized
from kernlint.analyzer.cpp.symbols import Symbols
from kernlint.analyzer.languages import CPP_SUFFIXES
from kernlint.analyzer.source import SourceError, as_bytes
from kernlint.analyzer.targets import ASCEND950
from kernlint.launches.declared import declared_launches
from kernlint.launches.model import LaunchError
from kernlint.launches.pointer_origins import (
    CallSite,
    Origins,
    may_be_moved,
    may_be_same,
    may_hold_an_address,
    origins_at,
)

Pairs = set[tuple[int, int]]

_DEEPEST_WRAPPER = 4


class Sharing(NamedTuple):
    """Pairs of positions among an entry point's parameters, the lower first."""

    same: Pairs
    """Some launch may give both one buffer."""
    shifted: Pairs
    """Those of them that it may give different places in that buffer."""


def shared_arguments(entry: Function, unit: TranslationUnit) -> Pairs:
    return sharing_of(entry, unit).same


def sharing_of(entry: Function, unit: TranslationUnit) -> Sharing:
    """Any two addresses may be the same, unless an operator's definition, `[[launch]]` tables or the calls say more."""
    addresses = [at for at, each in enumerate(entry.parameters) if each.type.pointer or each.type.name == "GM_ADDR"]
    pairs, shifted = set(combinations(addresses, 2)), Pairs()
    found = [*_by_definition(entry, unit, pairs), *_by_tables(entry, unit)]
    try:
        for origins in _Calls(unit).to(entry, is_kernel=True):
            found.append({(a, b) for a, b in pairs if may_be_same(origins[a], origins[b])})
            shifted |= {(a, b) for a, b in found[-1] if any(map(may_be_moved, (origins[a], origins[b])))}
    except SourceError:
        return Sharing(pairs, pairs if host_folder(unit.source.path) is None else shifted)
    return Sharing(pairs & Pairs().union(*found) if found else pairs, shifted)


def _by_definition(entry: Function, unit: TranslationUnit, pairs: Pairs) -> Iterator[Pairs]:
    """An operator works in place only where an output has the name of an input."""
    host = host_folder(unit.source.path)
    for path in HostSources(host.parent, unit.project, unit.target or ASCEND950).own() if host else ():
        tokens = tokenized(unit.project, path)
        if tokens.first_arguments("OP_ADD"):
            inputs, outputs = (list(dict.fromkeys(tokens.first_arguments(kind))) for kind in ("Input", "Output"))
            in_place = {(inputs.index(name), len(inputs) + at) for at, name in enumerate(outputs) if name in inputs}
            is_in_order = len(inputs) + len(outputs) + 2 == len(entry.parameters)
            yield in_place if outputs and (is_in_order or not in_place) else pairs


def _by_tables(entry: Function, unit: TranslationUnit) -> Iterator[Pairs]:
    """A table gives each argument a buffer of its own."""
    with suppress(LaunchError):  # Running it reports that.
        calls = (each.call for each in declared_launches(unit.source.path, unit.project, unit.options))
        yield from (set() for call in calls if call and call.entry.partition("<")[0].strip() == entry.name)


class _Calls:
    """The calls in a kernel's own file, in its includers, and in the files beside it and one folder up."""

    def __init__(self, unit: TranslationUnit) -> None:
        self._unit, project, path = unit, unit.project, unit.source.path
        self._paths = [path, *includers(project, path, unit.options.include_paths), *unit.symbols.paths]
        if host_folder(path) is not None:
            self._paths = [each for each in self._paths if "tests" not in each.parts[len(path.parts) - 3 :]]
            return
        for folder in (path.parent, path.parent.parent):
            names = project.listing(folder)[1] if folder.is_relative_to(project.root) else []
            self._paths += (folder / name for name in sorted(names) if name.endswith(CPP_SUFFIXES))

    def to(self, callee: Function, *, is_kernel: bool, depth: int = 0) -> Iterator[list[Origins]]:
        """For each call, where each of the callee's parameters may point."""
        for site in self._sites(callee, is_kernel=is_kernel):
            takes_addresses = any(may_hold_an_address(each.type) for each in site.caller.parameters)
            follows = takes_addresses and depth < _DEEPEST_WRAPPER and site.caller.name != "main"
            outer = list(self.to(site.caller, is_kernel=False, depth=depth + 1)) if follows else []
            yield from [origins_at(site, given) for given in outer] or [origins_at(site, None)]

    def _sites(self, callee: Function, *, is_kernel: bool) -> Iterator[CallSite]:
        unit, count = self._unit, len(callee.parameters)
        spellings = {callee.name, f"aclrtlaunch_{callee.name}"} if is_kernel else {callee.name}
        for path in dict.fromkeys(self._paths):
            may_name = as_bytes(callee.name) in unit.project.source(path).data  # Far cheaper than its tokens.
            if not may_name or spellings.isdisjoint(tokenized(unit.project, path).distinct):
                continue
            symbols = Symbols(unit.project, path, unit.options.include_paths, unit.options.defines)
            if callee.file.source.path not in symbols.paths and _defines(symbols, callee.name):
                continue  # Another program, with a function of the same name.
            functions = [each for each in symbols.outline.functions if not each.has_error]
            nodes = [(function, node) for function in functions for node in function.body.block.walk()]
            calls = [
                (function, node)
                for function, node in nodes
                if isinstance(node, syntax.CallExpr) and _starts(node, spellings)
            ]
            named = sum(isinstance(node, syntax.Name) and node.name in spellings for _, node in nodes)
            if named > len(calls) or _is_hidden(symbols, spellings, functions):
                raise SourceError(f"{path.name} uses `{callee.name}` in a way that cannot be followed")
            for function, call in calls:
                # A launch macro puts its own arguments first, and a default may stand for the last.
                defaults = [each.value or syntax.Expr(call.file, 0, 0) for each in callee.parameters[len(call.args) :]]
                yield CallSite(symbols, function, [*call.args, *defaults][-count:])


def _defines(symbols: Symbols, name: str) -> bool:
    return any(isinstance(each, Function) and each.is_definition for each in symbols.named(name))


def _starts(call: syntax.CallExpr, spellings: set[str]) -> bool:
    """Also `LAUNCH(kernel)(...)` and `LAUNCH(kernel, ...)`."""
    callee = call.callee.member if isinstance(call.callee, syntax.Member) else call.callee
    named = (callee, *call.args[:1]) if not isinstance(callee, syntax.CallExpr) else callee.args[:1]
    is_name_alone = len(call.args) == 1 and getattr(call.args[0], "name", "") in spellings
    return any(isinstance(each, syntax.Name) and each.name in spellings for each in named) and not is_name_alone


def _is_hidden(symbols: Symbols, spellings: set[str], parsed: Sequence[Function]) -> bool:
    skipped = (each.extent.text for each in symbols.outline.functions if each not in parsed)
    macros = (each.body.decode("latin-1") for found in symbols.outline.file.lexed.macros.values() for each in found)
    return any(f"{name}<" in text or f"({name}" in text for text in (*skipped, *macros) for name in spellings)
