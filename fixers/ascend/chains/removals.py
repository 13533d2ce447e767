"""What a rewrite of a chain deletes, and whether other code may still need it."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from kernlint.analyzer.ascend.api import OpKind, Returns, call_named
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.declarations import Function, Record
from kernlint.analyzer.cpp.includes import include_closure, includers
from kernlint.analyzer.cpp.symbols import outline
from kernlint.analyzer.cpp.tokens import Tokens, mentions
from kernlint.analyzer.edits import Edit
from kernlint.analyzer.source import Span
from kernlint.fixers.ascend.chains.site import Site
from kernlint.fixers.ascend.statements import (
    end_of_line,
    has_braces,
    may_name,
    named_by_macros,
    own_lines,
    removal,
    with_comments,
)
from kernlint.fixers.ascend.writing import copied


class Guard(NamedTuple):
    """A new `if constexpr` around some calls."""

    edit: Edit
    calls: list[syntax.Stmt]
    flag: tuple[str, bool]


class Removals:
    """`gone` is the code that the rewrite removes anyway, and `needed` are the names in what takes its place."""

    def __init__(self, site: Site, gone: Collection[Span], needed: Collection[str], unit: TracedUnit) -> None:
        self.site, self.unit, self.file = site, unit, unit.file
        self.record = unit.symbols.owner(site.function)
        self.gone, self._needed = list(gone), needed
        self.removed: list[Span] = []
        """Whole statements and declarations."""
        self.changed: list[Edit] = []
        """Of statements that also hold something that stays."""
        self.names: set[str] = set()
        """Those that the removed code declares."""
        self.buffers: list[str] = []
        """Those that are no longer set up where the chain runs."""
        self.guards: list[Guard] = []
        self.set_ups: list[Span] = []
        """The `InitBuffer` calls that no longer run where the chain does."""
        self.narrowed: list[Span] = []
        """Those of them that still run elsewhere."""

    def edits(self) -> list[Edit]:
        changed = [each for each in self.changed if not any(span.contains(each.span) for span in self.removed)]
        lines = [each for each in self.removed if not any(edit.span.contains(each) for edit in changed)]
        return [*removal(self.file, lines), *changed]

    @cached_property
    def members(self) -> list[syntax.Variable]:
        """Of the chain's class, if this file has its only definition."""
        record = self.record
        if record is None or record.file is not self.file:
            return []
        is_only_one = sum(isinstance(each, Record) for each in self.unit.symbols.named(record.name)) == 1
        return [each.variable for each in record.members] * is_only_one

    @cached_property
    def methods(self) -> list[Function]:
        own = [each for each in self.unit.functions if self.unit.symbols.owner(each) is self.record]
        return own if self.members else [self.site.function]

    def uses_of(self, member: syntax.Variable) -> list[int]:
        tokens = self.file.tokens
        found = (tokens.start(at) for at in tokens.find(member.name) if not self._is_anothers(at))
        return [at for at in found if at != member.start]

    def is_gone(self, offset: int) -> bool:
        return any(each.start <= offset < each.end for each in (*self.gone, *self.removed))

    def may_be_named(self, name: str) -> bool:
        """By the new code, or by a macro that the file uses."""
        return name in self._needed or may_name(self.file.tokens.distinct, name, self.unit.symbols)

    def can_go(self, code: Span) -> bool:
        """A function of the project may share its name with a harmless one of the vendor's, and do anything."""
        tokens, symbols = self.file.tokens, self.unit.symbols
        named = (each for index in tokens.between(code.start, code.end) for each in symbols.named(tokens[index]))
        return bool(own_lines(self.file, code)) and not any(isinstance(each, Function) for each in named)

    def _is_anothers(self, index: int) -> bool:
        """Whether a name is that of another class's own member."""
        tokens, symbols = self.file.tokens, self.unit.symbols
        at = self.file.span(tokens.start(index), tokens.end(index))
        if not is_of_this(tokens, index):
            return False
        others = symbols.members_named(tokens[index]).keys() - {self.record}
        functions = (each for each in self.unit.functions if each.extent.contains(at))
        is_declared = any(each.span == at for other in others for each in other.members)
        return is_declared or any(symbols.owner(each) in others for each in functions)

    def is_named_elsewhere(self, name: str, record: Record | None) -> bool:
        """By a macro, a base, or by any file that is compiled with this one and may mean this class's member."""
        if name in named_by_macros(self.unit.symbols.macros, self.unit.symbols):
            return True
        project, path = self.unit.project, self.unit.source.path
        own = set(include_closure(project, path, self.unit.options.include_paths))
        for other in compiled_with(self.unit):
            data = project.source(other).data
            if record is None and b"##" in data:
                return True
            is_in_sight = other in own or record is None or mentions(data, record.name)
            if mentions(data, name) and (is_in_sight or may_mean_anothers(name, other, self.unit)):
                return True
        return False


def compiled_with(unit: TracedUnit) -> set[Path]:
    project, path, folders = unit.project, unit.source.path, unit.options.include_paths
    users = (path, *includers(project, path, folders))
    return {each for user in users for each in (user, *include_closure(project, user, folders))} - {path}


def may_mean_anothers(name: str, path: Path, unit: TracedUnit) -> bool:
    """An alias or a template's parameter reaches a class without naming it. A file's own declaration hides it."""
    if not mentions(unit.project.source(path).data, name):
        return False
    declared = outline(unit.project, path)
    tokens, members = declared.file.tokens, (each.name for record in declared.records for each in record.members)
    is_own = name in declared.by_name or name in members
    # `Class<T>::name` heads a definition.
    is_accessed = (tokens[at - 1] != "::" and not is_of_this(tokens, at) for at in tokens.find(name))
    return any(is_accessed) or (not is_own and bool(tokens.find(name)))


def is_of_this(tokens: Tokens, index: int) -> bool:
    return tokens[index - 1] not in (".", "::") and (tokens[index - 1] != "->" or tokens[index - 2] == "this")


def statements_of(function: Function) -> list[tuple[syntax.Stmt, syntax.Block]]:
    blocks = (each for each in function.body.block.walk() if isinstance(each, syntax.Block) and has_braces(each))
    return [(statement, block) for block in blocks for statement in block.statements]


def commented_lines(statements: Iterable[syntax.Stmt]) -> list[str]:
    """To be written elsewhere, with the comments above and behind them."""
    spans = ((each.file, with_comments(each.file, each.start), end_of_line(each.file, each.end)) for each in statements)
    return [line for each in spans for line in copied(*each)]


def lone_branch(statement: syntax.Stmt) -> syntax.Stmt | None:
    """That of an `if` which does nothing else."""
    if not isinstance(statement, syntax.If) or statement.kind not in ("if", "constexpr") or statement.otherwise:
        return None
    arm = statement.then
    is_plain = b";" not in statement.file.code[statement.start : arm.start] and is_pure(statement.condition)
    return arm if is_plain else None


def method_call(node: syntax.Node | None, kind: OpKind) -> tuple[str, list[str]] | None:
    """The receiver and the arguments of a call of that kind."""
    if not isinstance(node, syntax.CallExpr) or not isinstance(node.callee, syntax.Member):
        return None
    receiver, *args = (each.text.removeprefix("this->") for each in (node.callee.base, *node.args))
    return (receiver, args) if call_named(node.callee.member.name).kind is kind else None


def is_pure(value: syntax.Expr | None) -> bool:
    """Arithmetic, and views of buffers."""
    for node in value.walk() if value else ():
        if isinstance(node, syntax.Assign | syntax.Lambda | syntax.Unsupported):
            return False
        if isinstance(node, syntax.CallExpr):
            callee = node.callee.member if isinstance(node.callee, syntax.Member) else node.callee
            call = call_named(getattr(callee, "name", ""))
            if call.kind is not OpKind.GET and call.returns not in (Returns.SAME_MEMORY, Returns.PURE):
                return False
    return True
