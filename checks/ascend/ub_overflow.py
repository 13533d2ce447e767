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
from typing import NamedTuple

from kernlint.analyzer.ascend.api import Trait
from kernlint.analyzer.ascend.ir.buffers import Allocation, live_with
from kernlint.analyzer.ascend.ir.conditions import Guards
from kernlint.analyzer.ascend.ir.events import Op
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.ascend.ir.objects import Object
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.build.chips import SMALLEST_UB
from kernlint.analyzer.findings import Finding
from kernlint.analyzer.targets import KIB
from kernlint.checks.registry import Group, rule

# Chips before the 950 let a kernel allocate the 8 KiB that a few calls use as scratch.
_SCRATCH_BYTES = 8 * KIB


class _Overflow(NamedTuple):
    allocations: list[Allocation]
    """Those of known size that are live together. The last one crosses the limit."""
    total: int
    limit: int


@rule("ub-overflow", Group.CORRECTNESS)
def check(unit: TracedUnit) -> Iterator[Finding]:
    for (*earlier, last), total, limit in (found for kernel in unit.kernels for found in _overflows(kernel)):
        if span := last.op.span_in(unit.source.path):
            yield Finding(
                span,
                f"with `{last.buffer.name}` the buffers take {total:,} bytes, and UB holds {limit:,}",
                related=[(each.op.span, f"`{each.buffer.name}` takes {each.bytes:,}") for each in earlier],
                help="use smaller tiles or fewer buffers",
            )


def _overflows(kernel: Kernel) -> Iterator[_Overflow]:
    sized = [each for each in kernel.allocations if each.bytes and each.buffer.in_ub and _takes_new_ub(each.op)]
    if sum(each.bytes or 0 for each in sized) <= SMALLEST_UB:
        return
    unit, guards = kernel.unit, Guards()
    scratch = unit.target.whole_ub_bytes - unit.target.ub_bytes if unit.target else _SCRATCH_BYTES
    limit = unit.ub.largest + scratch
    for last in sized:
        live = live_with(last, sized, guards)
        total = sum(each.bytes or 0 for each in live)
        if total - (last.bytes or 0) <= limit < total:
            yield _Overflow(sorted(live, key=lambda each: each.op.order), total, limit)


def _takes_new_ub(op: Op) -> bool:
    is_pool = isinstance(op.receiver, Object) and op.receiver.type.name == "TBufPool"
    return not is_pool and (not op.has(Trait.MAKES_POOL) or len(op.args) == 2)
