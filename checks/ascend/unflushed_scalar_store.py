"""A copy reads GM that the same core has written with a scalar store and not flushed.

## Why it matters
`SetValue` on a `GlobalTensor`, like a store through a `__gm__` pointer, stays in the core's data cache. Copies go
past that cache, so they read the old value. No barrier or flag changes that.

## Example
```cpp
__aicore__ inline void Patch(GlobalTensor<float> gm, LocalTensor<float> ub)
{
    gm.SetValue(3, 1.0f);
    PipeBarrier<PIPE_ALL>();
    DataCopy(ub, gm, 8);
}
```
Use instead:
```cpp
__aicore__ inline void Patch(GlobalTensor<float> gm, LocalTensor<float> ub)
{
    gm.SetValue(3, 1.0f);
    DataCacheCleanAndInvalid<float, CacheLine::SINGLE_CACHE_LINE>(gm[3]);
    PipeBarrier<PIPE_ALL>();
    DataCopy(ub, gm, 8);
}
```

## Not reported
Addresses that are not known to lie in the copy; any flush, or any call that cannot be followed, between the two; a
store and a copy under unrelated conditions; a store under an undecided `if constexpr` or `#if`.
"""

from collections.abc import Iterator

from kernlint.analyzer.ascend.analyses.scalar_stores import scalar_stores
from kernlint.analyzer.ascend.analyses.whole_kernels import unseen_code
from kernlint.analyzer.ascend.api import OpKind, Trait
from kernlint.analyzer.ascend.ir.conditions import Guards, leaves_before
from kernlint.analyzer.ascend.ir.events import Op
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.findings import Finding
from kernlint.analyzer.symbolic.normal_form import polynomial_of
from kernlint.checks.registry import Group, rule


@rule("unflushed-scalar-store", Group.CORRECTNESS)
def check(unit: TracedUnit) -> Iterator[Finding]:
    for kernel in unit.kernels:
        for store in scalar_stores(kernel):
            for load in (op for op in kernel.ops(OpKind.LOAD) if op.order > store.order and _reads(op, store)):
                if _is_still_cached(kernel, store, load) and (span := load.span_of_fault(unit.source.path, store)):
                    yield Finding(
                        span,
                        f"this copy reads `{store.writes[0].memory.name}` past a value that is still in the cache",
                        related=[(store.span, "it is stored here")],
                        help="call `DataCacheCleanAndInvalid` after the store",
                    )


def _reads(load: Op, store: Op) -> bool:
    """Whether the copy's first row holds the address. Of a loop that has ended, the first pass is taken."""
    target = store.writes[0]
    if load.copy is None or load.copy.gm.memory is not target.memory:
        return False
    ended = {loop.iteration for loop in store.loops if not load.is_inside(loop)}
    address = polynomial_of(target.offset).without(lambda atom: atom.value in ended)
    distance = (address - polynomial_of(load.copy.gm.offset)).constant
    return distance == 0 or (distance is not None and distance > 0 and load.copy.row_bytes.exceeds(distance))


def _is_still_cached(kernel: Kernel, store: Op, load: Op) -> bool:
    flushes = (op for op in kernel.ops(OpKind.OTHER, OpKind.UNKNOWN) if op.has(Trait.FLUSHES_CACHE))
    if any(store.order < op.order < load.order for op in (*flushes, *unseen_code(kernel))):
        return False
    return not store.may_be_left_out and Guards().nested(store, load) and not leaves_before(store, load)
