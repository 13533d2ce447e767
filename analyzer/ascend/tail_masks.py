"""Misuses of the masks that `UpdateMask` counts down: a counter that runs out, and a last mask taken for all lanes."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from kernlint.analyzer.ascend.api import Kind
from kernlint.analyzer.ascend.events import Loop, Op
from kernlint.analyzer.ascend.kernel import Kernel
from kernlint.analyzer.ascend.objects import Object
from kernlint.analyzer.ascend.registers import (
    covers_all_lanes,
    function_of,
    inherited,
    is_read_after,
    last_writer,
    registers_of,
    writers,
)
from kernlint.analyzer.symbolic.guesses import assume
from kernlint.analyzer.symbolic.normal_form import Atom, polynomial_of
from kernlint.analyzer.symbolic.opcodes import Opcode
from kernlint.analyzer.symbolic.polynomials import Polynomial
from kernlint.analyzer.symbolic.ranges import upper_bound
from kernlint.analyzer.symbolic.values import Carried, Value

_ACCUMULATING = ("Add", "Sub", "Mul", "Max", "Min", "MulAddDst", "And", "Or", "Xor")
_UPDATING = (*_ACCUMULATING, "Select", "Move", "=")
_NAMES_ALL_ROWS = re.compile(r"total|^all|elements|numel|whole", re.IGNORECASE)
_NAMES_ONE_ROW = re.compile(r"^(?:n|num)?_?(?:cols?|columns|width|row_?(?:len|length|size))_?$", re.IGNORECASE)
_NAMES_ROW_COUNT = re.compile(r"row|line|height|batch|token|^m$", re.IGNORECASE)


class Countdown(NamedTuple):
    """`UpdateMask(count)` in a loop that hands `count` on from pass to pass."""

    maker: Op
    loop: Loop
    counter: Carried
    lanes: Polynomial[Atom]
    """What one pass takes off the count."""

    @property
    def start(self) -> Value:
        return self.counter.args[0]

    @property
    def may_end_short(self) -> bool:
        """Whether a pass after the first may have a partial mask."""
        trips, lanes = self.loop.trips, self.lanes
        if trips is None or _is_at_most_one(trips):
            return False
        start, passes = polynomial_of(self.start), polynomial_of(trips)
        spare = (start - passes * lanes).constant
        if spare is not None:
            return spare < 0
        rounds_down = passes.atom is not None and passes.atom.op is Opcode.DIV and passes.atom.operands[0] == start
        peels_last = passes.constant_term < 0 or _is_guarded_decrement(passes.atom)
        return not (peels_last or rounds_down or start.divided_by(lanes) is not None)


class StaleCounter(NamedTuple):
    countdown: Countdown
    outer: Loop


class LastMaskUse(NamedTuple):
    op: Op
    accumulator: Object
    loop: Loop
    """The loop that fills the accumulator."""
    maker: Op
    """The `UpdateMask` that gives the partial mask."""


def _is_at_most_one(trips: Value) -> bool:
    return any(most is not None and most <= 1 for most in (polynomial_of(trips).constant, assume(upper_bound(trips))))


def _is_guarded_decrement(atom: Atom | None) -> bool:
    """`n > 0 ? n - 1 : 0`."""
    return (
        atom is not None
        and atom.op in (Opcode.SELECT, Opcode.MAX)
        and any(part.constant_term < 0 for part in atom.operands)
    )


def countdowns(kernel: Kernel) -> Iterator[Countdown]:
    for op in kernel.ops(Kind.REGISTER):
        if op.name == "UpdateMask" and (found := _countdown(op)):
            yield found


def _countdown(maker: Op) -> Countdown | None:
    cell = maker.cells[0] if maker.name == "UpdateMask" and maker.cells else None
    loop = next(iter(maker.loops), None)
    count = loop.carried.get(cell) if loop and cell else None
    if loop is None or count is None or not _only_counts_down(loop.following[count], count) or count.step is None:
        return None
    return Countdown(maker, loop, count, polynomial_of(count.step) * -1)


def _only_counts_down(value: Value, count: Carried) -> bool:
    """Whether nothing but `UpdateMask` lies between a counter and a later value of it."""
    while value is not count:
        if (
            value.op is Opcode.VAR
            and value.node is not None
            and value.args[0].op is Opcode.SUB
            and value.args[0].node is None
        ):
            value = value.args[0].args[0]
        elif value.op is Opcode.AFTER:
            value = value.args[1]
        elif isinstance(value, Carried):
            value = value.args[0]
        elif value.op is Opcode.SELECT:
            return all(_only_counts_down(arm, count) for arm in value.args[1:])
        else:
            return False
    return True


def stale_counters(kernel: Kernel) -> Iterator[StaleCounter]:
    for countdown in countdowns(kernel):
        cell = countdown.maker.cells[0]
        for outer in countdown.loop.loops:
            count = outer.carried.get(cell) if cell else None
            if count is None or not _only_counts_down(outer.following[count], count):
                break
            if not _only_counts_down(countdown.start, count) or _spans(kernel, count.args[0], countdown, outer):
                break
            if outer.trips is None or not _is_at_most_one(outer.trips):
                yield StaleCounter(countdown, outer)
                break


def _spans(kernel: Kernel, start: Value, countdown: Countdown, outer: Loop) -> bool:
    """Whether a counter is meant for all passes of an outer loop together."""
    inner, total = countdown.loop.trips, polynomial_of(start)
    if inner is None or outer.trips is None or not countdown.loop.may_repeat:
        return True
    if any(atom.op is Opcode.CEIL_DIV and atom.operands[0] == total for atom in polynomial_of(inner).atoms()):
        return False
    row = polynomial_of(inner) * countdown.lanes
    if total.constant is not None:
        return row.constant is None or total.constant > row.constant
    if _inputs(total) & _inputs(polynomial_of(outer.trips)):
        return True
    if outer.trips.integer and total.is_multiple_of(outer.trips.integer):
        return True
    return (
        not _inputs(total) & _inputs(polynomial_of(inner))
        and not _is_named_as_one_of_the_rows(start, outer.trips)
        and _is_flat(countdown, outer)
        and (inner.const is None or _is_whole_tile(kernel, start) or _is_split_index(countdown, outer))
    )


def _is_named_as_one_of_the_rows(count: Value, passes: Value) -> bool:
    """A row's length alone says too little: the outer loop may walk the blocks of that one row."""
    return bool(_NAMES_ONE_ROW.search(count.bare.name)) and any(
        _NAMES_ROW_COUNT.search(part.name) for part in passes.walk()
    )


def _inputs(polynomial: Polynomial[Atom]) -> set[Atom]:
    found = {
        atom
        for atom in polynomial.atoms()
        if atom.op is not Opcode.SYMBOL and (not atom.operands or atom.op is Opcode.FIELD)
    }
    nested = (part for atom in polynomial.atoms() if atom not in found for part in atom.operands)
    return found.union(*map(_inputs, nested))


def _is_flat(countdown: Countdown, outer: Loop) -> bool:
    """Whether the outer loop's next pass may go on where the inner loop stopped."""
    inner = countdown.loop
    assert inner.trips is not None
    for ref in (ref for op in inner.ops(Kind.REGISTER) for ref in op.reads + op.writes):
        along, across = inner.stride(ref.offset), outer.stride(ref.offset)
        if along is not None and along != 0 and across is not None and across != along * polynomial_of(inner.trips):
            return False
    return True


def _is_split_index(countdown: Countdown, outer: Loop) -> bool:
    """Whether a third loop of fixed length hands the counter on as well, as when one index is split up."""
    third, cell = next(iter(outer.loops), None), countdown.maker.cells[0]
    return third is not None and cell in third.carried and third.trips is not None and third.trips.const is not None


def _is_whole_tile(kernel: Kernel, count: Value) -> bool:
    """Whether a count is the length of a whole copy, or is named as a total."""
    copies = [op.copy for op in kernel.ops(Kind.LOAD, Kind.STORE) if op.copy and op.copy.rows.const == 1]
    if any(
        each.ub.offset.const == 0 and _inputs(polynomial_of(each.row_bytes)) & _inputs(polynomial_of(count))
        for each in copies
    ):
        return True
    return count.bare.name == "count" or any(_NAMES_ALL_ROWS.search(part.name) for part in count.walk())


def _accumulators(loop: Loop) -> set[Object]:
    written = {target for op in loop.ops(Kind.REGISTER) if op.name in _UPDATING for target in op.targets}
    return {register for register in written & inherited(loop.events) if register.kind == "register"}


def reductions_under_last_mask(kernel: Kernel) -> Iterator[LastMaskUse]:
    for op in kernel.ops(Kind.REGISTER):
        if op.name not in ("Reduce", "ReduceDataBlock") or op.mask is None:
            continue
        makers = [each for each in writers(function_of(op), op.mask) if each.order < op.order]
        countdown = _ending_short(makers[-1], kernel) if makers else None
        if countdown is None or op.is_inside(countdown.loop):
            continue
        if all(op.is_inside(arm) for arm in countdown.loop.guards):
            accumulators = _accumulators(countdown.loop)
            source = next((each for each in _origins(op, countdown.loop) if each in accumulators), None)
            if source is not None:
                yield LastMaskUse(op, source, countdown.loop, countdown.maker)


def _ending_short(maker: Op, kernel: Kernel) -> Countdown | None:
    """The countdown of which a mask is the tail: made by the loop's last pass, or from what the loop left."""
    count = maker.args[0] if maker.name == "UpdateMask" and maker.args else None
    if isinstance(count, Value) and count.op is Opcode.AFTER:
        for earlier in countdowns(kernel):
            if earlier.loop.following[earlier.counter] is count.args[1] and earlier.loop.trips is not None:
                return earlier._replace(maker=maker)
    countdown = _countdown(maker)
    return countdown if countdown is not None and countdown.may_end_short else None


def _origins(op: Op, loop: Loop) -> list[Object]:
    """The registers, as a loop left them, from which a later operation's operands were made."""
    needed = [register for register in op.sources if register.kind == "register"]
    for earlier in reversed(function_of(op).ops(Kind.REGISTER)):
        if loop.order < earlier.order < op.order and not earlier.is_inside(loop) and set(earlier.targets) & set(needed):
            needed = [register for register in needed if register not in earlier.targets]
            needed += () if earlier.name.startswith("Reduce") else earlier.sources
    return needed


def zeroed_accumulators(kernel: Kernel) -> Iterator[LastMaskUse]:
    yield from _zeroed_by_a_last_pass(kernel)
    yield from _zeroed_by_a_peeled_tail(kernel)


def _zeroed_by_a_last_pass(kernel: Kernel) -> Iterator[LastMaskUse]:
    for countdown in countdowns(kernel):
        loop, mask = countdown.loop, countdown.maker.targets[0]
        updates = [op for op in loop.ops(Kind.REGISTER) if op.name in _ACCUMULATING and op.mask is mask and op.targets]
        updates = [op for op in updates if op.targets[0] in op.sources and _zeroes(op)]
        carried = inherited(loop.events) if updates and countdown.may_end_short else set()
        for op in updates:
            register = op.targets[0]
            if register in carried and register.kind == "register" and last_writer(op, mask) is countdown.maker:
                in_place = all(
                    each.name in _ACCUMULATING and register in each.sources for each in writers(loop, register)
                )
                if in_place and _is_used_later(register, loop):
                    yield LastMaskUse(op, register, loop, countdown.maker)


def _zeroed_by_a_peeled_tail(kernel: Kernel) -> Iterator[LastMaskUse]:
    """A loop fills all lanes, one more update takes the tail, and then all lanes are reduced."""
    for reduction in (op for op in kernel.ops(Kind.REGISTER) if op.name == "Reduce" and len(op.sources) == 2):
        register = reduction.sources[0]
        updates = [each for each in writers(function_of(reduction), register) if each.order < reduction.order]
        if len(updates) < 2:
            continue
        filling, op = updates[-2:]
        if op.mask is None or not filling.loops or op.is_inside(filling.loops[0]):
            continue
        if not all(each.name in _ACCUMULATING and register in each.sources for each in (filling, op)):
            continue
        maker = last_writer(op, op.mask)
        is_partial = maker is not None and maker.name == "UpdateMask" and not _covers_all(op, register)
        if maker and is_partial and _zeroes(op) and _covers_all(filling, register) and _covers_all(reduction, register):
            yield LastMaskUse(op, register, filling.loops[0], maker)


def _covers_all(op: Op, register: Object) -> bool:
    return op.mask is not None and covers_all_lanes(op.mask, op, register.type.element)


def _is_used_later(register: Object, loop: Loop) -> bool:
    later = (op for op in function_of(loop).ops() if op.order > loop.order and not op.is_inside(loop))
    return any(register in registers_of(op)[0] for op in later) and is_read_after(loop, register)


def _zeroes(op: Op) -> bool:
    """The mode is the second template argument, and may itself be a template parameter."""
    return op.modes[1:2] in ([], ["ZEROING"])
