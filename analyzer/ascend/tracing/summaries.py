"""Runs a function once for each kind of arguments, and answers its later calls from a summary of that run."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass

from kernlint.analyzer.ascend.ir.events import Call
from kernlint.analyzer.ascend.ir.objects import Cell, ClassInstance, Held, Object, Ref
from kernlint.analyzer.ascend.tracing.calls import Arguments, Tracer
from kernlint.analyzer.ascend.tracing.expressions import ANY_ELEMENT
from kernlint.analyzer.ascend.tracing.substitution import Substitution, is_fixed
from kernlint.analyzer.cpp.declarations import Function, Global
from kernlint.analyzer.cpp.symbols import Symbols
from kernlint.analyzer.cpp.syntax import LoopStmt, Node
from kernlint.analyzer.cpp.types import Type
from kernlint.analyzer.symbolic.values import FIRST_LOOP, Value

_SHORTEST = 10
"""In statements and events. A shorter call is run again in less time than its summary takes."""
_MOST_FOR_A_SIGNATURE = 4


@dataclass(slots=True)
class Summary:
    """What a call that assigned no outside variable depended on, and what it did."""

    call: Call
    """Its events: all that it reads, writes and synchronises."""
    args: list[Held]
    inputs: dict[Cell, Held]
    """The members and globals that it read, as they were."""
    arrays: list[Object]
    """Those whose elements it could tell apart."""
    result: Held
    loop_traits: int
    duration: int


def _shape(held: Held) -> Hashable:
    """All about a value that can steer the tracer. Two runs from values of one shape take the same path."""
    if isinstance(held, Value):
        if is_fixed(held):
            return held.type, held.const, held.bare.name
        return held.type, held.traits & FIRST_LOOP - 1
    if isinstance(held, Ref):
        memory = held.memory
        return memory if memory.alternatives else memory.space, held.element, held.is_pointer, _shape(held.offset)
    return (held.kind, held.type, held.escaped) if held.is_register else held


def _signature(
    call: Call, args: list[Held], classes: tuple[ClassInstance, ...], template_args: Sequence[Type | Value]
) -> Hashable:
    template = [_shape(arg) if isinstance(arg, Value) and is_fixed(arg) else arg for arg in template_args]
    return call.this, call.is_vector, classes, tuple(template), len(set(args)), *map(_shape, args)


class SummarisingTracer(Tracer):
    """It builds the trees that `Tracer` does, with the exceptions that `Substitution` states."""

    def __init__(self, symbols: Symbols) -> None:
        super().__init__(symbols)
        self._summaries: dict[Function, dict[Hashable, list[Summary]]] = {}
        self._statics: list[Cell] = []
        """Static members that may change, or are not known. Other globals are in `_globals`."""
        self._unrepeatable = 0

    def follow(
        self,
        call: Call,
        args: Arguments | None,
        classes: tuple[ClassInstance, ...],
        template_args: Sequence[Type | Value] | None,
    ) -> Held:
        assert call.function is not None
        if args is None or template_args is None:
            return super().follow(call, args, classes, template_args)
        values, signature = args[0], None
        if known := self._summaries.get(call.function):
            signature = _signature(call, values, classes, template_args)
            for summary in known.get(signature, ()):
                if substitution := self._match(summary, values):
                    return self._apply(summary, substitution, call)
        start, mark, untracked = self.clock, len(self.trail), self._untracked_effects()
        result = super().follow(call, args, classes, template_args)
        # Default arguments and member initialisers run ahead of the call's own events.
        is_whole = call.order == start + 1 and untracked == self._untracked_effects() and not isinstance(result, Object)
        if is_whole and self.clock - start >= _SHORTEST and all(cell.born >= start for cell, _, _ in self.trail[mark:]):
            inputs, arrays = self._read_by(call, values, classes)
            signature = signature or _signature(call, values, classes, template_args)
            alike = self._summaries.setdefault(call.function, {}).setdefault(signature, [])
            summary = Summary(call, values, inputs, arrays, result, self.loop_traits, self.clock - start)
            alike[:] = [summary, *alike[: _MOST_FOR_A_SIGNATURE - 1]]
        return result

    def _untracked_effects(self) -> int:
        """Grows when something happens that the trail does not show, and that a summary could not repeat."""
        return self._unrepeatable + self.buffers_placed + self._objects_of.total()

    def overwrite_members(self, owner: Object, node: Node) -> None:
        self._unrepeatable += 1
        super().overwrite_members(owner, node)

    def _remember_carried(self, node: LoopStmt, cells: dict[Cell, bool]) -> None:
        self._unrepeatable += 1  # The next run needs fewer passes, and so less of the budget.
        super()._remember_carried(node, cells)

    def member(self, owner: Object, name: str) -> Cell:
        count = self.op_count
        cell = super().member(owner, name)
        self._unrepeatable += self.op_count - count
        return cell

    def _constant(self, declared: Global, classes: tuple[ClassInstance, ...]) -> Cell:
        count = self.op_count
        cell = super()._constant(declared, classes)
        self._unrepeatable += self.op_count - count  # An initialiser runs only at the first use.
        if classes and not (declared.variable.type.const and isinstance(cell.value, Value) and is_fixed(cell.value)):
            self._statics.append(cell)
        return cell

    def _read_by(
        self, call: Call, args: list[Held], classes: tuple[ClassInstance, ...]
    ) -> tuple[dict[Cell, Held], list[Object]]:
        """The outside variables that a call has just read, and the arrays among the objects that hold them."""
        cells = [*self._globals.values(), *self._statics, *_cells_in(each.bindings for each in classes)]
        objects = [held for held in (call.this, *args) if type(held) is Object]
        objects += [cell.value for cell in cells if type(cell.value) is Object]
        seen = set(objects)
        for owner in objects:  # It grows meanwhile.
            if not (owner.fields or owner.closure):
                continue
            inside = _cells_in([owner.closure[1]]) if owner.closure else list(owner.fields.values())
            cells += inside
            nested = [cell.value for cell in inside if type(cell.value) is Object and cell.value not in seen]
            objects += nested
            seen.update(nested)
        start = call.order
        inputs = {cell: cell.value for cell in cells if cell.last_read >= start}
        arrays = (each for each in objects if each.kind == "array")
        return inputs, [each for each in arrays if any(cell in inputs for cell in _elements(each))]

    def _match(self, summary: Summary, args: list[Held]) -> Substitution | None:
        """None if running the function now might go otherwise."""
        if self.clock + summary.duration > self.deadline or any(ANY_ELEMENT in each.fields for each in summary.arrays):
            return None
        substitution = Substitution(self, summary.call, summary.loop_traits)
        for cell, old in summary.inputs.items():
            new = cell.value
            if (new is not old and _shape(new) != _shape(old)) or not substitution.bind(old, new):
                return None
        return substitution if all(map(substitution.bind, summary.args, args)) else None

    def _apply(self, summary: Summary, substitution: Substitution, call: Call) -> Held:
        end, count = self.clock + summary.duration, self.op_count
        self.enter(call)
        for cell in summary.inputs:
            cell.last_read = call.order
        if summary.call.events:
            call.bindings = substitution.bindings(summary.call)
            substitution.copy_events(summary.call, call)
        self.leave(keep=self.op_count > count)
        self.clock = end
        return substitution.of(summary.result)


def _cells_in(scopes: Iterable[dict[str, Cell | Type]]) -> list[Cell]:
    return [cell for names in scopes for cell in names.values() if isinstance(cell, Cell)]


def _elements(array: Object) -> Iterable[Cell]:
    return (cell for index, cell in array.fields.items() if index != ANY_ELEMENT)
