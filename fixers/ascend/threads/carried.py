"""The variables from outside a loop that its passes assign: temporaries, and those that hold the previous element."""

from __future__ import annotations

from dataclasses import dataclass, field

from kernlint.analyzer.ascend.api import OpKind
from kernlint.analyzer.ascend.ir.events import Op
from kernlint.analyzer.ascend.ir.objects import Cell
from kernlint.analyzer.symbolic.opcodes import CONVERSIONS, Opcode
from kernlint.analyzer.symbolic.values import Carried, Value
from kernlint.fixers.ascend.elements.facts import is_seen_through_a_reference
from kernlint.fixers.ascend.elements.passes import is_temporary
from kernlint.fixers.ascend.elements.reading import Reading
from kernlint.fixers.ascend.statements import named_by_macros
from kernlint.fixers.ascend.threads.header import Header, runs_in_every_pass
from kernlint.fixers.ascend.threads.site import Access, Site, place_of, values_in
from kernlint.fixers.ascend.writing import words
from kernlint.fixers.registry import Refusal


@dataclass(frozen=True)
class Neighbour:
    """A variable in which every pass leaves the element that it has read."""

    read: Access
    is_used_later: bool
    is_converted: bool


@dataclass
class Assigned:
    """By the variables' names."""

    temporaries: list[str] = field(default_factory=list)
    neighbours: dict[str, Neighbour] = field(default_factory=dict)


def assigned_in(site: Site, header: Header) -> Assigned:
    if any(is_seen_through_a_reference(run) for run, _ in site.runs):
        raise Refusal("a pass may read through a reference what the one before has set")
    found: list[Assigned] = []
    for reading in site.readings:
        found.append(Assigned())
        loop, used = reading.loop, values_in(reading.loop)
        for cell in sorted(reading.assigned, key=lambda each: (each.born, each.name)):
            carried, is_dead = loop.carried.get(cell), is_temporary(reading, cell)
            if cell.declaration and cell.declaration.type.reference:
                raise Refusal(f"the loop assigns `{cell.name}`, which is a reference")
            if carried is loop.counter or carried not in used:
                if not is_dead:
                    raise Refusal(f"`{cell.name}` may be used after the loop")
                found[-1].temporaries += [cell.name] * (cell.name != header.name)
            else:
                found[-1].neighbours[cell.name] = _neighbour(site, reading, cell)
    if any(each != found[0] for each in found):
        raise Refusal("the loop runs with several types, which would each need another rewrite")
    return found[0]


def _neighbour(site: Site, reading: Reading, cell: Cell) -> Neighbour:
    loop, carried = reading.loop, reading.loop.carried[cell]
    for op in loop.ops(OpKind.GET_VALUE):
        is_plain = runs_in_every_pass(op, loop) and not op.reads[0].offset.is_loaded
        if is_plain and _holds(loop.following[carried], op, cell, carried):
            read = next(each for each in site.accesses if place_of(each.call) == place_of(op.node))
            return Neighbour(read, _is_used_later(site, cell), cell.type != op.reads[0].element)
    raise Refusal(f"a pass needs more of those before it than the previous element: it reads `{cell.name}`")


def _holds(value: Value, read: Op, cell: Cell, carried: Carried, is_equal: bool = False) -> bool:
    """Whether a value is the element that was read. `is_equal` says that it has been compared with the old one."""
    kinds = (cell.type, read.reads[0].element)
    while value.op in CONVERSIONS:
        is_kept = value.op is Opcode.VAR and value.type is value.args[0].type
        if not is_kept and (value.type.name if value.type else value.name) not in [each.name for each in kinds]:
            return False
        value = value.args[0]
    if value.op is not Opcode.SELECT:
        return value is read.result or (value is carried and is_equal)
    # Two floats can be equal and differ in their bits.
    is_as_wide = kinds[0] == kinds[1] or (kinds[0].size or 0) > (kinds[1].size or 0)
    is_exact = is_as_wide and all(each.is_integer for each in kinds)
    return all(
        _holds(
            side, read, cell, carried, is_equal or (is_exact and _equates(value.args[0], holds, read, cell, carried))
        )
        for side, holds in zip(value.args[1:], (True, False), strict=True)
    )


def _equates(condition: Value, holds: bool, read: Op, cell: Cell, carried: Carried) -> bool:
    """Whether it follows from a condition that the element is the same as the one before."""
    test = condition.bare
    if test.op is Opcode.NOT:
        return _equates(test.args[0], not holds, read, cell, carried)
    if test.op is (Opcode.AND if holds else Opcode.OR):
        return any(_equates(each, holds, read, cell, carried) for each in test.args)
    if test.op is not (Opcode.EQ if holds else Opcode.NE) or carried not in test.args:
        return False
    return any(_holds(each, read, cell, carried) for each in test.args)


def _is_used_later(site: Site, cell: Cell) -> bool:
    declared, function = cell.declaration, site.function
    own = next((each for each in function.body.locals if declared and place_of(each) == place_of(declared)), None)
    if own is None or own.static:
        return True
    is_kept = any(own.start < each.start < site.node.start < each.end for each in function.body.loops)
    later = words(function.file, own.end, function.extent.end)
    outside = [name for name, start, _ in later if not site.node.start <= start < site.node.end]
    return is_kept or own.name in (*outside, *named_by_macros(outside, site.unit.symbols))
