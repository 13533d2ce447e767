"""An atomic read-modify-write is aimed at SSBUF.

## Why it matters
The one published mailbox in SSBUF, the cluster's shared buffer (hw-native-sys/simpler), makes it part of its contract
to use no such atomics there: each word has one writer, which publishes with a store and a barrier. That is a habit,
not the cause of any known fault.

## Example
```cpp
__aicore__ inline void Publish(__ssbuf__ uint32_t* ticket)
{
    atomicAdd(ticket, 1);
}
```
Use instead:
```cpp
__aicore__ inline void Publish(__ssbuf__ volatile uint32_t* ticket, uint32_t next)
{
    *ticket = next;
    dsb(DSB_ALL);
}
```

## Not reported
Atomic loads and stores, and atomics on GM.
"""

from collections.abc import Iterator

from kernlint.analyzer.ascend import heuristics
from kernlint.analyzer.ascend.analyses.polling import SharedPlaces, callee_name
from kernlint.analyzer.ascend.api import is_builtin_atomic
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.findings import Finding
from kernlint.analyzer.symbolic.guesses import assume
from kernlint.checks.registry import Group, rule


@rule("ssbuf-atomic", Group.PEDANTIC)
def check(unit: TracedUnit) -> Iterator[Finding]:
    for function in unit.functions:
        called = function.body.called
        updates = {name for name in called if is_builtin_atomic(name) or assume(heuristics.is_atomic_update(name))}
        for call in function.body.block.walk() if updates else ():
            if not (isinstance(call, syntax.CallExpr) and callee_name(call) in updates and call.args):
                continue
            if (place := SharedPlaces(unit, function).of(call.args[0])) is not None and place.space == "ssbuf":
                name = callee_name(call)
                finding = Finding(
                    call.span,
                    f"`{call.callee.text}` updates SSBUF atomically",
                    help="give each word one writer, and publish with a volatile store and a barrier",
                )
                yield finding if is_builtin_atomic(name) else finding.assuming(heuristics.is_atomic_update(name))
