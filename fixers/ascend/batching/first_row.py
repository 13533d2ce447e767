"""Writes a loop's body as it runs for row 0, without the terms that vanish there."""

from __future__ import annotations

from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.symbolic.opcodes import Opcode
from kernlint.analyzer.symbolic.values import walk_all
from kernlint.fixers.ascend.batching.call_site import flat
from kernlint.fixers.ascend.batching.copy_loop import CopyLoop
from kernlint.fixers.ascend.writing import factor, operand
from kernlint.fixers.registry import Refusal


class FirstRow:
    """Raises `Refusal` where the text without the row might compute in other types, or would still need the row."""

    def __init__(self, rows: CopyLoop) -> None:
        counter, copy = rows.found.loop.counter, rows.found.copy
        if rows.steps or counter is None or flat(rows.counter.value or rows.counter).rstrip("uUlL") != "0":
            raise Refusal("the loop does not start at row 0")
        self.zeros = {rows.counter.name}
        self._sums = [
            each for each in walk_all((copy.gm.offset, copy.ub.offset)) if each.op in (Opcode.ADD, Opcode.SUB)
        ]
        self.changed: dict[syntax.Stmt, str] = {}
        """The new text of statements besides the copy. It is empty where a variable would be 0."""
        for statement in rows.statements:
            if statement is not rows.site.statement and self._has_zeros(statement):
                self.changed[statement] = self._statement(statement, rows)

    def text(self, node: syntax.Node) -> str:
        return self._at_zero(node, is_whole=True) or "0"

    def _statement(self, statement: syntax.Stmt, rows: CopyLoop) -> str:
        assignment = statement.expr if isinstance(statement, syntax.ExprStmt) else None
        if isinstance(assignment, syntax.Assign) and not self._has_zeros(assignment.target):
            return f"{flat(assignment.target)} = {self.text(assignment.value)};"
        variables = statement.variables if isinstance(statement, syntax.Declaration) else ()
        if len(variables) != 1 or (value := variables[0].value) is None or isinstance(value, syntax.Braces):
            raise Refusal(f"line {statement.span.line} needs the row")
        variable = variables[0]
        first = self._at_zero(value, is_whole=variable.type.name != "auto")
        if not first and variable.name not in rows.assigned:
            self.zeros.add(variable.name)
            return ""
        head, equals, _ = flat(statement).partition("=")
        if not equals or not head.rstrip().endswith(variable.name):
            raise Refusal(f"line {statement.span.line} needs the row")
        return f"{head}= {first or 0};"

    def _has_zeros(self, node: syntax.Node) -> bool:
        return any(isinstance(each, syntax.Name) and each.name in self.zeros for each in node.walk())

    def _at_zero(self, node: syntax.Node, *, is_whole: bool = False) -> str:
        """Empty for 0. `is_whole` if nothing computes with the result, so that its type does not matter."""
        if not self._has_zeros(node):
            return flat(node)
        if isinstance(node, syntax.Name) and not node.scope:
            return ""
        if isinstance(node, syntax.Binary) and node.op in ("+", "-", "*"):
            left, right = self._at_zero(node.left), self._at_zero(node.right)
            if node.op == "*":
                return left and right and f"{factor(left)} * {operand(right)}"
            if left and right:
                return f"{left if _is_a_sum(node.left) else factor(left)} {node.op} {factor(right)}"
            if not right or node.op == "+":
                if (left or right) and not is_whole:
                    self._check_type_stays(node, kept=int(not left))
                kept = node.left if left else node.right
                is_loose = isinstance(kept, syntax.Conditional | syntax.Binary) and not _is_a_sum(kept)
                return factor(left or right) if is_loose and (left or right) else left or right
        elif isinstance(node, syntax.Cast) and not node.type.pointer:
            inner = self._at_zero(node.operand, is_whole=True)
            return inner and f"static_cast<{flat(node.type)}>({inner})"
        elif isinstance(node, syntax.Index) and not self._has_zeros(node.base):
            index = self._at_zero(node.index, is_whole=True)
            return f"{flat(node.base)}[{index}]" if index else flat(node.base)
        raise Refusal(f"`{flat(node)}` needs the row")

    def _check_type_stays(self, node: syntax.Binary, kept: int) -> None:
        sums = [each for each in self._sums if each.node is node]
        types = ((each.type, each.args[kept]) for each in sums)
        if not sums or not all(value.bits == 64 or (kind is not None and value.type is kind) for kind, value in types):
            raise Refusal(f"`{flat(node)}` has another type without the row")


def _is_a_sum(node: syntax.Node) -> bool:
    return isinstance(node, syntax.Binary) and node.op in ("+", "-")
