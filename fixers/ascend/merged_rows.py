"""The obligations of running all rows in one vector function."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from kernlint.analyzer.ascend.analyses.registers import lane_type, last_writer
from kernlint.analyzer.ascend.api import BLOCK_BYTES, VECTOR_BYTES, MemoryExtent, OpKind, Trait
from kernlint.analyzer.ascend.ir.events import Loop, Op
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.ascend.ir.objects import Memory
from kernlint.analyzer.cpp.types import size_of
from kernlint.analyzer.symbolic.scalars import UINT16
from kernlint.analyzer.symbolic.solver import Term, Terms, all_of, any_of, choice
from kernlint.analyzer.symbolic.values import Carried, Value, constant
from kernlint.fixers.ascend.proving.overlap import Bytes
from kernlint.fixers.ascend.proving.prover import Obligation
from kernlint.fixers.ascend.proving.scene import LARGEST_UB, Scene


def rows_stay_apart(loop: Loop, _kernel: Kernel) -> Iterator[Obligation]:
    """Separate calls run in order, and the accesses within one do not. Each obligation's second event is the later."""
    accesses = [op for op in loop.ops(OpKind.REGISTER, OpKind.GET_VALUE) if op.reads or op.writes]
    for store in (op for op in accesses if op.writes):
        for other in accesses:
            written, used = store.writes[0], (other.writes or other.reads)[0]
            if not _may_be_one_buffer(written.memory, used.memory):
                continue
            claim = f"line {other.span.line} never accesses what line {store.span.line} stored for an earlier row"
            yield Obligation(claim, (store, other), partial(_apart, store, other, loop))
            if other.reads and used.offset is not written.offset:
                claim = f"line {store.span.line} never overwrites what line {other.span.line} loads for an earlier row"
                yield Obligation(claim, (other, store), partial(_not_overtaken, other, store, loop))


def rows_can_be_counted(loop: Loop, _kernel: Kernel) -> Iterator[Obligation]:
    """A hardware loop counts in 16 bits. Rows that lie apart in UB are fewer than that."""
    accesses = [op for op in loop.ops(OpKind.REGISTER, OpKind.GET_VALUE) if op.reads or op.writes]

    def goal(store: Op, scene: Scene) -> Term:
        first, last = scene.at(store), scene.in_later_pass(loop, store)
        scene.problem.assume(first.number(loop.iteration) == 0)
        for op in accesses:
            for terms in (first, last) if all(map(store.is_inside, (*op.guards, *op.loops))) else ():
                start = terms.offset((op.writes or op.reads)[0].offset)
                scene.problem.assume(start >= 0, start < LARGEST_UB, *[start % BLOCK_BYTES == 0] * _is_aligned(op))
        written = _touched(store, last)
        return any_of(last.number(loop.iteration) < UINT16.high, *([written.length <= 0] if written else []))

    for store in (op for op in accesses if op.writes):
        yield Obligation(f"there are at most {UINT16.high:,} rows", (store,), partial(goal, store))


def _is_aligned(op: Op) -> bool:
    return op.has(Trait.ALIGNED) and not any(mode.startswith("DIST_") and mode != "DIST_NORM" for mode in op.modes)


def _may_be_one_buffer(one: Memory, other: Memory) -> bool:
    """Tensors of unknown origin are the same, or lie apart."""
    pairs = ((a, b) for a in one.candidates for b in other.candidates)
    return any(a is b or a.owner is None or b.owner is None for a, b in pairs)


def _apart(first: Op, second: Op, loop: Loop, scene: Scene) -> Term:
    earlier, later = _touched(first, scene.at(first)), _touched(second, scene.in_later_pass(loop, second))
    return earlier.is_apart_from(later) if earlier and later else scene.never()


def _not_overtaken(load: Op, store: Op, loop: Loop, scene: Scene) -> Term:
    """A load fetches a whole register. Unless lanes are combined only the stored ones count, so its start does."""
    terms = scene.at(load)
    later = _touched(store, scene.in_later_pass(loop, store))
    start = Bytes(terms.offset(load.reads[0].offset), terms.number(size_of(load.reads[0].element)))
    used = _touched(load, terms) if any(op.has(Trait.REDUCES) for op in loop.ops()) else start
    return used.is_apart_from(later) if used and later else scene.never()


def _touched(op: Op, terms: Terms) -> Bytes | None:
    ref = (op.writes or op.reads)[0]
    start, element = terms.offset(ref.offset), terms.number(size_of(ref.element))
    whole = terms.number(constant(VECTOR_BYTES))
    modes = " ".join(op.modes)
    if op.kind is OpKind.GET_VALUE or "FIRST_ELEMENT" in modes or "DIST_BRC" in modes:
        return Bytes(start, element)
    has_address_register = any(each.kind == "address" for each in op.sources)
    is_long = "INTLV" in modes or "BLOCK" in modes or any("Two" in str(each.type) for each in op.sources + op.targets)
    if op.api.extent is not MemoryExtent.REGISTER or has_address_register or is_long:
        return None
    maker = last_writer(op, op.mask) if op.writes and op.mask else None
    made_for = lane_type(maker) if maker else None
    if maker is None or made_for is None:
        return Bytes(start, whole)
    lane = element if "PACK" in modes else terms.number(size_of(made_for))
    if maker.has(Trait.COUNTS_DOWN) and isinstance(count := maker.args[0], Value):
        masked = terms.offset(count) * lane
        is_counted = terms.offset(count.args[0] if isinstance(count, Carried) else count) >= 0
        return Bytes(start, choice(all_of(is_counted, masked < whole), masked, whole))
    return Bytes(start, lane if "VL1" in maker.modes else whole)
