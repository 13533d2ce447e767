"""An accumulator is reduced under the mask that its loop's last pass left behind.

## Why it matters
The last mask covers only the tail. Earlier passes filled every lane of the accumulator, and the lanes beyond the tail
are left out of the result. Lengths that are a multiple of the lane count, or that fit one register, hide the fault.

## Example
```cpp
__simd_vf__ inline void Sum(__ubuf__ float* to, __ubuf__ float* from, uint32_t count)
{
    Reg::RegTensor<float> sum, value;
    Reg::MaskReg live, all = Reg::CreateMask<float>();
    Reg::Duplicate(sum, 0.0f);
    uint16_t passes = (count + 63) / 64;
    for (uint16_t i = 0; i < passes; i++) {
        live = Reg::UpdateMask<float>(count);
        Reg::LoadAlign(value, from + i * 64);
        Reg::Add<float, Reg::MaskMergeMode::MERGING>(sum, sum, value, live);
    }
    Reg::Reduce<Reg::ReduceType::SUM>(value, sum, live);
    Reg::StoreAlign(to, value, all);
}
```
Use instead:
```cpp
__simd_vf__ inline void Sum(__ubuf__ float* to, __ubuf__ float* from, uint32_t count)
{
    Reg::RegTensor<float> sum, value;
    Reg::MaskReg live, all = Reg::CreateMask<float>();
    Reg::Duplicate(sum, 0.0f);
    uint16_t passes = (count + 63) / 64;
    for (uint16_t i = 0; i < passes; i++) {
        live = Reg::UpdateMask<float>(count);
        Reg::LoadAlign(value, from + i * 64);
        Reg::Add<float, Reg::MaskMergeMode::MERGING>(sum, sum, value, live);
    }
    Reg::Reduce<Reg::ReduceType::SUM>(value, sum, all);
    Reg::StoreAlign(to, value, all);
}
```

## Not reported
Loops whose last mask is full: `n - 1` passes with the tail peeled, a count of passes that rounds down, or a length
that is a multiple of the lane count. Loops of at most one pass, and reductions inside the loop.
"""

from collections.abc import Iterator

from kernlint.analyzer.ascend.analyses.registers import function_of, inherited, writers
from kernlint.analyzer.ascend.analyses.tail_masks import Countdown, LastMaskUse, countdown_of, countdowns
from kernlint.analyzer.ascend.api import OpKind, Trait
from kernlint.analyzer.ascend.ir.events import Loop, Op
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.ascend.ir.objects import Object
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.findings import Finding
from kernlint.analyzer.symbolic.opcodes import Opcode
from kernlint.analyzer.symbolic.values import Value
from kernlint.checks.registry import Group, rule


@rule("tail-mask-reduce", Group.CORRECTNESS)
def check(unit: TracedUnit) -> Iterator[Finding]:
    for op, accumulator, loop, maker in (use for kernel in unit.kernels for use in _reductions_under_last_mask(kernel)):
        if span := op.span_of_fault(unit.source.path, loop):
            yield Finding(
                span,
                f"`{accumulator.name}` is reduced under the last pass's mask, which leaves out lanes of earlier passes",
                related=[(maker.span, "the mask shrinks to the tail here")],
                help="reduce under a mask of all lanes, and keep the tail's other lanes out of the accumulator",
            )


def _accumulators(loop: Loop) -> set[Object]:
    updates = (op for op in loop.ops(OpKind.REGISTER) if op.has(Trait.ACCUMULATES) or op.has(Trait.PASSES_ON))
    written = {target for op in updates for target in op.targets}
    return {register for register in written & inherited(loop.events) if register.kind == "register"}


def _reductions_under_last_mask(kernel: Kernel) -> Iterator[LastMaskUse]:
    for op in kernel.ops(OpKind.REGISTER):
        if not op.has(Trait.REDUCES) or op.mask is None:
            continue
        makers = [each for each in writers(function_of(op), op.mask) if each.order < op.order]
        countdown = _ending_short(makers[-1], kernel) if makers else None
        if countdown is None or op.is_inside(countdown.loop):
            continue
        if all(op.is_inside(arm) for arm in countdown.loop.guards):
            accumulators = _accumulators(countdown.loop)
            source = next((each for each in _origins(op, countdown.loop) if each in accumulators), None)
            if source is not None:
                yield LastMaskUse(op, source, countdown.loop, countdown.maker)


def _ending_short(maker: Op, kernel: Kernel) -> Countdown | None:
    """The countdown whose partial last mask this is.

    The loop's last pass makes it, or later code from the count left.
    """
    count = maker.args[0] if maker.has(Trait.COUNTS_DOWN) and maker.args else None
    if isinstance(count, Value) and count.op is Opcode.AFTER:
        for earlier in countdowns(kernel):
            if earlier.loop.following[earlier.counter] is count.args[1] and earlier.loop.trips is not None:
                return earlier._replace(maker=maker)
    countdown = countdown_of(maker)
    return countdown if countdown is not None and countdown.may_end_short else None


def _origins(op: Op, loop: Loop) -> list[Object]:
    """The registers written by a loop from which a later operation's operands are computed."""
    needed = [register for register in op.sources if register.kind == "register"]
    for earlier in reversed(function_of(op).ops(OpKind.REGISTER)):
        if loop.order < earlier.order < op.order and not earlier.is_inside(loop) and set(earlier.targets) & set(needed):
            needed = [register for register in needed if register not in earlier.targets]
            needed += () if earlier.has(Trait.REDUCES) else earlier.sources
    return needed
