"""A kernel ends with atomic stores or the counter mask mode still on.

## Why it matters
Both are settings of the core, which outlast the kernel. Code that runs there next without resetting them adds to GM
where it means to overwrite it, or takes its masks for counts.

## Example
```cpp
__global__ __aicore__ void accumulate(GlobalTensor<float> sums, LocalTensor<float> part)
{
    SetAtomicAdd<float>();
    DataCopy(sums, part, 256);
}
```
Use instead:
```cpp
__global__ __aicore__ void accumulate(GlobalTensor<float> sums, LocalTensor<float> part)
{
    SetAtomicAdd<float>();
    DataCopy(sums, part, 256);
    SetAtomicNone();
}
```

## Not reported
Helpers, whose caller may reset the mode; a reset under a condition; kernels that go on to call code which cannot be
followed. A call that takes a count resets the mask mode itself, and `TPipe::Reset` resets both.

## Fix
Adds the reset at the end of an entry point that has no `return` after the mode is set.
"""

from collections.abc import Callable, Iterator

from kernlint.analyzer.ascend.analyses.whole_kernels import is_whole, unseen_code
from kernlint.analyzer.ascend.api import OpKind, Trait
from kernlint.analyzer.ascend.api.structures import long_form
from kernlint.analyzer.ascend.ir.conditions import Guards
from kernlint.analyzer.ascend.ir.events import Call, Jump, Op
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.findings import Finding
from kernlint.checks.registry import Group, rule


def _ends_atomics(op: Op) -> bool:
    return op.has(Trait.ATOMICS_OFF)


def _ends_counting(op: Op) -> bool:
    is_counted = op.kind is OpKind.COMPUTE and long_form(op.api, len(op.args)) is None
    return is_counted or op.has(Trait.COUNTER_MASK_OFF)


_MODES = (
    (Trait.ATOMICS_ON, _ends_atomics, "atomic stores", "call `SetAtomicNone` after the last atomic store"),
    (Trait.COUNTER_MASK_ON, _ends_counting, "the counter mask mode", "call `SetMaskNorm` after the last use"),
)


@rule("mode-left-on", Group.CORRECTNESS)
def check(unit: TracedUnit) -> Iterator[Finding[tuple[Kernel, Op]]]:
    for kernel in unit.kernels:
        for trait, ends, mode, remedy in _MODES:
            switches = [op for op in kernel.ops(OpKind.OTHER) if op.has(trait)]
            for op in switches if switches and kernel.complete and is_whole(kernel) else ():
                resets = _resets_after(kernel, op, ends)
                jump = _return_before(kernel, op, resets) if resets else None
                if (jump or not resets) and (span := op.span_in(unit.source.path)) and Guards().is_live(op):
                    related = [(jump.span, "this skips the reset")] if jump else []
                    message = f"the kernel {'can end' if jump else 'ends'} with {mode} still on"
                    yield Finding(span, message, related, remedy, subject=(kernel, op))


def _resets_after(kernel: Kernel, switch: Op, ends: Callable[[Op], bool]) -> list[Op]:
    """All that may switch the mode off."""
    unseen = set(unseen_code(kernel))
    later = (op for op in kernel.ops() if op.order > switch.order)
    return [op for op in later if op in unseen or op.kind is OpKind.RESET or ends(op)]


def _return_before(kernel: Kernel, switch: Op, resets: list[Op]) -> Jump | None:
    guards = Guards()
    for jump in kernel.events:
        if isinstance(jump, Jump) and switch.order < jump.order < resets[0].order and isinstance(jump.target, Call):
            if all(op.is_inside(jump.target) for op in resets) and guards.nested(switch, jump):
                return jump
    return None
