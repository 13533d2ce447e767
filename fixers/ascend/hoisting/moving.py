"""Moves some calls out of a loop and its helpers, together with the declarations that they need."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from kernlint.analyzer.ascend.api import MemoryExtent, OpKind, Trait
from kernlint.analyzer.ascend.ir.events import Call, Event, Jump, Loop, Op
from kernlint.analyzer.ascend.ir.objects import Object
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.declarations import Function
from kernlint.analyzer.edits import Edit
from kernlint.fixers.ascend.hoisting.variables import (
    aliased,
    has_side_effects,
    names_changed,
    names_in,
    names_read,
    path_of,
)
from kernlint.fixers.ascend.statements import has_braces, mentions, named_by_macros, replacement, whole_statement
from kernlint.fixers.ascend.writing import Names, copied, rewritten, with_parentheses, words
from kernlint.fixers.registry import Refusal


@dataclass(eq=False)
class Part:
    """What leaves one block: the loop's body, or that of a helper which the loop calls."""

    call: Call
    function: Function
    block: syntax.Block
    seeds: list[syntax.Stmt] = field(default_factory=list)
    """The statements of the calls that move."""
    needed: list[syntax.Stmt] = field(default_factory=list)
    """Those and what they depend on, in order."""
    renames: dict[str, str] = field(default_factory=dict)

    def declared(self, statements: Sequence[syntax.Stmt]) -> set[str]:
        return {each.name for one in statements if isinstance(one, syntax.Declaration) for each in one.variables}

    @property
    def is_whole(self) -> bool:
        return len(self.needed) == len(self.block.statements)


class Move:
    """Each refusal names what would mean something else in front of the loop."""

    def __init__(self, loop: Loop, ops: Sequence[Op], unit: TracedUnit) -> None:
        function, body = loop.call.function if loop.call else None, loop.node.body
        if loop.call is None or function is None or loop.node.file.source.path != unit.source.path:
            raise Refusal("the loop is in a macro or in another file")
        if not isinstance(body, syntax.Block):
            raise Refusal("the loop's body has no braces")
        self._loop, self._symbols, self._function = loop, unit.symbols, function
        self._names = Names(unit, function.extent)
        self.own = Part(loop.call, function, body)
        self._helpers: dict[Call, Part] = {}
        for op in ops:
            self.part_of(op).seeds.append(whole_statement(op)[0])
        self._ops = ops
        self._changed = names_changed(loop.node, self._symbols) | aliased(function)

    def part_of(self, op: Op) -> Part:
        """Refuses unless the operation is a statement that every pass runs, in the loop or in its helper."""
        call, part = op.call, self.own
        if call is not None and call is not self.own.call:
            if call.function is None or call.call is not self.own.call or not call.certain:
                raise Refusal(f"line {op.span.line} is more than one plain call away from the loop")
            self._require_in(call, self.own)
            part = self._helpers.setdefault(call, Part(call, call.function, call.function.body.block))
            if any(isinstance(each, Jump) and each.target is call for each in call.walk()):
                raise Refusal(f"`{call.function.name}` may return early")
        self._require_in(op, part)
        return part

    def written(
        self, dropped: Sequence[syntax.Stmt] = (), held: tuple[Op, str] | None = None
    ) -> tuple[list[str], list[Edit]]:
        """The lines for the place in front of the loop, and the edits that take them out of it.

        The caller removes the `dropped` statements itself. `held` gives a helper's `DeQue` a member to assign to.
        """
        lines: dict[syntax.Stmt, list[str]] = {}
        edits: list[Edit] = []
        inputs: dict[syntax.Stmt, list[syntax.Node]] = {}
        for part in self._helpers.values():
            statement = whole_statement(part.call)[0]
            self._slice(part, {each: [each] for each in part.seeds})
            if part.is_whole and not (held and held[0].call is part.call):
                lines[statement], inputs[statement] = self._whole_call(part, statement)
                edits.append(replacement(statement, []))
            else:
                lines[statement], inputs[statement] = self._inlined(part, held)
                edits += self._removals(part, dropped, held is not None and held[0].call is part.call)
        outside = self._slice(self.own, {**{each: [each] for each in self.own.seeds}, **inputs})
        self.require_unchanged(outside)
        moved = [each for each in self.own.needed if each not in inputs]
        self._require_movable(moved, dropped)
        lines |= {each: copied(each.file, each.start, each.end, comments=False) for each in moved}
        edits += (replacement(each, []) for each in moved)
        return [line for each in self.own.needed for line in lines[each]], edits

    def require_unchanged(self, names: set[str]) -> None:
        init = self._loop.node.init
        counters = self.own.declared([init] if init else [])
        if changing := sorted(names & (self._changed | counters)):
            raise Refusal(f"the load needs `{changing[0]}`, which the loop may set")

    def require_same_meaning(self, part: Part, names: set[str]) -> None:
        """Words from a helper must mean the same in the loop's function."""
        function, own = part.function, self._function
        if part is self.own:
            return
        is_alike = (function.namespace, function.owner_args) == (own.namespace, own.owner_args)
        if not is_alike or part.call.this is not self.own.call.this or function.file is not own.file:
            raise Refusal(f"`{function.name}` belongs to another class, namespace or file than the loop")
        hidden = {each.name for each in (*own.parameters, *own.body.locals)} | {each.name for each in own.body.aliases}
        private = {each.name for each in (*function.template, *own.template)} - set(own.owner_args)
        private |= {each.name for each in function.body.aliases}
        if clashing := sorted(names & (hidden | private)):
            raise Refusal(f"`{clashing[0]}` means something else in `{own.name}` than in `{function.name}`")

    def _require_in(self, event: Event, part: Part) -> None:
        if whole_statement(event)[1] is not part.block or not has_braces(part.block):
            raise Refusal(f"line {event.span.line} is in a block of its own, which not every pass or build may run")

    def _slice(self, part: Part, seeds: dict[syntax.Stmt, list[syntax.Node]]) -> set[str]:
        """Fills in `part.needed`, and returns the names that it reads from outside the block."""
        statements = part.block.statements
        last = max(map(statements.index, seeds))
        local, wanted, outside = part.declared(statements[: last + 1]), set[str](), set[str]()
        for statement in reversed(statements[: last + 1]):
            expr = statement.expr if isinstance(statement, syntax.ExprStmt) else None
            declared = part.declared([statement])
            is_assigned = isinstance(expr, syntax.Assign) and not wanted.isdisjoint(path_of(expr.target)[-1:])
            if statement in seeds or declared & wanted or is_assigned:
                part.needed.insert(0, statement)
                for node in seeds.get(statement, [statement]):
                    self._require_pure(node, part)
                    wanted |= names_in(node) & local
                    outside |= names_read(node, self._symbols) - (names_in(node) & local) - self._fields(node, local)
            elif changed := sorted(wanted & names_changed(statement, self._symbols)):
                raise Refusal(f"the load needs `{changed[0]}`, which line {statement.span.line} may set")
            wanted -= declared
        if wanted:
            raise Refusal(f"`{min(wanted)}` is declared twice around the load")
        self._require_not_stepped(part)
        return outside

    def _require_not_stepped(self, part: Part) -> None:
        """Some of the vendor's calls assign an argument, which the code does not show."""
        variables = {each for one in part.needed if isinstance(one, syntax.Declaration) for each in one.variables}
        for op in (each for each in self._loop.ops() if each not in self._ops and _assigns_arguments(each)):
            scalars = (cell for cell in op.cells if cell and not isinstance(cell.value, Object))
            if cell := next((each for each in scalars if each.declaration in variables), None):
                raise Refusal(f"line {op.span.line} may change `{cell.name}`, which the load needs")

    def _fields(self, node: syntax.Node, local: set[str]) -> set[str]:
        """Those of the block's own structures, such as the `blockLen` of a copy's parameters."""
        paths = (path_of(each) for each in node.walk() if isinstance(each, syntax.Member))
        return {name for path in paths if path[-1] in local for name in path}

    def _require_pure(self, node: syntax.Node, part: Part) -> None:
        expr = node.expr if isinstance(node, syntax.ExprStmt) else node
        for each in (expr.target, expr.value) if isinstance(expr, syntax.Assign) and expr is not node else (expr,):
            if has_side_effects(each, self._symbols):
                raise Refusal(f"line {node.span.line} also changes a variable")
        for event in (self._loop if part is self.own else part.call).walk():
            if event.call is part.call and node.span.contains(event.span) and event not in self._ops:
                ops = [event] if isinstance(event, Op) else event.ops() if isinstance(event, Call) else []
                if any(op.kind is not OpKind.GET for op in ops):
                    raise Refusal(f"the load needs line {node.span.line}, which does other work too")

    def _whole_call(self, part: Part, statement: syntax.Stmt) -> tuple[list[str], list[syntax.Node]]:
        """A helper that does nothing else is called in front of the loop. An argument that it ignores becomes 0."""
        function, node = part.function, part.call.node
        assert isinstance(node, syntax.CallExpr)
        if not isinstance(statement, syntax.ExprStmt) or statement.expr is not node:
            raise Refusal(f"the loop uses what `{function.name}` returns")
        own = {each.name for each in (*function.parameters, *function.body.locals)}
        read = set[str]().union(*(names_read(each, self._symbols) - self._fields(each, own) for each in part.needed))
        self.require_unchanged(read - own)
        if changed := sorted(names_changed(part.block, self._symbols) & {each.name for each in function.parameters}):
            raise Refusal(f"`{function.name}` changes `{changed[0]}`")
        pairs = zip(function.parameters, node.args, strict=False)
        idle = [arg for each, arg in pairs if self._is_idle(each, arg, function)]
        zeros = [(arg.start, arg.end, "0") for arg in idle]
        inputs: list[syntax.Node] = [node.callee, *(arg for arg in node.args if arg not in idle)]
        return copied(node.file, statement.start, statement.end, replacements=zeros, comments=False), inputs

    def _is_idle(self, parameter: syntax.Variable, given: syntax.Expr, function: Function) -> bool:
        is_plain = parameter.type.name.removeprefix("u").startswith("int") and not parameter.type.reference
        is_counter = isinstance(given, syntax.Name) and given.name in self._changed
        is_alone = len([each for each in self._symbols.named(function.name) if getattr(each, "is_definition", 0)]) == 1
        return is_plain and is_counter and is_alone and not mentions(function.body.block, parameter.name)

    def _inlined(self, part: Part, held: tuple[Op, str] | None) -> tuple[list[str], list[syntax.Node]]:
        """Copies statements out of a helper. A parameter becomes a variable of its type, so conversions stay."""
        function, node = part.function, part.call.node
        assert isinstance(node, syntax.CallExpr)
        local, spelled = part.declared(part.needed), set[str]().union(*map(names_in, part.needed))
        parameters = [(at, each) for at, each in enumerate(function.parameters) if each.name in spelled - local]
        own = local | {each.name for _, each in parameters}
        read = set[str]().union(*(names_read(each, self._symbols) - self._fields(each, own) for each in part.needed))
        self.require_same_meaning(part, (spelled - own).union(*(names_in(each.type) for _, each in parameters)))
        self.require_unchanged(read - own)
        lines, changed = [], names_changed(part.block, self._symbols)
        for at, parameter in parameters:
            if at >= len(node.args) or parameter.name in changed:
                raise Refusal(f"`{function.name}` sets its parameter `{parameter.name}`")
            name = part.renames[parameter.name] = self._names.like(parameter.name)
            given = rewritten(node.file, *with_parentheses(node.args[at]), comments=False)
            lines.append(f"{parameter.head.decode().lstrip()}{name} = {given};")
        is_held = held is not None and held[0].call is part.call
        taking = whole_statement(held[0])[0] if held and is_held else None
        part.renames |= {
            name: self._names.like(name) for name in sorted(local - part.declared([taking] if taking else []))
        }
        for each in part.needed:
            if held and each is taking:
                call = held[0].node
                lines.append(f"{held[1]} = {' '.join(copied(call.file, call.start, call.end, part.renames))};")
            else:
                lines += copied(each.file, each.start, each.end, part.renames, comments=False)
        return lines, [node.args[at] for at, _ in parameters]

    def _removals(self, part: Part, dropped: Sequence[syntax.Stmt], holds: bool) -> list[Edit]:
        """A declaration stays in its helper for as long as something there uses it."""
        gone = [*part.seeds, *dropped]
        for statement in reversed([each for each in part.needed if isinstance(each, syntax.Declaration)]):
            names = part.declared([statement])
            fills = [each for each in part.needed if _assigned(each) in names and each not in part.seeds]
            rest = [each for each in part.block.statements if each is not statement and each not in (*gone, *fills)]
            is_used = any(mentions(each, name) for each in rest for name in names)
            if not is_used:
                gone += (statement, *fills)
            elif statement in part.seeds and not (holds and statement is part.seeds[-1]):
                raise Refusal(f"`{part.function.name}` goes on using `{min(names)}`")
        return [replacement(each, []) for each in dict.fromkeys(gone) if each not in dropped]

    def _require_movable(self, moved: Sequence[syntax.Stmt], dropped: Sequence[syntax.Stmt]) -> None:
        """A variable of the loop's body then lasts through all passes, and is in scope after the loop."""
        rest = [each for each in self.own.block.statements if each not in (*moved, *dropped)]
        changed = set[str]().union(*(names_changed(each, self._symbols) for each in rest))
        body, whole = self.own.block, self._function.body.block
        for name in sorted(self.own.declared(moved)):
            if name in changed:
                raise Refusal(f"the loop may change `{name}` after the load")
            is_parameter = any(each.name == name for each in self._function.parameters)
            if is_parameter or len(mentions(whole, name)) > len(mentions(body, name)):
                raise Refusal(f"`{name}` is also a name outside the loop")
        for statement in moved:
            names = self.own.declared([statement]) | set(filter(None, [_assigned(statement)]))
            for earlier in (each for each in rest if each.start < statement.start):
                spelled = names_in(earlier)
                if used := sorted(names & (spelled | named_by_macros(spelled, self._symbols))):
                    raise Refusal(f"line {earlier.span.line} needs `{used[0]}` as it is before the load sets it")
        around = (name for name, at, _ in words(whole.file, whole.start, whole.end) if not body.start <= at < body.end)
        if hidden := sorted(self.own.declared(moved) & named_by_macros(around, self._symbols)):
            raise Refusal(f"a macro names `{hidden[0]}` outside the loop")


def _assigns_arguments(op: Op) -> bool:
    steps = "POST_MODE_UPDATE" in op.modes or op.api.extent is MemoryExtent.STREAM or op.has(Trait.COUNTS_DOWN)
    return steps or op.kind in (OpKind.ALLOC, OpKind.DEQUEUE, OpKind.UNKNOWN)


def _assigned(statement: syntax.Stmt) -> str | None:
    expr = statement.expr if isinstance(statement, syntax.ExprStmt) else None
    return next(reversed(path_of(expr.target)), None) if isinstance(expr, syntax.Assign) else None
