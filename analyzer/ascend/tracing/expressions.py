"""Evaluates expressions, other than calls."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from kernlint.analyzer.ascend import api
from kernlint.analyzer.ascend.api import OpKind
from kernlint.analyzer.ascend.api.cube_calls import MMAD_FIELDS
from kernlint.analyzer.ascend.api.structures import STRUCTURES
from kernlint.analyzer.ascend.ir.events import Arm, Branch, Op
from kernlint.analyzer.ascend.ir.objects import Cell, Held, Object, Ref
from kernlint.analyzer.ascend.ir.sightings import FilledField, FilledList
from kernlint.analyzer.ascend.tracing.names import NameLookup
from kernlint.analyzer.ascend.tracing.state import either
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.symbols import Symbols
from kernlint.analyzer.cpp.syntax import Expr, Name, Variable
from kernlint.analyzer.cpp.types import ARITHMETIC, SCALARS, UNKNOWN_TYPE, Type, size_of
from kernlint.analyzer.hardware import Pipe
from kernlint.analyzer.symbolic.arithmetic import CPP
from kernlint.analyzer.symbolic.opcodes import COMPARISONS, LOGICAL, SHIFTS, Opcode
from kernlint.analyzer.symbolic.scalars import BOOL, UINT64
from kernlint.analyzer.symbolic.values import LOADED, ONE, OPAQUE, ZERO, Value, cast, stored, unknown

ANY_ELEMENT = "[?]"
_UNARY = {"-": Opcode.NEG, "!": Opcode.NOT, "~": Opcode.INVERT}
_ARITHMETIC = {Opcode.ADD, Opcode.SUB, Opcode.MUL, Opcode.DIV, Opcode.MOD}
_BITWISE = {Opcode.BIT_AND, Opcode.BIT_OR, Opcode.BIT_XOR, *SHIFTS}
_BINARY = {op.value: op for op in _ARITHMETIC | _BITWISE | LOGICAL | COMPARISONS}
_FIELD_TYPES = {
    (structure, field.name): ARITHMETIC[field.type.name]
    for structure, fields in STRUCTURES.items()
    for field in fields
    if field.type and not field.type_on_950
}


def scalar(held: Held, node: syntax.Node | None = None) -> Value:
    return held if isinstance(held, Value) else unknown(node)


def advanced(ref: Ref, elements: Value, op: Opcode = Opcode.ADD) -> Ref:
    offset = CPP.binary(op, ref.offset, CPP.binary(_BINARY["*"], elements, size_of(ref.element)))
    return Ref(ref.memory, offset, ref.element, ref.is_pointer)


class Expressions(NameLookup):
    def __init__(self, symbols: Symbols) -> None:
        super().__init__(symbols)
        self._numbers: dict[syntax.Number, Value] = {}
        self._evaluators: dict[type, Callable[[Any], Held]] = {
            syntax.TypeName: self._read,
            syntax.Member: self._read_member,
            syntax.Index: self._read,
            syntax.Number: self._number,
            syntax.Binary: self._binary,
            syntax.Unary: self._unary,
            syntax.Assign: self._assign,
            syntax.CallExpr: self.call,
            syntax.Cast: lambda node: self.cast(self.evaluate(node.operand), self.resolve_type(node.type), node),
            syntax.Conditional: self._conditional,
            syntax.Braces: lambda node: self.build(self.resolve_type(node.type) if node.type else UNKNOWN_TYPE, node),
            syntax.SizeOf: self._size_of,
            syntax.DirectiveCondition: lambda node: Value(Opcode.SYMBOL, (), BOOL, node, f"#if {node.condition}"),
            syntax.Lambda: self._lambda,
            syntax.Unsupported: self.unsupported,
        }

    def call(self, node: syntax.CallExpr) -> Held:
        raise NotImplementedError

    def unsupported(self, node: syntax.Unsupported) -> Held:
        raise NotImplementedError

    def construct(self, made: Object, node: syntax.Node, args: syntax.Braces | None) -> bool:
        raise NotImplementedError

    def evaluate(self, node: Expr) -> Held:
        if type(node) is not Name:
            return self._evaluators.get(type(node), unknown)(node)
        cell = None if node.scope else self.frame.names.get(node.name)
        if type(cell) is not Cell:
            if node.name == "this":
                return self.frame.this or unknown(node)
            cell = self.variable(node)
        cell.last_read = self.clock
        return cell.value

    def _number(self, node: syntax.Number) -> Value:
        if node not in self._numbers:
            self._numbers[node] = Value(Opcode.CONST, (), SCALARS[node.type], node, "", node.value)
        return self._numbers[node]

    def _read_member(self, node: syntax.Member) -> Held:
        return self.read(self._member_place(node), node)

    def _read(self, node: Expr) -> Held:
        return self.read(self.place(node), node)

    def read(self, place: Cell | Held, node: Expr) -> Held:
        if isinstance(place, Cell):
            place.last_read = self.clock
            return place.value
        if isinstance(place, Ref) and self._is_dereference(node, place):
            return self.access(OpKind.GET_VALUE, place, node)
        return place

    @staticmethod
    def _is_dereference(node: Expr, place: Ref) -> bool:
        return place.is_pointer and (type(node) is syntax.Index or (type(node) is syntax.Unary and node.op == "*"))

    def place(self, node: Expr) -> Cell | Held:
        """The variable that an expression names, the address that it dereferences, or else its value."""
        if isinstance(node, Name):
            return (self.frame.this or unknown(node)) if node.name == "this" else self.variable(node)
        if type(node) is syntax.Member:
            return self._member_place(node)
        if type(node) is syntax.Index:
            return self._element(self.evaluate(node.base), scalar(self.evaluate(node.index)), node)
        if type(node) is syntax.Unary and node.op == "*":
            target = self.evaluate(node.operand)
            return unknown(node, traits=self.loop_traits) if isinstance(target, Value) else target
        if type(node) is syntax.Cast and node.type.reference:
            return self.place(node.operand)
        return self.evaluate(node)

    def _member_place(self, node: syntax.Member) -> Cell | Held:
        base, name = self.evaluate(node.base), node.member.name
        if not isinstance(base, Object):
            return Value(Opcode.FIELD, (scalar(base),), None, node, name)
        if base.kind in api.REGISTER_KINDS:
            base.escaped = True  # `pair.reg[0]` stands for the whole pair.
            return base
        return base.fields.get(name) or self.member(base, name)

    def _element(self, base: Held, index: Value, node: syntax.Index) -> Cell | Held:
        if isinstance(base, Ref):
            return advanced(base, index)
        if isinstance(base, Value):
            return Value(Opcode.FIELD, (base, index), None, node, f"{base.name}[]")
        if base.is_register:
            return base
        if base.kind != "array":
            # It is new at each use. Were it as old as its pointer, a loop would try for ever to carry its members.
            element = Object(base.kind, base.name, base.type, self.clock, classes=base.classes, memory=base.memory)
            element.picked_by = base.picked_by | index.traits
            return element
        # A `TBuf` holds nothing that a call on an unknown element could change.
        is_buffer = api.OBJECT_KINDS.get(base.type.name) == "buffer"
        if index.const is not None and (is_buffer or ANY_ELEMENT not in base.fields):
            return self.member(base, f"[{index.const}]")
        # With a run-time index any element may be meant, so from here on none is followed.
        cell = self.member(base, ANY_ELEMENT)
        traits = index.traits | self.loop_traits
        if isinstance(cell.value, Value):
            return unknown(node, cell.value.type, traits)
        if isinstance(cell.value, Object) and index.traits & self.loop_traits:
            cell.value.picked_by |= index.traits
            self.overwrite_members(cell.value, node)
        return self.fresh(base.type, base.name, base.node, base) if isinstance(cell.value, Ref) else cell

    def access(self, kind: OpKind, address: Ref, node: Expr, args: tuple[Held, ...] = ()) -> Value:
        """A scalar read or write of memory."""
        op = Op(node, kind, "GetValue" if kind is OpKind.GET_VALUE else "SetValue", args)
        op.pipe, op.receiver = Pipe.S, address
        op.reads, op.writes = ((address,), ()) if kind is OpKind.GET_VALUE else ((), (address,))
        traits = LOADED | self.loop_traits
        op.result = result = Value(Opcode.LOAD, (address.offset,), address.element.scalar, node, traits=traits)
        self.emit(op)
        return result

    def _binary(self, node: syntax.Binary) -> Held:
        left, right = self.evaluate(node.left), self.evaluate(node.right)
        if isinstance(left, Value) and isinstance(right, Value) and node.op in _BINARY:
            return CPP.binary(_BINARY[node.op], left, right, node)
        return self._combine(node.op, left, right, node)

    def _combine(self, spelling: str, left: Held, right: Held, node: Expr) -> Held:
        if (op := _BINARY.get(spelling)) is None:
            return right if spelling == "," else unknown(node, traits=self.loop_traits)
        if isinstance(left, Value) and isinstance(right, Value):
            return CPP.binary(op, left, right, node)
        if isinstance(left, Ref) and isinstance(right, Value) and op in (Opcode.ADD, Opcode.SUB):
            return advanced(left, right, op)
        if isinstance(left, Value) and isinstance(right, Ref) and op is Opcode.ADD:
            return advanced(right, left)
        if isinstance(left, Ref) and op in COMPARISONS:
            return CPP.binary(op, Value(Opcode.SYMBOL, name=left.memory.name), scalar(right), node)
        return unknown(node, traits=self.loop_traits)

    def _unary(self, node: syntax.Unary) -> Held:
        if node.op == "*":
            return self._read(node)
        if node.op != "&":
            operand = scalar(self.evaluate(node.operand))
            if node.op in _UNARY:
                return CPP.unary(_UNARY[node.op], operand, node)
            return cast(operand, CPP.promoted(operand.type), node)
        place = self.place(node.operand)
        if isinstance(place, Cell) and isinstance(place.value, Value):
            # Stores through the pointer are not followed.
            self.store(place, unknown(node, place.value.type, self.loop_traits))
        return self.read(place, node) if isinstance(place, Cell) else place

    def _conditional(self, node: syntax.Conditional) -> Held:
        condition = scalar(self.evaluate(node.condition))
        then, otherwise = self._alternatives(node, condition)
        if isinstance(then, Value) and isinstance(otherwise, Value):
            return CPP.select(condition, then, otherwise, node)
        return (
            either(condition, then, otherwise, node)
            if condition.const is None
            else then
            if condition.const
            else otherwise
        )

    def _alternatives(self, node: syntax.Conditional, condition: Value) -> tuple[Held, Held]:
        """Both sides of `?:`. Where they are calls, their operations go into the arms of a branch."""
        if type(node.then) is not syntax.CallExpr and type(node.otherwise) is not syntax.CallExpr:
            return self.evaluate(node.then), self.evaluate(node.otherwise)
        count, sides = self.op_count, []
        self.enter(Branch(node, condition))
        for side, taken in ((node.then, True), (node.otherwise, False)):
            self.enter(Arm(side, condition, taken))
            sides.append(self.evaluate(side))
            if condition.const is not None and bool(condition.const) != taken:
                self.region.events.clear()
            self.leave()
        self.leave(keep=self.op_count > count)
        return sides[0], sides[1]

    def _size_of(self, node: syntax.SizeOf) -> Held:
        operand = node.operand
        if not isinstance(operand, Name):
            return unknown(node, UINT64)
        local = self.frame.names.get(operand.name)
        if isinstance(local, Cell):
            return size_of(local.type) if isinstance(local.value, Value) else unknown(node, UINT64)
        return size_of(self.resolve_type(operand))

    def _lambda(self, node: syntax.Lambda) -> Held:
        return Object("lambda", "lambda", UNKNOWN_TYPE, self.clock, node, closure=(node, dict(self.frame.names)))

    def cast(self, held: Held, kind: Type, node: Expr) -> Held:
        if isinstance(held, Object):
            return held
        if isinstance(held, Ref) and kind.record is None:
            element = kind.element if kind.pointer else ARITHMETIC["uint8_t"] if kind.is_arithmetic else held.element
            return Ref(held.memory, held.offset, element, held.is_pointer)
        if isinstance(held, Value) and not kind.pointer:
            if kind.scalar is not None and (kind.scalar.is_float or held.is_float):
                self.sightings.float_casts.append((node, held, kind.scalar))
            return cast(held, kind.scalar, node, "" if kind.is_arithmetic else str(kind))
        made = self.fresh(kind, held.memory.name if isinstance(held, Ref) else held.name, node)
        if isinstance(made, Ref) and isinstance(held, Value):
            made.offset = held
        return made

    def _assign(self, node: syntax.Assign) -> Held:
        value, place = self.evaluate(node.value), self.place(node.target)
        if isinstance(place, Cell):
            before = self.read(place, node.target) if node.op else place.value
            self.assign(place, self._combine(node.op, before, value, node) if node.op else value, node)
            return before if node.postfix else place.value
        if isinstance(place, Ref) and (self._is_dereference(node.target, place)):
            self.access(OpKind.SET_VALUE, place, node, (value,))
        elif (last := self._last_op()) is not None and last.result is place and last.kind is OpKind.GET_VALUE:
            # `tensor(i) = x`
            last.kind, last.name, last.writes = OpKind.SET_VALUE, "SetValue", last.reads
            last.spelling = " ".join(node.text.split())
            last.reads = last.reads if node.op else ()
            last.args += (self._combine(node.op, place, value, node) if node.op else value,)
        elif isinstance(place, Value):
            self._assign_part(node, scalar(value))
        return value

    def _assign_part(self, node: syntax.Assign, value: Value) -> None:
        """A store into a structure whose definition was not seen changes that structure as a whole."""
        whole = node.target
        while isinstance(whole, syntax.Member | syntax.Index):
            whole = whole.base
            cell = self.place(whole) if isinstance(whole, Name | syntax.Member) else None
            if isinstance(cell, Cell) and isinstance(old := self.read(cell, whole), Value):
                if not node.op and type(node.target) is syntax.Member and node.target.base is whole:
                    self.sightings.fields.append(FilledField(node, cell.type, node.target.member.name, value))
                self.store(cell, Value(Opcode.UNKNOWN, (old, value), None, node, cell.name))
                return

    def _last_op(self) -> Op | None:
        last = self.region.events[-1] if self.region.events else None
        return last if isinstance(last, Op) else None

    def assign(self, cell: Cell, value: Held, node: syntax.Node) -> None:
        current = cell.value
        if isinstance(current, Object) and current.is_register:
            self._assign_register(current, value, node)
        elif isinstance(current, Object) and current.kind == "params":
            listed = isinstance(value, Object) and value.kind == "array"
            if type(node) is syntax.Assign and type(node.value) is syntax.Braces:
                self.sightings.assigned_lists[node.value] = current.type
            for index, name in enumerate(_params_fields(current.type)):
                given: Held = unknown()
                if isinstance(value, Object):
                    source = self.member(value, f"[{index}]" if listed else name)
                    source.last_read, given = self.clock, source.value
                field = self.member(current, name)
                self.store(field, self.coerce(given, field.type, name, node, field.value))
        elif isinstance(current, Object) and _is_any_structure(cell, current):
            # Were it replaced, a loop would find new members to carry each time that it is traced.
            self.escape(value)
            self.escape(current)
            self.overwrite_members(current, node)
        else:
            self.store(cell, self.coerce(value, cell.type, cell.name, node, current))

    def _assign_register(self, register: Object, value: Held, node: syntax.Node) -> None:
        maker = self._last_op()
        if maker is not None and maker.result is value:
            maker.result, maker.targets = register, (register,)
            return
        move = Op(node, OpKind.REGISTER, "=", (register, value))
        move.pipe, move.targets, move.sources = Pipe.V, (register,), (value,) if isinstance(value, Object) else ()
        self.emit(move)

    def coerce(self, value: Held, kind: Type, name: str, node: syntax.Node, like: Held | None = None) -> Held:
        """`value` as a variable of type `kind` holds it. `like` is what the variable held before."""
        if not isinstance(value, Value):
            if kind.is_arithmetic and isinstance(value, Ref):
                return Ref(value.memory, value.offset, ARITHMETIC["uint8_t"], True)
            return value
        if kind.is_arithmetic or kind.name == "auto":
            kept = stored(value, kind.scalar, node, name)
            if kept.const != value.const:
                self.sightings.cut_constants[node] = kept
            return kept
        if isinstance(like, Value) or isinstance(made := self.fresh(kind, name, node), Value):
            is_converted = value.const is None and kind is not UNKNOWN_TYPE
            return stored(cast(value, None, node, str(kind)) if is_converted else value, None, node, name)
        if isinstance(made, Object):
            made.escaped = True
        return made

    def initialise(self, variable: Variable, kind: Type, parent: Object | None = None) -> Held:
        given, name = variable.value, variable.name
        if given is None or (type(given) is syntax.Braces and given.type is None):
            return self.build(kind, given, variable, parent)
        value = self.evaluate(given)
        if type(value) is Object and not kind.pointer and not variable.type.reference:
            if value.is_register and isinstance(given, syntax.CallExpr):
                value.name, value.node = name, variable
            elif value.is_register or value.kind == "params":
                cell = Cell(name, value.type, self.fresh(value.type, name, variable), self.clock)
                self.assign(cell, value, variable)
                return cell.value
        return self.coerce(value, kind, name, variable)

    def build(
        self, kind: Type, args: syntax.Braces | None, variable: Variable | None = None, parent: Object | None = None
    ) -> Held:
        """A new value from a braced or parenthesised list, or from nothing."""
        node, name = variable or args, variable.name if variable else kind.name
        assert node is not None
        untyped = kind is UNKNOWN_TYPE and variable is None
        made = Object("array", "", kind, self.clock) if untyped else self.fresh(kind, name, node, parent)
        if isinstance(made, Object) and not kind.pointer:
            made.constructed = True
            if made.kind == "record" and self.construct(made, node, args):
                return made
            if args is None and made.kind != "params":
                return made
        items = [self.evaluate(item) for item in args.items] if args else []
        if isinstance(made, Ref) and not items and not made.is_pointer:
            made.memory.is_unset = True
        if args and items:
            self.sightings.lists.append(FilledList(args, kind, items, self.frame.names))
        if isinstance(made, Object):
            self._fill(made, items, args.designators if args else ())
        elif len(items) == 1 and (kind.is_arithmetic or isinstance(items[0], Ref) or kind.name == "auto"):
            return self.coerce(items[0], kind, name, node)
        elif args is not None and not items and kind.is_arithmetic:
            return self.coerce(ZERO, kind, name, node)
        elif isinstance(made, Value):
            for item in items:
                self.escape(item)
            return Value(Opcode.UNKNOWN, (), made.type, node, name, traits=self.loop_traits | OPAQUE)
        elif len(items) > 1:
            made.offset = scalar(items[1])  # `LocalTensor<T>(position, address, size)`
            made.memory.is_placed = True
            made.memory.space = api.POSITION_SPACES.get(scalar(items[0]).bare.name, made.memory.space)
            made.memory.end = advanced(made, scalar(items[2])).offset if len(items) > 2 else None
        return made

    def _fill(self, made: Object, items: list[Held], designators: tuple[str, ...]) -> None:
        names: list[str] = []
        if made.kind == "params":
            names = list(_params_fields(made.type))
            for name in names:
                made.fields[name] = Cell(name, _FIELD_TYPES.get((made.type.name, name), UNKNOWN_TYPE), ZERO, made.born)
            if names[0] == "blockCount":
                made.fields["blockCount"].value = ONE
        elif made.kind == "array":
            names = [f"[{index}]" for index in range(min(len(items), 64))]
        elif made.classes:
            names = [member.name for member in made.classes[0].record.members if not member.variable.static]
        for name, item in zip(designators or names, items, strict=False):
            cell = self.member(made, name)
            cell.value = self.coerce(item, cell.type, name, made.node, cell.value) if made.node else item

    def escape(self, held: Held | None) -> None:
        """Notes that code which is not followed has been given an object, and may use its queues and buffers."""
        if isinstance(held, Object) and not held.is_register and held.kind != "params":
            was_escaped, held.escaped = held.escaped, True
            for cell in () if was_escaped else list(held.fields.values()):
                self.escape(cell.value)

    def overwrite(self, cell: Cell | None, node: syntax.Node, traits: int = 0) -> None:
        """Forgets a variable's contents, because code that is not followed may assign it."""
        if cell is None or _is_constant(cell):
            return
        if isinstance(held := cell.value, Object):
            self.overwrite_members(held, node)
        elif isinstance(held, Value) and held.op is not Opcode.SYMBOL:
            traits |= OPAQUE | self.loop_traits
            self.store(cell, Value(Opcode.UNKNOWN, (), held.type, node, cell.name, traits=traits))

    def overwrite_members(self, owner: Object, node: syntax.Node) -> None:
        """Members that have not been used yet need nothing: those of an escaped object start out unknown."""
        pending, seen = [owner], {owner}
        while pending:
            for cell in list(pending.pop().fields.values()):
                if isinstance(cell.value, Value):
                    self.overwrite(cell, node)
                elif isinstance(cell.value, Object) and cell.value not in seen and not _is_constant(cell):
                    seen.add(cell.value)
                    pending.append(cell.value)


def _is_any_structure(cell: Cell, held: Object) -> bool:
    """Whether it stands for whichever element of an array of structures a run-time index picks."""
    return held.kind == "record" and cell.name.endswith(ANY_ELEMENT) and not cell.type.pointer


def _is_constant(cell: Cell) -> bool:
    """For a pointer, whether what it points to is."""
    return cell.declaration is not None and cell.declaration.type.const


def _params_fields(kind: Type) -> tuple[str, ...]:
    return api.PAD_FIELDS if "Pad" in kind.name else MMAD_FIELDS if "Mmad" in kind.name else api.COPY_FIELDS
