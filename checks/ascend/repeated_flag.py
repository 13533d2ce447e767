"""A flag is set and waited for twice in a row, with nothing between.

## Why it matters
The second pair orders nothing that the first has not. It costs two instructions, and often stands where another event
was meant.

## Example
```cpp
__aicore__ inline void Order()
{
    SetFlag<HardEvent::V_MTE2>(EVENT_ID0);
    WaitFlag<HardEvent::V_MTE2>(EVENT_ID0);
    SetFlag<HardEvent::V_MTE2>(EVENT_ID0);
    WaitFlag<HardEvent::V_MTE2>(EVENT_ID0);
}
```
Use instead:
```cpp
__aicore__ inline void Order()
{
    SetFlag<HardEvent::V_MTE2>(EVENT_ID0);
    WaitFlag<HardEvent::V_MTE2>(EVENT_ID0);
}
```

## Not reported
Pairs with any statement between them, pairs whose IDs are spelled differently, and pairs in separate calls of a helper.
"""

from collections.abc import Iterator
from itertools import pairwise

from kernlint.analyzer.ascend.api import OpKind
from kernlint.analyzer.ascend.ir.events import Op
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.findings import Finding
from kernlint.checks.registry import Group, rule

_TWO_PAIRS = [OpKind.SET_FLAG, OpKind.WAIT_FLAG] * 2


@rule("repeated-flag", Group.PEDANTIC)
def check(unit: TracedUnit) -> Iterator[Finding]:
    for kernel in unit.kernels:
        flags = [op for op in kernel.ops(*_TWO_PAIRS[:2]) if op.span.path == unit.source.path]
        for start in range(len(flags)):
            ops = flags[start : start + len(_TWO_PAIRS)]
            if [op.kind for op in ops] == _TWO_PAIRS and ops[0].event and _are_one_run(ops, unit):
                yield Finding(
                    ops[2].span,
                    f"`{'_'.join(ops[0].event)}` is set and waited for again with nothing between",
                    related=[(ops[0].span, "this pair already orders the two pipes")],
                    help="remove the second pair, or name the event that was meant",
                )


def _are_one_run(ops: list[Op], unit: TracedUnit) -> bool:
    """Whether they are consecutive statements about one flag. The source decides, since not every access is an op."""
    flags = {(op.event, op.span.text.partition("(")[2], id(op.parent)) for op in ops}
    gaps = (unit.file.code[first.span.end : second.span.start].strip() for first, second in pairwise(ops))
    return len(flags) == 1 and all(gap == b";" for gap in gaps)
