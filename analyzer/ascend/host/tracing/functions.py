"""Calls of the project's own functions, lambdas, constructors and macros, and calls that cannot be followed."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from kernlint.analyzer.ascend.host.files import HostFile, HostSymbols
from kernlint.analyzer.ascend.host.queries import SHAPE, STORAGE, Query, is_handle
from kernlint.analyzer.ascend.host.tracing.control import NotReadable
from kernlint.analyzer.ascend.host.tracing.memory import FRAMEWORK, VIRTUAL, is_defaulted, is_storage
from kernlint.analyzer.ascend.host.tracing.operands import HostOperands
from kernlint.analyzer.ascend.ir.events import Call
from kernlint.analyzer.ascend.ir.objects import Cell, ClassInstance, Held, Object
from kernlint.analyzer.ascend.tracing.expressions import scalar
from kernlint.analyzer.ascend.tracing.state import Frame
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.declarations import Declared, Function
from kernlint.analyzer.cpp.syntax import Expr, Name, Variable
from kernlint.analyzer.cpp.types import ARITHMETIC, UNKNOWN_TYPE, Type
from kernlint.analyzer.symbolic.scalars import UINT64
from kernlint.analyzer.symbolic.values import ZERO, Value, unknown

Classes = tuple[ClassInstance, ...]

_DEEPEST_CALL = 24
_LONGEST_TABLE = 40
_LAMBDA_RESULT = re.compile(r"->\s*(?:std::)?([\w:]+)\s*$")


class Operand(NamedTuple):
    value: Held
    cell: Cell | None = None
    """The variable that the argument names."""


class HostFunctions(HostOperands):
    def __init__(self, symbols: HostSymbols) -> None:
        super().__init__(symbols)
        self.missing: set[str] = set()
        """Functions that are declared, and whose definitions were not among the files."""
        self._running: list[object] = []
        self._returns_object: set[object] = set()
        self._built_so_far: dict[Object, Classes] = {}
        """In a base's constructor, a virtual call does not reach the derived class."""

    def arguments(self, written: Sequence[Expr]) -> list[Operand]:
        places = ((self.place(node), node) for node in written)
        return [Operand(self.read(place, node), place if isinstance(place, Cell) else None) for place, node in places]

    def not_followed(self, node: syntax.Node, args: Sequence[Operand], declared: Sequence[Function] = ()) -> Value:
        """`declared` are the prototypes that may be meant."""
        trusted = () if any("const_cast" in each.extent.text for each in declared) else declared
        for index, arg in enumerate(args):
            written = [each.parameters[index].type for each in trusted if index < len(each.parameters)]
            target = self.target_of(arg.value)
            is_framework = isinstance(target, Object) and target.kind == FRAMEWORK
            if not (is_framework and written and all(each.const for each in written)):
                self.escape(arg.value)
            may_assign = not written or any(each.reference and not each.const for each in written)
            may_assign |= any(self.symbols.is_reference_alias(each.name) for each in written)
            if arg.cell is not None and may_assign and not is_framework:
                self.forget(arg.cell, node)
        self.clobber(node)
        kinds = {
            each.return_type.text if each.return_type and not each.return_type.pointer else "" for each in declared
        }
        return unknown(node, ARITHMETIC.get(kinds.pop(), UNKNOWN_TYPE).scalar if len(kinds) == 1 else None)

    def unsupported(self, node: syntax.Unsupported) -> Held:
        if re.search(r"\b(?:return|break|continue)\b", node.text):
            raise NotReadable(f"the statement on line {node.span.line} has no form in the model")
        if not node.text.startswith("new") or "this" in node.text:
            self.escape(self.frame.this)
        return self.not_followed(node, self.arguments(node.names))

    # Functions

    def call_function(
        self,
        node: syntax.Node,
        found: Sequence[Declared],
        args: list[Operand],
        this: Object | None = None,
        classes: Classes = (),
        template_args: Sequence[Type | Value] = (),
    ) -> Cell | Held:
        fitting = _overloads([item for item in found if isinstance(item, Function)], args)
        definitions = [each for each in fitting if each.is_definition]
        is_one = len(definitions) == 1 and len(set(map(_signature, fitting))) == 1
        if not is_one or not self._can_follow(definitions[0]):
            self.missing.update("::".join((*each.namespace[-1:], each.name)) for each in fitting if not definitions)
            self.escape(this)
            return self.not_followed(node, args, fitting)
        function = definitions[0]
        call = Call(node, function, this, False)
        with self.inside(self.function_frame(function, classes, this)):
            self.bind_template(function.template, template_args)
            self._deduce_numbers(function, args, len(template_args))
            for index in range(len(args), len(function.parameters)):
                defaults = (each.parameters[index].value for each in fitting)
                args = args + self.arguments([next(filter(None, defaults))])
            self._bind(function.parameters, args)
            self._running.append(function)
            if this is not None and classes and function.name == classes[0].record.name:
                self._set_up(this, classes, {name.name: listed for name, listed in function.body.initialisers}, node)
            result = self._run_body(call, function, function.body.block) or unknown(node)
        self._running.pop()
        return self._result(call, result)

    def _deduce_numbers(self, function: Function, args: Sequence[Operand], explicit: int) -> None:
        """Any other type stays open, which takes nothing from what is known of an object or a pointer."""
        open_names = {parameter.name for parameter in function.template[explicit:] if parameter.type is None}
        for written, (value, _) in zip((each.type for each in function.parameters), args, strict=False):
            is_number = isinstance(value, Value) and not written.pointer and not self.is_pointer(value)
            if written.name in open_names and is_number and (kind := scalar(value).type):
                self.frame.names[written.name] = ARITHMETIC[kind.name]

    def _can_follow(self, function: Function) -> bool:
        file, extent = function.file, function.extent
        if not isinstance(file, HostFile) or function.has_error:
            return False
        is_readable = file.is_readable(extent.start, extent.end, function.body.block)
        return is_readable and function not in self._running and len(self._running) < _DEEPEST_CALL

    def _result(self, call: Call, result: Held) -> Cell | Held:
        is_object = call in self._returns_object
        return self.pointee(result, Expr(call.node.file, call.node.start, call.node.end)) if is_object else result

    def call_method(self, node: syntax.CallExpr, name: Name, this: Object, classes: Classes) -> Cell | Held:
        """`classes` are those of the static type."""
        found, home = self.in_classes(name.name, classes)
        inherited = (self.in_classes(name.name, classes[index:])[0] for index in range(len(classes)))
        words = {word for each in inherited for item in each if isinstance(item, Function) for word in item.head_words}
        if not name.scope and not words.isdisjoint(VIRTUAL):
            found, home = self.in_classes(name.name, self._built_so_far.get(this, this.classes))
        args = self.arguments(node.args)
        return self.call_function(node, found, args, this, home, self.template_arguments(name))

    def call_lambda(self, node: syntax.CallExpr, callee: Object) -> Cell | Held:
        assert callee.closure is not None
        (function, names), args = callee.closure, self.arguments(node.args)
        file, head = function.file, function.file.source.decode(function.start, function.body.start)
        is_readable = isinstance(file, HostFile) and callee.node and len(args) == len(function.parameters)
        if not is_readable or function in self._running or ("->" in head and not _LAMBDA_RESULT.search(head)):
            return self.not_followed(node, [Operand(callee), *args])
        holder = names.get("this")
        this = holder.value if isinstance(holder, Cell) and isinstance(holder.value, Object) else None
        call = Call(node, None, this, False)
        self._running.append(function)
        with self.inside(Frame(self.frame.namespace, dict(names), this, callee.classes)):
            self._bind(function.parameters, args)
            result = self._run_body(call, function, function.body) or unknown(node)
            if (declared := _LAMBDA_RESULT.search(head)) and call not in self._returns_object:
                kind = self.resolve_type(Name(file, function.start, function.start, declared[1].rpartition(":")[2]))
                result = self.coerce(result, kind, "", node)
        self._running.pop()
        return self._result(call, result)

    def _bind(self, parameters: Sequence[Variable], args: list[Operand]) -> None:
        for parameter, arg in zip(parameters, args, strict=True):
            kind = self.resolve_type(parameter.type)
            self.frame.names[parameter.name] = self.bound(parameter, kind, arg.cell or arg.value)

    def returned(self, node: Expr) -> Held:
        """An object is returned as its address, which can be merged with those of the other `return`s."""
        call = self.frame.returns.region if self.frame.returns else None
        function = call.function if isinstance(call, Call) else None
        kind = self.resolve_type(function.return_type) if function and function.return_type else Type("auto")
        head = function.file.text[function.node.start_byte : function.declarator.start_byte] if function else b""
        is_list = isinstance(node, syntax.Braces) and node.type is None
        place = self.build(kind, node) if is_list and isinstance(node, syntax.Braces) else self.place(node)
        held = self.read(place, node)
        if isinstance(held, Object):
            self._returns_object.add(call)
            return self.address_of(held if b"&" in head else self.copy_of(held, held.name))
        if b"&" in head and b"const" not in head:
            self.escape(place)
        return self.converted(held, kind, node) if kind.is_arithmetic and isinstance(held, Value) else held

    # Constructors

    def build(
        self, kind: Type, args: syntax.Braces | None, variable: Variable | None = None, parent: Object | None = None
    ) -> Held:
        node, name = variable or args, variable.name if variable else kind.name
        assert node is not None
        made = self.fresh(kind, name, node)
        if isinstance(made, Object):
            self.construct(made, node, args)
            return made
        given = self.arguments(args.items) if args else []
        values = [arg.value for arg in given]
        if variable and variable.type.const and len(variable.dimensions) == 1 and kind.is_arithmetic:
            items = [self.converted(scalar(value), kind, node) for value in values]
            return Query(STORAGE, tuple(items[: _LONGEST_TABLE * (not (args and args.designators))]), UINT64, node)
        is_scalar = kind.is_arithmetic or kind.pointer or kind.name == "auto"
        if args is not None and not is_storage(made) and len(given) < 2 and (is_scalar or any(map(_is_handle, values))):
            return self.coerce(values[0] if values else ZERO, kind, name, node)
        if kind.name == SHAPE and not is_storage(made) and all(scalar(value).type for value in values):
            return self.ask(SHAPE, tuple(map(scalar, values)), node)
        if is_storage(made) or kind is UNKNOWN_TYPE or self.only_reads(kind.name):
            for value in values:
                self.escape(value)
        elif given:
            for arg in given:
                self.escape(arg.cell if arg.cell and arg.cell.type.is_arithmetic else None)
            self.not_followed(node, given)
        return made

    def only_reads(self, name: str) -> bool:
        """Whether a library's function or constructor leaves all variables as they are."""
        raise NotImplementedError

    def construct(self, made: Object, node: syntax.Node, args: syntax.Braces | None) -> bool:
        self._construct(made, made.classes, node, args)
        return True

    def _construct(self, made: Object, classes: Classes, node: syntax.Node, listed: syntax.Braces | None) -> None:
        record = classes[0].record
        methods = self.symbols.methods(record)
        constructors = [each for each in methods if each.name == record.name and not is_defaulted(each)]
        items = listed.items if listed else ()
        if record.bases and items and not constructors:
            self._set_up(made, classes, {record.bases[0].name: listed}, node)  # An inherited constructor.
            return
        args = self.arguments(items)
        first = args[0].value if len(args) == 1 else None
        if isinstance(first, Object) and first.type.record is record is made.type.record:
            self.assign(Cell("", made.type, made, 0), first, node)
        elif constructors and (args or _overloads(constructors, [])):
            outer, self._built_so_far[made] = self._built_so_far.get(made, made.classes), classes
            self.call_function(node, constructors, args, made, classes)
            self._built_so_far[made] = outer
        else:
            members = [each.variable for each in record.members if not each.variable.static]
            cells = [self.member(made, each.name, classes) for each in members]
            for cell in cells if listed else ():
                self.zero(cell, node)
            self._set_up(made, classes, {}, node)
            names = (listed and listed.designators) or [each.name for each in members]
            # Braces may be left out around an inner structure or array, and the items then shift.
            is_flat = all(isinstance(cell.value, Value) and not is_storage(cell.value) for cell in cells)
            for name, arg in zip(names, args, strict=False):
                self._set_member(made, name, classes, arg, node)
            if args and not is_flat:
                self.forget(Cell("", made.type, made, 0), node)

    def _set_up(
        self, made: Object, classes: Classes, given: dict[str, syntax.Braces | None], node: syntax.Node
    ) -> None:
        """Bases, then members. `given` is a constructor's list of initialisers."""
        record, given = classes[0].record, given.copy()
        if record.name in given:
            self._construct(made, classes, node, given[record.name])
            return
        for base in record.bases:
            start = next((at for at, each in enumerate(classes) if at and each.record.name == base.name), None)
            if start is not None:
                self._construct(made, classes[start:], node, given.pop(base.name, None))
        for variable in (each.variable for each in record.members if not each.variable.static):
            cell, listed = self.member(made, variable.name, classes), given.pop(variable.name, None)
            if listed is not None and variable.type.reference:
                self._set_member(made, variable.name, classes, self.arguments(listed.items)[0], node)
            elif listed is not None:
                self.assign(cell, self.build(cell.type, listed, variable), listed)
            elif variable.value is not None and not variable.dimensions:
                with self.inside(self.class_frame(classes, made)):
                    self.assign(cell, self.initialise(variable, cell.type), variable)
            elif isinstance(cell.value, Object):
                self.construct(cell.value, node, None)
        for listed in filter(None, given.values()):  # For a base that cannot be seen.
            self.escape(made)
            self.not_followed(listed, self.arguments(listed.items))

    def _set_member(self, made: Object, name: str, classes: Classes, arg: Operand, node: syntax.Node) -> None:
        cell = self.member(made, name, classes)
        if cell.declaration is None or not cell.declaration.type.reference:
            self.assign(cell, arg.value, node)
        else:
            key = next(key for key, each in made.fields.items() if each is cell)
            made.fields[key] = self.bound(cell.declaration, cell.type, arg.cell or arg.value)


def _is_handle(held: Held) -> bool:
    return isinstance(held, Value) and is_handle(held)


def _signature(function: Function) -> tuple[object, ...]:
    return (function.specialised, *((each.type.name, each.type.pointer) for each in function.parameters))


def _overloads(functions: Sequence[Function], args: Sequence[Operand]) -> list[Function]:
    """Those that take so many arguments, or only the one whose parameters have just the arguments' types."""

    def takes(each: Function) -> bool:
        rest = each.parameters[len(args) :]
        return len(args) <= len(each.parameters) and (not rest or rest[0].value is not None)

    def is_exact(parameter: Variable, arg: Operand) -> bool:
        held, name = arg.value, parameter.type.name
        if parameter.type.reference and not parameter.type.const and arg.cell is None:
            return False
        if isinstance(held, Value) and name in ARITHMETIC and not parameter.type.pointer:
            return ARITHMETIC[name].scalar is held.type and not is_handle(held)
        return arg.cell is not None and arg.cell.type.name == name

    # Defaults may stand on a prototype only.
    signatures = {_signature(each) for each in functions if takes(each)}
    fitting = [each for each in functions if _signature(each) in signatures]
    exact = [each for each in fitting if not each.template and all(map(is_exact, each.parameters, args))]
    return exact or fitting
