"""A copy or vector operation starts at a UB offset that is not a multiple of 32 bytes.

## Why it matters
Copies, vector calls and aligned register accesses address UB in 32-byte blocks. Any other offset faults on the device.
It typically comes from packing rows without padding, or from placing a second tensor by hand.

## Example
```cpp
__global__ __aicore__ void halves()
{
    TPipe pipe;
    TBuf<TPosition::VECCALC> buffer;
    pipe.InitBuffer(buffer, 1024);
    LocalTensor<float> both = buffer.Get<float>();
    Duplicate(both[100], 1.0f, 100);
}
```
Use instead:
```cpp
__global__ __aicore__ void halves()
{
    TPipe pipe;
    TBuf<TPosition::VECCALC> buffer;
    pipe.InitBuffer(buffer, 1024);
    LocalTensor<float> both = buffer.Get<float>();
    Duplicate(both[104], 1.0f, 100);
}
```

## Not reported
Offsets that depend on the host or on an unbound type, tensors whose own start is not known, and accesses that need no
whole block: `GetValue`, `SetValue`, the results of reductions, and unaligned, broadcast or one-element register
accesses.
"""

from collections.abc import Iterator

from kernlint.analyzer.ascend.api import BLOCK_BYTES
from kernlint.analyzer.ascend.layout_faults import misalignments
from kernlint.analyzer.ascend.unit import Unit
from kernlint.analyzer.findings import Finding
from kernlint.checks.registry import Group, rule


@rule("unaligned-ub-offset", Group.CORRECTNESS)
def check(unit: Unit) -> Iterator[Finding]:
    for op, ref, offset, second_pass in (found for kernel in unit.kernels for found in misalignments(kernel)):
        if span := op.span_in(unit.source.path):
            past = offset % BLOCK_BYTES
            when = " in the second pass" if second_pass else ""
            yield Finding(
                span,
                f"`{op.spelling}` starts {past} bytes into a 32-byte block of `{ref.memory.name}`{when}",
                help="round the offset, or the pitch of the rows, up to 32 bytes",
            )
