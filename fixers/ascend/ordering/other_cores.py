"""Signs that cores tell each other things through GM, so that the order of accesses to different places matters."""

from __future__ import annotations

from kernlint.analyzer.ascend.analyses.streams import is_flag_sized
from kernlint.analyzer.ascend.api import OpKind, Trait
from kernlint.analyzer.ascend.ir.events import Op
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.fixers.ascend.buffer_reuse import is_same, ub_of
from kernlint.fixers.ascend.proving.overlap import gm_of
from kernlint.fixers.registry import Refusal


def require_no_signals(kernel: Kernel) -> None:
    """Cores may meet at `SyncAll`, which waits for all of a core's work, and in no other way."""
    for op in kernel.ops(OpKind.SYNC_CORES):
        if not op.has(Trait.JOINS_CORES):
            raise Refusal(f"`{op.spelling}` on line {op.span.line} orders this core's copies with another core's")
    for op in kernel.ops(OpKind.LOAD, OpKind.GET_VALUE):
        if (ref := gm_of(op)) and op.loops and not op.loops[0].changes(ref.offset):
            loop = op.loops[0]
            if loop.trips is None or any(jump.node.kind != "continue" for jump in loop.jumps):
                raise Refusal(f"line {op.span.line} may poll GM for another core's flag")


def may_be_a_flag(store: Op) -> bool:
    """Whether a write to GM may only say that earlier work is done: it is tiny, or its loop never changes the data."""
    if store.kind is not OpKind.STORE or is_flag_sized(store):
        return True
    written = (ref.memory for loop in store.loops[-1:] for op in loop.ops() for ref in op.writes)
    return bool(store.loops) and not any(is_same(each, ub_of(store)) for each in written)
