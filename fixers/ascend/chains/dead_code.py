"""Removes the variables, constants and scratch buffers that only a chain used."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from kernlint.analyzer.ascend.api import OBJECT_KINDS, OpKind, Returns, Trait, call_named
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.declarations import Function, Global, Record
from kernlint.analyzer.cpp.includes import include_closure, includers
from kernlint.analyzer.cpp.tokens import Tokens, mentions
from kernlint.analyzer.cpp.types import ARITHMETIC
from kernlint.analyzer.edits import Edit
from kernlint.analyzer.source import Span
from kernlint.fixers.ascend.chains.arms import flag_test, flags_at
from kernlint.fixers.ascend.chains.call_site import may_order_copies
from kernlint.fixers.ascend.chains.site import Site
from kernlint.fixers.ascend.statements import has_braces, may_name, named_by_macros, own_lines, removal
from kernlint.fixers.ascend.writing import words

_SetUp = tuple[syntax.Stmt, syntax.Block, Function]
"""An `InitBuffer` call, and where it stands."""


class DeadCode:
    """`gone` is the code that the rewrite removes anyway, and `needed` are the names in what takes its place.

    `inside` are those in the vector function.
    """

    def __init__(
        self, site: Site, gone: Collection[Span], needed: Collection[str], inside: Collection[str], unit: TracedUnit
    ) -> None:
        self._site, self._unit, self._file = site, unit, unit.file
        self._gone, self._needed, self._inside = list(gone), needed, inside
        self._removed: list[Span] = []
        self._record = unit.symbols.owner(site.function)

    def edits(self) -> list[Edit]:
        if self._file.lexed.dropped:
            return []
        self._remove_locals(self._site.function)
        shortened = list(self._remove_buffers()) if self._is_layout_free() else []
        self._remove_constants()
        lines = [each for each in self._removed if not any(edit.span.contains(each) for edit in shortened)]
        return [*removal(self._file, lines), *shortened]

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

    def _remove_constants(self) -> None:
        """Those of the class or the file. The last first, as with locals."""
        file, symbols = self._file, self._unit.symbols
        names = {name for each in (*self._gone, *self._removed) for name, _, _ in words(file, each.start, each.end)}
        found = (symbols.named(name) for name in names if name not in self._inside)
        constants = [each[0].variable for each in found if len(each) == 1 and isinstance(each[0], Global)]
        for variable in sorted((each for each in constants if each.file is file), key=lambda each: -each.start):
            is_number = b"constexpr" in variable.head and variable.type.name in ARITHMETIC and not variable.dimensions
            if not is_number or variable.value is None or not _is_pure(variable.value) or self._is_needed(variable):
                continue
            whole = file.span(file.qualifiers_start(variable.statement_start), variable.value.end + 1)
            before = file.code[: whole.start].rstrip()[-1:]
            is_alone = whole.text.endswith(";") and b"," not in variable.head and before in (b";", b"{", b"}", b":")
            uses = map(file.tokens.start, file.tokens.find(variable.name))
            is_unused = is_alone and all(at == variable.start or self._is_gone(at) for at in uses)
            if is_unused and self._can_go(whole) and not self._is_named_elsewhere(variable.name, None):
                self._removed.append(whole)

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
            yield from self._remove_empty_arms(method)

    def _remove_empty_arms(self, method: Function) -> Iterator[Edit]:
        for test in filter(None, (flag_test(each) for each, _ in _statements(method))):
            filled = (arm for arm in test.blocks if arm.statements and not self._is_gone(arm.start))
            empty = [arm for arm in filled if all(each.span in self._removed for each in arm.statements)]
            if len(empty) == 1 and self._is_flag(test.flag):
                yield test.without(empty[0])
            elif len(empty) == 2 and self._can_go(test.statement.span):
                self._removed.append(test.statement.span)

    def _remove_set_up(self, buffer: syntax.Variable, methods: list[Function], is_member: bool) -> bool:
        """Whether nothing else is left of a buffer than its `InitBuffer` calls, which then go.

        If it is still used, only where the chain is not built, those go that are built with the chain.
        """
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
        is_unused = len(calls) == len(left)
        if is_member and self._is_named_elsewhere(buffer.name, self._record):
            return False
        if not is_unused:
            calls = self._built_without_users(calls, left, methods) if is_member else []
        spans = [self._with_its_branch(*each) for each in calls]
        if not all(each and self._can_go(each) for each in spans):
            return False
        self._removed += filter(None, spans)
        return is_unused

    def _built_without_users(self, calls: list[_SetUp], uses: list[int], methods: list[Function]) -> list[_SetUp]:
        """The calls under a flag of the class that the chain is under too, if all other uses are under its opposite."""
        tokens = self._file.tokens
        flags: dict[int, set[tuple[str, bool]]] = {}
        for at in uses:
            index = tokens.between(at, len(self._file.code))[0]
            homes = [each for each in methods if each.file is self._file and each.extent.start <= at < each.extent.end]
            if len(homes) != 1 or not _is_of_this(tokens, index):
                return []
            flags[at] = set(flags_at(homes[0], at))
        for flag, truth in flags_at(self._site.function, self._site.span.start):
            own = [each for each in calls if (flag, truth) in flags_at(each[2], each[0].start)]
            others = (at for at in uses if not any(each.start <= at < each.end for each, _, _ in own))
            if self._is_flag(flag) and all((flag, not truth) in flags[at] for at in others):
                return own
        return []

    def _is_flag(self, name: str) -> bool:
        """A constant of the class is the same in all its methods."""
        members = (each.variable for each in (self._record.members if self._record else ()))
        is_constant = any(each.name == name and b"constexpr" in each.head for each in members)
        return is_constant and name not in self._unit.symbols.macros

    def _with_its_branch(self, statement: syntax.Stmt, block: syntax.Block, method: Function) -> Span | None:
        """An `if` goes with its last statement, and a flag's arm later. None if another block may be left empty."""
        others = [each for each in block.statements if each is not statement and not self._is_gone(each.start)]
        if not all(isinstance(each, syntax.Declaration) for each in others):
            return statement.span
        for outer, around in _statements(method):
            if (test := flag_test(outer)) and self._is_flag(test.flag) and block in test.blocks:
                return statement.span
            if _lone_arm(outer) is block:
                return statement.span if others else self._with_its_branch(outer, around, method)
        return None

    def _is_anothers(self, index: int) -> bool:
        """Whether a name is that of another class's own member."""
        tokens, symbols = self._file.tokens, self._unit.symbols
        at = self._file.span(tokens.start(index), tokens.end(index))
        if not _is_of_this(tokens, index):
            return False
        others = symbols.members_named(tokens[index]).keys() - {self._record}
        functions = (each for each in self._unit.functions if each.extent.contains(at))
        is_declared = any(each.span == at for other in others for each in other.members)
        return is_declared or any(symbols.owner(each) in others for each in functions)

    def _is_named_elsewhere(self, name: str, record: Record | None) -> bool:
        """By a macro, a base, or by any file that is compiled with this one and, for a buffer, knows its class."""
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
            if record is None and b"##" in data:
                return True
            if mentions(data, name) and (other in own or record is None or mentions(data, record.name)):
                return True
        return False


def _is_of_this(tokens: Tokens, index: int) -> bool:
    return tokens[index - 1] not in (".", "::") and (tokens[index - 1] != "->" or tokens[index - 2] == "this")


def _statements(function: Function) -> list[tuple[syntax.Stmt, syntax.Block]]:
    blocks = (each for each in function.body.block.walk() if isinstance(each, syntax.Block) and has_braces(each))
    return [(statement, block) for block in blocks for statement in block.statements]


def _lone_arm(statement: syntax.Stmt) -> syntax.Block | None:
    return arm if isinstance(arm := _lone_branch(statement), syntax.Block) else None


def _lone_branch(statement: syntax.Stmt) -> syntax.Stmt | None:
    """That of an `if` which does nothing else."""
    if not isinstance(statement, syntax.If) or statement.kind not in ("if", "constexpr") or statement.otherwise:
        return None
    arm = statement.then
    is_plain = b";" not in statement.file.code[statement.start : arm.start] and _is_pure(statement.condition)
    return arm if is_plain else None


def _only_sets(statement: syntax.Stmt, variable: syntax.Variable) -> bool:
    """Such as `if (bytes < 32) { bytes = 32; }`."""
    if arm := _lone_branch(statement):
        inside = arm.statements if isinstance(arm, syntax.Block) else (arm,)
        return bool(inside) and all(_only_sets(each, variable) for each in inside)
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
