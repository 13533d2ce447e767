"""A kernel's buffers add up to more than the unified buffer holds, or than one of a cube core's memories does.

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
Sizes that come from the host count as 0. Buffers under different conditions, on either side of a `Reset` or inside a
pool are not added up. The limit is that of the largest chip that the file may be built for: for UB, 192 KiB on
`ascend910b`, 248 KiB on `ascend950`, and 256 KiB if nothing says. L1, L0A, L0B and L0C are each added up apart.
"""

from collections.abc import Iterator
from typing import NamedTuple

from kernlint.analyzer.ascend.api import CUBE_SPACES, Trait
from kernlint.analyzer.ascend.ir.buffers import Allocation, live_with
from kernlint.analyzer.ascend.ir.conditions import Guards
from kernlint.analyzer.ascend.ir.events import Op
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.ascend.ir.objects import Object
from kernlint.analyzer.ascend.ir.translation_unit import TranslationUnit
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.build.chips import SMALLEST_UB
from kernlint.analyzer.findings import Finding
from kernlint.analyzer.hardware import CHIP_DATA
from kernlint.analyzer.targets import KIB
from kernlint.checks.registry import Group, rule

# Chips before the 950 let a kernel allocate the 8 KiB that a few calls use as scratch.
_SCRATCH_BYTES = 8 * KIB
_SMALLEST = {name: min(chip.capacity(name) for chip in CHIP_DATA.values()) for name in ("L1", "L0A", "L0B", "L0C")}
_MEMORIES = {"ubuf": "UB"} | {space: name for space, name in CUBE_SPACES.items() if name in _SMALLEST}
_SMALLEST["UB"] = SMALLEST_UB


class _Overflow(NamedTuple):
    allocations: list[Allocation]
    """Those of known size that are live together. The last one crosses the limit."""
    total: int
    limit: int
    memory: str


@rule("ub-overflow", Group.CORRECTNESS)
def check(unit: TracedUnit) -> Iterator[Finding]:
    for (*earlier, last), total, limit, memory in (found for each in unit.kernels for found in _overflows(each)):
        if span := last.op.span_in(unit.source.path):
            yield Finding(
                span,
                f"with `{last.buffer.name}` the buffers take {total:,} bytes, and {memory} holds {limit:,}",
                related=[(each.op.span, f"`{each.buffer.name}` takes {each.bytes:,}") for each in earlier],
                help="use smaller tiles or fewer buffers",
            )


def _overflows(kernel: Kernel) -> Iterator[_Overflow]:
    by_memory: dict[str, list[Allocation]] = {}
    for each in kernel.allocations:
        if each.bytes and _takes_new_memory(each.op) and (memory := _MEMORIES.get(each.buffer.space)):
            by_memory.setdefault(memory, []).append(each)
    for memory, sized in by_memory.items():
        if sum(each.bytes or 0 for each in sized) <= _SMALLEST[memory]:
            continue
        limit, guards = _capacity(kernel.unit, memory), Guards()
        for last in sized:
            live = live_with(last, sized, guards)
            total = sum(each.bytes or 0 for each in live)
            if total - (last.bytes or 0) <= limit < total:
                yield _Overflow(sorted(live, key=lambda each: each.op.order), total, limit, memory)


def _capacity(unit: TranslationUnit, memory: str) -> int:
    if memory == "UB":
        return unit.ub.largest + (unit.target.whole_ub_bytes - unit.target.ub_bytes if unit.target else _SCRATCH_BYTES)
    return max(CHIP_DATA[name].capacity(memory) for name in [chip.name for chip in unit.chips] or CHIP_DATA)


def _takes_new_memory(op: Op) -> bool:
    is_pool = isinstance(op.receiver, Object) and op.receiver.type.name == "TBufPool"
    return not is_pool and (not op.has(Trait.MAKES_POOL) or len(op.args) == 2)
