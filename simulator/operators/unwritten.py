"""Finds the outputs that a kernel left partly unwritten."""

from __future__ import annotations

from collections.abc import Iterator

from kernlint.launches.calls import KernelCall
from kernlint.simulator.results import Fault, FaultKind, Line, Run


def unwritten_outputs(call: KernelCall, run: Run, entry: Line) -> Iterator[Fault]:
    """One that is not touched at all passes if another is written: many outputs are for training only."""
    if not run.kernels or not run.kernels[0].complete:
        return
    outputs = [
        (buffer, run.tensors[buffer.name]) for buffer in call.buffers if buffer.blank and buffer.name in run.tensors
    ]
    stores_elsewhere = any(use.nearest_store for use in run.tensors.values())
    for buffer, use in outputs:
        tensor = buffer.tensor
        # The runtime counts a byte of packed elements, or a part of a complex number, as one.
        is_counted_alike = 8 <= tensor.dtype.bits <= 64 and not tensor.dtype.name.startswith("complex")
        is_untouched = use.nearest_store is None and use.unwritten >= tensor.count * is_counted_alike
        if not use.unwritten or (is_untouched and stores_elsewhere):
            continue
        if is_untouched:
            message = f"the kernel writes nothing to `{buffer.name}` (the tiling key is {call.tiling_key})"
        elif is_counted_alike:
            message = (
                f"the kernel leaves {use.unwritten:,} of the {tensor.count:,} elements of `{buffer.name}` unwritten, "
                f"from element {use.first_unwritten}"
            )
        else:
            message = f"the kernel leaves part of `{buffer.name}` unwritten"
        yield Fault(FaultKind.UNWRITTEN_OUTPUT, message, *(use.nearest_store or entry))
