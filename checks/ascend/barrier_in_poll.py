"""A polling loop runs a barrier even when the word has not changed.

## Why it matters
A barrier is needed once, after the hit, to order what is read next. On each miss it only stalls the core. This is a
habit of one repaired mailbox (hw-native-sys/simpler), not the cause of any known fault.

## Example
```cpp
__aicore__ inline void Await(__ssbuf__ volatile uint32_t* ready)
{
    while (*ready == 0) {
        dsb(DSB_ALL);
    }
}
```
Use instead:
```cpp
__aicore__ inline void Await(__ssbuf__ volatile uint32_t* ready)
{
    while (*ready == 0) {
    }
    dsb(DSB_ALL);
}
```

## Not reported
Barriers under a condition or after a `continue`, and cache invalidation, which a poll on GM needs.
"""

from collections.abc import Iterator

from kernlint.analyzer.ascend.analyses.polling import polls
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.findings import Finding
from kernlint.checks.registry import Group, rule


@rule("barrier-in-poll", Group.PEDANTIC)
def check(unit: TracedUnit) -> Iterator[Finding]:
    for poll in polls(unit):
        if barrier := poll.barrier_on_miss:
            yield Finding(
                barrier.span,
                f"`{barrier.callee.text}` runs on every miss of this polling loop",
                related=[(poll.read.span, "the word is polled here")],
                help="run the barrier once, after the hit",
            )
