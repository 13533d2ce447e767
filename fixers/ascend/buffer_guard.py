"""Writes the run-time test that gives queues more buffers only when the kernel's whole UB use fits."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from kernlint.analyzer.ascend.analyses.budget import Budget
from kernlint.analyzer.ascend.api import BLOCK_BYTES
from kernlint.analyzer.ascend.host.declared_ub import reserved_bytes
from kernlint.analyzer.ascend.ir.buffers import Allocation
from kernlint.analyzer.ascend.ir.events import Branch, Jump, Op
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.declarations import Function
from kernlint.analyzer.cpp.printer import Printer
from kernlint.analyzer.cpp.types import is_element_size
from kernlint.analyzer.edits import Edit
from kernlint.analyzer.source import Span
from kernlint.analyzer.symbolic.normal_form import polynomial_of
from kernlint.analyzer.symbolic.opcodes import ORDERINGS, Opcode
from kernlint.analyzer.targets import KIB
from kernlint.fixers.ascend.conversions import may_be_negative
from kernlint.fixers.ascend.users import place
from kernlint.fixers.ascend.writing import Names, factor, operand, rewritten, with_parentheses, words
from kernlint.fixers.registry import Refusal

_MOST_TERMS = 16
_DEEPEST_SUBSTITUTION = 1


@dataclass(frozen=True)
class BufferGuard:
    """`budget.anchors` get `more` buffers where they had `fewer`."""

    unit: TracedUnit
    budget: Budget
    fewer: int
    more: int
    moves_calls: bool = False
    """Whether the guard and its calls go after the function's other allocations, whose sizes are known by then."""
    host_reserve: int = 0
    """The bytes that the host's tiling keeps free, if the limit leaves those."""

    def edits(self, limit: int) -> list[Edit]:
        """The first holds the guard. Raises `Refusal` if the sizes cannot be written down at its place."""
        anchors, function = self.budget.anchors, self._function()
        block, statement = _first_statement(function, [each.op.node for each in anchors])
        source, indent = function.file.source, function.file.source.indent_at(statement.start)
        start = self._end_of_allocations(block) if self.moves_calls else _above_comments(statement, block)
        *lines, count = self._test(function, start, limit)
        text = Printer.following(function.file.code).render(lines, indent)
        counts = [Edit.replace(each.op.argument(1).span, count) for each in anchors]
        if self.moves_calls:
            calls = [_whole_lines(each.op.node, block) for each in anchors]
            moved = (_with_edit(span, edit).rstrip() for span, edit in zip(calls, counts, strict=True))
            return [
                Edit.insert(source, start, "\n".join((indent + text, *moved, ""))),
                *(Edit(span, b"") for span in calls),
            ]
        on_own_line = not source.decode(source.line_starts[source.line_number(start) - 1], start).strip()
        return [Edit.insert(source, start, f"\n{indent}" * (not on_own_line) + f"{text}\n{indent}"), *counts]

    @property
    def padded(self) -> int:
        """How many buffers may take a block more than their sizes add up to."""
        return sum(self._most_buffers(each) for each in self.budget.allocations if not _is_whole(each))

    def total(self, function: Function, start: int) -> str:
        """The bytes of all buffers as they are, written for a place in a function."""
        return self._sum(self.budget.allocations, function, start, with_counts=True)

    def _test(self, function: Function, start: int, limit: int) -> list[str]:
        """The guard's lines, then the name of the count that it leaves."""
        anchors, allocations = self.budget.anchors, self.budget.allocations
        if len(allocations) > 2 * _MOST_TERMS:
            raise Refusal(f"a guard over {len(allocations)} buffers would not be readable")
        names = Names(self.unit, function.extent if function.file is self.unit.file else None)
        streams, others = names.fresh("stream", "bytes"), names.fresh("other", "bytes")
        room, count = names.fresh("ub", "limit"), names.fresh("buffer", "count")
        guarded = {place(each) for each in anchors}
        rest = [each for each in allocations if place(each) not in guarded]
        what = "A second buffer lets" if self.more == 2 else "More buffers let"
        size = f"{limit // KIB} * 1024" if limit % KIB == 0 else str(limit)
        padded = self.padded
        reserved = reserved_bytes(self.budget) // KIB
        why = f"{reserved} KiB for API scratch space and the SIMT cache"
        if self.host_reserve:
            why = f"the {self.host_reserve} bytes that the host's tiling keeps free"
        needed = f"{self.more} * {streams}" + f" + {others}" * bool(rest)
        return [
            f"// {what} copies overlap with compute, but only if everything still fits in UB.",
            *[f"// The limit leaves {why}."] * bool(reserved or self.host_reserve),
            f"constexpr uint64_t {room} = {size}"
            + (f" - {padded} * {BLOCK_BYTES};  // InitBuffer rounds each buffer up" if padded else ";"),
            f"const uint64_t {streams} = {self._sum(anchors, function, start, with_counts=False)};",
            *([f"const uint64_t {others} = {self._sum(rest, function, start, with_counts=True)};"] if rest else []),
            f"const uint8_t {count} = ({needed} <= {room}) ? {self.more} : {self.fewer};",
            count,
        ]

    def _end_of_allocations(self, block: syntax.Block) -> int:
        """The start of the line after the block's last statement that allocates."""
        anchors = self.budget.anchors
        around = anchors[0].op.parent
        last = [each.op for each in self.budget.allocations if around and each.op.is_inside(around)][-1]
        nodes = (event.node for event in (last, *last.ancestors()))
        written = [node for node in nodes if node.file is block.file and block.start < node.start < block.end]
        statement = next((each for each in block.statements if written and each.end > written[0].start), None)
        queues = {each.buffer for each in anchors}
        between = (each for each in self.budget.kernel.events if anchors[0].op.order < each.order < last.order)
        in_the_way = (isinstance(each, Jump) or (isinstance(each, Op) and each.receiver in queues) for each in between)
        if statement is None or any(in_the_way):
            raise Refusal("the queues are used before the other buffers are set up")
        return _whole_lines(statement, block).end

    def _function(self) -> Function:
        calls = {each.op.call for each in self.budget.anchors}
        call = next(iter(calls))
        if len(calls) > 1 or call is None or call.function is None:
            raise Refusal("the queues are set up in several functions, so one guard cannot cover them")
        return call.function

    def _most_buffers(self, allocation: Allocation) -> int:
        count = allocation.count.bare
        arms = [arm.integer or 0 for arm in count.args[1:]] if count.op is Opcode.SELECT else [2]
        is_deepened = allocation in self.budget.anchors and self.more != self.fewer
        return self.more if is_deepened else allocation.count.integer or max(arms)

    def _sum(self, allocations: Sequence[Allocation], function: Function, start: int, *, with_counts: bool) -> str:
        terms: Counter[str] = Counter()
        for each in allocations:
            check_safe_to_hoist(each, function, start)
            arguments = [each.op.argument(index) for index in range(1, len(each.op.args))]
            size = self._at_guard(arguments[-1], each, function, start)
            if with_counts and each.count.integer is None:
                terms[f"{operand(self._at_guard(arguments[0], each, function, start))} * {factor(size)}"] += 1
            else:
                terms[size] += (each.count.integer or 0) if with_counts else 1
        if len(terms) > _MOST_TERMS:
            raise Refusal(f"a guard over {len(terms)} different sizes would not be readable")
        if list(terms.values()) == [1]:
            return next(iter(terms))
        return " + ".join(factor(size) if times == 1 else f"{times} * {factor(size)}" for size, times in terms.items())

    def _at_guard(self, node: syntax.Node, each: Allocation, function: Function, start: int, depth: int = 0) -> str:
        """An expression as it would be written at the guard: locals that come later are spelled out."""
        call = each.op.call
        home = call.function if call else None
        if any(isinstance(part, syntax.Assign) for part in node.walk()) or depth > _DEEPEST_SUBSTITUTION:
            raise Refusal(f"the size of `{each.buffer.name}` cannot be computed before the queues are set up")
        renames: dict[str, str] = {}
        used = {name for name, _, _ in words(node.file, node.start, node.end)}
        for local in home.body.locals if home else ():
            is_later = home is not function or local.start > start or not _encloses(function, local, start)
            if local.name in used and local.start < node.start and is_later and local.value is not None:
                renames[local.name] = self._at_guard(local.value, each, function, start, depth + 1)
        if call and home and home is not function and isinstance(call.node, syntax.CallExpr):
            passed = zip(home.parameters, call.node.args, strict=False)
            renames |= {parameter.name: argument.text for parameter, argument in passed if parameter.name in used}
        return " ".join(rewritten(node.file, *with_parentheses(node), renames, comments=False).split())


def _whole_lines(node: syntax.Node, block: syntax.Block) -> Span:
    """The lines of the block's statement that is `node`, with their line end. Nothing else may share them."""
    statement = next((each for each in block.statements if each.start == node.start), None)
    source, code = block.file.source, block.file.code
    is_directive = isinstance(node, syntax.If) and node.kind == "directive"
    if statement is None or is_directive or statement.span.end_line >= len(source.line_starts):
        raise Refusal("the queues are set up under conditions")
    lines = Span(source, source.line_starts[statement.span.line - 1], source.line_starts[statement.span.end_line])
    if code[lines.start : statement.start].strip() or code[statement.end : lines.end].strip():
        raise Refusal("the queues are set up on lines that hold other code")
    return lines


def _with_edit(span: Span, edit: Edit) -> str:
    source = span.source
    return (
        source.decode(span.start, edit.span.start) + edit.replacement.decode() + source.decode(edit.span.end, span.end)
    )


def _is_whole(allocation: Allocation) -> bool:
    return polynomial_of(allocation.size).is_multiple_of(BLOCK_BYTES)


def check_safe_to_hoist(allocation: Allocation, function: Function, start: int) -> None:
    """A size that is computed only under a run-time condition may be negative, or divide by zero, without it."""
    conditions = [arm for arm in allocation.op.guards if not _contains(arm.node, function, start)]
    for jump in (each for region in allocation.op.ancestors() for each in region.walk() if isinstance(each, Jump)):
        is_passed = jump.node.file is function.file and function.start <= jump.node.start < start
        if jump.order < allocation.op.order and jump.target and allocation.op.is_inside(jump.target) and not is_passed:
            conditions += (arm for arm in jump.guards if arm.is_inside(jump.target))
    if not any(isinstance(arm.parent, Branch) and not arm.parent.is_compile_time for arm in conditions):
        return
    signed = {each.value for each in polynomial_of(allocation.size).atoms() if may_be_negative(each.value)}
    tested = (
        side.bare for arm in conditions for each in arm.condition.walk() if each.op in ORDERINGS for side in each.args
    )
    if not signed.isdisjoint(tested):
        raise Refusal(f"the size of `{allocation.buffer.name}` may be negative without its condition")
    for value in allocation.size.walk():
        is_fresh = (span := value.span) is not None and not (span.source is function.file.source and span.start < start)
        divides = value.op in (Opcode.DIV, Opcode.MOD, Opcode.CEIL_DIV) and value.args[1].const is None
        subtracts = value.op is Opcode.SUB and any(factor < 0 for factor in polynomial_of(value).terms.values())
        may_crash = (divides and not is_element_size(value.args[1].bare)) or value.op is Opcode.LOAD
        if value.const is None and (subtracts or (is_fresh and may_crash)):
            raise Refusal(f"the size of `{allocation.buffer.name}` means something only under its condition")


def _contains(node: syntax.Node, function: Function, offset: int) -> bool:
    return node.file is function.file and node.start <= offset < node.end


def _blocks(function: Function) -> list[syntax.Block]:
    """Outermost first."""
    return [node for node in function.body.block.walk() if isinstance(node, syntax.Block)]


def _encloses(function: Function, local: syntax.Variable, offset: int) -> bool:
    scope = [block for block in _blocks(function) if block.start <= local.start < block.end][-1]
    return scope.start <= offset < scope.end


def _first_statement(function: Function, calls: Sequence[syntax.Node]) -> tuple[syntax.Block, syntax.Stmt]:
    """The innermost block around all the calls, and its statement that holds the first."""
    first, last = min(call.start for call in calls), max(call.end for call in calls)
    block = [each for each in _blocks(function) if each.start <= first and last <= each.end][-1]
    statement = next(each for each in block.statements if first < each.end)
    if isinstance(statement, syntax.If) and statement.kind == "directive":
        raise Refusal("the queues are set up in several `#if` arms, so one guard cannot cover them")
    return block, statement


def _above_comments(statement: syntax.Stmt, block: syntax.Block) -> int:
    """Where a statement begins, with the comment lines that introduce it."""
    file, start = statement.file, statement.start
    for first, last in reversed(file.lexed.comments):
        if block.start < first and last <= start:
            between = file.source.data[last:start]
            line_start = file.source.line_starts[file.source.line_number(first) - 1]
            if between.strip() or between.count(b"\n") > 1 or file.source.data[line_start:first].strip():
                break
            start = first
    return start
