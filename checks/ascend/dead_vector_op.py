"""A register instruction computes a result that nothing reads.

## Why it matters
At best the compiler removes it; otherwise it takes a slot in every pass. Often it shows a slip: a later instruction
reads the wrong register.

## Example
```cpp
__simd_vf__ inline void Step(__ubuf__ float* x, __ubuf__ float* k, uint16_t n)
{
    Reg::RegTensor<float> v, square;
    Reg::MaskReg all = Reg::CreateMask<float>();
    for (uint16_t i = 0; i < n; ++i) {
        Reg::LoadAlign(v, x + i * 64);
        Reg::Mul(square, v, v, all);
        Reg::StoreAlign(x + i * 64, v, all);
    }
}
```
Use instead:
```cpp
__simd_vf__ inline void Step(__ubuf__ float* x, __ubuf__ float* k, uint16_t n)
{
    Reg::RegTensor<float> v, square;
    Reg::MaskReg all = Reg::CreateMask<float>();
    for (uint16_t i = 0; i < n; ++i) {
        Reg::LoadAlign(v, x + i * 64);
        Reg::Mul(square, v, v, all);
        Reg::StoreAlign(x + i * 64, square, all);
    }
}
```

## Not reported
Results that any template instantiation or `#if` arm reads, registers passed to a helper, `Duplicate` as a defensive
start value, instructions with two results, and loads that move a pointer.
"""

from collections.abc import Iterator

from kernlint.analyzer.ascend.analyses.liveness import later_readers
from kernlint.analyzer.ascend.api import OpKind, Trait
from kernlint.analyzer.ascend.ir.events import Call, Op
from kernlint.analyzer.ascend.ir.objects import Object
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.findings import Finding
from kernlint.checks.registry import Group, rule


@rule("dead-vector-op", Group.PERF)
def check(unit: TracedUnit) -> Iterator[Finding]:
    for visits in unit.own_ops(OpKind.REGISTER):
        if all(map(_is_dead, visits)):
            op = visits[0]
            yield Finding(
                op.span,
                f"nothing reads what `{op.spelling}` leaves in `{op.targets[0].name}`",
                help="remove the instruction, or use its result",
            )


def _is_dead(op: Op) -> bool:
    """Whether an instruction's result is unread in every instantiation and build of its function."""
    does_no_work = op.has(Trait.NO_INSTRUCTION) or op.has(Trait.FILLS)
    if op.writes or len(op.targets) != 1 or does_no_work or {"POST_MODE_UPDATE", "STORE_REG"} & set(op.modes):
        return False
    (register,) = op.targets
    if register.parent is not None or register.escaped:
        return False
    return register.kind == "register" and later_readers(op, register) == [] and _sees_every_use(op, register)


def _sees_every_use(op: Op, register: Object) -> bool:
    """Whether the trace holds every use of a register. It lacks the arms that template arguments rule out."""
    call = op.call
    function = call.function if call else None
    if call is None or function is None or register.node not in function.body.locals:
        return False
    if function.file.hides_code_in(function.start, function.extent.end):
        return False
    events = list(call.walk())
    if any(
        isinstance(event, Call) and register in event.bindings.values() and event.order > op.order for event in events
    ):
        return False
    traced = [event.node for event in events if isinstance(event, Op | Call) and event.call is call]
    mentions = (
        node for node in function.body.block.walk() if isinstance(node, syntax.Name) and node.name == register.name
    )
    return all(any(node.start <= name.start < node.end for node in traced) for name in mentions)
