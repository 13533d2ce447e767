"""A large struct is passed by value, or a hot loop works from many members.

## Why it matters
The scalar unit has few registers. Copies of structs, and members that must be reloaded after every store, show up as
scalar loads and stores. The compiler often copes, so the rule is off unless a profile shows a high share of them.

## Example
```cpp
struct Shape { int64_t n, c, d, h, w, kd, kh, kw, sd, sh, sw, pad; };

__aicore__ inline int64_t Plane(Shape shape)
{
    return shape.h * shape.w;
}
```
Use instead:
```cpp
struct Shape { int64_t n, c, d, h, w, kd, kh, kw, sd, sh, sw, pad; };

__aicore__ inline int64_t Plane(const Shape& shape)
{
    return shape.h * shape.w;
}
```

## Not reported
Entry points and vector functions, which must take values; structs of under 12 scalars; and innermost loops that use
fewer than 8 scalar members.
"""

from collections.abc import Iterator

from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.declarations import Function, Record
from kernlint.analyzer.cpp.syntax import Variable
from kernlint.analyzer.cpp.types import ARITHMETIC
from kernlint.analyzer.findings import Finding
from kernlint.checks.registry import Group, rule

_LARGE_STRUCT = 12
_MANY_MEMBERS = 8


@rule("scalar-spill-risk", Group.PEDANTIC)
def check(unit: TracedUnit) -> Iterator[Finding]:
    for function in unit.functions:
        if unit.symbols.specifiers(function) & {"__global__", "__simd_vf__", "__simt_vf__"}:
            continue
        for parameter, scalars in _scalars_by_value(unit, function):
            if scalars >= _LARGE_STRUCT:
                message = f"`{parameter.name}` copies {scalars} scalars into `{function.name}`"
                yield Finding(parameter.span, message, help="pass it by `const` reference")
        for loop, members in _members_in_hot_loops(unit, function):
            if len(members) >= _MANY_MEMBERS:
                message = f"this innermost loop uses {len(members)} scalar members, `{members[0]}` among them"
                yield Finding(loop.header, message, help="copy them to locals before the loop")


def _scalars_by_value(unit: TracedUnit, function: Function) -> Iterator[tuple[Variable, int]]:
    """Struct parameters that are copied, with the number of scalars in each."""
    for parameter in function.parameters:
        if not parameter.type.reference:
            yield parameter, _scalars_in(unit, parameter.type)


def _scalars_in(unit: TracedUnit, kind: syntax.TypeName, depth: int = 0) -> int:
    if kind.pointer or kind.name in ARITHMETIC:
        return 1
    records = [item for item in unit.symbols.named(kind.name) if isinstance(item, Record)]
    members = records[0].members if len(records) == 1 and depth < 4 else []
    return sum(_scalars_in(unit, member.variable.type, depth + 1) for member in members if not member.variable.static)


def _members_in_hot_loops(unit: TracedUnit, function: Function) -> Iterator[tuple[syntax.LoopStmt, list[str]]]:
    """Innermost loops of a method, with the scalar members that each reads."""
    owner = unit.symbols.owner(function)
    variables = [member.variable for member in owner.members] if owner else []
    scalars = {each.name for each in variables if each.type.name in ARITHMETIC and not each.static}
    scalars -= {each.name for each in (*function.parameters, *function.body.locals)}
    for loop in function.body.loops if scalars else ():
        nodes = list(loop.body.walk())
        if not any(isinstance(node, syntax.LoopStmt) for node in nodes):
            yield loop, sorted(scalars & {node.name for node in nodes if isinstance(node, syntax.Name)})
