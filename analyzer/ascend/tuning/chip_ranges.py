"""Ranges of a launch's values on one chip, as they are or as they would be with other numbers in the source."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping

from kernlint.analyzer.ascend.api import scalar_call_named
from kernlint.analyzer.ascend.host.entry_tracing import Fields
from kernlint.analyzer.ascend.host.launched import LaunchRanges
from kernlint.analyzer.ascend.host.queries import OF_CHIP, UB_SIZE, DataType, Query
from kernlint.analyzer.ascend.host.reading import HostTiling
from kernlint.analyzer.ascend.host.registrations import DeclaredTensor
from kernlint.analyzer.cpp.declarations import Declared
from kernlint.analyzer.cpp.types import is_element_size
from kernlint.analyzer.symbolic.opcodes import FOLDS, Opcode, fold
from kernlint.analyzer.symbolic.ranges import Range
from kernlint.analyzer.symbolic.scalars import INT32, INT64
from kernlint.analyzer.symbolic.values import Value, walk_all

_ELEMENT_SIZES = Range(1, 8)


def is_core_count(value: Value) -> bool:
    return value.op is Opcode.CALL and scalar_call_named(value.name) is scalar_call_named("GetBlockNum")


def asks_for_cores(value: Value) -> bool:
    return isinstance(value, Query) and value.name in OF_CHIP and value.name.startswith("GetCoreNum")


class ChipRanges(LaunchRanges):
    """The host's questions about the chip get that chip's answers.

    `numbers` replace some literals, on which the `changed` values depend. That is only an estimate, since the trace
    has lost the branches that constants decided.
    """

    def __init__(
        self,
        tiling: HostTiling,
        types: Mapping[DeclaredTensor, DataType],
        fields: Fields,
        entry: Declared,
        numbers: Mapping[Value, int] = {},
        changed: Collection[Value] = (),
        open_size: Range = _ELEMENT_SIZES,
    ) -> None:
        super().__init__(tiling, types, fields, entry)
        self._numbers, self._changed, self._open_size = numbers, changed, open_size
        self._estimates = {literal: Range(number, number) for literal, number in numbers.items()}

    def supposing(self, numbers: Mapping[Value, int], changed: Collection[Value]) -> ChipRanges:
        return ChipRanges(self.tiling, self.types, self._fields, self._entry, numbers, changed)

    def for_each_size(self, values: Iterable[Value]) -> list[ChipRanges]:
        """One for each size that an element may have, if some of the values depend on a type that is not known."""
        if all(self.of(each).low == self.of(each).high for each in walk_all(values) if is_element_size(each)):
            return [self]
        known = (self.tiling, self.types, self._fields, self._entry, self._numbers, self._changed)
        return [ChipRanges(*known, Range(size, size)) for size in (1, 2, 4, 8)]

    def of(self, value: Value) -> Range:
        if value in self._numbers or (value.const is not None and value in self._changed):
            if value not in self._estimates:
                self._estimates[value] = self.before_wrapping(value)
            return self._estimates[value]
        if is_core_count(value):
            return self.of(self.tiling.cores)
        if value.op is Opcode.CORE:
            return Range(0, max(0, self.of(self.tiling.cores).high - 1))
        if is_element_size(value) and (size := super().of(value)).low != size.high:
            return self._open_size
        return super().of(value)

    def _held_by(self, operator: Value, numbers: Range) -> Range:
        """As for the solver, a wide sum or product does not grow so large that it turns negative."""
        kind = operator.operand_type
        if operator.op in (Opcode.ADD, Opcode.MUL) and kind in (INT32, INT64) and numbers.low < kind.high:
            numbers = numbers.intersection(Range(high=kind.high))
        return super()._held_by(operator, numbers)

    def before_wrapping(self, value: Value) -> Range:
        chip = self.tiling.chip
        if isinstance(value, Query) and value.name == UB_SIZE:
            return Range(chip.host_ub_bytes, chip.host_ub_bytes)
        if asks_for_cores(value):
            return Range(1, chip.cores)
        if value.op in FOLDS and not value.is_float:
            operands = [self.of(each) for each in value.args]
            if all(low == high for low, high in operands):
                number = fold(value.op, value.operand_type, *(each.low for each in operands))
                return Range() if number is None else Range(number, number)
        return super().before_wrapping(value)
