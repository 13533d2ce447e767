"""One traced kernel, and the questions that rules ask of it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from kernlint.analyzer.ascend.api import Kind
from kernlint.analyzer.ascend.buffers import Allocation, Queue, allocations_of, queues_of
from kernlint.analyzer.ascend.events import Branch, Event, Loop, Op, Region
from kernlint.analyzer.ascend.objects import Object
from kernlint.analyzer.cpp.declarations import Function, Record

if TYPE_CHECKING:
    from kernlint.analyzer.ascend.unit import Unit


@dataclass(eq=False, repr=False)
class Kernel:
    """The trace of an entry point, of a class run as an entry point would, or of a function that neither reaches."""

    unit: Unit
    subject: Function | Record
    root: Region
    this: Object | None
    """The object, where the trace starts in a class."""
    complete: bool
    """False if tracing stopped early; the absence of an operation then proves nothing."""

    def __repr__(self) -> str:
        return f"<kernel {self.name}>"

    @property
    def name(self) -> str:
        return self.subject.name

    @cached_property
    def is_entry_point(self) -> bool:
        return isinstance(self.subject, Function) and "__global__" in self.unit.symbols.specifiers(self.subject)

    @cached_property
    def events(self) -> list[Event]:
        return list(self.root.walk())

    @cached_property
    def loops(self) -> list[Loop]:
        return [event for event in self.events if isinstance(event, Loop)]

    @cached_property
    def branches(self) -> list[Branch]:
        return [event for event in self.events if isinstance(event, Branch)]

    @cached_property
    def _by_kinds(self) -> dict[tuple[Kind, ...], list[Op]]:
        return {}

    def ops(self, *kinds: Kind) -> list[Op]:
        """Operations of these kinds, or all, in program order."""
        if kinds not in self._by_kinds:
            self._by_kinds[kinds] = self.root.ops(*kinds)
        return self._by_kinds[kinds]

    @cached_property
    def allocations(self) -> list[Allocation]:
        return allocations_of(self.ops(Kind.INIT_BUFFER, Kind.RESET))

    @cached_property
    def queues(self) -> list[Queue]:
        return queues_of(self.ops(), self.allocations)
