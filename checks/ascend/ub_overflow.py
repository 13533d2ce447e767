"""A kernel's buffers add up to more than the unified buffer holds.

## Why it matters
`InitBuffer` hands out UB one piece after another, and on the device nothing checks the total. The last buffers lie
beyond the end, and the first access to them faults.

## Example
```cpp
__global__ __aicore__ void stage()
{
    TPipe pipe;
    TQue<TPosition::VECIN, 1> in;
    TQue<TPosition::VECOUT, 1> out;
    pipe.InitBuffer(in, 2, 20480 * sizeof(float));
    pipe.InitBuffer(out, 2, 20480 * sizeof(float));
}
```
Use instead:
```cpp
__global__ __aicore__ void stage()
{
    TPipe pipe;
    TQue<TPosition::VECIN, 1> in;
    TQue<TPosition::VECOUT, 1> out;
    pipe.InitBuffer(in, 2, 8192 * sizeof(float));
    pipe.InitBuffer(out, 2, 8192 * sizeof(float));
}
```

## Not reported
Sizes that come from the host count as 0. Buffers under different conditions, on either side of a `Reset`, inside a pool
or in L1 are not added up. The limit is that of the largest chip that the file may be built for: 192 KiB on
`ascend910b`, 248 KiB on `ascend950`, and 256 KiB if nothing says.
"""

from collections.abc import Iterator

from kernlint.analyzer.ascend.layout_faults import overflows
from kernlint.analyzer.ascend.unit import Unit
from kernlint.analyzer.findings import Finding
from kernlint.checks.registry import Group, rule


@rule("ub-overflow", Group.CORRECTNESS)
def check(unit: Unit) -> Iterator[Finding]:
    for (*earlier, last), total, limit in (found for kernel in unit.kernels for found in overflows(kernel)):
        if span := last.op.span_in(unit.source.path):
            yield Finding(
                span,
                f"with `{last.buffer.name}` the buffers take {total:,} bytes, and UB holds {limit:,}",
                related=[(each.op.span, f"`{each.buffer.name}` takes {each.bytes:,}") for each in earlier],
                help="use smaller tiles or fewer buffers",
            )
