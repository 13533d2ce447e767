"""How much UB some queues would take with more buffers, over all the launches that the operators' hosts can make."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from kernlint.analyzer.ascend.analyses.budget import Budget
from kernlint.analyzer.ascend.host.files import VENDOR_HEADER
from kernlint.analyzer.ascend.host.launched import LaunchedKernel, stored_in
from kernlint.analyzer.ascend.host.queries import is_ub_size
from kernlint.analyzer.ascend.host.reading import stores_of
from kernlint.analyzer.ascend.ir.buffers import Allocation
from kernlint.analyzer.source import Span
from kernlint.analyzer.symbolic.facts import Proved
from kernlint.analyzer.symbolic.normal_form import polynomial_of
from kernlint.analyzer.symbolic.opcodes import Opcode
from kernlint.analyzer.symbolic.ranges import Range
from kernlint.analyzer.symbolic.values import Value, walk_all
from kernlint.analyzer.targets import KIB
from kernlint.fixers.ascend.users import Place, place


@dataclass(frozen=True)
class HostSize:
    span: Span
    """What decides the size: the division of UB if there is one, or else the store to the field."""
    divides_ub: bool


@dataclass
class HostSizes:
    launched: Sequence[LaunchedKernel]
    places: Collection[Place]
    """Of the `InitBuffer` calls that would change."""
    count: int

    def total_bytes(self) -> Proved[Range] | None:
        """None unless every launch of the code comes from a host that could be read."""
        found: list[Range] = []
        for launched, budget in self._budgets:
            if budget.blind_spot or not launched.fields or not launched.cases:
                return None
            reached = (case for case in launched.cases if any(case.may_reach(each.op) for each in budget.anchors))
            found += map(budget.bytes_within, reached)
        return Proved(Range(min(each.low for each in found), max(each.high for each in found))) if found else None

    @cached_property
    def origin(self) -> HostSize | None:
        """Where the host sizes the queues, or else the buffers beside them."""
        sides = [(launched, each.anchors) for launched, each in self._budgets]
        sides += ((launched, each.allocations) for launched, each in self._budgets)
        return next((found for side in sides if (found := _origin(*side))), None)

    @cached_property
    def reserve(self) -> int:
        """What the host takes off the size of UB before it shares that out, beyond the buffers of constant size."""
        stored = (each for one in self.launched for tiling in one.tilings for each in tiling.fields.values())
        differences = (polynomial_of(each) for each in walk_all(stored) if each.op is Opcode.SUB)
        rests = ((each.constant_term, (each - each.constant_term).atom) for each in differences)
        kept = max((-number for number, atom in rests if atom and is_ub_size(atom.value)), default=0)
        constant = min((budget.least_bytes for _, budget in self._budgets), default=0)
        return max(0, kept - constant // KIB * KIB)

    @cached_property
    def _budgets(self) -> list[tuple[LaunchedKernel, Budget]]:
        return [
            (launched, Budget(launched.kernel, anchors, dict.fromkeys(anchors, self.count)))
            for launched in self.launched
            for anchors in by_pipe(each for each in launched.kernel.allocations if place(each) in self.places)
        ]


def by_pipe(allocations: Iterable[Allocation]) -> list[list[Allocation]]:
    """Grouped by the object and the stretch between resets that they belong to."""
    groups: dict[tuple[int, object], list[Allocation]] = {}
    for each in allocations:
        groups.setdefault((id(each.peers), each.op.call and each.op.call.this), []).append(each)
    return list(groups.values())


def _origin(launched: LaunchedKernel, allocations: Sequence[Allocation]) -> HostSize | None:
    leaves = [each for each in walk_all(each.size for each in allocations) if each in launched.fields]
    stores = []
    for tiling in launched.tilings if leaves else ():
        for leaf in leaves:
            if (stored := stored_in(tiling, launched.fields, leaf)) is not None:
                if division := min(_divisions_of_ub(stored), key=lambda each: each[0].depth, default=None):
                    return HostSize(division[1], divides_ub=True)
                stores += stores_of(stored)
    return HostSize(stores[0], divides_ub=False) if stores else None


def _divisions_of_ub(value: Value) -> Iterator[tuple[Value, Span]]:
    for part in value.walk():
        dividend = part.args[0].walk() if part.op is Opcode.DIV else ()
        if any(map(is_ub_size, dividend)) and part.span and part.span.path != VENDOR_HEADER:
            yield part, part.span
