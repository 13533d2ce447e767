"""Reads the call that copies one row, and writes the call that copies a batch of rows."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from kernlint.analyzer.ascend.analyses.row_copies import RowCopy
from kernlint.analyzer.ascend.api import BLOCK_BYTES, MemoryExtent, OpKind, call_named
from kernlint.analyzer.ascend.ir.events import Event
from kernlint.analyzer.ascend.ir.objects import Object
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.call_graph import assigns_outside, definitions, reached_from
from kernlint.analyzer.cpp.lexer import previous_code
from kernlint.analyzer.cpp.printer import Printer
from kernlint.analyzer.edits import Edit
from kernlint.analyzer.source import as_text
from kernlint.analyzer.symbolic.normal_form import Atom, polynomial_of
from kernlint.analyzer.symbolic.opcodes import Opcode
from kernlint.analyzer.symbolic.polynomials import Polynomial
from kernlint.analyzer.symbolic.values import ONE
from kernlint.analyzer.targets import Target
from kernlint.fixers.ascend.batching.reordering import is_unbound
from kernlint.fixers.ascend.batching.wrappers import wrapper_of
from kernlint.fixers.ascend.writing import operand, qualifier
from kernlint.fixers.registry import Refusal

_SUB_BYTE_TYPES = ("int4b_t", "uint1b_t")
SIDES = ("leftPadding", "rightPadding")
MOST_ROWS = 4095


def flat(node: syntax.Node) -> str:
    """A node's source on one line, without comments."""
    return " ".join(as_text(node.file.code[node.start : node.end]).split())


def statement_of(event: Event, unit: TracedUnit, alone: syntax.Stmt | None = None) -> syntax.Stmt:
    """The statement that is this call, or that only declares or assigns its result. Only `alone` may lack a block."""
    call, node = event.call, event.node
    if call is None or call.function is None or node.file is not unit.file:
        raise Refusal(f"the call on line {event.span.line} of {event.span.path.name} is in another file, or a macro")
    for each in call.function.body.block.walk():
        if isinstance(each, syntax.ExprStmt):
            is_it = node is (each.expr.value if isinstance(each.expr, syntax.Assign) else each.expr)
        else:
            is_it = isinstance(each, syntax.Declaration) and [v.value for v in each.variables] == [node]
        if (
            is_it
            and isinstance(each, syntax.Stmt)
            and (each is alone or previous_code(unit.file.text, each.start) in b";{}")
        ):
            return each
    raise Refusal(f"the call on line {event.span.line} is part of a larger statement")


def fills_whole_blocks(pitch: Polynomial[Atom], length: Polynomial[Atom]) -> bool:
    """Whether `pitch` is `length` rounded up to 32 bytes, as a copy lays rows out in UB."""
    if pitch.constant is not None and length.constant is not None:
        return 0 <= pitch.constant - length.constant < BLOCK_BYTES
    blocks = pitch.divided_by(Polynomial.number(BLOCK_BYTES))
    atom = blocks.atom if blocks else None
    return (
        atom is not None and atom.op is Opcode.CEIL_DIV and atom.operands[0] * BLOCK_BYTES == length * atom.operands[1]
    )


class Gaps(NamedTuple):
    """From the end of one row to the start of the next."""

    ub: str = "0"
    """In blocks."""
    gm: str = "0"
    """In bytes."""


class CopySite:
    def __init__(self, found: RowCopy, unit: TracedUnit, *, is_general: bool = False) -> None:
        op, copy = found.op, found.copy
        self.found, self._target = found, unit.target
        self.storing = op.kind is OpKind.STORE
        self._wrapped = wrapped = wrapper_of(found)
        self.event: Event = wrapped.call if wrapped else op
        self.statement = statement_of(self.event, unit, found.loop.node.body)
        headers = ((loop.node.init, loop.node.condition) for loop in op.loops[: op.loops.index(found.loop) + 1])
        check_no_side_effects(self.event.node, unit)
        for part in (part for header in headers for part in header if part is not None):
            start = part.expr if isinstance(part, syntax.ExprStmt) else None
            check_no_side_effects(start.value if isinstance(start, syntax.Assign) else part, unit)
        self.space = qualifier(op.node)
        self.ub_argument = wrapped.ub if wrapped else op.argument(1 if self.storing else 0)
        self.ub = flat(self.ub_argument)
        self.gm_argument = wrapped.gm if wrapped else op.argument(0 if self.storing else 1)
        self.gm = self.gm_as(flat)
        self.shape = op.argument(2)
        """The count or the parameters."""
        # A type that is not known here is the other end's, or the call would not compile.
        is_open = copy.ub.element.is_arithmetic and not copy.gm.element.is_arithmetic and found.ub_stride != 0
        if (str(copy.gm.element) != str(copy.ub.element) and not is_open) or "Compact" in op.modes:
            raise Refusal("the copy changes the element type, or packs its rows")
        if copy.ub.element.name in _SUB_BYTE_TYPES:
            raise Refusal(f"`{copy.ub.element}` is less than a byte, so `sizeof` does not measure the rows")
        self.padded_sides = [side for side in SIDES if copy.padding and not copy.padding[side].is_exactly(0)]
        self.in_whole_blocks = not is_general and polynomial_of(copy.row_bytes).is_multiple_of(BLOCK_BYTES)
        self.rounds_down = op.api.extent is MemoryExtent.BLOCKS and not self.in_whole_blocks
        """Whether the original drops the end of each row, which the batch must do with `DataCopyPad`."""
        if self.rounds_down:
            _require_padded_copy(unit.target, str(copy.ub.element))

    def gm_as(self, spell: Callable[[syntax.Node], str]) -> str:
        """The row's place in GM, as a tensor."""
        wrapped, tensor = self._wrapped, spell(self.gm_argument)
        return f"{operand(tensor)}[{spell(wrapped.offset)}]" if wrapped and wrapped.offset else tensor

    def check_one_tensor(self) -> None:
        copy = self.found.copy
        if copy.gm.memory.alternatives or copy.ub.memory.alternatives or is_unbound(copy, self.found.kernel):
            raise Refusal("the rows may lie in different tensors")

    def check_loop_stands_alone(self, *, declares: bool) -> None:
        """Refuses unless several statements can stand where the loop does."""
        node = self.found.loop.node
        if node.file is not self.statement.file or previous_code(node.file.text, node.start) not in b";{}":
            raise Refusal("the loop is in another file, or is not a statement of a block")
        function = self.found.loop.call.function if self.found.loop.call else None
        blocks = [each for each in function.body.block.walk() if isinstance(each, syntax.Block)] if function else []
        if declares and any(node in each.statements and not each.text.startswith("{") for each in blocks):
            raise Refusal("the loop is in a `case` without braces, where nothing can be declared")

    def before_loop(self, lines: Sequence[str]) -> Edit:
        """Puts statements in front of the loop over rows, and of the pragmas that belong to it."""
        self.check_loop_stands_alone(declares=bool(lines))
        node = self.found.loop.node
        source, printer = node.file.source, Printer.following(node.file.code)
        line = source.line_number(node.file.pragmas_start(node.start))
        if line == node.span.line or not lines:
            return printer.insertion(source, node.start, lines)
        indent = source.indent_at(node.start)
        return Edit.insert(source, source.line_starts[line - 1], f"{indent}{printer.render(lines, indent)}\n")

    def length(self, element: str) -> str:
        """The row's bytes, as an expression that holds at the call."""
        op, shape = self.found.op, self.shape
        if self._wrapped:
            count = flat(self._wrapped.length)
            return count if self._wrapped.counts_bytes else f"{operand(count)} * sizeof({element})"
        if self.found.copy.count is not None:
            return f"{operand(flat(shape))} * sizeof({element})"
        if isinstance(shape, syntax.Braces) and len(shape.items) > 1 and not shape.designators:
            written = flat(shape.items[1])
        elif isinstance(shape, syntax.Name | syntax.Member):
            written = f"{flat(shape)}.blockLen"
        else:
            raise Refusal("the copy's parameters are neither a variable nor a list")
        return written if op.api.extent is MemoryExtent.BYTES else f"{operand(written)} * {BLOCK_BYTES}"

    def moved(self, element: str) -> str:
        """The bytes of a row that the copy moves. `DataCopy` rounds down to whole blocks, and leaves the rest alone."""
        length = self.length(element)
        return f"{operand(length)} / {BLOCK_BYTES} * {BLOCK_BYTES}" if self.rounds_down else length

    def padding(self, element: str) -> list[str]:
        """The bytes that a load adds on each side of a row."""
        if not self.padded_sides:
            return []
        given = self.found.op.argument(3)
        if self._wrapped or not isinstance(given, syntax.Name | syntax.Member):
            raise Refusal("the copy pads each row, by parameters that have no name in the loop")
        return [f"{flat(given)}.{side} * sizeof({element})" for side in self.padded_sides]

    @property
    def counts_elements(self) -> bool:
        """Whether rows that adjoin on both sides can go as one long row."""
        return self.found.copy.count is not None and self.in_whole_blocks and not self._wrapped

    def batched(self, gm: str, ub: str, rows: str, element: str, gaps: Gaps, params: str) -> list[str]:
        """Statements that copy `rows` rows. `params` is a free name."""
        op, space = self.found.op, self.space
        ends = f"{gm}, {ub}" if self.storing else f"{ub}, {gm}"
        if self.counts_elements and gaps == Gaps():
            return [f"{space}DataCopy({ends}, {operand(rows)} * {operand(flat(op.argument(2)))});"]
        length, gm_gap = self.moved(element), gaps.gm
        in_blocks = op.api.extent is MemoryExtent.BLOCKS and self.in_whole_blocks and gm_gap == "0"
        name, kind = ("DataCopy", "DataCopyParams") if in_blocks else ("DataCopyPad", "DataCopyExtParams")
        if in_blocks:
            length = f"{operand(length)} / {BLOCK_BYTES}"
        elif self.rounds_down and gm_gap == "0":
            gm_gap = f"{operand(self.length(element))} % {BLOCK_BYTES}"
        elif op.api.extent is MemoryExtent.BLOCKS:
            _require_padded_copy(self._target, str(self.found.copy.ub.element))
        padding = "" if in_blocks or self.storing else f", {self._pad_parameters(element)}"
        ordered = (gaps.ub, gm_gap) if self.storing else (gm_gap, gaps.ub)
        fields = [
            _cast("uint16_t", rows),
            *(_cast("uint16_t" if in_blocks else "uint32_t", each) for each in (length, *ordered)),
            *([] if in_blocks else ["0"]),
        ]
        return [f"{space}{kind} {params}{{{', '.join(fields)}}};", f"{space}{name}({ends}, {params}{padding});"]

    def _pad_parameters(self, element: str) -> str:
        op = self.found.op
        given = op.args[3] if len(op.args) > 3 else None
        if isinstance(given, Object) and given.type.name != "DataCopyPadParams" and not self._wrapped:
            return flat(op.argument(3))
        if self.padded_sides or (given is not None and not self.found.copy.padding.get("isPad", ONE).is_exactly(0)):
            raise Refusal("the copy pads each row")
        return f"{self.space}DataCopyPadExtParams<{element}>{{false, 0, 0, 0}}"


def check_no_side_effects(code: syntax.Node, unit: TracedUnit) -> None:
    """The copy will run once for a whole batch, and a loop's start and bound are worked out once more."""
    nodes = list(code.walk())
    names = (
        each.callee.member if isinstance(each.callee, syntax.Member) else each.callee
        for each in nodes
        if isinstance(each, syntax.CallExpr)
    )
    callees = {each.name for each in names if isinstance(each, syntax.Name)}
    called = [function for name in callees for function in definitions(unit.symbols, name)]
    lambdas = (each.value for function in unit.functions for each in function.body.locals if each.name in callees)
    nodes += (node for each in lambdas if isinstance(each, syntax.Lambda) for node in each.walk())
    if any(isinstance(each, syntax.Assign) for each in nodes) or any(
        map(assigns_outside, reached_from(unit.symbols, called))
    ):
        raise Refusal(f"line {code.span.line} also changes a variable")


def _cast(kind: str, text: str) -> str:
    is_cast = any(
        text.startswith(prefix) and operand(rest := text.removeprefix(prefix)) == rest
        for prefix in (f"static_cast<{kind}>", f"({kind})", "static_cast<uint16_t>")
    )
    is_narrow_field = kind == "uint32_t" and text.endswith(".blockLen") and operand(text) == text
    return text if text.isdigit() or is_cast or is_narrow_field else f"static_cast<{kind}>({text})"


def _require_padded_copy(chip: Target | None, element: str) -> None:
    if chip is None:
        raise Refusal("rows of this length need `DataCopyPad`, which not every chip has; name one with `--target`")
    if call_named("DataCopyPad").accepts(chip, element) is False:
        raise Refusal(f"rows of this length need `DataCopyPad`, which {chip.name} lacks for `{element}`")
