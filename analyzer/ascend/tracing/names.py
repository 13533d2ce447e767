"""What a name means: types, constants, macros and members."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property

from kernlint.analyzer.ascend import api
from kernlint.analyzer.ascend.api.cube_calls import MATMUL_CLASSES, PLAIN_MATMUL_ARGUMENTS
from kernlint.analyzer.ascend.ir.objects import Cell, ClassInstance, Held, Memory, Object, Ref
from kernlint.analyzer.ascend.tracing.state import Frame, TraceState
from kernlint.analyzer.build.tiling_structs import TilingStructs, generated_structs
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.declarations import Declared, Function, Global, Record, TemplateParameter, TypeAlias
from kernlint.analyzer.cpp.lower_statements import PASTE
from kernlint.analyzer.cpp.symbols import Symbols
from kernlint.analyzer.cpp.syntax import Expr, Name, TypeName, Variable
from kernlint.analyzer.cpp.types import ARITHMETIC, UNKNOWN_TYPE, Type
from kernlint.analyzer.cpp.using import namespace_named_for
from kernlint.analyzer.symbolic.arithmetic import CPP
from kernlint.analyzer.symbolic.opcodes import Opcode
from kernlint.analyzer.symbolic.scalars import BOOL, INT32, INT64
from kernlint.analyzer.symbolic.values import CORE, OPAQUE, ZERO, Value, constant, stored, unknown

_MAX_EXPANSIONS = 200
_MAX_BASES = 32
_CHOICES = ("conditional", "conditional_t", "Conditional")
_GM_ADDRESS = Type("uint8_t", pointer=1, space="gm")


class NameLookup(TraceState):
    def __init__(self, symbols: Symbols) -> None:
        super().__init__(symbols)
        self._globals: dict[object, Cell] = {}
        self._resolving: set[object] = set()
        self._expansions = 0
        self.macro_words: dict[str, str] = {}
        """For each parameter of the macro that is running, the word that it was given, if it is just one."""
        self._aliases: dict[TypeAlias, Type] = {}
        self._undeclared: dict[str, Type] = {}
        self._found_in: dict[object, dict[syntax.Node, Cell]] = {}

    @cached_property
    def tiling_structs(self) -> TilingStructs:
        return generated_structs(self.symbols.outline.file.source.path, self.symbols.project)

    def evaluate(self, node: Expr) -> Held:
        raise NotImplementedError

    def initialise(self, variable: Variable, kind: Type, parent: Object | None = None) -> Held:
        raise NotImplementedError

    @contextmanager
    def inside(self, frame: Frame, resolving: object = None) -> Iterator[None]:
        """Evaluate in another scope. `resolving` is marked meanwhile, so that a cycle can be noticed."""
        outer, self.frame = self.frame, frame
        self._resolving.add(resolving)
        try:
            yield
        finally:
            self._resolving.discard(resolving)
            self.frame = outer

    def class_frame(self, classes: tuple[ClassInstance, ...], this: Object | None = None) -> Frame:
        record = classes[0].record
        return Frame((*record.namespace, record.name), dict(classes[0].bindings), this, classes)

    def function_frame(self, function: Function, classes: tuple[ClassInstance, ...], this: Object | None) -> Frame:
        frame = self.class_frame(classes, this) if classes else Frame(function.namespace, {})
        frame.found = self._found_in.setdefault((frame.namespace, classes, frame.this), frame.found)
        if classes and function.owner_args:
            for name, parameter in zip(function.owner_args, classes[0].record.template, strict=False):
                frame.names[name] = classes[0].bindings[parameter.name]
        return frame

    def declarations(self, name: Name) -> tuple[list[Declared], tuple[ClassInstance, ...]]:
        """What a name refers to, and the class that it was found in, followed by that class's bases."""
        candidates = self.symbols.named(name.name)
        if not candidates:
            return [], ()
        classes = self.classes_of(self.qualifier_type(name))[0] if name.scope else self.frame.classes
        found, classes = self.in_classes(name.name, classes)
        if found:
            return found, classes
        qualifiers = tuple([qualifier.name for qualifier in name.scope]) if name.scope else ()
        if not qualifiers and len(candidates) > 1 and all(type(each) is Global for each in candidates):
            named = namespace_named_for(name)
            if named and (found := self.symbols.find(name.name, named, self.frame.namespace)):
                return found, ()
        return self.symbols.find(name.name, qualifiers, self.frame.namespace), ()

    def in_classes(
        self, name: str, classes: tuple[ClassInstance, ...]
    ) -> tuple[list[Declared], tuple[ClassInstance, ...]]:
        by_owner = self.symbols.members_named(name)
        if not by_owner:
            return [], ()
        for index, instance in enumerate(classes):
            if found := by_owner.get(instance.record):
                return found, classes[index:]
        return [], ()

    def qualifier_type(self, name: Name) -> Type:
        last = name.scope[-1]
        return self.resolve_type(Name(last.file, last.start, last.end, last.name, name.scope[:-1], last.template_args))

    # Types

    def resolve_type(self, name: Name) -> Type:
        kind = ARITHMETIC.get(name.name) or self._named_type(name)
        if type(name) is TypeName and name.pointer:
            return Type(kind.name, kind.args, kind.pointer + name.pointer, kind.record, kind.space)
        return kind

    def _named_type(self, name: Name) -> Type:
        bound = None if name.scope else self.frame.names.get(name.name)
        if type(bound) is Type:
            return bound
        if name.name == "GM_ADDR":
            return _GM_ADDRESS
        if name.name in self.symbols.macros and (spelled := self._macro_type(name.name)):
            return spelled
        args = self.template_arguments(name)
        if name.name in api.OBJECT_KINDS or name.name in api.TENSOR_SPACES:
            return Type(name.name, args)
        found, classes = self.declarations(name)
        if not found and (chosen := self._chosen_type(name)):
            return chosen
        records = [item for item in found if isinstance(item, Record)]
        if classes and classes[0].record.name == name.name:
            records = [classes[0].record]  # Inside a class or its heirs, the name finds the constructors first.
        if records:
            return Type(name.name, args, record=records[0] if len(records) == 1 else self._trait_for(records, args))
        aliases = [item for item in found if isinstance(item, TypeAlias)]
        if len({alias.type.text for alias in aliases}) == 1 and aliases[0] not in self._resolving:
            alias = aliases[0]
            if alias in self._aliases:
                return self._aliases[alias]
            frame = self.class_frame(classes) if classes else Frame(alias.namespace, {})
            with self.inside(frame, alias):
                self.bind_template(alias.template, args)
                kind = self.resolve_type(alias.type)
            kind = replace(kind, space=alias.type.address_space or kind.space) if kind.pointer else kind
            if not (classes or alias.template):
                self._aliases[alias] = kind
            return kind
        # Two dependent types with the same last name, `A<T>::type` and `B<T>::type`, are not the same type.
        return Type(name.text if name.scope and name.name in ("type", "Type") else name.name, args)

    def _chosen_type(self, name: Name) -> Type | None:
        """That of a `std::conditional` whose condition is known."""
        trait = name.scope[-1] if name.scope and name.name == "type" else name
        if trait.name not in _CHOICES or self.symbols.named(trait.name) or (trait is name) != trait.name.endswith("_t"):
            return None
        match self.template_arguments(trait):
            case (Value(const=int(holds)), Type() as then, Type() as otherwise):
                return then if holds else otherwise
        return None

    def _trait_for(self, records: Sequence[Record], args: Sequence[Type | Value]) -> Record | None:
        """Among a template without methods and its full specialisations for plain types, the one for some types."""
        general = [each for each in records if not each.specialised]
        given = [each if isinstance(each, Type) and each.is_arithmetic else None for each in args]
        if len(general) != 1 or None in given or len(given) != len(general[0].template):
            return None
        if any(each.by_owner.get(general[0].name) for each in self.symbols.outlines):
            return None
        fitting = []
        for record in (each for each in records if each.specialised):
            spelled = record.span.text.partition("<")[2].rstrip("> ").split(",")
            types = [ARITHMETIC.get(each.strip()) for each in spelled]
            if None in types:
                return None
            fitting += [record] * (types == given)
        return None if len(fitting) > 1 else (fitting or general)[0]

    def _macro_type(self, name: str) -> Type | None:
        first, *others = self.symbols.macros[name]
        return None if others or first.overridable else ARITHMETIC.get(first.body.strip().decode("latin-1"))

    def template_arguments(self, name: Name) -> tuple[Type | Value, ...]:
        written = name.template_args
        if not written:
            return ()
        if len(written) == 1:
            return (self.template_argument(written[0]),)
        return tuple([self.template_argument(each) for each in written])

    def template_argument(self, node: Expr) -> Type | Value:
        if isinstance(node, Name):
            if PASTE in node.name or (node.scope and node.name in self.macro_words):
                word = "".join(self.macro_words.get(each, each) for each in node.name.split(PASTE))
                node = Name(node.file, node.start, node.end, word, node.scope)
            bound = None if node.scope else self.frame.names.get(node.name)
            if bound is None:
                if node.name in self._undeclared:
                    return self._undeclared[node.name]
                if node in self.frame.found and not node.scope and node.name not in self.symbols.macros:
                    return self._value_argument(node)
            elif type(bound) is Type and not getattr(node, "pointer", 0):
                return bound
            if node.name in ARITHMETIC or not self._names_a_value(node):
                kind = self.resolve_type(node)
                # Most are the vendor's enumerators, which mean the same everywhere.
                if node.scope and kind == Type(node.name) and not self.symbols.named(node.name):
                    self._undeclared[node.name] = kind
                return kind
        return self._value_argument(node)

    def _value_argument(self, node: Expr) -> Value:
        value = self.evaluate(node)
        return value if isinstance(value, Value) else Value(Opcode.SYMBOL, name=node.text)

    def _names_a_value(self, name: Name) -> bool:
        if not name.scope and name.name in self.frame.names:
            return isinstance(self.frame.names[name.name], Cell)
        if name.name in self.symbols.macros:
            body = self.symbols.macro_body(name.name)
            return isinstance(body, syntax.ExprStmt) and self._macro_type(name.name) is None
        return name.name == "value" or any(isinstance(item, Global) for item in self.declarations(name)[0])

    def bind_template(self, parameters: Sequence[TemplateParameter], args: Sequence[Type | Value] | None) -> None:
        """Bind template parameters in the current frame. Without `args`, even those with a default stay unknown."""
        for index, parameter in enumerate(parameters):
            arg = args[index] if args is not None and index < len(args) else None
            if arg is None and args is not None and parameter.default is not None:
                arg = self.template_argument(parameter.default)
            name = parameter.name
            if parameter.type is None:
                self.frame.names[name] = arg if isinstance(arg, Type) else Type(name)
            else:
                kind = self.resolve_type(parameter.type)
                value = arg if isinstance(arg, Value) else Value(Opcode.SYMBOL, (), kind.scalar, name=str(arg or name))
                self.frame.names[name] = Cell(name, kind, value, self.clock)

    def classes_of(self, kind: Type, generic: bool = False) -> tuple[tuple[ClassInstance, ...], bool]:
        """A class and its bases, and whether there is a base that cannot be seen."""
        record = kind.record
        if record is None or record in self._resolving:
            return (), True
        with self.inside(Frame(record.namespace, {}), record):
            self.bind_template(record.template, None if generic else kind.args)
            classes, unseen = [ClassInstance(record, self.frame.names)], False
            for base in record.bases:
                inherited, hidden = (
                    self.classes_of(self.resolve_type(base)) if len(classes) < _MAX_BASES else ((), True)
                )
                classes, unseen = [*classes, *inherited], unseen or hidden
        return tuple(classes), unseen

    # Variables

    def fresh(self, kind: Type, name: str, node: syntax.Node | None, parent: Object | None = None) -> Held:
        """A value of a type, about which nothing else is known."""
        born = parent.born if parent else self.clock
        if type(node) is Variable and node.dimensions and not (parent and parent.node is node):
            return Object("array", name, kind, born, node, parent)
        if kind.name in api.TENSOR_SPACES:
            return Ref(Memory(api.TENSOR_SPACES[kind.name], name), ZERO, kind.first_argument)
        if kind.name in api.OBJECT_KINDS:
            made = Object(api.OBJECT_KINDS[kind.name], name, kind, born, node, parent)
            if made.kind == "buffer":
                self.owners.append(made)
            return made
        if kind.is_arithmetic:
            return Value(Opcode.INPUT, (), kind.scalar, node, name)
        if kind.name in MATMUL_CLASSES and len(kind.args) in PLAIN_MATMUL_ARGUMENTS and self._is_the_vendors(kind):
            return Object("matmul", name, kind, born, node, parent)
        declared = node.type if kind.pointer and isinstance(node, Variable | syntax.Cast) else None
        space = kind.space or (declared.address_space if declared else None)
        if kind.record is not None:
            classes, unseen = self.classes_of(kind)
            memory = Memory(space, name) if space else None
            return Object("record", name, kind, born, node, parent, {}, classes, unseen, memory=memory)
        if not kind.element.is_arithmetic and kind.name in self.tiling_structs:
            return Object("record", name, kind, born, node, parent, memory=Memory(space, name) if space else None)
        if space or (kind.pointer and kind.element.is_arithmetic):
            return Ref(Memory(space, name), ZERO, kind.element, is_pointer=True)
        return Value(Opcode.INPUT, (), kind.scalar, node, name)

    def _is_the_vendors(self, kind: Type) -> bool:
        return not any(isinstance(each, Record) for each in self.symbols.named(kind.name))

    def variable(self, name: Name) -> Cell:
        """The cell that a name stands for. An undeclared name gets one whose value is a symbol."""
        frame = self.frame
        if not name.scope:
            local = frame.names.get(name.name)
            if type(local) is Cell:
                return local
            if frame.this is not None and name.name in frame.this.fields:
                return frame.this.fields[name.name]
        if (known := frame.found.get(name)) is not None and not (name.scope and name.scope[0].name in frame.names):
            return known
        if (name.scope or name.template_args) and (trait := self._type_trait(name)) is not None:
            return Cell(name.name, UNKNOWN_TYPE, trait, self.clock)
        if name.name in self.symbols.macros and name.name not in self._resolving:
            body = self.symbols.macro_body(name.name)
            if isinstance(body, syntax.ExprStmt):
                return Cell(name.name, UNKNOWN_TYPE, self._expand_constant(name, body.expr), self.clock)
        found, classes = self.declarations(name)
        variables = [item for item in found if isinstance(item, Global)]
        if variables and classes and not variables[0].variable.static and frame.this is not None:
            return self.member(frame.this, name.name)
        if variables:
            cell = self._global(variables, classes, name)
            if not variables[0].template and not self._is_dependent(name) and self._resolving <= {None}:
                frame.found[name] = cell
            return cell
        is_declared_elsewhere = name.scope or name.template_args or name.name in self.symbols.macros
        if frame.this and frame.this.has_unseen_base and not (is_declared_elsewhere or api.is_constant(name.name)):
            return self.member(frame.this, name.name)
        if name.name in api.CORE_VARIABLES:
            return Cell(name.name, UNKNOWN_TYPE, core_value(api.CORE_VARIABLES[name.name], name), self.clock)
        if name.name not in self._globals:
            number = api.CONSTANTS.get(name.name)
            kind = BOOL if name.name in api.CORE_KIND_TESTS else None if number is None else INT32
            value = Value(Opcode.SYMBOL, (), kind, name, name.name, number)
            self._globals[name.name] = Cell(name.name, UNKNOWN_TYPE, value, 0)
        if name.template_args or (name.scope and name.scope[-1].template_args):
            return Cell(name.name, UNKNOWN_TYPE, self._dependent(name), self.clock)
        if not self._is_dependent(name) and self._resolving <= {None}:
            frame.found[name] = self._globals[name.name]
        return self._globals[name.name]

    def _is_dependent(self, name: Name) -> bool:
        """Whether what a name means may differ between two calls of its function."""
        if name.template_args is not None or any(part.template_args is not None for part in name.scope):
            return True
        return bool(name.scope) and name.scope[0].name in self.frame.names

    def _expand_constant(self, name: Name, body: Expr) -> Held:
        """Macros that each use the next twice would never finish, so one use may expand only so many."""
        is_nested = any(isinstance(each, str) for each in self._resolving)
        self._expansions = self._expansions + 1 if is_nested else 0
        if self._expansions > _MAX_EXPANSIONS:
            return unknown(name)
        with self.inside(self.frame, name.name):
            return self.evaluate(body)

    def _dependent(self, name: Name) -> Value:
        owner = f"{self.qualifier_type(name)}::" if name.scope else ""
        return Value(Opcode.SYMBOL, (), None, name, owner + str(Type(name.name, self.template_arguments(name))))

    def _type_trait(self, name: Name) -> Value | None:
        trait = name.scope[-1] if name.scope and name.name == "value" else name
        if trait.name not in api.SAME_TYPE_TRAITS or len(args := self.template_arguments(trait)) != 2:
            return None
        first, second = sorted(map(str, args))
        decided = first == second or (first in ARITHMETIC and second in ARITHMETIC)
        return Value(
            Opcode.SYMBOL, (), BOOL, name, f"is_same<{first}, {second}>", int(first == second) if decided else None
        )

    def _global(self, variables: list[Global], classes: tuple[ClassInstance, ...], name: Name) -> Cell:
        first = variables[0]
        if first.template or (not classes and name.scope and name.scope[-1].template_args):
            return Cell(name.name, UNKNOWN_TYPE, self._dependent(name), self.clock)
        cell = classes[0].constants.get(first.name) if classes else self._globals.get(first)
        if cell is None:
            cell, *others = (self._constant(variable, classes) for variable in variables)
            # Arms of an `#if`, or headers for different chips, may disagree.
            if isinstance(value := cell.value, Value) and any(
                getattr(o.value, "const", None) != value.const for o in others
            ):
                choices = [each.value for each in (cell, *others) if isinstance(each.value, Value)]
                numbers = tuple(constant(each.integer, each.type) for each in choices if each.integer is not None)
                is_listed = len(numbers) == len(variables)
                cell.value = Value(Opcode.SYMBOL, numbers if is_listed else (), value.type, name, name.name)
            if classes:
                classes[0].constants[first.name] = cell
            else:
                self._globals[first] = cell
        return cell

    def _constant(self, declared: Global, classes: tuple[ClassInstance, ...]) -> Cell:
        variable = declared.variable
        if declared in self._resolving:
            return Cell(variable.name, UNKNOWN_TYPE, unknown(variable), 0)
        with self.inside(self.class_frame(classes) if classes else Frame(declared.namespace, {}), declared):
            kind = self.resolve_type(variable.type)
            value: Held
            if declared.ordinal is not None:
                base = self.evaluate(variable.value) if variable.value else ZERO
                total = (
                    CPP.binary(Opcode.ADD, base, constant(declared.ordinal))
                    if isinstance(base, Value)
                    else unknown(variable)
                )
                value = stored(total, None, variable, variable.name)
            elif variable.type.const and variable.value is not None:
                value = self.initialise(variable, kind)
            else:
                value = self.fresh(kind, variable.name, variable)
        return Cell(variable.name, kind, value, 0, variable)

    def initial_value(self, declared: Global) -> Held:
        """What the initialiser of a constant or member gives, with no template argument known."""
        record = self.symbols.owner(declared)
        classes = self.classes_of(Type(record.name, record=record), generic=True)[0] if record else ()
        with self.inside(self.class_frame(classes) if classes else Frame(declared.namespace, {}), declared):
            return self.initialise(declared.variable, self.resolve_type(declared.variable.type))

    def member(self, owner: Object, name: str) -> Cell:
        """A data member or, with a name like `[0]`, an element. It comes into being when first used."""
        name = api.FIELD_ALIASES.get(name, name) if owner.kind == "params" else name
        if name in owner.fields:
            return owner.fields[name]
        self.owners.append(owner)
        found, classes = self.in_classes(name, owner.classes)
        variables = [item for item in found if isinstance(item, Global)]
        if owner.kind == "array":
            cell = Cell(
                owner.name + name, owner.type, self.fresh(owner.type, owner.name + name, owner.node, owner), owner.born
            )
        elif not owner.classes and (field := self.tiling_structs.get(owner.type.name, {}).get(name)):
            kind = ARITHMETIC.get(field.type) or Type(field.type)
            array = Object("array", name, kind, owner.born, parent=owner) if field.is_array else None
            cell = Cell(name, kind, array or self.fresh(kind, name, None, owner), owner.born)
        elif not variables:
            cell = Cell(
                name, UNKNOWN_TYPE, Value(Opcode.INPUT, name=name, traits=OPAQUE * owner.has_unseen_base), owner.born
            )
        elif variables[0].variable.static:
            return self._global(variables, classes, variables[0].variable.type)
        else:
            variable = variables[0].variable
            with self.inside(self.class_frame(classes, owner)):
                kind = self.resolve_type(variable.type)
                cell = owner.fields[name] = Cell(
                    name, kind, self.fresh(kind, name, variable, owner), owner.born, variable
                )
                settled = variable.type.const or (owner.constructed and not owner.escaped)
                if variable.value is not None and settled and not kind.pointer and len(variables) == 1:
                    cell.value = self.initialise(variable, kind, owner)
                elif isinstance(cell.value, Ref) and not (kind.pointer or variable.type.reference):
                    cell.value.memory.is_unset = owner.constructed and not owner.escaped and variable.value is None
                elif isinstance(cell.value, Object) and not kind.pointer and not variable.type.reference:
                    cell.value.constructed = owner.constructed and cell.value.kind != "record"
        if isinstance(cell.value, Object):
            cell.value.picked_by |= owner.picked_by
        elif isinstance(cell.value, Value) and (loops := owner.picked_by & self.loop_traits):
            cell.value = Value(Opcode.UNKNOWN, (), cell.value.type, cell.value.node, name, traits=OPAQUE | loops)
        owner.fields[name] = cell
        return cell


def core_value(function: str, node: syntax.Node) -> Value:
    """What `GetBlockIdx`, `GetBlockNum` or one of their like returns."""
    if function in api.CORE_FUNCTIONS:
        return Value(Opcode.CORE, (), INT64, node, function, traits=CORE)
    return Value(Opcode.CALL, (), INT64, node, function)
