"""A compute call is given an element type, or is used in a form, that the chip lacks.

## Why it matters
Each chip has its own set of calls and types. The 910B has no `Scatter`, no arithmetic on `bfloat16_t` or on 8- and
64-bit integers, and compares `int32_t` only for equality. Some such calls do not compile. Others are checked only in a
debug build, and on the device do nothing or something else.

## Example
```cpp
__aicore__ inline void Root(LocalTensor<int32_t> values)
{
    Sqrt(values, values, 256);
}
```
Use instead:
```cpp
__aicore__ inline void Root(LocalTensor<int32_t> values)
{
    LocalTensor<float> reals = values.ReinterpretCast<float>();
    Cast(reals, values, RoundMode::CAST_NONE, 256);
    Sqrt(reals, reals, 256);
    Cast(values, reals, RoundMode::CAST_FLOOR, 256);
}
```

## Not reported
Types that are template parameters. What only one chip lacks is reported if the file is
[built for that chip](../configuration.md#targets) and no undecided `#if` or `if constexpr` surrounds the call.
`kernlint sim` checks every call that runs.
"""

from collections.abc import Iterator

from kernlint.analyzer.ascend.analyses.compute_calls import breaches, element_types, enumerator
from kernlint.analyzer.ascend.api import Limit, OpKind, Role, Trait
from kernlint.analyzer.ascend.ir.events import Op
from kernlint.analyzer.ascend.ir.objects import Ref
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.findings import Finding
from kernlint.analyzer.symbolic.values import Value
from kernlint.analyzer.targets import Target
from kernlint.checks.registry import Group, rule

_INEQUALITIES = frozenset({"LT", "GT", "LE", "GE", "NE"})


@rule("unsupported-call", Group.CORRECTNESS)
def check(unit: TracedUnit) -> Iterator[Finding]:
    for op, message, chips in breaches(unit, _objection):
        accepted = op.api.types.get(chips[-1].architecture)
        if accepted and op.api.accepts(chips[-1], _source_type(op)) is False:
            advice = f"convert the operands to a type that it takes: {', '.join(sorted(accepted))}"
        else:
            advice = "build the result from calls that the chip has"
        yield Finding(op.span, message, help=advice)


def _source_type(op: Op) -> str:
    types, roles = element_types(op), op.api.operands
    if op.kind is OpKind.REGISTER:
        return types[0] if len(set(types)) == 1 else "?"
    first = op.api.destinations if Role.SOURCE in roles and Role.MASK not in roles else 0
    return types[first] if first < len(types) else "?"


def _objection(op: Op, chip: Target) -> str | None:
    call = op.api
    accepted = call.types.get(chip.architecture)
    if accepted is not None and not accepted:
        # The register API as a whole is the 950's, so a file that uses it is built for that chip.
        return f"there is no `{op.spelling}`" if op.kind is OpKind.COMPUTE else None
    element = _source_type(op)
    if call.accepts(chip, element) is False:
        return f"`{op.spelling}` does not take `{element}`"
    types = element_types(op) if call.conversions and not op.has(Trait.CONVERTS) else []
    if len(types) > 1 and call.round_modes(chip, types[1], types[0]) == frozenset():
        return f"`{op.spelling}` cannot make `{types[0]}` from `{types[1]}`"
    if element == "int32_t" and call.demands(chip, Limit.INTEGERS_ONLY_EQUAL) and enumerator(op, 3) in _INEQUALITIES:
        return f"`{op.spelling}` compares `int32_t` only for equality"
    if call.demands(chip, Limit.NO_COUNT_FORM) and len(op.args) == 3 and isinstance(op.args[2], Value):
        return f"`{op.spelling}` has no form that takes a count"
    scalars = (arg for role, arg in zip(call.operands, op.args, strict=False) if role is Role.SCALAR)
    if call.demands(chip, Limit.SCALAR_LAST) and any(isinstance(arg, Ref) for arg in scalars):
        return f"`{op.spelling}` takes its scalar last, and not from a tensor"
    return None
