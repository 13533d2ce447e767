"""What can be proved of the gaps between a loop's rows. The rest is tested at run time."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial

from kernlint.analyzer.ascend.analyses.row_copies import RowCopy
from kernlint.analyzer.ascend.api import BLOCK_BYTES, MemoryExtent
from kernlint.analyzer.ascend.ir.events import Copy, Loop, Op
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.cpp.types import size_of
from kernlint.analyzer.symbolic.normal_form import polynomial_of
from kernlint.analyzer.symbolic.scalars import INT32
from kernlint.analyzer.symbolic.solver import Term, all_of, any_of
from kernlint.fixers.ascend.batching.call_site import MOST_ROWS, SIDES, fills_whole_blocks
from kernlint.fixers.ascend.proving.prover import Obligation, Prover
from kernlint.fixers.ascend.proving.scene import LARGEST_UB, Scene
from kernlint.fixers.registry import Proof


class _TwoRows:
    """The first two passes of a loop that makes at least two. Its rows are evenly spaced, so these stand for all."""

    def __init__(self, op: Op, copy: Copy, loop: Loop, scene: Scene) -> None:
        first, second = scene.at(op), scene.in_later_pass(loop, op)
        scene.problem.assume(first.number(loop.iteration) == 0, second.number(loop.iteration) == 1)
        self.gm_pitch, self.ub_pitch = (second.offset(e.offset) - first.offset(e.offset) for e in (copy.gm, copy.ub))
        self.length = first.offset(copy.row_bytes)
        moved = self.length - self.length % BLOCK_BYTES if op.api.extent is MemoryExtent.BLOCKS else self.length
        padding = (first.number(copy.padding[side]) for side in SIDES if copy.padding)
        self.ub_gap = self.ub_pitch - moved - sum(padding) * first.number(size_of(copy.ub.element))
        self.rows = first.number(loop.trips or loop.iteration)


@dataclass
class GapFacts:
    """Each holds for every launch, or is not known."""

    found: RowCopy
    prover: Prover
    proofs: list[Proof] = field(default_factory=list)

    def adjoin_in_gm(self) -> bool:
        is_likely = self.found.gm_stride == polynomial_of(self.found.copy.row_bytes)
        return is_likely and self._holds("the rows adjoin in GM", lambda rows: rows.gm_pitch == rows.length)

    def adjoin_in_ub(self) -> bool:
        pitch, length = self.found.ub_stride, polynomial_of(self.found.copy.row_bytes)
        is_likely = pitch is not None and (pitch == length or fills_whole_blocks(pitch, length))
        claim = "each row starts in the block of UB after the last"
        return is_likely and self._holds(claim, lambda rows: all_of(rows.ub_gap >= 0, rows.ub_gap < BLOCK_BYTES))

    def fit_in_gm(self) -> bool:
        claim = "the rows do not overlap in GM, and lie under 2 GiB apart"
        return self._holds(claim, lambda rows: all_of(rows.gm_pitch >= rows.length, rows.gm_pitch <= INT32.high))

    def fit_in_ub(self) -> bool:
        return self._holds("the rows do not overlap in UB", lambda rows: rows.ub_gap >= 0)

    def are_few(self) -> bool:
        """More rows than that, far enough apart, would not fit in UB."""
        return self._holds(
            f"there are at most {MOST_ROWS:,} rows",
            lambda rows: any_of(rows.rows <= MOST_ROWS, rows.ub_pitch * MOST_ROWS >= LARGEST_UB),
        )

    def _holds(self, claim: str, goal: Callable[[_TwoRows], Term]) -> bool:
        outcome = self.prover.decide(self.found.loop, self.found.kernel, partial(self._stated, claim, goal))
        self.proofs += outcome.proofs
        return not outcome.open

    def _stated(self, claim: str, goal: Callable[[_TwoRows], Term], loop: Loop, _: Kernel) -> Iterator[Obligation]:
        def stated(op: Op, scene: Scene) -> Term:
            return goal(_TwoRows(op, op.copy, loop, scene)) if op.copy else scene.never()

        return (Obligation(claim, (op,), partial(stated, op)) for op in loop.ops(self.found.op.kind))
