"""Calls from device code into code that exists only on the host."""

import re
from collections.abc import Iterator

from kernlint.analyzer.ascend import api
from kernlint.analyzer.ascend.dialect.violation import Violation, in_device_builds, is_conditional, is_quoted
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.declarations import Function
from kernlint.analyzer.cpp.symbols import Symbols

# Those parts of the library that cannot be `constexpr`. Type traits, `std::min` and the like do build.
_LIBRARY = re.compile(
    rb"std::(?<!\wstd::)(?:vector|deque|list|(?:unordered_|multi)?(?:map|set)|(?:priority_)?queue|stack|string|to_string"
    rb"|function|(?:unique|shared)_ptr|make_(?:unique|shared)|c(?:out|err|in)|[io]?(?:f|string)stream|(?:stable_)?sort"
    rb"|mt19937|thread|mutex)\b"
)
_ALLOCATORS = frozenset({"malloc", "calloc", "realloc", "fopen"})


def host_calls(unit: TracedUnit) -> Iterator[Violation]:
    return in_device_builds(unit, (*_unmarked_functions(unit), *_library_uses(unit)))


def _unmarked_functions(unit: TracedUnit) -> Iterator[Violation]:
    for node, function in unit.sightings.unmarked_calls.items():
        is_call = node.file is unit.file and isinstance(node, syntax.CallExpr)
        if is_call and _is_the_only_meaning(unit, function):
            yield Violation(
                "a call from device code to a host function",
                node.span,
                f"`{function.name}` lacks `__aicore__`",
                f"declare `{function.name}` as `__aicore__`",
                function,
            )


def _is_the_only_meaning(unit: TracedUnit, function: Function) -> bool:
    symbols, name = unit.symbols, function.name
    if name in api.KNOWN_FUNCTIONS and symbols.owner(function) is None:
        return False
    overloads = [each for each in symbols.named(name) if each.namespace == function.namespace]
    is_for_host = all(isinstance(each, Function) and is_host_function(each, symbols) for each in overloads)
    return is_for_host and not is_conditional(unit, function.span)


def is_host_function(function: Function, symbols: Symbols) -> bool:
    """Whether its head has no qualifier of the vendor's, and no macro that may stand for one."""
    file, start, end = function.file, function.extent.start, function.span.start
    if file.code[start:end].split() != file.text[start:end].split() or function.return_type is None:
        return False
    words = symbols.specifiers(function)
    return "constexpr" not in words and not any(word.startswith("__") or word in symbols.macros for word in words)


def _library_uses(unit: TracedUnit) -> Iterator[Violation]:
    what, remedy = "the standard library in device code", "use tensors or arrays of fixed size, or do it on the host"
    for match in _LIBRARY.finditer(unit.file.code):
        if not is_quoted(unit.file.code, match.start()):
            yield Violation(what, unit.file.span(*match.span()), f"`{match[0].decode()}` is for the host", remedy)
    for function in unit.functions:
        called = _ALLOCATORS & function.body.called
        for node in function.body.block.walk() if called else ():
            callee = node.callee if isinstance(node, syntax.CallExpr) else None
            if isinstance(callee, syntax.Name) and callee.name in unit.symbols.undeclared(called):
                yield Violation(what, node.span, f"`{callee.name}` is for the host", remedy)
