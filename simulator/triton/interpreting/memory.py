"""Loads, stores and atomics. None reaches memory outside the tensor that its pointer came from."""

from __future__ import annotations

import ctypes
from typing import Any, NamedTuple

import numpy as np

from kernlint.simulator.results import FaultKind, Line
from kernlint.simulator.triton.interpreting import ordering
from kernlint.simulator.triton.interpreting.lanes import Handle, builder, numpy_type
from kernlint.simulator.triton.interpreting.state import state

GARBAGE = 0x7B
"""Each byte of `torch.empty`: a huge number in every type."""

MOST_KEPT_BYTES = 256 << 20
"""Larger memory is neither filled nor read back, so it costs only the pages that a kernel touches."""

_ATOMICS: dict[str, Any] = {
    "ADD": np.add, "FADD": np.add, "MAX": np.maximum, "MIN": np.minimum, "UMAX": np.maximum, "UMIN": np.minimum,
    "AND": np.bitwise_and, "OR": np.bitwise_or, "XOR": np.bitwise_xor, "XCHG": lambda old, new: new,
}  # fmt: skip


class Region:
    """The storage of one or more tensors."""

    def __init__(self, storage: Any, number: int, source: str) -> None:
        self.storage = storage
        self.start, self.size = storage.data_ptr(), storage.nbytes()
        self.bytes = np.frombuffer((ctypes.c_char * self.size).from_address(self.start) if self.size else b"", np.uint8)
        self.number = number
        self.source = source
        self.reach = 0
        self.first_launch: Line | None = None
        self.last_store: Line | None = None
        self.garbage_load: Line | None = None
        self.history: ordering.History | None = None

    def elements(self, kind: Any) -> Any:
        return self.bytes[: self.size // kind.itemsize * kind.itemsize].view(kind)


class Pointee(NamedTuple):
    """What a kernel's argument points at."""

    region: Region
    name: str
    address: int


regions: dict[int, Region] = {}
"""By the identity of the storage. They are held to the end of the run, so no address is used twice."""


def region_of(tensor: Any, source: str = "") -> Region:
    storage = tensor.untyped_storage()
    known = regions.get(storage._cdata)
    if known is None or (known.start, known.size) != (storage.data_ptr(), storage.nbytes()):
        number, source = (known.number, known.source) if known else (len(regions), source)
        known = regions[storage._cdata] = Region(storage, number, source)
    return known


def _pointees(pointers: Any, live: Any) -> list[tuple[Pointee, Any]]:
    """With the lanes that point into each. A pointer that was loaded or selected has no known origin."""
    if pointers.origin is not None:
        return [(pointers.origin, live)]
    found = []
    for region in regions.values():
        inside = live & (pointers.data >= region.start) & (pointers.data < region.start + region.size)
        if inside.any():
            found.append((Pointee(region, region.source or "a tensor", region.start), inside))
            live = live & ~inside
    if live.any():
        state.fault(FaultKind.OUT_OF_BOUNDS, "this address lies in no tensor")
    return found


def _located(pointers: Any, mask: Any, kind: Any, verb: str) -> list[tuple[Pointee, Any, Any]]:
    """For each tensor, the lanes that are live and within bounds, and their elements."""
    if state.ub_bytes and (size := pointers.data.size * kind.itemsize) > state.ub_bytes:
        state.fault(FaultKind.UB_OVERFLOW, f"this tile takes {size:,} bytes, and UB holds {state.ub_bytes:,}")
    live = np.broadcast_to(mask.data, pointers.data.shape).astype(bool, copy=False)
    found = []
    for pointee, lanes in _pointees(pointers, live) if live.any() else ():
        region = pointee.region
        offsets = pointers.data[lanes] - np.uint64(region.start)
        elements = offsets // np.uint64(kind.itemsize)
        # An address below the start has wrapped round to a huge offset.
        if (last := int(elements.max())) >= region.size // kind.itemsize:
            inside = elements < region.size // kind.itemsize
            _report_outside(pointee, offsets[~inside].view(np.int64), kind.itemsize, verb)
            lanes = lanes.copy()
            lanes[lanes.copy()] = inside
            elements = elements[inside]
            last = int(elements.max(initial=0))
        elif int(offsets[0]) % kind.itemsize:
            state.fault(FaultKind.MISALIGNED, f"this {verb} of {kind.itemsize}-byte elements starts inside one")
        if elements.size:
            region.reach = max(region.reach, (last + 1) * kind.itemsize)
            found.append((pointee, lanes, elements.view(np.int64)))
    return found


def _report_outside(pointee: Pointee, offsets: Any, size: int, verb: str) -> None:
    region, line, outside = pointee.region, state.line(), state.outcome.outside
    key = line, pointee.name, verb
    outside[key] = outside.get(key, 0) + offsets.size
    first = (region.start - pointee.address) // size
    element, count = first + int(offsets[0]) // size, region.size // size
    extent = f"has {count:,}" if first == 0 else f"lies in memory from {first:,} to {first + count - 1:,}"
    what = f"{verb}s element {element:,} of `{pointee.name}`, which {extent}"
    for place, bits, operation in state.program.wraps:
        if offsets[0] < 0 or int(offsets[0]) // size % (1 << bits) < count:
            message = f"{operation} does not fit in {bits} bits, so line {line.number} {what}"
            state.fault(FaultKind.OFFSET_OVERFLOW, message, place)
            return
    state.fault(FaultKind.OUT_OF_BOUNDS, f"{ordering.program_name(state.program.index)} {what}", line)


def _load(pointers: Any, mask: Any, other: Any, *options: Any, **named: Any) -> Any:
    dtype = pointers.get_element_ty()
    kind = numpy_type(dtype)
    result = Handle(np.zeros(pointers.data.shape, kind), dtype)
    if other is not None:
        result.data[...] = other.data
    if result.data.size > 1 and not mask.data.all():
        result.padding = ~np.broadcast_to(mask.data, result.data.shape).astype(bool)
    if named.get("is_volatile") or (options and options[-1] is True):
        state.program.has_synchronised = True
    for (region, name, _), lanes, elements in _located(pointers, mask, kind, "load"):
        result.data[lanes] = values = region.elements(kind)[elements]
        if region.source == "empty" and region.garbage_load is None and holds_garbage(values):
            region.garbage_load = state.line()
        ordering.note_load(region, name, elements, lanes, kind)
    return result


def holds_garbage(values: Any) -> bool:
    pattern = int.from_bytes(bytes([GARBAGE]) * values.itemsize, "little")
    return bool((values.view(f"u{values.itemsize}") == pattern).any())


def forget_garbage() -> None:
    """After a launch that was cut short, so that no later one takes it for a count or an index."""
    for region in regions.values():
        if region.source == "empty" and 0 < region.size <= MOST_KEPT_BYTES:
            pairs = region.elements(np.dtype(np.uint16))
            pairs[pairs == GARBAGE * 0x101] = 0


def _store(pointers: Any, values: Any, mask: Any, *_: Any) -> None:
    kind = numpy_type(pointers.get_element_ty())
    bits = np.dtype(f"u{kind.itemsize}")
    for (region, name, _address), lanes, elements in _located(pointers, mask, kind, "store"):
        new = np.broadcast_to(values.data, lanes.shape)[lanes]
        if (ratio := state.program.infinite_ratio) and np.isnan(new).any():
            message = f"`exp` overflows on both sides of this division, and the NaN is stored in `{name}`"
            state.fault(FaultKind.NOT_A_NUMBER, message, ratio)
        memory, new = region.elements(bits), new.view(bits)
        region.last_store = line = state.line()
        ordering.note_store(region, name, elements, lanes, kind, memory[elements] != new, line)
        memory[elements] = new


def _update(pointers: Any, mask: Any, operands: tuple[Any, ...], operation: Any) -> Any:
    state.program.has_synchronised = state.outcome.uses_atomics = True
    state.program.unordered.clear()
    kind = operands[0].data.dtype
    previous = np.zeros(pointers.data.shape, kind)
    for (region, _, _), lanes, elements in _located(pointers, mask, kind, "store"):
        memory, old = region.elements(kind), np.zeros(elements.shape, kind)
        given = [np.broadcast_to(each.data, lanes.shape)[lanes] for each in operands]
        if region.source == "empty" and region.garbage_load is None and holds_garbage(memory[elements]):
            region.garbage_load = state.line()
        # Lanes that share an element take turns.
        waiting = np.arange(elements.size)
        while waiting.size:
            firsts = np.unique(elements[waiting], return_index=True)[1]
            now, waiting = waiting[firsts], np.delete(waiting, firsts)
            old[now] = memory[elements[now]]
            memory[elements[now]] = operation(old[now], *(each[now] for each in given))
        previous[lanes] = old
        region.last_store = state.line()
    return Handle(previous, operands[0].dtype.scalar)


def _atomic(operation: Any, pointers: Any, values: Any, mask: Any, *_: Any) -> Any:
    if operation.name in ("UMAX", "UMIN"):
        bits = f"u{values.data.itemsize}"
        choose = _ATOMICS[operation.name]
        return _update(
            pointers, mask, (values,), lambda old, new: choose(old.view(bits), new.view(bits)).view(old.dtype)
        )
    return _update(pointers, mask, (values,), _ATOMICS[operation.name])


def _compare_and_swap(pointers: Any, expected: Any, values: Any, *_: Any) -> Any:
    everywhere = Handle(np.ones(1, bool), None)
    return _update(pointers, everywhere, (expected, values), lambda old, same, new: np.where(old == same, new, old))


def install() -> None:
    vars(builder).update(
        create_masked_load=_load,
        create_masked_store=_store,
        create_atomic_rmw=_atomic,
        create_atomic_cas=_compare_and_swap,
    )
