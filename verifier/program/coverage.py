"""What runs must show before their agreement means anything."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from kernlint.analyzer.cpp.declarations import Function
from kernlint.analyzer.cpp.symbols import Symbols
from kernlint.analyzer.cpp.tokens import Tokens
from kernlint.analyzer.options import Options
from kernlint.analyzer.project import Project
from kernlint.simulator.results import KernelRun, Run
from kernlint.verifier.claims import CountedLoop
from kernlint.verifier.lines import Lines
from kernlint.verifier.outputs import changed_values

ENOUGH_PASSES = 3
"""The third pass is the first to reuse one of two buffers."""


class Region(NamedTuple):
    """Some lines, and the vector functions that they call. A run counts such a call on the function's own lines."""

    lines: Lines
    callees: tuple[Lines, ...] = ()

    @staticmethod
    def of(lines: Lines, project: Project, options: Options) -> Region:
        text = b"\n".join(project.source(lines.path).data.splitlines()[lines.first - 1 : lines.last])
        symbols = Symbols(project, lines.path, options.include_paths, options.defines)
        named = (each for name in sorted(Tokens(text).distinct) for each in symbols.named(name))
        functions = (each for each in named if isinstance(each, Function) and each.is_definition)
        vector = (each for each in functions if is_vector_function(each, symbols))
        return Region(lines, tuple(Lines.of(each.extent) for each in vector))

    @property
    def parts(self) -> tuple[Lines, ...]:
        return self.lines, *self.callees

    def ran_in(self, runs: Sequence[Run]) -> bool:
        return any(has_run(runs, each) for each in self.parts)


def is_vector_function(function: Function, symbols: Symbols) -> bool:
    return "__simd_vf__" in symbols.specifiers(function) or "__VEC_SCOPE__" in function.extent.text


def has_run(runs: Sequence[Run], lines: Lines) -> bool:
    return any(_count(kernel, lines) for run in runs for kernel in run.kernels)


def fewest_passes(runs: Sequence[Run], loops: Sequence[CountedLoop]) -> int:
    """The passes per working core of the shortest loop, taking each loop from the launch where it ran longest."""

    def passes(loop: CountedLoop, kernel: KernelRun) -> int:
        calls = max(_count(kernel, Lines.of(span)) for span in loop.calls)
        return -(-calls // (_working_cores(kernel) * loop.in_each_pass))

    kernels = [kernel for run in runs for kernel in run.kernels]
    return min((max((passes(loop, each) for each in kernels), default=0) for loop in loops), default=ENOUGH_PASSES)


def shows_results(runs: Sequence[Run]) -> bool:
    """Whether kernels wrote finite values that are not all the same."""
    seen: dict[int, set[float]] = {}
    for buffer in (buffer for run in runs for kernel in run.kernels for buffer in kernel.buffers):
        if buffer.internal or buffer.digest_before == buffer.digest_after:
            continue
        if buffer.before is None or buffer.after is None:
            return True
        values = changed_values(buffer.before, buffer.after, buffer.element_type, buffer.writes)
        if len(values):
            seen.setdefault(buffer.index, set()).update((float(values.min()), float(values.max())))
            if len(seen[buffer.index]) > 1:
                return True
    return False


def _count(kernel: KernelRun, lines: Lines) -> int:
    return max((count for line, count in kernel.line_counts.items() if lines.holds(line)), default=0)


def _working_cores(kernel: KernelRun) -> int:
    return max(1, len(kernel.timing.working_cores) if kernel.timing else kernel.cores)
