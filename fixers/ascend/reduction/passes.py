"""Splits a counted loop into hardware loops that each run some of its passes."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from kernlint.analyzer.ascend.analyses import registers
from kernlint.analyzer.ascend.analyses.vector_loops import MAX_DEPTH
from kernlint.analyzer.ascend.api import OpKind, Returns, Trait
from kernlint.analyzer.ascend.ir.events import Op
from kernlint.analyzer.ascend.ir.objects import Ref
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.call_graph import definitions
from kernlint.analyzer.cpp.printer import LINE_LENGTH
from kernlint.analyzer.cpp.types import Type
from kernlint.analyzer.edits import Edit
from kernlint.analyzer.symbolic.scalars import INT16, UINT8, UINT16
from kernlint.analyzer.symbolic.values import Value, walk_all
from kernlint.fixers.ascend.conversions import may_be_negative, start_as_held
from kernlint.fixers.ascend.formulas import Formula, formula, spelled
from kernlint.fixers.ascend.reduction.site import ReductionLoop
from kernlint.fixers.ascend.writing import Names, copied, factor, in_place_of, operand, qualifier, uses_name
from kernlint.fixers.registry import Refusal
from kernlint.verifier.claims import JOIN

Replacement = tuple[int, int, str]

_MIRRORED = {">": "<", ">=": "<=", "!=": "!="}
_MAX_COPIED_LINES = 100
_MAX_COUNTER = 0xFFFF
_NOT_RESCALED = "an address register of the loop cannot be rescaled"


class Rewrite(NamedTuple):
    title: str
    marked: Sequence[Edit]
    """With `JOIN` wherever the code that stands for the loop ends."""
    repeats_a_pass: bool = False

    @property
    def added_lines(self) -> int:
        return sum(edit.replacement.count(b"\n") - (edit.span.end_line - edit.span.line) for edit in self.marked)

    @property
    def edits(self) -> list[Edit]:
        plain = (Edit(edit.span, edit.replacement.replace(JOIN.encode(), b"")) for edit in self.marked)
        return [edit for edit in plain if edit.replacement or edit.span.start < edit.span.end]


@dataclass(frozen=True)
class PassRange:
    """`count` times `width` passes of the original loop, after the first `done`. The strings are C++."""

    variable: str
    """Empty for straight-line code, which runs once."""
    count: str
    width: int = 1
    done: Formula = field(default_factory=lambda: formula(0))
    apart: str = ""
    """How many passes lie between those of a group. Empty for neighbours; otherwise the loop moves on by one pass."""

    @property
    def advance(self) -> int:
        return 1 if self.apart else self.width

    def ahead(self, number: int) -> Formula:
        """The passes between a group's first and its `number`th."""
        return formula(self.apart or 1) * number


class LoopSplitter:
    """Writes one rewrite of a loop. It reserves names as it goes, so each rewrite needs a splitter of its own."""

    def __init__(self, site: ReductionLoop) -> None:
        self.site = site
        self.names = Names(site.unit, site.function.extent)
        self.preamble: list[str] = []
        """Declarations that go before the new loops."""
        self._constants: list[str] = []
        self._numbered: dict[str, list[str]] = {}
        self._read_header()
        self._addresses = self._address_makers()

    def _read_header(self) -> None:
        site, node = self.site, self.site.node
        variables = node.init.variables if isinstance(node.init, syntax.Declaration) else ()
        counter, test = site.loop.counter, node.condition
        if len(variables) != 1 or counter is None or site.loop.trips is None or not isinstance(test, syntax.Binary):
            raise Refusal("the loop does not count from a start to a fixed bound")
        self.counter = variables[0]
        first, name = self.counter.value, self.counter.name
        first = first.items[0] if isinstance(first, syntax.Braces) and len(first.items) == 1 else first
        if isinstance(test.right, syntax.Name) and test.right.name == name:
            test = syntax.Binary(test.file, test.start, test.end, _MIRRORED.get(test.op, ""), test.right, test.left)
        step = counter.step.integer if counter.step else None
        updates = _comma_separated(node.update)
        own = [each for each in updates if isinstance(each, syntax.Assign) and each.target.text == name]
        if first is None or test.op not in ("<", "<=", "!=") or counter.name != name or len(own) != 1:
            raise Refusal("the loop does not count upwards with one counter")
        assert site.loop.condition is not None
        self._update = own[0]
        self._other_updates = [each.text for each in updates if each is not self._update]
        """As in `r++, row += pitch`."""
        reassigned = any(isinstance(n, syntax.Assign) and n.target.text == name for n in node.body.walk())
        shadowed = any(each.name == name and node.body.span.contains(each.span) for each in site.function.body.locals)
        if step is None or step < 1 or reassigned or shadowed:
            raise Refusal(f"`{name}` does not grow by the same step in every pass")
        inner = [name, *(variable.name for variable in site.body_locals)]
        entangled = any(site.mentions(each, word) for each in updates if each is not self._update for word in inner)
        if entangled or any(isinstance(part, syntax.Assign) for part in (*first.walk(), *test.walk())):
            raise Refusal("the loop's header has side effects")
        if any(site.mentions(first, cell.name) for cell in site.loop.carried):
            raise Refusal("the loop changes what its start was computed from")
        bound = next(side for side in site.loop.condition.bare.args if side.bare is not counter)
        self._first = "" if first.text in ("0", "0u", "0U") else start_as_held(counter, first.text, bound)
        self._step: str | int = self._update.value.text if step > 1 and self._update.op == "+" else step
        self.count = self._count(test, bound)
        self._may_wrap = test.op == "!=" and bool(self._first)

    def _count(self, test: syntax.Binary, bound: Value) -> str:
        """The number of passes, as an operand. It never needs `?:`, which would cost the loops around it."""
        trips, limit = self.site.loop.trips, operand(test.right.text)
        narrow = self.counter.type.name == "uint16_t" or bound.type in (UINT8, UINT16, INT16)
        if not narrow and not (bound.integer is not None and bound.integer <= _MAX_COUNTER):
            raise Refusal(f"`{self.counter.name}` may count beyond a hardware loop's `uint16_t`")
        certain = trips is not None and trips.exceeds(0)
        unsigned = bound.is_unsigned
        if not self._first and self._step == 1 and test.op != "<=" and (certain or unsigned):
            return limit
        first = operand(self._first or "0")
        distance = spelled(formula(limit) - formula(self._first) + int(test.op == "<="))
        if self._step != 1:
            distance = f"({distance} + {operand(str(self._step))} - 1) / {operand(str(self._step))}"
        # With `!=`, a counter that starts above its bound wraps to get there, as their difference does.
        certain |= test.op == "!=" and self._step == 1
        runs = f"({limit} {'>=' if test.op == '<=' else '>'} {first})"
        return self.constant(("pass", "count"), distance if certain else f"{runs} * {operand(distance)}")

    def _address_makers(self) -> dict[Op, int]:
        """Each `CreateAddrReg` that follows the loop, and which of its arguments is the counter."""
        site, makers = self.site, {}
        for op in site.loop.ops(OpKind.REGISTER):
            moving = [i for i, arg in enumerate(op.args) if isinstance(arg, Value) and site.loop.changes(arg)]
            if op.api.returns is not Returns.ADDRESS_REGISTER or not moving:
                continue
            plain = len(moving) == 1 and moving[0] % 2 == 0 and op.argument(moving[0]).text == self.counter.name
            if not plain or not site.is_direct(op) or site.is_needed_after(op.targets[0]):
                raise Refusal(_NOT_RESCALED)
            makers[op] = moving[0]
        return makers

    def constant(self, name: Sequence[str], value: str) -> str:
        fresh = self.names.fresh(*name)
        self._constants.append(f"const uint16_t {fresh} = {value};")
        self.preamble.append(self._constants[-1])
        return fresh

    def declare_registers(self, like: syntax.Variable, names: Sequence[str]) -> None:
        self.preamble.append(f"{like.type.text} {', '.join(names)};")

    def take_vector_declarations(self) -> list[str]:
        """Removes the vector declarations from the preamble and returns them, to go where a short loop skips them."""
        taken = [line for line in self.preamble if line not in self._constants]
        self.preamble = list(self._constants)
        return taken

    def require_room_for_a_loop(self) -> None:
        """Refuses unless one more loop can be nested around the new ones."""
        depth = sum(node.span.contains(self.site.node.span) for node in self.site.function.body.loops)
        if depth >= MAX_DEPTH or any(self._addresses.values()):
            raise Refusal("another loop around this one would not be a hardware loop")

    def full_mask(self, element: Type, spelling: str) -> str:
        if existing := self.site.full_mask(element):
            return existing
        self.site.require_registers(0, masks=1)
        name = self.names.fresh("full", "mask")
        self.preamble.append(f"{self._spelled('MaskReg')} {name} = {self._spelled('CreateMask')}<{spelling}>();")
        return name

    def _spelled(self, name: str) -> str:
        """A name of the register API with the namespace that this function uses.

        Unlike `Add`, it cannot do without one.
        """
        site, tokens = self.site, self.site.file.tokens
        for index in tokens.between(site.function.start, site.function.extent.end):
            if tokens[index] == name:
                return tokens.spelling(tokens.qualified(index))
        old = "MicroAPI" in tokens.distinct
        return (qualifier(site.declaration.type) or f"AscendC::{'MicroAPI' if old else 'Reg'}::") + name

    def variable(self, name: str) -> str:
        """For a loop that moves on by one pass: the original's counter, if that counts a hardware loop's passes."""
        is_plain = not self._first and self._step == 1 and self.counter.type.name == "uint16_t"
        return self.counter.name if is_plain else self.names.fresh(name)

    def header(self, pass_range: PassRange, other_updates: Sequence[str] = ()) -> str:
        variable = pass_range.variable
        step = f"++{variable}" if self._update.text.startswith("++") else f"{variable}++"
        return f"for (uint16_t {variable} = 0; {variable} < {pass_range.count}; {', '.join([step, *other_updates])})"

    def loop(self, pass_range: PassRange, body: Sequence[str], other_updates: Sequence[str] = ()) -> list[str]:
        lines = [*self._counter_line(pass_range, body), *body]
        return self.site.printer.block(self.header(pass_range, other_updates), lines) if pass_range.variable else lines

    def _counter_line(self, pass_range: PassRange, body: Sequence[str]) -> list[str]:
        name = self.counter.name
        if pass_range.variable == name or not uses_name("\n".join(body), name):
            return []
        number = pass_range.done + formula(pass_range.variable) * pass_range.advance
        return [
            f"const {self.counter.type.text} {name} = {spelled(formula(self._first) + number * formula(self._step))};"
        ]

    def copies(
        self,
        pass_range: PassRange,
        renames: Callable[[int], Mapping[str, str]] = lambda _: {},
        without: Collection[syntax.Stmt] = (),
        replacements: Sequence[Replacement] = (),
        only_last: syntax.Stmt | None = None,
        first: int = 0,
    ) -> list[str]:
        """The body, once for each of a group's passes from `first` on. Later copies number the body's own variables."""
        site, lines = self.site, []
        if (site.node.span.end_line - site.node.span.line) * pass_range.width > _MAX_COPIED_LINES:
            raise Refusal("the loop's body is too long to write several times")
        if pass_range.width > 2 and any(isinstance(each, syntax.If) for each in site.node.body.walk()):
            raise Refusal("the loop's body holds an `if`, which would be written four times")
        shared = self._shared_address_statements()
        dropped = [*without, *shared, *filter(None, [only_last])]
        own = [v.name for v in site.body_locals if not any(each.span.contains(v.span) for each in dropped)]
        own = [name for name in own if name not in renames(1)] if pass_range.width > 1 else []
        for name in sorted(set(own) - self._numbered.keys()):
            self._numbered[name] = self.names.series(name, pass_range.width - 1)
        for number in range(first, pass_range.width):
            changed = {name: self._numbered[name][number - 1] for name in own if number}
            if number:
                ahead = pass_range.ahead(number) * formula(self._step)
                later = spelled(formula(self.counter.name) + ahead)
                changed[self.counter.name] = (
                    f"static_cast<{self.counter.type.text}>({later})" if self._needs_counter_type else later
                )
            changed |= renames(number)
            edits = [*self._address_edits(pass_range, number), *replacements]
            for statement in site.statements:
                kept = (
                    number == pass_range.width - 1
                    if statement is only_last
                    else statement not in (dropped if number else without)
                )
                if kept and type(statement) is not syntax.Stmt:
                    lines += copied(site.file, statement.start, statement.end, changed, edits, comments=False)
            lines += (f"{update};" for update in self._other_updates)
        return lines

    @property
    def _needs_counter_type(self) -> bool:
        """A later pass's counter is a sum, of another type. That matters to templates, overloads and wrapping."""
        loop, symbols = self.site.loop, self.site.unit.symbols
        for call in (each for each in loop.node.body.walk() if isinstance(each, syntax.CallExpr)):
            is_passed = any(arg.text == self.counter.name for arg in call.args)
            name = call.callee.name if isinstance(call.callee, syntax.Name) else call.callee.text
            callees = definitions(symbols, name)
            if is_passed and (name in ("min", "max") or len(callees) > 1 or any(each.template for each in callees)):
                return True
        given = (getattr(arg, "offset", arg) for op in loop.ops() if not op.has(Trait.COUNTS_DOWN) for arg in op.args)
        moving = filter(loop.changes, walk_all(each for each in given if isinstance(each, Value)))
        return self._may_wrap or (not str(self._step).isdigit() and any(map(may_be_negative, moving)))

    def _shared_address_statements(self) -> list[syntax.Stmt]:
        """Those that make an address register which can serve all the passes of a group."""
        site = self.site
        once = [op for op in self._addresses if len(registers.writers(site.loop, op.targets[0])) == 1]
        statements = [site.statement_of(op) for op in once if op.parent is site.loop]
        return [statement for statement in statements if len(site.ops_of(statement)) == 1]

    def _address_edits(self, pass_range: PassRange, number: int) -> list[Replacement]:
        """The index of an address register must be the hardware loop's counter, so the rest moves to the pointer."""
        edits: list[Replacement] = []
        for maker, position in self._addresses.items():
            index, stride = maker.argument(position), maker.argument(position + 1)
            if any(self.site.mentions(stride, variable.name) for variable in self.site.body_locals):
                raise Refusal(_NOT_RESCALED)
            if not pass_range.variable:
                edits += self._without_counter(maker, position)
            else:
                edits.append((index.start, index.end, pass_range.variable))
            if pass_range.variable and (pass_range.advance > 1 or self._step != 1):
                scaled = formula(stride.text) * formula(self._step) * pass_range.advance
                edits.append((stride.start, stride.end, spelled(scaled)))
            skipped = formula(self._first) + (pass_range.done + pass_range.ahead(number)) * formula(self._step)
            elements = spelled(formula(spelled(skipped)) * formula(stride.text))
            for pointer, scale in self._pointers_beside(maker) if skipped != 0 else ():
                closing = "" if _is_sum(pointer) else ")"
                edits += [(pointer.start, pointer.start, "(")] if closing else []
                edits.append((pointer.end, pointer.end, f"{closing} + {factor(elements)}{scale}"))
        return edits

    def _without_counter(self, maker: Op, position: int) -> list[Replacement]:
        """Straight-line code takes the loop's index and stride out, or does without the register."""
        if position + 2 < len(maker.args):
            raise Refusal(_NOT_RESCALED)
        if position:
            return [(maker.argument(position - 1).end, maker.argument(position + 1).end, "")]
        statement, address = self.site.statement_of(maker), maker.targets[0]
        if statement not in self._shared_address_statements():
            raise Refusal(_NOT_RESCALED)
        uses = ((op, op.args.index(address)) for op in self.site.loop.ops() if address in op.sources)
        dropped = [(op.argument(index - 1).end, op.argument(index).end, "") for op, index in uses]
        return [(statement.start, statement.end, ""), *dropped]

    def _pointers_beside(self, maker: Op) -> list[tuple[syntax.Node, str]]:
        """The pointers that an address register is added to, each with the factor that turns its unit into theirs."""
        address, unit = maker.targets[0], registers.lane_type(maker)
        pointers = []
        for op in self.site.loop.ops():
            if address not in op.sources:
                continue
            source = registers.last_writer(op, address)
            if source is not None and source is not maker:
                continue
            found = [(index, arg.element) for index, arg in enumerate(op.args) if isinstance(arg, Ref)]
            if source is None or unit is None or len(found) != 1 or not self.site.is_direct(op):
                raise Refusal(_NOT_RESCALED)
            pointer, element = op.argument(found[0][0]), found[0][1]
            if (unit.size or str(unit)) == (element.size or str(element)):
                pointers.append((pointer, ""))
            elif isinstance(pointer, syntax.Name):
                # Accesses are aligned to their element, so the division leaves nothing over.
                pointers.append((pointer, f" * sizeof({written_type(maker)}) / sizeof(*{pointer.text})"))
            else:
                raise Refusal(_NOT_RESCALED)
        return pointers

    def original(self, pass_range: PassRange, replacements: Sequence[Replacement] = ()) -> list[str]:
        """The original loop with its comments, changed to run only the given passes."""
        site, node, body = self.site, self.site.node, self.site.node.body
        edits = [*self._address_edits(pass_range, 0), *replacements]
        header_end = site.loop.header.end
        inside = copied(site.file, body.start, body.end, None, edits, comments=False)
        if isinstance(body, syntax.Block) and site.statements[0].span.line > body.span.line:
            opened = site.file.source.line_span(body.span.line).end
            indent = site.file.source.indent_at(site.statements[0].start)
            edits += [(opened, opened, f"\n{indent}{line}") for line in self._counter_line(pass_range, inside)]
            edits.append((node.start, header_end, self.header(pass_range, self._other_updates)))
            lines = copied(site.file, node.start, node.end, None, edits)
        else:
            start, end = (body.start + 1, body.end - 1) if isinstance(body, syntax.Block) else (header_end, body.end)
            inside = [line.strip() for line in copied(site.file, start, end, None, edits) if line.strip()]
            lines = self.loop(pass_range, inside, self._other_updates)
        return [*pragma_lines(node), *lines]

    def finish(self, title: str, comment: str, lines: Sequence[str], others: Sequence[Edit] = ()) -> Rewrite:
        """The rewrite that puts `lines` in the loop's place."""
        site = self.site
        lines = [f"// {comment}", *self.preamble, *lines[:-1], lines[-1] + JOIN]
        if site.block is None:
            lines = ["{", *site.printer.indented(lines), "}"]
        return Rewrite(title, [*others, placed(site, lines, site.node, site.node.end)])


def pragma_lines(loop: syntax.LoopStmt) -> list[str]:
    """The `#pragma` lines before a loop, with any comments among them."""
    text = loop.file.source.decode(loop.file.pragmas_start(loop.start), loop.start)
    return [line.strip() for line in text.splitlines() if line.strip()]


def placed(site: ReductionLoop, lines: Sequence[str], loop: syntax.LoopStmt, end: int) -> Edit:
    """Replaces the text from a loop's pragmas to `end`."""
    indent = site.file.source.indent_at(loop.start)
    widest = max(map(len, site.function.extent.text.splitlines()))
    text = site.printer.render(lines, indent, min(max(widest, LINE_LENGTH), LINE_LENGTH + 20))
    return in_place_of(loop, end, text)


def _comma_separated(expression: syntax.Expr | None) -> list[syntax.Expr]:
    if isinstance(expression, syntax.Binary) and expression.op == ",":
        return [*_comma_separated(expression.left), *_comma_separated(expression.right)]
    return [expression] if expression else []


def written_type(maker: Op) -> str:
    """The `T` of `UpdateMask<T>` or `CreateAddrReg<T>`, as it is spelled there."""
    assert isinstance(maker.node, syntax.CallExpr) and isinstance(maker.node.callee, syntax.Name)
    return (maker.node.callee.template_args or ())[0].text


def _is_sum(node: syntax.Node) -> bool:
    """Whether `+ x` may follow without parentheses."""
    if isinstance(node, syntax.Binary):
        return node.op in ("+", "-")
    return not isinstance(node, syntax.Conditional | syntax.Assign)


def without_merging(site: ReductionLoop, updates: Sequence[Op]) -> list[Replacement]:
    """Takes the template arguments off `Add<float, MERGING>`, for where the select would be wasted."""
    callees = (
        op.node.callee
        for op in updates
        if isinstance(op.node, syntax.CallExpr) and registers.merges(op) and site.is_direct(op)
    )
    return [
        (callee.start, callee.end, qualifier(callee) + callee.name)
        for callee in callees
        if isinstance(callee, syntax.Name)
    ]
