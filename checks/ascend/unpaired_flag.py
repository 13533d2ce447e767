"""A `SetFlag` has no `WaitFlag` to match it, or the other way round.

## Why it matters
A flag is one bit for each event and id. A wait for a flag that nothing raises blocks its pipe until the kernel times
out. Raising a flag twice without a wait is undefined and can hang, and a flag left raised lets the next kernel's wait
through too early.

## Example
```cpp
__global__ __aicore__ void step()
{
    SetFlag<HardEvent::MTE2_V>(EVENT_ID0);
    WaitFlag<HardEvent::MTE2_V>(EVENT_ID1);
}
```
Use instead:
```cpp
__global__ __aicore__ void step()
{
    SetFlag<HardEvent::MTE2_V>(EVENT_ID0);
    WaitFlag<HardEvent::MTE2_V>(EVENT_ID0);
}
```

## Not reported
Flags raised a pass ahead and drained after the loop; calls under conditions that may go together; helpers whose caller
may hold the partner; kernels that call code which cannot be followed; and flags between cores.
"""

from collections.abc import Iterator

from kernlint.analyzer.ascend.api import Kind
from kernlint.analyzer.ascend.flag_faults import flag_faults
from kernlint.analyzer.ascend.unit import Unit
from kernlint.analyzer.findings import Finding
from kernlint.checks.registry import Group, rule

_RAISED = {
    "no-partner": "`{}` is raised, but nothing waits for it",
    "other-id": "`{}` is raised with an id that nothing waits for",
    "in-loop": "a pass can raise `{}` more often than it waits for it",
    "left-over": "`{}` is still raised when the kernel ends",
}
_AWAITED = {
    "no-partner": "nothing raises `{}`, so this wait never ends",
    "other-id": "nothing raises `{}` with this id, so this wait never ends",
    "unprimed": "nothing has raised `{}` before this wait, so it never ends",
    "in-loop": "a pass can wait for `{}` more often than it raises it",
    "left-over": "`{}` is awaited more often than it is raised, so a wait never ends",
}


@rule("unpaired-flag", Group.CORRECTNESS)
def check(unit: Unit) -> Iterator[Finding]:
    for fault in (fault for kernel in unit.kernels for fault in flag_faults(kernel)):
        if span := fault.op.span_in(unit.source.path):
            yield Finding(
                span,
                (_RAISED if fault.op.kind is Kind.SET_FLAG else _AWAITED)[fault.kind].format(fault.event),
                related=[(fault.loop.header, "in this loop")] if fault.loop else [],
                help="give each `SetFlag` one `WaitFlag` with the same event and id, on every path",
                variant=fault.kind,
            )
