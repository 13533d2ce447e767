"""Vector code also takes the elements that a test of the data skips. Such a test may be what keeps a loop in bounds."""

from __future__ import annotations

from collections.abc import Mapping

from kernlint.analyzer.ascend.analyses.element_streams import address_of
from kernlint.analyzer.ascend.analyses.row_copies import may_be_skipped
from kernlint.analyzer.ascend.api import BLOCK_BYTES
from kernlint.analyzer.ascend.ir.events import Jump, Loop, Op
from kernlint.analyzer.ascend.tracing.expressions import scalar
from kernlint.analyzer.symbolic.normal_form import Atom, polynomial_of
from kernlint.analyzer.symbolic.polynomials import Polynomial
from kernlint.fixers.ascend.elements.spelling import Spelling
from kernlint.fixers.ascend.elements.streams import Stream
from kernlint.fixers.registry import Refusal


def check_guarded_accesses(loop: Loop, streams: Mapping[Op, Stream], spelling: Spelling) -> None:
    """Refuses a stride or a neighbour that only some passes reach. Every pass must store to GM anyway."""
    assert loop.counter is not None
    indices = {op: polynomial_of(scalar(op.args[0])) for op in streams}
    sure = [indices[op] for op in streams if (op.writes and streams[op].in_gm) or not _is_guarded(op, loop, spelling)]
    for op, index in indices.items():
        shifts = (index - polynomial_of(loop.counter), index.without(lambda atom: atom.value is loop.iteration))
        if index not in sure and (streams[op].stride or all(_leads_to_a_neighbour(each, op) for each in shifts)):
            raise Refusal(f"only some passes reach `{streams[op].at(True)}`, which may be out of bounds in the others")


def _is_guarded(op: Op, loop: Loop, spelling: Spelling) -> bool:
    tests = (arm.condition for arm in op.guards if arm.is_inside(loop))
    has_jumps = any(isinstance(each, Jump) for each in loop.walk())
    return may_be_skipped(op, loop) and (has_jumps or any(map(spelling.varies, tests)))


def _leads_to_a_neighbour(shift: Polynomial[Atom], op: Op) -> bool:
    """Whole blocks further on in UB lies another region of the buffer."""
    ref, number = address_of(op), shift.constant_term
    is_region = ref.memory.space != "gm" and not number * (ref.element.size or 1) % BLOCK_BYTES
    return min(shift.terms.values(), default=0) < 0 or (number != 0 and not is_region)
