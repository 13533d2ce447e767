"""Removes the variables and scratch buffers that only a chain used."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from kernlint.analyzer.ascend.api import OBJECT_KINDS, OpKind, Returns, Trait, call_named
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.declarations import Function, Record
from kernlint.analyzer.cpp.includes import include_closure, includers
from kernlint.analyzer.cpp.tokens import mentions
from kernlint.analyzer.cpp.types import ARITHMETIC
from kernlint.analyzer.edits import Edit
from kernlint.analyzer.source import Span
from kernlint.fixers.ascend.chains.call_site import may_order_copies
from kernlint.fixers.ascend.chains.site import Site
from kernlint.fixers.ascend.statements import has_braces, may_name, named_by_macros, own_lines, removal
from kernlint.fixers.ascend.writing import words


class DeadCode:
    """`gone` is the code that the rewrite removes anyway, and `needed` are the names in what takes its place."""

    def __init__(self, site: Site, gone: Collection[Span], needed: Collection[str], unit: TracedUnit) -> None:
        self._site, self._unit, self._file = site, unit, unit.file
        self._gone, self._needed = list(gone), needed
        self._removed: list[Span] = []
        self._record = unit.symbols.owner(site.function)

    def edits(self) -> list[Edit]:
        if self._file.lexed.dropped:
            return []
        self._remove_locals(self._site.function)
        shortened = list(self._remove_buffers()) if self._is_layout_free() else []
        return [*removal(self._file, self._removed), *shortened]

    def _is_gone(self, offset: int) -> bool:
        return any(each.start <= offset < each.end for each in (*self._gone, *self._removed))

    def _is_needed(self, variable: syntax.Variable) -> bool:
        return variable.name in self._needed or may_name(self._file.tokens.distinct, variable.name, self._unit.symbols)

    def _remove_locals(self, function: Function) -> None:
        """The last first, since it may be all that names an earlier one."""
        for statement, block in sorted(_statements(function), key=lambda each: -each[0].start):
            if not isinstance(statement, syntax.Declaration) or self._is_gone(statement.start):
                continue
            variable, *others = statement.variables
            uses = [at for name, at, _ in words(self._file, statement.end, block.end) if name == variable.name]
            if others or variable.static or self._is_needed(variable) or not any(map(self._is_gone, uses)):
                continue
            later = [each for each in block.statements if each.start > statement.start]
            frees = [each for each in later if self._frees(each, variable)]
            own = [*frees, *(each for each in later if _only_sets(each, variable) and not self._is_gone(each.start))]
            spans = [each.span for each in (statement, *own) if not self._is_gone(each.start)]
            is_plain = not any(isinstance(each, Record) for each in self._unit.symbols.named(variable.type.name))
            is_idle = is_plain and (len(spans) == len(own) + 1 if frees else _is_pure(variable.value))
            is_unused = all(self._is_gone(at) or any(each.start <= at < each.end for each in own) for at in uses)
            if is_idle and is_unused and all(map(self._can_go, spans)):
                self._removed += spans

    def _can_go(self, code: Span) -> bool:
        """A function of the project may share its name with a harmless one of the vendor's, and do anything."""
        tokens, symbols = self._file.tokens, self._unit.symbols
        named = (each for index in tokens.between(code.start, code.end) for each in symbols.named(tokens[index]))
        return bool(own_lines(self._file, code)) and not any(isinstance(each, Function) for each in named)

    def _frees(self, statement: syntax.Stmt, variable: syntax.Variable) -> bool:
        """Whether it gives a tensor back to a queue that it was taken from as scratch."""
        freed, taken = _method(getattr(statement, "expr", None), OpKind.FREE), _method(variable.value, OpKind.ALLOC)
        if freed is None or taken is None or freed[0] != taken[0] or freed[1] != [variable.name]:
            return False
        # Taking a tensor waits for the pipe that gave it back, which other code may rely on.
        allowed = {("VECCALC",)} | (set() if any(map(may_order_copies, self._site.runs)) else {("VECIN",)})
        kernels = (run.launched.kernel for run in self._site.runs)
        queues = [each.buffer for kernel in kernels for each in kernel.allocations if each.buffer.name == taken[0]]
        ops = (op for run in self._site.runs for op in run.launched.kernel.ops() if op.receiver in queues)
        is_scratch = all(op.kind in (OpKind.ALLOC, OpKind.FREE) for op in ops)
        return bool(queues) and is_scratch and all(each.is_tracked and each.positions in allowed for each in queues)

    def _is_layout_free(self) -> bool:
        """Whether no code can tell where the buffers lie."""
        for kernel in dict.fromkeys(run.launched.kernel for run in self._site.runs):
            memories = (each for op in kernel.ops() for ref in op.reads + op.writes for each in ref.memory.candidates)
            is_placing = any(op.has(Trait.PLACES_IN_UB) or op.has(Trait.MAKES_POOL) for op in kernel.ops())
            if not kernel.is_entry_point or is_placing or any(each.is_placed for each in memories):
                return False
        return True

    def _remove_buffers(self) -> Iterator[Edit]:
        """Gives the edits of declarations that also name other buffers."""
        record, function, symbols = self._record, self._site.function, self._unit.symbols
        is_own = (
            record and record.file is self._file and sum(isinstance(e, Record) for e in symbols.named(record.name)) == 1
        )
        members = [each.variable for each in record.members] if record and is_own else []
        methods = [each for each in self._unit.functions if symbols.owner(each) is record] if members else [function]
        declarations: dict[int, list[syntax.Variable]] = {}
        for variable in (*members, *function.body.locals):
            if OBJECT_KINDS.get(variable.type.name) in ("queue", "buffer"):
                declarations.setdefault(variable.statement_start, []).append(variable)
        for start, variables in declarations.items():
            names = self._file.span(variables[0].start, variables[-1].end)
            whole = self._file.span(start, self._file.code.index(b";", names.end) + 1)
            listed = self._file.code[names.start : whole.end - 1].decode(errors="replace").replace(",", " ").split()
            if listed != [each.name for each in variables] or not own_lines(self._file, whole):
                continue
            kept = [each.name for each in variables if not self._remove_set_up(each, methods, each in members)]
            if not kept:
                self._removed.append(whole)
            elif len(kept) < len(variables):
                yield Edit.replace(names, ", ".join(kept))
        for method in methods:
            self._remove_locals(method)
            for statement, _ in _statements(method):
                inside = arm.statements if (arm := _lone_arm(statement)) else ()
                is_empty = inside and all(self._is_gone(each.start) for each in inside)
                if is_empty and inside[0].span in self._removed and self._can_go(statement.span):
                    self._removed.append(statement.span)

    def _remove_set_up(self, buffer: syntax.Variable, methods: list[Function], is_member: bool) -> bool:
        """Whether nothing else is left of a buffer than its `InitBuffer` calls, which then go."""
        tokens, scope = self._file.tokens, self._site.function.extent
        found = (at for at in tokens.find(buffer.name) if not (is_member and self._is_anothers(at)))
        uses = [at for at in map(tokens.start, found) if is_member or scope.start <= at < scope.end]
        left = [at for at in uses if at != buffer.start and not self._is_gone(at)]
        if self._is_needed(buffer) or len(left) + 1 == len(uses):
            return False
        calls = [
            (statement, block, method)
            for method in methods
            for statement, block in _statements(method)
            if _sets_up(statement, buffer.name)
        ]
        if len(calls) != len(left) or (is_member and self._is_named_elsewhere(buffer.name)):
            return False
        spans = [self._with_its_branch(*each) for each in calls]
        if not all(each and self._can_go(each) for each in spans):
            return False
        self._removed += filter(None, spans)
        return True

    def _with_its_branch(self, statement: syntax.Stmt, block: syntax.Block, method: Function) -> Span | None:
        """An `if` goes with its last statement. None if some other block may be left empty."""
        others = [each for each in block.statements if each is not statement and not self._is_gone(each.start)]
        if not all(isinstance(each, syntax.Declaration) for each in others):
            return statement.span
        for outer, around in _statements(method):
            if _lone_arm(outer) is block:
                return statement.span if others else self._with_its_branch(outer, around, method)
        return None

    def _is_anothers(self, index: int) -> bool:
        """Whether a name is that of another class's own member."""
        tokens, symbols = self._file.tokens, self._unit.symbols
        at = self._file.span(tokens.start(index), tokens.end(index))
        if tokens[index - 1] in (".", "::") or (tokens[index - 1] == "->" and tokens[index - 2] != "this"):
            return False
        others = symbols.members_named(tokens[index]).keys() - {self._record}
        functions = (each for each in self._unit.functions if each.extent.contains(at))
        is_declared = any(each.span == at for other in others for each in other.members)
        return is_declared or any(symbols.owner(each) in others for each in functions)

    def _is_named_elsewhere(self, name: str) -> bool:
        """By a macro, a base, or by any file that is compiled with this one and knows the class."""
        assert self._record is not None
        if name in named_by_macros(self._unit.symbols.macros, self._unit.symbols):
            return True
        project, path, folders = self._unit.project, self._unit.source.path, self._unit.options.include_paths
        own = set(include_closure(project, path, folders))
        users = (
            each
            for user in includers(project, path, folders)
            for each in (user, *include_closure(project, user, folders))
        )
        for other in {*own, *users} - {path}:
            data = project.source(other).data
            if mentions(data, name) and (other in own or mentions(data, self._record.name)):
                return True
        return False


def _statements(function: Function) -> list[tuple[syntax.Stmt, syntax.Block]]:
    blocks = (each for each in function.body.block.walk() if isinstance(each, syntax.Block) and has_braces(each))
    return [(statement, block) for block in blocks for statement in block.statements]


def _lone_arm(statement: syntax.Stmt) -> syntax.Block | None:
    """That of an `if` which does nothing else."""
    if not isinstance(statement, syntax.If) or statement.kind not in ("if", "constexpr") or statement.otherwise:
        return None
    arm = statement.then
    is_plain = b";" not in statement.file.code[statement.start : arm.start] and _is_pure(statement.condition)
    return arm if is_plain and isinstance(arm, syntax.Block) else None


def _only_sets(statement: syntax.Stmt, variable: syntax.Variable) -> bool:
    """Such as `if (bytes < 32) { bytes = 32; }`."""
    if arm := _lone_arm(statement):
        return bool(arm.statements) and all(_only_sets(each, variable) for each in arm.statements)
    expr = statement.expr if isinstance(statement, syntax.ExprStmt) else None
    is_own = variable.type.name in ARITHMETIC and not variable.type.reference
    return is_own and isinstance(expr, syntax.Assign) and expr.target.text == variable.name and _is_pure(expr.value)


def _method(node: syntax.Node | None, kind: OpKind) -> tuple[str, list[str]] | None:
    """The receiver and the arguments of a call of that kind."""
    if not isinstance(node, syntax.CallExpr) or not isinstance(node.callee, syntax.Member):
        return None
    receiver, *args = (each.text.removeprefix("this->") for each in (node.callee.base, *node.args))
    return (receiver, args) if call_named(node.callee.member.name).kind is kind else None


def _sets_up(statement: syntax.Stmt, name: str) -> bool:
    call = statement.expr if isinstance(statement, syntax.ExprStmt) else None
    found = _method(call, OpKind.INIT_BUFFER)
    return (
        isinstance(call, syntax.CallExpr)
        and found is not None
        and found[1][:1] == [name]
        and all(map(_is_pure, call.args))
    )


def _is_pure(value: syntax.Expr | None) -> bool:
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
