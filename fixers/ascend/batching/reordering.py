"""The obligations of copying a row earlier or later than the work on other rows."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from kernlint.analyzer.ascend.analyses.row_copies import RowCopy
from kernlint.analyzer.ascend.api import OpKind
from kernlint.analyzer.ascend.ir.events import Copy, Op
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.ascend.ir.objects import Object, Ref
from kernlint.fixers.ascend.fresh_contents import BufferUse
from kernlint.fixers.ascend.pass_ordering import loads_miss_stores, stores_miss_loads, stores_stay_apart
from kernlint.fixers.ascend.proving.overlap import GmAccesses, gm_of
from kernlint.fixers.ascend.proving.prover import Obligation
from kernlint.fixers.ascend.proving.scene import Scene
from kernlint.fixers.ascend.users import Place, place


def is_unbound(copy: Copy, kernel: Kernel) -> bool:
    """Whether its GM tensor is none of those that the kernel sets up, as an element of an array of them is not."""
    bound = [op.result.memory for op in kernel.ops(OpKind.BIND) if isinstance(op.result, Ref)]
    return bool(bound) and copy.gm.memory not in bound


def order_is_unobserved(found: RowCopy, copy: Op, kernel: Kernel) -> Iterator[Obligation]:
    """A batched store comes after the accesses that followed it, and a batched load before the writes ahead of it."""
    loops = copy.loops[: found.op.loops.index(found.loop) + 1]
    accesses, storing = GmAccesses(kernel), copy.kind is OpKind.STORE
    if copy.copy is not None and is_unbound(copy.copy, kernel):
        yield Obligation(f"line {copy.span.line} copies each row of one tensor", (copy,), Scene.never)
    for other in loops[-1].ops():
        if other is copy or (ref := gm_of(other)) is None or not (storing or ref in other.writes):
            continue
        first, second = (copy, other) if storing else (other, copy)
        claim = f"line {second.span.line} never accesses what line {first.span.line} stored earlier in the loop"
        ways = [*(loop for loop in loops if other.is_inside(loop)), *[None] * (first.order < second.order)]
        yield from filter(None, (accesses.apart(claim, first, second, loop) for loop in ways))


def passes_may_overlap(batched: Collection[Place], copy: Op, kernel: Kernel) -> Iterator[Obligation]:
    """A pass no longer waits for its row's buffer, which is as if the queue had more of them."""
    owners = _owners(copy) | {each.buffer for each in kernel.allocations if place(each) in batched}
    yield from loads_miss_stores(kernel, owners, batched=True)
    yield from (each for each in stores_stay_apart(kernel, owners, batched=True) if each.events[1] is not copy)
    yield from stores_miss_loads(kernel, owners, copy)


def batch_misses_earlier_stores(copy: Op, kernel: Kernel) -> Iterator[Obligation]:
    """Where this stays open, a barrier in front of each batch's store keeps the order."""
    if copy.kind is OpKind.STORE:
        yield from (each for each in stores_stay_apart(kernel, _owners(copy), batched=True) if each.events[1] is copy)


def _owners(copy: Op) -> set[Object]:
    return {ref.memory.owner for ref in copy.reads + copy.writes if ref.memory.owner is not None}


def rows_are_fresh(copy: Op, kernel: Kernel) -> Iterator[Obligation]:
    """In a batch each row has its own slot, so it must not need what the row before left."""
    buffer = copy.copy.ub.memory.owner if copy.copy else None
    everywhere = [op for op in kernel.ops() if any(ref.memory.owner is buffer for ref in op.reads + op.writes)]
    inside = [op for op in everywhere if op.is_inside(copy.loops[0])]
    if buffer is not None:
        yield from BufferUse(buffer, copy, inside, everywhere).obligations()
