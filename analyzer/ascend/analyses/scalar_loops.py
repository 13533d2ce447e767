"""Finds the loops in which the scalar unit works through elements one at a time."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from kernlint.analyzer.ascend.api import OpKind
from kernlint.analyzer.ascend.ir.events import Arm, Loop
from kernlint.analyzer.ascend.ir.kernel import Kernel


class ScalarLoop(NamedTuple):
    kernel: Kernel
    loop: Loop


def scalar_loops(kernel: Kernel) -> Iterator[Loop]:
    """Innermost loops over a count of elements, outside vector and SIMT functions."""
    for loop in kernel.loops:
        function = loop.call.function if loop.call else None
        simt = function and kernel.unit.symbols.specifiers(function) & {"__simt_vf__", "__simt_callee__"}
        counted = loop.trips is not None and (loop.trips.const is None or loop.trips.exceeds(16))
        if counted and not simt and not loop.vector_region and not any(isinstance(each, Loop) for each in loop.walk()):
            yield from () if _stands_in_for_threads(loop) else [loop]


def _stands_in_for_threads(loop: Loop) -> bool:
    """Whether it is the `else` of an `if` that starts SIMT threads."""
    arm = loop.parent
    return isinstance(arm, Arm) and arm.parent is not None and not arm.taken and bool(arm.parent.ops(OpKind.THREADS))
