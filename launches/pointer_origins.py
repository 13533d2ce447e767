"""Follows the addresses that host code passes to a kernel back to the calls that allocate them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from typing import NamedTuple

from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.call_graph import assigns_outside, definitions, names_called, reached_from
from kernlint.analyzer.cpp.declarations import Function, Record
from kernlint.analyzer.cpp.symbols import Symbols
from kernlint.analyzer.cpp.types import ARITHMETIC

_ALLOCATORS = frozenset(
    {"aclrtMalloc", "aclrtMallocAlign32", "aclrtMallocCached", "rtMalloc", "GmAlloc"}
    | {f"{kind}{suffix}" for kind in ("empty", "zeros", "ones") for suffix in ("", "_like")}
)
_ASSIGNING = frozenset({"swap", "exchange", "tie", "advance"})


class Special(Enum):
    CALLER = auto()
    """A buffer that existed before the function was called."""
    NULL = auto()
    MOVED = auto()
    """Goes with the others, if an offset may have been added."""


Origins = frozenset[object]
"""Each is a `Special`, or the syntax of a call that allocates. Empty if nothing is known."""
_NOTHING: Origins = frozenset()
_DEEPEST_HELPER = 4


class CallSite(NamedTuple):
    symbols: Symbols
    caller: Function
    arguments: Sequence[syntax.Expr]


def may_be_same(one: Origins, other: Origins) -> bool:
    if frozenset({Special.NULL}) in (one, other):
        return False
    one, other = (each - {Special.NULL, Special.MOVED} for each in (one, other))
    return not one or not other or not one.isdisjoint(other)


def may_be_moved(origins: Origins) -> bool:
    return Special.MOVED in origins or not origins


def origins_at(site: CallSite, given: Sequence[Origins] | None) -> list[Origins]:
    """For each argument. `given` is for the parameters of the caller, if it is known who calls that."""
    function = _Variables(site, given)
    return [function.origins(each) for each in site.arguments]


class _Variables:
    """A variable may hold whatever any statement gives it, in any order."""

    def __init__(self, site: CallSite, given: Sequence[Origins] | None, depth: int = 0) -> None:
        self._symbols, self._depth, function = site.symbols, depth, site.caller
        self._nodes = list(function.body.block.walk())
        outside = [_NOTHING if function.name == "main" else frozenset({Special.CALLER})] * len(function.parameters)
        self._parameters = dict(zip((each.name for each in function.parameters), given or outside, strict=False))
        declared = [*function.parameters, *(each for each in self._nodes if isinstance(each, syntax.Variable))]
        in_lambdas = {each.name for node in self._nodes if isinstance(node, syntax.Lambda) for each in node.parameters}
        self._own = {each.name for each in declared if not each.static and may_hold_an_address(each.type)} - in_lambdas
        self._own -= _escaped(self._nodes)
        """Others may be set anywhere."""
        self._following: set[str] = set()

    def origins(self, node: syntax.Expr) -> Origins:
        if isinstance(node, syntax.Number):
            return frozenset({Special.NULL})
        if isinstance(node, syntax.Unary) and node.op == "&" and isinstance(node.operand, syntax.Index):
            return self.origins(node.operand.base) | {Special.MOVED}
        if isinstance(node, syntax.Cast | syntax.Unary):
            return self.origins(node.operand)
        if isinstance(node, syntax.Conditional):
            return _either([self.origins(node.then), self.origins(node.otherwise)])
        if isinstance(node, syntax.Binary):
            return self.origins(node.left) | self._allocations([node.right]) | {Special.MOVED}
        if isinstance(node, syntax.Braces):
            return self._made_by(node, node.type.name if node.type else "", node.items)
        if isinstance(node, syntax.CallExpr):
            return self._returned_by(node)
        return self._of_variable(node) if isinstance(node, syntax.Name | syntax.Member | syntax.Index) else _NOTHING

    def _returned_by(self, call: syntax.CallExpr) -> Origins:
        name = _callee_name(call)
        if name in _ALLOCATORS:
            return frozenset({call})
        owner = self.origins(call.callee.base) if isinstance(call.callee, syntax.Member) else _NOTHING
        functions = definitions(self._symbols, name) if self._depth < _DEEPEST_HELPER else []
        given = [self.origins(each) for each in call.args]
        found = []
        for function in functions:
            callee = _Variables(CallSite(self._symbols, function, ()), given, self._depth + 1)
            returned = (each.value for each in callee._nodes if isinstance(each, syntax.JumpStmt) and each.value)
            # What a helper allocates is new at each of its calls.
            own = set(callee._nodes)
            found += [frozenset(call if each in own else each for each in callee.origins(value)) for value in returned]
        if (result := _either(found)) - {Special.MOVED}:
            return result
        if owner and not call.args:
            assert isinstance(call.callee, syntax.Member)
            return _either([owner, *self._put_in_members(call.callee.base)]) | result  # An accessor of its buffer.
        if any(isinstance(each, Record) for each in self._symbols.named(name)):
            return self._made_by(call, name, call.args)
        passed = owner | self._allocations(call.args)
        return passed | {Special.MOVED} if passed and not functions else frozenset({Special.MOVED} if passed else ())

    def _put_in_members(self, owner: syntax.Expr) -> Iterator[Origins]:
        for node in (each for each in self._nodes if isinstance(each, syntax.Assign)):
            if isinstance(node.target, syntax.Member) and _may_be(node.target.base, _path(owner)):
                yield self.origins(node.value) | ({Special.MOVED} if node.op else set())

    def _made_by(self, place: syntax.Node, name: str, args: Sequence[syntax.Expr]) -> Origins:
        """What a constructor keeps, or what a function puts in an argument that it may assign."""
        functions = definitions(self._symbols, name)
        fitting = [each for each in functions if len(each.parameters) == len(args)] or functions
        allocates = name in _ALLOCATORS or (bool(fitting) and all(map(self._allocates, fitting)))
        given = _NOTHING if name in _ALLOCATORS else self._allocations(args)
        return given | {place} if allocates else given | {Special.MOVED} if given else _NOTHING

    def _allocates(self, function: Function) -> bool:
        reached = reached_from(self._symbols, [function])
        remembers = any(each.static and not each.type.const for callee in reached for each in callee.body.locals)
        return not remembers and not _ALLOCATORS.isdisjoint(names_called(reached))

    def _allocations(self, nodes: Sequence[syntax.Expr]) -> Origins:
        found = (self.origins(node) - {Special.NULL} for node in nodes)
        return frozenset().union(*(each for each in found if each - {Special.MOVED}))

    def _of_variable(self, node: syntax.Name | syntax.Member | syntax.Index) -> Origins:
        path = _path(node)
        if re.split(r"[.[]", path)[0] not in self._own:
            return _NOTHING
        if path in self._following:
            return frozenset({Special.NULL})
        self._following.add(path)
        found = list(self._given_to(path))
        if not isinstance(node, syntax.Name):
            is_set_whole = next(self._given_to(_path(node.base)), None) is not None
            found += [self.origins(node.base)] if is_set_whole or not found else []
        self._following.remove(path)
        return _either(found)

    def _given_to(self, path: str) -> Iterator[Origins]:
        if path in self._parameters:
            yield self._parameters[path]
        for node in self._nodes:
            if isinstance(node, syntax.Variable) and node.value is not None:
                if node.name == path:
                    is_made = isinstance(node.value, syntax.Braces) and not node.type.pointer
                    items = node.value.items if isinstance(node.value, syntax.Braces) else [node.value]
                    made = self._made_by(node, node.type.name, items) if is_made else _NOTHING
                    yield made or _either([self.origins(each) for each in items] or [frozenset({Special.NULL})])
                elif node.type.reference and not node.type.const and _may_be(node.value, path):
                    yield _NOTHING
            elif isinstance(node, syntax.Assign) and _may_be(node.target, path):
                yield self.origins(node.value) if not node.op else frozenset({Special.MOVED})
            elif isinstance(node, syntax.CallExpr):
                is_method = isinstance(node.callee, syntax.Member) and _may_be(node.callee.base, path)
                if is_method and any(map(assigns_outside, definitions(self._symbols, _callee_name(node)))):
                    yield self._made_by(node, _callee_name(node), node.args)
                for at in (at for at in range(len(node.args)) if self._may_assign(node, at, path)):
                    yield self._put_in(node, at)

    def _put_in(self, call: syntax.CallExpr, position: int) -> Origins:
        """What a function leaves in an argument: what it allocates there, and what it assigns itself."""
        name, given = _callee_name(call), [self.origins(each) for each in call.args]
        found = [self._made_by(call.args[position], name, [*call.args[:position], *call.args[position + 1 :]])]
        for function in definitions(self._symbols, name) if self._depth < _DEEPEST_HELPER else ():
            callee = _Variables(CallSite(self._symbols, function, ()), given, self._depth + 1)
            own, parameters = set(callee._nodes), function.parameters[position : position + 1]
            for node in (each for each in callee._nodes if isinstance(each, syntax.Assign)):
                if any(
                    getattr(each, "name", "") == parameter.name
                    for each in node.target.walk()
                    for parameter in parameters
                ):
                    found.append(
                        frozenset(call.args[position] if each in own else each for each in callee.origins(node.value))
                    )
        return _either(found)

    def _may_assign(self, call: syntax.CallExpr, position: int, path: str) -> bool:
        argument, name = call.args[position], _callee_name(call)
        while isinstance(argument, syntax.Cast):
            argument = argument.operand
        if isinstance(argument, syntax.Unary) and argument.op == "&":
            return _may_be(argument.operand, path)
        functions = [each for each in self._symbols.named(name) if isinstance(each, Function)]
        kinds = (each.parameters[position].type for each in functions if position < len(each.parameters))
        is_lambda = any(isinstance(each, syntax.Variable) and each.name == name for each in self._nodes)
        by_reference = is_lambda or name in _ASSIGNING or any(each.reference and not each.const for each in kinds)
        return by_reference and _may_be(argument, path)


def may_hold_an_address(kind: syntax.TypeName) -> bool:
    return bool(kind.pointer) or kind.name not in ARITHMETIC


def _escaped(nodes: Sequence[syntax.Node]) -> set[str]:
    """The variables whose address is kept, and not just passed to a call."""
    passed = {part for node in nodes if isinstance(node, syntax.CallExpr) for arg in node.args for part in arg.walk()}
    taken = (each for each in nodes if isinstance(each, syntax.Unary) and each.op == "&" and each not in passed)
    return {_path(each.operand).partition(".")[0] for each in taken}


def _callee_name(call: syntax.CallExpr) -> str:
    callee = call.callee.member if isinstance(call.callee, syntax.Member) else call.callee
    return callee.name if isinstance(callee, syntax.Name) else ""


def _may_be(node: syntax.Expr, path: str) -> bool:
    """An element that a variable picks may be any."""
    own = _path(node)
    return own == path or ("[]" in own + path and re.sub(r"\[\d+\]", "[]", own) == re.sub(r"\[\d+\]", "[]", path))


def _either(choices: Sequence[Origins]) -> Origins:
    return frozenset().union(*choices) if all(choices) else frozenset()


def _path(node: syntax.Expr) -> str:
    if isinstance(node, syntax.Index):
        return f"{_path(node.base)}[{node.index.value if isinstance(node.index, syntax.Number) else ''}]"
    return f"{_path(node.base)}.{node.member.name}" if isinstance(node, syntax.Member) else node.text
