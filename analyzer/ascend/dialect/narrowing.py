"""Narrowing conversions in braces. They are errors to clang, on which the vendor's compiler is built."""

from collections.abc import Iterator
from typing import NamedTuple

from kernlint.analyzer.ascend.analyses.parameter_lists import ListItem, field_types, misfit_items
from kernlint.analyzer.ascend.dialect.violation import Violation, in_device_builds, is_known_only_at_run_time
from kernlint.analyzer.ascend.ir.objects import Cell
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.declarations import Global
from kernlint.analyzer.cpp.types import ARITHMETIC, UNKNOWN_TYPE
from kernlint.analyzer.symbolic.opcodes import Opcode
from kernlint.analyzer.symbolic.ranges import Range
from kernlint.analyzer.symbolic.scalars import ScalarType
from kernlint.analyzer.symbolic.values import Value


class Narrowing(NamedTuple):
    node: syntax.Expr
    target: ScalarType


def narrowings(unit: TracedUnit) -> Iterator[Violation]:
    return in_device_builds(unit, _narrowings(unit))


def _narrowings(unit: TracedUnit) -> Iterator[Violation]:
    for item in unit.shared(misfit_items):
        targets = field_types(unit, item.field)
        if item.is_braced and all(_narrows(unit, item, target) for target in targets):
            given = f"`{item.value.type}`" if item.value.const is None or _fits(item, targets[0]) else item.value.const
            field = f"`{item.structure}::{item.field.name}`, which is " if item.field.name else ""
            yield Violation(
                "a narrowing conversion in braces",
                item.node.span,
                f"{given} goes into {field}a `{targets[0]}`",
                f"make sure that it fits, and write `static_cast<{targets[0]}>`",
                Narrowing(item.node, targets[0]) if len(targets) == 1 else None,
            )


def _fits(item: ListItem, target: ScalarType) -> bool:
    return item.value.integer is not None and target.low <= item.value.integer <= target.high


def _narrows(unit: TracedUnit, item: ListItem, target: ScalarType) -> bool:
    value = item.value
    if value.type is None or not _has_a_sure_type(unit, item, value):
        return False
    if value.is_float:
        return True
    if Range.of_type(value.type).is_within(Range.of_type(target)):
        return False
    return (value.integer is not None and not _fits(item, target)) or _is_no_constant(item)


def _has_a_sure_type(unit: TracedUnit, item: ListItem, value: Value) -> bool:
    """Where the model has not seen a variable's or a helper's declaration, it goes by what they were given."""
    if value.op is Opcode.CAST and value.args[0].type is not value.type:
        return value.type is not None
    if value.op is Opcode.VAR:
        if value.args[0].type is not value.type or _is_declared_a_number(unit, item, value):
            return True
        is_deduced = isinstance(value.node, syntax.Variable) and value.node.type.name == "auto"
        return is_deduced and _has_a_sure_type(unit, item, value.args[0])
    if value.op is not Opcode.CAST and value.op is not Opcode.CORE and isinstance(value.node, syntax.CallExpr):
        return False
    if value.op is Opcode.CAST and not isinstance(value.node, syntax.Conditional):
        return True
    return all(_has_a_sure_type(unit, item, each) for each in value.args[value.op is Opcode.SELECT :])


def _is_declared_a_number(unit: TracedUnit, item: ListItem, variable: Value) -> bool:
    local = item.within.names.get(variable.name)
    if isinstance(local, Cell):
        return local.type.scalar is variable.type
    declared = [each.variable for each in unit.symbols.named(variable.name) if isinstance(each, Global)]
    return any(ARITHMETIC.get(each.type.name, UNKNOWN_TYPE).scalar is variable.type for each in declared)


def _is_no_constant(item: ListItem) -> bool:
    """Whether it is certainly not a constant expression. Knowing its number does not make it one."""
    if any(isinstance(cell := item.within.names.get(name), Cell) and _is_variable(cell) for name in _read(item.node)):
        return True
    return is_known_only_at_run_time(item.value)


def _is_variable(cell: Cell) -> bool:
    """A constant has an initialiser, which a parameter lacks."""
    return cell.declaration is not None and (not cell.declaration.type.const or cell.declaration.value is None)


def _read(node: syntax.Expr) -> Iterator[str]:
    """The names that arithmetic reads, whichever way its conditions go."""
    if type(node) is syntax.Name and not node.scope:
        yield node.name
    elif isinstance(node, syntax.Binary):
        yield from _read(node.left)
        yield from () if node.op in ("&&", "||") else _read(node.right)
    elif isinstance(node, syntax.Unary | syntax.Cast):
        yield from _read(node.operand)
    elif isinstance(node, syntax.Conditional):
        yield from _read(node.condition)
