"""The obligation that a kernel's buffers fit UB."""

from collections.abc import Iterator, Mapping

from kernlint.analyzer.ascend.analyses.budget import Budget
from kernlint.analyzer.ascend.api import BLOCK_BYTES
from kernlint.analyzer.ascend.ir.buffers import Allocation
from kernlint.analyzer.ascend.ir.events import Event
from kernlint.analyzer.symbolic.solver import Term, all_of, choice
from kernlint.fixers.ascend.proving.prover import Obligation
from kernlint.fixers.ascend.proving.scene import LARGEST_UB, Scene


def fits(budget: Budget, limit: int, event: Event, *, where_at_most: int | None = None) -> Iterator[Obligation]:
    """For sizes that fit only because they depend on each other, which ranges cannot show.

    It is claimed for the launches that run `event`, which must be the one that the prover is asked about.
    With `where_at_most`, only for those whose anchors have no more bytes a buffer than that.
    """

    def taken(scene: Scene, counts: Mapping[Allocation, int]) -> Term:
        terms, total = scene.problem.terms, scene.problem.zero
        for each in budget.allocations:
            blocks = (terms.number(each.size) + BLOCK_BYTES - 1) / BLOCK_BYTES
            size = (counts.get(each) or terms.number(each.count)) * blocks * BLOCK_BYTES
            total += choice(all_of(scene.may_run(each.op), size > 0), size, 0)
        return total

    def goal(scene: Scene) -> Term:
        terms = scene.at(event)
        if where_at_most is not None:
            scene.problem.assume(taken(scene, {}) <= LARGEST_UB, terms.number(budget.anchors[0].size) <= where_at_most)
        return taken(scene, budget.counts) <= limit

    is_known = not budget.blind_spot and not any(each.op.loops for each in budget.allocations)
    claim = f"the kernel takes at most {limit:,} bytes of UB"
    claim += f" where a row takes up to {where_at_most:,}" if where_at_most else ""
    yield Obligation(claim, [each.op for each in budget.allocations], goal if is_known else Scene.never)
