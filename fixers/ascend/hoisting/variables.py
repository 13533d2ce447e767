"""Which variables a piece of code reads and may change, going by their names. It may find too many."""

from __future__ import annotations

from collections.abc import Iterator

from kernlint.analyzer.ascend.api import OpKind, Returns, Trait, call_named
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.call_graph import assigns_outside, definitions, reached_from
from kernlint.analyzer.cpp.declarations import Function
from kernlint.analyzer.cpp.symbols import Symbols
from kernlint.analyzer.cpp.tokens import Tokens
from kernlint.fixers.ascend.writing import words


def names_in(node: syntax.Node) -> set[str]:
    """The unqualified ones."""
    return {name for name, _, _ in words(node.file, node.start, node.end)}


def names_read(node: syntax.Node, symbols: Symbols) -> set[str]:
    """Members too, and what the functions that it calls read outside themselves."""
    found = set(Tokens(node.text))
    for function in callees(node, symbols):
        found |= set(Tokens(function.body.block.text)) - _own_names(function)
    return found


def names_changed(node: syntax.Node, symbols: Symbols) -> set[str]:
    found = set(_changed_directly(node, symbols))
    for function in callees(node, symbols):
        found |= set(_changed_directly(function.body.block, symbols)) - _own_names(function)
    return found


def has_side_effects(node: syntax.Node, symbols: Symbols) -> bool:
    is_assigning = any(isinstance(each, syntax.Assign | syntax.Lambda | syntax.Unsupported) for each in node.walk())
    return is_assigning or any(map(assigns_outside, callees(node, symbols)))


def aliased(function: Function) -> set[str]:
    """The names that a reference or pointer in a function may also stand for, and those references."""
    block = function.body.block
    taken = [each.operand for each in block.walk() if isinstance(each, syntax.Unary) and each.op == "&"]
    bound = [each for each in function.body.locals if each.type.reference and not each.type.const and each.value]
    taken += (each.value for each in bound if each.value)
    return {each.name for each in bound}.union(*map(path_of, taken))


def path_of(target: syntax.Node) -> list[str]:
    """`a.b[i].c` gives `c`, `b` and `a`."""
    found = []
    while isinstance(target, syntax.Member | syntax.Index | syntax.Unary | syntax.Cast):
        found += [target.member.name] if isinstance(target, syntax.Member) else []
        target = target.operand if isinstance(target, syntax.Unary | syntax.Cast) else target.base
    return found + ([target.name] if isinstance(target, syntax.Name) and target.name != "this" else [])


def callees(node: syntax.Node, symbols: Symbols) -> list[Function]:
    names = sorted({_callee(each) for each in node.walk() if isinstance(each, syntax.CallExpr)})
    return reached_from(symbols, [function for name in names for function in definitions(symbols, name)])


def _callee(call: syntax.CallExpr) -> str:
    name = call.callee.member if isinstance(call.callee, syntax.Member) else call.callee
    return name.name if isinstance(name, syntax.Name) else ""


def _own_names(function: Function) -> set[str]:
    """Its locals and parameters, unless it also names a member that they hide."""
    own = {each.name for each in (*function.parameters, *function.body.locals)}
    return own - {each.member.name for each in function.body.block.walk() if isinstance(each, syntax.Member)}


def _changed_directly(node: syntax.Node, symbols: Symbols) -> Iterator[str]:
    for each in node.walk():
        if isinstance(each, syntax.Assign):
            # Of `a.b = 1`, a reader of `a` as a whole must know too. `this->` is left out of the path.
            yield from path_of(each.target)
        elif isinstance(each, syntax.Variable) and each.type.reference and not each.type.const and each.value:
            yield from path_of(each.value)
        elif isinstance(each, syntax.Unary) and each.op == "&":
            yield from path_of(each.operand)
        elif isinstance(each, syntax.CallExpr):
            yield from (name for target in _changed_by(each, symbols) for name in path_of(target))
        elif isinstance(each, syntax.Name):
            macros = symbols.macros.get(each.name, ())
            yield from (word for macro in macros if b"=" in macro.body for word in Tokens(macro.body))


def _changed_by(call: syntax.CallExpr, symbols: Symbols) -> Iterator[syntax.Node]:
    name = _callee(call)
    entry, functions = call_named(name), definitions(symbols, name)
    if isinstance(call.callee, syntax.Member):
        sets = entry.kind is OpKind.BIND or (entry.returns is Returns.METADATA and Trait.READS_SIZE not in entry.traits)
        yield from [call.callee.base] * sets
    for function in functions:
        if any(map(assigns_outside, reached_from(symbols, [function]))):
            pairs = zip(function.parameters, call.args, strict=False)
            given = ((each, arg) for each, arg in pairs if each.type.reference and not each.type.const)
            yield from (arg for _, arg in given)
    yield from call.args if name in symbols.macros else ()
