"""The edits that make a buffer hold a batch, in which each row has a slot of its own."""

from __future__ import annotations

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
from kernlint.fixers.ascend.statements import comments_in, replacement
from kernlint.fixers.ascend.writing import operand
from kernlint.fixers.registry import Refusal


def in_slots(row_buffer: RowBuffer, size: BatchSize, *, may_overlap: bool) -> list[Edit]:
    """`may_overlap` if a batch's store may meet an earlier store."""
    return _SlotRewrite(row_buffer, size, may_overlap).edits()


class _SlotRewrite:
    def __init__(self, row_buffer: RowBuffer, size: BatchSize, may_overlap: bool) -> None:
        self._row_buffer, self._source = row_buffer, row_buffer.unit.source
        self._printer = Printer.following(row_buffer.unit.file.code)
        self._size, self._may_overlap = size, may_overlap
        self._variables = variables = BatchVariables(row_buffer, size)
        found, space, element = row_buffer.found, row_buffer.site.space, row_buffer.element
        whole = self._buffer_call(row_buffer.gets[0]) if row_buffer.gets else row_buffer.held
        self._batch = variables.declare(f"{space}LocalTensor<{element}>", "batch", first=whole)
        self._gm = variables.declare(f"{space}GlobalTensor<{element}>", "gm") if row_buffer.site.storing else ""
        self._slot = variables.declare("uint32_t", "slot", first="0")
        self._rows = variables.declare("uint32_t", "rows", first="0")
        rows = trips(found.loop, found.loop)
        if found.in_pieces:
            if row_buffer.loop.loops[0] is not found.loop:
                raise Refusal("each row is copied in pieces, by several inner loops")
            pieces = trips(row_buffer.loop, found.loop)
            # With no rows, the length of a piece may be 0.
            has_rows = f"{operand(rows)} > 0 && " * ("/" in pieces)
            rows = f"{has_rows}{operand(pieces)} == 1 ? {rows} : 0"
        self._left = variables.declare("uint64_t", "rows", "left", first=rows)

    def edits(self) -> list[Edit]:
        row_buffer = self._row_buffer
        edits = self._storing() if row_buffer.site.storing else self._loading()
        for pair in row_buffer.hand_overs:
            if pair is not row_buffer.batched_hand_over:
                edits += (Edit.replace(pair.enqueue.argument(0).span, self._batch), self._slot_of(pair.dequeue))
        edits += (
            self._slot_of(op, self._batch)
            for op in row_buffer.gets
            if not row_buffer.site.statement.span.contains(op.span)
        )
        return [*self._variables.edits(), *edits]

    def _storing(self) -> list[Edit]:
        row_buffer, site, block = self._row_buffer, self._row_buffer.site, self._printer.block
        before, after = waits_around(row_buffer)
        barrier = [store_barrier(row_buffer.found.op)] * self._may_overlap
        flush = [*self._hand_over(), *map(flat, before), *barrier, *self._copy(self._gm), *map(flat, after)]
        begin = block(f"if ({self._slot} == 0)", [f"{self._gm} = {site.gm};", *self._count_rows()])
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

    def _loading(self) -> list[Edit]:
        row_buffer, site = self._row_buffer, self._row_buffer.site
        fill, edits = [*self._count_rows(), *self._copy(site.gm), *self._hand_over()], list[Edit]()
        if row_buffer.alloc and self._is_idle(row_buffer.alloc):
            fill.insert(0, self._allocation(row_buffer.alloc))
            edits.append(replacement(row_buffer.statement(row_buffer.alloc), []))
        elif row_buffer.alloc:
            edits += (self._allocate_first(row_buffer.alloc), self._slot_of(row_buffer.alloc, self._batch))
        edits.append(self._replace(site.statement, self._printer.block(f"if ({self._slot} == 0)", fill)))
        if pair := row_buffer.batched_hand_over:
            edits += (replacement(row_buffer.statement(pair.enqueue), []), self._slot_of(pair.dequeue, self._batch))
        if row_buffer.free:
            return [*edits, self._replace(row_buffer.statement(row_buffer.free), self._next_slot([]))]
        return [*edits, self._end_of_pass([*self._next_slot([]), *self._move_held()])]

    def _buffer_call(self, op: Op, argument: str = "") -> str:
        assert isinstance(op.node, syntax.CallExpr)
        return f"{flat(op.node.callee)}({argument})"

    def _allocation(self, alloc: Op) -> str:
        return f"{self._batch} = {self._buffer_call(alloc)};"

    def _allocate_first(self, alloc: Op) -> Edit:
        lines = self._printer.block(f"if ({self._slot} == 0)", [self._allocation(alloc)])
        return self._printer.insertion(self._source, self._row_buffer.statement(alloc).start, lines)

    def _count_rows(self) -> list[str]:
        """Statements that work out how many rows the next batch will hold."""
        row_buffer, rows, left, capacity = self._row_buffer, self._rows, self._left, self._variables.capacity
        lines = [f"{rows} = {left} < {capacity} ? {left} : {capacity};", f"{left} -= {rows};"]
        if not row_buffer.found.in_pieces:
            return lines
        stride = self._variables.declare(
            "uint64_t", "row", "bytes", first=row_stride(row_buffer.found, row_buffer.element)
        )
        is_whole = f"if ({left} > 0 && {row_buffer.site.length(row_buffer.element)} == {stride})"
        return ["// The pieces of a long row go one at a time.", f"{rows} = 1;", *self._printer.block(is_whole, lines)]

    def _hand_over(self) -> list[str]:
        if not (pair := self._row_buffer.batched_hand_over):
            return []
        return [
            f"{self._buffer_call(pair.enqueue, self._batch)};",
            f"{self._batch} = {self._buffer_call(pair.dequeue)};",
        ]

    def _next_slot(self, flush: list[str]) -> list[str]:
        free = self._row_buffer.free
        release = [f"{self._buffer_call(free, self._batch)};"] if free else []
        return self._printer.block(f"if (++{self._slot} == {self._rows})", [*flush, *release, f"{self._slot} = 0;"])

    def _copy(self, gm: str) -> list[str]:
        row_buffer, site, slot_bytes = self._row_buffer, self._row_buffer.site, self._variables.slot_bytes
        size, length = polynomial_of(row_buffer.allocation.size), polynomial_of(row_buffer.found.copy.row_bytes)
        gap, size = "0", Polynomial.number(self._size.slot) if self._size.slot else size
        if site.rounds_down or row_buffer.is_general or not (size == length or fills_whole_blocks(size, length)):
            used = operand(site.length(row_buffer.element))
            gap = f"{slot_bytes} / 32 - {used} / 32" if site.rounds_down else f"({slot_bytes} - {used}) / 32"
        params = self._variables.local_name("params")
        return site.batched(gm, self._batch, self._rows, row_buffer.element, Gaps(ub=gap), params)

    def _in_slot(self, batch: str) -> str:
        return f"{batch}[{self._slot} * {self._variables.slot_bytes} / sizeof({self._row_buffer.element})]"

    def _slot_of(self, op: Op, batch: str = "") -> Edit:
        """Edits a call that gave the row's tensor to give the row's slot, in `batch` or in the call's own result."""
        return Edit.replace(op.span, self._in_slot(batch or self._buffer_call(op)))

    def _move_held(self) -> list[str]:
        """Moves the variable that holds the tensor on to the next slot. After the last row it is back at slot 0."""
        return [f"{self._row_buffer.held} = {self._in_slot(self._batch)};"] if self._row_buffer.held else []

    def _is_idle(self, op: Op) -> bool:
        """Whether only the copy and the queue's own calls use the tensor that a call gives."""
        row_buffer, statement = self._row_buffer, self._row_buffer.statement(op)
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
        uses = [each for each in names if each.name == name and each.start >= statement.end]
        return all(any(node.span.contains(use.span) for node in rewritten) for use in uses)

    def _end_of_pass(self, lines: list[str]) -> Edit:
        body, source = self._row_buffer.loop.node.body, self._source
        if not isinstance(body, syntax.Block) or body.file is not self._row_buffer.unit.file:
            raise Refusal("the loop's body has no braces, or is in another file")
        line_start = source.line_starts[source.line_number(body.end - 1) - 1]
        if source.data[line_start : body.end - 1].strip():
            return Edit.insert(source, body.end - 1, f"{' '.join(line.strip() for line in lines)} ")
        indent = source.indent_at(body.statements[-1].start)
        return Edit.insert(source, line_start, f"{indent}{self._printer.render(lines, indent)}\n")

    def _replace(self, statement: syntax.Stmt, lines: list[str]) -> Edit:
        indent = self._source.indent_at(statement.start)
        return Edit.replace(statement.span, self._printer.render([*comments_in(statement), *lines], indent))
