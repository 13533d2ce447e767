"""Sizes and offsets that constants prove wrong: more UB than there is, and what falls between 32-byte blocks."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from kernlint.analyzer.ascend import api
from kernlint.analyzer.ascend.api import BLOCK_BYTES, Kind
from kernlint.analyzer.ascend.buffers import Allocation
from kernlint.analyzer.ascend.conditions import Guards
from kernlint.analyzer.ascend.events import Op
from kernlint.analyzer.ascend.kernel import Kernel
from kernlint.analyzer.ascend.objects import Object, Ref
from kernlint.analyzer.build.chips import SMALLEST_UB
from kernlint.analyzer.symbolic.normal_form import polynomial_of, slope
from kernlint.analyzer.symbolic.polynomials import Polynomial
from kernlint.analyzer.targets import KIB

# Chips before the 950 let a kernel allocate the 8 KiB that a few calls use as scratch.
_SCRATCH_BYTES = 8 * KIB
_LARGEST_ELEMENT = 8
_ALIGNED_TENSOR_CALLS = api.COUNTED_FUNCTIONS | {"DataCopy"}


class Overflow(NamedTuple):
    allocations: list[Allocation]
    """Those of known size that are live together. The last one crosses the limit."""
    total: int
    limit: int


class Misalignment(NamedTuple):
    op: Op
    ref: Ref
    offset: int
    """In bytes, or less a multiple of 32 that is not constant."""
    second_pass: bool


def overflows(kernel: Kernel) -> Iterator[Overflow]:
    sized = [each for each in kernel.allocations if each.bytes and each.buffer.in_ub and _takes_new_ub(each.op)]
    if sum(each.bytes or 0 for each in sized) <= SMALLEST_UB:
        return
    unit, guards = kernel.unit, Guards()
    scratch = unit.target.whole_ub_bytes - unit.target.ub_bytes if unit.target else _SCRATCH_BYTES
    limit = unit.ub.largest + scratch
    for last in sized:
        facts = guards.of(last.op)
        earlier = (each for each in sized if each.peers is last.peers and each.op.order <= last.op.order)
        # A buffer that is initialised again belongs to another run of the pipe, or to another overload.
        live = list({each.buffer: each for each in earlier if guards.of(each.op) <= facts}.values())
        total = sum(each.bytes or 0 for each in live)
        if total - (last.bytes or 0) <= limit < total:
            yield Overflow(sorted(live, key=lambda each: each.op.order), total, limit)


def _takes_new_ub(op: Op) -> bool:
    is_pool = isinstance(op.receiver, Object) and op.receiver.type.name == "TBufPool"
    return not is_pool and (op.name == "InitBuffer" or len(op.args) == 2)


def misalignments(kernel: Kernel) -> Iterator[Misalignment]:
    guards = Guards()
    for op in kernel.ops(Kind.LOAD, Kind.STORE, Kind.COMPUTE, Kind.REGISTER):
        for ref in op.writes + op.reads:
            if ref.offset.const == 0 or ref.memory.space != "ubuf" or ref.memory.owner is None:
                continue
            if (ref.element.size is None and ref.offset.const is None) or ref.offset.is_loaded:
                continue
            found = _misalignment(op, ref) if _needs_whole_blocks(op) else None
            if found and not any(
                fact.varies_in(loop) for fact in guards.of(op) for loop in op.loops if found.second_pass
            ):
                yield found


def _needs_whole_blocks(op: Op) -> bool:
    if op.kind is Kind.REGISTER:
        modes = [mode for mode in op.modes[1:] if not mode.startswith("POST_MODE") and mode != "DIST_NORM"]
        has_address_register = any(register.kind == "address" for register in op.sources)
        is_mask = any(register.kind == "mask" and register is not op.mask for register in op.targets)
        return op.name in ("LoadAlign", "StoreAlign") and not (modes or has_address_register or is_mask)
    return op.kind is not Kind.COMPUTE or op.name in _ALIGNED_TENSOR_CALLS


def _misalignment(op: Op, ref: Ref) -> Misalignment | None:
    offset = polynomial_of(ref.offset)
    ragged = Polynomial({term: factor for term, factor in offset.terms.items() if factor % BLOCK_BYTES})
    if ragged.constant:
        return Misalignment(op, ref, offset.constant_term, False)
    for loop in op.loops if ragged.terms else ():
        stride = slope(ragged, loop.iteration)
        if stride is not None and stride.constant and loop.may_repeat:
            start = (ragged - stride * polynomial_of(loop.iteration)).constant
            if start is not None and loop.trips is not None:
                return Misalignment(op, ref, start or stride.constant, start == 0)
    return None


def truncated_copies(kernel: Kernel) -> Iterator[Op]:
    """Each `DataCopy(dst, src, count)` whose count never comes to whole blocks."""
    for op in kernel.ops(Kind.LOAD, Kind.STORE):
        count = op.copy.count if op.copy else None
        if op.copy is not None and count is not None:
            # For an unbound `T`, only a count that is wrong for every type.
            length = polynomial_of(count) * (op.copy.ub.element.size or _LARGEST_ELEMENT)
            rest = length - length.constant_term
            if length.constant_term % BLOCK_BYTES and rest.is_multiple_of(BLOCK_BYTES):
                yield op
