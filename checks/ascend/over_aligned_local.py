"""A device function keeps a local variable that is aligned to 64 bytes or more.

## Why it matters
On an Ascend 950DT with CANN 9.2.0, an on-core scheduler saw its own local state go wrong while that state held a
64-byte-aligned record. With natural alignment it ran correctly, provided that its dispatch loop also took at most
eight arguments or was force-inlined (see `dispatch-loop-arguments`). Inlining alone did not help.

## What the evidence does not prove
It comes from one program, on one chip and one compiler (hw-native-sys/simpler,
`docs/troubleshooting/a5-hbg-ssbuf-local-state.md`). No faulty compiler pass was identified, and it does not show that
every over-aligned local breaks. Alignments of 16 and 32 bytes were not tested. No host run shows the fault.

## Example
```cpp
struct alignas(64) Record { uint64_t ticks[6]; };

__global__ __aicore__ void Trace(__gm__ uint64_t* log)
{
    Record record{};
    log[0] = record.ticks[0];
}
```
Use instead:
```cpp
struct Record { uint64_t ticks[6]; };
struct Slot { alignas(64) Record record; };  // only the shared storage is aligned

__global__ __aicore__ void Trace(__gm__ uint64_t* log)
{
    Record record{};
    log[0] = record.ticks[0];
}
```

## Not reported
Pointers, references, static variables, objects in an address space such as `__gm__`, and host code. There is no
automatic fix, because removing `alignas` changes a layout that other code may share.
"""

from collections.abc import Iterator

from kernlint.analyzer.ascend.analyses.alignment import aligned_locals
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.findings import Finding
from kernlint.checks.registry import Group, rule

_OBSERVED_ALIGNMENT = 64


@rule("over-aligned-local", Group.HAZARD)
def check(unit: TracedUnit) -> Iterator[Finding]:
    for variable, alignment in aligned_locals(unit):
        if alignment.bytes < _OBSERVED_ALIGNMENT:
            continue
        path = ".".join(each.name for each in (variable, *alignment.chain))
        through = f" through `{path}`" if alignment.chain else ""
        members = [(member.span, f"`{member.name}` is held by value") for member in alignment.chain]
        yield Finding(
            variable.span,
            f"local `{variable.name}` is aligned to {alignment.bytes} bytes{through}",
            related=[*members, (alignment.origin, "the alignment comes from here")],
            help="give the local natural alignment, and align only the storage that is shared",
        )
