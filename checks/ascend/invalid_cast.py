"""A `Cast` asks for a pair of types, or a rounding mode, that the chip has no instruction for.

## Why it matters
The vendor's library checks the pair and the mode only in a debug build. A release build emits no instruction, so the
destination keeps what it held. `CAST_NONE` is valid from `float` to `half`, but not to `bfloat16_t` or to an integer,
which catches a kernel that gains a type. `float` reaches 8-bit integers only through `half`.

## Example
```cpp
__aicore__ inline void Narrow(LocalTensor<bfloat16_t> out, LocalTensor<float> in)
{
    Cast(out, in, RoundMode::CAST_NONE, 256);
}
```
Use instead:
```cpp
__aicore__ inline void Narrow(LocalTensor<bfloat16_t> out, LocalTensor<float> in)
{
    Cast(out, in, RoundMode::CAST_RINT, 256);
}
```

## Not reported
Types and modes that are template parameters, and a cast of a tensor onto itself, which has nothing to do. What only one
chip lacks is reported if the file is [built for that chip](../configuration.md#targets) and no undecided `#if` or
`if constexpr` surrounds the call. `kernlint sim` checks every call that runs.

## Fix
Replaces the mode with `CAST_NONE` where the pair has no other, and `CAST_NONE` with `CAST_RINT` where the destination
is a narrower float. How to round to an integer is your choice, so that is not fixed.
"""

from collections.abc import Iterator

from kernlint.analyzer.ascend.analyses.compute_calls import Breach, breaches, element_types, enumerator
from kernlint.analyzer.ascend.api import ROUND_MODES, Trait
from kernlint.analyzer.ascend.ir.events import Op
from kernlint.analyzer.ascend.ir.objects import Ref
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.findings import Finding
from kernlint.analyzer.targets import Target
from kernlint.checks.registry import Group, rule


@rule("invalid-cast", Group.CORRECTNESS)
def check(unit: TracedUnit) -> Iterator[Finding[Breach]]:
    for breach in breaches(unit, _objection):
        to, source = element_types(breach.op)
        modes = breach.op.api.round_modes(breach.chips[-1], source, to)
        if to == source:
            advice = "copy the tensor, or use it as it is"
        elif modes:
            advice = f"use {' or '.join(f'`{mode}`' for mode in ROUND_MODES if mode in modes)}"
        else:
            advice = "convert in two steps, through `half` or `float`"
        yield Finding(breach.op.span, breach.message, help=advice, subject=breach)


def _objection(op: Op, chip: Target) -> str | None:
    if not op.has(Trait.CONVERTS) or len(types := element_types(op)) != 2:
        return None
    to, source = types
    modes, mode = op.api.round_modes(chip, source, to), enumerator(op, 2)
    if modes is None or (to == source and _may_be_in_place(op)):
        return None
    if not modes:
        return f"there is no `{op.spelling}` from `{source}` to `{to}`"
    if mode in ROUND_MODES and mode not in modes:
        return f"`{op.spelling}` from `{source}` to `{to}` has no `{mode}`, and does nothing"
    return None


def _may_be_in_place(op: Op) -> bool:
    first, second = op.args[:2]
    if not isinstance(first, Ref) or not isinstance(second, Ref):
        return first is second
    owners = first.memory.owner, second.memory.owner
    return None in owners or owners[0] is owners[1]
