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

from kernlint.analyzer.ascend.api import OPAQUE_KINDS, OpKind, Trait
from kernlint.analyzer.ascend.ir.events import Op
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.findings import Finding
from kernlint.analyzer.symbolic.normal_form import polynomial_of
from kernlint.analyzer.symbolic.overflow import equal
from kernlint.checks.registry import Group, rule


@rule("gm-round-trip", Group.PERF)
def check(unit: TracedUnit) -> Iterator[Finding]:
    for kernel in unit.kernels:
        for store, load in _gm_round_trips(kernel):
            if span := load.span_in(unit.source.path):
                yield Finding(
                    span,
                    f"this loads from `{load.reads[0].memory.name}` what the same core has just stored",
                    related=[(store.span, "stored here")],
                    help="keep the result in UB for the next step",
                    origin=load.span,
                )


def _gm_round_trips(kernel: Kernel) -> Iterator[tuple[Op, Op]]:
    """A store, and a load of the same bytes by the same core in the same pass."""
    ops = kernel.ops(OpKind.LOAD, OpKind.STORE, OpKind.SYNC_CORES, OpKind.OTHER, *OPAQUE_KINDS)
    if any(op.has(Trait.ATOMIC_MODE) for op in ops):
        return
    latest: dict[object, Op] = {}
    for op in ops:
        if op.kind in (OpKind.SYNC_CORES, *OPAQUE_KINDS):
            latest.clear()
        elif op.copy is not None and op.kind is OpKind.STORE:
            latest[op.copy.gm.memory] = op
        elif op.copy is not None and (store := latest.get(op.copy.gm.memory)) and _copies_back(store, op):
            yield store, op


def _copies_back(store: Op, load: Op) -> bool:
    assert store.copy and load.copy
    if store.loops != load.loops or store.guards != load.guards:
        return False
    stored, loaded = ((copy.gm.offset, copy.rows, copy.row_bytes, copy.gm_gap) for copy in (store.copy, load.copy))
    same_layout = equal(store.copy.ub_gap, load.copy.ub_gap) and store.copy.ub.element == load.copy.ub.element
    return same_layout and list(map(polynomial_of, stored)) == list(map(polynomial_of, loaded))
