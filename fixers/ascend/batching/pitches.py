"""Writes how far apart a loop's rows lie, in the words of the source."""

from __future__ import annotations

from kernlint.analyzer.ascend.ir.objects import Ref
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.types import size_of
from kernlint.analyzer.symbolic.normal_form import polynomial_of
from kernlint.analyzer.symbolic.opcodes import CONVERSIONS, Opcode
from kernlint.analyzer.symbolic.values import Carried, Value
from kernlint.fixers.ascend.batching.call_site import flat
from kernlint.fixers.ascend.batching.copy_loop import CopyLoop
from kernlint.fixers.ascend.batching.passes import names_only_members
from kernlint.fixers.ascend.formulas import Formula, formula, spelled
from kernlint.fixers.ascend.writing import factor
from kernlint.fixers.registry import Refusal


def pitch_of(tensor: Ref, rows: CopyLoop) -> str:
    """The bytes from one row to the next, as an expression of 64 bits that holds at the copy."""
    size = formula(f"sizeof({rows.element})")  # Made first, so that it widens a product of several factors.
    try:
        elements = _Slope(tensor, rows).of(tensor.offset, in_elements=False)
    except Refusal:
        stride = rows.found.loop.stride(tensor.offset)
        if stride is None or stride.constant is None or stride.constant < 0:
            raise
        return f"uint64_t{{{stride.constant}}}"
    if elements.atom is not None:
        return f"{factor(spelled(elements))} * {spelled(size)}"
    return spelled(size * elements)


class _Slope:
    """Follows an offset's dataflow, through variables, and collects the factors of the row."""

    def __init__(self, tensor: Ref, rows: CopyLoop) -> None:
        self._rows, self._loop, self._size = rows, rows.found.loop, polynomial_of(size_of(tensor.element))

    def of(self, value: Value, *, in_elements: bool) -> Formula:
        loop = self._loop
        if not loop.changes(value):
            return formula(0)
        if isinstance(value, Carried) and in_elements:
            if value is loop.counter:
                return formula(1)
            if value.name in self._rows.steps and value.step is not None:
                return self._fixed(value.step, self._rows.steps[value.name])
        elif value.op in CONVERSIONS:
            return self.of(value.args[0], in_elements=in_elements)
        elif value.op in (Opcode.ADD, Opcode.SUB):
            left, right = (self.of(each, in_elements=in_elements) for each in value.args)
            return left + right if value.op is Opcode.ADD else left - right
        elif value.op is Opcode.MUL and not all(map(loop.changes, value.args)):
            at, node = int(loop.changes(value.args[0])), value.node
            fixed, moving = value.args[at], value.args[1 - at]
            if node is None and not in_elements and polynomial_of(fixed) == self._size:
                return self.of(moving, in_elements=True)
            if in_elements and isinstance(node, syntax.Binary) and node.op == "*":
                return self.of(moving, in_elements=True) * self._fixed(fixed, (node.left, node.right)[at])
        raise Refusal("the distance between rows is not written as a factor of the row")

    def _fixed(self, value: Value, node: syntax.Node) -> Formula:
        if value.is_float or not self._means_the_same(node):
            raise Refusal(f"the distance between rows depends on `{flat(node)}`, which is not known at the copy")
        return formula(flat(node))

    def _means_the_same(self, node: syntax.Node) -> bool:
        """Whether code has the value at the copy that it has where it stands."""
        rows = self._rows
        if not rows.node.span.contains(node.span):
            return names_only_members(node, rows.found)
        names = {each.name for each in node.walk() if isinstance(each, syntax.Name)}
        own = (rows.locals[name] for name in names & rows.locals.keys())
        is_settled = names.isdisjoint((rows.counter.name, *rows.assigned, *rows.steps))
        is_declared = all(each.end <= min(node.start, rows.site.statement.start) for each in own)
        return is_settled and is_declared
