"""Follows the contents of vector registers, and estimates the cycles that a pass of a vector loop takes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kernlint.analyzer.ascend.api import VECTOR_BYTES, Masking, MemoryExtent, OpKind, Returns, Trait
from kernlint.analyzer.ascend.ir.events import Arm, Branch, Event, Loop, Op, Region
from kernlint.analyzer.ascend.ir.objects import Object
from kernlint.analyzer.cpp.types import Type
from kernlint.analyzer.symbolic.values import Carried, Value

MAX_REGISTERS = {"register": 32, "mask": 8, "address": 8}
"""Live at once; more are spilled."""

# The vendor's rates: two execute slots and two register writes a cycle.
_SLOTS = 2


def registers_of(op: Op) -> tuple[Sequence[Object], Sequence[Object]]:
    """What an operation reads and writes. A call that was not followed may do both to any argument."""
    if op.kind is not OpKind.UNKNOWN:
        return op.sources, op.targets
    passed = [arg for arg in op.args if isinstance(arg, Object) and arg.is_register]
    return passed, [register for register in passed if register.kind != "mask"]


def inherited(events: Sequence[Event], written: set[Object] | None = None) -> set[Object]:
    """The registers that some path reads before writing them. Those that every path writes are added to `written`."""
    written = set() if written is None else written
    found: set[Object] = set()
    for event in events:
        if isinstance(event, Op):
            sources, targets = registers_of(event)
            found.update(source for source in sources if source not in written)
            written.update(targets)
        elif isinstance(event, Branch):
            outcomes = []
            for arm in _possible_arms(event):
                outcomes.append(set(written))
                found |= inherited(arm.events, outcomes[-1])
            written.update(set.intersection(*outcomes) if outcomes else ())
        elif isinstance(event, Region):
            found |= inherited(event.events, set(written) if isinstance(event, Loop) else written)
    return found


def _possible_arms(branch: Branch) -> list[Arm]:
    """The arms that can run. If a chain of tests on a type has no last `else`, one of its tests is taken to hold."""
    arms = [arm for arm in branch.events if isinstance(arm, Arm)]
    tests_type = any(value.name.startswith(("is_same<", "sizeof(")) for value in branch.condition.walk())
    ends_chain = isinstance(branch.parent, Arm) and branch.parent.events == [branch] and not branch.parent.taken
    return [arm for arm in arms if arm.events] if tests_type and ends_chain else arms


def is_read_after(event: Event, register: Object) -> bool:
    """Whether what a loop or an operation leaves in a register may be read outside it."""
    written: set[Object] = set()
    inner = event
    for region in event.ancestors():
        if not isinstance(region, Branch):
            if register in inherited(region.events[region.events.index(inner) + 1 :], written):
                return True
            if register in written or register.born > region.order:
                return False
            if isinstance(region, Loop) and register in inherited(region.events):
                return True
        inner = region
    return True


def function_of(event: Event) -> Region:
    """The vector function around an event, or else the function that it is written in."""
    vector = [region for region in event.ancestors() if region.is_vector]
    return vector[-1] if vector else event.call or list(event.ancestors())[-1]


def writers(region: Region, register: Object) -> list[Op]:
    return [op for op in region.ops() if register in registers_of(op)[1]]


def last_writer(event: Event, register: Object) -> Op | None:
    """The one operation whose result a register holds at `event`, in every pass of the loops around it."""
    every = writers(function_of(event), register)
    earlier = [op for op in every if op.order < event.order]
    if not earlier:
        return None
    last = earlier[-1]
    certain = all(event.is_inside(region) for region in (*last.guards, *last.loops))
    repeated = [loop for loop in event.loops if not last.is_inside(loop)]
    return last if certain and not any(op.is_inside(loop) for loop in repeated for op in every) else None


def lane_type(op: Op) -> Type | None:
    """The element type that a mask or address register is made for."""
    first = op.template_args[0] if op.template_args else None
    return first if isinstance(first, Type) else None


def covers_all_lanes(mask: Object, at: Event, element: Type) -> bool:
    maker = last_writer(at, mask)
    made_for = lane_type(maker) if maker else None
    if maker is None or made_for is None or any("Two" in mode for mode in maker.modes):
        return False
    if str(made_for) != str(element) and not (made_for.size and element.size and made_for.size <= element.size):
        return False
    if maker.has(Trait.FIXED_MASK):
        return maker.modes[1:2] in ([], ["ALL"])
    count = maker.args[0].integer if maker.has(Trait.COUNTS_DOWN) and isinstance(maker.args[0], Value) else None
    return count is not None and count * (made_for.size or 0) >= VECTOR_BYTES


class ShrinkingMask(NamedTuple):
    """`mask = UpdateMask<T>(left)`, once a pass: each mask lies within the one before."""

    maker: Op
    left: Carried


def shrinking_mask(loop: Loop, mask: Object) -> ShrinkingMask | None:
    made = writers(loop, mask)
    if (
        len(made) != 1
        or not made[0].has(Trait.COUNTS_DOWN)
        or made[0].parent is not loop
        or mask in inherited(loop.events)
    ):
        return None
    maker = made[0]
    count = loop.carried.get(maker.cells[0]) if maker.cells[0] else None
    if count is None or maker.args[0] is not count:
        return None
    return ShrinkingMask(maker, count) if loop.following[count].node is maker.node else None


def paths(events: Sequence[Event], limit: int = 32) -> list[list[Op]]:
    """The operations on each way through `events`; the first `limit` ways if there are more."""
    found: list[list[Op]] = [[]]
    for event in events:
        if isinstance(event, Op):
            for path in found:
                path.append(event)
        elif isinstance(event, Region):
            arms: Sequence[Region] = _possible_arms(event) if isinstance(event, Branch) else [event]
            ways = [way for arm in arms for way in paths(arm.events, limit)] or [[]]
            found = [path + way for path in found for way in ways][:limit]
    return found


def merges(op: Op) -> bool:
    """Whether lanes outside the mask keep their contents, which costs a select."""
    return "MERGING" in op.modes and op.api.masking is not Masking.MERGING


def issue_cycles(ops: Sequence[Op]) -> float:
    """The least time that these instructions take if none waits for another."""
    executed = written = single = 0
    for op in ops:
        call = op.api
        if op.kind is OpKind.REGISTER and call.returns is not Returns.ADDRESS_REGISTER:
            results = [target for target in op.targets if target.kind == "register"]
            whole_numbers = any(result.type.element.is_integer for result in results)
            slots = 2 if whole_numbers and Trait.HALF_RATE_ON_INTEGERS in call.traits else call.slots
            moves_data = (op.reads or op.writes) and call.extent is not MemoryExtent.INDEXED
            executed += 0 if moves_data else slots + merges(op)
            written += bool(results or Trait.PRIMES_STREAM in call.traits) + merges(op)
            single += Trait.SINGLE_ISSUE in call.traits
    return max(executed / _SLOTS, written / _SLOTS, single)


def live_in(loop: Loop) -> Iterator[Object]:
    """The registers that hold something while `loop` runs."""
    before: set[Object] = set()
    inside: set[Object] = set()
    for op in function_of(loop).ops():
        if op.is_inside(loop):
            inside.update(op.sources, op.targets)
        elif op.order < loop.order:
            before.update(op.targets)
    yield from inside
    yield from (register for register in before - inside if is_read_after(loop, register))
