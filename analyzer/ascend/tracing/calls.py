"""Follows calls into the project's functions, macros and lambdas."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from itertools import zip_longest

from kernlint.analyzer.ascend import api
from kernlint.analyzer.ascend.api import OpKind
from kernlint.analyzer.ascend.ir.events import Call, Op, Region
from kernlint.analyzer.ascend.ir.objects import Cell, ClassInstance, Held, Object, Ref
from kernlint.analyzer.ascend.tracing.operations import finish, vendor_call
from kernlint.analyzer.ascend.tracing.other_units import is_on_the_cube_side, threads_call
from kernlint.analyzer.ascend.tracing.overloads import best_overloads
from kernlint.analyzer.ascend.tracing.state import Frame, JumpTarget
from kernlint.analyzer.ascend.tracing.statements import Statements
from kernlint.analyzer.build.tiling_structs import ANY_TILING
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.declarations import Declared, Function, Record, TypeAlias
from kernlint.analyzer.cpp.symbols import Symbols
from kernlint.analyzer.cpp.syntax import Expr, Name, Variable
from kernlint.analyzer.cpp.tokens import Tokens
from kernlint.analyzer.cpp.types import ARITHMETIC, UNKNOWN_TYPE, Type
from kernlint.analyzer.symbolic.values import Value, cast, unknown

_UNKNOWN = OpKind.UNKNOWN
_MAX_CALL_DEPTH = 24
_MAX_INSTANTIATIONS = 3
_TYPE_DECLARATIONS = frozenset({Record, TypeAlias})


Arguments = tuple[list[Held], list[Cell | None]]
"""The value of each, and the variable that it names."""


class Tracer(Statements):
    def __init__(self, symbols: Symbols) -> None:
        super().__init__(symbols)
        self.followed: set[Function] = set()
        self.most_objects = _MAX_INSTANTIATIONS
        """Of one class. The methods of later ones are not followed."""
        self.enters_other_files = False
        """Whether an entry point is followed into kernel classes that other files define."""
        self._active: list[object] = []
        self._objects_of: Counter[Record] = Counter()
        self._unfollowed: set[Object] = set()
        self._default_tiling = Type(ANY_TILING)

    def begin(self, node: syntax.Node, budget: int) -> Region:
        """Start a new tree."""
        self.undo(0)
        self.start_tree(Region(node))
        self.frame, self.loop_traits = Frame((), {}), 0
        self.deadline = self.clock + budget
        self._active.clear()
        self.macro_words = {}
        self._carried_by.clear()
        self._passes.clear()
        self._default_tiling = Type(ANY_TILING)
        return self.region

    def _evaluate_arguments(self, nodes: Sequence[Expr]) -> Arguments:
        values: list[Held] = []
        cells: list[Cell | None] = []
        for node in nodes:
            local = self.frame.names.get(node.name) if type(node) is Name and not node.scope else None
            place = local if type(local) is Cell else self.place(node)
            if type(place) is Cell:
                place.last_read = self.clock
                values.append(place.value)
                cells.append(place)
            else:
                values.append(self.read(place, node))
                cells.append(None)
        return values, cells

    def call(self, node: syntax.CallExpr) -> Held:
        callee, written = node.callee, node.args
        if type(callee) is syntax.Member:
            place = self.place(callee.base)
            owner = self.read(place, callee.base)
            return self._call_method(node, owner, place if type(place) is Cell else None, callee.member)
        if not isinstance(callee, Name):
            return self._call_value(node, self.evaluate(callee))
        if callee.name in self._plain_vendor_calls and callee.name not in self.frame.names:
            return vendor_call(self, self._operation(node, callee, self._evaluate_arguments(written)), True)
        if callee.name in api.TRANSPARENT_CALLS and written and not self.declarations(callee)[0]:
            return self.evaluate(written[0])
        if callee.name in api.IGNORED_CALLS and not self.declarations(callee)[0]:
            self._declare_tiling(node, callee.name)
            return unknown(node)
        launched = (
            callee.template_args[0] if callee.name in api.VECTOR_FUNCTION_LAUNCHERS and callee.template_args else None
        )
        name = launched if isinstance(launched, Name) else callee
        if self._is_a_cast(node, name):
            return self._convert(node, self.resolve_type(name))
        if name.name in self.symbols.macros and name.name not in self._active:
            return self._expand(node, name.name)
        found, classes = self.declarations(name)
        local = None if name.scope else self.frame.names.get(name.name)
        names_type = name.name in ARITHMETIC or name.name in api.OBJECT_KINDS or name.name in api.TENSOR_SPACES
        names_type = names_type or name.name.startswith("DTYPE_")  # The build defines these.
        if type(local) is Type or names_type or not _TYPE_DECLARATIONS.isdisjoint(map(type, found)):
            return self._convert(node, self.resolve_type(name))
        if local is not None or (found and not isinstance(found[0], Function)):
            return self._call_value(node, self.evaluate(name))
        args = self._evaluate_arguments(written)
        this = self.frame.this if classes else None
        result = self._call_function(node, name, found, args, this, classes, is_vector=launched is not None)
        if result is not None:
            return result
        op = self._operation(node, name, args)
        has_unseen_base = (this := self.frame.this) is not None and this.has_unseen_base
        is_vendors = _is_vendor_call(name) or (
            op.api.kind is OpKind.CUBE and not name.scope and (not has_unseen_base or is_on_the_cube_side(op))
        )
        if classes or (has_unseen_base and not is_vendors):
            op.receiver = this
        if launched:
            functions = [each for each in found if isinstance(each, Function) and each.is_definition]
            if functions and all(not each.has_error and self._is_simt(each) for each in functions):
                op.receiver = None
                threads_call(op, functions)
            if op.kind is OpKind.THREADS or not functions:
                op.name = callee.name
            return finish(self, op)  # Vector functions take their scalars by value.
        declared = best_overloads(found, op.args, with_prototypes=True)
        if op.receiver or declared or not is_vendors:
            return self._not_followed(op, declared)
        return vendor_call(self, op, qualified=True)

    def _is_simt(self, function: Function) -> bool:
        return "__simt_vf__" in self.symbols.specifiers(function)

    def _is_a_cast(self, node: syntax.CallExpr, name: Name) -> bool:
        """`(T)(x)` parses as a call. This knows the types that no declaration in the project shows to be such."""
        if len(node.args) != 1:
            return False
        if name.name in self.symbols.macros:
            return name.name == "GM_ADDR" or self._macro_type(name.name) is not None
        is_vendors = name.name in ("GM_ADDR", "event_t", "TEventID")
        return is_vendors and not self.symbols.named(name.name)

    def _not_followed(self, op: Op, declared: Sequence[Function] = ()) -> Held:
        """Emits a call as `UNKNOWN`. `declared` are the project's declarations that may be meant."""
        result = finish(self, op)
        self._overwrite_arguments(op, declared)
        if declared and isinstance(op.receiver, Object):
            self.overwrite_members(op.receiver, op.node)
        return result

    def _overwrite_arguments(self, op: Op, declared: Sequence[Function] = ()) -> None:
        """A call may assign each of its arguments, unless all its declarations rule that out."""
        for index, (held, cell) in enumerate(zip(op.args, op.cells, strict=True)):
            if declared and not any(_may_assign(function, index) for function in declared):
                continue
            if cell is None and isinstance(held, Object):
                self.overwrite_members(held, op.node)
            self.overwrite(cell, op.node)

    def unsupported(self, node: syntax.Unsupported) -> Held:
        return self._opaque_code(node, Tokens(node.text)[0], node.names)

    def _opaque_code(self, node: Expr, name: str, operands: Sequence[Expr]) -> Held:
        op = self._operation(node, Name(node.file, node.start, node.end, name), self._evaluate_arguments(operands))
        # Inline assembly reaches only its operands.
        is_assembly = type(node) is syntax.Unsupported and name.strip("_") == "asm"
        op.receiver = None if is_assembly else self.frame.this
        return self._not_followed(op)

    @cached_property
    def _plain_vendor_calls(self) -> frozenset[str]:
        """A shortcut for most calls: the vendor's functions whose names the project gives no other meaning."""
        return self.symbols.undeclared(api.KNOWN_FUNCTIONS)

    def _declare_tiling(self, node: syntax.CallExpr, macro: str) -> None:
        """The vendor's macros that declare a variable for the tiling, and those that say what its type is."""
        names = [arg for arg in node.args if isinstance(arg, Name)]
        if macro == "REGISTER_TILING_DEFAULT" and names:
            self._default_tiling = self.resolve_type(names[0])
        elif macro == "REGISTER_TILING_FOR_TILINGKEY":
            self._default_tiling = UNKNOWN_TYPE
        elif macro in ("GET_TILING_DATA", "GET_TILING_DATA_WITH_STRUCT") and len(names) > (macro != "GET_TILING_DATA"):
            is_named = macro != "GET_TILING_DATA"
            kind, name = self.resolve_type(names[0]) if is_named else self._default_tiling, names[is_named].name
            self.frame.names[name] = Cell(name, kind, self.fresh(kind, name, None), self.clock)

    def _operation(self, node: Expr, name: Name, args: Arguments) -> Op:
        op = Op(node, _UNKNOWN, name.name, tuple(args[0]))
        op.cells = tuple(args[1])
        if name.template_args:
            op.template_args = self.template_arguments(name)
        return op

    def _convert(self, node: syntax.CallExpr, kind: Type) -> Held:
        if len(node.args) == 1 and kind.record is None and kind.name not in api.OBJECT_KINDS:
            return self.cast(self.evaluate(node.args[0]), kind, node)
        return self.build(kind, syntax.Braces(node.file, node.start, node.end, None, node.args))

    def _call_method(self, node: syntax.CallExpr, owner: Held, cell: Cell | None, name: Name) -> Held:
        args = self._evaluate_arguments(node.args)
        if isinstance(owner, Object) and owner.classes:
            bases = owner.classes
            if name.scope:
                bases = tuple(each for each in bases if each.record.name == name.scope[-1].name) or bases
            found, classes = self.in_classes(name.name, bases)
            result = self._call_function(node, name, found, args, owner, classes)
            if result is not None:
                return result
            op = self._operation(node, name, args)
            op.receiver = owner
            if found or name.name not in api.ALLOCATING_METHODS:
                return self._not_followed(op, best_overloads(found, op.args, with_prototypes=True))
        op = self._operation(node, name, args)
        op.receiver = owner
        result = vendor_call(self, op, qualified=False)
        if op.kind is OpKind.BIND and cell is not None:
            self.store(cell, result)
        elif op.kind is _UNKNOWN and isinstance(owner, Value):
            self._overwrite_arguments(op)  # A method of a class that was not seen.
        return result

    def _call_value(self, node: syntax.CallExpr, callee: Held) -> Held:
        if isinstance(callee, Object) and callee.closure and callee not in self._active:
            (function, names), args = callee.closure, self._evaluate_arguments(node.args)
            frame = Frame(self.frame.namespace, dict(names), self.frame.this, self.frame.classes)
            with self.inside(frame):
                self._bind_parameters(function.parameters, args)
                return self._run_body(Call(node, None, frame.this, False), callee, function.body) or unknown(node)
        return self._call_method(node, callee, None, Name(node.file, node.start, node.end, "operator()"))

    def run_macro(self, name: Name) -> None:
        self._expand(name, name.name)

    def _expand(self, node: syntax.CallExpr | Name, name: str) -> Held:
        """Runs a macro as if it were a function that sees its caller's names."""
        body, parameters = self.symbols.macro_body(name), self.symbols.macros[name][0].parameters
        written = node.args if isinstance(node, syntax.CallExpr) else ()
        is_whole_use = (parameters is None) == isinstance(node, Name) and len(parameters or ()) == len(written)
        if body is None or not is_whole_use or name in self._active:
            return self._opaque_code(node, name, [*written, *self._variables_in_macro(node, name)])
        bound: dict[str, Cell | Type] = {}
        for parameter, arg in zip(parameters or (), written, strict=True):
            kind = self.resolve_type(arg) if isinstance(arg, Name) else UNKNOWN_TYPE
            if kind.is_arithmetic or kind.record or (isinstance(arg, Name) and self.frame.names.get(arg.name) is kind):
                bound[parameter] = kind
            else:
                (value,), (cell,) = self._evaluate_arguments([arg])
                bound[parameter] = cell or Cell(parameter, UNKNOWN_TYPE, value, self.clock)
        frame, names = self.frame, self.frame.names
        frame.names, words = {**names, **bound}, self.macro_words
        given = {each: words.get(arg.text, arg.text) for each, arg in zip(parameters or (), written, strict=True)}
        self.macro_words = {each: word for each, word in given.items() if word.isidentifier()}
        self.tick()
        self._active.append(name)
        expansion = Call(node, None, frame.this, False)
        self.enter(expansion)
        result = self.evaluate(body.expr) if isinstance(body, syntax.ExprStmt) else None
        if isinstance(body, syntax.Block) and body.start < self.symbols.macros[name][0].start:
            self._block(body, scoped=False)  # It has no braces of its own, so what it declares stays.
        elif result is None:
            self.run(body)
        self.leave(keep=bool(expansion.events))
        self._active.pop()
        self.macro_words = words
        for declared, held in frame.names.items() if result is None else ():
            if held is not names.get(declared) and held is not bound.get(declared):
                names[given.get(declared, declared)] = _outliving(held, expansion)
        frame.names = names
        return result or unknown(node)

    def _variables_in_macro(self, node: Expr, name: str) -> list[Name]:
        """The caller's variables that a macro names in its body."""
        macros = self.symbols.macros[name]
        words = {word for macro in macros for word in Tokens(macro.body) if word not in (macro.parameters or ())}
        members = self.frame.this.fields if self.frame.this else {}
        known = (word for word in sorted(words) if isinstance(self.frame.names.get(word) or members.get(word), Cell))
        return [Name(node.file, node.start, node.end, word) for word in known]

    def construct(self, made: Object, node: syntax.Node, args: syntax.Braces | None) -> bool:
        """Run a constructor, if the class has one."""
        record = made.classes[0].record if made.classes else None
        if record is None:
            return False
        found = [item for item in self.in_classes(record.name, made.classes[:1])[0] if isinstance(item, Function)]
        if len(self._active) < 3 and self.frame.this is None and any(self.symbols.methods(record)):
            # An entry point only picks among kernel classes. Each is traced where it is defined, and not once a key.
            self._objects_of[record] += 1
            local = self.enters_other_files or record.file is self.symbols.outline.file
            if self._objects_of[record] > self.most_objects or (not local and self._is_entry_point()):
                self._unfollowed.add(made)
        if not found:
            return False
        given = self._evaluate_arguments(args.items if args else ())
        if self._call_function(node, None, found, given, made, made.classes) is None and given[0]:
            made.constructed = False
            for value in given[0]:
                self.escape(value)
        return True

    def _is_entry_point(self) -> bool:
        return not any(isinstance(active, Function) and self.symbols.owner(active) for active in self._active)

    def _call_function(
        self,
        node: syntax.Node,
        name: Name | None,
        found: Sequence[Declared],
        args: Arguments,
        this: Object | None,
        classes: tuple[ClassInstance, ...],
        is_vector: bool = False,
    ) -> Held | None:
        """The call's value, or None if it cannot be followed."""
        if not found or this in self._unfollowed or len(self._active) >= _MAX_CALL_DEPTH:
            return None
        overloads = self._on_the_callers_side(best_overloads(found, args[0]))
        if not overloads or overloads[0].has_error:
            return None
        function = overloads[0]
        if function in self._active:
            self.sightings.recursive_calls[node] = function
            return None
        specifiers = self.symbols.specifiers(function)
        if api.DEVICE_SPECIFIERS.isdisjoint(specifiers):
            self.sightings.unmarked_calls[node] = function
        if "__simt_vf__" in specifiers:
            return None
        call = Call(node, function, this, is_vector or "__simd_vf__" in specifiers)
        call.certain = len(overloads) == 1
        result = self.follow(call, args, classes, self.template_arguments(name) if name else ())
        if not call.certain and isinstance(result, Value):
            return unknown(node, result.type, result.traits)
        return result

    def _on_the_callers_side(self, overloads: list[Function]) -> list[Function]:
        """Host and device may each have a function of one name and signature, and device code calls its own."""
        if len(overloads) < 2:
            return overloads
        callers = [each for each in self._active if isinstance(each, Function)][-1:]
        marked = [each for each in (*callers, *overloads) if api.DEVICE_SPECIFIERS & self.symbols.specifiers(each)]
        return (marked[1:] if callers and marked[:1] == callers else []) or overloads

    def follow(
        self,
        call: Call,
        args: Arguments | None,
        classes: tuple[ClassInstance, ...],
        template_args: Sequence[Type | Value] | None,
    ) -> Held:
        """Run a function. Without `args` it is a root, whose parameters are inputs."""
        function = call.function
        assert function is not None
        self.followed.add(function)
        outer, frame = self.frame, self.function_frame(function, classes, call.this)
        self.frame = frame
        try:
            if function.template:
                self.bind_template(function.template, template_args)
                if args is not None:
                    self._deduce(function, args[0], len(template_args or ()))
            self._bind_parameters(function.parameters, self._with_defaults(function, args) if args else ([], []))
            call.bindings = {name: held.value if isinstance(held, Cell) else held for name, held in frame.names.items()}
            if call.this is not None and function.body.initialisers:
                self._initialise_members(function, call.this)
            result = self._run_body(call, function, function.body.block)
            returned = self.resolve_type(function.return_type) if result and function.return_type else UNKNOWN_TYPE
        finally:
            self.frame = outer
        if isinstance(result, Value) and returned.is_arithmetic:
            return cast(result, returned.scalar, call.node)
        return result or unknown(call.node)

    def _run_body(self, call: Call, identity: object, body: syntax.Block) -> Held | None:
        count = self.op_count
        self._active.append(identity)
        self.enter(call)
        target = self.frame.returns = JumpTarget(call, len(self.trail))
        result = self.merge_exits(target, self.run(body))
        self._active.pop()
        self.leave(keep=self.op_count > count or not self._active)
        return result

    def _deduce(self, function: Function, values: list[Held], explicit: int) -> None:
        open_names = {parameter.name for parameter in function.template[explicit:] if parameter.type is None}
        for parameter, value in zip(function.parameters, values, strict=False) if open_names else ():
            written = parameter.type
            inner = written.template_args[0] if written.template_args else None
            if isinstance(inner, Name) and inner.name in open_names and not isinstance(value, Value):
                self.frame.names[inner.name] = value.element if isinstance(value, Ref) else value.type.element
            elif written.name in open_names and isinstance(value, Ref) and written.pointer:
                self.frame.names[written.name] = value.element
            elif written.name in open_names and isinstance(value, Value) and value.type:
                self.frame.names[written.name] = ARITHMETIC[value.type.name]

    def _with_defaults(self, function: Function, args: Arguments) -> Arguments:
        values, cells = args
        missing = range(len(values), len(function.parameters))
        if not missing:
            return args
        twins = self.symbols.twins(function)
        defaults = (next(filter(None, (twin.parameters[i].value for twin in twins)), None) for i in missing)
        added = [self.evaluate(default) if default else unknown() for default in defaults]
        return values + added, cells + [None] * len(added)

    def _bind_parameters(self, parameters: Sequence[Variable], args: Arguments) -> None:
        names = self.frame.names
        for parameter, given, cell in zip_longest(parameters, *args):
            if parameter is None:
                break
            name, written = parameter.name, parameter.type
            if cell is not None and written.reference and not written.const:
                names[name] = cell
                continue
            kind = self.resolve_type(written)
            value = self.fresh(kind, name, parameter) if given is None else self.coerce(given, kind, name, parameter)
            names[name] = Cell(name, kind, value, self.clock, parameter)

    def _initialise_members(self, function: Function, this: Object) -> None:
        for name, braces in function.body.initialisers:
            args = self._evaluate_arguments(braces.items)
            base = next((i for i, each in enumerate(this.classes) if i and each.record.name == name.name), None)
            if base is not None:
                self._call_function(
                    name, None, self.in_classes(name.name, this.classes[base:])[0], args, this, this.classes[base:]
                )
            elif len(braces.items) == 1:
                cell, value = self.member(this, name.name), args[0][0]
                self.store(cell, self.coerce(value, cell.type, name.name, name, cell.value))


def _outliving(held: Cell | Type, expansion: Call) -> Cell | Type:
    """What a macro declares is as old as the macro's use, and not local to it."""
    if isinstance(held, Cell):
        held.born = min(held.born, expansion.order)
        if isinstance(held.value, Object):
            held.value.born = min(held.value.born, expansion.order)
    return held


def _is_vendor_call(name: Name) -> bool:
    if name.scope:
        return name.scope[-1].name in api.VENDOR_NAMESPACES or name.name in api.KNOWN_FUNCTIONS
    return name.name in api.KNOWN_FUNCTIONS


def _may_assign(function: Function, index: int) -> bool:
    if index >= len(function.parameters):
        return False
    written = function.parameters[index].type
    return not written.const and bool(written.reference or written.pointer)
