"""The obligation that a kernel's buffers fit UB."""

from collections.abc import Iterator

from kernlint.analyzer.ascend.analyses.budget import Budget
from kernlint.analyzer.ascend.api import BLOCK_BYTES
from kernlint.analyzer.symbolic.solver import Term, all_of, choice
from kernlint.fixers.ascend.proving.prover import Obligation
from kernlint.fixers.ascend.proving.scene import Scene


def fits(budget: Budget, limit: int) -> Iterator[Obligation]:
    """For sizes that fit only because they depend on each other, which ranges cannot show."""

    def goal(scene: Scene) -> Term:
        terms, total = scene.at(budget.anchors[0].op), scene.problem.zero
        for each in budget.allocations:
            blocks = (terms.number(each.size) + BLOCK_BYTES - 1) / BLOCK_BYTES
            size = (budget.counts.get(each) or terms.number(each.count)) * blocks * BLOCK_BYTES
            total += choice(all_of(scene.may_run(each.op), size > 0), size, 0)
        return total <= limit

    is_known = not budget.blind_spot and not any(each.op.loops for each in budget.allocations)
    claim = f"the kernel takes at most {limit:,} bytes of UB"
    yield Obligation(claim, [each.op for each in budget.allocations], goal if is_known else Scene.never)
