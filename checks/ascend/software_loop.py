"""A loop in a vector function misses the hardware-loop form.

## Why it matters
Only `for (uint16_t i = 0; i < n; ++i)` with a straight body, at most four deep, becomes a hardware loop, whose passes
overlap. In the vendor's own example a `continue` takes a 20-pass loop from about 149 cycles to about 887.

## Example
```cpp
__simd_vf__ inline void Step(__ubuf__ float* x, __ubuf__ float* k, uint16_t n)
{
    Reg::RegTensor<float> v;
    Reg::MaskReg all = Reg::CreateMask<float>();
    for (uint16_t i = 0; i < n; ++i) {
        if (i == 3) continue;
        Reg::LoadAlign(v, x + i * 64);
        Reg::Exp(v, v, all);
        Reg::StoreAlign(x + i * 64, v, all);
    }
}
```
Use instead:
```cpp
__simd_vf__ inline void Step(__ubuf__ float* x, __ubuf__ float* k, uint16_t n)
{
    Reg::RegTensor<float> v;
    Reg::MaskReg all = Reg::CreateMask<float>();
    for (uint16_t i = 0; i < n; ++i) {
        Reg::LoadAlign(v, x + i * 64);
        Reg::Exp(v, v, all);
        Reg::StoreAlign(x + i * 64, v, all);
    }
}  // called once for each side of the gap
```

## Not reported
A nest of loops gives one finding, which lists the others. It stays silent on `if constexpr`, and on conditions on
template arguments or constants, which the compiler folds; on loops of under four passes, such as the remainder of an
unrolled one; and on loops with a `LocalMemBar` in every pass, which cannot overlap anyway.
"""

from collections.abc import Iterator

from kernlint.analyzer.ascend.analyses.vector_loops import Obstacle, obstacles
from kernlint.analyzer.ascend.api import OpKind, Trait
from kernlint.analyzer.ascend.ir.events import Loop
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.findings import Finding
from kernlint.checks.registry import Group, rule


@rule("software-loop", Group.PERF)
def check(unit: TracedUnit) -> Iterator[Finding]:
    for kernel in unit.kernels:
        nests: dict[Loop, list[tuple[Loop, list[Obstacle]]]] = {}
        for loop in kernel.loops:
            is_judged = loop.node.file is unit.file and loop.vector_region and not (_is_short(loop) or _waits(loop))
            if is_judged and (found := list(obstacles(loop))):
                nests.setdefault(_outermost(loop), []).append((loop, found))
        yield from map(_report, nests.values())


def _outermost(loop: Loop) -> Loop:
    """Of the loops around it in its own function and vector scope."""
    nest = [each for each in (loop, *loop.loops) if each.call is loop.call and each.vector_region]
    return nest[-1]


def _is_short(loop: Loop) -> bool:
    return loop.most_trips is not None and loop.most_trips < 4


def _waits(loop: Loop) -> bool:
    """Whether a memory barrier keeps the passes from overlapping in any kind of loop."""
    barriers = (op for op in loop.ops(OpKind.REGISTER) if op.has(Trait.MEMORY_BARRIER))
    return any(op.guards == loop.guards for op in barriers)


def _report(nest: list[tuple[Loop, list[Obstacle]]]) -> Finding:
    (loop, found), *others = nest
    related = [(each.span, f"it {each.reason}") for each in found if each.span != loop.header]
    related += ((other.header, f"this loop {reasons[0].reason}") for other, reasons in others)
    more = f"; nor {'are' if others[1:] else 'is'} {len(others)} more in its nest" if others else ""
    return Finding(
        loop.header,
        f"this loop {found[0].reason}, so it is no hardware loop{more}",
        related,
        help="count a `uint16_t` from 0 in steps of 1, and turn branches into masks or loops of 0 or 1 passes",
        variant=found[0].kind,
    )
