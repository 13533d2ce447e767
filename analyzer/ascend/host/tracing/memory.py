"""Objects, pointers, and what code that is not followed can reach.

A pointer is a number, so it is compared, merged and carried round loops as any scalar is. Where one cannot be resolved,
all that it may point to *escapes*. Every call that is not followed, and every store through such a pointer, then
makes all that has escaped unknown. Containers, and arrays that can change, are never followed.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from kernlint.analyzer.ascend.host.assumptions import arms_of
from kernlint.analyzer.ascend.host.files import HostSymbols
from kernlint.analyzer.ascend.host.queries import STORAGE, Query, is_handle
from kernlint.analyzer.ascend.host.tracing.control import HostControl, NotReadable
from kernlint.analyzer.ascend.ir.objects import Cell, ClassInstance, Held, Object
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.declarations import Function, Global, Record
from kernlint.analyzer.cpp.syntax import Expr, Name, Variable
from kernlint.analyzer.cpp.types import ARITHMETIC, UNKNOWN_TYPE, Type
from kernlint.analyzer.symbolic.opcodes import COMPARISONS, Opcode
from kernlint.analyzer.symbolic.scalars import BOOL, FLOAT, UINT64
from kernlint.analyzer.symbolic.values import Value, cast, constant, stored, unknown

_FIRST_ADDRESS = 0x7A5E_1D3C_0000_0000
_OPERATOR = re.compile(rb"\boperator\b(?![^;{]*\)[\s\w]*=\s*(?:default|delete))")
VIRTUAL = ("virtual", "override", "final")
FRAMEWORK = "framework"
"""The kind of the objects that the vendor's runtime owns. The pointers in them never change."""


class Untracked(Cell):
    """A place that is not followed. A store to it may change `owners`, and unless it `is_apart`, all that escaped."""

    __slots__ = ("is_apart", "owners")

    def __init__(self, value: Value, owners: Sequence[Cell] = (), *, is_apart: bool = False) -> None:
        super().__init__("", UNKNOWN_TYPE, value, 0)
        self.owners, self.is_apart = owners, is_apart


class HostMemory(HostControl):
    def __init__(self, symbols: HostSymbols) -> None:
        super().__init__(symbols)
        self._addresses: dict[Cell | Object, Value] = {}
        self._targets: dict[object, Cell | Object] = {}
        self._implicit_calls: dict[Record, bool] = {}
        self.escaped: dict[Cell | Object, None] = {}

    # Pointers

    def address_of(self, target: Cell | Object) -> Value:
        if isinstance(target, Cell) and isinstance(target.value, Object):
            target = target.value
        if target not in self._addresses:
            address = self._addresses[target] = constant(_FIRST_ADDRESS + len(self._addresses), UINT64)
            self._targets[address.const] = target
        return self._addresses[target]

    def target_of(self, pointer: Held) -> Cell | Object | None:
        """What a pointer that is used, and so is not null, certainly points to."""
        if not isinstance(pointer, Value):
            return None
        numbers = {arm.const for arm in arms_of(self.assumptions.settled(pointer))} - {0}
        return self._targets.get(numbers.pop()) if len(numbers) == 1 else None

    def may_point_to(self, value: Value) -> Iterator[Cell | Object]:
        pending, seen = [value], {value}
        while pending:
            value = pending.pop()
            if value.const is not None:
                yield from filter(None, [self._targets.get(value.const)])
            elif value.type in (UINT64, None) or value.op in (Opcode.AFTER, Opcode.CARRIED):
                parts = () if value.op in COMPARISONS else value.args[value.op is Opcode.SELECT :]
                pending += (part for part in parts if part not in seen)
                seen.update(parts)

    # Escapes

    def escape(self, held: Held | Cell | None) -> None:
        if isinstance(held, Value):
            self.escaped |= dict.fromkeys(self.may_point_to(held))
        elif isinstance(held, Untracked):
            self.escaped |= dict.fromkeys(held.owners)
        elif isinstance(held, Cell | Object):
            self.escaped[held] = None

    def clobber(self, node: syntax.Node) -> None:
        """Code that is not followed has run."""
        reached = list(self.escaped)
        for each in reached:
            fresh = [inner for inner in self._inside(each) if inner not in self.escaped]
            self.escaped |= dict.fromkeys(fresh)
            reached += fresh
        for each in reached:
            self.tick()
            if isinstance(each, Cell) and not isinstance(each.value, Object):
                self.forget(each, node)

    def _inside(self, holder: Cell | Object) -> Iterator[Cell | Object]:
        if isinstance(holder, Cell):
            held = holder.value
            yield from (
                [held] if isinstance(held, Object) else self.may_point_to(held) if isinstance(held, Value) else ()
            )
            yield from holder.owners if isinstance(holder, Untracked) else ()
            return
        for cell in holder.fields.values():
            yield from self._inside(cell) if holder.kind == FRAMEWORK and cell.type.pointer else [cell]
        yield from (cell for cell in (holder.closure[1].values() if holder.closure else ()) if isinstance(cell, Cell))

    def forget(self, cell: Cell, node: syntax.Node) -> None:
        """Something that is not followed may have assigned a variable."""
        declared = cell.declaration.type if cell.declaration else None
        is_constant = declared is not None and declared.const and not declared.pointer
        if isinstance(cell.value, Object):
            for member in () if is_constant else cell.value.fields.values():
                self.forget(member, node)
        elif isinstance(cell, Untracked):
            cell.value = unknown(node)
            for owner in cell.owners:
                self.forget(owner, node)
        elif not is_constant and not is_storage(cell.value):
            self.escape(cell.value)
            self.store(cell, unknown(node, cell.type.scalar))

    def store(self, cell: Cell, value: Held) -> None:
        # A loop then carries all that it writes, which a `return` in a later pass may leave behind.
        cell.last_read = self.clock if cell.name else 0
        super().store(cell, value)

    def run_loop(self, node: syntax.LoopStmt) -> bool:
        """What escapes late in a pass has escaped for all of the next."""
        mark, start = len(self.trail), self.clock

        def older_escapes() -> int:
            return sum(each.born <= start and not isinstance(each, Untracked) for each in self.escaped)

        while True:
            before, goes_on = older_escapes(), super().run_loop(node)
            if older_escapes() == before:
                return goes_on
            self.undo(mark)

    # Objects

    def resolve_type(self, name: Name) -> Type:
        if self.symbols.is_reference_alias(name.name):
            raise NotReadable(f"`{name.name}` is an alias of a reference")
        kind = super().resolve_type(name)
        if kind.record is None and (held_in := ARITHMETIC.get(self.symbols.enumerations.get(kind.name, ""))):
            return Type(held_in.name, pointer=kind.pointer)
        return kind

    def fresh(self, kind: Type, name: str, node: syntax.Node | None, parent: Object | None = None) -> Held:
        if isinstance(node, Variable) and node.dimensions:
            return Query(STORAGE, (), UINT64, node)
        if kind.record is None or kind.pointer or not _has_plain_members(kind.record):
            return unknown(node, kind.scalar)
        classes, unseen = self.classes_of(kind)
        if len({each.record for each in classes}) < len(classes):
            raise NotReadable(f"`{kind.name}` inherits from one class twice")
        if any(self._has_implicit_calls(each.record) for each in classes):
            raise NotReadable(f"`{kind.name}` has an operator, a copy constructor or a destructor of its own")
        made = Object("record", name, kind, parent.born if parent else self.clock, node, parent, {}, classes, unseen)
        for index, instance in enumerate(classes):
            with self.inside(self.class_frame(classes[index:], made), instance.record):
                for variable in (each.variable for each in instance.record.members if not each.variable.static):
                    own = self.resolve_type(variable.type)
                    value = unknown(variable) if variable.type.reference else self.fresh(own, name, variable, made)
                    key = variable.name if variable.name not in made.fields else _qualified(instance, variable.name)
                    made.fields[key] = Cell(variable.name, own, value, made.born, variable)
        return made

    def _has_implicit_calls(self, record: Record) -> bool:
        """Whether code of the class can run where the source shows no call."""
        if record not in self._implicit_calls:
            methods = [each for each in self.symbols.methods(record) if not is_defaulted(each)]
            copies = (each for each in methods if each.name == record.name and each.parameters)
            destructors = [each for each in methods if each.name.startswith("~")]
            bodies = [each.body.block.statements for each in destructors if each.is_definition]
            self._implicit_calls[record] = (
                _OPERATOR.search(record.file.code, record.extent.start, record.extent.end) is not None
                or any(each.parameters[0].type.name == record.name for each in copies)
                or any(bodies)
                or (bool(destructors) and not bodies)
            )
        return self._implicit_calls[record]

    def refuse_if_hidden(self, owner: Object, name: str) -> None:
        """A pointer or reference does not remember its type, which matters if a class hides a member of a base."""
        by_owner = self.symbols.members_named(name)
        levels = [by_owner[each.record] for each in owner.classes if by_owner.get(each.record)]
        words = (
            {word for item in levels[-1] if isinstance(item, Function) for word in item.head_words} if levels else ()
        )
        if len(levels) > 1 and not any(word in words for word in VIRTUAL):
            raise NotReadable(f"`{owner.type.name}` and a base both declare `{name}`")

    def member(self, owner: Object, name: str, classes: tuple[ClassInstance, ...] = ()) -> Cell:
        """`classes` are those in which the name is looked up, since a class may hide a member of its base."""
        found, home = self.in_classes(name, classes or owner.classes)
        variables = [item for item in found if isinstance(item, Global)]
        if len(variables) == 1 and not variables[0].variable.static:
            return owner.fields.get(_qualified(home[0], name)) or owner.fields[name]
        if variables and variables[0].variable.static:
            return self._global(variables, home, variables[0].variable.type)
        return Untracked(unknown(owner.node), is_apart=False)

    def copy_of(self, original: Object, name: str, born: int | None = None) -> Object:
        """Its members are set outright, so they outlive the call that makes it."""
        born = self.clock if born is None else born
        made = Object(original.kind, name, original.type, born, original.node, None, {}, original.classes)
        made.has_unseen_base, made.closure = original.has_unseen_base, original.closure
        for key, cell in original.fields.items():
            if cell.declaration is None or cell.declaration.type.reference or cell.name != key.rpartition(":")[2]:
                raise NotReadable(f"`{original.name}` holds a reference, and is copied")
            held = self.read(cell, cell.declaration.type)
            held = self.copy_of(held, key, born) if isinstance(held, Object) else held
            made.fields[key] = Cell(cell.name, cell.type, held, born, cell.declaration)
        return made

    def read(self, place: Cell | Held, node: Expr) -> Held:
        held = super().read(place, node)
        if isinstance(place, Untracked) and isinstance(held, Value) and held.op is Opcode.UNKNOWN:
            return unknown(node, held.type)
        return self.assumptions.settled(held) if isinstance(held, Value) else held

    def assign(self, cell: Cell, value: Held, node: syntax.Node) -> None:
        current = cell.value
        if isinstance(cell, Untracked):
            self.escape(value)
            self.forget(cell, node)
            if not cell.is_apart:
                self.clobber(node)
        elif not isinstance(current, Object):
            held = self.coerce(value, cell.type, cell.name, node)
            if isinstance(held, Object):
                self.escape(held)
            self.store(cell, held if isinstance(held, Value) else unknown(node))
        elif current.closure:
            raise NotReadable(f"`{cell.name}` is given another function on line {node.span.line}")
        elif isinstance(value, Object) and value.type.record is current.type.record:
            for key, member in current.fields.items():
                given = self.read(value.fields[key], Expr(node.file, node.start, node.end))
                if isinstance(given, Object):
                    self.assign(member, given, node)
                else:
                    self.store(member, given)
        else:
            self.escape(value)
            self.forget(cell, node)

    def coerce(self, value: Held, kind: Type, name: str, node: syntax.Node, like: Held | None = None) -> Held:
        if isinstance(value, Object) and not kind.is_arithmetic and not kind.pointer:
            if kind.record is not None and kind.record is not value.type.record:
                raise NotReadable(f"`{value.name}` is converted to a `{kind.name}`")
            return value if value.closure else self.copy_of(value, name)
        if not isinstance(value, Value):
            self.escape(value)
            return unknown(node, kind.scalar)
        if kind.is_arithmetic:
            return stored(self.number(value, kind, node), kind.scalar, node, name)
        if kind.pointer or kind.name == "auto" or is_handle(value) or (self.target_of(value) and not kind.record):
            return stored(value, None, node, name)
        self.escape(value)
        return self.fresh(kind, name, None)

    def number(self, value: Value, kind: Type, node: syntax.Node) -> Value:
        """A value that is about to be converted to an arithmetic type. Rounding to `float` is not modelled."""
        if kind.scalar is not BOOL and value.type is UINT64 and any(self.may_point_to(value)):
            self.escape(value)
            return unknown(node, kind.scalar)
        loses_digits = (
            kind.scalar is FLOAT and not value.is_float and (value.const is None or abs(value.const) > 1 << 24)
        )
        is_rounded = value.type is FLOAT and kind.scalar is not FLOAT and (value.const or 0) % 1
        return unknown(node, kind.scalar) if loses_digits or is_rounded else value

    def converted(self, value: Value, kind: Type, node: syntax.Node) -> Value:
        return cast(self.number(value, kind, node), kind.scalar, node)


def is_storage(held: Held) -> bool:
    return isinstance(held, Value) and isinstance(held.bare, Query) and held.bare.name == STORAGE


def is_defaulted(function: Function) -> bool:
    return re.search(r"\)[\s\w]*=\s*(?:default|delete)", function.extent.text) is not None


def _qualified(instance: ClassInstance, name: str) -> str:
    return f"{instance.record.name}::{name}"


def _has_plain_members(record: Record) -> bool:
    """False for a union, with bit fields, and where `#if` arms declare a member twice."""
    code, members = record.file.code, [member.variable for member in record.members]
    has_bits = any(code[each.end : each.end + 8].lstrip().startswith(b":") for each in members)
    is_union = code.startswith(b"union", record.extent.start)
    return not has_bits and not is_union and len({each.name for each in members}) == len(members)
