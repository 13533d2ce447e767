"""How much UB a kernel must leave to the cache of its SIMT threads.

The cache gets what a launch does not declare as its own, from 32 KiB up to 128. An operator's host declares that with
`SetLocalMemorySize`, and a program in the middle of `<<<cores, size, stream>>>`.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from math import prod

from kernlint.analyzer.ascend.analyses.budget import Budget
from kernlint.analyzer.ascend.api import OPAQUE_KINDS, Trait
from kernlint.analyzer.ascend.host.launched import launches_directly, launches_of
from kernlint.analyzer.ascend.ir.buffers import exclusive
from kernlint.analyzer.ascend.ir.conditions import for_other_launches
from kernlint.analyzer.ascend.ir.events import Event, Op
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.cpp.includes import includers, lexed
from kernlint.analyzer.cpp.tokens import Tokens
from kernlint.analyzer.source import Span
from kernlint.analyzer.targets import ASCEND950, KIB

SMALLEST_CACHE, LARGEST_CACHE = 32 * KIB, 128 * KIB


def reserved_bytes(budget: Budget, beside: Sequence[Event] = ()) -> int:
    """What must stay unallocated where the budget's anchors run, or some other events."""
    starts = threads_beside(budget.kernel, beside or [each.op for each in budget.anchors])
    return budget.scratch_bytes + (cache_bytes(budget.kernel, starts) if starts else 0)


def threads_beside(kernel: Kernel, events: Sequence[Event]) -> list[Op]:
    """The starts of threads that one launch may run together with some events. With no events, all."""

    def is_apart(op: Op, event: Event) -> bool:
        is_fixed = not any(arm.condition.traits for arm in op.guards)
        return (is_fixed and exclusive(op, event)) or for_other_launches(op.guards, event.guards)

    starts = (op for op in kernel.ops(*OPAQUE_KINDS) if op.has(Trait.LAUNCHES))
    return [op for op in starts if not events or not all(is_apart(op, each) for each in events)]


def cache_bytes(kernel: Kernel, events: Sequence[Event]) -> int:
    """The most that the cache takes in the launches that reach some events."""
    if sizes := launch_sizes(kernel):
        declared = min(_product(each.text) for each in sizes)
    else:
        spans = {each.span for each in events}
        reached = ((each, event) for each in launches_of(kernel.unit) for event in each.kernel.events)
        runs = [(each, event) for each, event in reached if type(event) is type(events[0]) and event.span in spans]
        lows = [
            case.of(case.tiling.declared_ub).low for each, run in runs for case in each.cases if case.may_reach(run)
        ]
        declared = int(max(0, min(lows))) if lows and all(each.cases for each, _ in runs) else 0
    return min(LARGEST_CACHE, max(SMALLEST_CACHE, ASCEND950.ub_bytes - declared))


def launch_sizes(kernel: Kernel) -> list[Span]:
    """The middle of each `<<<cores, size, stream>>>` of an entry point. Empty if one has another form."""
    unit, found = kernel.unit, []
    project, own = unit.project, unit.source.path
    paths = [own, *includers(project, own, unit.options.include_paths)] if kernel.is_entry_point else []
    for path in (each for each in dict.fromkeys(paths) if launches_directly(project, each)):
        tokens = Tokens(lexed(project, path).code)
        for index in tokens.find(kernel.name):
            opener = (tokens.template_partner(index + 1) or index) + 1 if tokens[index + 1] == "<" else index + 1
            if tokens[opener] != "<<<":
                continue
            ends = (at for at in tokens.outermost(range(opener + 1, len(tokens))) if tokens[at] in (",", ";"))
            first, last = next(ends, opener), next(ends, opener)
            if tokens[first] != "," or tokens[last] != ",":
                return []
            found.append(Span(project.source(path), tokens.start(first + 1), tokens.end(last - 1)))
    return found


def _product(text: str) -> int:
    """0 unless it is one of plain numbers."""
    factors = [re.fullmatch(r"([1-9]\d*)[uUlL]*", each.strip()) for each in text.split("*")]
    return prod(int(each[1]) if each else 0 for each in factors)
