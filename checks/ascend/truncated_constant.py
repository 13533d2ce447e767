"""A constant does not fit the type that it is stored or multiplied in.

## Why it matters
C++ keeps the low bits without an error, so `96 * 1024` in a `uint8_t` is 0. A size, a limit or a count then silently
becomes another number.

## Example
```cpp
constexpr uint16_t BUDGET = 96 * 1024;

__aicore__ inline bool Fits(uint32_t bytes) { return bytes <= BUDGET; }
```
Use instead:
```cpp
constexpr uint32_t BUDGET = 96 * 1024;

__aicore__ inline bool Fits(uint32_t bytes) { return bytes <= BUDGET; }
```

## Not reported
Written casts; negative numbers in unsigned types and `~` masks; a bit pattern that only sets the sign bit; and headers
that hold no kernel code.
"""

from collections.abc import Iterator

from kernlint.analyzer.ascend.tracing.calls import Tracer
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.declarations import Global
from kernlint.analyzer.findings import Finding
from kernlint.analyzer.symbolic.opcodes import Opcode
from kernlint.analyzer.symbolic.values import Value
from kernlint.checks.registry import Group, rule

_SMALL = 127


@rule("truncated-constant", Group.CORRECTNESS)
def check(unit: TracedUnit) -> Iterator[Finding]:
    in_functions = ((node, value) for node, value in unit.sightings.cut_constants.items() if _is_plain_store(node))
    for node, value in (*in_functions, *_outside_functions(unit)):
        if node.file is not unit.file or value.op is not Opcode.VAR or value.integer is None:
            continue
        if (meant := _meant(value)) is not None and meant != value.integer:
            is_in_product = value.args[0].const != meant
            kind = value.args[0].bare.type if is_in_product else value.type
            yield Finding(
                node.span,
                f"{meant:,} does not fit `{kind}`, so `{value.name}` is {value.integer:,}",
                help="make the first factor 64 bits wide" if is_in_product else "use a wider type",
            )


def _is_plain_store(node: syntax.Node) -> bool:
    """An argument may be cut on a path that never uses it, and a sum may be meant to wrap."""
    if isinstance(node, syntax.Variable):
        return node.value is not None and node.file.code[node.value.end :].lstrip()[:1] in (b";", b",")
    return isinstance(node, syntax.Assign) and not node.op


def _outside_functions(unit: TracedUnit) -> Iterator[tuple[syntax.Node, Value]]:
    """No trace reaches a constant that only other files use."""
    tracer = Tracer(unit.symbols)
    tracer.begin(syntax.Node(unit.file, 0, 0), len(unit.file.code))
    for declared in (each for found in unit.symbols.outline.by_name.values() for each in found):
        given = declared.variable.value if isinstance(declared, Global) and declared.ordinal is None else None
        if not isinstance(declared, Global) or given is None or declared.template:
            continue
        is_small = isinstance(given, syntax.Number) and given.value <= _SMALL
        if not is_small and not any(isinstance(each, syntax.CallExpr | syntax.Braces) for each in given.walk()):
            value = tracer.initial_value(declared)
            yield from [(declared.variable, value)] if isinstance(value, Value) else ()
    tracer.release()


def _meant(variable: Value) -> int | None:
    """The number that is written, unless its low bits may be all that is wanted."""
    given = variable.args[0]
    number = _product(given)
    if number is None or number < 0 or variable.bits is None or any(part.op is Opcode.INVERT for part in given.walk()):
        return None
    is_pattern = number < 1 << variable.bits and given.op is not Opcode.MUL
    return None if is_pattern else number


def _product(value: Value) -> int | None:
    """In unbounded integers."""
    if value.op is not Opcode.MUL:
        return value.integer
    left, right = map(_product, value.args)
    return None if left is None or right is None else left * right
