"""Finds code that treats one core apart from the others."""

from kernlint.analyzer.ascend.ir.conditions import constraint_of
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.symbolic.normal_form import Atom
from kernlint.analyzer.symbolic.opcodes import Opcode
from kernlint.analyzer.symbolic.polynomials import Polynomial
from kernlint.analyzer.symbolic.values import walk_all


def singles_out(kernel: Kernel, gap: Polynomial[Atom]) -> bool:
    """Whether the core for which `gap` is 0 gets a job of its own, as the last working core often does."""
    roots = [branch.condition for branch in kernel.branches]
    roots += (loop.trips for loop in kernel.loops if loop.trips is not None)
    roots += (op.copy.row_bytes for op in kernel.ops() if op.copy)
    constraints = (
        constraint_of(part) for part in walk_all(roots) if part.op in (Opcode.EQ, Opcode.NE) and part.is_per_core
    )
    return any(constraint.op is Opcode.EQ and constraint.difference in (gap, gap * -1) for constraint in constraints)
