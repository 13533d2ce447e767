"""Removes the variables, members and constants that only a chain used, and has its scratch buffers removed."""

from __future__ import annotations

import re
from collections.abc import Collection
from itertools import count

from kernlint.analyzer.ascend.api import TENSOR_SPACES, OpKind
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.declarations import Function, Global, Record
from kernlint.analyzer.cpp.tokens import Tokens
from kernlint.analyzer.cpp.types import ARITHMETIC
from kernlint.fixers.ascend.chains.arms import moved_into, tidy_arms
from kernlint.fixers.ascend.chains.call_site import may_order_copies
from kernlint.fixers.ascend.chains.dead_buffers import remove_buffers
from kernlint.fixers.ascend.chains.removals import Guard, Removals, is_pure, lone_branch, method_call, statements_of
from kernlint.fixers.ascend.writing import words


def remove_dead_code(dead: Removals, inside: Collection[str]) -> None:
    """`inside` are the names that the vector function uses."""
    if dead.file.lexed.dropped:
        return
    _remove_variables(dead)
    remove_buffers(dead)
    _remove_variables(dead)
    for method in dead.methods:
        tidy_arms(dead, method)
        _remove_last_return(dead, method)
    _remove_constants(dead, inside)
    _remove_usings(dead, inside)
    _remove_labels(dead)
    for guard in dead.guards:
        _join(dead, guard)


def _join(dead: Removals, guard: Guard) -> None:
    """Guarded calls go into a neighbour with the same condition, and take along the locals that only they need."""
    every = ((method, *pair) for method in dead.methods for pair in statements_of(method))
    method, block = next((method, block) for method, each, block in every if each is guard.calls[0])
    left = [each for each in block.statements if not dead.is_gone(each.start)]
    if not all(each in left for each in guard.calls):
        return
    first, end = left.index(guard.calls[0]), left.index(guard.calls[-1]) + 1
    first = next(at for at in range(first + 1) if _serve_only(dead, left[at:first], guard.calls[-1].end, block))
    for neighbour in (*left[:first][-1:], *left[end : end + 1]):
        if edits := moved_into(dead, method, neighbour, left[first:end], guard):
            dead.changed.remove(guard.edit)
            dead.changed += edits
            return


def _serve_only(dead: Removals, statements: list[syntax.Stmt], end: int, block: syntax.Block) -> bool:
    """Whether some statements only compute numbers that nothing behind `end` needs."""
    variables = [one for each in statements if isinstance(each, syntax.Declaration) for one in each.variables]
    later = {name for name, _, _ in words(dead.file, end, block.end)}
    for each in variables:
        is_number = each.type.name in ARITHMETIC and _is_plain(each) and not each.static and is_pure(each.value)
        if not is_number or each.name in later or dead.may_be_named(each.name):
            return False
    others = (each for each in statements if not isinstance(each, syntax.Declaration) or not each.variables)
    is_own = all(any(one.start < each.start and _only_sets(each, one) for one in variables) for each in others)
    return is_own and all(dead.can_go(each.span) for each in statements)


def _remove_variables(dead: Removals) -> None:
    """Until no more go, since one may be all that names another."""
    count_before = -1
    while count_before < len(dead.removed):
        count_before = len(dead.removed)
        for method in dict.fromkeys((dead.site.function, *dead.methods)):
            _remove_locals(dead, method)
        _remove_members(dead)


def _remove_locals(dead: Removals, function: Function) -> None:
    """The last first, since it may be all that names an earlier one."""
    for statement, block in sorted(statements_of(function), key=lambda each: -each[0].start):
        if not isinstance(statement, syntax.Declaration) or dead.is_gone(statement.start):
            continue
        variable, *others = statement.variables
        uses = [at for name, at, _ in words(dead.file, statement.end, block.end) if name == variable.name]
        if others or variable.static or dead.may_be_named(variable.name) or not any(map(dead.is_gone, uses)):
            continue
        later = [each for each in block.statements if each.start > statement.start]
        frees = [each for each in later if _frees(dead, each, variable)]
        own = [*frees, *(each for each in later if _only_sets(each, variable) and not dead.is_gone(each.start))]
        spans = [each.span for each in (statement, *own) if not dead.is_gone(each.start)]
        is_plain = not any(isinstance(each, Record) for each in dead.unit.symbols.named(variable.type.name))
        is_idle = is_plain and (len(spans) == len(own) + 1 if frees else is_pure(variable.value))
        is_unused = all(dead.is_gone(at) or any(each.start <= at < each.end for each in own) for at in uses)
        if is_idle and is_unused and all(map(dead.can_go, spans)):
            dead.removed += spans
            dead.names.add(variable.name)


def _remove_members(dead: Removals) -> None:
    """Those that are now only assigned. A list in braces may fill public ones by their order."""
    for member in (each for each in dead.members if not _is_public(dead, each)):
        uses = dead.uses_of(member)
        if member.name in dead.names or not any(map(dead.is_gone, uses)) or dead.may_be_named(member.name):
            continue
        whole = dead.file.span(member.statement_start, dead.file.code.index(b";", member.end) + 1)
        is_alone = sum(each.statement_start == member.statement_start for each in dead.members) == 1
        if not is_alone or b"volatile" in member.head or b"static" in member.head or not is_pure(member.value):
            continue
        found = (each for method in dead.methods for each, _ in statements_of(method) if not dead.is_gone(each.start))
        own = [each.span for each in found if each.file is dead.file and _only_sets(each, member, is_member=True)]
        is_unused = all(dead.is_gone(at) or any(each.start <= at < each.end for each in own) for at in uses)
        is_hidden = any(
            each.name == member.name for method in dead.methods for each in (*method.parameters, *method.body.locals)
        )
        if not is_unused or is_hidden or not all(map(dead.can_go, (whole, *own))):
            continue
        if _is_plain(member) and not dead.is_named_elsewhere(member.name, dead.record):
            dead.removed += (whole, *own)
            dead.names.add(member.name)


def _labels(dead: Removals) -> list[int]:
    """The tokens such as `private` in the chain's class."""
    tokens, record = dead.file.tokens, dead.record
    inside = tokens.between(record.extent.start, record.extent.end) if record and dead.members else ()
    return [at for at in inside if tokens[at] in ("public", "protected", "private") and tokens[at + 1] == ":"]


def _is_public(dead: Removals, member: syntax.Variable) -> bool:
    tokens = dead.file.tokens
    return [tokens[at] for at in _labels(dead) if tokens.start(at) < member.start][-1:] in ([], ["public"])


def _remove_labels(dead: Removals) -> None:
    """Those that now head nothing."""
    tokens = dead.file.tokens
    for at in _labels(dead):
        following = next(each for each in count(at + 2) if not dead.is_gone(tokens.start(each)))
        label = dead.file.span(tokens.start(at), tokens.end(at + 1))
        dead.removed += [label] * (following > at + 2 and tokens[following] == "}" and dead.can_go(label))


def _remove_last_return(dead: Removals, method: Function) -> None:
    """An `if (idle) return;` that now skips nothing."""
    statements = method.body.block.statements
    for last in [each for each in statements if not dead.is_gone(each.start)][-1:]:
        is_touched = last.file is dead.file and last is not statements[-1] and statements[-1].span in dead.removed
        if is_touched and (arm := lone_branch(last)) and re.fullmatch(r"\{?\s*return;\s*\}?", arm.text):
            dead.removed += [last.span] * dead.can_go(last.span)


def _remove_constants(dead: Removals, inside: Collection[str]) -> None:
    """Those of the class or the file. The last first, as with locals."""
    file, symbols = dead.file, dead.unit.symbols
    names = {name for each in (*dead.gone, *dead.removed) for name, _, _ in words(file, each.start, each.end)}
    found = (symbols.named(name) for name in names if name not in inside)
    constants = [each[0].variable for each in found if len(each) == 1 and isinstance(each[0], Global)]
    for variable in sorted((each for each in constants if each.file is file), key=lambda each: -each.start):
        is_number = b"constexpr" in variable.head and variable.type.name in ARITHMETIC and not variable.dimensions
        if not is_number or variable.value is None or not is_pure(variable.value) or dead.may_be_named(variable.name):
            continue
        whole = file.span(file.qualifiers_start(variable.statement_start), variable.value.end + 1)
        before = file.code[: whole.start].rstrip()[-1:]
        is_alone = whole.text.endswith(";") and b"," not in variable.head and before in (b";", b"{", b"}", b":")
        uses = map(file.tokens.start, file.tokens.find(variable.name))
        is_unused = is_alone and all(at == variable.start or dead.is_gone(at) for at in uses)
        if is_unused and dead.can_go(whole) and not dead.is_named_elsewhere(variable.name, None):
            dead.removed.append(whole)
            dead.names.add(variable.name)


def _remove_usings(dead: Removals, inside: Collection[str]) -> None:
    """Such as `using AscendC::Muls;`."""
    file, tokens = dead.file, dead.file.tokens
    for index in tokens.find("using"):
        match tokens.within(range(index + 1, index + 5)):
            case ["AscendC", "::", name, ";"] if name not in inside and not dead.may_be_named(name):
                whole = file.span(tokens.start(index), tokens.end(index + 4))
                uses = [tokens.start(at) for at in tokens.find(name) if not _is_the_vendors(tokens, at)]
                is_unused = uses and all(map(dead.is_gone, uses)) and dead.can_go(whole)
                dead.removed += [whole] * bool(is_unused and not dead.is_named_elsewhere(name, None))


def _is_the_vendors(tokens: Tokens, index: int) -> bool:
    """Whether a name is qualified so. `ops::Muls` may rest on a `using` in `ops`."""
    return tokens[index - 1] == "::" and tokens[index - 2] in ("AscendC", "Reg", "MicroAPI")


def _frees(dead: Removals, statement: syntax.Stmt, variable: syntax.Variable) -> bool:
    """Whether it gives a tensor back to a queue that it was taken from as scratch."""
    freed, taken = method_call(getattr(statement, "expr", None), OpKind.FREE), method_call(variable.value, OpKind.ALLOC)
    if freed is None or taken is None or freed[0] != taken[0] or freed[1] != [variable.name]:
        return False
    # Taking a tensor waits for the pipe that gave it back, which other code may rely on.
    allowed = {("VECCALC",)} | (set() if any(map(may_order_copies, dead.site.runs)) else {("VECIN",)})
    kernels = (run.launched.kernel for run in dead.site.runs)
    queues = [each.buffer for kernel in kernels for each in kernel.allocations if each.buffer.name == taken[0]]
    ops = (op for run in dead.site.runs for op in run.launched.kernel.ops() if op.receiver in queues)
    is_scratch = all(op.kind in (OpKind.ALLOC, OpKind.FREE) for op in ops)
    return bool(queues) and is_scratch and all(each.is_tracked and each.positions in allowed for each in queues)


def _only_sets(statement: syntax.Stmt, variable: syntax.Variable, *, is_member: bool = False) -> bool:
    """Such as `if (bytes < 32) { bytes = 32; }`."""
    if arm := lone_branch(statement):
        inside = arm.statements if isinstance(arm, syntax.Block) else (arm,)
        return bool(inside) and all(_only_sets(each, variable, is_member=is_member) for each in inside)
    expr = statement.expr if isinstance(statement, syntax.ExprStmt) else None
    names = [variable.name, *[f"this->{variable.name}"] * is_member]
    if not isinstance(expr, syntax.Assign) or expr.target.text not in names:
        return False
    return _is_plain(variable) and is_pure(expr.value)


def _is_plain(variable: syntax.Variable) -> bool:
    """Whether assigning it does nothing else."""
    kind = variable.type
    return (kind.name in ARITHMETIC or kind.name in TENSOR_SPACES) and not kind.reference
