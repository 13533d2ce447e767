"""A scalar loop works through evenly spaced elements, which a few vector calls or a copy would do at once.

## Why it matters
`GetValue` and `SetValue` take tens of cycles for each element, while the vector unit handles 256 bytes in one.

## Example
```cpp
__aicore__ inline void Scale(LocalTensor<float> y, LocalTensor<float> x, uint32_t n)
{
    for (uint32_t i = 0; i < n; i++) {
        y.SetValue(i, x.GetValue(i) * 3.0f + 1.0f);
    }
}
```
Use instead:
```cpp
__aicore__ inline void Scale(LocalTensor<float> y, LocalTensor<float> x, uint32_t n)
{
    Muls(y, x, 3.0f, n);
    Adds(y, y, 1.0f, n);
}
```

## Fix
Writes the loop as calls that the chip has, with the same bits in every element, NaN and signed zero included. Only a
float sum changes its order. [Scalar loops](../scalar-loops.md) lists what is covered, and what is proved first.

## Not reported
- Loops of under 32 passes, unrolled loops other than plain sums and stores, the rest of a tile or whole blocks, and the
  window of a pooling.
- Copies and fills that may start inside a 32-byte block of UB, where no vector call can.
- Gathers and scans; see `scalar-gather-loop` and `serial-scalar-scan`.
- Strided stores and sums in UB, reads of one element from each of its blocks, and over three strided accesses.
- Loops that end early, test their position, call other APIs, or index a C array.
- 64-bit elements, integer division, and stores to UB that are known not to start on a 32-byte boundary.
- A loop that vector code falls back on for other types or chips, unaligned addresses or a full UB, and code for a
  cube core.

Some loops are reported only where pedantic rules are, or if the rule is selected by name: those that set up a table
from positions alone, and those beside which other scalar accesses run 20 times as often.
"""

from collections.abc import Iterator

from kernlint.analyzer.ascend.analyses.element_loops import ElementLoop, element_loops
from kernlint.analyzer.ascend.analyses.element_streams import SCALAR_ACCESSES, address_of, is_consecutive
from kernlint.analyzer.ascend.analyses.side_work import is_dwarfed, makes_a_table
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.findings import Finding
from kernlint.analyzer.symbolic.values import Value
from kernlint.checks.registry import Group, rule


@rule("scalar-element-loop", Group.PERF)
def check(unit: TracedUnit) -> Iterator[Finding[ElementLoop]]:
    runs: dict[object, list[ElementLoop]] = {}
    for found in (each for kernel in unit.kernels for each in element_loops(kernel)):
        if found.loop.node.file is unit.file:
            runs.setdefault(found.loop.node, []).append(found)
    for found, *others in runs.values():
        loop = found.loop
        spaces = {address_of(op).memory.space for op in found.streams}
        where = " and ".join(name for space, name in (("gm", "GM"), ("ubuf", "UB")) if space in spaces)
        count = f"{loop.trips.integer:,} " if loop.trips and loop.trips.integer else ""
        spaced = "consecutive" if all(is_consecutive(op, loop) for op in found.streams) else "evenly spaced"
        yield Finding(
            (found.unrolled or loop).header,
            f"the scalar unit works through {count}{spaced} elements of {where} one at a time",
            help="use vector calls" + ", and copies between GM and UB" * ("gm" in spaces),
            subject=found,
            is_pedantic=all(map(_is_minor, (found, *others))),
        )


def _is_minor(found: ElementLoop) -> bool:
    loop, ops = found.loop, found.loop.ops(*SCALAR_ACCESSES)
    is_fill = all(op.writes and not any(isinstance(v, Value) and loop.changes(v) for v in op.args[-1:]) for op in ops)
    return (not is_fill and makes_a_table(ops, found.kernel)) or is_dwarfed(ops, *SCALAR_ACCESSES)
