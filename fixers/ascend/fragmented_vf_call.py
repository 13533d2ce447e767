"""Moves a scalar loop over rows into the vector function that it starts."""

from __future__ import annotations

import re
from collections.abc import Iterator

from kernlint.analyzer.ascend.analyses.fragments import FragmentedCall, fragmented_calls
from kernlint.analyzer.ascend.api import TENSOR_SPACES, MemoryExtent, OpKind, Trait
from kernlint.analyzer.ascend.ir.events import Call, Op
from kernlint.analyzer.ascend.ir.objects import Object, Ref
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.declarations import Function
from kernlint.analyzer.cpp.includes import includers
from kernlint.analyzer.cpp.lexer import previous_code
from kernlint.analyzer.cpp.printer import Printer
from kernlint.analyzer.cpp.symbols import Symbols
from kernlint.analyzer.cpp.syntax import Variable
from kernlint.analyzer.cpp.tokens import Tokens, mentions
from kernlint.analyzer.edits import Edit
from kernlint.analyzer.findings import Finding
from kernlint.analyzer.symbolic.opcodes import Opcode
from kernlint.analyzer.symbolic.scalars import UINT16
from kernlint.analyzer.symbolic.values import Value
from kernlint.fixers.ascend.conversions import may_be_negative
from kernlint.fixers.ascend.every_run import agreed, every_run
from kernlint.fixers.ascend.merged_rows import rows_can_be_counted, rows_stay_apart
from kernlint.fixers.ascend.proving.overlap import gm_of
from kernlint.fixers.ascend.proving.prover import Outcome, Prover
from kernlint.fixers.ascend.row_broadcast import Broadcast, broadcast_for
from kernlint.fixers.ascend.row_loop import RowLoop
from kernlint.fixers.ascend.row_strides import (
    check_conversions_survive,
    check_nothing_is_hidden,
    check_trace_agrees,
    check_units,
    stride_type,
)
from kernlint.fixers.ascend.writing import Names, copied, in_place_of, operand, register_namespace
from kernlint.fixers.registry import Candidate, Refusal, fixer
from kernlint.verifier.ascend import Measure, speed_verifier


@fixer("fragmented-vf-call")
def fix(finding: Finding[FragmentedCall], unit: TracedUnit) -> list[Candidate]:
    found = finding.subject
    runs = every_run(found.loop, unit.kernels, lambda kernel: {each.loop: each for each in fragmented_calls(kernel)})
    _check_shape(found, unit)
    prover = Prover(unit)
    kernel = unit.kernel_of(found.loop)
    order = prover.decide(found.loop, kernel, rows_stay_apart)
    edits = agreed(_merged(each, unit, order) for each in runs)
    proofs = [*prover.require(found.loop, kernel, rows_can_be_counted), *order.proofs]
    calls = [op.span for op in found.function.ops() if op.writes and op.guards == found.loop.guards][:1]
    notes = [f"a barrier is added, since nothing proves that {each.claim}" for each in order.open[:1]]
    verify = speed_verifier(
        [found.loop.span], measure=Measure.ELAPSED, repeated=calls, notes=notes, probes=order.probes
    )
    return [Candidate(f"run all rows in one `{found.name}`", edits, verify, proofs=proofs)]


def _check_shape(found: FragmentedCall, unit: TracedUnit) -> None:
    if found.function.parent is not found.loop or found.loop.node.file is not unit.file:
        raise Refusal("the loop reaches the vector function through a helper")


def _merged(found: FragmentedCall, unit: TracedUnit, order: Outcome) -> list[Edit]:
    loop, function = found.loop, found.function
    _check_shape(found, unit)
    rows = RowLoop(loop)
    work = [each for each in rows.statements if not _is_barrier(each)]
    if len(work) != 1 or previous_code(unit.file.text, loop.node.start) not in b";{}":
        raise Refusal("the loop does more than start the vector function, or is not a statement of a block")
    check_nothing_is_hidden(found, rows, unit)
    merger = _Merger(found, unit, rows, order)
    return merger.into_function(function) if isinstance(function, Call) else merger.into_scope(work[0])


def _is_barrier(statement: syntax.Stmt) -> bool:
    tokens = Tokens(statement.text)
    return any(tokens.qualified(index).start == 0 for index in tokens.find("PipeBarrier"))


def _has_call_or_member(expression: syntax.Expr, this: Object | None, symbols: Symbols) -> bool:
    """Whether it holds a call, a cast or a member, which a vector scope does not allow."""
    classes = {each.record for each in this.classes} if this else set()
    return any(
        isinstance(node, syntax.CallExpr | syntax.Member)
        or (isinstance(node, syntax.Cast) and not node.text.startswith("("))
        or (isinstance(node, syntax.Name) and not classes.isdisjoint(symbols.members_named(node.name)))
        or (isinstance(node, syntax.Name) and this is not None and node.name in this.fields)
        for node in expression.walk()
    )


class _Merger:
    def __init__(self, found: FragmentedCall, unit: TracedUnit, rows: RowLoop, order: Outcome) -> None:
        self._found, self._unit, self._rows, self._order = found, unit, rows, order
        self._names, self._printer = Names(unit), Printer.following(unit.file.code)
        self._bound = " ".join(rows.bound.text.split())
        self._count = self._names.fresh("row", "count")

    def _loop_over(self, counter: str, body: list[str]) -> list[str]:
        head = f"for (uint16_t {counter} = 0; {counter} < {self._count}; {counter}++)"
        return self._printer.block(head, [*body, *self._barriers()])

    def _barriers(self) -> Iterator[str]:
        """What replaces the ordering of separate calls, where rows may overlap."""
        if unproved := [event for each in self._order.open for event in each.events]:
            space = register_namespace(next(op for op in self._found.function.ops() if op.writes).node)
            loads = any(isinstance(each, Op) and each.reads for each in unproved)
            accesses = f"{space}MemType::{'VEC_ALL' if loads else 'VEC_STORE'}"
            yield f"{space}LocalMemBar<{accesses}, {accesses}>();"

    def _replace_loop(self, lines: list[str], kept: syntax.Node | None, *, guard: bool) -> Edit:
        """Puts `lines` in the loop's place. `kept` is the part of the loop whose comments `lines` already has."""
        node, source = self._rows.node, self._unit.source
        comments = [each for each in self._unit.comments if node.span.contains(each)]
        notes = [each.text.rstrip() for each in comments if kept is None or not kept.span.contains(each)]
        lines = self._printer.block(f"if ({operand(self._bound)} > 0)", lines) if guard else lines
        return in_place_of(node, node.end, self._printer.render([*notes, *lines], source.indent_at(node.start)))

    def into_scope(self, block: syntax.Stmt) -> list[Edit]:
        if self._found.scalars or not isinstance(block, syntax.Block):
            raise Refusal("each row reads a scalar from UB outside the vector scope")
        if self._rows.steps:
            raise Refusal("the loop moves a cursor outside the vector scope")
        if self._rows.counter in _assigned(block):
            raise Refusal(f"the vector scope changes `{self._rows.counter}`")
        for ref in self._found.reads + self._found.writes:
            check_units(self._found, ref)
        rows, counter = self._rows, self._rows.counter
        check_conversions_survive(self._found, self._hoisted_values(), self._unit)
        outside = [f"uint16_t {self._count} = static_cast<uint16_t>({self._bound});"]
        inside, this = [], call.this if (call := self._found.loop.call) else None
        for variable in rows.locals.values():
            if variable.type.name in TENSOR_SPACES:
                if any(isinstance(each, syntax.Name) and each.name == variable.name for each in block.walk()):
                    raise Refusal(f"the vector scope uses the tensor `{variable.name}`")
                continue
            if variable.value is None or not _has_call_or_member(variable.value, this, self._unit.symbols):
                inside.append(f"{_declared(variable)}{f' = {variable.value.text}' if variable.value else ''};")
                continue
            # Calls and members cannot stand in a vector scope.
            base, stride = rows.split(variable.value)
            first = self._names.fresh(variable.name, "base")
            is_pointer = variable.type.pointer or getattr(getattr(variable.value, "type", None), "pointer", 0)
            if stride and not is_pointer and mentions(base.encode(), "GetPhyAddr"):
                raise Refusal(f"`{variable.name}` holds an address as an integer, but its stride counts elements")
            if stride and is_pointer and _is_recast(variable, rows.node):
                raise Refusal(f"`{variable.name}` points to another element type than its stride counts")
            for held in (each for each in rows.values if each.node is variable and each.op is Opcode.VAR):
                check_trace_agrees(self._found, variable.name, held, stride)
            outside.append(f"{_declared(variable, first)} = {base or 0};")
            if stride:
                step = self._names.fresh(variable.name, "stride")
                outside.append(f"{self._local_stride_type(variable)} {step} = {stride};")
                first += f" + {counter} * {step}"
            inside.append(f"{_declared(variable)} = {first};")
        if self._needs_counter_type():
            counter = self._names.fresh("row")
            inside.insert(0, f"const {rows.counter_type} {rows.counter} = {counter};")
        scope = self._printer.block(
            "__VEC_SCOPE__", self._loop_over(counter, [*inside, *_inner_lines(block, self._printer)])
        )
        if self._unit.file.with_qualifiers(block.start, block.start).rstrip(b" ").endswith(b"\n"):
            scope[:1] = ["__VEC_SCOPE__", "{"] if not self._printer.brace_on_own_line else scope[:1]
        return [self._replace_loop([*outside, *scope], block, guard=True)]

    def _hoisted_values(self) -> Iterator[Value]:
        """Of the locals that are split into a base and a stride."""
        this = call.this if (call := self._found.loop.call) else None
        for variable in self._rows.locals.values():
            if variable.value is not None and _has_call_or_member(variable.value, this, self._unit.symbols):
                yield from (each for each in self._rows.values if each.span and variable.value.span.contains(each.span))

    def _local_stride_type(self, variable: Variable) -> str:
        if held := next((each for each in self._rows.values if each.node is variable and each.op is Opcode.VAR), None):
            return stride_type(self._found, held)
        return min((stride_type(self._found, ref) for ref in self._found.reads + self._found.writes), default="")

    def _needs_counter_type(self) -> bool:
        """A `uint16_t` counts rows as well as any type, but gives other differences and shorter products."""
        loop = self._found.loop
        scalars = (each for op in self._found.function.ops() for each in op.args if isinstance(each, Value))
        differences = (each for each in self._rows.values if each.op in (Opcode.SUB, Opcode.NEG) and each.node)
        products = (each for each in self._rows.values if each.op in (Opcode.MUL, Opcode.ADD) and each.node)
        wrapping = (each for each in products if any(arg.is_unsigned for arg in each.args) and may_be_negative(each))
        is_plain = loop.counter is not None and loop.counter.type is UINT16
        return not is_plain and any(map(loop.changes, (*scalars, *differences, *wrapping)))

    def into_function(self, call: Call) -> list[Edit]:
        function, node = self._callee(call), call.node
        assert isinstance(node, syntax.CallExpr)
        given = (each.offset if isinstance(each, Ref) else each for each in call.bindings.values())
        check_conversions_survive(self._found, (each for each in given if isinstance(each, Value)), self._unit)
        row = self._names.fresh("row")
        args, more_args, more_parameters, prologue = [], [], [], []
        changes: list[tuple[int, int, str]] = []
        for parameter, written in zip(function.parameters, node.args, strict=True):
            broadcast = broadcast_for(self._found, self._rows, parameter, written, self._unit)
            base, stride = broadcast.address if broadcast else self._rows.split(written)
            args.append(base or "0")
            passed = getattr(call.bindings[parameter.name], "offset", call.bindings[parameter.name])
            if not broadcast and isinstance(passed, Value):
                check_trace_agrees(self._found, parameter.name, passed, stride)
            if not (stride or broadcast or parameter.name in _assigned(function.body.block) or _moved(call, parameter)):
                continue
            if isinstance(held := call.bindings[parameter.name], Ref):
                check_units(self._found, held)
            elif stride and not broadcast and isinstance(held, Value) and any(each.is_float for each in held.walk()):
                raise Refusal(f"`{parameter.name}` is a floating-point function of the row")
            kind = stride_type(self._found, self._found.scalars[0].reads[0] if broadcast else held) if stride else ""
            first = value = self._names.fresh(parameter.name, "base")
            if stride == "1":
                value += f" + {row}"
            elif stride:
                step = self._names.fresh(parameter.name, "stride")
                more_args.append(stride)
                more_parameters.append(f"{kind} {step}")
                value += f" + {row} * {step}"
            changes += _parameter_changes(parameter, first, broadcast)
            prologue += broadcast.load(value) if broadcast else [f"{_declared(parameter)} = {value};"]

        shared = self._has_other_callers(function)
        name = self._names.fresh(function.name, "Rows") if shared else function.name
        added = "".join(f", {each}" for each in (f"uint16_t {self._count}", *more_parameters))
        end = function.parameters[-1].end
        changes += [(function.span.start, function.span.end, name), (end, end, added)]
        body = self._loop_over(row, [*prologue, *_inner_lines(function.body.block, self._printer, changes)])
        definition = self._definition(function, changes, body)
        extent, indent = function.extent, self._unit.source.indent_at(function.extent.start)
        defined = (
            Edit.insert(extent.source, extent.end, f"\n\n{indent}{definition}")
            if shared
            else Edit.replace(extent, definition)
        )
        callee = re.sub(rf"\b{function.name}\b", name, node.callee.text)
        listed = ", ".join([*args, f"static_cast<uint16_t>({self._bound})", *more_args])
        trips = self._found.loop.trips
        is_signed = trips is not None and trips.const is None and not trips.is_unsigned
        reads_gm = any(map(gm_of, self._found.loop.ops(OpKind.GET_VALUE)))
        barriers = [each.text for each in self._rows.statements if not each.span.contains(node.span)]
        lines = [f"{callee}({listed});", *barriers[:1], *self._moves()]
        return [defined, self._replace_loop(lines, None, guard=is_signed or reads_gm or self._rows.may_divide_by_zero)]

    def _moves(self) -> Iterator[str]:
        """The cursors end up where the rows would have left them."""
        for name, step in self._rows.steps.items():
            yield f"{name} += {self._rows.times(name, self._bound)} * {operand(self._rows.split(step).base)};"

    def _callee(self, call: Call) -> Function:
        function = call.function
        if function is None or function.file is not self._unit.file or len(self._unit.symbols.named(function.name)) > 1:
            raise Refusal(f"`{self._found.name}` is defined in another file, overloaded, or declared apart")
        if (
            not isinstance(call.node, syntax.CallExpr)
            or not 0 < len(call.node.args) == len(function.parameters)
            or any(each.value or not each.name for each in function.parameters)
        ):
            raise Refusal(f"`{function.name}` has default or unnamed parameters")
        extent = function.extent
        if function.file.conditionals_in(extent.start, extent.end) or any(
            isinstance(each, syntax.JumpStmt) for each in function.body.block.walk()
        ):
            raise Refusal(f"`{function.name}` holds a jump or a preprocessor condition")
        return function

    def _has_other_callers(self, function: Function) -> bool:
        unit, name = self._unit, function.name
        in_macros = any(mentions(macro.body, name) for each in unit.symbols.macros.values() for macro in each)
        if in_macros or len(unit.file.tokens.find(name)) > 2 or unit.file.lexed.dropped:
            return True
        others = includers(unit.project, unit.source.path, unit.options.include_paths)
        return any(mentions(unit.project.source(path).data, name) for path in others)

    def _definition(self, function: Function, changes: list[tuple[int, int, str]], body: list[str]) -> str:
        head = copied(function.file, function.extent.start, function.body.block.start + 1, replacements=changes)
        lines = [*head, *self._printer.indented(body), "}"]
        return self._printer.render(lines, self._unit.source.indent_at(function.extent.start))


def _parameter_changes(parameter: Variable, name: str, broadcast: Broadcast | None) -> list[tuple[int, int, str]]:
    if broadcast is None:
        return [(parameter.start, parameter.end, name)]
    return [(parameter.statement_start, parameter.end, f"__ubuf__ {broadcast.element}* {name}"), *broadcast.uses]


def _declared(variable: Variable, name: str | None = None) -> str:
    """A variable's type as written, and a name."""
    file = variable.file
    if b"," in file.text[variable.type.end : variable.start]:
        raise Refusal(f"`{variable.name}` shares its declaration")
    return file.code[file.qualifiers_start(variable.statement_start) : variable.start].decode() + (
        name or variable.name
    )


def _inner_lines(block: syntax.Block, printer: Printer, changes: list[tuple[int, int, str]] | None = None) -> list[str]:
    lines = copied(block.file, block.start + 1, block.end - 1, replacements=changes or ())
    lines = [lines[0].strip(), *(line.removeprefix(printer.step) for line in lines[1:])]
    return "\n".join(lines).strip("\n").split("\n")


def _is_recast(pointer: Variable, loop: syntax.Node) -> bool:
    casts = (each for each in loop.walk() if isinstance(each, syntax.Cast) and each.type.pointer)
    others = (each for each in casts if each.type.name != pointer.type.name)
    return any(mentions(each.operand.text.encode(), pointer.name) for each in others)


def _assigned(block: syntax.Stmt) -> set[str]:
    targets = (each.target for each in block.walk() if isinstance(each, syntax.Assign))
    return {owner.name for owner in map(_owner, targets) if isinstance(owner, syntax.Name)}


def _owner(target: syntax.Expr) -> syntax.Expr:
    return _owner(target.base) if isinstance(target, syntax.Member) else target


def _moved(call: Call, parameter: Variable) -> bool:
    """Whether the body may change a parameter by passing it on, or under another name."""
    assert call.function is not None
    for node in call.function.body.block.walk():
        is_reference = isinstance(node, syntax.Cast | Variable) and node.type.reference
        is_address = isinstance(node, syntax.Unary) and node.op == "&"
        if (is_reference or is_address) and any(getattr(each, "name", "") == parameter.name for each in node.walk()):
            return True
    for event in call.walk():
        changes_arguments = isinstance(event, Call) or (
            isinstance(event, Op)
            and (
                event.has(Trait.COUNTS_DOWN)
                or event.api.extent is MemoryExtent.STREAM
                or "POST_MODE_UPDATE" in event.modes
                or event.kind is OpKind.UNKNOWN
            )
        )
        args = event.node.args if changes_arguments and isinstance(event.node, syntax.CallExpr) else ()
        if any(isinstance(arg, syntax.Name) and arg.name == parameter.name for arg in args):
            return True
    return False
