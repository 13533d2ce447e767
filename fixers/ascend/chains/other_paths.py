"""Confines a buffer to the instances that still use it, which are those that do not have the chain."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby

from kernlint.analyzer.ascend.api import TENSOR_SPACES, OpKind
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.declarations import Function
from kernlint.analyzer.cpp.printer import Printer
from kernlint.analyzer.edits import Edit
from kernlint.fixers.ascend.chains.arms import Flag, flags_at, is_of_the_class, spelled
from kernlint.fixers.ascend.chains.removals import (
    Guard,
    Removals,
    commented_lines,
    is_of_this,
    method_call,
    statements_of,
)
from kernlint.fixers.ascend.statements import before, end_of_line, has_braces, mentions
from kernlint.fixers.ascend.writing import copied

_MOST_CALLS = 3


class OtherPaths:
    def __init__(self, dead: Removals) -> None:
        self._dead, self._file = dead, dead.file
        self._chains = self._flags(dead.site.span.start)
        self._sinking: dict[syntax.Stmt, syntax.Stmt] = {}
        self._guarded: dict[syntax.Stmt, tuple[str, Flag]] = {}

    def serves_the_chain(self, uses: Sequence[int]) -> bool:
        """Whether the rewrite takes away one of a buffer's uses, or of a tensor that is made from it."""
        return any(self._dead.is_gone(at) or self._sinks_to(at) for at in uses)

    def confine(self, calls: Sequence[tuple[syntax.Stmt, Function]], uses: Sequence[int]) -> None:
        """If a condition that holds for the chain holds for none of a buffer's other `uses`, it is not set up there."""
        dead, tokens = self._dead, self._file.tokens
        if not all(is_of_this(tokens, tokens.between(at, len(self._file.code))[0]) for at in uses):
            return
        moves = {at: found for at in uses if (found := self._sinks_to(at))}
        flags = [self._flags(moves[at][1].start if at in moves else at) for at in uses]
        for (flag, truth), test in self._chains.items():
            if not all((flag, not truth) in each for each in flags):
                continue
            own = [each for each, _ in calls if (flag, truth) in self._flags(each.start)]
            either = [pair for pair in calls if all(name != flag for name, _ in self._flags(pair[0].start))]
            if all(is_of_the_class(dead, method, test) for _, method in either):
                dead.removed += (each.span for each in own)
                dead.set_ups += (each.span for each in (*own, *(call for call, _ in either)))
                dead.narrowed += (each.span for each, _ in either)
                self._guarded |= {each: (spelled(test, (flag, not truth)), (flag, not truth)) for each, _ in either}
                self._sinking |= dict(moves.values())
                return

    def finish(self) -> None:
        dead, file, printer = self._dead, self._file, Printer.following(self._file.code)
        dead.removed += (each.span for each in self._sinking)
        for first in dict.fromkeys(self._sinking.values()):
            own = sorted((each for each in self._sinking if self._sinking[each] is first), key=lambda each: each.start)
            gap = [""] * (not isinstance(first, syntax.Declaration))
            dead.changed.append(before(first, [*(line for each in own for line in self._lines(each)), *gap]))
        for block in dict.fromkeys(block for method in dead.methods for _, block in statements_of(method)):
            is_plain = not file.directives_in(block.start, block.end)
            left = [each for each in block.statements if not (is_plain and each.span in dead.removed)]
            for guard, run in groupby(left, self._guarded.get):
                if guard and (calls := list(run)):
                    whole = file.span(calls[0].start, end_of_line(file, calls[-1].end))
                    lines = copied(file, whole.start, whole.end)
                    if any(map(whole.contains, dead.removed)):
                        lines = [*self._lines(calls[0]), *commented_lines(calls[1:])]
                    lines = printer.block(f"if constexpr ({guard[0]})", lines)
                    dead.changed.append(Edit.replace(whole, printer.render(lines, file.source.indent_at(whole.start))))
                    dead.guards.append(Guard(dead.changed[-1], calls, guard[1]))

    def _lines(self, statement: syntax.Stmt) -> list[str]:
        return copied(self._file, statement.start, end_of_line(self._file, statement.end))

    def _flags(self, at: int, depth: int = 0) -> dict[Flag, syntax.If]:
        """Also those that all calls of the method are under."""
        dead, tokens = self._dead, self._file.tokens
        homes = [each for each in dead.methods if each.file is self._file and each.extent.start <= at < each.extent.end]
        if len(homes) != 1 or not dead.members:
            return {}
        own, name = flags_at(dead, homes[0], at), homes[0].name
        if depth == _MOST_CALLS or not name.isidentifier() or dead.record is None or name == dead.record.name:
            return own
        declared = {each.span.start for each in dead.unit.symbols.named(name) if each.file is self._file}
        calls = [index for index in tokens.find(name) if tokens.start(index) not in declared]
        if not calls or not all(is_of_this(tokens, each) for each in calls) or dead.may_be_named(name):
            return own
        first, *rest = (self._flags(tokens.start(each), depth + 1) for each in calls)
        shared = {flag: test for flag, test in first.items() if all(flag in each for each in rest)}
        return own if not shared or dead.is_named_elsewhere(name, dead.record) else shared | own

    def _sinks_to(self, at: int) -> tuple[syntax.Stmt, syntax.Stmt] | None:
        """For `auto tmp = buffer.Get<float>();`, the first statement of the one arm that now uses `tmp`."""
        dead, function = self._dead, self._dead.site.function
        found = [pair for pair in statements_of(function) if pair[0].start <= at < pair[0].end]
        statement, block = max(found, key=lambda pair: pair[0].start, default=(None, None))
        if not isinstance(statement, syntax.Declaration) or block is None or dead.is_gone(at):
            return None
        tensor, *others = statement.variables
        taken = method_call(tensor.value, OpKind.GET)
        is_plain = tensor.type.name in (*TENSOR_SPACES, "auto") and not (others or tensor.static or tensor.dimensions)
        if not is_plain or taken is None or taken[1] or not taken[0].isidentifier() or dead.may_be_named(tensor.name):
            return None
        uses = [each for each in mentions(block, tensor.name) if each >= statement.end]
        left = [each for each in uses if not dead.is_gone(each)]
        for choice in (each for each in dead.site.choices if each.start > statement.start):
            for arm in (each for each in (choice.then, choice.otherwise) if isinstance(each, syntax.Block)):
                is_only_there = left and len(left) < len(uses) and all(arm.start <= each < arm.end for each in left)
                if not is_only_there or not has_braces(arm) or arm.span.contains(dead.site.span):
                    continue
                # Nothing on the way may give a name of the declaration another meaning.
                inner: list[syntax.Variable | syntax.Alias] = [*function.body.locals, *function.body.aliases]
                between = (each for each in inner if statement.end <= each.start < arm.end)
                is_hidden = any(mentions(statement, each.name) for each in between)
                is_clear = not is_hidden and not self._file.directives_in(statement.start, arm.end)
                return (statement, arm.statements[0]) if is_clear and dead.can_go(statement.span) else None
        return None
