"""A kernel ends with atomic stores still on.

## Why it matters
The mode is a setting of the core, which outlasts the kernel. Code that runs there next without resetting it adds to GM
where it means to overwrite it.

## Example
```cpp
__global__ __aicore__ void accumulate(GlobalTensor<float> sums, LocalTensor<float> part)
{
    SetAtomicAdd<float>();
    DataCopy(sums, part, 256);
}
```
Use instead:
```cpp
__global__ __aicore__ void accumulate(GlobalTensor<float> sums, LocalTensor<float> part)
{
    SetAtomicAdd<float>();
    DataCopy(sums, part, 256);
    SetAtomicNone();
}
```

## Not reported
Helpers, whose caller may reset the mode; a reset under a condition; kernels that go on to call `TPipe::Reset`, or code
which cannot be followed.

## Fix
Adds `SetAtomicNone` at the end of an entry point that has no `return` after the mode is set.
"""

from collections.abc import Iterator

from kernlint.analyzer.ascend.analyses.modes import left_on
from kernlint.analyzer.ascend.api import Trait
from kernlint.analyzer.ascend.ir.events import Op
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.findings import Finding
from kernlint.checks.registry import Group, rule


@rule("atomic-left-on", Group.CORRECTNESS)
def check(unit: TracedUnit) -> Iterator[Finding[tuple[Kernel, Op]]]:
    remedy = "call `SetAtomicNone` after the last atomic store"
    return left_on(unit, Trait.ATOMICS_ON, lambda op: op.has(Trait.ATOMICS_OFF), "atomic stores", remedy)
