"""Loops that run until told to stop, and accesses to memory that other cores share."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from kernlint.analyzer.ascend.api import Trait, spellings_with
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.declarations import Function, Global, Record, TypeAlias
from kernlint.analyzer.cpp.syntax import Expr, Name, Node, TypeName, Variable
from kernlint.analyzer.cpp.tokens import Tokens, mentions

_SPACE = re.compile(rb"__(gm|ssbuf)__|\b(GM_ADDR)\b")
_BARRIERS = spellings_with(Trait.BARRIER)


@dataclass(frozen=True)
class SharedPlace:
    """What an expression points at, or names, in GM or SSBUF."""

    space: str
    volatile: bool
    type: TypeName
    is_pointer: bool


@dataclass(frozen=True)
class Poll:
    """A loop that ends when a shared word changes."""

    loop: syntax.LoopStmt
    read: Expr
    place: SharedPlace

    @property
    def may_be_hoisted(self) -> bool:
        """Whether the compiler may read the word only once.

        `volatile`, or any call or store in the loop, prevents that.
        """
        nodes = list(self.loop.walk())
        stores = any(isinstance(node, syntax.Assign) and not isinstance(node.target, Name) for node in nodes)
        is_opaque = any(isinstance(node, syntax.Unsupported) or _is_bare_name(node) for node in nodes)
        return not (self.place.volatile or self.loop.called or stores or is_opaque)

    @property
    def barrier_on_miss(self) -> syntax.CallExpr | None:
        """A barrier that runs even when the word has not changed."""
        body = self.loop.body
        for statement in body.statements if isinstance(body, syntax.Block) else (body,):
            if any(isinstance(node, syntax.JumpStmt) and node.kind == "continue" for node in statement.walk()):
                break
            call = statement.expr if isinstance(statement, syntax.ExprStmt) else None
            if isinstance(call, syntax.CallExpr) and callee_name(call) in _BARRIERS:
                return call
        return None


def polls(unit: TracedUnit) -> Iterator[Poll]:
    for function in unit.functions:
        for loop in function.body.loops:
            if loop.kind != "range" and (loop.update is None or loop.condition is None):
                yield from SharedPlaces(unit, function).polls_in(loop)


def callee_name(call: syntax.CallExpr) -> str:
    return call.callee.name if isinstance(call.callee, Name) else ""


def _is_bare_name(node: Node) -> bool:
    """Whether a statement is a single name, which can only be a macro."""
    return isinstance(node, syntax.ExprStmt) and isinstance(node.expr, Name)


def _names(node: Node) -> set[str]:
    return {each.name for each in node.walk() if isinstance(each, Name)}


class SharedPlaces:
    """Tells which expressions of a function refer to GM or SSBUF. Like the compiler, it goes by declared types."""

    def __init__(self, unit: TracedUnit, function: Function) -> None:
        self._symbols = unit.symbols
        owner = unit.symbols.owner(function)
        members = [member.variable for member in owner.members] if owner else []
        self._variables = [*members, *function.parameters, *function.body.locals]

    def polls_in(self, loop: syntax.LoopStmt) -> Iterator[Poll]:
        inside = list(loop.body.walk())
        tests = [loop.condition] if loop.condition else []
        tests += (node.condition for node in inside if isinstance(node, syntax.If) and _leaves(node.then))
        tested = {name for test in tests for name in _names(test)}
        updates = [node for node in inside if isinstance(node, syntax.Assign) and _names(node.target) & tested]
        tests += (node.value for node in inside if isinstance(node, Variable) and node.name in tested and node.value)
        tests += (update.value for update in updates)
        if any(update.op for update in updates):
            return  # A counter ends the loop by itself.
        changing = loop.assigned | {node.name for node in inside if isinstance(node, Variable)}
        for node in (node for test in tests for node in test.walk() if isinstance(node, Expr)):
            place = self.of(node)
            if place and not place.is_pointer and not self._record(place.type) and not _names(node) & changing:
                yield Poll(loop, node, place)
                return

    def of(self, node: Expr) -> SharedPlace | None:
        if isinstance(node, Name):
            earlier = (each for each in reversed(self._variables) if each.name == node.name)
            variable = next((each for each in earlier if each.file is not node.file or each.end <= node.start), None)
            return self._declared(variable) if variable else None
        if isinstance(node, syntax.Cast):
            return self._spelled(node.file.code[node.start : node.operand.start], node.type)
        if isinstance(node, syntax.Binary) and node.op in ("+", "-"):
            place = self.of(node.left)
            return place if place and place.is_pointer else None
        if isinstance(node, syntax.Unary) and node.op in ("*", "&"):
            place = self.of(node.operand)
            return place and replace(place, is_pointer=node.op == "&")
        if isinstance(node, syntax.Index):
            place = self.of(node.base)
            return place and replace(place, is_pointer=False)
        return self._member(node) if isinstance(node, syntax.Member) else None

    def _declared(self, variable: Variable) -> SharedPlace | None:
        if variable.type.name == "auto":
            place = self.of(variable.value) if variable.value and variable.value.start > variable.start else None
            return place if place and (place.is_pointer or variable.type.reference) else None
        return self._spelled(variable.head, variable.type)

    def _spelled(self, text: bytes, kind: TypeName) -> SharedPlace | None:
        pointer = bool(kind.pointer) or kind.name == "GM_ADDR"
        for alias in self._symbols.named(kind.name):
            if isinstance(alias, TypeAlias):
                text, pointer = (
                    text + b" " + alias.file.code[alias.span.start : alias.span.end],
                    pointer or bool(alias.type.pointer),
                )
        space = _SPACE.search(text)
        if space is None or not (pointer or kind.reference):
            return None
        return SharedPlace((space.group(1) or b"gm").decode(), self._is_volatile(text), kind, pointer)

    def _member(self, node: syntax.Member) -> SharedPlace | None:
        place = self.of(node.base)
        record = self._record(place.type) if place else None
        members: list[Global] = [each for each in record.members if each.name == node.member.name] if record else []
        if place is None or not members:
            return None
        variable = members[0].variable
        if variable.type.pointer:
            return self._spelled(variable.head, variable.type)
        aliases = (each.span.text for each in self._symbols.named(variable.type.name) if isinstance(each, TypeAlias))
        volatile = place.volatile or self._is_volatile(variable.head) or any(map(self._is_volatile, aliases))
        return SharedPlace(place.space, volatile, variable.type, bool(variable.dimensions))

    def _is_volatile(self, text: bytes | str) -> bool:
        words = Tokens(text).distinct
        bodies = (macro.body for word in words for macro in self._symbols.macros.get(word, ()))
        return "volatile" in words or any(mentions(body, "volatile") for body in bodies)

    def _record(self, kind: TypeName) -> Record | None:
        return next((each for each in self._symbols.named(kind.name) if isinstance(each, Record)), None)


def _leaves(statement: syntax.Stmt) -> bool:
    return any(isinstance(node, syntax.JumpStmt) for node in statement.walk())
