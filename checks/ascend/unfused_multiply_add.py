"""A product is computed only to be added.

## Why it matters
`MulAddDst`, `MulDstAdd` and `Axpy` do both in one execute slot. They round once instead of twice, so low bits change,
which is why this rule is off by default.

## Example
```cpp
__simd_vf__ inline void Step(__ubuf__ float* x, __ubuf__ float* k, uint16_t n)
{
    Reg::RegTensor<float> v, w, product;
    Reg::MaskReg all = Reg::CreateMask<float>();
    for (uint16_t i = 0; i < n; ++i) {
        Reg::LoadAlign(v, x + i * 64);
        Reg::LoadAlign(w, k + i * 64);
        Reg::Mul(product, w, w, all);
        Reg::Add(v, v, product, all);
        Reg::StoreAlign(x + i * 64, v, all);
    }
}
```
Use instead:
```cpp
__simd_vf__ inline void Step(__ubuf__ float* x, __ubuf__ float* k, uint16_t n)
{
    Reg::RegTensor<float> v, w;
    Reg::MaskReg all = Reg::CreateMask<float>();
    for (uint16_t i = 0; i < n; ++i) {
        Reg::LoadAlign(v, x + i * 64);
        Reg::LoadAlign(w, k + i * 64);
        Reg::MulAddDst(v, w, w, all);
        Reg::StoreAlign(x + i * 64, v, all);
    }
}
```

## Not reported
Products with another reader, integer and unknown element types, differing masks, `MERGING` additions, and code outside
loops.
"""

from collections.abc import Iterator

from kernlint.analyzer.ascend.analyses.liveness import later_readers
from kernlint.analyzer.ascend.api import Combine, OpKind
from kernlint.analyzer.ascend.ir.events import Op
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.findings import Finding
from kernlint.checks.registry import Group, rule


@rule("unfused-multiply-add", Group.PEDANTIC)
def check(unit: TracedUnit) -> Iterator[Finding]:
    for visits in unit.own_ops(OpKind.REGISTER):
        adds = [_fusable_add(op) if op.loops else None for op in visits]
        multiply, add = visits[0], adds[0]
        if add and all(adds):
            yield Finding(
                multiply.span,
                f"`{multiply.targets[0].name}` is multiplied and then added, in two instructions",
                related=[(add.span, "its only reader")],
                help=f"use `{multiply.api.fused_form}`",
            )


def _fusable_add(multiply: Op) -> Op | None:
    """The addition that is the only reader of a floating-point product."""
    if not multiply.api.fused_form or len(multiply.targets) != 1:
        return None
    (product,) = multiply.targets
    readers = later_readers(multiply, product) if product.type.element.name in ("float", "half") else None
    if not readers or len(readers) != 1:
        return None
    (add,) = readers
    plain = add.api.operation is Combine.ADD and "MERGING" not in add.modes and add.args[1] is not add.args[2]
    return (
        add
        if plain and add.parent is multiply.parent and add.mask is multiply.mask and add.order > multiply.order
        else None
    )
