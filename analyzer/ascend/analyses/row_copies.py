"""Finds copies that move one small row in each pass of a loop, where one copy could move many."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from math import prod
from pathlib import Path

from kernlint.analyzer.ascend.analyses.budget import largest
from kernlint.analyzer.ascend.api import BLOCK_BYTES, MemoryExtent, OpKind, Trait
from kernlint.analyzer.ascend.ir.conditions import mostly_makes_fewer
from kernlint.analyzer.ascend.ir.events import Call, Copy, Event, Jump, Loop, Op
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.cpp.types import is_element_size
from kernlint.analyzer.source import Span
from kernlint.analyzer.symbolic.normal_form import Atom, polynomial_of
from kernlint.analyzer.symbolic.opcodes import DIVISIONS, Opcode
from kernlint.analyzer.symbolic.polynomials import Polynomial
from kernlint.analyzer.symbolic.values import Carried, Value

TILE_BYTES = 4096
"""From this size on, a copy's fixed cost no longer dominates."""

_FEWEST_ROWS, _MOST_CALLS = 8, 24
_USUAL_TRIPS, _MANY_CALLS = 32, 1024


@dataclass(frozen=True)
class RowCopy:
    kernel: Kernel
    op: Op
    copy: Copy
    loop: Loop
    """The loop over rows."""

    @property
    def row(self) -> str:
        size = self.copy.row_bytes.integer
        return "one row" if size is None else f"{size} bytes"

    @property
    def in_pieces(self) -> bool:
        """Whether an inner loop may split a long row into several copies."""
        return self.op.loops[0] is not self.loop

    @property
    def is_sized_by_the_launch(self) -> bool:
        """Whether nothing but an argument of the launch says how long a row is, so that it may as well be a tile."""
        is_bounded = largest(self.copy.row_bytes, self.kernel.unit.options.bounds) is not None
        return not is_bounded and not _has_an_index(self.loop, self.op)

    @property
    def ub_stride(self) -> Polynomial[Atom] | None:
        return self.loop.stride(self.copy.ub.offset)

    @property
    def gm_stride(self) -> Polynomial[Atom] | None:
        return self.loop.stride(self.copy.gm.offset)

    @property
    def only_copies(self) -> bool:
        """Whether a pass does nothing but this copy, and perhaps wait for it."""
        events = self.loop.walk()
        return all(
            each is self.op or (each.kind is OpKind.BARRIER if isinstance(each, Op) else not isinstance(each, Loop))
            for each in events
        )

    def span_in(self, path: Path) -> Span | None:
        """Where to report it. A wrapper may serve many loops, so a loop that only calls one is reported at the call."""
        call = self.op.parent
        if isinstance(call, Call) and call.parent is self.loop and call.span.path == path and self.only_copies:
            return call.span
        return self.op.span_of_fault(path, self.loop)

    @property
    def place(self) -> str:
        """Where each row lies in GM."""
        adjoins = self.in_pieces or self.gm_stride == polynomial_of(self.copy.row_bytes)
        return "right after the last" if adjoins else "at a fixed distance from the last"


def row_copies(kernel: Kernel, kind: OpKind) -> Iterator[RowCopy]:
    copies = [op for op in kernel.ops(kind) if op.copy and op.copy.rows.is_exactly(1) and op.loops]
    for op in copies:
        assert op.copy is not None
        is_strided = _is_one_strided_copy(RowCopy(kernel, op, op.copy, op.loops[0]))
        loop = op.loops[0] if is_strided else _row_loop(kernel, op, op.copy)
        if loop is None or loop.trips is None or mostly_makes_fewer(loop, _FEWEST_ROWS, kernel.unit.options.bounds):
            continue
        if loop.jumps or may_be_skipped(op, loop) or loop.ops(OpKind.SYNC_CORES):
            continue
        found = RowCopy(kernel, op, op.copy, loop)
        if _is_dwarfed(found) or (kind is OpKind.STORE and _is_atomic(found)):
            continue
        # Rows that pile up in UB already are copied back to back, which is slow only if they are known to be short.
        if found.ub_stride != 0 and not is_strided and largest(op.copy.row_bytes, kernel.unit.options.bounds) is None:
            continue
        if found.ub_stride is not None and (kind is OpKind.LOAD or found.ub_stride != 0 or _is_refilled(found)):
            yield found


def _is_one_strided_copy(found: RowCopy) -> bool:
    """Whether a loop only moves the rows of a matrix that lies in UB, with gaps that one copy could step over."""
    copy, loop = found.copy, found.loop
    strides = [stride for stride in (found.ub_stride, found.gm_stride) if stride is not None and stride != 0]
    if len(strides) < 2 or any(map(loop.changes, (copy.row_bytes, *copy.padding.values()))) or not found.only_copies:
        return False
    length = polynomial_of(copy.row_bytes)
    gaps = [(stride - length).constant for stride in strides]
    if gaps == [0, 0] or any(gap is not None and gap < 0 for gap in gaps) or (length.constant or 0) >= TILE_BYTES:
        return False
    # `DataCopy` steps by whole blocks. Code for chips without `DataCopyPad` loops for that very reason.
    steps_in_bytes = found.op.api.extent is MemoryExtent.BYTES
    return (steps_in_bytes or (strides[1] - length).is_multiple_of(BLOCK_BYTES)) and not _is_a_fallback(found)


def _is_a_fallback(found: RowCopy) -> bool:
    """Whether the function moves the same rows with one copy where it can."""
    call, copy = found.loop.call, found.copy
    others = (op.copy for op in (call.ops(found.op.kind) if call and found.loop.guards else ()) if op.copy)
    return any(
        not each.rows.is_exactly(1) and each.gm.memory is copy.gm.memory and each.ub.memory is copy.ub.memory
        for each in others
    )


def may_be_skipped(event: Event, loop: Loop) -> bool:
    """Whether some pass may miss an event: it is under a condition, or after an early `return` of its helper."""
    if any(arm.is_inside(loop) for arm in event.guards):
        return True
    jumps = (each for each in loop.walk() if isinstance(each, Jump))
    return any(
        jump.target is None
        or (event.is_inside(jump.target) and (jump.order < event.order or jump.node.kind != "return"))
        for jump in jumps
    )


def _row_loop(kernel: Kernel, op: Op, copy: Copy) -> Loop | None:
    inner, *outer = op.loops
    length = copy.row_bytes
    contiguous = not inner.changes(length) and inner.stride(copy.gm.offset) == polynomial_of(length)
    size = largest(length, kernel.unit.options.bounds) if contiguous or length.const else None
    if size is not None:
        return inner if contiguous and 0 < size < TILE_BYTES else None
    if contiguous and (_has_an_index(inner, op) or _is_a_width(kernel, op, inner)):
        return inner
    # A long row may go in pieces, while the loop around still gathers one row for each index.
    gathers = op.kind is OpKind.STORE and outer and _has_an_index(outer[0], op) and not outer[0].changes(length)
    return outer[0] if gathers and outer[0].stride(copy.gm.offset) not in (None, 0) else None


def _has_an_index(loop: Loop, op: Op) -> bool:
    """Whether the copy at the row's other end is addressed by an index that each pass reads."""
    reads = (each for each in loop.ops(OpKind.GET_VALUE) if each.loops[0] is loop)
    indices = {each.result for each in reads if _walks_along(loop, each.reads[0].offset)}
    if not indices:
        return False
    others = [each.copy for each in loop.ops(OpKind.LOAD if op.kind is OpKind.STORE else OpKind.STORE) if each.copy]
    assert op.copy is not None
    length = polynomial_of(op.copy.row_bytes)
    same_row = [other for other in others if polynomial_of(other.row_bytes) == length and other.rows.is_exactly(1)]
    return any(not indices.isdisjoint(other.gm.offset.walk()) for other in same_row)


def _walks_along(loop: Loop, offset: Value) -> bool:
    """Whether an offset moves from pass to pass. One that depends on loaded data must have a visible stride."""
    return loop.stride(offset) not in (None, 0) if offset.is_loaded else loop.changes(offset)


def _is_a_width(kernel: Kernel, op: Op, loop: Loop) -> bool:
    """Whether a copy's length is the width of a tensor, which may be anything, rather than a tile that fills UB."""
    assert op.copy is not None
    length = polynomial_of(op.copy.row_bytes)
    atoms = {atom for atom in length.atoms() if not is_element_size(atom.value)}
    divisions = (part for part in (loop.trips.walk() if loop.trips else ()) if part.op in DIVISIONS)
    if not atoms or any(atoms.intersection(polynomial_of(part.args[1]).atoms()) for part in divisions):
        return False
    if len(atoms) == 1 and all(kernel.is_launch_argument(atom.value) for atom in atoms):
        return True
    # A host's tiles fill whole blocks, leave a shorter last one, or are a product of a count and a width.
    is_a_sum = len(length.terms) == len(atoms) and not any(atom.operands or atom.op is Opcode.SELECT for atom in atoms)
    is_exact = op.api.extent is MemoryExtent.BYTES and loop.stride(op.copy.gm.offset) == length
    return is_a_sum and is_exact and not _has_a_tail(op, loop) and _is_light(loop)


def _has_a_tail(op: Op, loop: Loop) -> bool:
    """Whether the loop's function goes on with a copy of another length from or to the same tensor."""
    assert op.copy is not None
    after = (each for each in (loop.call.ops(op.kind) if loop.call else ()) if each.order > op.order)
    others = (each.copy for each in after if each.copy and all(map(each.is_inside, loop.guards)))
    length = polynomial_of(op.copy.row_bytes)
    return any(each.gm.memory is op.copy.gm.memory and polynomial_of(each.row_bytes) != length for each in others)


def _is_light(loop: Loop) -> bool:
    """Whether a pass is short enough for its copies to show. Hosts send long rows to the kernels that do more."""
    return len(loop.ops(OpKind.COMPUTE, OpKind.REGISTER, OpKind.LOAD, OpKind.STORE)) <= _MOST_CALLS


def _is_atomic(found: RowCopy) -> bool:
    modes = [op for op in found.kernel.ops(OpKind.OTHER) if op.has(Trait.ATOMIC_MODE)]
    last = next((op for op in reversed(modes) if op.order < found.op.order), None)
    is_off = last is None or last.has(Trait.ATOMICS_OFF)
    return not is_off or any(op.is_inside(found.loop) for op in modes)


def _is_dwarfed(found: RowCopy) -> bool:
    """Whether each pass moves so much other data, or does so much work in nested loops, that batching cannot pay."""
    op, own = found.op, found.copy.row_bytes
    for other in found.loop.ops(OpKind.GET_VALUE, OpKind.SET_VALUE, OpKind.COMPUTE):
        trips = [each.most_trips or _USUAL_TRIPS for each in other.loops if each not in op.loops]
        if prod(trips) >= _MANY_CALLS:
            return True
    for other in found.loop.ops(OpKind.LOAD, OpKind.STORE):
        if other.loops[0] not in op.loops:
            return True
        if _is_a_flush(other, found.loop):
            continue
        if other.kind is op.kind and not (other.copy and other.copy.rows.is_exactly(1)):
            return True
        if other.kind is op.kind and other.copy and polynomial_of(other.copy.row_bytes) != polynomial_of(own):
            size = largest(other.copy.row_bytes, found.kernel.unit.options.bounds)
            is_row = _is_a_width(found.kernel, other, found.loop)
            if size >= TILE_BYTES if size is not None else not is_row:
                return True
    return False


def _is_a_flush(op: Op, loop: Loop) -> bool:
    """Whether a copy is guarded by a counter that is reset now and then, as when a batch is full."""
    tests = (value for arm in op.guards if arm.is_inside(loop) for value in arm.condition.walk())
    return any(isinstance(each, Carried) and each.iteration is loop.iteration and each.step is None for each in tests)


def _is_refilled(found: RowCopy) -> bool:
    """Whether the loop writes the buffer that it stores. If not, it only fills GM with a constant."""
    source = found.copy.ub.memory
    written = (ref.memory for op in found.loop.ops() for ref in op.writes)
    return any(memory is source or (source.owner is not None and memory.owner is source.owner) for memory in written)
