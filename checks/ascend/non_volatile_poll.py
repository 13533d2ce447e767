"""A loop waits on shared memory through a pointer that is not `volatile`.

## Why it matters
Nothing in the loop writes the word, so the compiler may read it once and then spin on that copy for ever.

## Example
```cpp
__aicore__ inline void Await(__gm__ uint32_t* ready)
{
    while (*ready == 0) {
    }
}
```
Use instead:
```cpp
__aicore__ inline void Await(__gm__ volatile uint32_t* ready)
{
    while (*ready == 0) {
    }
}
```

## Not reported
Reads that are `volatile` through the pointer, a cast or the member; searches, whose address moves; and loops with a
call, inline assembly or a store, any of which may make the compiler read again.
"""

from collections.abc import Iterator

from kernlint.analyzer.ascend.analyses.polling import polls
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.findings import Finding
from kernlint.checks.registry import Group, rule


@rule("non-volatile-poll", Group.HAZARD)
def check(unit: TracedUnit) -> Iterator[Finding]:
    for poll in polls(unit):
        if poll.may_be_hoisted:
            yield Finding(
                poll.read.span,
                f"`{' '.join(poll.read.text.split())}` is polled but not volatile, so it may be read only once",
                related=[(poll.loop.header, "this loop waits for another core to change it")],
                help="read the word through a `volatile` pointer or member",
            )
