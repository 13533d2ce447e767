"""The edits that make a buffer hold a batch, in which each row has a slot of its own."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from math import inf
from typing import NamedTuple

from kernlint.analyzer.ascend.ir.events import Op
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.printer import Printer
from kernlint.analyzer.edits import Edit
from kernlint.analyzer.symbolic.normal_form import polynomial_of
from kernlint.analyzer.symbolic.polynomials import Polynomial
from kernlint.fixers.ascend.batching.batch_size import BatchSize
from kernlint.fixers.ascend.batching.call_site import Gaps, fills_whole_blocks, flat
from kernlint.fixers.ascend.batching.passes import row_stride, trips
from kernlint.fixers.ascend.batching.row_buffer import RowBuffer
from kernlint.fixers.ascend.batching.variables import BatchVariables
from kernlint.fixers.ascend.batching.waits import waits_around
from kernlint.fixers.ascend.pass_ordering import store_barrier
from kernlint.fixers.ascend.statements import comments_in, replacement, whole_statement
from kernlint.fixers.ascend.writing import operand
from kernlint.fixers.registry import Refusal


def in_slots(group: Sequence[RowBuffer], size: BatchSize, *, may_overlap: bool) -> list[Edit]:
    """The buffers come in the order of their copies. `may_overlap` if a batch's store may meet an earlier store."""
    variables = BatchVariables(group, size)
    batches = [_declare_batch(each, variables, is_alone=len(group) == 1) for each in group]
    counters = _declare_counters(group[0], variables)
    rewrites = [_SlotRewrite(each, batch, counters, variables) for each, batch in zip(group, batches, strict=True)]
    edits = rewrites[0].storing(may_overlap) if group[0].site.storing else _loading(rewrites)
    return [*variables.edits(), *edits, *(edit for each in rewrites for edit in each.other_uses())]


class _Counters(NamedTuple):
    gm: str
    """Where a batch's first row is stored."""
    slot: str
    rows: str
    left: str


def _declare_batch(row_buffer: RowBuffer, variables: BatchVariables, *, is_alone: bool) -> str:
    whole = _buffer_call(row_buffer.gets[0]) if row_buffer.gets else row_buffer.held
    stem = "" if is_alone else row_buffer.site.ub if row_buffer.site.ub.isidentifier() else row_buffer.buffer.name
    return variables.declare(
        f"{row_buffer.site.space}LocalTensor<{row_buffer.element}>", "batch", first=whole, stem=stem
    )


def _declare_counters(row_buffer: RowBuffer, variables: BatchVariables) -> _Counters:
    found, site = row_buffer.found, row_buffer.site
    gm = variables.declare(f"{site.space}GlobalTensor<{row_buffer.element}>", "gm") if site.storing else ""
    slot, in_batch = (variables.declare("uint32_t", word, first="0") for word in ("slot", "rows"))
    rows = trips(found.loop, found.loop)
    if found.in_pieces:
        if row_buffer.loop.loops[0] is not found.loop:
            raise Refusal("each row is copied in pieces, by several inner loops")
        pieces = trips(row_buffer.loop, found.loop)
        # With no rows, the length of a piece may be 0.
        has_rows = f"{operand(rows)} > 0 && " * ("/" in pieces)
        rows = f"{has_rows}{operand(pieces)} == 1 ? {rows} : 0"
    return _Counters(gm, slot, in_batch, variables.declare("uint64_t", "rows", "left", first=rows))


def _loading(rewrites: Sequence[_SlotRewrite]) -> list[Edit]:
    """The first load counts the batch's rows, and the last `FreeTensor` frees all its buffers."""
    edits: list[Edit] = []
    fills = [(rewrites[0], rewrites[0].count_rows())]
    for each in rewrites:
        statement, (leader, fill) = each.row_buffer.site.statement, fills[-1]
        if each is not leader and _follows(statement, leader.row_buffer.site.statement):
            fill += comments_in(statement)
            edits.append(replacement(statement, []))
        elif each is not leader:
            fills.append((each, fill := []))
        edits += each.loading(fill)
    edits += (leader.at_first_slot(fill) for leader, fill in fills)
    *earlier, last = sorted(rewrites, key=lambda each: each.row_buffer.free.order if each.row_buffer.free else 0)
    edits += (replacement(each.row_buffer.statement(free), []) for each in earlier if (free := each.row_buffer.free))
    return [*edits, last.after_load([line for each in earlier for line in each.release()])]


def _follows(statement: syntax.Stmt, earlier: syntax.Stmt) -> bool:
    return earlier.end <= statement.start and not statement.file.source.data[earlier.end : statement.start].strip()


def _buffer_call(op: Op, argument: str = "") -> str:
    assert isinstance(op.node, syntax.CallExpr)
    return f"{flat(op.node.callee)}({argument})"


class _SlotRewrite:
    def __init__(self, row_buffer: RowBuffer, batch: str, counters: _Counters, variables: BatchVariables) -> None:
        self.row_buffer, self._source = row_buffer, row_buffer.unit.source
        self._printer = Printer.following(row_buffer.unit.file.code)
        self._batch, self._variables = batch, variables
        self._gm, self._slot, self._rows, self._left = counters

    def other_uses(self) -> list[Edit]:
        """The calls that stay in every pass give the row's slot."""
        row_buffer, edits = self.row_buffer, list[Edit]()
        for pair in row_buffer.hand_overs:
            if pair is not row_buffer.batched_hand_over:
                edits += (Edit.replace(pair.enqueue.argument(0).span, self._batch), self._slot_of(pair.dequeue))
        edits += (
            self._slot_of(op, self._batch)
            for op in row_buffer.gets
            if not row_buffer.site.statement.span.contains(op.span)
        )
        return edits

    def storing(self, may_overlap: bool) -> list[Edit]:
        row_buffer, site, block = self.row_buffer, self.row_buffer.site, self._printer.block
        before, after = waits_around(row_buffer)
        barrier = [store_barrier(row_buffer.found.op)] * may_overlap
        flush = [*self._hand_over(), *map(flat, before), *barrier, *self._copy(self._gm), *map(flat, after)]
        begin = block(f"if ({self._slot} == 0)", [f"{self._gm} = {site.gm};", *self.count_rows()])
        edits = [
            self._replace(site.statement, [*begin, *self._next_slot(flush)]),
            *(replacement(each, []) for each in before + after),
        ]
        if row_buffer.alloc and row_buffer.free:
            edits += (self._allocate_first(row_buffer.alloc), self._slot_of(row_buffer.alloc, self._batch))
            edits.append(replacement(row_buffer.statement(row_buffer.free), []))
        if pair := row_buffer.batched_hand_over:
            edits.append(replacement(row_buffer.statement(pair.enqueue), []))
            is_idle = self._is_idle(pair.dequeue)
            edits.append(
                replacement(row_buffer.statement(pair.dequeue), [])
                if is_idle
                else self._slot_of(pair.dequeue, self._batch)
            )
        return [*edits, self._end_of_pass(self._move_held())] if row_buffer.held else edits

    def loading(self, fill: list[str]) -> list[Edit]:
        """Adds the statements that load a batch to `fill`, and returns the edits elsewhere."""
        row_buffer, edits = self.row_buffer, list[Edit]()
        declared_later = self._declared_at_hand_over()
        if row_buffer.alloc and (declared_later or self._is_idle(row_buffer.alloc)):
            fill.append(self._allocation(row_buffer.alloc))
            edits.append(replacement(row_buffer.statement(row_buffer.alloc), []))
        elif row_buffer.alloc:
            edits += (self._allocate_first(row_buffer.alloc), self._slot_of(row_buffer.alloc, self._batch))
        fill += (*self._copy(row_buffer.site.gm, fill), *self._hand_over())
        if pair := row_buffer.batched_hand_over:
            edits.append(replacement(row_buffer.statement(pair.enqueue), []))
            edits.append(declared_later or self._slot_of(pair.dequeue, self._batch))
        return edits

    def _declared_at_hand_over(self) -> Edit | None:
        """For `LocalTensor<T> x = queue.AllocTensor<T>(); copy; EnQue; x = queue.DeQue<T>();` in one block."""
        alloc, pair = self.row_buffer.alloc, self.row_buffer.batched_hand_over
        if alloc is None or pair is None or alloc.call is not pair.dequeue.call:
            return None
        first, last = map(self.row_buffer.statement, (alloc, pair.dequeue))
        assigned = last.expr if isinstance(last, syntax.ExprStmt) else None
        if not (isinstance(first, syntax.Declaration) and isinstance(assigned, syntax.Assign)):
            return None
        is_same = flat(assigned.target) == first.variables[0].name and not comments_in(last)
        is_beside = whole_statement(alloc)[1] is whole_statement(pair.dequeue)[1]
        if not (is_same and is_beside and self._is_idle(alloc, until=last.start)):
            return None
        return Edit.replace(last.span, flat(first).replace(flat(alloc.node), self._in_slot(self._batch)))

    def at_first_slot(self, lines: list[str]) -> Edit:
        return self._replace(self.row_buffer.site.statement, self._printer.block(f"if ({self._slot} == 0)", lines))

    def after_load(self, releases: list[str]) -> Edit:
        row_buffer = self.row_buffer
        if row_buffer.free:
            return self._replace(row_buffer.statement(row_buffer.free), self._next_slot(releases))
        return self._end_of_pass([*self._next_slot([]), *self._move_held()])

    def release(self) -> list[str]:
        return [f"{_buffer_call(free, self._batch)};"] if (free := self.row_buffer.free) else []

    def _allocation(self, alloc: Op) -> str:
        return f"{self._batch} = {_buffer_call(alloc)};"

    def _allocate_first(self, alloc: Op) -> Edit:
        lines = self._printer.block(f"if ({self._slot} == 0)", [self._allocation(alloc)])
        return self._printer.insertion(self._source, self.row_buffer.statement(alloc).start, lines)

    def count_rows(self) -> list[str]:
        """Statements that work out how many rows the next batch will hold."""
        row_buffer, rows, left, capacity = self.row_buffer, self._rows, self._left, self._variables.capacity
        lines = [f"{rows} = {left} < {capacity} ? {left} : {capacity};", f"{left} -= {rows};"]
        if not row_buffer.found.in_pieces:
            return lines
        stride = self._variables.declare(
            "uint64_t", "row", "bytes", first=row_stride(row_buffer.found, row_buffer.element)
        )
        is_whole = f"if ({left} > 0 && {row_buffer.site.length(row_buffer.element)} == {stride})"
        return ["// The pieces of a long row go one at a time.", f"{rows} = 1;", *self._printer.block(is_whole, lines)]

    def _hand_over(self) -> list[str]:
        if not (pair := self.row_buffer.batched_hand_over):
            return []
        return [
            f"{_buffer_call(pair.enqueue, self._batch)};",
            f"{self._batch} = {_buffer_call(pair.dequeue)};",
        ]

    def _next_slot(self, flush: list[str]) -> list[str]:
        lines = [*flush, *self.release(), f"{self._slot} = 0;"]
        return self._printer.block(f"if (++{self._slot} == {self._rows})", lines)

    def _copy(self, gm: str, beside: Sequence[str] = ()) -> list[str]:
        """Parameters that the lines `beside` it declare are used again."""
        row_buffer, site, slot_bytes = self.row_buffer, self.row_buffer.site, self._variables.slot_bytes
        size, length = polynomial_of(row_buffer.allocation.size), polynomial_of(row_buffer.found.copy.row_bytes)
        gap, size = "0", Polynomial.number(self._variables.size.slot) if self._variables.size.slot else size
        is_full = not site.padded_sides and (size == length or fills_whole_blocks(size, length))
        if site.rounds_down or row_buffer.is_general or not is_full:
            used = " - ".join((operand(site.length(row_buffer.element)), *site.padding(row_buffer.element)))
            gap = f"{slot_bytes} / 32 - {used} / 32" if site.rounds_down else f"({slot_bytes} - {used}) / 32"
        written = partial(site.batched, gm, self._batch, self._rows, row_buffer.element, Gaps(ub=gap))
        again = (lines[1:] for lines in map(written, self._variables.locals) if lines[0] in beside)
        return next(again, None) or written(self._variables.local_name("params"))

    def _in_slot(self, batch: str) -> str:
        return f"{batch}[{self._slot} * {self._variables.slot_bytes} / sizeof({self.row_buffer.element})]"

    def _slot_of(self, op: Op, batch: str = "") -> Edit:
        """Edits a call that gave the row's tensor to give the row's slot, in `batch` or in the call's own result."""
        return Edit.replace(op.span, self._in_slot(batch or _buffer_call(op)))

    def _move_held(self) -> list[str]:
        """Moves the variable that holds the tensor on to the next slot. After the last row it is back at slot 0."""
        return [f"{self.row_buffer.held} = {self._in_slot(self._batch)};"] if self.row_buffer.held else []

    def _is_idle(self, op: Op, until: float = inf) -> bool:
        """Whether only the copy and the queue's own calls use the tensor that a call gives."""
        row_buffer, statement = self.row_buffer, self.row_buffer.statement(op)
        assigned = getattr(getattr(statement, "expr", None), "target", None)
        name = (
            statement.variables[0].name if isinstance(statement, syntax.Declaration) else getattr(assigned, "name", "")
        )
        if not isinstance(statement, syntax.Declaration) and op.call is not row_buffer.site.event.call:
            return False
        assert op.call is not None and op.call.function is not None
        if all(each.name != name for each in op.call.function.body.locals):
            return False  # Other methods can see it.
        rewritten = [row_buffer.site.ub_argument, *(call.node for call in row_buffer.calls)]
        names = (each for each in op.call.function.body.block.walk() if isinstance(each, syntax.Name))
        uses = [each for each in names if each.name == name and statement.end <= each.start < until]
        return all(any(node.span.contains(use.span) for node in rewritten) for use in uses)

    def _end_of_pass(self, lines: list[str]) -> Edit:
        body, source = self.row_buffer.loop.node.body, self._source
        if not isinstance(body, syntax.Block) or body.file is not self.row_buffer.unit.file:
            raise Refusal("the loop's body has no braces, or is in another file")
        line_start = source.line_starts[source.line_number(body.end - 1) - 1]
        if source.data[line_start : body.end - 1].strip():
            return Edit.insert(source, body.end - 1, f"{' '.join(line.strip() for line in lines)} ")
        indent = source.indent_at(body.statements[-1].start)
        return Edit.insert(source, line_start, f"{indent}{self._printer.render(lines, indent)}\n")

    def _replace(self, statement: syntax.Stmt, lines: list[str]) -> Edit:
        indent = self._source.indent_at(statement.start)
        return Edit.replace(statement.span, self._printer.render([*comments_in(statement), *lines], indent))
