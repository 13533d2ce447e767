"""Writes traces out so that two of them compare equal if they differ only in the identity of their parts."""

from kernlint.analyzer.ascend.ir.events import Arm, Call, Jump, Loop, Op
from kernlint.analyzer.ascend.ir.objects import Memory, Object, Ref
from kernlint.analyzer.symbolic.opcodes import UNIQUE
from kernlint.analyzer.symbolic.values import Value


def spelled_out(kernels):
    numbers, forms = {}, {}

    def number(thing):
        return numbers.setdefault(thing, len(numbers))

    def form(held):
        if isinstance(held, tuple):
            return tuple(map(form, held))
        if isinstance(held, Ref):
            return form(held.memory), form(held.offset), str(held.element), held.is_pointer
        if isinstance(held, Memory):
            return number(held), held.name, held.space, held.origin, form(held.owner), form(held.alternatives)
        if isinstance(held, Object):
            is_fetched_pipe = held.kind == "pipe" and not held.constructed  # Each `GetTPipePtr()` gives a new one.
            return is_fetched_pipe or (number(held), held.kind, held.escaped)
        if not isinstance(held, Value):
            return held
        if held.const is not None:
            return held.const, held.type
        if held not in forms:
            identity = number(held) if held.op in UNIQUE else hash(form(held.args))
            traits = held.is_opaque or held.traits  # A summary takes what is unknown to vary in its caller's loops.
            forms[held] = identity, held.op, held.type, traits, form(getattr(held, "step", None))
        return forms[held]

    def parts(event):
        if isinstance(event, Op):
            copy = event.copy and (event.copy.rows, event.copy.row_bytes, event.copy.gm_gap, event.copy.count)
            registers = event.sources, event.targets, event.mask
            return event.kind, *event.modes, event.args, event.receiver, event.reads, event.writes, registers, copy
        if isinstance(event, Loop):
            return event.condition, event.trips, event.counter, tuple(event.following.items())
        if isinstance(event, Arm):
            return event.condition, event.taken
        if isinstance(event, Call):
            return event.function, event.this, event.certain
        return (number(event.target),) if isinstance(event, Jump) else ()

    events = (event for kernel in kernels for event in kernel.events)
    return [(repr(event), number(event), number(event.parent), *form(parts(event))) for event in events]
