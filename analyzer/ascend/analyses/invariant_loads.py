"""Finds loads that fetch the same data in every pass of their loop."""

from kernlint.analyzer.ascend.api import OPAQUE_KINDS, MemoryExtent, OpKind, Returns, Trait
from kernlint.analyzer.ascend.ir.events import Loop, Op
from kernlint.analyzer.ascend.ir.objects import Ref
from kernlint.analyzer.symbolic.values import Value


def reloading_loop(load: Op) -> Loop | None:
    """The loop in each pass of which a load fetches the same, unchanged data."""
    loop = next(iter(load.loops), None)
    if loop is None or not loop.may_repeat or not load.reads or any(arm.is_inside(loop) for arm in load.guards):
        return None
    source = load.reads[0]
    if load.kind is OpKind.REGISTER:
        shape: list[Value] = []
        same_form = load.api.extent is MemoryExtent.REGISTER and len(load.args) == 2 and loop.vector_region is not None
    else:
        shape = [load.copy.rows, load.copy.row_bytes, load.copy.gm_gap, load.writes[0].offset] if load.copy else []
        same_form = bool(shape)
    if not same_form or any(loop.changes(value) or value.is_opaque for value in (source.offset, *shape)):
        return None
    if source.memory.alternatives or loop.jumps or _runs_at_most_once(loop):
        return None
    inside = loop.ops()
    if any(op.kind in (*OPAQUE_KINDS, OpKind.SYNC_CORES, OpKind.BIND) or op.has(Trait.MEMORY_BARRIER) for op in inside):
        return None
    overwritten = any(written.memory is source.memory for op in inside for written in op.writes)
    if load.kind is OpKind.REGISTER:
        reused = any(op is not load and load.targets[0] in op.targets for op in inside)
    else:
        reused = any(op is not load and _same_buffer(written, load.writes[0]) for op in inside for written in op.writes)
    return None if overwritten or reused else loop


def _runs_at_most_once(loop: Loop) -> bool:
    """Whether a loop stands for an `if`: vector functions write that as 0 or 1 passes, with no address that moves."""
    moving = (
        ref.offset for op in loop.ops() for ref in op.reads + op.writes if op.api.extent is not MemoryExtent.STREAM
    )
    addressed = any(op.api.returns is Returns.ADDRESS_REGISTER for op in loop.ops())
    return not addressed and not any(map(loop.changes, moving))


def _same_buffer(first: Ref, second: Ref) -> bool:
    return first.memory is second.memory or (
        first.memory.owner is not None and first.memory.owner is second.memory.owner
    )
