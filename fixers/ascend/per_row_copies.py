"""Batches the rows that a loop stores or loads one at a time."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial

from kernlint.analyzer.ascend.analyses.row_copies import RowCopy, row_copies
from kernlint.analyzer.ascend.api import OPAQUE_KINDS, OpKind, Trait
from kernlint.analyzer.ascend.ir.events import Loop, Op
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.findings import Finding
from kernlint.analyzer.source import SourceError, Span
from kernlint.analyzer.symbolic.normal_form import polynomial_of
from kernlint.fixers.ascend.batching.batch_size import batch_sizes
from kernlint.fixers.ascend.batching.collapse import collapse
from kernlint.fixers.ascend.batching.companions import check_in_step, loads_beside
from kernlint.fixers.ascend.batching.contents import check_no_row_inherits
from kernlint.fixers.ascend.batching.lengths import check_rows_adjoin, length_is_kept
from kernlint.fixers.ascend.batching.other_uses import check_other_uses, nothing_is_inherited
from kernlint.fixers.ascend.batching.reordering import (
    batch_misses_earlier_stores,
    order_is_unobserved,
    passes_may_overlap,
    rows_are_fresh,
)
from kernlint.fixers.ascend.batching.row_buffer import RowBuffer, buffer_of
from kernlint.fixers.ascend.batching.slots import in_slots
from kernlint.fixers.ascend.batching.sole_use import SoleUse
from kernlint.fixers.ascend.every_run import agreed, every_run
from kernlint.fixers.ascend.proving.overlap import gm_of
from kernlint.fixers.ascend.proving.prover import Obligation, Prover, Statement
from kernlint.fixers.ascend.users import Users, place, users_of
from kernlint.fixers.registry import Candidate, Proof, Refusal, fixer
from kernlint.verifier.ascend import Measure, speed_verifier
from kernlint.verifier.change import Verifier


@fixer("per-row-store")
@fixer("per-row-load")
def fix(finding: Finding[RowCopy], unit: TracedUnit) -> list[Candidate]:
    found = finding.subject
    if found.ub_stride != 0:
        prover = unit.shared(Prover)
        reached = dict.fromkeys(launched.kernel for _, launched in prover.runs_of(found.loop, found.kernel))
        edits, proofs = collapse(_every_run(found, reached), unit, prover)
        return [Candidate(f"{_verb(found)} the rows with one copy", edits, _verifier([found]), proofs=proofs)]
    loads = [each for each in loads_beside(found) if each.span_in(unit.source.path) not in finding.suppressed]
    if len(loads) > 1:
        with suppress(Refusal):
            return _in_batches(loads, unit)
    return _in_batches([found], unit)


def _verb(found: RowCopy) -> str:
    return "store" if found.op.kind is OpKind.STORE else "load"


def _verifier(copies: Sequence[RowCopy]) -> Verifier:
    spans = [each.op.span for each in copies]
    return speed_verifier(spans, measure=Measure.KERNEL, repeated=spans, saves_each_pass=True)


def _in_batches(copies: Sequence[RowCopy], unit: TracedUnit) -> list[Candidate]:
    """Each copy's rows take slots in its buffer. Several loads share their counters."""
    prover, allocations = unit.shared(Prover), [buffer_of(each)[1] for each in copies]
    try:
        users = users_of(unit, [each.op.span for each in allocations])
    except SourceError as error:
        raise Refusal(str(error)) from None
    by_copy = [_row_buffers(each, unit, users) for each in copies]
    groups = list(zip(*by_copy, strict=True))
    for group in groups:
        check_in_step(group)

    def stated(found: RowCopy, state: Statement[Op]) -> tuple[Op, Kernel, Statement[Op], Sequence[Kernel]]:
        return found.op, found.kernel, partial(_in_the_loop, found, state), users.kernels

    proofs, overlap = list[Proof](), partial(passes_may_overlap, [place(each) for each in allocations])
    for found, row_buffers in zip(copies, by_copy, strict=True):
        statements: list[Statement[Op]] = [partial(order_is_unobserved, found), rows_are_fresh, overlap]
        if any(each.other_calls for each in row_buffers):
            statements.append(partial(nothing_is_inherited, found))
        proofs += (proof for state in statements for proof in prover.require(*stated(found, state)))
    order, sizes = prover.decide(*stated(copies[0], batch_misses_earlier_stores)), batch_sizes(groups)
    for found in (each for each in copies if not each.in_pieces):
        is_kept = partial(length_is_kept, found, all(size.is_set_at_run_time for size in sizes))
        proofs += prover.require(*stated(found, is_kept))
    buffers = " and ".join(f"`{each.buffer.name}`" for each in allocations)
    return [
        Candidate(
            f"{_verb(copies[0])} {size.describe()} at a time through {buffers}",
            agreed(in_slots(group, size, may_overlap=bool(order.open)) for group in groups),
            _verifier(copies),
            proofs=[*proofs, *order.proofs, *size.proofs],
        )
        for size in sizes
    ]


def _row_buffers(found: RowCopy, unit: TracedUnit, users: Users) -> list[RowBuffer]:
    """For each run of the loop."""
    runs = _every_run(found, users.kernels)
    # What is known of the sizes makes shorter code, but only where it is the same for every run.
    sizes = {(repr(polynomial_of(each.copy.row_bytes)), repr(polynomial_of(buffer_of(each)[1].size))) for each in runs}
    row_buffers = [RowBuffer(each, unit, users, is_general=len(sizes) > 1) for each in runs]
    for row_buffer in row_buffers:
        check_no_row_inherits(row_buffer)
        SoleUse(row_buffer).check(row_buffer.rewritten_calls)
        if row_buffer.other_calls:
            check_other_uses(row_buffer)
    return row_buffers


def _in_the_loop(found: RowCopy, state: Statement[Op], copy: Op, kernel: Kernel) -> Iterable[Obligation]:
    """A wrapper's copy also runs for its other callers, which stay as they are."""
    return state(copy, kernel) if any(loop.span == found.loop.span for loop in copy.loops) else ()


def _every_run(found: RowCopy, kernels: Iterable[Kernel]) -> list[RowCopy]:
    def cases(kernel: Kernel) -> dict[Loop, RowCopy]:
        return {each.loop: each for each in row_copies(kernel, found.op.kind) if _path(each) == _path(found)}

    runs = every_run(found.loop, kernels, cases)
    for each in runs:
        _check_nothing_observes(each)
        check_rows_adjoin(each)
        if (each.ub_stride == 0) != (found.ub_stride == 0):
            raise Refusal("the rows pile up in UB for some arguments, and share a buffer for others")
    return runs


def _path(found: RowCopy) -> list[Span]:
    """The calls that lead from the loop to a copy. They tell copies apart where a helper is called several times."""
    return [each.span for each in (found.op, *found.op.ancestors()) if each.is_inside(found.loop)]


def _check_nothing_observes(found: RowCopy) -> None:
    """Refuses if anything could notice that each row is copied earlier or later than the work on other rows."""
    loop = found.loop
    if found.in_pieces and found.ub_stride != 0:
        raise Refusal("each row is copied from its place in UB in pieces, by an inner loop")
    if not found.kernel.complete:
        raise Refusal("the kernel is too large to follow to its end")
    for other in found.kernel.ops(OpKind.OTHER):
        flushes_cache = other.has(Trait.FLUSHES_CACHE) and other.is_inside(loop)
        if other.has(Trait.COPY_MODE) or flushes_cache:
            raise Refusal(f"`{other.name}` on line {other.span.line} changes or observes what copies do")
    polls = [each for each in found.kernel.loops if _polls(each)]
    if found.op.kind is OpKind.LOAD and (wait := next((each for each in polls if each.is_inside(loop)), None)):
        raise Refusal(f"the loop on line {wait.span.line} may wait until another core has written a row")
    has_barrier = any(op.barrier_pipe == "MTE3" for op in loop.ops(OpKind.BARRIER))
    signals = (op for op in loop.ops(OpKind.STORE, OpKind.SET_VALUE) if op is not found.op and gm_of(op))
    if found.op.kind is OpKind.STORE and (polls or has_barrier) and (signal := next(signals, None)):
        raise Refusal(f"the store on line {signal.span.line} may tell another core that a row is ready")
    for other in loop.ops():
        if other.kind in OPAQUE_KINDS:
            raise Refusal(f"`{other.name}` on line {other.span.line} cannot be followed")


def _polls(loop: Loop) -> bool:
    """Whether it may go on until a place in GM changes."""
    if loop.condition and loop.condition.is_loaded and not loop.trips:
        return True
    places = (ref.offset for op in loop.ops() for ref in op.reads if ref is gm_of(op))
    return bool(loop.jumps) and not all(map(loop.changes, places))
