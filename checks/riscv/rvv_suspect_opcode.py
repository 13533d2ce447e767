"""A vector instruction, other than a reduction, is suspected of hanging the Saturn vector unit.

## Why it matters
`vrgather.vi`, `vfslide1down.vf` and `vfsqrt.v` were in programs that hung on one
FPGA build of Saturn OPU. None was shown to be the cause, and a later square-root
test passed. Select this rule to complete the `--statistics` inventory while
narrowing a hang down.

## Example
```c
// kernlint: target=saturn-opu
#include <riscv_vector.h>

vfloat32m1_t root(vfloat32m1_t x, size_t vl) { return __riscv_vfsqrt_v_f32m1(x, vl); }
```
Use instead:
```c
// kernlint: target=saturn-opu
#include <math.h>

__attribute__((noinline, target("arch=rv64gc"))) float root(float x) { return sqrtf(x); }
```

## Not reported
Gathers by a vector or by a variable index, which are other instructions.
"""

from collections.abc import Iterator

from kernlint.analyzer.findings import Finding
from kernlint.analyzer.riscv import VectorCode
from kernlint.checks.registry import Group, rule


@rule("rvv-suspect-opcode", Group.PEDANTIC, targets=("saturn-opu",))
def check(code: VectorCode) -> Iterator[Finding]:
    for use in code.uses:
        if not use.opcode.is_reduction:
            yield Finding(
                use.span,
                f"{use.description} is suspected of hanging the Saturn vector unit",
                help="if this code hangs, run the instruction on its own to rule it in or out",
                variant=use.opcode.label,
            )
