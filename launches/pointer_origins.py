"""Follows the addresses that host code passes to a kernel back to the calls that allocate them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from enum import Enum, auto
from typing import NamedTuple

from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.call_graph import definitions, names_called, reached_from
from kernlint.analyzer.cpp.declarations import Function
from kernlint.analyzer.cpp.symbols import Symbols

_ALLOCATORS = frozenset(
    {"aclrtMalloc", "aclrtMallocAlign32", "aclrtMallocCached", "rtMalloc", "GmAlloc"}
    | {f"{kind}{suffix}" for kind in ("empty", "zeros", "ones") for suffix in ("", "_like")}
)


class Special(Enum):
    CALLER = auto()
    """A buffer that existed before the function was called."""
    NULL = auto()
    MOVED = auto()
    """Goes with the others, if an offset may have been added."""


Origins = frozenset[object]
"""Each is a `Special`, or the syntax of a call that allocates. Empty if nothing is known."""


class CallSite(NamedTuple):
    symbols: Symbols
    caller: Function
    arguments: Sequence[syntax.Expr]


def may_be_same(one: Origins, other: Origins) -> bool:
    if frozenset({Special.NULL}) in (one, other):
        return False
    one, other = (each - {Special.NULL, Special.MOVED} for each in (one, other))
    return not one or not other or not one.isdisjoint(other)


def origins_at(site: CallSite, given: Sequence[Origins] | None) -> list[Origins]:
    """For each argument. `given` is for the parameters of the caller, if it is known who calls that."""
    function = _Variables(site, given)
    return [function.origins(each) for each in site.arguments]


class _Variables:
    """A variable may hold whatever any statement gives it, in any order."""

    def __init__(self, site: CallSite, given: Sequence[Origins] | None) -> None:
        self._symbols, self._function = site.symbols, site.caller
        self._nodes = list(site.caller.body.block.walk())
        outside = [frozenset({Special.CALLER})] * len(site.caller.parameters)
        self._parameters = dict(zip((each.name for each in site.caller.parameters), given or outside, strict=False))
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
            return self._of_call(node, node.type.name if node.type else "", node.items)
        if isinstance(node, syntax.CallExpr):
            if isinstance(node.callee, syntax.Member):
                called = self._of_call(node, node.callee.member.name, node.args)
                return called if node in called else called | self.origins(node.callee.base)
            return self._of_call(node, getattr(node.callee, "name", ""), node.args)
        return self._of_variable(node) if isinstance(node, syntax.Name | syntax.Member | syntax.Index) else frozenset()

    def _of_call(self, call: syntax.Node, name: str, args: Sequence[syntax.Expr]) -> Origins:
        """A helper may also hand back one of the buffers that it is given."""
        if name in _ALLOCATORS:
            return frozenset({call})
        reached = reached_from(self._symbols, definitions(self._symbols, name))
        remembers = any(each.static and each.type.pointer for function in reached for each in function.body.locals)
        allocates = not remembers and not _ALLOCATORS.isdisjoint(names_called(reached))
        given = self._allocations(args)
        if allocates:
            return given | {call}
        return given | {Special.MOVED} if given and (reached or not name.islower()) else given

    def _allocations(self, nodes: Sequence[syntax.Expr]) -> Origins:
        found = (self.origins(node) - {Special.NULL} for node in nodes)
        return frozenset().union(*(each for each in found if each - {Special.MOVED}))

    def _of_variable(self, node: syntax.Name | syntax.Member | syntax.Index) -> Origins:
        path = _path(node)
        if path in self._following:
            return frozenset({Special.NULL})
        self._following.add(path)
        found = list(self._given_to(path))
        if not isinstance(node, syntax.Name):
            whole = self.origins(node.base)
            found += [whole] if whole or not found else []
        self._following.remove(path)
        is_unset = found and all(each == {Special.NULL} for each in found) and self._is_passed(path, node)
        return frozenset() if is_unset else _either(found)

    def _given_to(self, path: str) -> Iterator[Origins]:
        if path in self._parameters:
            yield self._parameters[path]
        for node in self._nodes:
            if isinstance(node, syntax.Variable) and node.name == path and node.value is not None:
                is_made = isinstance(node.value, syntax.Braces) and not node.type.pointer
                items = node.value.items if isinstance(node.value, syntax.Braces) else [node.value]
                made = self._of_call(node, node.type.name, items) if is_made else frozenset()
                yield made or _either([self.origins(each) for each in items])
            elif isinstance(node, syntax.Assign) and _path(node.target) == path:
                yield self.origins(node.value) if not node.op else frozenset({Special.MOVED})
            elif isinstance(node, syntax.CallExpr) and any(_address_of(each) == path for each in node.args):
                others = [each for each in node.args if _address_of(each) is None]
                name = node.callee.member if isinstance(node.callee, syntax.Member) else node.callee
                yield self._of_call(node, getattr(name, "name", ""), others)

    def _is_passed(self, path: str, use: syntax.Node) -> bool:
        """A function may set it through a reference."""
        calls = (each for each in self._nodes if isinstance(each, syntax.CallExpr) and each.end < use.start)
        return any(_path(arg) == path for call in calls for arg in call.args)


def _either(choices: Sequence[Origins]) -> Origins:
    return frozenset().union(*choices) if all(choices) else frozenset()


def _path(node: syntax.Expr) -> str:
    """Elements that a variable picks are all one."""
    if isinstance(node, syntax.Index):
        return f"{_path(node.base)}[{node.index.value if isinstance(node.index, syntax.Number) else ''}]"
    return f"{_path(node.base)}.{node.member.name}" if isinstance(node, syntax.Member) else node.text


def _address_of(node: syntax.Expr) -> str | None:
    while isinstance(node, syntax.Cast):
        node = node.operand
    return _path(node.operand) if isinstance(node, syntax.Unary) and node.op == "&" else None
