"""A chain of tensor operations passes each result through UB.

## Why it matters
Every step stores its result and the next loads it, so loads and stores outnumber the arithmetic. One vector function
keeps the chain in registers. Move all of it: half a chain can be slower. With `--cce-simd-vf-fusion` the compiler may
do this by itself, so the rule is off unless a profile shows the traffic.

## Example
```cpp
__aicore__ inline void Step(GlobalTensor<float> gm, LocalTensor<float> a, LocalTensor<float> b, uint32_t n)
{
    for (uint32_t row = 0; row < n; row++) {
        Muls(b, a[row * 64], -1.0f, 64);
        Exp(b, b, 64);
        Adds(b, b, 1.0f, 64);
        Div(a[row * 64], a[row * 64], b, 64);
    }
}
```
Use instead:
```cpp
__simd_vf__ inline void Step(__ubuf__ float* x, __ubuf__ float* k, uint16_t n)
{
    Reg::RegTensor<float> v, t;
    Reg::MaskReg all = Reg::CreateMask<float>();
    for (uint16_t i = 0; i < n; ++i) {
        Reg::LoadAlign(v, x + i * 64);
        Reg::Muls(t, v, -1.0f, all);
        Reg::Exp(t, t, all);
        Reg::Adds(t, t, 1.0f, all);
        Reg::Div(v, v, t, all);
        Reg::StoreAlign(x + i * 64, v, all);
    }
}
```

## Not reported
Chains of fewer than three elementwise operations, and chips other than the 950, which have no vector registers.
"""

from collections.abc import Iterator
from itertools import pairwise

from kernlint.analyzer.ascend.api import OpKind, Trait
from kernlint.analyzer.ascend.ir.events import Op
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.findings import Finding
from kernlint.checks.registry import Group, rule

_SHORTEST_CHAIN = 3


@rule("ub-round-trip", Group.PEDANTIC, targets=("ascend950",))
def check(unit: TracedUnit) -> Iterator[Finding]:
    for kernel in unit.kernels:
        for chain in _scratch_chains(kernel):
            if len(chain) >= _SHORTEST_CHAIN:
                yield Finding(
                    chain[0].span,
                    f"{len(chain)} operations, from `{chain[0].name}` to `{chain[-1].name}`, pass results through UB",
                    related=[(chain[-1].span, "the chain ends here")],
                    help="compute the whole chain in one vector function",
                )


def _scratch_chains(kernel: Kernel) -> Iterator[list[Op]]:
    """Runs of elementwise tensor calls in which each hands its result to the next through UB."""
    ops = [op for op in kernel.ops() if op.kind not in (OpKind.BARRIER, OpKind.GET, OpKind.ALLOC, OpKind.DEQUEUE)]
    chain: list[Op] = []
    for before, after in pairwise([*ops, None]):
        assert before is not None
        if _is_elementwise(before):
            chain.append(before)
        linked = chain and after is not None and _is_elementwise(after) and after.loops == before.loops
        if not (
            linked and after and any(read.memory is op.writes[0].memory for op in chain[-3:] for read in after.reads)
        ):
            if chain:
                yield chain
            chain = []


def _is_elementwise(op: Op) -> bool:
    return op.kind is OpKind.COMPUTE and op.has(Trait.BASIC_ARITHMETIC)
