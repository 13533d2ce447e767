"""Finds scalar loops that do nothing but call one vector function for each row."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from kernlint.analyzer.ascend.analyses.vector_loops import MAX_DEPTH
from kernlint.analyzer.ascend.api import OpKind, Trait
from kernlint.analyzer.ascend.ir.events import Call, Event, Loop, Op, Region
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.ascend.ir.objects import Ref
from kernlint.analyzer.source import Span
from kernlint.analyzer.symbolic.overflow import equal
from kernlint.analyzer.symbolic.values import Value

_FEWEST_CALLS = 4


@dataclass(frozen=True)
class FragmentedCall:
    loop: Loop
    function: Region
    """The `__simd_vf__` call or `__VEC_SCOPE__` block."""
    scalars: list[Op]
    """The `GetValue` calls that feed it."""

    @property
    def name(self) -> str:
        callee = self.function.function if isinstance(self.function, Call) else None
        return callee.name if callee else "__VEC_SCOPE__"

    def place_in(self, path: Path) -> Span | None:
        """Where to report it: at the call of the vector function, or at the keyword of the `__VEC_SCOPE__` block."""
        span, file = self.function.span_in(path), self.function.node.file
        if span is None or isinstance(self.function, Call) or span != self.function.span:
            return span
        start = file.qualifiers_start(span.start)
        return file.span(start, start + len(self.name))

    @property
    def reads(self) -> list[Ref]:
        return [ref for op in self.function.ops() for ref in op.reads]

    @property
    def writes(self) -> list[Ref]:
        return [ref for op in self.function.ops() for ref in op.writes]


def fragmented_calls(kernel: Kernel) -> Iterator[FragmentedCall]:
    for loop in kernel.loops:
        if loop.trips is None or (loop.trips.const is not None and loop.trips.const < _FEWEST_CALLS):
            continue
        work = [event for event in _flattened(loop) if not _is_bookkeeping(event)]
        functions = [event for event in work if isinstance(event, Region) and event.is_vector]
        scalars = [event for event in work if isinstance(event, Op) and event.kind is OpKind.GET_VALUE]
        if len(functions) == 1 and len(work) == 1 + len(scalars) and loop.vector_region is None:
            found = FragmentedCall(loop, functions[0], scalars)
            if _rows_are_independent(found):
                yield found


def _flattened(region: Region) -> Iterator[Event]:
    for event in region.events:
        if isinstance(event, Call) and not event.is_vector:
            yield from _flattened(event)
        else:
            yield event


def _is_bookkeeping(event: Event) -> bool:
    return isinstance(event, Op) and (
        event.kind is OpKind.GET or (event.kind is OpKind.BARRIER and event.barrier_pipe == "V")
    )


def _rows_are_independent(found: FragmentedCall) -> bool:
    loop, function, writes = found.loop, found.function, found.writes
    inner = [event for event in function.walk() if isinstance(event, Loop)]
    if not writes or any(op.kind is not OpKind.REGISTER or op.has(Trait.MEMORY_BARRIER) for op in function.ops()):
        return False
    if any(sum(outer.is_inside(function) for outer in each.loops) + 2 > MAX_DEPTH for each in inner):
        return False
    if any(each.trips is None or loop.changes(each.trips) for each in inner):
        return False
    counts = [op.args[0] for op in function.ops() if op.has(Trait.COUNTS_DOWN) and op.args]
    if any(not isinstance(count, Value) or loop.changes(count) for count in counts):
        return False
    reads = found.reads + [op.reads[0] for op in found.scalars]
    if any(loop.stride(ref.offset) is None for ref in reads) or any(
        loop.stride(ref.offset) in (None, 0) for ref in writes
    ):
        return False
    # In place is fine. Anything else in one buffer may be one row's result and another's input.
    return all(equal(read.offset, write.offset) for read in reads for write in writes if _may_share(read, write))


def _may_share(first: Ref, second: Ref) -> bool:
    return any(memory in second.memory.candidates for memory in first.memory.candidates)
