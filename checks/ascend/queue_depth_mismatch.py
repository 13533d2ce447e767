"""`AllocTensor` or `DeQue` is called in the form that the queue's depth rules out.

## Why it matters
A queue of depth 0 fills in a tensor that it is given, and every other queue returns one. The vendor's headers reject
the wrong form with a `static_assert`.

## Example
```cpp
__aicore__ inline void Take(TQue<TPosition::VECIN, 0>& queue)
{
    LocalTensor<float> tile = queue.AllocTensor<float>();
}
```
Use instead:
```cpp
__aicore__ inline void Take(TQue<TPosition::VECIN, 0>& queue)
{
    LocalTensor<float> tile;
    queue.AllocTensor<float>(tile);
}
```

## Not reported
Depths that an unbound template parameter gives, and calls under an undecided `if constexpr` or `#if`.
"""

from collections.abc import Iterator

from kernlint.analyzer.ascend.dialect.queue_forms import wrong_queue_forms
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.findings import Finding
from kernlint.checks.registry import Group, rule


@rule("queue-depth-mismatch", Group.CORRECTNESS)
def check(unit: TracedUnit) -> Iterator[Finding]:
    return (violation.finding for violation in wrong_queue_forms(unit))
