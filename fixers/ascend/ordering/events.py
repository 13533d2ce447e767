"""Writes the code that makes one pipe wait for another, with an event ID that nothing else holds."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from kernlint.analyzer.ascend.analyses.accesses import queue_pipes
from kernlint.analyzer.ascend.analyses.budget import largest
from kernlint.analyzer.ascend.api import MAX_BUFFERS_PER_POSITION, QUEUE_KINDS, TENSOR_SPACES, OpKind, Returns, Trait
from kernlint.analyzer.ascend.ir.events import Call, Event, Jump, Op
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.parsing import ParsedFile
from kernlint.analyzer.symbolic.overflow import equal
from kernlint.analyzer.symbolic.values import Value
from kernlint.fixers.ascend.statements import function_around
from kernlint.fixers.ascend.waiting import may_run_together, ways_between
from kernlint.fixers.ascend.writing import Names

Pipes = tuple[str, str]
"""The one that signals, and the one that waits."""
Run = tuple[Event, Kernel]

_OWN_IDS = range(6)
"""The vendor keeps the last two for itself."""
_FLAGS = (OpKind.SET_FLAG, OpKind.WAIT_FLAG)


def open_flags(kernel: Kernel, at: Event) -> list[Op]:
    """The flags that may be set and not yet waited for, or the reverse, where an event runs."""
    flags = [op for op in kernel.ops(*_FLAGS) if may_run_together(op, at)]
    closed: set[Op] = set()
    for index, op in enumerate(flags):
        answers = (each for each in flags[index + 1 :] if each.event == op.event and _has_same_id(each, op))
        wait = next(answers, None) if op.kind is OpKind.SET_FLAG and op.event else None
        if wait and wait.kind is OpKind.WAIT_FLAG and (wait.guards, wait.loops) == (op.guards, op.loops):
            jumps = (each for each in kernel.events if isinstance(each, Jump) and op.order < each.order < wait.order)
            is_skipped = any(each.target is None or wait.is_inside(each.target) for each in jumps)
            if not is_skipped and not op.order < at.order <= wait.order:
                closed.update((op, wait))
    return [op for op in flags if op not in closed]


def flag_against_new_queue(kernel: Kernel, at: Event, pipes: Pipes) -> Op | None:
    """One that may have the ID that a new queue between two pipes takes at an event.

    The flag that says that the queue's buffer is free stays set from then on.
    """
    reserved = {op.result for op in kernel.ops(OpKind.OTHER) if op.has(Trait.RESERVES_EVENT)}
    asked = {op.result for op in kernel.ops(OpKind.OTHER) if op.event}
    held = (op for op in open_flags(kernel, at) if op.event in (pipes, pipes[::-1], None))
    later = (op for op in kernel.ops(OpKind.SET_FLAG) if op.event == pipes[::-1] and ways_between(at, op))
    suspects = [*((op, reserved) for op in held), *((op, asked) for op in later)]
    return next((op for op, safe in suspects if (number := _id_of(op)) is None or number.bare not in safe), None)


def vendor_namespace(file: ParsedFile) -> str:
    """What a file writes in front of the vendor's names. A call may do without it, but a type or an enum may not."""
    tokens = file.tokens
    named = tokens.find(*TENSOR_SPACES, "HardEvent")
    plain = sum(tokens[index - 1] != "::" for index in named)
    names_some = any(tokens.reads(index, "using", "AscendC", "::") for index in tokens.find("using"))
    return "" if 2 * plain > len(named) and not names_some else "AscendC::"


class EventWriter:
    def __init__(self, unit: TracedUnit) -> None:
        self._unit = unit
        self._names: dict[object, Names] = {}

    def lines(self, pipes: Pipes, runs: Sequence[Run]) -> list[str] | None:
        """For a place that `runs` are all the runs of. None if no ID is known to be free there."""
        place, (source, destination) = runs[0][0], pipes
        space = vendor_namespace(place.node.file)
        if source == destination:
            return [f"{space}PipeBarrier<PIPE_{source}>();"]
        event, lines = f"{space}HardEvent::{source}_{destination}", []
        if any(f"{source}_{destination}" in op.node.text for _, kernel in runs for op in kernel.ops(OpKind.UNKNOWN)):
            return None
        if all(self._may_fetch(pipes, *run) for run in runs):
            if call := _helper_call(pipes, *runs[0]):
                return [call]
            name = self._name(place, pipes)
            pipe = "GetTPipePtr()"
            lines.append(f"{space}TEventID {name} = {pipe}->FetchEventID({event});")
        elif (number := _unused_id(pipes, (kernel for _, kernel in runs))) is not None:
            name = f"EVENT_ID{number}"
        else:
            return None
        return [*lines, f"{space}SetFlag<{event}>({name});", f"{space}WaitFlag<{event}>({name});"]

    def _name(self, place: Event, pipes: Pipes) -> str:
        function = function_around(place)
        scope = function.extent if function and function.file.source.path == self._unit.source.path else None
        names = self._names.setdefault(scope, Names(self._unit, scope))
        return names.fresh("event", pipes[0].lower(), "to", pipes[1].lower())

    def _may_fetch(self, pipes: Pipes, at: Event, kernel: Kernel) -> bool:
        """The pipe knows the IDs that queues and `AllocEventID` hold, and one must be left."""
        allocations = [each for each in kernel.allocations if may_run_together(each.op, at)]
        reserving = [op for op in kernel.ops(OpKind.OTHER) if op.has(Trait.RESERVES_EVENT) and op.event == pipes]
        reserved = {op.result for op in reserving}
        for flag in open_flags(kernel, at):
            number = _id_of(flag)
            if flag.event is None or (flag.event == pipes and (number is None or number.bare not in reserved)):
                return False
        queues = _queues_between(pipes, kernel)
        counts = [largest(each.count, self._unit.options.bounds) for each in allocations if each.buffer in queues]
        held = sum(filter(None, counts)) + len(reserving)
        has_pipe = any(each.op.order < at.order for each in allocations)
        return has_pipe and None not in counts and held < MAX_BUFFERS_PER_POSITION


def declares(lines: Iterable[str]) -> bool:
    return any(" = " in line for line in lines)


def _id_of(flag: Op) -> Value | None:
    return flag.args[-1] if flag.args and isinstance(flag.args[-1], Value) else None


def _has_same_id(one: Op, other: Op) -> bool:
    first, second = _id_of(one), _id_of(other)
    return first is not None and second is not None and (first is second or equal(first, second))


def _queues_between(pipes: Pipes, kernel: Kernel) -> set[object]:
    return {op.receiver for op in kernel.ops(*QUEUE_KINDS) if set(queue_pipes(op) or ()) == set(pipes)}


def _unused_id(pipes: Pipes, kernels: Iterable[Kernel]) -> int | None:
    """Where every flag of an event has its ID written out, and no queue or routine takes one, any other ID is free."""
    taken: set[int] = set()
    for kernel in kernels:
        has_routines = any(not op.has(Trait.VECTOR_ONLY) for op in kernel.ops(OpKind.COMPUTE))
        if _queues_between(pipes, kernel) or (has_routines and "S" in pipes):
            return None
        for flag in (op for op in kernel.ops(*_FLAGS) if op.event in (pipes, None)):
            value = _id_of(flag)
            named = re.fullmatch(r"EVENT_ID(\d)", value.bare.name) if value else None
            if (number := int(named[1]) if named else value.integer if value else None) is None:
                return None
            taken.add(number)
    return next((number for number in _OWN_IDS if number not in taken), None)


def _helper_call(pipes: Pipes, place: Event, kernel: Kernel) -> str | None:
    """A call of the kernel's own function that fetches an ID, sets a flag and waits for it, if it is in reach."""
    wanted = "_".join(pipes)
    for call in (each for each in kernel.events if isinstance(each, Call) and len(each.events) == 3):
        function, node, ops = call.function, call.node, call.ops()
        if function is None or not isinstance(node, syntax.CallExpr) or node.file is not place.node.file:
            continue
        if [op.kind for op in ops] != [OpKind.OTHER, *_FLAGS] or ops[0].api.returns is not Returns.PURE:
            continue
        if not ops[0].event or len({op.event for op in ops}) != 1 or len(function.body.block.statements) != 3:
            continue
        # Inside one class, or further down in the file, the same words mean the same function.
        here, there = place.call, call.call
        is_in_reach = here and there and here.function and there.function and here.this is there.this
        if not is_in_reach or not (call.this or node.start < place.node.start):
            continue
        assert here and there and here.function and there.function
        own, text = "_".join(ops[0].event), " ".join(node.text.split())
        words = set(re.findall(r"\w+", text)) - {function.name, own, "HardEvent", "AscendC", "this", "template"}
        is_generic = own in text and own not in function.extent.text
        if here.function.namespace == there.function.namespace and not words and (own == wanted or is_generic):
            return re.sub(rf"\b{own}\b", wanted, text) + ";"
    return None
