"""tree-sitter nodes to `syntax` nodes: expressions, types and declarators."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import lru_cache
from sys import intern
from typing import TYPE_CHECKING, Any

from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.directives import MAX_NESTING
from kernlint.analyzer.cpp.parsing import parse_text
from kernlint.analyzer.cpp.syntax import Expr, Name, TypeName, Variable
from kernlint.analyzer.source import SourceError

if TYPE_CHECKING:
    from tree_sitter import Node

    from kernlint.analyzer.cpp.parsing import ParsedFile

_NAMED_CASTS = frozenset({"static_cast", "reinterpret_cast", "const_cast", "dynamic_cast"})
_INTEGER = re.compile(r"(-?)(0x[0-9a-f]+|0b[01]+|\d+)([ulz]*)")
_TEMPLATES = frozenset({"template_function", "template_type", "template_method"})
_WRAPPERS = frozenset({"dependent_name", "dependent_type", "struct_specifier", "class_specifier", "enum_specifier"})
_WITH_EFFECTS = frozenset(
    {"gnu_asm_expression", "new_expression", "delete_expression", "compound_statement", "fold_expression"}
)
_OPERATOR_WORDS = {"and": "&&", "or": "||", "not": "!"}
_MULTIPLYING, _BRACKETS = ("*", "/", "%"), "parenthesized_expression"


@lru_cache(maxsize=4096)
def parse_number(spelling: str) -> tuple[int | float, str] | None:
    """A literal's value and type."""
    text = spelling.lower().replace("'", "")
    try:
        if not (match := _INTEGER.fullmatch(text)):
            return float(text.rstrip("fl")), "float" if text.endswith("f") else "double"
        sign, digits, suffix = match.groups()
        value = int(digits, 8 if digits[0] == "0" and digits.isdigit() else 0)
    except ValueError:
        return None
    kinds = ["uint32_t", "uint64_t"] if "u" in suffix else ["int32_t", "uint32_t", "int64_t", "uint64_t"]
    for kind in kinds:
        bits = int(kind[-4:-2]) - (kind[0] == "i")
        decimal_is_signed = kind == "uint32_t" and "u" not in suffix and digits[0] != "0"
        if value >> bits == 0 and not decimal_is_signed and not (bits <= 32 and suffix.strip("u")):
            return (-value % (1 << bits) if kind[0] == "u" else -value) if sign else value, kind
    return None


def part(node: Node, field: str) -> Node:
    """A field that the grammar requires. Error recovery may leave it out; the node then stands in for it."""
    return node.child_by_field_name(field) or node.children[0]


def _is_misread_sum(cast: Node) -> bool:
    """The grammar reads `(T*)(p) + n` as `+n`, cast to a type `p`. Behind another operator it is left so."""
    inner = cast.children[-1]
    if inner.type != "cast_expression" or inner.child_count != 4:
        return False
    _, named, _, rest = inner.children
    if [each.type for each in named.children] != ["type_identifier"] or rest.type != "unary_expression":
        return False
    while (outer := cast.parent) and outer.type == "binary_expression" and outer.children[0] == cast:
        cast = outer
    operators = ("binary_expression", "unary_expression", "pointer_expression", "cast_expression", "sizeof_expression")
    return rest.children[0].type == "+" and (outer is None or outer.type not in operators)


class ExpressionLowering:
    def __init__(self, file: ParsedFile, text: bytes | None = None, shift: int = 0) -> None:
        """`text` is a fragment that was parsed by itself, and `shift` takes its offsets to the file's."""
        self.file = file
        self.text = file.text if text is None else text
        self.shift = shift
        self.depth = 0
        self.assigned: list[str] = []
        self.calls: syntax.Calls = []

    def at(self, node: Node) -> tuple[ParsedFile, int, int]:
        return self.file, node.start_byte + self.shift, node.end_byte + self.shift

    def spelling(self, node: Node) -> str:
        return self.text[node.start_byte : node.end_byte].decode(errors="replace")

    def descend(self, node: Node) -> None:
        self.depth += 1
        if self.depth > MAX_NESTING:
            raise SourceError(f"the code is nested deeper than the limit of {MAX_NESTING} levels", node.start_byte)

    def expression(self, node: Node) -> Expr:
        kind = node.type
        if kind == "identifier":
            start, end = node.start_byte, node.end_byte
            return Name(
                self.file, start + self.shift, end + self.shift, intern(self.text[start:end].decode(errors="replace"))
            )
        lower: Callable[[Node], Expr] | None = getattr(self, "_" + kind, None)
        if lower is None:
            return self.unsupported(node) if kind in _WITH_EFFECTS else Expr(*self.at(node))
        self.descend(node)
        result = lower(node)
        self.depth -= 1
        return result

    def unsupported(self, node: Node) -> Expr:
        names: list[Expr] = []
        pending = [node]
        while pending:
            inner = pending.pop()
            pending += inner.named_children
            if inner.type == "identifier":
                names.append(self.expression(inner))
        return syntax.Unsupported(*self.at(node), tuple(names))

    def expressions(self, node: Node) -> tuple[Expr, ...]:
        return tuple([self.expression(child) for child in node.named_children])

    def name(self, node: Node) -> Name:
        name, scope, template_args = self._name_parts(node)
        return Name(self.file, node.start_byte + self.shift, node.end_byte + self.shift, name, scope, template_args)

    _qualified_identifier = _template_function = _this = name

    def _name_parts(self, node: Node) -> tuple[str, tuple[Name, ...], tuple[Expr, ...] | None]:
        if not node.child_count:
            return intern(self.spelling(node)), (), None
        scope: list[Name] = []
        while True:
            kind = node.type
            if kind == "qualified_identifier":
                if qualifier := node.child_by_field_name("scope"):
                    scope.append(self.name(qualifier))
                node = node.children[-1]
            elif kind in _WRAPPERS and node.named_child_count:
                node = node.child_by_field_name("name") or node.named_children[-1]
            elif kind in _TEMPLATES:
                children = node.children
                return intern(self.spelling(children[0])), tuple(scope), self.expressions(children[-1])
            elif kind == "sized_type_specifier":
                return " ".join(self.spelling(node).split()), (), None
            else:
                return intern(self.spelling(node)) if node.child_count < 3 else "", tuple(scope), None

    def type_name(self, node: Node) -> TypeName:
        return TypeName(*self.at(node), *self._name_parts(node))

    _primitive_type = _sized_type_specifier = _type_identifier = type_name

    def _type_descriptor(self, node: Node) -> TypeName:
        result = TypeName(*self.at(node), *self._name_parts(part(node, "type")))
        if declarator := node.child_by_field_name("declarator"):
            spelling = self.spelling(declarator)
            result.pointer, result.reference = spelling.count("*"), "&" in spelling
        return result

    def _number_literal(self, node: Node) -> Expr:
        number = parse_number(self.spelling(node))
        return syntax.Number(*self.at(node), *number) if number else Expr(*self.at(node))

    def _true(self, node: Node) -> Expr:
        return syntax.Number(*self.at(node), int(node.type == "true"), "bool")

    _false = _null = _true

    def _parenthesized_expression(self, node: Node) -> Expr:
        inner = node.children[1]
        if inner.type == "assignment_expression" and self.text.startswith(b">=", inner.children[1].start_byte - 1):
            # The grammar reads `(i < 0 || i >= n)` as an assignment to the template `i<0 || i>`.
            return self._parsed_alone(inner) or self.unsupported(inner)
        return self.expression(inner)

    def _parsed_alone(self, node: Node) -> Expr | None:
        prefix, outer = b"int x=", (self.text, self.shift)
        text = prefix + self.text[node.start_byte : node.end_byte] + b";"
        root = parse_text(text)
        if root.has_error:
            return None
        self.text, self.shift = text, self.shift + node.start_byte - len(prefix)
        result = self.expression(part(part(root.children[0], "declarator"), "value"))
        self.text, self.shift = outer
        return result

    def _condition_clause(self, node: Node) -> Expr:
        return self.expression(part(node, "value"))

    def _field_expression(self, node: Node) -> Expr:
        children = node.children
        return syntax.Member(*self.at(node), self.expression(children[0]), self.name(children[-1]))

    def _call_expression(self, node: Node) -> Expr:
        children = node.children
        callee, args = self.expression(children[0]), self.expressions(children[-1])
        if isinstance(callee, TypeName) and len(args) == 1:
            return syntax.Cast(*self.at(node), callee, args[0])
        named = callee.member if isinstance(callee, syntax.Member) else callee
        if isinstance(named, Name):
            first = named.template_args[0] if named.template_args else None
            if named.name in _NAMED_CASTS and isinstance(first, TypeName) and len(args) == 1:
                return syntax.Cast(*self.at(node), first, args[0])
            self.calls.append((named.name, args))
            if isinstance(first, Name):
                self.calls.append((first.name, args))
            if named.name == "UpdateMask" and args:
                self._note_assignment(args[0])
        return syntax.CallExpr(self.file, node.start_byte + self.shift, node.end_byte + self.shift, callee, args)

    def _subscript_expression(self, node: Node) -> Expr:
        children = node.children
        indices = self.expressions(children[-1])
        index = indices[0] if indices else Expr(*self.at(node))
        return syntax.Index(*self.at(node), self.expression(children[0]), index)

    def _unary_expression(self, node: Node) -> Expr:
        children = node.children
        op = children[0].type
        return syntax.Unary(*self.at(node), _OPERATOR_WORDS.get(op, op), self.expression(children[-1]))

    _pointer_expression = _unary_expression

    def _binary_expression(self, node: Node) -> Expr:
        children = node.children
        op = children[1].type
        left, right = self.expression(children[0]), self.expression(children[-1])
        if op in _MULTIPLYING and isinstance(left, syntax.Binary) and left.op == "+" and children[0].type != _BRACKETS:
            # Only `_pointer_sum` gives such a sum. The product belongs to its second operand.
            after = self.text[self.text.index(b"+", left.left.end - self.shift) + 1 : node.end_byte].lstrip()
            end = node.end_byte + self.shift
            product = syntax.Binary(self.file, end - len(after), end, op, left.right, right)
            return syntax.Binary(*self.at(node), "+", left.left, product)
        return syntax.Binary(*self.at(node), _OPERATOR_WORDS.get(op, op), left, right)

    _comma_expression = _binary_expression

    def _note_assignment(self, target: Expr) -> Expr:
        if isinstance(target, Name):
            self.assigned.append(target.name)
        elif isinstance(target, syntax.Member) and isinstance(target.base, Name) and target.base.name == "this":
            self.assigned.append(target.member.name)
        return target

    def _assignment_expression(self, node: Node) -> Expr:
        children = node.children
        target = self._note_assignment(self.expression(children[0]))
        return syntax.Assign(*self.at(node), children[1].type[:-1], target, self.expression(children[-1]))

    def _update_expression(self, node: Node) -> Expr:
        first, last = node.children[0], node.children[-1]
        operand, op = (first, last) if first.is_named else (last, first)
        target = self._note_assignment(self.expression(operand))
        one = syntax.Number(*self.at(op), 1, "int32_t")
        return syntax.Assign(*self.at(node), op.type[0], target, one, first.is_named)

    def _conditional_expression(self, node: Node) -> Expr:
        parts = self.expressions(node)
        return syntax.Conditional(*self.at(node), parts[0], parts[-2], parts[-1])

    def _cast_expression(self, node: Node) -> Expr:
        kind, operand = self._type_descriptor(part(node, "type")), node.children[-1]
        if kind.pointer and _is_misread_sum(node):
            return self._pointer_sum(node, kind)
        return syntax.Cast(*self.at(node), kind, self.expression(operand))

    def _pointer_sum(self, node: Node, kind: TypeName) -> Expr:
        _, named, closer, rest = node.children[-1].children
        start, end = node.start_byte + self.shift, closer.end_byte + self.shift
        pointer = syntax.Cast(self.file, start, end, kind, self.name(named.children[0]))
        return syntax.Binary(*self.at(node), "+", pointer, self.expression(rest.children[-1]))

    def _sizeof_expression(self, node: Node) -> Expr:
        return syntax.SizeOf(*self.at(node), self.expression(node.named_children[-1]))

    def _initializer_list(self, node: Node) -> syntax.Braces:
        children = node.named_children
        if children and all(child.type == "initializer_pair" for child in children):
            designators = tuple(self.spelling(child.children[0]).strip(". ") for child in children)
            items = tuple(self.expression(child.children[-1]) for child in children)
            return syntax.Braces(*self.at(node), None, items, designators)
        return syntax.Braces(*self.at(node), None, self.expressions(node))

    _argument_list = _initializer_list

    def _compound_literal_expression(self, node: Node) -> Expr:
        braces, named = self._initializer_list(node.children[-1]), part(node, "type")
        kind = self._type_descriptor(named) if named.type == "type_descriptor" else self.type_name(named)
        return syntax.Braces(*self.at(node), kind, braces.items, braces.designators)

    def variables(self, node: Node, *, local: bool = False) -> list[Variable]:
        """What a declaration, member or parameter declares. Function declarators are left out."""
        type_node = node.child_by_field_name("type")
        if type_node is None:
            return []
        name_parts = self._name_parts(type_node)
        words: list[str] = []
        found: list[Variable] = []
        for index, child in enumerate(node.children):
            field = node.field_name_for_child(index)
            if field == "declarator":
                kind = TypeName(*self.at(type_node), *name_parts, const="const" in words or "constexpr" in words)
                if variable := self._declarator(child, kind, node, local):
                    variable.static = "static" in words or "extern" in words
                    found.append(variable)
            elif field == "default_value" and found:
                found[-1].value = self.expression(child)
            elif field is None and child.is_named:
                words.append(self.spelling(child))
        if not found and node.type.endswith("parameter_declaration"):
            found.append(
                Variable(*self.at(node), "", self.type_name(type_node), (), None, node.start_byte + self.shift)
            )
        return found

    def _declarator(self, node: Node, kind: TypeName, statement: Node, local: bool) -> Variable | None:
        value: Expr | None = None
        dimensions: list[Expr] = []
        while node.child_count:
            form = node.type
            if form == "init_declarator":
                value = self.expression(node.children[-1])
            elif form.endswith("pointer_declarator"):
                kind.pointer += 1
            elif form.endswith("reference_declarator"):
                kind.reference = True
            elif form == "array_declarator":
                size = node.child_by_field_name("size")
                dimensions.insert(0, self.expression(size) if size else Expr(*self.at(node)))
            elif form == "function_declarator":
                if not local:
                    return None
                # Inside a function, `Kernel op(pipe);` is an object.
                listed = part(node, "parameters")
                value = syntax.Braces(*self.at(listed), None, tuple(map(self._misread_argument, listed.named_children)))
            elif form in (
                "qualified_identifier",
                "template_function",
                "operator_name",
                "structured_binding_declarator",
            ):
                break
            inner: Any = node.child_by_field_name("declarator") or next(reversed(node.named_children), None)
            if inner is None:
                break
            node = inner
        name = intern(self.spelling(node))
        return Variable(*self.at(node), name, kind, tuple(dimensions), value, statement.start_byte + self.shift)

    def _misread_argument(self, node: Node) -> Expr:
        """In `Tensor b(pos, N * sizeof(T), n)`, the grammar takes the product for a pointer to a function."""
        if node.child_count == 1:
            return self.name(node.children[0])
        found = self._parsed_alone(node) if node.type == "parameter_declaration" else None
        return found if isinstance(found, syntax.Binary) else Expr(*self.at(node))
