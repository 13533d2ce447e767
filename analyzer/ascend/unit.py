"""The model of one Ascend C file."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar, cast

from kernlint.analyzer.ascend.api import DEVICE_SPECIFIERS, OpKind
from kernlint.analyzer.ascend.ir.buffers import Allocation
from kernlint.analyzer.ascend.ir.events import Event, Op
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.ascend.ir.sightings import Sightings
from kernlint.analyzer.ascend.ir.translation_unit import TranslationUnit
from kernlint.analyzer.ascend.markers import holds_kernels
from kernlint.analyzer.ascend.switched_off import Switches
from kernlint.analyzer.ascend.tracing.calls import Tracer
from kernlint.analyzer.ascend.tracing.roots import trace_all
from kernlint.analyzer.ascend.tracing.summaries import SummarisingTracer
from kernlint.analyzer.cpp.syntax import Node
from kernlint.analyzer.source import Span

_T = TypeVar("_T")


@dataclass(frozen=True)
class UbUse:
    """What one `InitBuffer` takes, and the total up to and including it; None where a size is not constant."""

    span: Span
    bytes: int | None
    total: int | None


class TracedUnit(TranslationUnit):
    """A file with its traces: what an Ascend rule is given."""

    @cached_property
    def tracer(self) -> Tracer:
        return Tracer(self.symbols)

    def use_summaries(self) -> None:
        """Call it before anything is traced. It is for rules alone: a fixer must know where each value came from."""
        self.tracer = SummarisingTracer(self.symbols)

    @cached_property
    def kernels(self) -> list[Kernel]:
        """Traces that together cover every device function. They run on into headers, and may overlap."""
        return [Kernel(self, *trace) for trace in trace_all(self.tracer, self.functions)]

    @property
    def kernel_count(self) -> int:
        """Entry points and kernel classes that were traced. A file of helpers alone counts as one."""
        traced: list[Kernel] = vars(self).get("kernels", [])
        return sum(each.is_entry_point or each.this is not None for each in traced) or min(1, len(traced))

    @property
    def unchecked(self) -> list[tuple[Span, str]]:
        outline = self.symbols.outline
        broken = [function for function in outline.functions if function.has_error]
        spans = [each.span for each in broken if not DEVICE_SPECIFIERS.isdisjoint(self.symbols.specifiers(each))]
        spans += (span for span in outline.broken if holds_kernels(self.file.with_qualifiers(span.start, span.end)))
        found = [(span, "it does not parse") for span in spans]
        cut_short = (kernel for kernel in vars(self).get("kernels", ()) if not kernel.complete)
        return found + [
            (kernel.subject.span, f"`{kernel.name}` is too long to follow to its end") for kernel in cut_short
        ]

    @property
    def sightings(self) -> Sightings:
        """What the traces came across that leaves no event."""
        return self.tracer.sightings if self.kernels else Sightings()

    def is_switched_off(self, span: Span) -> bool:
        """Whether a constant turns off the code at a place, or all the calls that lead there."""
        return self.shared(_switches).turn_off(span)

    def release(self) -> None:
        """Frees the traces at once, which takes the collector several times as long. Nothing from them may be used.

        They are made again if they are asked for.
        """
        for kernel in vars(self).pop("kernels", ()):
            kernel.release()
        for release in vars(self).pop("releases", ()):
            release()
        vars(self).pop("_allocations_by_call", None)
        vars(self).pop("_answers", None)
        if tracer := vars(self).pop("tracer", None):
            tracer.release()

    def shared(self, analysis: Callable[[TracedUnit], _T]) -> _T:
        """`analysis(self)`, computed once for all the rules that ask."""
        if analysis not in self._answers:
            self._answers[analysis] = analysis(self)
        return cast(_T, self._answers[analysis])

    @cached_property
    def _answers(self) -> dict[object, object]:
        return {}

    def kernel_of(self, event: Event) -> Kernel:
        return next(kernel for kernel in self.kernels if event.is_inside(kernel.root))

    def own_ops(self, kind: OpKind) -> list[list[Op]]:
        """For each operation written in this file, every time that a complete trace reaches it."""
        visits: dict[Node, list[Op]] = defaultdict(list)
        for kernel in self.kernels:
            for op in kernel.ops(kind) if kernel.complete else ():
                if op.node.file is self.file:
                    visits[op.node].append(op)
        return list(visits.values())

    def instances_of(self, allocation: Allocation) -> list[Allocation]:
        """What the same call allocates in each trace."""
        return self._allocations_by_call[id(allocation.op.node)]

    @cached_property
    def _allocations_by_call(self) -> dict[int, list[Allocation]]:
        found: dict[int, list[Allocation]] = defaultdict(list)
        for kernel in self.kernels:
            for allocation in kernel.allocations:
                found[id(allocation.op.node)].append(allocation)
        return found

    def ub_allocations(self) -> list[UbUse]:
        uses: dict[int, UbUse] = {}
        for kernel in self.kernels:
            for allocation in kernel.allocations:
                span = allocation.op.span
                if span.path == self.source.path and allocation.buffer.in_ub:
                    sizes = [peer.bytes for peer in allocation.alongside if peer.op.order <= allocation.op.order]
                    total = None if None in sizes else sum(filter(None, sizes))
                    uses.setdefault(span.start, UbUse(span, allocation.bytes, total))
        return [uses[start] for start in sorted(uses)]


def _switches(unit: TracedUnit) -> Switches:
    return Switches(unit, unit.tracer)
