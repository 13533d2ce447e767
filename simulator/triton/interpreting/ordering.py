"""Accesses that nothing orders: by two programs, or by the threads of one program with no barrier between them."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from kernlint.simulator.results import FaultKind, Line
from kernlint.simulator.triton.interpreting.state import state

_MOST_ELEMENTS = 1 << 26
_WARP = 32
_REMEMBERED = 16


class History:
    """Which program last wrote each element of a tensor in this launch, and which first read it."""

    def __init__(self, count: int, kind: Any) -> None:
        self.itemsize = kind.itemsize
        self.writer, self.reader = np.zeros(count, np.int32), np.zeros(count, np.int32)
        self.is_written = False


class _Access(NamedTuple):
    region: Any
    elements: Any
    lanes: int
    store: Line | None


def program_name(index: tuple[int, ...]) -> str:
    return f"program {index[0]}" if not any(index[1:]) else f"program {index}"


def _history(region: Any, kind: Any) -> History | None:
    count = region.size // kind.itemsize
    if region.history is None and state.programs > 1 and count <= _MOST_ELEMENTS:
        region.history = History(count, kind)
    return region.history if region.history and region.history.itemsize == kind.itemsize else None


def note_load(region: Any, name: str, elements: Any, lanes: Any, kind: Any) -> None:
    _check_threads(name, _Access(region, elements, lanes.size, None))
    if history := _history(region, kind):
        if history.is_written:
            _check_programs(name, elements, history.writer[elements], "loads", "stores")
        readers = history.reader[elements]
        history.reader[elements] = np.where(readers, readers, state.program.number)


def note_store(region: Any, name: str, elements: Any, lanes: Any, kind: Any, changes: Any, line: Line) -> None:
    """A store that leaves an element as it was conflicts with nothing before it."""
    changed = elements[changes]
    _check_threads(name, _Access(region, changed, lanes.size, line))
    if history := _history(region, kind):
        _check_programs(name, changed, history.writer[changed], "stores", "stores with another value")
        _check_programs(name, changed, history.reader[changed], "stores", "loads")
        history.writer[elements], history.is_written = state.program.number, True


def _check_programs(name: str, elements: Any, others: Any, verb: str, other_verb: str) -> None:
    program = state.program
    conflicts = (others != 0) & (others != program.number)
    if conflicts.any() and not program.has_synchronised:
        place = f"element {int(elements[conflicts][0]):,} of `{name}`"
        state.suspect(
            FaultKind.RACE, f"{program_name(program.index)} {verb} {place}, which another program {other_verb}"
        )


def _check_threads(name: str, access: _Access) -> None:
    """Tiles of different sizes spread their elements over a GPU's threads differently."""
    if state.family != "cuda" or access.lanes <= _WARP:
        return
    unordered = state.program.unordered
    for earlier in unordered:
        is_pair = earlier.region is access.region and bool(earlier.store) != bool(access.store)
        if is_pair and earlier.lanes != access.lanes and np.isin(access.elements, earlier.elements).any():
            verb, other = ("overwrites", "loaded") if access.store else ("loads", "stored")
            state.fault(
                FaultKind.RACE,
                f"this tile of {access.lanes:,} lanes {verb} elements of `{name}` that were {other} as a tile of "
                f"{earlier.lanes:,}, so by other threads, with no `tl.debug_barrier()` between",
            )
            break
    unordered.append(access)
    del unordered[:-_REMEMBERED]
