"""The edits that make a queue's buffer hold a batch, in which each row has a slot as large as the buffer was."""

from __future__ import annotations

from kernlint.analyzer.ascend.api import BLOCK_BYTES
from kernlint.analyzer.ascend.events import Op
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.directives import previous_code
from kernlint.analyzer.edits import Edit
from kernlint.analyzer.source import Span
from kernlint.fixers.ascend.batching.call_site import fills_whole_blocks, flat
from kernlint.fixers.ascend.batching.journey import Journey
from kernlint.fixers.ascend.batching.room import BATCH_BYTES, BatchSize
from kernlint.fixers.ascend.writing import Layout, Names, operand
from kernlint.fixers.registry import Refusal


def in_slots(journey: Journey, size: BatchSize) -> list[Edit]:
    return _Rewrite(journey, size).edits()


class _Rewrite:
    def __init__(self, journey: Journey, size: BatchSize) -> None:
        self._journey, self._size = journey, size
        self._source, self._space = journey.unit.source, journey.site.space
        self._names, self._layout = Names(journey.unit), Layout.of(journey.unit.file)
        self._members: list[str] = []
        self._locals: list[str] = []
        shared = not journey.is_in_one_function
        self._verb = verb = "store" if journey.site.storing else "load"
        set_up = journey.allocation.op
        self._config_is_member = set_up.call is not journey.found.loop.call or shared or bool(set_up.guards)
        self._is_constant = size.others is None and _is_constant_expression(set_up, journey)
        self._capacity, self._slot_bytes = (
            self._names.constant(*words) if self._is_constant else self._name(words, self._config_is_member)
            for words in ((verb, "max", "rows"), (verb, "slot", "bytes"))
        )
        element = journey.element
        self._batch = self._state(f"{self._space}LocalTensor<{element}>", (verb, "batch"), "", shared)
        self._target = (
            self._state(f"{self._space}GlobalTensor<{element}>", (verb, "gm"), "", shared)
            if journey.site.storing
            else ""
        )
        self._slot = self._state("uint32_t", (verb, "slot"), "0", shared)
        self._rows = self._state("uint32_t", (verb, "rows"), "0", shared)
        self._left = self._state("uint64_t", (verb, "rows", "left"), _trips(journey), shared)

    def _name(self, words: tuple[str, ...], member: bool) -> str:
        name = self._names.fresh(*words)
        suffixed = member and self._journey.queue.name.endswith("_")
        while suffixed and self._journey.unit.symbols.named(f"{name}_"):
            name = self._names.fresh(*words)
        return name + "_" * suffixed

    def _state(self, kind: str, words: tuple[str, ...], first: str, member: bool) -> str:
        name = self._name(words, member)
        if not member:
            self._locals.append(f"{kind} {name}{f' = {first}' if first else ''};")
            return name
        self._members.append(f"{kind} {name}{' = 0' if first else ''};")
        self._locals += [f"{name} = {first};"] * (first not in ("", "0"))
        return name

    def edits(self) -> list[Edit]:
        journey = self._journey
        edits = [*self._set_up(), *(self._storing() if journey.site.storing else self._loading())]
        edits.append(self._before(journey.site.loop_start(), self._locals))
        return [*edits, self._declare_members()] if self._members else edits

    def _before(self, offset: int, lines: list[str]) -> Edit:
        indent = self._source.indent_at(offset)
        return Edit.insert(self._source, offset, f"{self._layout.render(lines, indent)}\n{indent}" if lines else "")

    def _replace(self, statement: syntax.Stmt, lines: list[str]) -> Edit:
        return Edit.replace(statement.span, self._layout.render(lines, self._source.indent_at(statement.start)))

    def _remove(self, statement: syntax.Stmt) -> Edit:
        """With its line, unless something else stands on that."""
        source, span = self._source, statement.span
        first, last = source.line_span(span.line), source.line_span(span.end_line)
        if source.data[first.start : span.start].strip() or source.data[span.end : last.end].strip():
            spaces = len(source.data[span.end : last.end]) - len(source.data[span.end : last.end].lstrip())
            return Edit(Span(source, span.start, span.end + spaces), b"")
        return Edit(Span(source, first.start, last.end + len(source.newline_at(last.end))), b"")

    def _declare_members(self) -> Edit:
        queue = self._journey.queue.object
        declared, file = queue.node, self._journey.unit.file
        if queue.parent is None or declared is None or declared.file is not file:
            raise Refusal(f"`{queue.name}` is no member of a class in this file, so helpers cannot share a batch")
        end = self._source.line_span(self._source.line_number(file.text.index(b";", declared.end))).end
        if previous_code(file.text, end) != b";" or b"}" in file.text[declared.end : end]:
            raise Refusal(f"`{queue.name}` shares its line with the end of its class")
        indent = self._source.indent_at(declared.start)
        return Edit.insert(self._source, end, f"\n{indent}{self._layout.render(self._members, indent)}")

    def _set_up(self) -> list[Edit]:
        journey, size, capacity, slot = self._journey, self._size, self._capacity, self._slot_bytes
        op = journey.allocation.op
        written = flat(op.argument(2))
        if not journey.allocation.size.polynomial.is_multiple_of(BLOCK_BYTES):
            written = f"({operand(written) if set(written) & set('?<>&|') else written} + 31) / 32 * 32"
        lines = [f"{slot} = {written};", f"{capacity} = {size.rows};"]
        if not self._config_is_member:
            lines = [f"{'constexpr ' * self._is_constant}uint32_t {line}" for line in lines]
        elif self._is_constant:
            self._members[:0], lines = [f"static constexpr uint32_t {line}" for line in lines], []
        else:
            self._members[:0] = [f"uint32_t {name} = 0;" for name in (slot, capacity)]
        if size.others is not None:
            taken = f"{capacity} * {slot}"
            total = taken if journey.allocation.count.is_exactly(1) else f"{operand(flat(op.argument(1)))} * {taken}"
            others = size.others
            if not others.isdigit():
                others = self._names.fresh("other", "bytes")
                lines.append(f"const uint64_t {others} = {size.others};")
            total += "" if others == "0" else f" + {others}"
            count = journey.allocation.count.integer
            always_fits = count and others.isdigit() and count * BATCH_BYTES + int(others) <= size.limit
            too_large = (
                f"{taken} > {BATCH_BYTES}" if always_fits else f"({taken} > {BATCH_BYTES} || {total} > {size.limit})"
            )
            test = f"while ({capacity} > 1 && {too_large})"
            lines += [
                f"// Take fewer rows where they are long{'' if always_fits else ', or UB is short'}.",
                *self._layout.block(test, [f"{capacity} /= 2;"]),
            ]
        return [
            self._before(journey.statements[op].start, lines),
            Edit.replace(op.argument(2).span, f"{capacity} * {slot}"),
        ]

    def _queue_call(self, op: Op, argument: str = "") -> str:
        assert isinstance(op.node, syntax.Call)
        return f"{flat(op.node.callee)}({argument})"

    def _begin_batch(self) -> list[str]:
        rows, left, capacity = self._rows, self._left, self._capacity
        return [
            f"{rows} = {left} < {capacity} ? {left} : {capacity};",
            f"{left} -= {rows};",
            f"{self._batch} = {self._queue_call(self._journey.alloc)};",
        ]

    def _hand_over(self) -> list[str]:
        journey = self._journey
        return [
            f"{self._queue_call(journey.enqueue, self._batch)};",
            f"{self._batch} = {self._queue_call(journey.dequeue)};",
        ]

    def _end_batch(self, work: list[str]) -> list[str]:
        release = [f"{self._queue_call(self._journey.free, self._batch)};", f"{self._slot} = 0;"]
        return self._layout.block(f"if (++{self._slot} == {self._rows})", [*work, *release])

    def _copy(self, gm: str) -> list[str]:
        journey, site = self._journey, self._journey.site
        size, length = journey.allocation.size.polynomial, journey.found.copy.row_bytes.polynomial
        rounds_down = journey.found.op.name == "DataCopy" and not site.in_whole_blocks
        gap = "0"
        if rounds_down or not (size == length or fills_whole_blocks(size, length)):
            used = site.length(journey.element)
            gap = (
                f"{self._slot_bytes} / 32 - {operand(used)} / 32"
                if rounds_down
                else f"({self._slot_bytes} - {operand(used)}) / 32"
            )
        return site.batched(gm, self._batch, self._rows, journey.element, gap, self._names.fresh(self._verb, "params"))

    def _row_tensor(self, op: Op) -> Edit:
        return Edit.replace(
            op.span, f"{self._batch}[{self._slot} * {self._slot_bytes} / sizeof({self._journey.element})]"
        )

    def _drop_or_redirect(self, op: Op) -> Edit:
        """The side of the queue that only the copy used needs no tensor of its own any more."""
        journey, statement = self._journey, self._journey.statements[op]
        if not isinstance(statement, syntax.Declaration):
            return self._remove(statement) if op.call is journey.site.event.call else self._row_tensor(op)
        assert op.call is not None and op.call.function is not None
        rewritten = [
            journey.site.ub_argument,
            journey.enqueue.node,
            journey.free.node,
        ]
        names = (each for each in op.call.function.body.block.walk() if isinstance(each, syntax.Name))
        uses = [each for each in names if each.name == statement.variables[0].name and each.start > statement.start]
        is_idle = all(any(node.span.contains(use.span) for node in rewritten) for use in uses)
        return self._remove(statement) if is_idle else self._row_tensor(op)

    def _storing(self) -> list[Edit]:
        journey, block = self._journey, self._layout.block
        first = f"if ({self._slot} == 0)"
        flush = self._end_batch([*self._hand_over(), *self._copy(self._target)])
        return [
            self._before(journey.statements[journey.alloc].start, block(first, self._begin_batch())),
            self._row_tensor(journey.alloc),
            self._remove(journey.statements[journey.enqueue]),
            self._drop_or_redirect(journey.dequeue),
            self._replace(journey.site.statement, [*block(first, [f"{self._target} = {journey.site.gm};"]), *flush]),
            self._remove(journey.statements[journey.free]),
        ]

    def _loading(self) -> list[Edit]:
        journey = self._journey
        fill = [*self._begin_batch(), *self._copy(journey.site.gm), *self._hand_over()]
        return [
            self._drop_or_redirect(journey.alloc),
            self._replace(journey.site.statement, self._layout.block(f"if ({self._slot} == 0)", fill)),
            self._remove(journey.statements[journey.enqueue]),
            self._row_tensor(journey.dequeue),
            self._replace(journey.statements[journey.free], self._end_batch([])),
        ]


def _is_constant_expression(set_up: Op, journey: Journey) -> bool:
    """Whether the buffer's size is written in constants that hold outside the function too."""
    function = set_up.call.function if set_up.call else None
    if function is None or function.template or journey.allocation.size.const is None:
        return False
    local = {each.name for each in (*function.parameters, *function.body.locals)}
    holder = journey.queue.object.parent
    members = {each.name for instance in (holder.classes if holder else ()) for each in instance.record.members}
    nodes = list(set_up.argument(2).walk())
    names = {each.name for each in nodes if isinstance(each, syntax.Name)}
    return not names & (local | members) and not any(isinstance(each, syntax.Call | syntax.Member) for each in nodes)


def _trips(journey: Journey) -> str:
    """How often the loop will go round, as an expression that holds before it. Unused if it does not go round."""
    node, counter = journey.found.loop.node, journey.found.loop.counter
    declared = node.init.variables if isinstance(node.init, syntax.Declaration) else ()
    test = node.condition
    if not (len(declared) == 1 and declared[0].value and counter and counter.name == declared[0].name):
        raise Refusal("the loop does not declare its one counter")
    if not (isinstance(test, syntax.Binary) and test.op in ("<", "!=") and flat(test.left) == counter.name):
        raise Refusal(f"the loop's test is not `{counter.name} < bound`")
    changes = [each for each in node.walk() if isinstance(each, syntax.Assign) and flat(each.target) == counter.name]
    update = changes[0] if len(changes) == 1 else None
    if update is None or update.op != "+" or update.start >= node.body.start:
        raise Refusal(f"`{counter.name}` does not change just once, by `+=` in the loop's header")
    distance = (
        flat(test.right)
        if counter.args[0].is_exactly(0)
        else f"{operand(flat(test.right))} - {operand(flat(declared[0].value))}"
    )
    if counter.step is not None and counter.step.is_exactly(1):
        return distance
    step = operand(flat(update.value))
    return f"({operand(distance)} + {step} - 1) / {step}"
