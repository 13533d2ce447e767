"""Finds what keeps the vendor's compiler from making a vector function's loop a hardware loop."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from kernlint.analyzer.ascend.ir.events import Branch, Loop
from kernlint.analyzer.source import Span
from kernlint.analyzer.symbolic.opcodes import Opcode
from kernlint.analyzer.symbolic.scalars import UINT16
from kernlint.analyzer.symbolic.values import Value

MAX_DEPTH = 4


class Obstacle(NamedTuple):
    span: Span
    kind: str
    """`form`, `counter-type`, `start`, `step`, `bound`, `depth`, `branch` or `jump`."""
    reason: str
    """Completes "the loop ..."."""


def obstacles(loop: Loop) -> Iterator[Obstacle]:
    """What provably keeps a loop from the form `for (uint16_t i = 0; i < n; ++i)` with a straight body."""
    if loop.node.kind != "for":
        yield Obstacle(loop.header, "form", "is not a counted `for` loop")
        return
    yield from _in_header(loop)
    function = loop.vector_region
    if function is not None and sum(outer.is_inside(function) for outer in loop.loops) >= MAX_DEPTH:
        yield Obstacle(loop.header, "depth", f"is nested more than {MAX_DEPTH} deep")
    for branch in (event for event in loop.walk() if isinstance(event, Branch)):
        if not branch.is_compile_time and branch.loops[0] is loop and _is_run_time(branch.condition):
            yield Obstacle(branch.condition.span or branch.span, "branch", "branches at run time")
    for jump in loop.jumps:
        yield Obstacle(jump.span, "jump", f"can leave a pass early, with `{jump.node.kind}`")


def _in_header(loop: Loop) -> Iterator[Obstacle]:
    counter, test = loop.counter, loop.condition
    if counter is None:
        if test is not None and len(test.bare.args) == 2 and all(map(loop.changes, test.bare.args)):
            yield Obstacle(loop.header, "bound", "has a bound that changes as it runs")
        return
    if counter.type not in (None, UINT16):
        yield Obstacle(loop.header, "counter-type", f"counts in `{counter.type}`, not `uint16_t`")
    start, step = counter.args[0], counter.step
    if start.const != 0 and (start.const is not None or _is_run_time(start)):
        yield Obstacle(loop.header, "start", "does not start at 0")
    if step is None or (step.const != 1 and (step.const is not None or _is_run_time(step))):
        yield Obstacle(loop.header, "step", "does not step by 1")


def _is_run_time(value: Value) -> bool:
    """Whether a value is known only at run time.

    The compiler folds template arguments and unseen headers' constants.
    """
    return value.const is None and any(
        part.op in (Opcode.INPUT, Opcode.LOAD, Opcode.CARRIED, Opcode.CORE) for part in value.walk()
    )
