"""Batches the rows that a loop stores or loads one at a time."""

from kernlint.analyzer.ascend.api import Kind
from kernlint.analyzer.ascend.events import Op
from kernlint.analyzer.ascend.row_copies import RowCopy
from kernlint.analyzer.ascend.unit import Unit
from kernlint.analyzer.findings import Finding
from kernlint.fixers.ascend.batching.collapse import collapse
from kernlint.fixers.ascend.batching.journey import Journey
from kernlint.fixers.ascend.batching.room import batch_sizes
from kernlint.fixers.ascend.batching.slots import in_slots
from kernlint.fixers.registry import Candidate, Refusal, fixer
from kernlint.fixers.verify.judges import Measure, speed_judge

_MODES_OF_COPIES = ("SetLoopModePara", "SetPadValue")


@fixer("per-row-store")
@fixer("per-row-load")
def fix(finding: Finding, unit: Unit) -> list[Candidate]:
    found: RowCopy = finding.subject
    _check_nothing_observes(found)
    verb = "store" if found.op.kind is Kind.STORE else "load"
    judge = speed_judge([found.op.span], measure=Measure.KERNEL, repeated=[found.op.span])
    if found.ub_stride != 0:
        return [Candidate(f"{verb} the rows with one copy", collapse(found, unit), judge)]
    journey = Journey(found, unit)
    return [
        Candidate(f"{verb} {size.describe()} at a time through `{journey.buffer.name}`", in_slots(journey, size), judge)
        for size in batch_sizes(journey)
    ]


def _check_nothing_observes(found: RowCopy) -> None:
    """A batch moves each row's copy in time, past the work on other rows."""
    op, loop = found.op, found.loop
    if found.in_pieces and found.ub_stride != 0:
        raise Refusal("each row is copied from its place in UB in pieces, by an inner loop")
    if not found.kernel.complete:
        raise Refusal("the kernel is too large to follow to its end")
    for other in found.kernel.ops(Kind.OTHER):
        flushes_cache = other.name in ("DataCacheCleanAndInvalid", "dcci") and other.is_inside(loop)
        if other.name.startswith(_MODES_OF_COPIES) or flushes_cache:
            raise Refusal(f"`{other.name}` on line {other.span.line} changes or observes what copies do")
    for other in loop.ops():
        if other.kind is Kind.UNKNOWN:
            raise Refusal(f"`{other.name}` on line {other.span.line} cannot be followed")
        if other is not op and _conflicts(found, other):
            raise Refusal(f"line {other.span.line} also accesses `{found.copy.gm.memory.name}` inside the loop")


def _conflicts(found: RowCopy, other: Op) -> bool:
    own, storing = found.copy, found.op.kind is Kind.STORE
    touched = other.writes + other.reads if storing else other.writes
    if not any(memory in own.gm.memory.candidates for ref in touched for memory in ref.memory.candidates):
        return False
    # In place is fine: a row is loaded and then stored back where it was.
    same_row = other.copy is not None and other.copy.rows.is_exactly(1) and other.copy.gm.offset.equals(own.gm.offset)
    load_first = other.kind is not found.op.kind and (other.order < found.op.order) == storing
    return not (same_row and load_first and other.copy and other.copy.row_bytes.equals(own.row_bytes))
