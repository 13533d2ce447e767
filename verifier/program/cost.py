"""How much work a run is."""

from __future__ import annotations

from kernlint.simulator.confine import MIB
from kernlint.simulator.results import KernelRun, Run

LARGE_RUN_OPERATIONS = 3_000_000

_LARGE_RUN_BYTES = 96 * MIB
_SPARSE_BYTES = 1024 * MIB
"""A larger buffer costs only the pages that are touched."""
_BYTES_AN_OPERATION = 128
"""The runtime charges a copy so."""
_HEADROOM, _SPARE_OPERATIONS = 4, 5000


def operations_of(run: Run) -> int:
    return sum(sum(kernel.line_counts.values()) for kernel in run.kernels)


def run_size(run: Run) -> float:
    """The cost of a run, by its API operations or its bytes of GM. From 1 upwards it counts as large."""
    sizes = (buffer.size for kernel in run.kernels for buffer in kernel.buffers if not buffer.internal)
    memory = sum(size for size in sizes if size <= _SPARSE_BYTES or run.peak_memory_bytes > _SPARSE_BYTES)
    return max(operations_of(run) / LARGE_RUN_OPERATIONS, memory / _LARGE_RUN_BYTES)


def operation_limit(run: Run) -> int:
    """Ample for a run like this timed one, and soon reached by one that loops for ever."""
    return max((kernel.cores * _for_a_core(kernel) for kernel in run.kernels), default=LARGE_RUN_OPERATIONS)


def _for_a_core(kernel: KernelRun) -> int:
    cores = kernel.timing.cores if kernel.timing else ()
    copied = sum(pipe.bytes for core in cores for pipe in core.pipes.values())
    cycles = [core.cycles for core in cores]
    busiest = max(cycles) / sum(cycles) if any(cycles) else 1
    operations = sum(kernel.line_counts.values()) + copied / _BYTES_AN_OPERATION
    return round(_HEADROOM * operations * busiest) + _SPARE_OPERATIONS
