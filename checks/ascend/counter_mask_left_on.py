"""A kernel ends with the counter mask mode still on.

## Why it matters
The mode is a setting of the core, which outlasts the kernel. Code that runs there next without resetting it has its
masks taken for counts, and its repeats ignored.

## Example
```cpp
__global__ __aicore__ void magnitudes(LocalTensor<float> ub)
{
    SetMaskCount();
    SetVectorMask<float, MaskMode::COUNTER>(100);
    Abs<float, false>(ub, ub, MASK_PLACEHOLDER, 1, {1, 1, 8, 8});
}
```
Use instead:
```cpp
__global__ __aicore__ void magnitudes(LocalTensor<float> ub)
{
    SetMaskCount();
    SetVectorMask<float, MaskMode::COUNTER>(100);
    Abs<float, false>(ub, ub, MASK_PLACEHOLDER, 1, {1, 1, 8, 8});
    SetMaskNorm();
}
```

## Not reported
Helpers, whose caller may reset the mode; a reset under a condition; kernels that go on to call `TPipe::Reset`, or code
which cannot be followed. A later call that takes a count resets the mode itself.

## Fix
Adds `SetMaskNorm` and `ResetMask` at the end of an entry point that has no `return` after the mode is set.
"""

from collections.abc import Iterator

from kernlint.analyzer.ascend.analyses.modes import left_on
from kernlint.analyzer.ascend.api import OpKind, Trait
from kernlint.analyzer.ascend.api.structures import long_form
from kernlint.analyzer.ascend.ir.events import Op
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.findings import Finding
from kernlint.checks.registry import Group, rule


@rule("counter-mask-left-on", Group.CORRECTNESS)
def check(unit: TracedUnit) -> Iterator[Finding[tuple[Kernel, Op]]]:
    remedy = "call `SetMaskNorm` after the last use"
    return left_on(unit, Trait.COUNTER_MASK_ON, _ends_counting, "the counter mask mode", remedy)


def _ends_counting(op: Op) -> bool:
    is_counted = op.kind is OpKind.COMPUTE and long_form(op.api, len(op.args)) is None
    return is_counted or op.has(Trait.COUNTER_MASK_OFF)
