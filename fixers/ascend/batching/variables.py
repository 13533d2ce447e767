"""The variables that keep track of a batch, and the larger `InitBuffer` that makes room for it."""

from __future__ import annotations

from collections.abc import Sequence

from kernlint.analyzer.ascend.api import BLOCK_BYTES
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.lexer import previous_code
from kernlint.analyzer.cpp.printer import Printer
from kernlint.analyzer.edits import Edit
from kernlint.analyzer.symbolic.normal_form import polynomial_of
from kernlint.fixers.ascend.batching.batch_size import BATCH_BYTES, BatchSize
from kernlint.fixers.ascend.batching.call_site import check_no_side_effects, flat
from kernlint.fixers.ascend.batching.row_buffer import RowBuffer
from kernlint.fixers.ascend.writing import Names, factor, operand
from kernlint.fixers.registry import Refusal


class BatchVariables:
    """A batch's variables: locals if the loop's function does all the work, and otherwise members beside the buffer."""

    def __init__(self, group: Sequence[RowBuffer], size: BatchSize) -> None:
        row_buffer = min(group, key=lambda each: each.allocation.op.order)
        self._row_buffer, self._group, self.size = row_buffer, group, size
        self._source, self._names = row_buffer.unit.source, Names(row_buffer.unit)
        self._printer = Printer.following(row_buffer.unit.file.code)
        self._verb = "store" if row_buffer.site.storing else "load"
        self.locals: list[str] = []
        self._members: list[str] = []
        self._before_loop: list[str] = []
        set_up, loop = row_buffer.allocation.op, row_buffer.found.loop
        is_in_scope = set_up.call is loop.call and set(set_up.guards) <= set(loop.guards)
        self._sizes_are_members = not (is_in_scope and row_buffer.is_in_one_function)
        self._sizes_are_constant = not size.is_set_at_run_time and _is_written_in_constants(row_buffer)
        self.capacity, self.slot_bytes = (
            self._names.constant(self._verb, *words)
            if self._sizes_are_constant
            else self._name(words, member=self._sizes_are_members)
            for words in (("max", "rows"), ("slot", "bytes"))
        )

    def local_name(self, *words: str) -> str:
        self.locals.append(self._name(words, member=False))
        return self.locals[-1]

    def declare(self, kind: str, *words: str, first: str = "", stem: str = "") -> str:
        """A variable that holds `first` when the loop starts. One that starts at 0 is 0 again when the loop ends."""
        name = self._name(words, member=not self._row_buffer.is_in_one_function, stem=stem)
        if self._row_buffer.is_in_one_function:
            self._before_loop.append(f"{kind} {name}{f' = {first}' if first else ''};")
            return name
        self._members.append(f"{kind} {name}{' = 0' * kind.startswith('uint')};")
        self._before_loop += [f"{name} = {first};"] * (first not in ("", "0"))
        return name

    def edits(self) -> list[Edit]:
        """The edits that declare the variables. Call this last, after every `declare`."""
        edits = [*self._set_up(), self._row_buffer.site.before_loop(self._before_loop)]
        return [*edits, self._declare_members()] if self._members else edits

    def _name(self, words: tuple[str, ...], *, member: bool, stem: str = "") -> str:
        name = self._names.fresh(stem or self._verb, *words)
        suffixed = member and self._row_buffer.buffer.name.endswith("_")
        while suffixed and self._row_buffer.unit.symbols.named(f"{name}_"):
            name = self._names.fresh(stem or self._verb, *words)
        return name + "_" * suffixed

    def _anchor(self) -> syntax.Node | None:
        """The member after which the new ones go: the buffer, or one of the class that inherits it."""
        buffer = self._row_buffer.buffer
        own = buffer.parent.classes[0].record.members if buffer.parent and buffer.parent.classes else []
        return buffer.node if any(each.name == buffer.name for each in own) else own[-1].variable if own else None

    def _declare_members(self) -> Edit:
        buffer = self._row_buffer.buffer
        declared, file = self._anchor(), self._row_buffer.unit.file
        if buffer.parent is None or declared is None or declared.file is not file:
            raise Refusal(f"`{buffer.name}` belongs to no class in this file that could keep the batch")
        end = self._source.line_span(self._source.line_number(file.text.index(b";", declared.end))).end
        if previous_code(file.text, end) != b";" or b"}" in file.text[declared.end : end]:
            raise Refusal(f"`{buffer.name}` shares its line with the end of its class")
        indent = self._source.indent_at(declared.start)
        return Edit.insert(self._source, end, f"\n{indent}{self._printer.render(self._members, indent)}")

    def _set_up(self) -> list[Edit]:
        allocation, size = self._row_buffer.allocation, self.size
        op, taken = allocation.op, f"{self.capacity} * {self.slot_bytes}"
        length = op.argument(len(op.args) - 1)
        written = flat(length)
        if self._row_buffer.is_general or not polynomial_of(allocation.size).is_multiple_of(BLOCK_BYTES):
            written = f"({operand(written) if set(written) & set('?<>&|^') else written} + 31) / 32 * 32"
        lines = [f"{self.slot_bytes} = {written};", f"{self.capacity} = {size.rows};"]
        if size.longest:
            choice = f"{self.slot_bytes} <= {size.longest} ? {size.rows} : 1"
            lines[1] = f"{self.capacity} = {choice};  // Short rows leave room in UB for a batch."
        if size.slot:
            check_no_side_effects(length, self._row_buffer.unit)
            room = f"{factor(written)} / {self.slot_bytes}"
            lines = [
                f"{self.slot_bytes} = {size.slot};",
                f"{self.capacity} = {room} < {size.rows} ? {room} : {size.rows};",
            ]
        if not self._sizes_are_members:
            lines = [f"{'constexpr ' * self._sizes_are_constant}uint32_t {line}" for line in lines]
        elif self._sizes_are_constant:
            self._members[:0], lines = [f"static constexpr uint32_t {line}" for line in lines], []
        else:
            self._members[:0] = [f"uint32_t {name} = 0;" for name in (self.slot_bytes, self.capacity)]
        fitting, doubled = ([], "2") if size.others is None else self._fit_at_run_time(taken, size.others)
        calls = [each.allocation.op for each in self._group]
        return [
            self._printer.insertion(self._source, self._row_buffer.statement(op).start, lines + fitting),
            *(Edit.replace(each.argument(1).span, doubled) for each in calls if size.doubles),
            *(Edit.replace(each.argument(len(each.args) - 1).span, taken) for each in calls if size.slot is None),
        ]

    def _fit_at_run_time(self, taken: str, others: str) -> tuple[list[str], str]:
        """Statements that shrink the batch, and the count for a queue that is doubled only where UB allows."""
        allocation, size, lines = self._row_buffer.allocation, self.size, []
        count, queues = 2 if size.doubles else allocation.count.integer, len(self._group)
        always_fits = count and others.isdigit() and queues * count * BATCH_BYTES + int(others) <= size.limit
        if not others.isdigit():
            name = self._names.fresh("other", "bytes")
            lines, others = [f"const uint64_t {name} = {others};"], name
        total = taken if count == 1 else f"{2 if size.doubles else operand(flat(allocation.op.argument(1)))} * {taken}"
        total = f"{queues} * {total}" if queues > 1 else total
        total += "" if others == "0" else f" + {others}"
        too_large = f"{taken} > {BATCH_BYTES}"
        if not always_fits:
            too_large = f"({too_large} || {total} > {size.limit})"
        lines += [
            f"// Take fewer rows where they are long{'' if always_fits else ', or UB is short'}.",
            *self._printer.block(f"while ({self.capacity} > 1 && {too_large})", [f"{self.capacity} /= 2;"]),
        ]
        buffers = self.local_name("buffers")
        return lines + [f"const uint8_t {buffers} = ({total} <= {size.limit}) ? 2 : 1;"] * size.doubles, buffers


def _is_written_in_constants(row_buffer: RowBuffer) -> bool:
    """Whether the buffer's size is written in constants that hold outside the function too."""
    set_up = row_buffer.allocation.op
    function = set_up.call.function if set_up.call else None
    if function is None or function.template or row_buffer.allocation.size.const is None:
        return False
    local = {each.name for each in (*function.parameters, *function.body.locals)}
    holder = row_buffer.buffer.parent
    members = {each.name for instance in (holder.classes if holder else ()) for each in instance.record.members}
    nodes = list(set_up.argument(len(set_up.args) - 1).walk())
    names = {each.name for each in nodes if isinstance(each, syntax.Name)}
    return not names & (local | members) and not any(
        isinstance(each, syntax.CallExpr | syntax.Member) for each in nodes
    )
