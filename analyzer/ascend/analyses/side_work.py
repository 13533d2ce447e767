"""Tells work that takes little of a kernel's time: tables that it sets up, and what other work dwarfs."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod

from kernlint.analyzer.ascend.api import OPAQUE_KINDS, OpKind, Role
from kernlint.analyzer.ascend.ir.events import Arm, Call, Event, Jump, Loop, Op, Region
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.ascend.ir.objects import Ref
from kernlint.analyzer.symbolic.normal_form import polynomial_of
from kernlint.analyzer.symbolic.values import Value

_USUAL_PASSES = 32
_DWARFING = 20
"""Beside this many times as much work, nothing can save 5%."""


def makes_a_table(ops: Sequence[Op], kernel: Kernel) -> bool:
    """Whether a kernel has data to work on, and these compute from positions and settings alone."""
    users = (op for op in kernel.ops() if op.kind not in (OpKind.STORE, OpKind.BIND))
    if not any(isinstance(arg, Ref) and arg.memory.space == "gm" for op in users for arg in op.args):
        return False
    tables, data, own = set[object](), set[Value](), set(ops)
    for op in kernel.ops():
        if op.order > ops[-1].order:
            break
        scalars = (part for arg in op.args if isinstance(arg, Value) and arg.is_loaded for part in arg.walk())
        is_made_here = op.kind in (OpKind.GET_VALUE, OpKind.SET_VALUE) or (
            op.kind is OpKind.COMPUTE and (bool(op.inputs) or Role.SCALAR in op.api.operands)
        )
        is_table = is_made_here and all(_start(ref, op) in tables for ref in op.inputs) and data.isdisjoint(scalars)
        if op in own and (not is_table or any(ref.memory.space == "gm" for ref in op.writes)):
            return False
        if not is_table and op.kind is OpKind.GET_VALUE and isinstance(op.result, Value):
            data.add(op.result)
        given = op.args if op.kind in OPAQUE_KINDS else op.writes
        written = {_start(ref, op) for ref in given if isinstance(ref, Ref)}
        tables.update(written) if is_table else tables.difference_update(written)
    return True


def _start(ref: Ref, op: Op) -> object:
    passes = {loop.iteration for loop in op.loops}
    return ref.memory, polynomial_of(ref.offset).without(lambda atom: atom.value in passes)


def is_dwarfed(ops: Sequence[Op], *kinds: OpKind) -> bool:
    """Whether operations of these kinds, which run whenever `ops` do, run far more often."""
    seen = set(ops)
    for region in (each for each in ops[0].ancestors() if ops[-1].is_inside(each)):
        if region.parent is None:
            break  # Nothing says that a class's methods are all called.
        if isinstance(region, Call | Loop):
            loops = _loops_in(region, ops[0])
            is_counted = all(loop.most_trips for loop in loops[:1])
            passes = prod(loop.most_trips or (_USUAL_PASSES if at else 1) for at, loop in enumerate(loops))
            others = [op for op in region.ops(*kinds) if op not in seen]
            runs = (_fewest_runs(op, region, is_counted) for op in others if _is_sure(op, region, ops[0]))
            if sum(runs) >= _DWARFING * passes * len(ops):
                return True
            seen.update(others)
        if isinstance(region, Arm) and any(isinstance(each, Jump) for each in region.events):
            break
    return False


def _fewest_runs(op: Op, region: Region, counts_elements: bool) -> int:
    """Loops that move through memory may share out the same elements, so they compare only by known numbers."""

    def passes(loop: Loop) -> int:
        if not any(loop.changes(ref.offset) for ref in op.reads + op.writes):
            return loop.most_trips or _USUAL_PASSES
        return (loop.most_trips or 1) if counts_elements else 1

    return prod(map(passes, _loops_in(region, op)))


def _loops_in(region: Region, event: Event) -> list[Loop]:
    return [loop for loop in event.loops if loop.is_inside(region)]


def _is_sure(op: Op, region: Region, beside: Op) -> bool:
    """A condition inside its loops is taken to hold often."""
    loops = _loops_in(region, op)
    outermost = loops[-1] if loops else op
    return all(map(beside.is_inside, outermost.guards))
