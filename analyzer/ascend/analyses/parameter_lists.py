"""Matches the lists that a file writes to what they fill: the vendor's structures, plain aggregates and arrays."""

import re
from collections.abc import Iterable, Iterator
from itertools import repeat, takewhile
from typing import NamedTuple

from kernlint.analyzer.ascend.api import OpKind
from kernlint.analyzer.ascend.api.structures import STRUCTURES, StructureField, structure_passed
from kernlint.analyzer.ascend.ir.sightings import FilledList
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.declarations import Record
from kernlint.analyzer.cpp.types import ARITHMETIC, UNKNOWN_TYPE
from kernlint.analyzer.symbolic.scalars import ScalarType
from kernlint.analyzer.symbolic.values import Value
from kernlint.analyzer.targets import ASCEND950


class ListItem(NamedTuple):
    """One evaluation of one item."""

    node: syntax.Expr
    value: Value
    structure: str
    field: StructureField
    within: FilledList

    @property
    def is_braced(self) -> bool:
        node = self.within.node
        return node.file.text[node.end - 1 : node.end] == b"}"


def misfit_items(unit: TracedUnit) -> list[ListItem]:
    """The items that are neither of their field's type nor a literal that fits it."""
    lists = [each for each in unit.sightings.lists if each.node.file is unit.file and not each.node.designators]
    bare = _bare_lists(unit) if lists else {}
    found = []
    for each in lists:
        structure = bare.get(each.node) or each.type.name
        for node, value, field in zip(each.node.items, each.items, _fields(unit, each, structure), strict=False):
            if field.type and isinstance(value, Value) and not _is_of(field, node, value):
                found.append(ListItem(node, value, structure, field, each))
    return found


def _fields(unit: TracedUnit, filled: FilledList, structure: str) -> Iterable[StructureField]:
    kind = filled.type
    if kind.is_integer:
        return repeat(StructureField("", kind.scalar))
    if kind.record is not None:
        return takewhile(lambda field: field.type, _members(unit, kind.record))
    fields = STRUCTURES.get(structure, ())
    return fields if len(fields) == len(filled.items) and not unit.symbols.named(structure) else ()


def _members(unit: TracedUnit, record: Record) -> Iterator[StructureField]:
    """Those of a plain aggregate. Other members than numbers may take several items."""
    if record.bases or any(unit.symbols.methods(record)) or re.search(r"\bunion\b|\w\s*:\s*\d", record.extent.text):
        return
    for variable in (each.variable for each in record.members if not each.variable.static):
        kind = ARITHMETIC.get(variable.type.name, UNKNOWN_TYPE)
        is_integer = kind.is_integer and not variable.dimensions and not variable.type.pointer
        yield StructureField(variable.name, kind.scalar if is_integer else None)


def _is_of(field: StructureField, node: syntax.Expr, value: Value) -> bool:
    kind = field.type
    if kind and type(node) is syntax.Number and type(node.value) is int:
        return kind.low <= node.value <= kind.high
    return value.type is kind


def _bare_lists(unit: TracedUnit) -> dict[syntax.Braces, str | None]:
    """The structure that each list without a type of its own stands for."""
    found: dict[syntax.Braces, str | None] = {node: kind.name for node, kind in unit.sightings.assigned_lists.items()}
    calls = {
        op.node: op
        for kernel in unit.kernels
        for kind in (OpKind.LOAD, OpKind.STORE, OpKind.COMPUTE)
        for op in kernel.ops(kind)
    }
    for node, op in calls.items():
        for position, arg in enumerate(node.args[2:], 2) if type(node) is syntax.CallExpr else ():
            if type(arg) is syntax.Braces and arg.type is None:
                found[arg] = structure_passed(op.api, len(op.args), position, len(arg.items))
    return found


def field_types(unit: TracedUnit, field: StructureField) -> list[ScalarType]:
    """Each type that a field may have in a build of this file."""
    on_950 = {chip is ASCEND950 for chip in unit.chips} or {True, False} if field.type_on_950 else {False}
    return [kind for each in sorted(on_950) if (kind := field.type_on_950 if each else field.type)]
