"""Traces code with a new guard: in every user, it must add up at least what is allocated."""

from __future__ import annotations

from collections.abc import Sequence

from kernlint.analyzer.ascend.analyses.budget import Budget
from kernlint.analyzer.ascend.ir.buffers import Allocation
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.project import Project
from kernlint.analyzer.symbolic.normal_form import polynomial_of
from kernlint.fixers.ascend.users import Users
from kernlint.fixers.registry import Refusal


def check_guard(project: Project, users: Users, budgets: Sequence[Budget], fewer: int, limit: int) -> None:
    """`project` has the guard, which falls back on `fewer` buffers. Raises `Refusal`."""
    rewritten: dict[Kernel, Kernel] = {}
    for unit in users.units:
        if any(kernel.unit is unit for kernel in users.kernels):
            changed = type(unit)(project.source(unit.source.path), project, unit.options)
            rewritten.update(zip(unit.kernels, changed.kernels, strict=False))
    for budget in budgets:
        kernel = rewritten[budget.kernel]
        anchors = [_counterpart(each, budget.kernel, kernel) for each in budget.anchors]
        guarded = Budget(kernel, anchors)
        held_to = guarded.guard_limit()
        if anchors[0].count.const is not None:
            held_to = 0 if anchors[0].count.is_exactly(fewer) else guarded.most_bytes({})
        old, new = ([repr(polynomial_of(each.size)) for each in side] for side in (budget.anchors, anchors))
        if held_to is None or held_to > limit or old != new:
            raise Refusal(f"`{kernel.name}` allocates sizes that are not known where the queues are set up")


def _counterpart(allocation: Allocation, kernel: Kernel, rewritten: Kernel) -> Allocation:
    """The same set-up of the same queue, in a trace of the rewritten code."""
    old, new = (
        [each for each in side.allocations if each.buffer.name == allocation.buffer.name]
        for side in (kernel, rewritten)
    )
    if len(old) != len(new):
        raise Refusal("the guard could not be checked in every kernel that runs it")
    return new[old.index(allocation)]
