"""What the vendor's compiler rejects inside a vector function."""

from collections.abc import Iterator

from kernlint.analyzer.ascend.api import KNOWN_FUNCTIONS, VENDOR_NAMESPACES, Trait, spellings_with
from kernlint.analyzer.ascend.dialect.violation import Violation
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.declarations import Function
from kernlint.analyzer.cpp.symbols import Symbols
from kernlint.analyzer.cpp.tokens import mentions
from kernlint.analyzer.cpp.types import ARITHMETIC

_VECTOR_CODE = ("__simd_vf__", "__simd_callee__", "__VEC_SCOPE__")
_SCALAR_SIDE_CALLS = spellings_with(Trait.OUTSIDE_VECTOR_FUNCTIONS)


def in_vector_functions(unit: TracedUnit) -> Iterator[Violation]:
    for function in unit.symbols.outline.functions if mentions(unit.source.data, *_VECTOR_CODE) else ():
        if not function.has_error:
            yield from _in_function(function, unit.symbols)


def _in_function(function: Function, symbols: Symbols) -> Iterator[Violation]:
    specifiers = symbols.specifiers(function)
    if "__simd_vf__" in specifiers:
        yield from (Violation(what, function.span) for what in _in_signature(function, symbols))
    if specifiers & {"__simd_vf__", "__simd_callee__"}:
        yield from _in_body(function.body.block)
        for call in (node for node in function.body.block.walk() if isinstance(node, syntax.CallExpr)):
            name = call.callee if isinstance(call.callee, syntax.Name) else None
            is_own = name is not None and VENDOR_NAMESPACES.isdisjoint(scope.name for scope in name.scope)
            declared = symbols.named(name.name) if name and is_own and name.name not in KNOWN_FUNCTIONS else []
            words = [symbols.specifiers(each) for each in declared if isinstance(each, Function)]
            if words and not any(each & {"__simd_callee__", "constexpr"} for each in words):
                yield Violation("a call from a vector function to one that is not `__simd_callee__`", call.span)
    elif "__VEC_SCOPE__" in function.extent.text:
        for node in function.body.block.walk():
            if isinstance(node, syntax.Block) and node.vector_scope:
                yield from _in_body(node)


def _in_signature(function: Function, symbols: Symbols) -> Iterator[str]:
    returned = function.return_type
    if returned is not None and (returned.name != "void" or returned.pointer):
        yield "a vector function that returns a value"
    if any(parameter.type.reference or parameter.dimensions for parameter in function.parameters):
        yield "a reference or array parameter of a vector function"
    if symbols.owner(function) is not None and "static" not in symbols.specifiers(function):
        yield "a vector function that is a non-static member"


def _in_body(body: syntax.Block) -> Iterator[Violation]:
    for node in body.walk():
        if what := _objection(node):
            yield Violation(f"{what} in a vector function", node.span)


def _objection(node: syntax.Node) -> str | None:
    if isinstance(node, syntax.LoopStmt):
        if node.kind in ("while", "do"):
            return f"a `{node.kind}` loop"
        counters = node.init.variables[:1] if isinstance(node.init, syntax.Declaration) else ()
        kind = ARITHMETIC.get(counters[0].type.name) if counters else None
        return "a loop counter that is not `uint16_t`" if kind and kind.name != "uint16_t" else None
    if isinstance(node, syntax.If) and node.kind == "switch":
        return "a `switch`"
    if isinstance(node, syntax.CallExpr):
        callee = node.callee.member if isinstance(node.callee, syntax.Member) else node.callee
        if isinstance(callee, syntax.Name) and callee.name in _SCALAR_SIDE_CALLS:
            return f"a call of `{callee.name}`"
    return None
