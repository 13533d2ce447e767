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

from kernlint.analyzer.ascend.scalar_loops import members_in_hot_loops, scalars_by_value
from kernlint.analyzer.ascend.unit import Unit
from kernlint.analyzer.findings import Finding
from kernlint.checks.registry import Group, rule

_LARGE_STRUCT = 12
_MANY_MEMBERS = 8


@rule("scalar-spill-risk", Group.PEDANTIC)
def check(unit: Unit) -> Iterator[Finding]:
    for function in unit.functions:
        if unit.symbols.specifiers(function) & {"__global__", "__simd_vf__", "__simt_vf__"}:
            continue
        for parameter, scalars in scalars_by_value(unit, function):
            if scalars >= _LARGE_STRUCT:
                message = f"`{parameter.name}` copies {scalars} scalars into `{function.name}`"
                yield Finding(parameter.span, message, help="pass it by `const` reference")
        for loop, members in members_in_hot_loops(unit, function):
            if len(members) >= _MANY_MEMBERS:
                message = f"this innermost loop uses {len(members)} scalar members, `{members[0]}` among them"
                yield Finding(loop.header, message, help="copy them to locals before the loop")
