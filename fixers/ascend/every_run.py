"""Checks a rewrite against every run of its loop, which may have other template arguments or sizes each time."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TypeVar

from kernlint.analyzer.ascend.ir.events import Loop
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.edits import Edit, apply_edits
from kernlint.fixers.registry import Refusal

Case = TypeVar("Case")


def every_run(loop: Loop, kernels: Iterable[Kernel], cases: Callable[[Kernel], dict[Loop, Case]]) -> list[Case]:
    """The rule's match for each time that the loop runs. Refuses if a run has none, since all will get the rewrite."""
    found: list[Case] = []
    for kernel in kernels:
        runs = [each for each in kernel.loops if each.span == loop.span]
        by_loop = cases(kernel) if runs else {}
        if any(each not in by_loop for each in runs):
            raise Refusal(f"`{kernel.name}` also runs the loop with arguments for which the rewrite may not hold")
        found += (by_loop[each] for each in runs)
    return found


def agreed(rewrites: Iterable[list[Edit]]) -> list[Edit]:
    """The edits, provided that every run of the loop asks for the same ones."""
    first, *others = rewrites
    if any(apply_edits(other) != apply_edits(first) for other in others):
        raise Refusal("the loop runs with several types or sizes, which would each need another rewrite")
    return first
