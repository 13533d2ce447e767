"""A result is stored to GM and loaded straight back by the same core.

## Why it matters
The data was in UB already. The load must wait for the store, so both copy pipes and the vector unit take turns.

## Example
```cpp
__aicore__ inline void Step(GlobalTensor<float> gm, LocalTensor<float> a, LocalTensor<float> b, uint32_t n)
{
    Exp(a, a, n);
    PipeBarrier<PIPE_ALL>();
    DataCopy(gm, a, n);
    PipeBarrier<PIPE_ALL>();
    DataCopy(b, gm, n);
    PipeBarrier<PIPE_ALL>();
    Sqrt(b, b, n);
}
```
Use instead:
```cpp
__aicore__ inline void Step(GlobalTensor<float> gm, LocalTensor<float> a, LocalTensor<float> b, uint32_t n)
{
    Exp(a, a, n);
    PipeBarrier<PIPE_V>();
    Sqrt(b, a, n);
}
```

## Not reported
Data that comes back in a later loop, after `SyncAll` or a cross-core flag, in another layout or type, or in a kernel
that stores atomically.
"""

from collections.abc import Iterator

from kernlint.analyzer.ascend.redundancy import gm_round_trips
from kernlint.analyzer.ascend.unit import Unit
from kernlint.analyzer.findings import Finding
from kernlint.checks.registry import Group, rule


@rule("gm-round-trip", Group.PERF)
def check(unit: Unit) -> Iterator[Finding]:
    for kernel in unit.kernels:
        for store, load in gm_round_trips(kernel):
            if span := load.span_in(unit.source.path):
                yield Finding(
                    span,
                    f"this loads from `{load.reads[0].memory.name}` what the same core has just stored",
                    related=[(store.span, "stored here")],
                    help="keep the result in UB for the next step",
                )
