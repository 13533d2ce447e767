"""A synchronisation between cores can never finish.

## Why it matters
`SyncAll<false>` and flags of mode 2 wait for the cube cores, which a kernel of vector cores alone does not start. A
flag between cores counts to 15, and fails if it is raised once more before a wait. A wait for a flag that no
core raises never ends. In each case the kernel hangs.

## Example
```cpp
__global__ __aicore__ __mix__(0, 1) void join()
{
    SyncAll<false>();
}
```
Use instead:
```cpp
__global__ __aicore__ __mix__(0, 1) void join()
{
    SyncAll();
}
```

## Not reported
Kernels whose type is not written on the entry point or in its `KERNEL_TASK_TYPE_DEFAULT`; chips whose cores have both
units; flags of other modes than 0 that are raised many times, since another core may be taking them meanwhile.
Waits in a kernel that has a flag whose ID is not constant, a `Matmul`, or code that cannot be followed.
"""

import re
from collections.abc import Iterator

from kernlint.analyzer.ascend.analyses.whole_kernels import is_whole, unseen_code
from kernlint.analyzer.ascend.api import VECTOR_ONLY_KERNEL_TYPES, OpKind, Trait
from kernlint.analyzer.ascend.ir.events import Call, Loop, Op
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.cpp.declarations import Function
from kernlint.analyzer.findings import Finding
from kernlint.analyzer.hardware import CHIP_DATA, LIMITS
from kernlint.analyzer.symbolic.values import Value
from kernlint.checks.registry import Group, rule

_VECTOR_CORES_ALONE = re.compile(rb"\b__vector__\b|\b__mix__\s*\(\s*0\s*,")
_KERNEL_TYPE = re.compile(rb"\bKERNEL_TYPE_\w+")
_AMONG_PEERS, _WITH_CUBE = 0, 2
_MOST_RAISED = LIMITS.cross_core_flag_count


@rule("stuck-core-sync", Group.CORRECTNESS)
def check(unit: TracedUnit) -> Iterator[Finding]:
    for kernel in unit.kernels:
        never_raised = _waits_for_nothing(kernel)
        for op in kernel.ops(OpKind.SYNC_CORES):
            if (span := op.span_in(unit.source.path)) is None:
                continue
            if _needs_cube_cores(op) and not op.guards and _has_no_cube_cores(kernel):
                message = f"this `{op.spelling}` is for cube cores too, and `{kernel.name}` starts none"
                yield Finding(span, message, help="synchronise only the vector cores: use `SyncAll()`, or mode 0")
            elif (times := _times_raised(op)) > _MOST_RAISED:
                message = f"the flag is raised {times} times with no wait, and it counts only to {_MOST_RAISED}"
                yield Finding(span, message, help="wait for the flag inside the loop")
            elif op in never_raised:
                message = f"no core raises flag {_flag_id(op)}, so this wait never ends"
                yield Finding(span, message, help="give the wait the ID of its `CrossCoreSetFlag`")


def _flag_id(op: Op) -> int | None:
    return op.args[0].integer if op.args and isinstance(op.args[0], Value) else None


def _waits_for_nothing(kernel: Kernel) -> list[Op]:
    """A cube core may number the flags of its second vector core from 16, so IDs count modulo that."""
    calls = kernel.ops(OpKind.SYNC_CORES)
    waits = [op for op in calls if op.has(Trait.AWAITS_CORE_FLAG)]
    if not waits or not kernel.is_entry_point or not kernel.complete or not is_whole(kernel):
        return []
    numbers = [_flag_id(op) for op in calls if op.has(Trait.RAISES_CORE_FLAG)]
    if None in numbers or kernel.ops(OpKind.MATMUL) or any(unseen_code(kernel)):
        return []
    if any(isinstance(each, Call) and not each.certain for each in kernel.events):
        return []
    raised = {number % LIMITS.cross_core_flags for number in numbers if number is not None}
    return [op for op in waits if (own := _flag_id(op)) is not None and own % LIMITS.cross_core_flags not in raised]


def _mode(op: Op) -> int | None:
    first = op.template_args[0] if op.template_args else None
    return first.integer if isinstance(first, Value) else None


def _needs_cube_cores(op: Op) -> bool:
    if op.has(Trait.JOINS_CORES):
        return _mode(op) == 0 and not op.args
    return op.has(Trait.RAISES_CORE_FLAG) and _mode(op) == _WITH_CUBE


def _has_no_cube_cores(kernel: Kernel) -> bool:
    entry = kernel.subject
    if not isinstance(entry, Function) or not kernel.is_entry_point:
        return False
    if any("joint" in CHIP_DATA[chip.name].cores for chip in kernel.unit.chips):
        return False
    code, extent = entry.file.code, entry.extent
    types = {name.decode() for name in _KERNEL_TYPE.findall(code, extent.start, extent.end)}
    is_marked = _VECTOR_CORES_ALONE.search(code, extent.start, entry.span.start) is not None
    return (is_marked or bool(types)) and types <= VECTOR_ONLY_KERNEL_TYPES


def _times_raised(op: Op) -> int:
    """By a loop that does not wait. In mode 0 each core takes its own count down, so no other can do it."""
    loop = op.parent
    if not isinstance(loop, Loop) or not op.has(Trait.RAISES_CORE_FLAG) or _mode(op) != _AMONG_PEERS:
        return 0
    identifier = op.args[0] if op.args else None
    if not isinstance(identifier, Value) or loop.changes(identifier) or loop.jumps or loop.trips is None:
        return 0
    return (loop.trips.integer or 0) if loop.ops(OpKind.SYNC_CORES, OpKind.UNKNOWN) == [op] else 0
