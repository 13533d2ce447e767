"""The ways from an operator's entry point to some lines, each as the conditions that must hold on it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from kernlint.analyzer.ascend.api import OpKind
from kernlint.analyzer.ascend.host.launched import LaunchedKernel, launched_kernels
from kernlint.analyzer.ascend.ir.events import Arm, Branch, Event, Jump, Loop, Op
from kernlint.analyzer.ascend.ir.translation_unit import TranslationUnit
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.expansion import with_macros_expanded
from kernlint.analyzer.source import Span
from kernlint.analyzer.symbolic.values import Value
from kernlint.simulator.operators.hosted import HostedOperator
from kernlint.verifier.lines import Lines, words_in
from kernlint.verifier.program.callers import leading_to

_EFFORT = 3
_MOST_ROUTES = 400
_VENDORS_MACROS = ("GET_TILING_DATA", "REGISTER_TILING")


class Test(NamedTuple):
    """A branch's condition, or the passes of a loop, and whether it must be above 0."""

    value: Value
    holds: bool
    event: Arm | Loop

    def __str__(self) -> str:
        event = self.event
        if isinstance(event, Loop):
            return f"enters `{_brief(event.header.text)}` in {event.span.path.name}"
        node = event.parent.node if event.parent else event.node
        condition = node.condition if isinstance(node, syntax.If) else node
        is_directive = isinstance(condition, syntax.DirectiveCondition)
        text = self.value.name if is_directive else condition.span.text
        return f"makes `{_brief(text)}` {'true' if self.holds else 'false'} in {event.span.path.name}"


Clause = tuple[Test, ...]
"""One of these must pass."""


@dataclass(frozen=True, eq=False)
class Route:
    event: Event
    clauses: Sequence[Clause]
    """The outermost first."""


class EntryTrace:
    """Of an operator's entry point, for any tiling and types."""

    def __init__(self, operator: HostedOperator, keeps_lines: bool) -> None:
        project, path = operator.project, operator.entry.file
        if not keeps_lines:
            # Many entry points hand a class and its arguments to a macro, which the tracer does not follow.
            macros = {
                name: each for name, each in operator.symbols.macros.items() if not name.startswith(_VENDORS_MACROS)
            }
            project = project.with_changes({path: with_macros_expanded(project.source(path).data, macros, ";")})
        self.unit = TranslationUnit(
            project.source(path), project, operator.options.extended({}, operator.include_paths)
        )
        name = operator.entry.name.rpartition("::")[2]
        named = (each for each in launched_kernels(self.unit, self.unit, _EFFORT) if each.kernel.name == name)
        self.kernels: list[LaunchedKernel] = list(named)
        self.fields = {value: field for each in self.kernels for value, field in each.fields.items()}

    @staticmethod
    def of(operator: HostedOperator, path: Path) -> EntryTrace:
        """`path` is the file whose lines will be asked about."""
        keeps_lines = path.resolve() == operator.entry.file.resolve()
        return operator.project.remembered(
            (EntryTrace, operator, keeps_lines), lambda: EntryTrace(operator, keeps_lines)
        )

    def routes_to(self, lines: Lines) -> list[Route] | None:
        """Where the trace does not get there, to the calls that it could not follow. None if nothing can be said."""
        if not self.kernels or not all(each.kernel.complete for each in self.kernels) or self.unit.unparsed:
            return None
        events = (each for each in self._events_in(lines.path) if not isinstance(each, Arm | Branch))
        inside = {event for event in events if lines.first <= event.span.line <= lines.last}
        symbols = self.unit.symbols
        names = leading_to(symbols.outlines, {lines.path: range(lines.first, lines.last + 1)})
        ends: list[Event] = [each for each in inside if inside.isdisjoint(each.ancestors())]
        unknown = [op for each in self.kernels for op in each.kernel.ops(OpKind.UNKNOWN)]
        ends += (op for op in unknown if not names.isdisjoint(words_in(op.span.text.encode())))
        if not ends and self.kernels[0].kernel.name in names:
            ends += (op for op in unknown if op.name in symbols.macros or symbols.named(op.name))
        if not ends and any(each.file.lexed.dropped or each.broken for each in symbols.outlines):
            return None
        ends.sort(key=lambda each: each.order)
        return [self._route(each) for each in ends] if len(ends) <= _MOST_ROUTES else None

    def routes_to_call(self, call: Span) -> list[Route]:
        same = (each for each in self._events_in(call.path) if each.span.start == call.start and isinstance(each, Op))
        return [self._route(each) for each in same][:_MOST_ROUTES]

    def _events_in(self, path: Path) -> Iterator[Event]:
        paths = {path, path.resolve()}
        return (event for each in self.kernels for event in each.kernel.events if event.node.file.source.path in paths)

    @cached_property
    def _jumps_out_of(self) -> dict[Event, list[Jump]]:
        jumps: dict[Event, list[Jump]] = {}
        for event in (event for each in self.kernels for event in each.kernel.events):
            if isinstance(event, Jump) and event.target:
                jumps.setdefault(event.target, []).append(event)
        return jumps

    def _route(self, event: Event) -> Route:
        around, clauses = [*event.ancestors()][::-1], list[Clause]()
        for region in (*around, event):
            if isinstance(region, Arm):
                clauses.append((Test(region.condition, region.taken, region),))
            elif isinstance(region, Loop) and region.trips is not None:
                clauses.append((Test(region.trips, True, region),))
            for jump in self._jumps_out_of.get(region, ()) if region is not event else ():
                own = [arm for arm in jump.guards if not event.is_inside(arm)]
                if own and jump.order < event.order and all(map(event.is_inside, jump.loops)):
                    clauses.append(tuple(Test(arm.condition, not arm.taken, arm) for arm in own))
        return Route(event, clauses)


def _brief(text: str) -> str:
    return " ".join(text.split())[:100]
