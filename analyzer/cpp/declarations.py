"""What a file declares: functions, classes, constants and aliases. Function bodies are lowered when first needed."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING

from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.lower_expressions import part
from kernlint.analyzer.cpp.lower_statements import Lowering
from kernlint.analyzer.cpp.syntax import Block, Expr, TypeName, Variable
from kernlint.analyzer.source import Span

if TYPE_CHECKING:
    from tree_sitter import Node

    from kernlint.analyzer.cpp.parsing import ParsedFile

WORD = re.compile(rb"[A-Za-z_]\w*")


@dataclass(slots=True)
class TemplateParameter:
    name: str
    type: TypeName | None
    """None for a type parameter."""
    default: Expr | None


@dataclass(eq=False, repr=False)
class Declared:
    name: str
    namespace: tuple[str, ...]
    """Enclosing namespaces and classes. For `A::f() {}` it ends in `A`."""
    span: Span
    """The name."""
    file: ParsedFile
    template: tuple[TemplateParameter, ...]

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {'::'.join((*self.namespace, self.name))}>"


@dataclass(eq=False, repr=False)
class Global(Declared):
    """A variable or constant outside functions, a data member, or an enumerator."""

    variable: Variable
    ordinal: int | None = None
    """For an enumerator: how far it comes after `variable.value`, or after 0."""


@dataclass(eq=False, repr=False)
class TypeAlias(Declared):
    type: TypeName


@dataclass(eq=False, repr=False)
class Record(Declared):
    bases: tuple[TypeName, ...]
    extent: Span
    specialised: bool
    members: list[Global] = field(default_factory=list)


@dataclass(slots=True)
class Body:
    block: Block
    initialisers: list[tuple[syntax.Name, syntax.Braces]]
    locals: list[Variable]
    aliases: list[syntax.Alias]
    loops: list[syntax.LoopStmt]
    calls: syntax.Calls
    assigned: set[str]
    assigned_outside: set[str]
    """Names that it assigns but does not declare: members, mostly."""
    called: frozenset[str]


@dataclass(eq=False, repr=False)
class Function(Declared):
    node: Node
    declarator: Node
    start: int
    """Where the definition begins, its template header included."""
    owner_args: tuple[str, ...]
    """The `T, U` of `A<T, U>::f`, which may differ from the class's own names for them."""
    specialised: bool

    @cached_property
    def is_definition(self) -> bool:
        return self.node.child_by_field_name("body") is not None

    @property
    def has_error(self) -> bool:
        return self.node.has_error

    @property
    def extent(self) -> Span:
        return self.file.span(self.file.qualifiers_start(self.start), self.node.end_byte)

    @property
    def specifiers_start(self) -> int:
        """Where another specifier can go: after any template header."""
        return self.file.qualifiers_start(self.node.start_byte)

    @cached_property
    def head_words(self) -> frozenset[str]:
        """The words around the name, such as `__aicore__` and `always_inline`; macros are not expanded."""
        listed, body = part(self.declarator, "parameters"), self.node.child_by_field_name("body")
        before = self.file.with_qualifiers(self.start, listed.start_byte)
        after = self.file.code[listed.end_byte : body.start_byte if body else self.node.end_byte]
        return frozenset(word.decode() for word in WORD.findall(before + b" " + after))

    @cached_property
    def parameters(self) -> tuple[Variable, ...]:
        return Lowering(self.file).parameters(self.declarator)

    @cached_property
    def return_type(self) -> TypeName | None:
        node = self.node.child_by_field_name("type")
        if node is None:
            return None
        kind = Lowering(self.file).type_name(node)
        kind.pointer = self.file.text.count(b"*", node.end_byte, self.declarator.start_byte)
        return kind

    @cached_property
    def body(self) -> Body:
        lowering = Lowering(self.file)
        initialisers = []
        for child in self.node.named_children:
            for item in child.named_children if child.type == "field_initializer_list" else ():
                value = lowering.expression(item.children[-1])
                if isinstance(value, syntax.Braces):
                    initialisers.append((lowering.name(item.children[0]), value))
        block = lowering.block(part(self.node, "body"))
        own = {variable.name for variable in (*lowering.locals, *self.parameters)}
        assigned = set(lowering.assigned)
        listed = lowering.locals, lowering.aliases, lowering.loops, lowering.calls
        return Body(
            block, initialisers, *listed, assigned, assigned - own, frozenset(name for name, _ in lowering.calls)
        )

    @cached_property
    def syntax_nodes(self) -> list[syntax.Node]:
        """Every node of `parameters` and `body`, once."""
        body = self.body
        roots = [*self.parameters, *body.locals, *body.aliases, *body.loops, body.block, *chain(*body.initialisers)]
        found: dict[syntax.Node, None] = {}
        for root in reversed(roots):
            if root not in found:
                found.update(dict.fromkeys(root.walk()))
        return list(found)


class Outline:
    """The declarations of one file."""

    def __init__(self, file: ParsedFile, namespace: tuple[str, ...] = ()) -> None:
        """`namespace` is for a file that is included inside a class."""
        self.file = file
        self.by_name: dict[str, list[Declared]] = {}
        self.by_owner: dict[str, list[Function]] = {}
        self.functions: list[Function] = []
        """Definitions only."""
        self.records: list[Record] = []
        self.used_namespaces: set[str] = set()
        self.broken: list[Span] = []
        """Stretches outside any function that did not parse and seem to hide one."""
        self._lowering = Lowering(file)
        self._visit_all(file.root, namespace, None)

    def _visit_all(self, node: Node, namespace: tuple[str, ...], record: Record | None) -> None:
        self._lowering.descend(node)
        if node.is_error and re.search(rb"\)\s*\{", self.file.text[node.start_byte : node.end_byte]):
            self.broken.append(self.file.span(node.start_byte, node.end_byte))
        for child in node.named_children:
            self._visit(child, namespace, record)
        self._lowering.depth -= 1

    def _visit(self, outer: Node, namespace: tuple[str, ...], record: Record | None) -> None:
        node = outer
        template: tuple[TemplateParameter, ...] = ()
        headers = 0
        while node.type == "template_declaration":
            template = tuple(map(self._template_parameter, part(node, "parameters").named_children))
            node, headers = node.named_children[-1], headers + 1
        kind, lowering = node.type, self._lowering
        if kind == "namespace_definition":
            name = node.child_by_field_name("name")
            names = re.findall(r"\w+", lowering.spelling(name)) if name else []
            self._visit_all(part(node, "body"), (*namespace, *names), None)
        elif kind in ("linkage_specification", "declaration_list", "ERROR"):
            self._visit_all(node, namespace, record)
        elif kind in ("function_definition", "declaration", "field_declaration", "type_definition"):
            self._declaration(node, outer.start_byte, namespace, record, template, headers)
        elif kind == "alias_declaration":
            self._alias(node, namespace, template)
        elif kind == "using_declaration":
            self.used_namespaces.update(re.findall(r"\w+", lowering.spelling(node)))
        else:
            self._type_body(node, namespace, template)

    def _template_parameter(self, node: Node) -> TemplateParameter:
        lowering = self._lowering
        if "type_parameter" in node.type:
            names, default = node.named_children, node.child_by_field_name("default_type")
            name = lowering.spelling(names[0]) if names else ""
            return TemplateParameter(name, None, lowering.type_name(default) if default else None)
        declared = lowering.variables(node)
        return TemplateParameter(
            *((declared[0].name, declared[0].type, declared[0].value) if declared else ("", None, None))
        )

    def _add(self, declared: Declared) -> None:
        self.by_name.setdefault(declared.name, []).append(declared)

    def _alias(self, node: Node, namespace: tuple[str, ...], template: tuple[TemplateParameter, ...]) -> None:
        alias = self._lowering.alias(node)
        if (isinstance(alias, syntax.Alias) and alias.name != alias.type.name) or node.type == "alias_declaration":
            assert isinstance(alias, syntax.Alias)
            self._add(TypeAlias(alias.name, namespace, alias.span, self.file, template, alias.type))

    def _declaration(
        self,
        node: Node,
        start: int,
        namespace: tuple[str, ...],
        record: Record | None,
        template: tuple[TemplateParameter, ...],
        headers: int,
    ) -> None:
        type_node, declarator = node.child_by_field_name("type"), node.child_by_field_name("declarator")
        if node.type == "type_definition":
            unnamed = type_node is not None and type_node.child_by_field_name("name") is None
            if not (type_node and self._type_body(type_node, namespace, (), declarator) and unnamed):
                self._alias(node, namespace, ())
            return
        if type_node is not None:
            self._type_body(type_node, namespace, template)
        while declarator and declarator.type in ("pointer_declarator", "reference_declarator"):
            declarator = next(reversed(declarator.named_children), None)
        if declarator and declarator.type == "function_declarator":
            name = self._lowering.name(part(declarator, "declarator"))
            owner_args = name.scope[-1].template_args or () if name.scope else ()
            function = Function(
                name.name,
                (*namespace, *(qualifier.name for qualifier in name.scope)),
                self.file.span(name.end - len(name.name), name.end) if name.template_args is None else name.span,
                self.file,
                () if owner_args and headers < 2 else template,
                node,
                declarator,
                start,
                tuple(arg.name if isinstance(arg, syntax.Name) else "" for arg in owner_args),
                name.template_args is not None or (headers > 0 and not template),
            )
            self._add(function)
            if function.namespace:
                self.by_owner.setdefault(function.namespace[-1], []).append(function)
            if function.is_definition:
                self.functions.append(function)
        elif node.type != "function_definition":
            for variable in self._lowering.variables(node):
                member = Global(variable.name, namespace, variable.span, self.file, template, variable)
                self._add(member)
                if record is not None:
                    record.members.append(member)

    def _type_body(
        self, node: Node, namespace: tuple[str, ...], template: tuple[TemplateParameter, ...], alias: Node | None = None
    ) -> bool:
        """Record a class or enumeration that is defined here."""
        body = node.child_by_field_name("body") if node.type.endswith("_specifier") else None
        if body is None:
            return False
        lowering = self._lowering
        name_node = node.child_by_field_name("name") or alias
        name = lowering.name(name_node) if name_node else syntax.Name(*lowering.at(node), "")
        if node.type == "enum_specifier":
            scoped = node.children[1].type in ("class", "struct")
            self._enumerators(body, (*namespace, name.name) if scoped else namespace)
            return True
        bases: list[TypeName] = []
        for child in node.named_children:
            if child.type == "base_class_clause":
                bases += (lowering.type_name(base) for base in child.named_children if base.type != "access_specifier")
        extent = self.file.span(node.start_byte, node.end_byte)
        specialised = name.template_args is not None
        record = Record(name.name, namespace, name.span, self.file, template, tuple(bases), extent, specialised)
        self._add(record)
        self.records.append(record)
        self._visit_all(body, (*namespace, name.name), record)
        return True

    def _enumerators(self, body: Node, namespace: tuple[str, ...]) -> None:
        lowering = self._lowering
        base: Expr | None = None
        ordinal = 0
        for node in body.named_children:
            if value := node.child_by_field_name("value"):
                base, ordinal = lowering.expression(value), 0
            name = lowering.spelling(node.children[0]) if node.child_count else ""
            kind = TypeName(*lowering.at(node), "int", const=True)
            variable = Variable(*lowering.at(node), name, kind, (), base, node.start_byte, static=True)
            self._add(Global(name, namespace, variable.span, self.file, (), variable, ordinal))
            ordinal += 1
