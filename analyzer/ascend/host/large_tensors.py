"""Whether an operator's host lets a kernel's 32-bit offset get large enough to wrap."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from enum import IntEnum, auto
from functools import partial
from math import inf
from typing import NamedTuple, cast

from kernlint.analyzer.ascend.analyses.offset_sizes import OffsetSizes
from kernlint.analyzer.ascend.analyses.offset_widths import NarrowOffset
from kernlint.analyzer.ascend.host.launched import LaunchedKernel, LaunchRanges, each_launch_of, stored_in
from kernlint.analyzer.ascend.host.queries import Query
from kernlint.analyzer.ascend.host.reading import HostTiling
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.ascend.ir.translation_unit import TranslationUnit
from kernlint.analyzer.cpp.declarations import Function
from kernlint.analyzer.source import Span
from kernlint.analyzer.symbolic.normal_form import polynomial_of
from kernlint.analyzer.symbolic.opcodes import CONVERSIONS, Opcode
from kernlint.analyzer.symbolic.polynomials import factors_of
from kernlint.analyzer.symbolic.ranges import NOT_NEGATIVE, Range
from kernlint.analyzer.symbolic.scalars import INT32
from kernlint.analyzer.symbolic.values import Value, walk_all

Limit = Callable[[Value], int | None]
_FEWEST_EXTENTS = 3
"""A product of two, from the first on, is as likely to count rows."""


class _Port(NamedTuple):
    is_input: bool
    number: int | None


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


class Allowed(IntEnum):
    """What a host lets an offset do. Of several launches, the greatest counts."""

    STAY_SMALL = auto()
    UNKNOWN = auto()
    WRAP = auto()
    """Its sizes come from a tensor's count of elements, which the host keeps in 64 bits and does not limit."""


def allowed_by_host(unit: TranslationUnit, own_limit: Limit, enough: Mapping[Span, Allowed]) -> dict[Span, Allowed]:
    """For some offsets that could wrap going by the kernel alone. No more is read once each is allowed `enough`."""
    found: dict[Span, Allowed] = {}
    pending = set(enough)
    for traced in each_launch_of(unit):
        launched = replace(traced, ignores_direct_launches=True)
        sizes, offsets = _narrow_offsets(launched.shared or launched.kernel, own_limit)
        for offset in offsets:
            if (span := offset.value.span) and span in pending:
                allowed = _allowed(offset, launched, sizes, own_limit) if launched.kernel.complete else Allowed.UNKNOWN
                found[span] = max(allowed, found.get(span, allowed))
                if allowed >= enough[span]:
                    pending.remove(span)
        if not pending:
            break
    return found


def _narrow_offsets(kernel: Kernel, own_limit: Limit) -> tuple[OffsetSizes, list[NarrowOffset]]:
    """Those in all the files that an entry point runs through."""
    key = NarrowOffset, own_limit
    if key not in kernel.answers:
        sizes = OffsetSizes(kernel, own_limit)
        kernel.answers[key] = sizes, list(sizes.narrow_offsets())
    return cast(tuple[OffsetSizes, list[NarrowOffset]], kernel.answers[key])


def _allowed(offset: NarrowOffset, launched: LaunchedKernel, sizes: OffsetSizes, own_limit: Limit) -> Allowed:
    fields = sizes.sizes_in(offset.value) & launched.fields.keys()
    cases = []
    for case in launched.cases if launched.fields else ():
        stored = [each for field in fields if (each := stored_in(case.tiling, launched.fields, field))]
        # A tiling that is known to fill another structure is for another kernel.
        if case.may_reach(offset.use) and (stored or not fields or case.tiling.structure is None):
            cases.append((_SizeRanges(case, launched), stored))
    if not cases:
        return Allowed.UNKNOWN
    open_cases = {
        case: stored
        for case, stored in cases
        if not (case.holds(offset.value) or _caps_the_tensor(case, stored, offset, launched))
        # An operator that is written for one shape has run with that shape.
        and not (fields and len(stored) == len(fields) and all(each.const is not None for each in stored))
    }
    limited = sizes.with_limits(partial(_most, list(open_cases), own_limit))
    if not open_cases or not limited.can_overflow(offset.value, offset.address):
        return Allowed.STAY_SMALL
    is_counted = any(_counted_tensor(part) for stored in open_cases.values() for part in walk_all(stored))
    return Allowed.WRAP if is_counted else Allowed.UNKNOWN


def _most(cases: list[_SizeRanges], own_limit: Limit, value: Value) -> int | None:
    most = min(max(case.of(value).high for case in cases), own_limit(value) or inf)
    return max(1, int(most)) if most < INT32.high else None


def _caps_the_tensor(case: LaunchRanges, stored: list[Value], offset: NarrowOffset, launched: LaunchedKernel) -> bool:
    """Whether the host limits a count of elements, or itself keeps it in 32 bits.

    It is a count that the offset's sizes come from, or that of the tensor which is addressed. A larger tensor then
    fails on the host, and no cast in the kernel would help.
    """
    if any(part.name.startswith("sizeof(") for part in _factors(offset.value)):
        return False
    parts = list(walk_all(stored))
    asked = {_port_of(part) for part in parts if part.name in ("GetDim", "GetShapeSize")}
    # Beside other extents, the count of a later input is that of a row of weights.
    counts = [part for part in parts if (port := _counted_tensor(part)) and (not port.number or asked == {port})]
    if (addressed := _addressed_tensor(offset, launched, case.tiling)) is not None:
        counts += (part for part in walk_all(case.tiling.fields.values()) if _counted_tensor(part) == addressed)
    return any(case.of(each).high <= Range.of_type(offset.value.type).high for each in counts)


def _addressed_tensor(offset: NarrowOffset, launched: LaunchedKernel, tiling: HostTiling) -> _Port | None:
    """An entry point takes the inputs, and then the outputs."""
    entry, name = launched.kernel.subject, offset.address.memory.name
    names = [each.name for each in entry.parameters] if isinstance(entry, Function) else []
    if name not in names:
        return None
    place, inputs = names.index(name), sum(each.is_input for each in tiling.tensors)
    if not tiling.tensors:
        return None if place else _Port(True, 0)
    return _Port(True, place) if place < inputs else _Port(False, place - inputs)


def _factors(value: Value) -> Iterator[Value]:
    value = value.bare
    if value.op in (Opcode.MUL, Opcode.ADD):
        yield from (part for arg in value.args for part in _factors(arg))
    else:
        yield value


def _counted_tensor(value: Value) -> _Port | None:
    """The tensor whose `GetShapeSize()` a value is, or whose extents it multiplies up, in a loop or one by one."""
    if value.op not in CONVERSIONS and not isinstance(value, Query) and value.op is not Opcode.AFTER:
        return None
    number = polynomial_of(value)
    if (atom := number.atom) is None:
        parts = [each.value for term in number.terms for each in factors_of(term)] if len(number.terms) == 1 else []
        ports = {_port_of(each) if each.name == "GetDim" else None for each in parts}
        is_whole = len(parts) >= _FEWEST_EXTENTS and any(each.args[-1].const == 0 for each in parts if each.args)
        return ports.pop() if is_whole and len(ports) == 1 else None
    if atom.op is not Opcode.AFTER:
        return _port_of(atom.value) if atom.value.name == "GetShapeSize" else None
    last = atom.value.args[1].bare
    extents = (part.bare for part in last.args if last.op is Opcode.MUL and part.bare.name == "GetDim")
    return next(map(_port_of, extents), None)


def _port_of(query: Value) -> _Port:
    while query.args and isinstance(inner := query.args[0].bare, Query):
        query = inner
    is_port = query.args and ("Input" in query.name or "Output" in query.name)
    return _Port("Input" in query.name, query.args[0].integer if is_port else None)
