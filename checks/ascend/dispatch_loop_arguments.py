"""A dispatch loop takes more than eight arguments and is not force-inlined.

## Why it matters
On an Ascend 950DT with CANN 9.2.0, an on-core scheduler whose dispatch loop took ten arguments faulted and then timed
out. With eight arguments, or force-inlined, it ran correctly, provided that it also had no over-aligned local (see
`over-aligned-local`).

## What the evidence does not prove
It comes from one program, on one chip and one compiler (hw-native-sys/simpler,
`docs/troubleshooting/a5-hbg-ssbuf-local-state.md`). It shows no hardware limit of eight arguments and identifies no
faulty compiler pass. Nine arguments and plain `inline` were not tested. No host run shows the fault.

## Example
```cpp
__aicore__ void Serve(__gm__ volatile int* ticket, int a, int b, int c, int d, int e, int f, int g, int stop)
{
    while (true) {
        if (ticket[a * b + c * d + e * f + g] == stop) return;
    }
}
```
Use instead:
```cpp
struct Slot { int a, b, c, d, e, f, g; };

__aicore__ void Serve(__gm__ volatile int* ticket, const Slot* slot, int stop)
{
    while (true) {
        if (ticket[slot->a * slot->b + slot->c * slot->d + slot->e * slot->f + slot->g] == stop) return;
    }
}
```

## Not reported
Force-inlined functions, `__global__` entry points, vector functions, the loop's callees, and functions with neither
an unbounded loop nor a name like `dispatch…loop`.

## Fix
Forces inlining. The fix is unsafe and stays `unverified`, since only a device can show the fault. It is refused while
the file has an over-aligned local, because inlining did not help then.
"""

import re
from collections.abc import Iterator

from kernlint.analyzer.ascend.api import FORCE_INLINE_SPECIFIERS
from kernlint.analyzer.ascend.polling import unbounded_loops
from kernlint.analyzer.ascend.unit import Unit
from kernlint.analyzer.findings import Finding
from kernlint.checks.registry import Group, rule

_MOST_ARGUMENTS_SEEN_TO_WORK = 8
_EXEMPT = FORCE_INLINE_SPECIFIERS | {"__global__", "__simd_vf__", "__simt_vf__", "__simd_callee__", "__simt_callee__"}
_DISPATCH_NAME = re.compile(r"(?i)dispatch\w*loop")


@rule("dispatch-loop-arguments", Group.HAZARD)
def check(unit: Unit) -> Iterator[Finding]:
    for function in unit.functions:
        count = len(function.parameters)
        if count <= _MOST_ARGUMENTS_SEEN_TO_WORK or _EXEMPT & unit.symbols.specifiers(function):
            continue
        loops = unbounded_loops(function)
        if loops or _DISPATCH_NAME.search(function.name):
            yield Finding(
                function.span,
                f"dispatch loop `{function.name}` takes {count} arguments and is not force-inlined",
                related=[(loop.header, "this loop has no bound") for loop in loops[:1]],
                help="pass at most eight arguments, the rest in a struct by pointer, or force inlining",
                subject=function,
            )
