"""Reads a loop that only copies a row in each pass, and refuses it if skipping passes could be noticed."""

from __future__ import annotations

from collections.abc import Iterator

from kernlint.analyzer.ascend.analyses.row_copies import RowCopy
from kernlint.analyzer.ascend.api import TENSOR_SPACES, OpKind, call_named
from kernlint.analyzer.ascend.ir.events import Call
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.tokens import Tokens
from kernlint.analyzer.symbolic.values import Carried, walk_all
from kernlint.fixers.ascend.batching.call_site import CopySite, check_no_side_effects, flat
from kernlint.fixers.ascend.batching.passes import holds_before
from kernlint.fixers.ascend.row_loop import move_in
from kernlint.fixers.ascend.writing import operand
from kernlint.fixers.registry import Refusal

_TAKING_KINDS = (OpKind.ALLOC, OpKind.DEQUEUE, OpKind.GET)


class CopyLoop:
    """`for (T row = first; row < bound; row++) { offsets and parameters; copy; barriers; cursor += step; }`"""

    def __init__(self, found: RowCopy, unit: TracedUnit, *, is_general: bool) -> None:
        loop, node = found.loop, found.loop.node
        self.found, self.node, self._unit = found, node, unit
        if not found.only_copies or not (loop.call and loop.call.function):
            raise Refusal("the loop does more than copy")
        self.function = loop.call.function
        self.site = CopySite(found, unit, is_general=is_general)
        if self.site.event.parent is not loop:
            raise Refusal("the loop copies through a helper that does more than pass its arguments on")
        if node.file.conditionals_in(node.start, node.end) or node.file.hides_code_in(node.start, node.end):
            raise Refusal("the loop holds preprocessor conditions")
        self._read_header()
        self.statements = list(node.body.statements if isinstance(node.body, syntax.Block) else [node.body])
        self.locals = {each.name: each for each in node.body.walk() if isinstance(each, syntax.Variable)}
        self.steps: dict[str, syntax.Expr] = {}
        """The offsets that the loop's last statements move on, and by how much."""
        while (move := move_in(self.statements[-1])) and move[0] not in self.steps:
            self.steps[move[0]] = move[1]
            self.statements.pop()
        self.assigned = [name for each in self.statements if (name := self._assigned_by(each, unit))]
        """Once for each assignment, without the cursors."""
        for step in self.steps.values():
            check_no_side_effects(step, unit)
        self._check_nothing_is_hidden(unit)
        self._check_carried()
        if not self.names_its_tensors:
            self.site.check_one_tensor()
        self.element = self._element()
        self.own_parameters = self._own_parameters()
        """The declaration just before the copy, if it only lists the copy's parameters. New ones can replace it."""

    @property
    def rows_left(self) -> str:
        return f"{operand(flat(self.bound))} - {self.counter.name}{' + 1' * (self.comparison == '<=')}"

    def _read_header(self) -> None:
        node, held = self.node, self.found.loop.counter
        declared = node.init.variables if isinstance(node.init, syntax.Declaration) else ()
        test, update = node.condition, node.update
        is_counted = len(declared) == 1 and held and held.step and held.step.is_exactly(1)
        if not (is_counted and isinstance(test, syntax.Binary) and isinstance(update, syntax.Assign)):
            raise Refusal("the loop does not count its rows in steps of 1")
        self.counter, self.bound, self.comparison, self.update = declared[0], test.right, test.op, update
        if test.op not in ("<", "<=", "!=") or {flat(test.left), flat(update.target)} != {self.counter.name}:
            raise Refusal("the loop is not of the form `for (…; row < rows; row++)`")
        if not holds_before(self.bound, self.found.loop):
            raise Refusal("the loop's bound names one of its own variables")
        if held is None or (held.bits or 0) < 16:
            raise Refusal(f"`{self.counter.name}` may be too narrow to count the rows of a copy")

    def _assigned_by(self, statement: syntax.Stmt, unit: TracedUnit) -> str | None:
        """Refuses a statement that does anything but the copy, a barrier, or setting a variable."""
        value = statement.expr if isinstance(statement, syntax.ExprStmt) else None
        if statement is self.site.statement or any(op.node is value for op in self.found.loop.ops(OpKind.BARRIER)):
            return None
        if isinstance(statement, syntax.Declaration) and not any(
            each.static or each.type.reference or each.type.pointer for each in statement.variables
        ):
            check_no_side_effects(statement, unit)
            return None
        if isinstance(value, syntax.Assign) and not value.op:
            check_no_side_effects(value.value, unit)
            target = value.target
            if isinstance(target, syntax.Name):
                return target.name
            if isinstance(target, syntax.Member) and flat(target.base) in self.locals:
                return flat(target.base)
        raise Refusal(f"line {statement.span.line} does more than work out what to copy")

    def _check_nothing_is_hidden(self, unit: TracedUnit) -> None:
        """The text must show every use of what changes from row to row."""
        moving = {self.counter.name, *self.steps, *self.assigned, *self.locals}
        for name in sorted(Tokens(self.function.extent.text).distinct):
            macros = unit.symbols.macros.get(name, ())
            if any(moving & Tokens(each.body).distinct - {*(each.parameters or ())} for each in macros):
                raise Refusal(f"the macro `{name}` uses a variable of the loop")
        if any(isinstance(each, Call) and each.function is None for each in self.found.loop.events):
            raise Refusal("the loop calls a macro or lambda")

    def _check_carried(self) -> None:
        """Only the counter and the cursors may reach the next pass, or the code after the loop."""
        loop, copy = self.found.loop, self.found.copy
        if self.counter.name in self.steps or {self.counter.name, *self.steps} & {*self.assigned, *self.locals}:
            raise Refusal("the loop changes its counter or a cursor in several places")
        if any(map(loop.changes, copy.padding.values())):
            raise Refusal("the padding changes from row to row")
        given = (copy.gm.offset, copy.ub.offset, copy.row_bytes)
        used = {each for each in walk_all(given) if isinstance(each, Carried) and each.iteration is loop.iteration}
        for cell, carried in loop.carried.items():
            is_even = carried is loop.counter or (cell.name in self.steps and carried.step is not None)
            if not is_even and (cell.name not in self.assigned or carried in used):
                raise Refusal(f"the loop carries `{cell.name}` from row to row")
            if cell.name in self.steps and (carried.bits or 32) < 32:
                raise Refusal(f"`{cell.name}` has under 32 bits, and may wrap from row to row")
        if not self.steps.keys() <= {cell.name for cell in loop.carried}:
            raise Refusal("the loop moves a cursor that cannot be followed")
        for name in sorted(set(self.assigned) - self.locals.keys()):
            if not self._is_scratch(name):
                raise Refusal(f"other code may read what the last pass leaves in `{name}`")

    def _is_scratch(self, name: str) -> bool:
        """Whether it is a plain local that is assigned anew before each use."""
        body = self.function.body
        declared = [each for each in body.locals if each.name == name]
        is_plain = len(declared) == 1 and not declared[0].static and not declared[0].type.reference
        if not is_plain or any(each.name == name for each in self.function.parameters):
            return False
        nodes = list(body.block.walk())
        is_shared = any(
            _names(each, name)
            for each in nodes
            if isinstance(each, syntax.Lambda)
            or (isinstance(each, syntax.Unary) and each.op == "&")
            or (isinstance(each, syntax.Variable) and each.type.reference)
        )
        stretches = [each for block in nodes if isinstance(block, syntax.Block) for each in self._fresh_in(block, name)]
        targets = {each.target for each in nodes if isinstance(each, syntax.Assign) and not each.op}
        reads = (each for each in _names(body.block, name) if each not in targets)
        is_in_scope = any(
            isinstance(each, syntax.Block) and each.span.contains(self.node.span) and _declares(each, declared[0])
            for each in nodes
        )
        return is_in_scope and not is_shared and all(any(a <= each.start < b for a, b in stretches) for each in reads)

    def _fresh_in(self, block: syntax.Block, name: str) -> Iterator[tuple[int, int]]:
        """The stretches after an assignment in which the loop cannot have run again."""
        for statement in block.statements:
            value = statement.expr if isinstance(statement, syntax.ExprStmt) else None
            is_set = isinstance(value, syntax.Assign) and not value.op and flat(value.target) == name
            if is_set and not statement.end <= self.node.start < block.end:
                yield statement.end, block.end

    def _own_parameters(self) -> syntax.Declaration | None:
        site, at = self.site, self.statements.index(self.site.statement)
        before = self.statements[at - 1] if at else None
        if not isinstance(before, syntax.Declaration) or len(before.variables) != 1 or site.event is not self.found.op:
            return None
        (variable,) = before.variables
        listed = variable.value
        if not isinstance(listed, syntax.Braces) or listed.designators or len(listed.items) < 2:
            return None
        if _names(self.node, variable.name) != [site.shape] or self.found.copy.count is not None:
            return None
        site.shape = listed
        return before

    @property
    def names_its_tensors(self) -> bool:
        """Whether both ends are tensor variables that the loop leaves alone, whichever memory they were given."""
        ends = [self._declarations(each) for each in (self.site.ub_argument, self.site.gm_argument)]
        changed = {*self.locals, *self.assigned, *self.steps}
        return all(ends) and all(
            each.type.name in TENSOR_SPACES and not (each.dimensions or each.type.pointer or each.name in changed)
            for end in ends
            for each in end
        )

    def _declarations(self, tensor: syntax.Node) -> list[syntax.Variable]:
        """Those of the variable that an end of the copy indexes."""
        while isinstance(tensor, syntax.Index):
            tensor = tensor.base
        name, call = flat(tensor).removeprefix("this->"), self.found.loop.call
        classes = call.this.classes if call and call.this else ()
        members = [each.variable for one in classes for each in one.record.members if each.name == name]
        own = [each for each in (*self.function.parameters, *self.function.body.locals) if each.name == flat(tensor)]
        return own or members

    def _element(self) -> str:
        """The rows' type as the loop's function spells it, which holds for every instantiation."""
        owner = self._unit.symbols.owner(self.function)
        own = (owner.extent, self.function.extent) if owner else (self.function.extent,)
        declared = self._declarations(self.site.ub_argument)
        spellings = {_element_of(each) for each in declared if any(span.contains(each.span) for span in own)}
        if len(spellings) == 1 and (spelling := spellings.pop()):
            return spelling
        element, call = self.found.copy.ub.element, self.found.loop.call
        if not element.is_arithmetic and not (call and element.name in call.bindings):
            raise Refusal("the rows' element type has no name here")
        return element.name


def _element_of(tensor: syntax.Variable) -> str:
    """The `T` of `LocalTensor<T> t` or of `auto t = queue.DeQue<T>()`."""
    written: syntax.Name | None = tensor.type if tensor.type.name in TENSOR_SPACES else None
    callee = tensor.value.callee if isinstance(tensor.value, syntax.CallExpr) else None
    if written is None and isinstance(callee, syntax.Member) and call_named(callee.member.name).kind in _TAKING_KINDS:
        written = callee.member
    return flat(written.template_args[-1]) if written and written.template_args else ""


def _names(node: syntax.Node, name: str) -> list[syntax.Name]:
    return [each for each in node.walk() if isinstance(each, syntax.Name) and each.name == name]


def _declares(block: syntax.Block, variable: syntax.Variable) -> bool:
    return any(isinstance(each, syntax.Declaration) and variable in each.variables for each in block.statements)
