"""A load from GM may overtake the store that wrote the same bytes.

## Why it matters
Stores run on MTE3 and loads on MTE2, side by side. Queues order each copy with the vector pipe, but not with the other
copy, so the load can read what GM held before. The kernel gives stale numbers now and then, depending on timing.

## Example
```cpp
__global__ __aicore__ void twice(GM_ADDR x, LocalTensor<float> result, LocalTensor<float> next)
{
    GlobalTensor<float> xGm;
    xGm.SetGlobalBuffer((__gm__ float*)x);
    DataCopy(xGm, result, 256);
    DataCopy(next, xGm, 256);
}
```
Use instead:
```cpp
__global__ __aicore__ void twice(GM_ADDR x, LocalTensor<float> result, LocalTensor<float> next)
{
    GlobalTensor<float> xGm;
    xGm.SetGlobalBuffer((__gm__ float*)x);
    DataCopy(xGm, result, 256);
    SetFlag<HardEvent::MTE3_MTE2>(EVENT_ID0);
    WaitFlag<HardEvent::MTE3_MTE2>(EVENT_ID0);
    DataCopy(next, xGm, 256);
}
```

## Not reported
- Copies that some path orders: by an event, a barrier, `SyncAll`, or a buffer that both of them use.
- Addresses that come from data, or that are not known to meet in the same pass or the next.
- Stores by other cores, and two arguments that a launch gives the same memory. `kernlint sim` finds those.

## Fix
Puts an `MTE3_MTE2` event in front of the load, in the way that `missing-pipe-sync` does.
"""

from collections.abc import Iterator

from kernlint.analyzer.ascend.analyses.access_history import Race
from kernlint.analyzer.ascend.analyses.races import reloads
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.findings import Finding
from kernlint.checks.registry import Group, rule


@rule("gm-reload-race", Group.CORRECTNESS)
def check(unit: TracedUnit) -> Iterator[Finding[tuple[Race, list[Race]]]]:
    for race, others in ((race, found) for found in map(reloads, unit.kernels) for race in found):
        store, load = race.earlier.op, race.later.op
        if span := load.span_of_fault(unit.source.path, store, *filter(None, [race.across])):
            when = " in the pass before" if race.across else ""
            yield Finding(
                span,
                f"`{load.spelling}` may load from `{race.later.ref.memory.name}` before the store of the same "
                f"bytes{when} has finished",
                related=[(store.span, "MTE2 does not wait for this")],
                help="put `SetFlag<HardEvent::MTE3_MTE2>` and `WaitFlag<HardEvent::MTE3_MTE2>` between the two",
                subject=(race, others),
                origin=load.span,
            )
