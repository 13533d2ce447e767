"""Refuses a batch if a row relies on what earlier rows left in the buffer: in a batch, each row has its own slot."""

from __future__ import annotations

from kernlint.analyzer.ascend.api import OpKind, Trait
from kernlint.analyzer.ascend.ir.events import Arm, Branch, Call, Event, Jump, Loop, Op, Region
from kernlint.analyzer.ascend.ir.objects import Ref
from kernlint.analyzer.cpp.types import size_of
from kernlint.analyzer.symbolic.normal_form import Atom, polynomial_of
from kernlint.analyzer.symbolic.polynomials import Polynomial
from kernlint.analyzer.symbolic.values import Value
from kernlint.fixers.ascend.batching.row_buffer import RowBuffer
from kernlint.fixers.registry import Refusal


def check_no_row_inherits(row_buffer: RowBuffer) -> None:
    name, loop = row_buffer.buffer.name, row_buffer.loop
    writes = [(op, ref) for op in row_buffer.accesses for ref in op.writes if row_buffer.owns(ref)]
    for op in row_buffer.accesses:
        before = [(write, ref) for write, ref in writes if write.order < op.order]
        for read in filter(row_buffer.owns, op.reads):
            is_fresh = any(_starts_within(read, op, ref, write) for write, ref in before)
            if not is_fresh and (not before or len(before) < len(writes)):
                raise Refusal(f"line {op.span.line} reads `{name}` before it is written, so relies on its old contents")
    first_read = next((op for op in row_buffer.accesses if any(map(row_buffer.owns, op.reads))), None)
    is_filled = first_read is None or _fills_the_row(loop, row_buffer, first_read)
    for op, ref in writes:
        if _varies(op, ref, loop) and not (is_filled and _stays_in_the_row(op, ref, row_buffer)):
            raise Refusal(f"line {op.span.line} writes other parts of `{name}` in some passes; the rest is kept")


def _stays_in_the_row(op: Op, ref: Ref, row_buffer: RowBuffer) -> bool:
    """Or else nothing but the copy reads the buffer afterwards, which takes only the row."""
    readers = (each for each in row_buffer.accesses if each is not row_buffer.found.op and each.order > op.order)
    beyond = [
        each
        for each in readers
        for read in each.reads
        if row_buffer.owns(read) and not _is_in_the_row(each, read, row_buffer)
    ]
    return not beyond or _is_in_the_row(op, ref, row_buffer)


def _is_in_the_row(op: Op, ref: Ref, row_buffer: RowBuffer) -> bool:
    row, extent = polynomial_of(row_buffer.found.copy.row_bytes), _extent(op, ref)
    if extent is None:
        return ref.offset.is_exactly(0)
    spare = (row - polynomial_of(ref.offset) - extent).constant
    return spare is not None and spare >= 0


def _start(ref: Ref, op: Op) -> Polynomial[Atom]:
    """An offset in the first pass of every loop."""
    iterations = {loop.iteration for loop in op.loops}
    return polynomial_of(ref.offset).without(lambda atom: atom.value in iterations)


def _extent(op: Op, ref: Ref) -> Polynomial[Atom] | None:
    """The bytes that an operation surely writes."""
    if op.copy is not None:
        return polynomial_of(op.copy.row_bytes)
    size, count = polynomial_of(size_of(ref.element)), op.element_count
    if op.kind is OpKind.SET_VALUE:
        return size
    return None if count is None else polynomial_of(count) * size


def _starts_within(read: Ref, reader: Op, written: Ref, writer: Op) -> bool:
    distance, extent = (_start(read, reader) - _start(written, writer)).constant, _extent(writer, written)
    return distance == 0 or (distance is not None and extent is not None and 0 < distance < (extent.constant or 0))


def _fills_the_row(event: Event, row_buffer: RowBuffer, before: Op) -> bool:
    """Whether every path through an event writes a whole row first."""
    if isinstance(event, Op):
        ref = next(filter(row_buffer.owns, event.writes), None)
        extent = _extent(event, ref) if ref and ref.offset.is_exactly(0) and event.order < before.order else None
        spare = None if extent is None else (extent - polynomial_of(row_buffer.found.copy.row_bytes)).constant
        return spare is not None and spare >= 0
    if isinstance(event, Branch):
        return all(_fills_the_row(arm, row_buffer, before) for arm in event.events)
    if event is row_buffer.loop or isinstance(event, Arm | Call):
        assert isinstance(event, Region)
        for inner in event.events:
            if _fills_the_row(inner, row_buffer, before):
                return True
            inside = (inner, *(inner.walk() if isinstance(inner, Region) else ()))
            if any(isinstance(each, Jump) and (each.target is None or inner.is_inside(each.target)) for each in inside):
                return False
    return False


def _varies(op: Op, ref: Ref, loop: Loop) -> bool:
    """Whether a write may reach other bytes from one pass to the next."""
    skips = (each for each in loop.walk() if isinstance(each, Jump) and each.target and op.is_inside(each.target))
    controls = [arm.condition for event in (op, *skips) for arm in event.guards if arm.is_inside(loop)]
    controls += [inner.trips or loop.iteration for inner in op.loops if inner.is_inside(loop)]
    if op.kind is OpKind.REGISTER:
        masks = (each for each in loop.ops(OpKind.REGISTER) if each.has(Trait.COUNTS_DOWN))
        controls += [each.args[0] for each in masks if each.args and isinstance(each.args[0], Value)]
    elif op.copy is not None:
        controls += [op.copy.rows, op.copy.row_bytes]
    elif op.kind is OpKind.COMPUTE:
        shape = op.args[-1:] if _extent(op, ref) is not None else op.args
        lanes = (each.args for each in loop.ops(OpKind.OTHER) if each.has(Trait.SETS_MASK) and shape is op.args)
        controls += [arg for args in (shape, *lanes) for arg in args if isinstance(arg, Value)]
    return any(map(loop.changes, (ref.offset, *controls)))
