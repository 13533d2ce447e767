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

from kernlint.analyzer.ascend.polling import ssbuf_atomics
from kernlint.analyzer.ascend.unit import Unit
from kernlint.analyzer.findings import Finding
from kernlint.checks.registry import Group, rule


@rule("ssbuf-atomic", Group.PEDANTIC)
def check(unit: Unit) -> Iterator[Finding]:
    for call in ssbuf_atomics(unit):
        yield Finding(
            call.span,
            f"`{call.callee.text}` updates SSBUF atomically",
            help="give each word one writer, and publish with a volatile store and a barrier",
        )
