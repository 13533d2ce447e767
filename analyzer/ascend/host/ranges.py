"""The numbers that the host can store, given its checks, its chip and the types that the operator declares."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from functools import lru_cache

from kernlint.analyzer.ascend.host.assumptions import literal
from kernlint.analyzer.ascend.host.queries import ANSWERS, DATA_TYPES, TYPE_SIZE, UB_SIZE, DataType, Query
from kernlint.analyzer.ascend.host.reading import HostTiling
from kernlint.analyzer.ascend.host.registrations import DeclaredTensor
from kernlint.analyzer.symbolic.facts import Proved
from kernlint.analyzer.symbolic.opcodes import COMPARISONS, CONVERSIONS, LOGICAL, MIRRORED, Opcode
from kernlint.analyzer.symbolic.ranges import Range, Ranges
from kernlint.analyzer.symbolic.values import Value

_NEGATED = {Opcode.LT: Opcode.GE, Opcode.LE: Opcode.GT, Opcode.EQ: Opcode.NE}
_NEGATED |= {second: first for first, second in _NEGATED.items()}
_MOST_CASES = 32
_SIZES = {each.number: each.size for each in DATA_TYPES.values()}


class TilingRanges(Ranges):
    """For the launches in which each tensor has the type that `types` gives it."""

    def __init__(self, tiling: HostTiling, types: Mapping[DeclaredTensor, DataType]) -> None:
        super().__init__()
        self.tiling, self.types = tiling, types
        self._narrowed: dict[Value, Range] = {}
        self._limits: dict[Value, list[tuple[Opcode, Value | None, Value]]] = defaultdict(list)
        for test, holds in tiling.checks.known.items():
            if test.op in COMPARISONS:
                op = test.op if holds else _NEGATED[test.op]
                for each, (side, other) in ((op, test.args), (MIRRORED.get(op, op), test.args[::-1])):
                    self._limits[_unconverted(side)].append((each, other, test))
            else:
                self._limits[test].append((Opcode.NE if holds else Opcode.EQ, None, test))

    def is_possible(self) -> bool:
        """False if a check provably fails for these types."""
        plain = TilingRanges(HostTiling("", self.tiling.chip, self.tiling.tensors), self.types)
        return all(plain.truth(test) is not (not holds) for test, holds in self.tiling.checks.known.items())

    def of(self, value: Value) -> Range:
        if value.const is not None:
            return super().of(value)
        if value not in self._narrowed:
            found = self._narrowed[value] = self._decided(value) or super().of(value)
            for op, other, test in self._limits.get(value, ()):
                found = self._narrowed[value] = self._limited(found, op, other, test)
        return self._narrowed[value]

    def truth(self, condition: Value) -> bool | None:
        value, positive = literal(condition)
        low, high = self.of(value)
        return None if value.is_float or (low <= 0 <= high and low != high) else (low != 0) == positive

    def before_wrapping(self, value: Value) -> Range:
        if isinstance(value, Query):
            return self._answer(value)
        if value.op is Opcode.SELECT and (taken := self.truth(value.args[0])) is not None and not value.is_float:
            return self.of(value.args[1 if taken else 2])
        return super().before_wrapping(value)

    def _decided(self, value: Value) -> Range | None:
        holds = None
        if value.op is Opcode.NOT or (value.op in CONVERSIONS and value.type and value.type.bits == 1):
            holds = self.truth(value)
        elif value.op in LOGICAL:
            sides, deciding = [self.truth(side) for side in value.args], value.op is Opcode.OR
            holds = deciding if deciding in sides else None if None in sides else not deciding
        elif value.op in COMPARISONS and self._compares_exactly(value):
            left, right = map(self.of, value.args)
            may_hold, may_fail = (_allowed(op, left, right) is not None for op in (value.op, _NEGATED[value.op]))
            holds = may_hold if may_hold != may_fail else None
        return None if holds is None else Range(int(holds), int(holds))

    def _compares_exactly(self, test: Value) -> bool:
        return all(self.fits(side, test.operand_type) for side in test.args) and not test.args[0].is_float

    def _limited(self, found: Range, op: Opcode, other: Value | None, test: Value) -> Range:
        if other is None:
            return found if test.is_float else _allowed(op, found, Range(0, 0)) or found
        kind = test.operand_type
        is_exact = kind and not kind.is_float and found.is_within(Range.of_type(kind)) and self.fits(other, kind)
        return (is_exact and _allowed(op, found, self.of(other))) or found

    def _answer(self, query: Query) -> Range:
        chip = self.tiling.chip
        if query.name == UB_SIZE:
            return Range(chip.ub_bytes, chip.whole_ub_bytes)
        if query.name == "GetDataType" and (kind := self._type_of(query.args[0])):
            return Range(kind.number, kind.number)
        if query.name == TYPE_SIZE and (asked := self.of(query.args[0])).low == asked.high and asked.low in _SIZES:
            return Range(_SIZES[int(asked.low)], _SIZES[int(asked.low)])
        return ANSWERS[query.name].range.intersection(Range.of_type(query.type)) if query.name in ANSWERS else Range()

    def _type_of(self, handle: Value) -> DataType | None:
        index = handle.args[0].integer if len(handle.args) == 1 else None
        ports = [each for each in self.tiling.tensors if each.is_input == ("Input" in handle.name)]
        if index is None or not 0 <= index < len(ports) or not handle.name.endswith(("Desc", "Tensor")):
            return None
        # A plain index counts only the tensors that are present.
        is_port = "Optional" in handle.name or "Required" in handle.name
        return self.types.get(ports[index]) if is_port or all(each.is_required for each in ports[: index + 1]) else None


@lru_cache(maxsize=4)
def cases_of(tiling: HostTiling) -> tuple[TilingRanges, ...]:
    """One for each combination of types that the operator declares and the checks let through.

    If there are too many, or they cannot be read, there is one case with no types.
    """
    typed = [each for each in tiling.tensors if each.types]
    is_table = len({len(each.types) for each in typed}) == 1
    rows = dict.fromkeys(zip(*(each.types for each in typed), strict=True)) if is_table else [()]
    cases = (
        TilingRanges(tiling, dict(zip(typed, row, strict=False)))
        for row in (rows if len(rows) <= _MOST_CASES else [()])
    )
    return tuple(filter(TilingRanges.is_possible, cases))


def range_of(tiling: HostTiling, value: Value) -> Proved[Range] | None:
    """Over all launches. None if there is none."""
    found = [case.of(value) for case in cases_of(tiling)]
    return Proved(Range(min(each.low for each in found), max(each.high for each in found))) if found else None


def _unconverted(value: Value) -> Value:
    """Behind the conversions that change no number."""
    while value.op in CONVERSIONS and value.type and (inner := value.args[0]).type and not inner.is_float:
        if not Range.of_type(inner.type).is_within(Range.of_type(value.type)) or value.is_float:
            break
        value = inner
    return value


def _allowed(op: Opcode, left: Range, right: Range) -> Range | None:
    """The part of `left` for which an integer comparison can hold."""
    if op is Opcode.NE:
        only = right.low if right.low == right.high else None
        found = Range(left.low + (left.low == only), left.high - (left.high == only))
    else:
        low = {Opcode.GT: right.low + 1, Opcode.GE: right.low, Opcode.EQ: right.low}.get(op, left.low)
        high = {Opcode.LT: right.high - 1, Opcode.LE: right.high, Opcode.EQ: right.high}.get(op, left.high)
        found = left.intersection(Range(low, high))
    return found if found.low <= found.high else None
