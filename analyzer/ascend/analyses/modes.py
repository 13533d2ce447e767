"""Finds settings of the core that a kernel switches on, and does not switch off again."""

from collections.abc import Callable, Iterator

from kernlint.analyzer.ascend.analyses.whole_kernels import is_whole, unseen_code
from kernlint.analyzer.ascend.api import OpKind, Trait
from kernlint.analyzer.ascend.ir.conditions import Guards
from kernlint.analyzer.ascend.ir.events import Call, Jump, Op
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.findings import Finding


def left_on(
    unit: TracedUnit, trait: Trait, ends: Callable[[Op], bool], mode: str, remedy: str
) -> Iterator[Finding[tuple[Kernel, Op]]]:
    """Calls with `trait` switch the mode on, and those that `ends` accepts switch it off."""
    for kernel in unit.kernels:
        switches = [op for op in kernel.ops(OpKind.OTHER) if op.has(trait)]
        if not (switches and kernel.complete and is_whole(kernel)):
            continue
        all_resets = _resets(kernel, ends)
        for op in switches:
            resets = [reset for reset in all_resets if reset.order > op.order]
            jump = _return_before(kernel, op, resets) if resets else None
            if (jump or not resets) and (span := op.span_in(unit.source.path)) and Guards().is_live(op):
                related = [(jump.span, "this skips the reset")] if jump else []
                message = f"the kernel {'can end' if jump else 'ends'} with {mode} still on"
                yield Finding(span, message, related, remedy, subject=(kernel, op))


def _resets(kernel: Kernel, ends: Callable[[Op], bool]) -> list[Op]:
    """All that may switch the mode off."""
    unseen = set(unseen_code(kernel))
    return [op for op in kernel.ops() if op in unseen or op.kind is OpKind.RESET or ends(op)]


def _return_before(kernel: Kernel, switch: Op, resets: list[Op]) -> Jump | None:
    guards = Guards()
    for jump in kernel.events:
        if not isinstance(jump, Jump) or not switch.order < jump.order < resets[0].order:
            continue
        call = jump.target
        if isinstance(call, Call) and all(op.is_inside(call) for op in resets) and guards.nested(switch, jump):
            return jump
    return None
