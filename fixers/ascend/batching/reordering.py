"""The obligations of copying a row earlier or later than the work on other rows."""

from __future__ import annotations

from collections.abc import Iterator

from kernlint.analyzer.ascend.analyses.row_copies import RowCopy
from kernlint.analyzer.ascend.api import OpKind
from kernlint.analyzer.ascend.ir.events import Op
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.fixers.ascend.pass_ordering import loads_miss_stores, stores_stay_apart
from kernlint.fixers.ascend.proving.overlap import GmAccesses, gm_of
from kernlint.fixers.ascend.proving.prover import Obligation


def order_is_unobserved(found: RowCopy, copy: Op, kernel: Kernel) -> Iterator[Obligation]:
    """A batched store comes after the accesses that followed it, and a batched load before the writes ahead of it."""
    loops = copy.loops[: found.op.loops.index(found.loop) + 1]
    accesses, storing = GmAccesses(kernel), copy.kind is OpKind.STORE
    for other in loops[-1].ops():
        if other is copy or (ref := gm_of(other)) is None or not (storing or ref in other.writes):
            continue
        first, second = (copy, other) if storing else (other, copy)
        claim = f"line {second.span.line} never accesses what line {first.span.line} stored earlier in the loop"
        ways = [*(loop for loop in loops if other.is_inside(loop)), *[None] * (first.order < second.order)]
        yield from filter(None, (accesses.apart(claim, first, second, loop) for loop in ways))


def passes_may_overlap(copy: Op, kernel: Kernel) -> Iterator[Obligation]:
    """A pass no longer waits for its row's buffer, which is as if the queue had more of them."""
    owners = {ref.memory.owner for ref in copy.reads + copy.writes if ref.memory.owner is not None}
    yield from loads_miss_stores(kernel, owners)
    yield from stores_stay_apart(kernel, owners)
