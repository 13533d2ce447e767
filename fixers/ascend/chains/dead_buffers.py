"""Removes the scratch buffers that only a chain used."""

from __future__ import annotations

from kernlint.analyzer.ascend.api import OBJECT_KINDS, OpKind, Trait
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.declarations import Function
from kernlint.analyzer.edits import Edit
from kernlint.fixers.ascend.chains.arms import flags_at
from kernlint.fixers.ascend.chains.removals import Removals, is_of_this, is_pure, method_call, statements_of
from kernlint.fixers.ascend.statements import own_lines

_SetUp = tuple[syntax.Stmt, Function]
"""An `InitBuffer` call, and where it stands."""


def remove_buffers(dead: Removals) -> None:
    declarations: dict[int, list[syntax.Variable]] = {}
    for variable in (*dead.members, *dead.site.function.body.locals) if _is_layout_free(dead) else ():
        if OBJECT_KINDS.get(variable.type.name) in ("queue", "buffer"):
            declarations.setdefault(variable.statement_start, []).append(variable)
    for start, variables in declarations.items():
        names = dead.file.span(variables[0].start, variables[-1].end)
        whole = dead.file.span(start, dead.file.code.index(b";", names.end) + 1)
        listed = dead.file.code[names.start : whole.end - 1].decode(errors="replace").replace(",", " ").split()
        if listed != [each.name for each in variables] or not own_lines(dead.file, whole):
            continue
        kept = [each.name for each in variables if not _remove_set_up(dead, each)]
        dead.names.update(set(listed) - set(kept))
        if not kept:
            dead.removed.append(whole)
        elif len(kept) < len(variables):
            dead.changed.append(Edit.replace(names, ", ".join(kept)))


def _is_layout_free(dead: Removals) -> bool:
    """Whether no code can tell where the buffers lie."""
    for kernel in dict.fromkeys(run.launched.kernel for run in dead.site.runs):
        memories = (each for op in kernel.ops() for ref in op.reads + op.writes for each in ref.memory.candidates)
        is_placing = any(op.has(Trait.PLACES_IN_UB) or op.has(Trait.MAKES_POOL) for op in kernel.ops())
        if not kernel.is_entry_point or is_placing or any(each.is_placed for each in memories):
            return False
    return True


def _remove_set_up(dead: Removals, buffer: syntax.Variable) -> bool:
    """Whether nothing else is left of a buffer than its `InitBuffer` calls, which then go.

    If it is still used, only where the chain is not built, those go that are built with the chain.
    """
    tokens, scope, is_member = dead.file.tokens, dead.site.function.extent, buffer in dead.members
    local = (at for at in map(tokens.start, tokens.find(buffer.name)) if scope.start <= at < scope.end)
    uses = dead.uses_of(buffer) if is_member else [at for at in local if at != buffer.start]
    left = [at for at in uses if not dead.is_gone(at)]
    if dead.may_be_named(buffer.name) or len(left) == len(uses):
        return False
    if is_member and dead.is_named_elsewhere(buffer.name, dead.record):
        return False
    every = ((statement, method) for method in dead.methods for statement, _ in statements_of(method))
    calls = [(statement, method) for statement, method in every if _sets_up(statement, buffer.name)]
    if not (is_unused := len(calls) == len(left)):
        calls = _built_without_users(dead, calls, left) if is_member else []
    if not all(dead.can_go(each.span) for each, _ in calls):
        return False
    dead.removed += (each.span for each, _ in calls)
    dead.set_ups += (each.span for each, _ in calls)
    return is_unused


def _built_without_users(dead: Removals, calls: list[_SetUp], uses: list[int]) -> list[_SetUp]:
    """The calls under a flag of the class that the chain is under too, if all other uses are under its opposite."""
    tokens = dead.file.tokens
    flags: dict[int, set[tuple[str, bool]]] = {}
    for at in uses:
        index = tokens.between(at, len(dead.file.code))[0]
        homes = [each for each in dead.methods if each.file is dead.file and each.extent.start <= at < each.extent.end]
        if len(homes) != 1 or not is_of_this(tokens, index):
            return []
        flags[at] = set(flags_at(dead, homes[0], at))
    for flag, truth in flags_at(dead, dead.site.function, dead.site.span.start):
        own = [(each, method) for each, method in calls if (flag, truth) in flags_at(dead, method, each.start)]
        others = (at for at in uses if not any(each.start <= at < each.end for each, _ in own))
        if all((flag, not truth) in flags[at] for at in others):
            return own
    return []


def _sets_up(statement: syntax.Stmt, name: str) -> bool:
    call = statement.expr if isinstance(statement, syntax.ExprStmt) else None
    found = method_call(call, OpKind.INIT_BUFFER)
    return (
        isinstance(call, syntax.CallExpr)
        and found is not None
        and found[1][:1] == [name]
        and all(map(is_pure, call.args))
    )
