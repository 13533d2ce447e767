"""Reads a loop over rows as source text, and splits its expressions into a base and a stride."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

from kernlint.analyzer.ascend.api import TENSOR_SPACES, Returns, call_named
from kernlint.analyzer.ascend.ir.events import Branch, Loop
from kernlint.analyzer.ascend.ir.objects import Ref
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.syntax import Expr, Name, Variable
from kernlint.analyzer.cpp.types import is_element_size
from kernlint.analyzer.symbolic.opcodes import DIVISIONS, Opcode
from kernlint.analyzer.symbolic.polynomials import Polynomial
from kernlint.analyzer.symbolic.scalars import INT16
from kernlint.analyzer.symbolic.values import Value, walk_all
from kernlint.fixers.ascend.conversions import may_be_negative
from kernlint.fixers.ascend.formulas import Code, Formula, formula, spelled
from kernlint.fixers.ascend.writing import operand, rewritten
from kernlint.fixers.registry import Refusal

_ROW = Code("<row>")


class Linear(NamedTuple):
    """`base + row * stride`. An empty text is zero."""

    base: str
    stride: str = ""


class RowLoop:
    """`for (T row = 0; row < bound; row++) { declarations; statements; cursor += step; }`, or a refusal."""

    def __init__(self, loop: Loop) -> None:
        node, counter = loop.node, loop.counter
        declared = node.init.variables if isinstance(node.init, syntax.Declaration) else ()
        test = node.condition
        counts_rows = counter and counter.args[0].is_exactly(0) and counter.step and counter.step.is_exactly(1)
        if not (counts_rows and len(declared) == 1 and isinstance(test, syntax.Binary) and test.op in ("<", "!=")):
            raise Refusal("the loop does not count its rows from 0 in steps of 1")
        if test.left.text != declared[0].name:
            raise Refusal("the loop's test is not `row < bound`")
        if node.file.conditionals_in(node.start, node.end) or node.file.hides_code_in(node.start, node.end):
            raise Refusal("the loop holds preprocessor conditions")
        self._loop, self.node = loop, node
        self.counter, self.counter_type = declared[0].name, declared[0].type.text
        self.bound = test.right
        body = node.body
        statements = body.statements if isinstance(body, syntax.Block) and not body.vector_scope else (body,)
        self.declarations = [each for each in statements if isinstance(each, syntax.Declaration)]
        self.statements = [each for each in statements if not isinstance(each, syntax.Declaration)]
        self.locals = {variable.name: variable for each in self.declarations for variable in each.variables}
        self.steps: dict[str, Expr] = {}
        """The offsets and pointers that the loop's last statements move on, and by how much."""
        while statements and (move := move_in(statements[-1])) and move[0] not in self.steps:
            self.steps[move[0]], statements = move[1], statements[:-1]
            self.statements.pop()
        changed = [each.target.text for each in node.walk() if isinstance(each, syntax.Assign)]
        evenly = {cell.name for cell, value in loop.carried.items() if value.step and changed.count(cell.name) == 1}
        if len(loop.carried) != len(self.steps) + 1 or not self.steps.keys() <= evenly - {self.counter}:
            raise Refusal("the loop carries more from row to row than its counter and cursors that move at its end")
        if narrow := [
            cell.name for cell, each in loop.carried.items() if cell.name in self.steps and (each.bits or 32) < 32
        ]:
            raise Refusal(f"`{narrow[0]}` has under 32 bits, and may wrap from row to row")
        if node.assigned & self.locals.keys() - {self.counter} and not any(map(_is_vector_scope, self.statements)):
            raise Refusal("the loop assigns its own variables again")

    @property
    def may_divide_by_zero(self) -> bool:
        """Whether the loop's own expressions could, if they were worked out although there are no rows."""
        before = set(walk_all(filter(None, [self._loop.trips])))
        divisors = (each.args[1] for each in self.values if each.op in DIVISIONS and each not in before)
        return any(each.const is None and not is_element_size(each.bare) for each in divisors)

    def times(self, cursor: str, rows: str) -> str:
        return step_count(self._loop, cursor, rows)

    def varies(self, node: syntax.Node) -> bool:
        names = {each.name for each in node.walk() if isinstance(each, Name)}
        values = (self.locals[name].value for name in names & self.locals.keys())
        return not names.isdisjoint((self.counter, *self.steps)) or any(
            value and value.end <= node.start and self.varies(value) for value in values
        )

    def resolved(self, node: Expr) -> Expr:
        """The expression that a local of the loop stands for."""
        while isinstance(node, Name) and node.name in self.locals and (value := self._value(self.locals[node.name])):
            node = value
        return node

    def split(self, node: Expr) -> Linear:
        """An expression of the loop, in terms that hold before the loop."""
        base, stride = self._base_and_stride(node)
        return Linear(*("" if part == 0 else spelled(part) for part in (base, stride)))

    def _base_and_stride(self, node: Expr) -> tuple[Formula, Formula]:
        total = self._formula(node)
        if (stride := total.coefficient(_ROW)) is None:
            raise Refusal("an address does not grow evenly with the row")
        return total.without(lambda atom: atom is _ROW), stride

    def _formula(self, node: Expr) -> Formula:
        """Only what depends on the row is taken apart."""
        if isinstance(node, Name) and node.name in self.locals:
            variable = self.locals[node.name]
            value = self._value(variable)
            return self._converted(value, variable.type.text) if self._converts(variable) else self._formula(value)
        row = Polynomial.of(_ROW)
        if not self.varies(node):
            used = {each.name: each for each in node.walk() if isinstance(each, Name) and each.name in self.locals}
            renames = {name: spelled(self._formula(each)) for name, each in used.items()}
            return formula(" ".join(rewritten(node.file, node.start, node.end, renames, comments=False).split()))
        if isinstance(node, Name):
            return formula(node.name) + row * self._formula(self.steps[node.name]) if node.name in self.steps else row
        if isinstance(node, syntax.Binary) and node.op in ("+", "*"):
            if node.op == "+":
                return self._formula(node.left) + self._grouped(node.right)
            return self._grouped(node.left) * self._grouped(node.right)
        if isinstance(node, syntax.Cast) and not node.type.pointer:
            return self._converted(node.operand, node.type.text)
        if isinstance(node, syntax.Cast):
            base, stride = self._base_and_stride(node.operand)
            space = f"__{node.type.address_space}__ " if node.type.address_space else ""
            return formula(f"({space}{node.type.text.strip()}){operand(spelled(base))}") + row * stride
        if isinstance(node, syntax.Index) and not self.varies(node.base):
            tensor, (base, stride) = operand(self.split(node.base).base), self._base_and_stride(node.index)
            return formula(tensor if base == 0 else f"{tensor}[{spelled(base)}]") + row * stride
        callee = node.callee if isinstance(node, syntax.CallExpr) else None
        if (
            isinstance(node, syntax.CallExpr)
            and isinstance(callee, syntax.Member)
            and call_named(callee.member.name).returns is Returns.POINTER
        ):
            owner, stride = self._base_and_stride(callee.base)
            base, further = self._base_and_stride(node.args[0]) if node.args else (formula(0), formula(0))
            address = f"{spelled(owner)}.GetPhyAddr({'' if base == 0 else spelled(base)})"
            return formula(address) + row * (stride + further)
        raise Refusal(f"`{' '.join(node.text.split())}` is not written as a base plus a multiple of `{self.counter}`")

    def _grouped(self, node: Expr) -> Formula:
        """A base is not multiplied out: a negative term would wrap by itself if it met an unsigned factor."""
        base, stride = self._base_and_stride(node)
        return (formula(operand(spelled(base))) if len(base.terms) > 1 else base) + Polynomial.of(_ROW) * stride

    def _converted(self, node: Expr, kind: str) -> Formula:
        base, stride = self._base_and_stride(node)
        is_zero = base == 0 and stride != 0
        return (base if is_zero else formula(f"static_cast<{kind}>({spelled(base)})")) + Polynomial.of(_ROW) * stride

    def _converts(self, variable: Variable) -> bool:
        """Whether a variable's type may differ from that of its value."""
        if variable.type.pointer or variable.type.name in ("auto", *TENSOR_SPACES):
            return False
        held = [each for each in self.values if each.node is variable and each.op is Opcode.VAR]
        return not held or any(each.type is None or each.type is not each.args[0].type for each in held)

    @cached_property
    def values(self) -> list[Value]:
        """All that the loop's operations and tests are given, and what that is computed from."""
        given = (each.offset if isinstance(each, Ref) else each for op in self._loop.ops() for each in op.args)
        tests = (each.condition for each in self._loop.walk() if isinstance(each, Branch | Loop))
        return list(
            walk_all(each for each in (*given, *tests, *self._loop.following.values()) if isinstance(each, Value))
        )

    @staticmethod
    def _value(variable: Variable) -> Expr:
        if variable.value is None or isinstance(variable.value, syntax.Braces):
            raise Refusal(f"`{variable.name}` has no plain initial value")
        return variable.value


def step_count(loop: Loop, cursor: str, rows: str) -> str:
    """Up to 65,535 rows, in a type whose product with a cursor's step is what that many steps add up to."""
    cell, carried = next(pair for pair in loop.carried.items() if pair[0].name == cursor)
    assert carried.step is not None
    is_wide = carried.bits == 64 if isinstance(cell.value, Value) else may_be_negative(carried.step)
    is_short = carried.step.integer is not None and 0 <= carried.step.integer <= INT16.high
    return f"static_cast<int64_t>({rows})" if is_wide and not is_short else operand(rows)


def move_in(statement: syntax.Stmt) -> tuple[str, Expr] | None:
    move = statement.expr if isinstance(statement, syntax.ExprStmt) else None
    if isinstance(move, syntax.Assign) and move.op == "+" and isinstance(move.target, Name):
        return (move.target.name, move.value) if "+=" in move.text else None
    return None


def _is_vector_scope(statement: syntax.Stmt) -> bool:
    return isinstance(statement, syntax.Block) and statement.vector_scope
