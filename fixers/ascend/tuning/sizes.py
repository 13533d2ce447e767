"""Checks the arithmetic that a new tile or core count goes through: remainders, alignment, widths and buffers."""

from __future__ import annotations

from collections.abc import Iterator
from math import inf

from kernlint.analyzer.ascend.api import BLOCK_BYTES, VECTOR_BYTES, OpKind, Trait
from kernlint.analyzer.ascend.host.queries import is_ub_size
from kernlint.analyzer.ascend.ir.events import Op
from kernlint.analyzer.ascend.ir.objects import Ref
from kernlint.analyzer.ascend.tuning.chip_ranges import ChipRanges
from kernlint.analyzer.ascend.tuning.knobs import Influence
from kernlint.analyzer.ascend.tuning.tiled import Tiled, numbers_of, scalars_of
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.types import is_element_size, size_of
from kernlint.analyzer.symbolic.normal_form import polynomial_of
from kernlint.analyzer.symbolic.opcodes import CONVERSIONS, OPERATORS, ORDERINGS, Opcode
from kernlint.analyzer.symbolic.values import Value
from kernlint.fixers.ascend.footprints import length_of
from kernlint.fixers.ascend.tuning.ub_fit import collisions, placed_room
from kernlint.fixers.registry import Refusal

_MOST_REPEATS = 255
_QUOTIENTS = (Opcode.DIV, Opcode.CEIL_DIV)


def _where(value: Value) -> str:
    return f"{value.span.path.name}:{value.span.line}" if value.span else "the tiling"


class Sizes:
    """`influence` is that of the edit, in the trace of the edited code. Both traces have the same operations."""

    def __init__(self, old: Tiled, influence: Influence, *, shrinks: bool) -> None:
        self._old, self._new, self._shrinks = old, influence.tiled, shrinks
        self._influence, self._changed = influence, influence.changed
        self._in_order = [each for each in self._new.values if each in self._changed]

    def check(self) -> None:
        """Raises `Refusal`."""
        for reason in (*self._lost_remainders(), *self._unseen()):
            raise Refusal(reason)
        for before, after in zip(self._old.cases, self._new.cases, strict=True):
            for reason in (*self._narrowed(after), *self._misaligned(before, after), *self._overruns(before, after)):
                raise Refusal(reason)
            outside = self._left_outside(before, after) if self._shrinks else ()
            for reason in (*collisions(self._new, after, self._changed), *outside):
                raise Refusal(reason)

    def _lost_remainders(self) -> Iterator[str]:
        """A division that drops its remainder is right only for the multiples of today's divisor."""
        counting = set(self._new.origins([self._new.tiling.cores], with_conditions=True))
        for value in self._in_order:
            if value.op is not Opcode.DIV or value.args[1] not in self._changed or value in counting or value.is_float:
                continue
            dividend, divisor = value.args
            is_exact = dividend.integer is not None and divisor.integer and not dividend.integer % divisor.integer
            if not is_exact and not self._is_capacity(dividend) and not self._keeps_remainder(value):
                yield f"the division at {_where(value)} drops a remainder, which another divisor changes"
        places = self._influence.positional
        for loop in self._influence.loops:
            # As in `at + TILE <= end`.
            sides = (each.bare for each in loop.condition.bare.args) if loop.condition else ()
            sums = (each.args for each in sides if each.op in (Opcode.ADD, Opcode.SUB))
            stops_short = any(each in self._changed and each not in places for args in sums for each in args[1:])
            stores = self._new.kernel.ops(OpKind.STORE)
            if stops_short and all(op.is_inside(loop) for op in stores):
                yield f"the loop on line {loop.span.line} makes only whole tiles, and nothing does the rest"
        # A share of the work may be divided again, by a number that stays.
        for value in self._in_order:
            if value.op is Opcode.DIV and value.args[1] not in self._changed and value.integer is not None:
                is_exact = not (value.args[0].integer or 0) % (value.args[1].integer or 1)
                if not is_exact and not self._shrinks and not self._keeps_remainder(value):
                    yield f"the division at {_where(value)} would drop a remainder"

    def _unseen(self) -> Iterator[str]:
        """What steers a copy and may follow the split where the model does not show it, as the host's arrays do."""
        copies = self._new.kernel.ops(OpKind.LOAD, OpKind.STORE)
        deciding = [each for op in copies for each in numbers_of(op)]
        deciding += (loop.condition for op in copies for loop in op.loops if loop.condition)
        deciding += (arm.condition for op in copies for arm in op.guards)
        has_other_cores = self._new.tiling.cores in self._changed
        for value in self._new.origins(deciding, with_conditions=True):
            if value.op is Opcode.UNKNOWN and isinstance(value.node, syntax.Unsupported | syntax.Declaration):
                yield f"a copy depends on code at {_where(value)} that cannot be followed"
            is_entry = value.op in (Opcode.UNKNOWN, Opcode.FIELD) and isinstance(value.node, syntax.Index)
            if is_entry and (value in self._influence.positional or (has_other_cores and value.is_per_core)):
                yield f"the table at {_where(value)} has an entry for each core or tile"

    def _is_capacity(self, value: Value) -> bool:
        """Whether it is the room in UB, of which nothing need be left over."""
        return any(map(is_ub_size, value.walk())) or (self._shrinks and value.const is not None)

    def _keeps_remainder(self, quotient: Value) -> bool:
        dividend, divisor = quotient.args
        later = self._new.results([quotient])
        # It rounds up, or cuts at a multiple of the core's index, or something takes the remainder.
        if dividend.is_per_core or _shares_a_term(dividend, divisor):
            return True
        for each in self._in_order:
            if each.op is Opcode.MOD and polynomial_of(each.args[0]) == polynomial_of(dividend):
                return True
            if each.op is Opcode.SUB and each.args[1] in later and each.args[0] not in later:
                rest = self._new.results([each])
                share = later - rest - self._influence.positional
                limits = (one.args for one in self._new.values if one.op in ORDERINGS or one.op is Opcode.MIN)
                # What is left is of no use if it is cut to one share again.
                if not any(rest.intersection(args) and share.intersection(args) for args in limits):
                    return True
        return False

    def _narrowed(self, case: ChipRanges) -> Iterator[str]:
        # A vector function's loop goes through UB, which holds fewer registers than 16 bits count.
        trips = (loop.trips for loop in self._new.kernel.loops if loop.vector_region and loop.trips)
        repeats = {each for one in trips for each in one.walk() if each.bits == 16 and _counts_registers(each, case)}
        for value in (each for each in self._in_order if each not in repeats):
            if value.op not in CONVERSIONS or not 1 < (value.bits or 32) < 32 or case.fits(value.args[0], value.type):
                continue
            counts_pieces = any(each.op in _QUOTIENTS and self._divides_work(each) for each in _terms(value))
            if counts_pieces == self._shrinks and not self._is_within_a_tile(value, case):
                yield f"a size would no longer fit the {value.bits} bits that it has at {_where(value)}"

    def _is_within_a_tile(self, narrow: Value, case: ChipRanges) -> bool:
        """A copy is no longer than its buffer. The range of its length says nothing, being already cut to size."""
        assert narrow.type is not None
        later = self._new.results([narrow])
        copies = [op.copy for op in self._new.tiles if op.copy and op.copy.row_bytes in later]
        rooms = (each for copy in copies for each in self._new.allocations_of(copy.ub) if case.may_reach(each.op))
        return bool(copies) and (self._shrinks or all(case.of(each.size).high <= narrow.type.high for each in rooms))

    def _divides_work(self, quotient: Value) -> bool:
        return quotient.args[1] in self._changed and not self._is_capacity(quotient.args[0])

    def _misaligned(self, before: ChipRanges, after: ChipRanges) -> Iterator[str]:
        kernel = self._new.kernel
        for op in kernel.ops(OpKind.LOAD, OpKind.STORE):
            if op.copy is None or op.copy.count not in self._changed or not after.may_reach(op):
                continue
            if _Alignment(self._new, self._changed, after).of(op.copy.gm.offset) < BLOCK_BYTES:
                yield f"line {op.span.line} copies only whole blocks, and nothing makes each piece a number of them"
        unit = VECTOR_BYTES if any(op.has(Trait.WRITES_BITS) for op in kernel.ops(OpKind.COMPUTE)) else BLOCK_BYTES
        for old, new in zip(self._old.kernel.allocations, kernel.allocations, strict=True):
            sizes = before.of(old.size).high, after.of(new.size).high
            is_tile = new.buffer.kind == "queue" and after.may_reach(new.op) and inf not in sizes
            if is_tile and _lowest_bit(int(sizes[1])) < min(unit, _lowest_bit(int(sizes[0]))):
                yield f"a tile of `{new.buffer.name}` would have {sizes[1]:,} bytes, which is no multiple of {unit}"

    def _overruns(self, before: ChipRanges, after: ChipRanges) -> Iterator[str]:
        """Calls that would work on more than before."""
        for old, new in zip(self._old.kernel.ops(), self._new.kernel.ops(), strict=True):
            if new.kind not in (OpKind.COMPUTE, OpKind.LOAD, OpKind.STORE) or not after.may_reach(new):
                continue
            pairs = zip(scalars_of(old), scalars_of(new), strict=False)
            highs = [(before.of(one).high, after.of(other).high) for one, other in pairs if other in self._changed]
            # A length that nothing bounds still grows with the tiles.
            tiles_grow = self._new.tile_bytes(after) > self._old.tile_bytes(before)
            grown = [now for then, now in highs if now > then or tiles_grow]
            if not grown:
                continue
            is_long_form = new.kind is OpKind.COMPUTE and len(new.args) > len(new.api.operands) + 1
            has_repeats = is_long_form and not new.has(Trait.SMALL_SCRATCH)
            if has_repeats and max(grown) > _MOST_REPEATS:
                yield f"`{new.name}` on line {new.span.line} may be given more than {_MOST_REPEATS} repeats"
            for ref in self._tensors(new):
                rooms = [each.size for each in self._new.allocations_of(ref) if after.may_reach(each.op)]
                needed = _bytes_needed(new, ref, max(grown), after, has_repeats=has_repeats)
                is_short = any(each not in self._changed and after.of(each).low < needed for each in rooms)
                if is_short or (not rooms and placed_room(ref, self._new, after) < needed):
                    yield f"line {new.span.line} would need more of `{ref.memory.name}`, whose size stays"

    def _left_outside(self, before: ChipRanges, after: ChipRanges) -> Iterator[str]:
        """Places and lengths that stay, in a buffer that shrinks."""
        sizes = zip(self._old.kernel.allocations, self._new.kernel.allocations, strict=True)
        rooms = {new: (before.of(old.size).high, after.of(new.size).high) for old, new in sizes}
        for op in (each for each in self._new.kernel.ops() if after.may_reach(each)):
            for ref in (each for each in self._tensors(op) if each.offset not in self._changed):
                start, length = after.of(ref.offset).low, length_of((op, ref))
                least, most = after.of(length) if length is not None else (1, 1)
                end = start + (most if start and most != inf else max(1, least))
                sized = (rooms[each] for each in self._new.allocations_of(ref) if after.may_reach(each.op))
                if any(now < min(end, then) and start < then for then, now in sized):
                    yield f"line {op.span.line} uses a fixed part of `{ref.memory.name}`, which would end before that"

    def _tensors(self, op: Op) -> list[Ref]:
        in_ub = [ref for ref in op.reads + op.writes if ref.memory.space == "ubuf"]
        return [ref for ref in in_ub if not (op.has(Trait.SMALL_SCRATCH) and ref.element.name == "uint8_t")]


def _bytes_needed(op: Op, ref: Ref, grown: float, case: ChipRanges, *, has_repeats: bool) -> float:
    """`grown` counts elements, bytes, rows or repeats. A source may be read again in each repeat."""
    if op.copy:
        return max(grown, case.of(op.copy.rows).high * case.of(op.copy.row_bytes).high)
    size = case.of(size_of(ref.element)).high
    if not has_repeats or ref not in op.writes or op.has(Trait.REDUCES):
        return grown * size
    widest = max(case.of(size_of(each.element)).low for each in (*op.reads, *op.writes))
    return grown * size * VECTOR_BYTES / max(1, widest) / (8 if op.has(Trait.WRITES_BITS) else 1)


def _counts_registers(value: Value, case: ChipRanges) -> bool:
    quotient = next((each for each in _terms(value) if each.op in _QUOTIENTS), None)
    return quotient is not None and case.of(quotient.args[1]).low >= VECTOR_BYTES // 8


def _terms(value: Value) -> Iterator[Value]:
    """Through sums and choices."""
    yield (value := value.bare)
    if value.op in (Opcode.ADD, Opcode.SUB, Opcode.SELECT, Opcode.MAX):
        yield from (term for each in value.args[-2:] if each.const is None for term in _terms(each))


def _shares_a_term(dividend: Value, divisor: Value) -> bool:
    """Whether the divisor is added to the dividend, as in `(n + d - 1) / d`."""
    total, wanted = dividend.bare, polynomial_of(divisor)
    if total.op not in (Opcode.ADD, Opcode.SUB):
        return False
    added = total.args[: 1 + (total.op is Opcode.ADD)]
    return any(polynomial_of(each) in (wanted, wanted - 1) or _shares_a_term(each, divisor) for each in added)


def _lowest_bit(number: int) -> int:
    return number & -number or VECTOR_BYTES


class _Alignment:
    """The power of two that the changed part of a value is a multiple of."""

    def __init__(self, tiled: Tiled, changed: set[Value], case: ChipRanges) -> None:
        self._tiled, self._changed, self._case = tiled, changed, case
        self._known: dict[Value, int] = {}

    def of(self, value: Value) -> int:
        if value not in self._known:
            self._known[value] = VECTOR_BYTES  # For a variable that a loop adds to.
            self._known[value] = min(VECTOR_BYTES, self._compute(value))
        return self._known[value]

    def _compute(self, value: Value) -> int:
        (low, high), sources = self._case.of(value), self._tiled.sources(value)
        if low == high:
            return _lowest_bit(int(low))
        if is_element_size(value) or not sources:
            return 1
        if value.op is Opcode.MUL:
            return self.of(sources[0]) * self.of(sources[1])
        if value.op is Opcode.BIT_AND:
            return max(map(self.of, sources))
        if value.op in _QUOTIENTS:
            low, high = self._case.of(sources[1])
            return max(1, self.of(sources[0]) // int(low)) if low == high == _lowest_bit(int(low)) else 1
        is_sum = value.op in (*CONVERSIONS, Opcode.ADD, Opcode.SUB, Opcode.MIN, Opcode.MAX, Opcode.SELECT)
        if not is_sum and value.op in OPERATORS:
            return 1
        # What stays as it is was aligned, or else is the end of the data.
        parts = [each for each in sources if each in self._changed or value not in self._changed]
        return min((self.of(each) for each in parts if each.op is not Opcode.ITERATION), default=1)
