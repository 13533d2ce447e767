"""Loops that keep the scalar unit busy with one element at a time, and code that runs it out of registers."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from kernlint.analyzer.ascend.api import BLOCK_BYTES, Kind
from kernlint.analyzer.ascend.events import Branch, Loop, Op
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.declarations import Function, Record
from kernlint.analyzer.cpp.syntax import Variable
from kernlint.analyzer.cpp.types import ARITHMETIC
from kernlint.analyzer.symbolic.opcodes import Opcode
from kernlint.analyzer.symbolic.values import Carried

if TYPE_CHECKING:
    from kernlint.analyzer.ascend.kernel import Kernel
    from kernlint.analyzer.ascend.unit import Unit


def _counted_loops(kernel: Kernel) -> Iterator[Loop]:
    """Innermost loops over a count of elements, outside vector and SIMT functions."""
    for loop in kernel.loops:
        function = loop.call.function if loop.call else None
        simt = function and kernel.unit.symbols.specifiers(function) & {"__simt_vf__", "__simt_callee__"}
        counted = loop.trips is not None and (loop.trips.const is None or loop.trips.exceeds(16))
        if counted and not simt and not loop.vector_region and not any(isinstance(each, Loop) for each in loop.walk()):
            yield loop


def indexed_accesses(kernel: Kernel) -> Iterator[tuple[Loop, Op, Op]]:
    """A loop, the read of an index in it, and an access of one element or block at that index."""
    for loop in _counted_loops(kernel):
        ops = loop.ops()
        indices = {op.result: op for op in ops if op.kind is Kind.GET_VALUE and loop.changes(op.reads[0].offset)}
        for op in ops if indices else ():
            small_copy = op.copy and op.copy.row_bytes.const is not None and not op.copy.row_bytes.exceeds(BLOCK_BYTES)
            if small_copy or op.kind in (Kind.GET_VALUE, Kind.SET_VALUE):
                offset = op.copy.gm.offset if op.copy else (op.reads or op.writes)[0].offset
                index = next((indices[part] for part in offset.walk() if part in indices), None)
                if index is not None:
                    yield loop, index, op
                    break


def neighbour_scans(kernel: Kernel) -> Iterator[tuple[Loop, Carried, Branch]]:
    """A loop that keeps the previous element in a variable, and the test that compares it with the current one."""
    for loop in _counted_loops(kernel):
        elements = {op.result for op in loop.ops(Kind.GET_VALUE) if loop.stride(op.reads[0].offset) not in (None, 0)}
        for branch in (event for event in loop.walk() if isinstance(event, Branch)) if elements else ():
            test = branch.condition.bare
            sides = [side.bare for side in test.args] if test.op in (Opcode.EQ, Opcode.NE) else []
            previous = next((side for side in sides if isinstance(side, Carried) and side in loop.following), None)
            if previous and elements & set(sides) & set(loop.following[previous].walk()):
                yield loop, previous, branch
                break


def scalars_by_value(unit: Unit, function: Function) -> Iterator[tuple[Variable, int]]:
    """Struct parameters that are copied, with the number of scalars in each."""

    def scalars(kind: syntax.TypeName, depth: int) -> int:
        if kind.pointer or kind.name in ARITHMETIC:
            return 1
        records = [item for item in unit.symbols.named(kind.name) if isinstance(item, Record)]
        members = records[0].members if len(records) == 1 and depth < 4 else []
        return sum(scalars(member.variable.type, depth + 1) for member in members if not member.variable.static)

    for parameter in function.parameters:
        if not parameter.type.reference:
            yield parameter, scalars(parameter.type, 0)


def members_in_hot_loops(unit: Unit, function: Function) -> Iterator[tuple[syntax.Loop, list[str]]]:
    """Innermost loops of a method, with the scalar members that each reads."""
    owner = unit.symbols.owner(function)
    variables = [member.variable for member in owner.members] if owner else []
    scalars = {each.name for each in variables if each.type.name in ARITHMETIC and not each.static}
    scalars -= {each.name for each in (*function.parameters, *function.body.locals)}
    for loop in function.body.loops if scalars else ():
        nodes = list(loop.body.walk())
        if not any(isinstance(node, syntax.Loop) for node in nodes):
            yield loop, sorted(scalars & {node.name for node in nodes if isinstance(node, syntax.Name)})
