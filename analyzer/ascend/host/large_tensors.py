"""Whether an operator's host lets a kernel's 32-bit offset get large enough to wrap."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from math import inf

from kernlint.analyzer.ascend.analyses.offset_sizes import OffsetSizes
from kernlint.analyzer.ascend.analyses.offset_widths import NarrowOffset
from kernlint.analyzer.ascend.host.launched import LaunchedKernel, LaunchRanges, launches_of, stored_in
from kernlint.analyzer.ascend.host.queries import Query
from kernlint.analyzer.ascend.ir.translation_unit import TranslationUnit
from kernlint.analyzer.source import Span
from kernlint.analyzer.symbolic.normal_form import polynomial_of
from kernlint.analyzer.symbolic.opcodes import CONVERSIONS, Opcode
from kernlint.analyzer.symbolic.ranges import NOT_NEGATIVE, Range
from kernlint.analyzer.symbolic.scalars import INT32
from kernlint.analyzer.symbolic.values import Value, walk_all

Limit = Callable[[Value], int | None]


class _SizeRanges(LaunchRanges):
    """As if no size were negative. Otherwise the `- 1` in a quotient that rounds up would leave it unbounded."""

    def __init__(self, case: LaunchRanges, launched: LaunchedKernel) -> None:
        super().__init__(case.tiling, case.types, launched.fields, launched.kernel.subject)
        tests = ((loop.counter, loop.condition.bare) for loop in launched.kernel.loops if loop.condition)
        self._ends: dict[Value | None, Value] = {
            counter: test.args[1]
            for counter, test in tests
            if test.op in (Opcode.LT, Opcode.LE) and test.args[0].bare is counter
        }

    def before_wrapping(self, value: Value) -> Range:
        end = self.tiling.cores if value.op is Opcode.CORE else self._ends.get(value)
        return super().before_wrapping(value) if end is None else Range(0, self.of(end).high)

    def holds(self, offset: Value) -> bool:
        return self.before_wrapping(offset).high <= Range.of_type(offset.type).high

    def _held_by(self, operator: Value, numbers: Range) -> Range:
        return super()._held_by(operator, numbers.intersection(NOT_NEGATIVE) if numbers.high >= 0 else numbers)


def kept_small(unit: TranslationUnit, own_limit: Limit) -> set[Span]:
    """The offsets in a file that could wrap going by the kernel alone, but in no launch that the host makes."""
    small: set[Span | None] = set()
    large: set[Span | None] = set()
    for launched in launches_of(unit):
        sizes = OffsetSizes(launched.kernel, own_limit)
        offsets = [
            each for each in sizes.narrow_offsets() if (span := each.value.span) and span.path == unit.source.path
        ]
        for offset in offsets:
            is_small = launched.kernel.complete and _is_small(offset, launched, sizes, own_limit)
            (small if is_small else large).add(offset.value.span)
    return {span for span in small - large if span}


def _is_small(offset: NarrowOffset, launched: LaunchedKernel, sizes: OffsetSizes, own_limit: Limit) -> bool:
    fields = sizes.sizes_in(offset.value) & launched.fields.keys()
    cases = []
    for case in launched.cases if fields else ():
        stored = [each for field in fields if (each := stored_in(case.tiling, launched.fields, field))]
        # A tiling that is known to fill another structure is for another kernel.
        if case.may_reach(offset.use) and (stored or case.tiling.structure is None):
            cases.append((_SizeRanges(case, launched), stored))
    open_cases = [
        case for case, stored in cases if not (case.holds(offset.value) or _caps_the_tensor(case, stored, offset.value))
    ]
    if not cases or not open_cases:
        return bool(cases)
    limited = OffsetSizes(launched.kernel, partial(_most, open_cases, own_limit))
    return not limited.can_overflow(offset.value, offset.address)


def _most(cases: list[_SizeRanges], own_limit: Limit, value: Value) -> int | None:
    most = min(max(case.of(value).high for case in cases), own_limit(value) or inf)
    return max(1, int(most)) if most < INT32.high else None


def _caps_the_tensor(case: LaunchRanges, stored: list[Value], offset: Value) -> bool:
    """Whether the sizes come from a count of elements that the host limits, or itself keeps in 32 bits.

    A larger tensor then fails on the host, and no cast in the kernel would help.
    """
    is_in_bytes = any(part.name.startswith("sizeof(") for part in _factors(offset))
    counts = (part for part in walk_all(stored) if _is_whole_tensor(part))
    return not is_in_bytes and any(case.of(each).high <= Range.of_type(offset.type).high for each in counts)


def _factors(value: Value) -> Iterator[Value]:
    value = value.bare
    if value.op in (Opcode.MUL, Opcode.ADD):
        yield from (part for arg in value.args for part in _factors(arg))
    else:
        yield value


def _is_whole_tensor(value: Value) -> bool:
    """`GetShapeSize()`, or the extents multiplied up in a loop, as the query gives it or a variable holds it."""
    if value.op not in CONVERSIONS and not isinstance(value, Query) and value.op is not Opcode.AFTER:
        return False
    atom = polynomial_of(value).atom
    if atom is None or atom.op is not Opcode.AFTER:
        return atom is not None and atom.value.name == "GetShapeSize"
    last = atom.value.args[1].bare
    return last.op is Opcode.MUL and any(part.bare.name == "GetDim" for part in last.args)
