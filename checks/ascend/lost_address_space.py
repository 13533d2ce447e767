"""A pointer into GM is used through a type without `__gm__`.

## Why it matters
The address space is part of a pointer's type. `SetGlobalBuffer` takes only a `__gm__` pointer, and neither kind of
pointer converts to the other by itself. A build for the CPU defines `__gm__` as nothing, and so accepts the code.

## Example
```cpp
__global__ __aicore__ void bind(GM_ADDR x)
{
    GlobalTensor<float> tensor;
    tensor.SetGlobalBuffer((float*)x);
}
```
Use instead:
```cpp
__global__ __aicore__ void bind(GM_ADDR x)
{
    GlobalTensor<float> tensor;
    tensor.SetGlobalBuffer((__gm__ float*)x);
}
```

## Not reported
Types behind an alias or macro; an entry point's own parameters; SIMT functions; code under an `#if`.

## Fix
Adds `__gm__` to the casts that drop it.
"""

from collections.abc import Iterator

from kernlint.analyzer.ascend.dialect.address_spaces import lost_address_spaces
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.findings import Finding
from kernlint.checks.registry import Group, rule


@rule("lost-address-space", Group.CORRECTNESS)
def check(unit: TracedUnit) -> Iterator[Finding]:
    return (violation.finding for violation in lost_address_spaces(unit))
