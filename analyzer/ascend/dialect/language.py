"""The parts of C++ that device code lacks."""

import re
from collections.abc import Iterator

from kernlint.analyzer.ascend.dialect.violation import (
    Violation,
    function_around,
    in_device_builds,
    is_known_only_at_run_time,
    is_quoted,
)
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.declarations import Function
from kernlint.analyzer.cpp.types import ARITHMETIC
from kernlint.analyzer.symbolic.scalars import BOOL, DOUBLE, ScalarType
from kernlint.analyzer.targets import ASCEND310P, ASCEND910B

_WITHOUT_THESE_CASTS = (ASCEND910B.architecture, ASCEND310P.architecture)
_EXCEPTIONS = ("exceptions", "return a status, or use `ascendc_assert`")
_HEAP = ("`new` and `delete`", "make the object a local or a member")
_TYPES = ("run-time type information", "tell the types apart with a template parameter")
_KEYWORDS = {
    b"virtual": ("virtual functions", "choose the function with a template parameter"),
    b"throw": _EXCEPTIONS,
    b"catch": _EXCEPTIONS,
    b"new": _HEAP,
    b"delete": _HEAP,
    b"typeid": _TYPES,
    b"dynamic_cast": _TYPES,
}
# Placement `new` takes nothing from a heap.
_USES = {word: re.compile(rb"%b(?<!\w%b)\b(?!\s*\(|;)" % (word, word)) for word in (b"new", b"delete")}
_USES |= {word: re.compile(rb"%b(?<!\w%b)\b" % (word, word)) for word in _KEYWORDS.keys() - _USES}


def unsupported_features(unit: TracedUnit) -> Iterator[Violation]:
    return in_device_builds(unit, (*_keywords(unit), *_recursion(unit), *_entry_points(unit), *_conversions(unit)))


def _keywords(unit: TracedUnit) -> Iterator[Violation]:
    code = unit.file.code
    for word, (what, remedy) in _KEYWORDS.items():
        for match in _USES[word].finditer(code) if word in code else ():
            if not is_quoted(code, match.start()):
                yield Violation(f"{what} in device code", unit.file.span(*match.span()), help=remedy)


def _recursion(unit: TracedUnit) -> Iterator[Violation]:
    symbols = unit.symbols
    for node, function in unit.sightings.recursive_calls.items():
        owner = symbols.owner(function)
        if function.template or (owner and owner.template) or "constexpr" in symbols.specifiers(function):
            continue  # It may unfold at compile time.
        definitions = [each for each in symbols.named(function.name) if getattr(each, "is_definition", True)]
        callee = node.callee if isinstance(node, syntax.CallExpr) else None
        is_plain = type(callee) is syntax.Name and not callee.scope and not callee.template_args
        if is_plain and len(definitions) == 1 and node.file is unit.file and not _may_mean_the_vendors(function):
            yield Violation("recursion in device code", node.span, f"`{function.name}` calls itself", "use a loop")


def _may_mean_the_vendors(function: Function) -> bool:
    """A wrapper often has the name of what it wraps. Unlike a recursion, it has no case in which it stops."""
    nodes = function.body.block.walk()
    return not any(isinstance(each, syntax.If | syntax.Conditional | syntax.LoopStmt) for each in nodes)


def _entry_points(unit: TracedUnit) -> Iterator[Violation]:
    for function in unit.functions:
        if "__global__" not in function.head_words:
            continue
        returned = function.return_type
        if returned is not None and returned.name in ARITHMETIC:
            yield Violation("an entry point that returns a value", function.span, help="store the result in GM")
        if unit.symbols.owner(function) is not None:
            yield Violation("an entry point that is a member", function.span, help="move it out of the class")
        for parameter in function.parameters:
            if parameter.type.reference:
                yield Violation("a reference parameter of an entry point", parameter.span, help="pass it by value")


def _conversions(unit: TracedUnit) -> Iterator[Violation]:
    """The scalar units of the chips before the 950 have no instructions for these."""
    for node, operand, kind in unit.sightings.float_casts:
        if node.file is not unit.file or operand.const is not None or operand.type is None or operand.type is kind:
            continue
        if DOUBLE in (kind, operand.type):
            what, remedy = "`double` arithmetic", "use `float`, and write constants with an `f`"
        elif _is_unsigned(kind) or _is_unsigned(operand.type):
            what, remedy = "a cast between a float and an unsigned type", "go through `int32_t` or `int64_t`"
        else:
            continue
        if not unit.chips or any(chip.architecture not in _WITHOUT_THESE_CASTS for chip in unit.chips):
            return
        function = function_around(unit, node.span)
        if function and "constexpr" not in unit.symbols.specifiers(function) and is_known_only_at_run_time(operand):
            yield Violation(f"{what} on this chip", node.span, f"`{operand.type}` becomes `{kind}`", remedy)


def _is_unsigned(kind: ScalarType | None) -> bool:
    return kind is not None and kind is not BOOL and kind.is_unsigned
