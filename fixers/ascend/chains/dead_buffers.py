"""Removes the scratch buffers that only a chain used."""

from __future__ import annotations

from kernlint.analyzer.ascend.api import OBJECT_KINDS, OpKind, Trait
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.edits import Edit
from kernlint.fixers.ascend.chains.other_paths import OtherPaths
from kernlint.fixers.ascend.chains.removals import Removals, is_pure, method_call, statements_of
from kernlint.fixers.ascend.statements import own_lines


def remove_buffers(dead: Removals) -> None:
    paths = OtherPaths(dead)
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
        kept = [each.name for each in variables if not _remove_set_up(dead, each, paths)]
        dead.names.update(set(listed) - set(kept))
        if not kept:
            dead.removed.append(whole)
        elif len(kept) < len(variables):
            dead.changed.append(Edit.replace(names, ", ".join(kept)))
    paths.finish()


def _is_layout_free(dead: Removals) -> bool:
    """Whether no code can tell where the buffers lie."""
    for kernel in dict.fromkeys(run.launched.kernel for run in dead.site.runs):
        memories = (each for op in kernel.ops() for ref in op.reads + op.writes for each in ref.memory.candidates)
        is_placing = any(op.has(Trait.PLACES_IN_UB) or op.has(Trait.MAKES_POOL) for op in kernel.ops())
        if not kernel.is_entry_point or is_placing or any(each.is_placed for each in memories):
            return False
    return True


def _remove_set_up(dead: Removals, buffer: syntax.Variable, paths: OtherPaths) -> bool:
    """Whether nothing else is left of a buffer than its `InitBuffer` calls, which then go."""
    tokens, scope, is_member = dead.file.tokens, dead.site.function.extent, buffer in dead.members
    local = (at for at in map(tokens.start, tokens.find(buffer.name)) if scope.start <= at < scope.end)
    uses = dead.uses_of(buffer) if is_member else [at for at in local if at != buffer.start]
    left = [at for at in uses if not dead.is_gone(at)]
    if dead.may_be_named(buffer.name) or not paths.serves_the_chain(uses):
        return False
    if is_member and dead.is_named_elsewhere(buffer.name, dead.record):
        return False
    every = ((statement, method) for method in dead.methods for statement, _ in statements_of(method))
    calls = [(statement, method) for statement, method in every if _sets_up(statement, buffer.name)]
    if not all(dead.can_go(each.span) for each, _ in calls):
        return False
    set_ups = len(dead.set_ups)
    if len(calls) == len(left):
        dead.removed += (each.span for each, _ in calls)
        dead.set_ups += (each.span for each, _ in calls)
    elif is_member:
        paths.confine(calls, [at for at in left if not any(each.start <= at < each.end for each, _ in calls)])
    dead.buffers += [buffer.name] * (len(dead.set_ups) > set_ups)
    return len(calls) == len(left)


def _sets_up(statement: syntax.Stmt, name: str) -> bool:
    call = statement.expr if isinstance(statement, syntax.ExprStmt) else None
    found = method_call(call, OpKind.INIT_BUFFER)
    return (
        isinstance(call, syntax.CallExpr)
        and found is not None
        and found[1][:1] == [name]
        and all(map(is_pure, call.args))
    )
