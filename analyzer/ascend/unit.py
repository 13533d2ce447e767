"""The model of one Ascend C file."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

from kernlint.analyzer.ascend.api import DEVICE_SPECIFIERS
from kernlint.analyzer.ascend.buffers import Allocation
from kernlint.analyzer.ascend.kernel import Kernel
from kernlint.analyzer.ascend.tracing.calls import Tracer
from kernlint.analyzer.ascend.tracing.roots import trace_all
from kernlint.analyzer.build.chips import UbRange, infer_target, ub_range
from kernlint.analyzer.cpp.declarations import Function
from kernlint.analyzer.cpp.symbols import Symbols
from kernlint.analyzer.options import Options
from kernlint.analyzer.project import Project
from kernlint.analyzer.source import Source, Span
from kernlint.analyzer.targets import Target


@dataclass(frozen=True)
class UbUse:
    """What one `InitBuffer` takes, and the total up to and including it; None where a size is not constant."""

    span: Span
    bytes: int | None
    total: int | None


class Unit:
    """A file, seen with everything that it includes."""

    def __init__(self, source: Source, project: Project, options: Options) -> None:
        self.source = source
        self.project = project
        self.options = options
        self.symbols = Symbols(project, source.path, options.include_paths, options.defines)
        self.file = self.symbols.outline.file
        self._chosen = options.target if options.target and options.target.family == "ascend" else None

    @cached_property
    def target(self) -> Target | None:
        return self._chosen or infer_target(self.source, self.project)

    @cached_property
    def ub(self) -> UbRange:
        return ub_range(self.source, self.project, self._chosen)

    @property
    def ub_limit(self) -> int:
        return self.ub.smallest

    @cached_property
    def comments(self) -> list[Span]:
        return [self.file.span(start, end) for start, end in self.file.lexed.comments]

    @cached_property
    def unparsed(self) -> list[Span]:
        outline = self.symbols.outline
        return [function.span for function in outline.functions if function.has_error] + outline.broken

    @cached_property
    def functions(self) -> list[Function]:
        """The device functions that this file defines."""
        defined = (function for function in self.symbols.outline.functions if not function.has_error)
        return [function for function in defined if not DEVICE_SPECIFIERS.isdisjoint(self.symbols.specifiers(function))]

    @cached_property
    def tracer(self) -> Tracer:
        return Tracer(self.symbols)

    @cached_property
    def kernels(self) -> list[Kernel]:
        """Traces that together cover every device function. They run on into headers, and may overlap."""
        return [Kernel(self, *trace) for trace in trace_all(self.tracer, self.functions)]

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
