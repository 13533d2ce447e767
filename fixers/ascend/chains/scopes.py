"""Spells what a step of a chain names so that it means the same where the vector function is called."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from kernlint.analyzer.ascend.api import TENSOR_SPACES, OpKind, call_named
from kernlint.analyzer.ascend.ir.events import Call
from kernlint.analyzer.ascend.ir.objects import Ref
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.declarations import Function, Global
from kernlint.analyzer.cpp.symbols import Symbols
from kernlint.analyzer.cpp.types import ARITHMETIC, Type
from kernlint.analyzer.source import Span
from kernlint.analyzer.symbolic.values import Value
from kernlint.fixers.ascend.chains.lookup import argument_of_base, check_same_member, hidden_by_macros, in_full
from kernlint.fixers.ascend.writing import rewritten, with_parentheses, words
from kernlint.fixers.registry import Refusal

_SIGN_WORDS = {"-": "neg", "!": "not", "~": "not"}
_TENSOR_SUFFIX = re.compile(r"(?<=[a-zA-Z0-9])_?(?:[lL]ocal)?_?(?:[tT]ensor|Buf|Ub)?_?$")


class Alias(NamedTuple):
    """A helper's parameter or local."""

    helper: Span
    name: str
    start: int


@dataclass(eq=False)
class Scope:
    """The function that holds the chain, or a helper whose steps join it."""

    call: Call
    symbols: Symbols
    staying: tuple[syntax.Stmt, ...] = ()
    """In the former, the chain's own statements. Their declarations stay in front of the call; inner ones go."""
    caller: Scope | None = None
    _renamed: dict[syntax.Variable, syntax.Expr] = field(default_factory=dict)

    @property
    def function(self) -> Function:
        assert self.call.function is not None
        return self.call.function

    @property
    def _home(self) -> Function:
        return self.caller._home if self.caller else self.function

    @property
    def position(self) -> tuple[int, ...]:
        return (*self.caller.position, self.call.node.start) if self.caller else ()

    def text(self, node: syntax.Node) -> str:
        start, end = with_parentheses(node)
        names = {name: self._meaning(name, first) for name, first, _ in words(node.file, start, end)}
        for inner in hidden_by_macros(names, self.symbols):
            if self._meaning(inner, start) != inner:
                raise Refusal(f"a macro on line {node.span.line} names `{inner}`, which the call cannot")
        for member in (each for each in node.walk() if isinstance(each, syntax.Member) and each.base.text == "this"):
            if self.caller is not None:
                check_same_member(member.member.name, self.function, self._home, self.symbols)
        renames = {name: meaning for name, meaning in names.items() if meaning != name}
        return " ".join(rewritten(node.file, start, end, renames, comments=False).split())

    def element(self, tensor: syntax.Node, ref: Ref) -> str:
        """A tensor's element type."""
        if (spelled := self._written_element(tensor)) or ref.element.is_arithmetic:
            return spelled or ref.element.name
        raise Refusal(f"the element type of `{tensor.text}` has no name here")

    def stem(self, node: syntax.Node) -> str:
        """A word for the registers and parameters that take an argument's place."""
        if isinstance(node, syntax.Name):
            variable = self.declaration(node.name, node.start)
            given = self._argument(variable) if variable else None
            is_passed_on = self.caller is not None and given is not None and self.caller.stem(given)
            return is_passed_on or stem_of(node.name)
        if isinstance(node, syntax.CallExpr) and isinstance(node.callee, syntax.Member):
            base = node.callee.base
            if isinstance(base, syntax.Index) and call_named(node.callee.member.name).kind is OpKind.GET:
                return self.stem(base.index) or self.stem(base) + base.index.text * base.index.text.isdigit()
            return self.stem(base)
        if isinstance(node, syntax.Member):
            return _as_word(node.member.name)
        if isinstance(node, syntax.Unary) and node.op in _SIGN_WORDS and (stem := self.stem(node.operand)):
            return _SIGN_WORDS[node.op] + (f"_{stem}" if "_" in stem else stem[0].upper() + stem[1:])
        if isinstance(node, syntax.Index | syntax.Cast | syntax.Unary):
            return self.stem(node.base if isinstance(node, syntax.Index) else node.operand)
        return ""

    def name(self, node: syntax.Node) -> str:
        """That of the variable behind `stem`. Empty if the argument is more than a variable."""
        if not isinstance(node, syntax.Name):
            return ""
        variable = self.declaration(node.name, node.start)
        given = self._argument(variable) if variable else None
        return self.caller.name(given) if self.caller and given else node.name

    def aliases(self, node: syntax.Node) -> tuple[Alias, ...]:
        variable = self.declaration(node.name, node.start) if isinstance(node, syntax.Name) else None
        if variable is None or self.caller is None:
            return ()
        outer = self.caller.aliases(given) if (given := self._argument(variable)) else ()
        return (*outer, Alias(self.function.span, variable.name, variable.start))

    def declaration(self, name: str, offset: int) -> syntax.Variable | None:
        """The parameter or local that a name means at some place of the function."""
        found = next((each for each in self.function.parameters if each.name == name), None)
        for variable in visible_at(self.function.body.block, offset):
            found = variable if variable.name == name else found
        return found

    def variable(self, node: syntax.Node) -> syntax.Variable | None:
        """The parameter, local or member of the function's own class that an expression names."""
        if isinstance(node, syntax.Member) and node.base.text == "this":
            return self._member(node.member.name)
        if isinstance(node, syntax.Name) and not node.scope:
            return self.declaration(node.name, node.start) or self._member(node.name)
        return None

    def can_rename(self, assignment: syntax.Assign) -> bool:
        """Whether it is the one that gives a tensor its buffer, and only the chain names that tensor."""
        target = assignment.target
        variable = self.declaration(target.name, target.start) if isinstance(target, syntax.Name) else None
        if variable is None or variable.value or variable in self._renamed or variable in self.function.parameters:
            return False
        own = self.staying or (self.function.body.block,)
        later = words(variable.file, variable.end, self.function.extent.end)
        uses = (at for name, at, _ in later if name == variable.name)
        return variable.type.name in TENSOR_SPACES and all(own[0].start <= at < own[-1].end for at in uses)

    def rename(self, assignment: syntax.Assign) -> None:
        variable = self.declaration(assignment.target.text, assignment.start)
        assert variable is not None
        self._renamed[variable] = assignment.value

    def renamed(self, tensor: syntax.Node) -> tuple[int, ...] | None:
        """The place of a variable that got its buffer in the chain, if a tensor is one."""
        variable = self.declaration(tensor.name, tensor.start) if isinstance(tensor, syntax.Name) else None
        if variable and self.caller and (given := self._argument(variable)):
            return self.caller.renamed(given)
        return (*self.position, variable.start) if variable and variable in self._renamed else None

    def arm_of(self, tensor: syntax.Node) -> bool | None:
        """Whether a tensor got its buffer in the first arm of an `if constexpr` that has just two, or in the second."""
        variable = self.declaration(tensor.name, tensor.start) if isinstance(tensor, syntax.Name) else None
        if variable and self.caller and (given := self._argument(variable)):
            return self.caller.arm_of(given)
        if variable not in self._renamed:
            return None
        value = self._renamed[variable]
        outer = around(self.function.body.block, value.start, value.end)
        branches = [each for each in outer if isinstance(each, syntax.If) and each.start > variable.start]
        is_plain = len(branches) == 1 and sum(isinstance(each, syntax.If) for each in branches[0].walk()) == 1
        return value.end <= branches[0].then.end if is_plain else None

    def _argument(self, variable: syntax.Variable) -> syntax.Node | None:
        node, parameters = self.call.node, self.function.parameters
        if self.caller is None or variable not in parameters or not isinstance(node, syntax.CallExpr):
            return None
        return node.args[at] if (at := parameters.index(variable)) < len(node.args) else None

    def _meaning(self, name: str, offset: int) -> str:
        variable = self.declaration(name, offset)
        if variable is None:
            return name if self.caller is None else self._outer_meaning(name)
        if variable in self._renamed:
            return self.text(self._renamed[variable])
        if self.caller is None and not self._goes(variable):
            return name
        if self.caller is not None and (given := self._argument(variable)) is not None:
            held = self.call.bindings.get(name)
            is_converted = isinstance(held, Value) and bool(held.args) and held.type is not held.args[0].type
            text = self.caller.text(given)
            is_converted |= isinstance(held, Value) and self._may_convert(given, variable)
            return self._converted(text, variable) if is_converted else text
        value = variable.value
        if value is None or variable.dimensions or variable.static or isinstance(value, syntax.Braces):
            raise Refusal(f"`{name}` cannot be named where the vector function is called")
        own_type = value.type.name if isinstance(value, syntax.Cast) else getattr(value, "type", "")
        return self.text(value) if own_type == variable.type.name else self._converted(self.text(value), variable)

    def _may_convert(self, given: syntax.Node, parameter: syntax.Variable) -> bool:
        """The trace does not tell one template type from another. A type that is deduced is the argument's own."""
        assert self.caller is not None and isinstance(self.call.node, syntax.CallExpr)
        kind, callee = parameter.type, self.call.node.callee
        if kind.name in ARITHMETIC or kind.name == "auto" or kind.scope:
            return False
        written = getattr(callee.member if isinstance(callee, syntax.Member) else callee, "template_args", None) or ()
        owners = self.function.owner_args
        if kind.name in [each.name for each in self.function.template if each.name not in owners][len(written) :]:
            return False
        source = self.caller.declaration(given.name, given.start) if isinstance(given, syntax.Name) else None
        source = source or (self.caller._member(given.name) if isinstance(given, syntax.Name) else None)
        own = given.type if isinstance(given, syntax.Cast) else source.type if source else None
        return own is None or own.name != self._meaning(kind.name, parameter.start)

    def _converted(self, text: str, variable: syntax.Variable) -> str:
        kind = variable.type
        if kind.name == "auto" or kind.name in TENSOR_SPACES:
            return text
        if kind.pointer or (kind.scope and kind.name not in ARITHMETIC):
            raise Refusal(f"`{variable.name}` cannot be named where the vector function is called")
        return f"static_cast<{self._meaning(kind.name, variable.start)}>({text})"

    def _goes(self, variable: syntax.Variable) -> bool:
        inner = (each for each in self.staying if not isinstance(each, syntax.Declaration))
        return any(each.start <= variable.start < each.end for each in inner)

    def _outer_meaning(self, name: str) -> str:
        """A member, a global or a type that a helper names. The caller must not hide it."""
        assert self.caller is not None
        if name in _type_names(self.function):
            return self._template_argument(name)
        node, caller = self.call.node, self.caller
        if (given := argument_of_base(name, self.function, caller.function, self.symbols)) is not None:
            return caller.text(given)
        if (qualified := in_full(name, self.function, self._home, self.symbols)) != name:
            return qualified
        check_same_member(name, self.function, self._home, self.symbols)
        if caller.declaration(name, node.start) or name in _type_names(caller.function):
            raise Refusal(f"`{name}` means something else in `{self.function.name}` than in its caller")
        return caller._meaning(name, node.start)

    def _template_argument(self, name: str) -> str:
        assert self.caller is not None and isinstance(self.call.node, syntax.CallExpr)
        callee = self.call.node.callee
        written = getattr(callee.member if isinstance(callee, syntax.Member) else callee, "template_args", None) or ()
        for parameter, given in zip(self.function.template, written, strict=False):
            if parameter.name == name:
                return self.caller.text(given)
        for variable in self.function.parameters:
            given, args = self._argument(variable), variable.type.template_args
            if given and args and args[0].text == name and (found := self.caller._written_element(given)):
                return found
        if isinstance(bound := self.call.bindings.get(name), Type) and bound.is_arithmetic:
            return bound.name
        raise Refusal(f"`{name}` of `{self.function.name}` has no name in its caller")

    def _written_element(self, node: syntax.Node) -> str | None:
        if isinstance(node, syntax.Index):
            return self._written_element(node.base)
        if isinstance(node, syntax.CallExpr) and isinstance(node.callee, syntax.Member):
            args = node.callee.member.template_args
            return self.text(args[-1]) if args else None
        if (variable := self.variable(node)) is None:
            return None
        if self.caller is not None and (given := self._argument(variable)) is not None:
            return self.caller._written_element(given)
        if variable.type.name in TENSOR_SPACES and variable.type.template_args:
            return self.text(variable.type.template_args[0])
        return self._written_element(variable.value) if variable.type.name == "auto" and variable.value else None

    def _member(self, name: str) -> syntax.Variable | None:
        """A base's members are left out, since it may have other names for the template's types."""
        owner = self.symbols.owner(self.function)
        members = self.symbols.members_named(name).get(owner, []) if owner else []
        return next((each.variable for each in members if isinstance(each, Global)), None)


def stem_of(name: str) -> str:
    """`x`, for `xLocal`."""
    return _as_word(_TENSOR_SUFFIX.sub("", name))


def _as_word(name: str) -> str:
    """`negLimit`, for a constant `NEG_LIMIT`."""
    first, *rest = name.strip("_").lower().split("_")
    return first + "".join(each.capitalize() for each in rest) if name.isupper() else name.strip("_")


def _type_names(function: Function) -> set[str]:
    return {each.name for each in function.template} | {each.name for each in function.body.aliases}


def around(statement: syntax.Stmt, start: int, end: int) -> Iterator[syntax.Stmt]:
    """The statements that hold a range, outermost first."""
    yield statement
    inner: tuple[syntax.Stmt | None, ...] = ()
    if isinstance(statement, syntax.Block):
        inner = statement.statements
    elif isinstance(statement, syntax.If):
        inner = (statement.then, statement.otherwise)
    elif isinstance(statement, syntax.LoopStmt):
        inner = (statement.body,)
    for each in inner:
        if each is not None and each.start <= start and end <= each.end:
            yield from around(each, start, end)


def visible_at(body: syntax.Block, offset: int) -> Iterator[syntax.Variable]:
    """The locals that are in scope, outermost first."""
    for outer in around(body, offset, offset):
        for each in outer.statements if isinstance(outer, syntax.Block) else (getattr(outer, "init", None),):
            if isinstance(each, syntax.Declaration):
                yield from (variable for variable in each.variables if _end_of(variable) <= offset)


def _end_of(variable: syntax.Variable) -> int:
    return variable.value.end if variable.value else variable.end
