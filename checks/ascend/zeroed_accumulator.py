"""An accumulator is updated under a shrinking mask in zeroing mode.

## Why it matters
Register operations set the lanes outside their mask to zero unless told to merge. In a last pass that is only partly
full, this wipes what all earlier passes gathered in the other lanes.

## Example
```cpp
__simd_vf__ inline void Sum(__ubuf__ float* to, __ubuf__ float* from, uint32_t count)
{
    Reg::RegTensor<float> sum, value;
    Reg::MaskReg all = Reg::CreateMask<float>();
    Reg::Duplicate(sum, 0.0f);
    uint16_t passes = (count + 63) / 64;
    for (uint16_t i = 0; i < passes; i++) {
        Reg::MaskReg live = Reg::UpdateMask<float>(count);
        Reg::LoadAlign(value, from + i * 64);
        Reg::Add(sum, sum, value, live);
    }
    Reg::StoreAlign(to, sum, all);
}
```
Use instead:
```cpp
__simd_vf__ inline void Sum(__ubuf__ float* to, __ubuf__ float* from, uint32_t count)
{
    Reg::RegTensor<float> sum, value;
    Reg::MaskReg all = Reg::CreateMask<float>();
    Reg::Duplicate(sum, 0.0f);
    uint16_t passes = (count + 63) / 64;
    for (uint16_t i = 0; i < passes; i++) {
        Reg::MaskReg live = Reg::UpdateMask<float>(count);
        Reg::LoadAlign(value, from + i * 64);
        Reg::Add<float, Reg::MaskMergeMode::MERGING>(sum, sum, value, live);
    }
    Reg::StoreAlign(to, sum, all);
}
```

## Not reported
Registers that nothing reads after the loop, such as indices; masks that stay the same in every pass; and loops whose
masks are all full, or that make at most one pass. Accumulators of which only lane 0 matters.

## Fix
Adds `MaskMergeMode::MERGING` to `Add`, `Max` or `Min`; the other operations lack that mode. The results change, so it
is verified only by a program that checks them and fails before the fix. It is refused where a short row would now keep
a start value that is not zero.
"""

from collections.abc import Iterator

from kernlint.analyzer.ascend.analyses.registers import (
    covers_all_lanes,
    function_of,
    inherited,
    is_read_after,
    last_writer,
    registers_of,
    writers,
)
from kernlint.analyzer.ascend.analyses.tail_masks import LastMaskUse, countdowns
from kernlint.analyzer.ascend.api import OpKind, Trait
from kernlint.analyzer.ascend.ir.events import Loop, Op
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.ascend.ir.objects import Object
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.findings import Finding
from kernlint.checks.registry import Group, rule


@rule("zeroed-accumulator", Group.CORRECTNESS)
def check(unit: TracedUnit) -> Iterator[Finding[LastMaskUse]]:
    for use in (use for kernel in unit.kernels for use in _zeroed_accumulators(kernel)):
        if span := use.op.span_of_fault(unit.source.path, use.loop):
            yield Finding(
                span,
                f"`{use.op.spelling}` zeroes the lanes of `{use.accumulator.name}` that a partial last mask leaves out",
                related=[(use.maker.span, "the mask shrinks to the tail here")],
                help="use `MaskMergeMode::MERGING`, or neutralise the tail's other lanes and update under a full mask",
                subject=use,
            )


def _zeroed_accumulators(kernel: Kernel) -> Iterator[LastMaskUse]:
    yield from _zeroed_by_a_last_pass(kernel)
    yield from _zeroed_by_a_peeled_tail(kernel)


def _zeroed_by_a_last_pass(kernel: Kernel) -> Iterator[LastMaskUse]:
    for countdown in countdowns(kernel):
        loop, mask = countdown.loop, countdown.maker.targets[0]
        in_place_ops = (op for op in loop.ops(OpKind.REGISTER) if op.targets and op.targets[0] in op.sources)
        updates = [op for op in in_place_ops if op.mask is mask and op.has(Trait.ACCUMULATES) and _zeroes(op)]
        carried = inherited(loop.events) if updates else set()
        if carried.isdisjoint(op.targets[0] for op in updates) or not countdown.may_end_short:
            continue
        for op in updates:
            register = op.targets[0]
            if register in carried and register.kind == "register" and last_writer(op, mask) is countdown.maker:
                in_place = all(
                    each.has(Trait.ACCUMULATES) and register in each.sources for each in writers(loop, register)
                )
                if in_place and _is_used_later(register, loop) and not _needs_one_lane(op, register, loop):
                    yield LastMaskUse(op, register, loop, countdown.maker)


def _zeroed_by_a_peeled_tail(kernel: Kernel) -> Iterator[LastMaskUse]:
    """Finds a loop that fills all lanes, then one more update for the tail, then a reduction of all lanes."""
    for reduction in (
        op for op in kernel.ops(OpKind.REGISTER) if op.has(Trait.REDUCES_ALL_LANES) and len(op.sources) == 2
    ):
        register = reduction.sources[0]
        updates = [each for each in writers(function_of(reduction), register) if each.order < reduction.order]
        if len(updates) < 2:
            continue
        filling, op = updates[-2:]
        if op.mask is None or not filling.loops or op.is_inside(filling.loops[0]):
            continue
        if not all(each.has(Trait.ACCUMULATES) and register in each.sources for each in (filling, op)):
            continue
        maker = last_writer(op, op.mask)
        is_partial = maker is not None and maker.has(Trait.COUNTS_DOWN) and not _covers_all(op, register)
        if maker and is_partial and _zeroes(op) and _covers_all(filling, register) and _covers_all(reduction, register):
            yield LastMaskUse(op, register, filling.loops[0], maker)


def _covers_all(op: Op, register: Object) -> bool:
    return op.mask is not None and covers_all_lanes(op.mask, op, register.type.element)


def _needs_one_lane(update: Op, register: Object, loop: Loop) -> bool:
    """Whether only lane 0 matters, which every mask has: the terms are reductions, or no other lane is stored."""
    terms = (last_writer(update, each) for each in update.sources if each not in (register, update.mask))
    if any(term is not None and term.has(Trait.REDUCES_ALL_LANES) for term in terms):
        return True
    holders = {register}
    for op in (op for op in function_of(loop).ops() if op.order > loop.order and not op.is_inside(loop)):
        if holders.isdisjoint(registers_of(op)[0]) or _takes_first_lane(op):
            continue
        if not (op.has(Trait.BASIC_ARITHMETIC) or op.has(Trait.ACCUMULATES)):
            return False
        holders.update(op.targets)
    return all(each.born > function_of(loop).order for each in holders)


def _takes_first_lane(op: Op) -> bool:
    maker = last_writer(op, op.mask) if op.mask else None
    return any("FIRST_ELEMENT" in mode for mode in op.modes) or (maker is not None and "VL1" in maker.modes)


def _is_used_later(register: Object, loop: Loop) -> bool:
    later = (op for op in function_of(loop).ops() if op.order > loop.order and not op.is_inside(loop))
    return any(register in registers_of(op)[0] for op in later) and is_read_after(loop, register)


def _zeroes(op: Op) -> bool:
    """Whether an update zeroes masked-off lanes.

    Its second template argument decides, and may be a template parameter.
    """
    return op.modes[1:2] in ([], ["ZEROING"])
