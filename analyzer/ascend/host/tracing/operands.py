"""Expressions and declarations, with the order of evaluation, pointers and copies that C++ gives them."""

from __future__ import annotations

from collections.abc import Container

from kernlint.analyzer.ascend.host.files import VENDOR_HEADER, HostFile
from kernlint.analyzer.ascend.host.queries import DATA_TYPES, POINTEE, POINTEES, STORAGE, Query, is_handle
from kernlint.analyzer.ascend.host.tracing.control import NotReadable
from kernlint.analyzer.ascend.host.tracing.memory import HostMemory, Untracked, is_storage
from kernlint.analyzer.ascend.ir.objects import Cell, ClassInstance, Held, Object
from kernlint.analyzer.ascend.tracing.expressions import scalar
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.declarations import Declared, Global
from kernlint.analyzer.cpp.syntax import Expr, Name, Variable
from kernlint.analyzer.cpp.types import UNKNOWN_TYPE, Type, size_of
from kernlint.analyzer.symbolic.arithmetic import CPP
from kernlint.analyzer.symbolic.opcodes import COMPARISONS, Opcode
from kernlint.analyzer.symbolic.scalars import BOOL, FLOAT, UINT64, ScalarType
from kernlint.analyzer.symbolic.values import ZERO, Value, constant, unknown

_COMPARISON_SPELLINGS = frozenset(each.value for each in COMPARISONS)
_PLACES = (Name, syntax.TypeName, syntax.Member, syntax.Index, syntax.CallExpr, syntax.Conditional)
CONTAINERS = frozenset({"vector", "array", "map", "unordered_map", "string"})


class HostOperands(HostMemory):
    def invoke(self, node: syntax.CallExpr) -> Cell | Held:
        raise NotImplementedError

    def expand(self, node: Name) -> Cell | Held | None:
        """None if the name is not a macro."""
        raise NotImplementedError

    def ask(self, name: str, args: tuple[Value, ...], node: syntax.Node, kind: ScalarType | None = None) -> Value:
        raise NotImplementedError

    def ask_of(self, handle: Value, name: str, args: tuple[Value, ...], node: syntax.Node) -> Value:
        raise NotImplementedError

    def declarations(self, name: Name) -> tuple[list[Declared], tuple[ClassInstance, ...]]:
        self.symbols.viewer = name.file.source.path
        if name.scope:
            self.qualifier_type(name)
            self.symbols.viewer = name.file.source.path
        return super().declarations(name)

    def evaluate(self, node: Expr) -> Held:
        if type(node) in _PLACES or (isinstance(node, syntax.Unary) and node.op == "*"):
            return self.read(self.place(node), node)
        if isinstance(node, syntax.Binary):
            return self.assumptions.settled(self._operator(node))
        if isinstance(node, syntax.Unary):
            return self._address(node) if node.op == "&" else self._checked(super().evaluate(node), node)
        if isinstance(node, syntax.Assign):
            return self._assignment(node)[1]
        if isinstance(node, syntax.SizeOf):
            return self._size(node)
        return self._closure(node) if isinstance(node, syntax.Lambda) else super().evaluate(node)

    def place(self, node: Expr) -> Cell | Held:
        if isinstance(node, Name):
            return self._named(node)
        if isinstance(node, syntax.CallExpr):
            return self.invoke(node)
        if isinstance(node, syntax.Member):
            base = self.evaluate(node.base)
            owner = base if isinstance(base, Object) else self.target_of(base)
            if not isinstance(owner, Object):
                return self._somewhere(base, node)
            self.refuse_if_hidden(owner, node.member.name)
            return self.member(owner, node.member.name)
        if isinstance(node, syntax.Index):
            return self._subscript(node)
        if isinstance(node, syntax.Unary) and node.op == "*":
            return self.pointee(self.evaluate(node.operand), node)
        if isinstance(node, syntax.Conditional):
            return self._choice(node)
        if isinstance(node, syntax.Cast) and node.type.reference:
            return self._somewhere(self.place(node.operand), node)
        if isinstance(node, syntax.Assign) and not node.postfix:
            return self._assignment(node)[0]
        if isinstance(node, syntax.Binary) and node.op == ",":
            self.evaluate(node.left)
            return self.place(node.right)
        return self.evaluate(node)

    def _named(self, node: Name) -> Cell | Held:
        this, local = self.frame.this, None if node.scope else self.frame.names.get(node.name)
        if node.name == "this":
            return self.address_of(this) if this else unknown(node)
        if any(each.parameters is None for each in self.symbols.macro(node.name, node.file.source.path)):
            # Which of the two is meant depends on `#undef`, on `#if` and on the order of lines.
            visible = self.symbols.visible_from(node.file.source.path) - {VENDOR_HEADER}
            if local is not None or any(each.span.path in visible for each in self.symbols.named(node.name)):
                raise NotReadable(f"`{node.name}` is both a macro and a declared name")
        if isinstance(local, Cell):
            return local
        if (expanded := self.expand(node)) is not None:
            return expanded
        found, classes = self.declarations(node)
        variables = [item for item in found if isinstance(item, Global)]
        if not variables:
            known = DATA_TYPES.get(node.name)
            return constant(known.number, node=node) if known else Untracked(unknown(node))
        if this and classes and not variables[0].variable.static:
            return self.member(this, node.name, classes)
        cell = self._global(variables, classes, node)
        if not variables[0].variable.type.const or variables[0].variable.type.pointer:
            self.escape(cell)
        return cell

    def _somewhere(self, reached_through: Cell | Held, node: Expr) -> Cell:
        self.escape(reached_through)
        return Untracked(unknown(node))

    def pointee(self, pointer: Held, node: Expr) -> Cell | Held:
        if (target := self.target_of(pointer)) is not None:
            return target if isinstance(target, Cell) else Cell(target.name, target.type, target, target.born)
        if is_storage(pointer):
            return Untracked(unknown(node), is_apart=True)
        if not isinstance(pointer, Value) or not is_handle(pointer):
            return self._somewhere(pointer, node)
        handle = pointer.bare
        if handle.name.startswith("GetAttrPointer") or handle.name in (*POINTEES, "GetStr"):
            kind = POINTEES.get(handle.name) or (handle.args[-1].type if len(handle.args) == 3 else None)
            return self.ask(POINTEE, (handle,), node, kind) if kind and isinstance(handle, Query) else unknown(node)
        return pointer if isinstance(handle, Query) else unknown(node)

    def _subscript(self, node: syntax.Index) -> Cell | Held:
        holder = self.place(node.base)
        base, index = self.read(holder, node.base), scalar(self.evaluate(node.index))
        if isinstance(base, Value) and is_handle(base) and base.bare.name.endswith("Shape"):
            owners = [holder] if isinstance(holder, Cell) else []
            return Untracked(self.ask_of(base, "GetDim", (index,), node), owners, is_apart=True)
        is_container = isinstance(holder, Cell) and holder.type.name in CONTAINERS and not holder.type.pointer
        if is_storage(base) or is_container:
            items = scalar(base).bare.args if is_storage(base) else ()
            element = unknown(node, items[0].type if items else None)
            for at, item in reversed(list(enumerate(items))):
                element = CPP.select(CPP.binary(Opcode.EQ, index, constant(at)), item, element)
            return Untracked(element, is_apart=True)
        return self.pointee(base, node) if index.const == 0 and self.target_of(base) else self._somewhere(base, node)

    def _choice(self, node: syntax.Conditional) -> Cell | Held:
        condition = scalar(self.evaluate(node.condition))

        def side(written: Expr) -> tuple[Cell | Held, Held]:
            place = self.place(written)
            return place, self.read(place, written)

        first, then = self.only_if(condition, True, lambda: side(node.then))
        second, otherwise = self.only_if(condition, False, lambda: side(node.otherwise))
        if not isinstance(then, Value) or not isinstance(otherwise, Value):
            self.escape(then)
            return self._somewhere(otherwise, node)
        chosen = CPP.select(condition, then, otherwise, node)
        return Untracked(chosen, [first, second]) if isinstance(first, Cell) and isinstance(second, Cell) else chosen

    def _operator(self, node: syntax.Binary) -> Value:
        left = self.evaluate(node.left)
        if node.op == ">>" and scalar(left).type is None and isinstance(target := self.place(node.right), Cell):
            self.forget(target, node)  # It may read from a stream.
            return unknown(node)
        if node.op not in ("&&", "||"):
            return self._applied(node.op, left, self.evaluate(node.right), node)
        first, goes_on = scalar(left), node.op == "&&"
        if first.const is not None and bool(first.const) != goes_on:
            return constant(int(not goes_on), BOOL, node)
        second = scalar(self.only_if(first, goes_on, lambda: self.evaluate(node.right)))
        return CPP.binary(Opcode(node.op), first, second, node)

    def _applied(self, op: str, left: Held, right: Held, node: Expr) -> Value:
        sides = [side for side in (left, right) if isinstance(side, Value)]
        is_comparison = op in _COMPARISON_SPELLINGS
        if len(sides) < 2 or (not is_comparison and any(any(self.may_point_to(side)) for side in sides)):
            self.escape(left)
            self.escape(right)
            if len(sides) < 2:
                self.clobber(node)  # An overloaded operator.
            return unknown(node, BOOL if is_comparison else None)
        if any(map(is_handle, sides)) and not (is_comparison and 0 in (sides[0].const, sides[1].const)):
            return unknown(node, BOOL if is_comparison else None)
        return self._checked(self._combine(op, left, right, node), node)

    def _checked(self, result: Held, node: Expr) -> Value:
        """Rounding to `float` is not modelled."""
        value = scalar(result)
        is_rounded = value.operand_type is FLOAT and value.op is not Opcode.NEG
        return unknown(node, value.type) if is_rounded else value

    def _address(self, node: syntax.Unary) -> Value:
        place = self.place(node.operand)
        if isinstance(place, Untracked) and place.is_apart and not place.owners:
            return Query(STORAGE, (), UINT64, node)
        if isinstance(place, Cell | Object):
            return self.address_of(place)
        return place if isinstance(place, Value) and is_handle(place) else unknown(node)

    def _assignment(self, node: syntax.Assign) -> tuple[Cell, Held]:
        """The place that is assigned, and the expression's value."""
        is_list = isinstance(node.value, syntax.Braces) and node.value.type is None
        value = unknown(node) if is_list else self.evaluate(node.value)
        place = self.place(node.target)
        if not isinstance(place, Cell):
            place = Cell("", place.type, place, 0) if isinstance(place, Object) else Untracked(unknown(node))
        if is_list and isinstance(node.value, syntax.Braces):
            value = self.build(place.type, node.value)
        before = self.read(place, node.target)
        if node.op and isinstance(before, Object):
            self.escape(before)
        self.assign(place, self._applied(node.op, before, value, node) if node.op else value, node)
        return place, before if node.postfix else self.read(place, node.target)

    def _size(self, node: syntax.SizeOf) -> Value:
        operand = node.operand
        if isinstance(operand, Name) and not self._names_a_value(operand):
            return size_of(self.resolve_type(operand))
        has_effects = any(isinstance(part, syntax.CallExpr | syntax.Assign) for part in operand.walk())
        place = None if has_effects else self.place(operand)
        if not isinstance(place, Cell) or is_storage(place.value):
            return unknown(node, UINT64)
        if isinstance(place.value, Object):
            return size_of(place.value.type)
        return size_of(place.type) if place.type.is_arithmetic else unknown(node, UINT64)

    def _closure(self, node: syntax.Lambda) -> Object:
        assert isinstance(node.file, HostFile)
        tokens = node.file.written
        captures = [tokens.within(item) for item in tokens.items(tokens.index_at(node.start))]
        used = set(tokens.within(tokens.between(node.start, node.end)))
        is_plain = all(len(each) == 1 or each == ["&", each[1]] for each in captures) and "mutable" not in used
        names = dict(self.frame.names)
        for name, cell in names.items():
            is_copied = [name] in captures or (["="] in captures and ["&", name] not in captures)
            if isinstance(cell, Cell) and name in used and is_copied:
                held = self.read(cell, node)
                held = self.copy_of(held, name) if isinstance(held, Object) and not held.closure else held
                names[name] = Cell(name, cell.type, held, self.clock, cell.declaration)
        if self.frame.this and captures:
            names["this"] = Cell("", UNKNOWN_TYPE, self.frame.this, self.clock)
        made = Object("lambda", "lambda", UNKNOWN_TYPE, self.clock, node if is_plain else None, None, {})
        made.classes, made.closure = self.frame.classes, (node, names if captures else _constants(names))
        return made

    def cast(self, held: Held, kind: Type, node: Expr) -> Held:
        if isinstance(held, Value) and kind.is_arithmetic:
            return self.converted(held, kind, node)
        if kind.name == "void":
            return held
        target = self.target_of(held) if kind.pointer else held
        if isinstance(target, Object) and any(each.record is kind.record for each in target.classes):
            return held
        self.escape(held)
        return unknown(node)

    def declare(self, variable: Variable) -> None:
        kind, given = self.resolve_type(variable.type), variable.value
        if variable.static and not (variable.type.const and _is_literal(given, self.frame.names)):
            # It keeps what an earlier call left.
            self.escape(self.evaluate(given) if given else None)
            self.frame.names[variable.name] = Untracked(unknown(variable))
            return
        if isinstance(given, syntax.Braces) and variable.type.reference and len(given.items) == 1:
            given = given.items[0]
        if given is None or (isinstance(given, syntax.Braces) and given.type is None):
            cell = Cell(variable.name, kind, self.build(kind, given, variable), self.clock, variable)
        else:
            place = self.place(given)
            if variable.type.reference and isinstance(given, syntax.CallExpr | syntax.Conditional):
                place = self._referent(place, given)
            cell = self.bound(variable, kind, place)
        self.frame.names[variable.name] = cell

    def _referent(self, result: Cell | Held, node: Expr) -> Cell | Held:
        """The number that `std::max`, a getter or `?:` gives may be a variable, which can change later."""
        held = self.read(result, node)
        if type(result) is Cell or not isinstance(held, Value) or is_handle(held) or isinstance(held, Query):
            return result
        self.escape(held)
        return Untracked(unknown(node, held.type), result.owners if isinstance(result, Untracked) else ())

    def bound(self, variable: Variable, kind: Type, given: Cell | Held) -> Cell:
        """The cell of a variable or parameter that starts as `given`. A reference shares its target's."""
        held, written = self.read(given, variable.type), variable.type
        is_scalar = isinstance(held, Value) and (held.type is not None or self.is_pointer(held))
        if is_scalar and kind.record and not kind.pointer and self.symbols.members_named(kind.name).get(kind.record):
            self.escape(given)  # A constructor converts it.
            self.clobber(variable)
        if written.reference and isinstance(given, Cell):
            needs_conversion = kind.is_arithmetic and isinstance(held, Value) and held.type is not kind.scalar
            if not (written.const and needs_conversion):
                return given
        if written.reference and isinstance(held, Object):
            return Cell(variable.name, kind, held, self.clock)
        if written.reference and not written.const and isinstance(held, Value) and not is_handle(held):
            return Untracked(unknown(variable))
        if variable.dimensions:
            return Cell(variable.name, UNKNOWN_TYPE, held, self.clock, variable)
        held = self.coerce(held, kind, variable.name, variable)
        if kind.name == "auto" and isinstance(held, Value) and held.type and not self.is_pointer(held):
            kind = Type(held.type.name)
        return Cell(variable.name, kind, held, self.clock, variable)

    def is_pointer(self, value: Value) -> bool:
        return is_handle(value) or any(self.may_point_to(value))

    def initialise(self, variable: Variable, kind: Type, parent: Object | None = None) -> Held:
        given = variable.value
        if given is None or (isinstance(given, syntax.Braces) and given.type is None):
            return self.build(kind, given, variable)
        if variable.dimensions:
            return self.fresh(kind, variable.name, variable)
        return self.coerce(self.evaluate(given), kind, variable.name, variable)

    def zero(self, cell: Cell, node: syntax.Node) -> None:
        if isinstance(cell.value, Object):
            for member in cell.value.fields.values():
                self.zero(member, node)
        elif not is_storage(cell.value):
            self.assign(cell, ZERO, node)


def _constants(names: dict[str, Cell | Type]) -> dict[str, Cell | Type]:
    """What a lambda can use without capturing it."""
    return {
        name: held
        for name, held in names.items()
        if isinstance(held, Type) or (held.declaration and held.declaration.type.const and held.type.is_arithmetic)
    }


def _is_literal(node: Expr | None, local_names: Container[str]) -> bool:
    """Whether it is made of numbers and of names in capitals, and so is the same in every call."""
    parts = node.walk() if node else ()
    return all(type(part) is not Name or (part.name.isupper() and part.name not in local_names) for part in parts)
