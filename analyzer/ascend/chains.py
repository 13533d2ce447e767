"""Independent streams of register operations that are written one after the other."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

from kernlint.analyzer.ascend.api import Kind
from kernlint.analyzer.ascend.events import Event, Loop, Op, Region
from kernlint.analyzer.ascend.registers import inherited
from kernlint.analyzer.symbolic.normal_form import polynomial_of

if TYPE_CHECKING:
    from kernlint.analyzer.ascend.kernel import Kernel

# The vector unit overlaps shorter streams by itself, within its window of waiting instructions.
_SHORTEST_SERIAL_STREAM = 24


def serialized_streams(kernel: Kernel) -> Iterator[tuple[Event, Event]]:
    """Two streams that could be interleaved: neighbouring loops that each wait on a chain, or long runs in one body."""
    for region in (event for event in kernel.events if isinstance(event, Region)):
        if not (region.is_vector or region.vector_region):
            continue
        for first, second in pairwise(event for event in region.events if isinstance(event, Loop)):
            between = region.events[region.events.index(first) : region.events.index(second) + 1]
            same_trips = (
                first.trips
                and second.trips
                and first.may_repeat
                and polynomial_of(first.trips) == polynomial_of(second.trips)
            )
            if (
                same_trips
                and _waits_on_itself(first)
                and _waits_on_itself(second)
                and _independent(between[:1], between[1:])
            ):
                yield first, second
        for one, other in pairwise(_runs_to_stores(region)):
            if min(len(one), len(other)) >= _SHORTEST_SERIAL_STREAM and _independent(one, other):
                yield one[0], other[0]


def _ops(events: Sequence[Event]) -> list[Op]:
    return [
        op for event in events for op in (event.ops() if isinstance(event, Region) else [event]) if isinstance(op, Op)
    ]


def _waits_on_itself(loop: Loop) -> bool:
    written = {register for op in loop.ops() for register in op.targets if register.kind == "register"}
    return len(written & inherited(loop.events)) == 1 and not any(isinstance(event, Loop) for event in loop.walk())


def _runs_to_stores(region: Region) -> Iterator[list[Event]]:
    run: list[Event] = []
    for event in region.events:
        run = [*run, event] if isinstance(event, Op) else []
        if isinstance(event, Op) and event.writes:
            yield run
            run = []


def _independent(first: Sequence[Event], second: Sequence[Event]) -> bool:
    earlier, later = _ops(first), _ops(second)
    if any(op.kind is not Kind.REGISTER or op.name == "LocalMemBar" for op in earlier + later):
        return False
    results = {register for op in earlier for register in op.targets if register.kind == "register"}
    # Storing or reducing the first result may stand between the two; the second stream itself must not need it.
    needs = inherited(second[-1:] if isinstance(second[-1], Loop) else second)
    refreshed = {register for op in _ops(second[:-1]) for register in op.targets if not results & set(op.sources)}
    derived = {register for op in _ops(second[:-1]) for register in op.targets if results & set(op.sources)}
    if isinstance(second[-1], Loop):
        return not needs & ((results | derived) - refreshed) and len(derived) <= 1
    return not needs & results
