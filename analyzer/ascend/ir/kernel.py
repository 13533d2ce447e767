"""One traced kernel, and the questions that rules ask of it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from operator import attrgetter
from typing import NamedTuple

from kernlint.analyzer.ascend.api import OpKind
from kernlint.analyzer.ascend.ir.buffers import Allocation, Queue, allocations_of, queues_of
from kernlint.analyzer.ascend.ir.events import Branch, Event, Loop, Op, Region
from kernlint.analyzer.ascend.ir.objects import Memory, Object
from kernlint.analyzer.ascend.ir.translation_unit import TranslationUnit
from kernlint.analyzer.cpp.declarations import Function, Record
from kernlint.analyzer.symbolic.values import Value


class Stages(NamedTuple):
    """The methods with which the trace of a class starts, in order."""

    set_up: Sequence[Function] = ()
    work: Sequence[Function] = ()
    has_all_work: bool = True
    """False if the class has other methods that do work and that it never calls."""


@dataclass(eq=False, repr=False)
class Kernel:
    """One trace. It starts at an entry point, at a class's methods, or at a function that no other trace reaches."""

    unit: TranslationUnit
    subject: Function | Record
    root: Region
    this: Object | None
    """The object, where the trace starts in a class."""
    complete: bool
    """False if tracing stopped early; the absence of an operation then proves nothing."""
    stages: Stages

    def __repr__(self) -> str:
        return f"<kernel {self.name}>"

    def release(self) -> None:
        for allocation in vars(self).get("allocations", ()):
            allocation.peers.clear()
        vars(self).clear()

    @cached_property
    def answers(self) -> dict[object, object]:
        """For an analysis that several rules ask for."""
        return {}

    @property
    def name(self) -> str:
        return self.subject.name

    @cached_property
    def is_entry_point(self) -> bool:
        return isinstance(self.subject, Function) and "__global__" in self.unit.symbols.specifiers(self.subject)

    def is_launch_argument(self, value: Value) -> bool:
        """Whether a value is a scalar parameter of the entry point, which any caller may set to anything."""
        is_parameter = isinstance(self.subject, Function) and value.node in self.subject.parameters
        return is_parameter and self.is_entry_point

    @cached_property
    def events(self) -> list[Event]:
        return list(self.root.walk())

    @cached_property
    def loops(self) -> list[Loop]:
        return [event for event in self.events if type(event) is Loop]

    @cached_property
    def branches(self) -> list[Branch]:
        return [event for event in self.events if type(event) is Branch]

    @cached_property
    def _by_kinds(self) -> dict[tuple[OpKind, ...], list[Op]]:
        ops = self.root.ops()
        by_kind: dict[OpKind, list[Op]] = {kind: [] for kind in OpKind}
        for op in ops:
            by_kind[op.kind].append(op)
        return {(): ops} | {(kind,): found for kind, found in by_kind.items()}

    def origins(self, memory: Memory) -> list[Memory]:
        """What a tensor may be, also where the passes of a loop hand it on."""
        found = list(memory.candidates)
        for each in found:
            earlier = (part for end in self._carried.get(each, ()) for part in end.candidates)
            found += (part for part in dict.fromkeys(earlier) if part not in found)
        return [each for each in found if each not in self._carried]

    @cached_property
    def _carried(self) -> dict[Memory, tuple[Memory, Memory]]:
        return {memory: ends for loop in self.loops for memory, ends in loop.carried_memories.items()}

    def ops(self, *kinds: OpKind) -> list[Op]:
        """Operations of these kinds, or all, in program order."""
        index = self._by_kinds
        if kinds not in index:
            index[kinds] = sorted(chain(*(index[kind,] for kind in set(kinds))), key=attrgetter("order"))
        return index[kinds]

    @cached_property
    def allocations(self) -> list[Allocation]:
        return allocations_of(self.ops(OpKind.INIT_BUFFER, OpKind.RESET))

    @cached_property
    def queues(self) -> list[Queue]:
        return queues_of(self.ops(), self.allocations)
