"""Independent streams of register instructions are written one after the other.

## Why it matters
Each stream waits on its own results while the second execute slot stays empty. Interleaved, each with its own
temporaries, they fill each other's waits. Much good code has this shape, so the rule is off unless a profile shows a
low execute IPC.

## Example
```cpp
__simd_vf__ inline void Totals(__ubuf__ float* x, __ubuf__ float* y, uint16_t n)
{
    Reg::RegTensor<float> a, b, v, w;
    Reg::MaskReg all = Reg::CreateMask<float>();
    Reg::Duplicate(a, 0.0f);
    Reg::Duplicate(b, 0.0f);
    for (uint16_t i = 0; i < n; ++i) {
        Reg::LoadAlign(v, x + i * 64);
        Reg::Add(a, a, v, all);
    }
    for (uint16_t i = 0; i < n; ++i) {
        Reg::LoadAlign(w, y + i * 64);
        Reg::Add(b, b, w, all);
    }
    Reg::StoreAlign(x, a, all);
    Reg::StoreAlign(y, b, all);
}
```
Use instead:
```cpp
__simd_vf__ inline void Totals(__ubuf__ float* x, __ubuf__ float* y, uint16_t n)
{
    Reg::RegTensor<float> a, b, v, w;
    Reg::MaskReg all = Reg::CreateMask<float>();
    Reg::Duplicate(a, 0.0f);
    Reg::Duplicate(b, 0.0f);
    for (uint16_t i = 0; i < n; ++i) {
        Reg::LoadAlign(v, x + i * 64);
        Reg::Add(a, a, v, all);
        Reg::LoadAlign(w, y + i * 64);
        Reg::Add(b, b, w, all);
    }
    Reg::StoreAlign(x, a, all);
    Reg::StoreAlign(y, b, all);
}
```

## Not reported
Streams that depend on each other, loops of different lengths or with no chain from pass to pass, and straight runs
under 24 instructions, which the vector unit overlaps by itself.
"""

from collections.abc import Iterator

from kernlint.analyzer.ascend.chains import serialized_streams
from kernlint.analyzer.ascend.events import Loop
from kernlint.analyzer.ascend.unit import Unit
from kernlint.analyzer.findings import Finding
from kernlint.checks.registry import Group, rule


@rule("serialized-streams", Group.PEDANTIC)
def check(unit: Unit) -> Iterator[Finding]:
    for kernel in unit.kernels:
        for streams in serialized_streams(kernel):
            first, second = (each.header if isinstance(each, Loop) else each.span for each in streams)
            yield Finding(
                second,
                f"this stream does not depend on the one from line {first.line}, yet starts only after it",
                related=[(first, "the first stream")],
                help="interleave the two, each with its own registers",
            )
