"""Copies the events of a traced call for another caller, with that caller's values in place of the first one's."""

from __future__ import annotations

from functools import reduce
from typing import Any, TypeVar

from kernlint.analyzer.ascend.ir.events import Arm, Branch, Call, Copy, Event, Jump, Loop, Op, Region
from kernlint.analyzer.ascend.ir.objects import Held, Memory, Object, Ref
from kernlint.analyzer.ascend.tracing.operations import NOTHING
from kernlint.analyzer.ascend.tracing.state import TraceState, either_memory
from kernlint.analyzer.cpp.types import Type
from kernlint.analyzer.symbolic.opcodes import UNIQUE, Opcode
from kernlint.analyzer.symbolic.values import FIRST_LOOP, Carried, ComparisonValue, Value

_H = TypeVar("_H", bound=Held)
_AFTER, _ITERATION, _SYMBOL = Opcode.AFTER, Opcode.ITERATION, Opcode.SYMBOL


def is_fixed(value: Value) -> bool:
    """Whether a value is the same for every caller, so that copies share it."""
    return value.const is not None or value.op is _SYMBOL


class Substitution:
    """`bind` what the first call was given, then `copy_events`. Whatever else they mention is the call's own.

    Copies share the first call's constants and variables, so where those came from is not to be relied on. Objects
    that the call made are copied without their members.
    """

    def __init__(self, state: TraceState, first: Call, loop_traits: int) -> None:
        """`loop_traits` are those of the loops around `first`."""
        self._state = state
        self._start = first.order
        self._delay = state.clock + 1 - first.order
        self._depth = (loop_traits | FIRST_LOOP - 1).bit_length()
        self._new: dict[Any, Any] = {None: None, NOTHING: NOTHING}

    def bind(self, old: Held | Memory, new: Held | Memory) -> bool:
        """False if the first call got one thing twice where this one gets two, since they cannot be told apart."""
        if isinstance(old, Ref) and isinstance(new, Ref):
            return self.bind(old.memory, new.memory) and self.bind(old.offset, new.offset)
        # A buffer gives the same memory to every caller.
        if isinstance(old, Object) and old.memory is not None and not self.bind(old.memory, old.memory):
            return False
        return (isinstance(old, Value) and is_fixed(old)) or self._new.setdefault(old, new) is new

    def copy_events(self, old: Region, new: Region) -> None:
        self._new[old] = new
        for event in old.events:
            made = self._operation(event) if type(event) is Op else self._structure(event)
            made.parent, made.order = new, event.order + self._delay
            new.events.append(made)

    def of(self, held: _H) -> _H:
        made: Any = self._new.get(held)
        if made is None:
            if isinstance(held, Value):
                made = self._value(held)
            elif isinstance(held, Ref):
                made = Ref(self._memory(held.memory), self.of(held.offset), held.element, held.is_pointer)
            else:
                made = self._object(held)
            self._new[held] = made
        return made  # type: ignore[no-any-return]

    def all_of(self, items: tuple[_H, ...]) -> tuple[_H, ...]:
        known = self._new.get
        return tuple([known(item) or self.of(item) for item in items])

    def bindings(self, old: Call) -> dict[str, Held | Type]:
        return {name: held if isinstance(held, Type) else self.of(held) for name, held in old.bindings.items()}

    def _value(self, old: Value) -> Value:
        op = old.op
        if old.const is not None or op is _SYMBOL:
            return old
        args = self.all_of(old.args)
        if op in UNIQUE:
            return self._unique(old, args)
        if not args:
            return old
        if type(old) is not ComparisonValue:
            return Value(op, args, old.type, old.node, old.name)
        made = ComparisonValue(op, args, old.type, old.node, old.name)
        made.compared_as = old.compared_as
        return made

    def _unique(self, old: Value, args: tuple[Value, ...]) -> Value:
        if isinstance(old, Carried):
            carried = Carried(args[0], self.of(old.iteration), old.name)
            carried.step = old.step and self.of(old.step)
            return carried
        # The call's own loops are numbered on from the caller's.
        own_loops = (old.traits >> self._depth) * self._state.next_loop_trait
        made = Value(old.op, args, old.type, old.node, old.name, traits=own_loops | old.traits & FIRST_LOOP - 1)
        if old.op is _AFTER:
            made.traits &= self._state.next_loop_trait - 1 | own_loops
        elif old.op is not _ITERATION and old.traits:
            made.traits |= self._state.loop_traits  # What is unknown may differ in each of the caller's passes.
        return made

    def _memory(self, old: Memory) -> Memory:
        made: Memory | None = self._new.get(old)
        if made is None and old.alternatives:
            made = self._new[old] = reduce(either_memory, map(self._memory, old.alternatives))
        elif made is None:
            owner = old.owner and self.of(old.owner)
            if owner is not None and owner.memory is old:
                return old
            made = self._new[old] = Memory(old.space, old.name, owner, old.origin, (), old.is_workspace)
        return made

    def _object(self, old: Object) -> Object:
        if old.born < self._start - 1:  # Parameters are made just ahead of the call's events.
            return old
        made = Object(
            old.kind, old.name, old.type, old.born + self._delay, old.node, old.parent and self.of(old.parent)
        )
        made.classes, made.has_unseen_base = old.classes, old.has_unseen_base
        made.constructed, made.escaped = old.constructed, old.escaped
        return made

    def _operation(self, old: Op) -> Op:
        known, all_of = self._new.get, self.all_of
        op = Op(old.node, old.kind, old.name, all_of(old.args))
        op.spelling, op.cells, op.template_args, op.pipe = old.spelling, old.cells, old.template_args, old.pipe
        op.receiver = old.receiver and self.of(old.receiver)
        op.result = known(old.result) or (old.result and self.of(old.result))
        if old.reads:
            op.reads = all_of(old.reads)
        if old.writes:
            op.writes = all_of(old.writes)
        if old.sources or old.targets:
            op.sources, op.targets, op.mask = all_of(old.sources), all_of(old.targets), known(old.mask)
        if old.copy is not None:
            op.copy = self._copy(old.copy)
        self._state.op_count += 1
        return op

    def _copy(self, old: Copy) -> Copy:
        rows, row_bytes, gm_gap, ub_gap = self.all_of((old.rows, old.row_bytes, old.gm_gap, old.ub_gap))
        padding = {name: self.of(value) for name, value in old.padding.items()}
        count = old.count and self.of(old.count)
        return Copy(self.of(old.gm), self.of(old.ub), rows, row_bytes, gm_gap, ub_gap, count, padding)

    def _structure(self, old: Event) -> Event:
        made: Region
        if isinstance(old, Arm):
            made = Arm(old.node, self.of(old.condition), old.taken)
        elif isinstance(old, Branch):
            made = Branch(old.node, self.of(old.condition))
        elif isinstance(old, Call):
            made = Call(old.node, old.function, old.this and self.of(old.this), old.is_vector)
            made.bindings, made.certain = self.bindings(old), old.certain
        elif isinstance(old, Loop):
            made = self._loop(old)
        elif isinstance(old, Region):
            made = Region(old.node, old.is_vector)
        else:
            assert isinstance(old, Jump)
            return Jump(old.node, self._new[old.target])
        self._state.regions.append(made)
        self.copy_events(old, made)
        return made

    def _loop(self, old: Loop) -> Loop:
        loop = Loop(old.node, self.of(old.iteration))
        loop.condition = old.condition and self.of(old.condition)
        loop.carried = {cell: self.of(value) for cell, value in old.carried.items()}
        loop.following = {self.of(value): self.of(last) for value, last in old.following.items()}
        loop.carried_memories = {
            self._memory(top): (self._memory(first), self._memory(last))
            for top, (first, last) in old.carried_memories.items()
        }
        loop.counter, loop.trips = old.counter and self.of(old.counter), old.trips and self.of(old.trips)
        return loop
