"""A pool or a pipe is asked for more buffers than it can keep track of.

## Why it matters
Each buffer takes a slot in a table of fixed size, and on the device nothing checks for its end. A `TBufPool` has 4
slots unless its second template argument says otherwise, and a `TPipe` has 64. On the 950, each buffer of a queue also
takes one of 28 mutex IDs.

## Example
```cpp
__aicore__ inline void Split(TBufPool<TPosition::VECCALC>& pool)
{
    TQue<TPosition::VECIN, 1> x, y, z;
    pool.InitBuffer(x, 2, 1024);
    pool.InitBuffer(y, 2, 1024);
    pool.InitBuffer(z, 2, 1024);
}
```
Use instead:
```cpp
__aicore__ inline void Split(TBufPool<TPosition::VECCALC, 6>& pool)
{
    TQue<TPosition::VECIN, 1> x, y, z;
    pool.InitBuffer(x, 2, 1024);
    pool.InitBuffer(y, 2, 1024);
    pool.InitBuffer(z, 2, 1024);
}
```

## Not reported
A count that comes from the host is taken for 1. Buffers under different conditions, or on either side of a `Reset`, are
not added up.
"""

from collections.abc import Iterator
from typing import NamedTuple

from kernlint.analyzer.ascend.api import Trait
from kernlint.analyzer.ascend.ir.buffers import Allocation, live_with
from kernlint.analyzer.ascend.ir.conditions import Guards
from kernlint.analyzer.ascend.ir.objects import Object
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.findings import Finding
from kernlint.analyzer.hardware import CHIP_DATA, LIMITS
from kernlint.analyzer.symbolic.values import Value
from kernlint.checks.registry import Group, rule


class _Limit(NamedTuple):
    most: int
    holder: str
    help: str = "use fewer buffers, or cut several tensors from one `TBuf`"
    counts_only_queues: bool = False

    def taken_by(self, allocations: list[Allocation]) -> int:
        counted = (each for each in allocations if not each.op.has(Trait.MAKES_POOL))
        if self.counts_only_queues:
            counted = (each for each in counted if each.buffer.kind == "queue" and each.buffer.in_ub)
        return sum(1 if each.count.integer is None else each.count.integer for each in counted)


@rule("too-many-buffers", Group.CORRECTNESS)
def check(unit: TracedUnit) -> Iterator[Finding]:
    for kernel in unit.kernels:
        for peers in {id(each.peers): each.peers for each in kernel.allocations}.values():
            for limit in _limits(unit, peers):
                yield from _beyond(unit, peers, limit) if limit.taken_by(peers) > limit.most else ()


def _limits(unit: TracedUnit, peers: list[Allocation]) -> Iterator[_Limit]:
    owner = peers[0].op.receiver
    if not isinstance(owner, Object) or owner.kind != "pipe":
        return
    if owner.type.name != "TBufPool":
        yield _Limit(LIMITS.pipe_buffers, "a `TPipe` has slots for")
        if len(unit.chips) == 1 and (mutexes := CHIP_DATA[unit.chips[0].name].mutex_ids):
            yield _Limit(mutexes, f"{unit.chips[0].name} has mutex IDs for", counts_only_queues=True)
        return
    slots = [arg.integer if isinstance(arg, Value) else None for arg in owner.type.args[1:2]] or [
        LIMITS.default_pool_buffers
    ]
    if slots[0] is not None and owner.is_tracked:
        yield _Limit(
            slots[0], f"`{owner.name}` has slots for", "give the pool more slots in its second template argument"
        )


def _beyond(unit: TracedUnit, peers: list[Allocation], limit: _Limit) -> Iterator[Finding]:
    guards = Guards()
    for last in peers:
        total = limit.taken_by(live_with(last, peers, guards))
        if total - limit.taken_by([last]) <= limit.most < total and (span := last.op.span_in(unit.source.path)):
            message = f"with `{last.buffer.name}` there are {total} buffers, and {limit.holder} {limit.most}"
            yield Finding(span, message, help=limit.help)
