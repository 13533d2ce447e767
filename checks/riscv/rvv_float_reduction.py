"""A floating-point vector reduction can hang the Saturn vector unit.

## Why it matters
On one FPGA build of Saturn OPU (VLEN 128), `vfredusum.vs` on four floats never
retired. That hang is *confirmed*. `vfredmax.vs`, `vfredmin.vs` and
`vfwredusum.vs` are *suspected*; the two ordered sums were *not probed*. The
message says which, and `--statistics` counts each opcode.

The rule reads intrinsics, inline assembly, `.s` and `.S` files, `.insn` and
`.word` encodings, and objdump listings. It runs only for target `saturn-opu`.

## Example
```c
// kernlint: target=saturn-opu
#include <riscv_vector.h>

float total(const float* values, size_t vl)
{
    vfloat32m1_t zero = __riscv_vfmv_s_f_f32m1(0.0f, 1);
    vfloat32m1_t sum = __riscv_vfredusum_vs_f32m1_f32m1(__riscv_vle32_v_f32m1(values, vl), zero, vl);
    return __riscv_vfmv_f_s_f32m1_f32(sum);
}
```
Use instead:
```c
// kernlint: target=saturn-opu
#include <stddef.h>

__attribute__((noinline, target("arch=rv64gc"))) float total(const float* values, size_t count)
{
    volatile float sum = 0.0f;
    for (size_t i = 0; i < count; i++) sum = sum + values[i];
    return sum;
}
```

## Not reported
Integer reductions, which work. Plain C loops, although a compiler may turn them
into these instructions: lint the output of `objdump -d` to see what it did.

## Fix
Unsafe. Replaces the intrinsic by a function with the same arguments that reduces
the lanes in a scalar helper, which cannot be vectorised again. Sums run in lane
order, so low bits may change. No emulator shows the hang, and the same build
has hung with no reduction in the binary, so the fix stays `unverified`.
Assembly, unprefixed or pasted names and explicit rounding modes are left to you.
"""

from collections.abc import Iterator

from kernlint.analyzer.findings import Finding
from kernlint.analyzer.riscv import VectorCode
from kernlint.analyzer.riscv.opcodes import OpcodeStatus, Spelling
from kernlint.checks.registry import Group, rule

_RISK = {
    OpcodeStatus.CONFIRMED: "is confirmed to hang the Saturn vector unit",
    OpcodeStatus.SUSPECTED: "is suspected of hanging the Saturn vector unit",
    OpcodeStatus.NOT_PROBED: "was not probed on the Saturn vector unit, but is suspected with the rest of its family",
}


@rule("rvv-float-reduction", Group.HAZARD, targets=("saturn-opu",))
def check(code: VectorCode) -> Iterator[Finding]:
    for use in code.uses:
        if use.opcode.is_reduction:
            yield Finding(
                use.span,
                f"{use.description} {_RISK[use.opcode.status]}",
                help="reduce in a `noinline` scalar function that is compiled without the vector extension",
                subject=use if use.spelling is Spelling.INTRINSIC else None,
                variant=use.opcode.label,
            )
