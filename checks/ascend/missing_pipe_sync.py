"""Two pipes use one buffer, and no queue, flag or barrier orders them.

## Why it matters
The copy pipes (MTE2 in, MTE3 out), the vector pipe (V) and the scalar pipe (S) run side by side. Unless one waits for
the other, a store can read a result before it is computed, or a load can overwrite data that is still in use. The
kernel then gives wrong numbers now and then, depending on timing. `PipeBarrier<PIPE_V>` orders only vector work, and a
queue orders only the two pipes of its position, whatever touches the tensor. Two copies on one pipe may overlap too.
On a cube core the same holds for L1 and L0 between MTE2, MTE1 (`LoadData`), M (`Mmad`) and FIX (`Fixpipe`). A SIMT
function runs on the vector pipe.

## Example
```cpp
__global__ __aicore__ void fill(GM_ADDR dst)
{
    TPipe pipe;
    TBuf<TPosition::VECCALC> buffer;
    pipe.InitBuffer(buffer, 1024);
    GlobalTensor<float> dstGm;
    dstGm.SetGlobalBuffer((__gm__ float*)dst);
    LocalTensor<float> ones = buffer.Get<float>();
    Duplicate(ones, 1.0f, 256);
    DataCopy(dstGm, ones, 256);
}
```
Use instead:
```cpp
__global__ __aicore__ void fill(GM_ADDR dst)
{
    TPipe pipe;
    TBuf<TPosition::VECCALC> buffer;
    pipe.InitBuffer(buffer, 1024);
    GlobalTensor<float> dstGm;
    dstGm.SetGlobalBuffer((__gm__ float*)dst);
    LocalTensor<float> ones = buffer.Get<float>();
    Duplicate(ones, 1.0f, 256);
    SetFlag<HardEvent::V_MTE3>(EVENT_ID0);
    WaitFlag<HardEvent::V_MTE3>(EVENT_ID0);
    DataCopy(dstGm, ones, 256);
}
```

## Fix
Puts an event between the two pipes, or a barrier on the one pipe, in front of the later access. It goes outside the
loops and shared helpers that the earlier access is not in, and the races that run with this one are mended together.

The kernel's own helper for events is called if it has one. Otherwise the ID comes from `FetchEventID`, or is a number
that no flag uses. Where neither is [proved](../proofs.md#order) to be free, the fix is `PipeBarrier<PIPE_ALL>`. It is
refused in kernels with cross-core flags, or with a wait that comes before its flag, since a new wait could deadlock.

## Not reported
- Accesses that some path orders: in a helper, through a third pipe, by `PIPE_ALL`, or by a flag set a pass ahead.
- An access that a loop's first pass cannot make, if that pass orders it.
- Accesses whose addresses are not known to meet, or that lie under unrelated conditions. A condition does not count if
  both its arms make the access. Halves of a buffer that take turns meet two passes apart.
- Elements of an array of buffers that a run-time index picks.
- Anything across a call that cannot be followed, and the results of routines such as `ReduceSum`, which wait for their
  own vector work on some chips.
- `GetValue` and `SetValue`, for which the compiler adds the events, unless that is turned off: by `auto-sync = false`
  in kernlint's configuration, by `--cce-auto-sync=off` or `add_kernel_sources(AUTO_SYNC false)` for the file's
  CMake target, or by `"auto_sync": false` for the operator in `scripts/kernel/binary_config/ascendc_config.json`.
- `Mmad` against `Fixpipe` where the `Mmad` may have a `unitFlag`; anything across the work of a `Matmul` object; memory
  that a cube core and a vector core share; and the cube unit of chips whose cores have both units.
- Vector calls among themselves, and a load from GM after a store to it, which is `gm-reload-race`.
- Two copies on one pipe in different passes of a loop, and races that a queue would order if it had only one buffer.
  `kernlint sim` finds both kinds.
"""

import os
from collections.abc import Iterator

from kernlint.analyzer.ascend.analyses.access_history import Race
from kernlint.analyzer.ascend.analyses.races import races
from kernlint.analyzer.ascend.ir.events import Op
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.findings import Finding
from kernlint.analyzer.hardware import Pipe
from kernlint.checks.registry import Group, rule


@rule("missing-pipe-sync", Group.CORRECTNESS)
def check(unit: TracedUnit) -> Iterator[Finding]:
    for race, others in ((race, found) for found in map(races, unit.kernels) for race in found):
        earlier, later = race.earlier, race.later
        span = later.op.span_of_fault(unit.source.path, earlier.op, *filter(None, [race.across]))
        if span is None:
            continue
        when = " in an earlier pass" if race.across else ""
        yield Finding(
            span,
            f"`{_written(later.op)}` on {later.pipe} may {'overwrite' if later.writes else 'read'} "
            f"`{later.ref.memory.name}` while `{_written(earlier.op)}` on {earlier.pipe}{when} is still "
            f"{'writing' if earlier.writes else 'reading'} it{_without_auto_sync(race, unit)}",
            related=[(earlier.op.span, f"{later.pipe} does not wait for this")],
            help=_remedy(race),
            subject=(race, others),
            origin=later.op.span,
        )


def _written(op: Op) -> str:
    """`x(i)` and `p[i]` are no calls by name."""
    text = " ".join(op.node.text.split())
    return op.spelling if op.pipe is not Pipe.S or op.spelling in text else text


def _without_auto_sync(race: Race, unit: TracedUnit) -> str:
    if Pipe.S not in (race.earlier.pipe, race.later.pipe):
        return ""
    from kernlint.analyzer.build.auto_sync import auto_sync_switch

    switch = auto_sync_switch(unit.source.path, unit.project, unit.options, unit.target)
    place = f"`{os.path.relpath(switch, unit.project.root)}`" if switch else "the configuration"
    return f", since {place} turns auto-sync off"


def _remedy(race: Race) -> str:
    source, destination = race.earlier.pipe, race.later.pipe
    if source is destination:
        return f"put `PipeBarrier<PIPE_{source}>()` between the two"
    event = f"HardEvent::{source}_{destination}"
    return f"put `SetFlag<{event}>` and `WaitFlag<{event}>` between the two, or a queue that orders these pipes"
