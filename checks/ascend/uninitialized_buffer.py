"""A queue or `TBuf` is used, but no `InitBuffer` gives it any memory.

## Why it matters
`Get` then returns a tensor at an arbitrary address, which overwrites other buffers or faults, and `AllocTensor` finds
no buffer at all. It compiles, and often comes from a member of a shared base class that only a sibling initialises.

## Example
```cpp
__global__ __aicore__ void clear()
{
    TPipe pipe;
    TBuf<TPosition::VECCALC> scratch;
    Duplicate(scratch.Get<float>(), 0.0f, 256);
}
```
Use instead:
```cpp
__global__ __aicore__ void clear()
{
    TPipe pipe;
    TBuf<TPosition::VECCALC> scratch;
    pipe.InitBuffer(scratch, 256 * sizeof(float));
    Duplicate(scratch.Get<float>(), 0.0f, 256);
}
```

## Not reported
Buffers that a helper, a pool or a derived class may initialise; buffers that are initialised on some path; and buffers
whose tensors are never used.
"""

from collections.abc import Iterator

from kernlint.analyzer.ascend.ownership import uninitialised_buffers
from kernlint.analyzer.ascend.unit import Unit
from kernlint.analyzer.findings import Finding
from kernlint.checks.registry import Group, rule


@rule("uninitialized-buffer", Group.CORRECTNESS)
def check(unit: Unit) -> Iterator[Finding]:
    for kernel in unit.kernels:
        for buffer, use in uninitialised_buffers(kernel):
            owner = buffer.parent.type.name if buffer.parent else kernel.name
            if span := use.span_in(unit.source.path):
                yield Finding(
                    span,
                    f"`{buffer.name}` has no memory: no `InitBuffer` in `{owner}` names it",
                    related=[(buffer.node.span, "declared here")] if buffer.node else [],
                    help=f"call `InitBuffer` for `{buffer.name}` before its first use",
                )
