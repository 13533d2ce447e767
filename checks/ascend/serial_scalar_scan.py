"""A scalar loop carries the previous element to compare it with the next.

## Why it matters
The carried variable makes the loop serial, though each comparison needs only two neighbours. The rule is off unless a
profile shows a scalar bound.

## Example
```cpp
__aicore__ inline void Starts(LocalTensor<int32_t> ids, LocalTensor<int32_t> starts, uint32_t n)
{
    int32_t previous = -1;
    for (uint32_t i = 0; i < n; i++) {
        int32_t id = ids.GetValue(i);
        if (id != previous) starts.SetValue(id, i);
        previous = id;
    }
}
```
Use instead:
```cpp
__simt_vf__ inline void Starts(__gm__ int32_t* ids, __gm__ int32_t* starts, uint32_t n)
{
    for (uint32_t i = Simt::GetThreadIdx(); i < n; i += Simt::GetThreadNum()) {
        if (i == 0 || ids[i] != ids[i - 1]) starts[ids[i]] = i;
    }
}
```

## Fix
On the 950, the loop's body moves into a SIMT function in which each thread reads the previous element for itself. It
is refused if a pass needs more than that, such as where its run began. See [loops in threads](../threads.md).

## Not reported
Running sums and maxima, which need more than a neighbour; loops of at most 16 passes; and SIMT code.
"""

from collections.abc import Iterator

from kernlint.analyzer.ascend.analyses.scalar_loops import ScalarLoop, scalar_loops
from kernlint.analyzer.ascend.api import OpKind
from kernlint.analyzer.ascend.ir.events import Branch, Loop
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.findings import Finding
from kernlint.analyzer.symbolic.opcodes import COMPARISONS, Opcode
from kernlint.analyzer.symbolic.values import Carried, Value, walk_all
from kernlint.checks.registry import Group, rule


@rule("serial-scalar-scan", Group.PEDANTIC)
def check(unit: TracedUnit) -> Iterator[Finding]:
    for kernel in unit.kernels:
        for loop, previous, test in _neighbour_scans(kernel):
            yield Finding(
                loop.header,
                f"this scan carries the previous element in `{previous.name}`, so it runs one element at a time",
                related=[(test.span or loop.header, "neighbours are compared here")],
                help="compare each element with its neighbour independently, in SIMT threads",
                subject=ScalarLoop(kernel, loop),
            )


def _neighbour_scans(kernel: Kernel) -> Iterator[tuple[Loop, Carried, Value]]:
    """A loop that keeps the previous element in a variable, and the test that compares it with the current one."""
    for loop in scalar_loops(kernel):
        elements = {op.result for op in loop.ops(OpKind.GET_VALUE) if loop.stride(op.reads[0].offset) not in (None, 0)}
        used = [each.condition for each in loop.walk() if isinstance(each, Branch)] if elements else []
        used += (arg for op in loop.ops(OpKind.SET_VALUE) for arg in op.args if elements and isinstance(arg, Value))
        for test in (each for each in walk_all(used) if each.op in COMPARISONS):
            sides = [side.bare for side in test.args]
            previous = next((side for side in sides if isinstance(side, Carried) and side in loop.following), None)
            if previous is None:
                continue
            # A variable that is compared by order and only sometimes replaced is a running maximum.
            last = loop.following[previous]
            kept = set(last.walk()) if test.op in (Opcode.EQ, Opcode.NE) else {last.bare}
            if elements & set(sides) & kept:
                yield loop, previous, test
                break
