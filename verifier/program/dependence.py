"""Finds what a hand edit depends on, and whether the runs varied it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

from kernlint.analyzer.ascend.api import CORE_FUNCTIONS, CORE_VARIABLES
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.declarations import Function, Global, Outline, TypeAlias
from kernlint.analyzer.cpp.symbols import outline
from kernlint.analyzer.cpp.types import ARITHMETIC
from kernlint.analyzer.languages import CPP_SUFFIXES
from kernlint.analyzer.project import Project
from kernlint.analyzer.source import SourceError
from kernlint.verifier.lines import words_in
from kernlint.verifier.program.adjustments import Adjustments
from kernlint.verifier.program.arguments import Scalar
from kernlint.verifier.program.extents import has_written
from kernlint.verifier.program.pair import VersionPair
from kernlint.verifier.program.scenarios import PairedTrial

_CORE_WORDS = CORE_FUNCTIONS.union(CORE_VARIABLES, CORE_VARIABLES.values())
_KEY_WORDS = frozenset({"TILING_KEY_IS", "TILING_KEY_VAR"})


class Dependence:
    """Goes by names alone, without scopes, so it may find too much. `paths` are the files that the launches read."""

    def __init__(self, versions: VersionPair, paths: Iterable[Path]) -> None:
        self._versions = versions
        # Of host code, only what the edit changes can matter.
        self._paths = {path for path in paths if "op_host" not in path.parts} | versions.maps.keys()

    @cached_property
    def names(self) -> set[str]:
        """Those that the edit adds or removes, and all that their values come from."""
        return self._with_sources(token for old, new in self._versions.replacements for token in (*old, *new))

    def is_near(self, scalar: Scalar) -> bool:
        """Whether anything on a changed line comes from it. A new cast, for one, leaves its operand as it was."""
        return scalar.last_name in self._nearby

    @cached_property
    def _nearby(self) -> set[str]:
        return self._with_sources(self._versions.tokens_on_changed_lines)

    @cached_property
    def _sources(self) -> dict[str, set[str]]:
        sources = defaultdict(set)
        for project in (self._versions.change.before, self._versions.rewritten):
            for name, expression in _flows(outlines_of(project, self._paths)):
                sources[name].update(words_in(expression))
        return sources

    def _with_sources(self, tokens: Iterable[str]) -> set[str]:
        pending = [token for token in tokens if token.isidentifier()]
        found = set(pending)
        while pending:
            fresh = self._sources.get(pending.pop(), set()) - found
            found |= fresh
            pending += fresh
        return found

    def varied_by_hosts(self, trials: Sequence[PairedTrial]) -> set[str]:
        """The names of the scalars that took several values in launches that wrote something."""
        values = defaultdict(set)
        for scenario, before, _ in trials:
            if scenario.adjustment is None and scenario.launch.case is None and has_written(before):
                for kernel in self._versions.kernels(scenario, before, rewritten=False):
                    for scalar in kernel.scalars:
                        values[scalar.name].add(scalar.data)
        return {name for name, seen in values.items() if len(seen) > 1}

    def unvaried(self, trials: Sequence[PairedTrial]) -> str | None:
        """Something that the edit depends on, and that was the same in every run."""
        hosted = [trial for trial in trials if trial.scenario.launch.case is not None]
        # An operator's sizes, cores and keys are whatever its host makes of the shapes and attributes.
        return next(self._attributes(hosted) if hosted else self._of_launches(trials), None)

    def _attributes(self, trials: Sequence[PairedTrial]) -> Iterator[str]:
        values = defaultdict(set)
        for trial in trials:
            for name, value in self._versions.operators.attributes(trial.scenario.launch).items():
                values[name].add(value)
        names = set(map(_plain, self.names))
        yield from (f"the attribute `{name}`" for name in values if len(values[name]) == 1 and _plain(name) in names)

    def _of_launches(self, trials: Sequence[PairedTrial]) -> Iterator[str]:
        telling = [trial for trial in trials if has_written(trial.before)]
        varied = self.varied_by_hosts(trials)
        varied |= {trial.scenario.adjustment.name for trial in telling if trial.scenario.adjustment}
        given = {trial.scenario.launch.name: trial for trial in reversed(trials) if not trial.scenario.derived}
        launches = [Adjustments(self._versions, trial) for trial in given.values()]
        scalars = (shared.first for launch in launches for shared in launch.scalars)
        yield from (f"`{each.name}`" for each in scalars if each.last_name in self.names and each.name not in varied)
        cores = {tuple(kernel.cores for kernel in trial.before.kernels) for trial in telling}
        if len(cores) == 1 and self.names & _CORE_WORDS and not any(launch.hosts_differ for launch in launches):
            yield "the core count"
        keys = {
            call.tiling_key if (call := trial.scenario.launch.call) else trial.scenario.launch.name for trial in trials
        }
        if len(keys) == 1 and self.names & _KEY_WORDS:
            yield "the tiling key"
        types = {frozenset(each.element_type for each in trial.before.kernels[0].buffers) - {""} for trial in telling}
        if all(one <= other or other <= one for one in types for other in types):
            yield from (f"the type `{name}`" for name in self._types_written_out(trials))

    def _types_written_out(self, trials: Sequence[PairedTrial]) -> list[str]:
        """The template parameters and type macros that the edit replaces by a number or by one type."""
        change = self._versions.change
        outlines = outlines_of(change.before, self._versions.maps)
        declared = (each for outline in outlines for group in outline.by_name.values() for each in group)
        generic = {parameter.name for each in declared for parameter in each.template if parameter.type is None}
        for defines in (change.options.defines, *(trial.scenario.launch.defines for trial in trials)):
            generic.update(name for name, value in defines.items() if value in ARITHMETIC)

        def has_only(tokens: Sequence[str], names: Container[str]) -> bool:
            return all(token in names or token == "sizeof" for token in tokens if token.isidentifier())

        pairs = self._versions.replacements
        written_out = (
            old for old, new in pairs if _has_a_value(new) and has_only(old, generic) and has_only(new, ARITHMETIC)
        )
        return [token for old in written_out for token in old if token in generic]


def outlines_of(project: Project, paths: Iterable[Path]) -> list[Outline]:
    found = []
    for path in sorted(paths):
        try:
            found += [outline(project, path)] if path.suffix in CPP_SUFFIXES else []
        except SourceError:
            continue
    return found


def code_of(node: syntax.Node) -> bytes:
    return node.file.code[node.start : node.end]


def _has_a_value(tokens: Sequence[str]) -> bool:
    return any(token[0].isdigit() or token in ARITHMETIC for token in tokens)


def _plain(name: str) -> str:
    return name.replace("_", "").lower()


def _flows(outlines: Sequence[Outline]) -> Iterator[tuple[str, bytes]]:
    """Each name, with code that gives it a value or a type."""
    callees = defaultdict(list)
    for function in (function for each in outlines for function in each.functions):
        callees[function.name].append(function)
    for each in outlines:
        yield from ((name, macro.body) for name, macros in each.file.lexed.macros.items() for macro in macros)
        for declared in (declared for group in each.by_name.values() for declared in group):
            if isinstance(declared, TypeAlias):
                yield declared.name, code_of(declared.type)
            elif isinstance(declared, Global) and declared.variable.value:
                yield declared.name, code_of(declared.variable.value)
        # A launch's own arguments are varied by name, so what `main()` makes them of does not matter.
        for function in (function for function in each.functions if function.name != "main" and not function.has_error):
            yield from ((name.name, code_of(value)) for name, value in function.body.initialisers)
            for node in function.syntax_nodes:
                yield from _flows_at(node, function, callees)


def _flows_at(node: syntax.Node, function: Function, callees: dict[str, list[Function]]) -> Iterator[tuple[str, bytes]]:
    call: tuple[str, Sequence[syntax.Expr]] | None = None
    match node:
        case syntax.Variable(value=syntax.Expr() as value):
            yield node.name, code_of(value)
            call = (node.type.name, value.items) if isinstance(value, syntax.Braces) else None
        case syntax.Assign():
            yield from ((name, code_of(node.value)) for name in _assigned(node.target))
        case syntax.LoopStmt(condition=syntax.Expr() as condition):
            yield from ((name, code_of(condition)) for name in node.assigned)
        case syntax.JumpStmt(value=syntax.Expr() as value):
            yield function.name, code_of(value)
        case syntax.CallExpr():
            callee = node.callee.member if isinstance(node.callee, syntax.Member) else node.callee
            # A vector function is started by a template that names it.
            names = (callee, *(callee.template_args or ())[:1]) if isinstance(callee, syntax.Name) else ()
            known = [each.name for each in names if isinstance(each, syntax.Name) and each.name in callees]
            call = (known[0], node.args) if known else None
    for target in callees.get(call[0], ()) if call else ():
        assert call is not None
        yield from ((each.name, code_of(value)) for each, value in zip(target.parameters, call[1], strict=False))


def _assigned(target: syntax.Expr) -> list[str]:
    """The variable, and the field of it if there is one."""
    match target:
        case syntax.Name():
            return [target.name]
        case syntax.Member():
            return [*_assigned(target.base), target.member.name]
        case syntax.Index():
            return _assigned(target.base)
        case syntax.Unary():
            return _assigned(target.operand)
    return []
