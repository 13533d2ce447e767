"""Judges a launch with a made-up size by how much memory each version touches.

No host stands behind such a launch. The buffers keep their sizes, and the original may silently not support it.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from kernlint.simulator.results import GmBuffer, Run
from kernlint.verifier.program.scenarios import Adjusted, PairedTrial, Scenario

_SLACK_BYTES = 64
"""An allocation may be read this far beyond its end."""


class _Extents(NamedTuple):
    """Of one buffer: on the host's launch, and in each version on the made-up one."""

    buffer: GmBuffer
    given: int
    old: int
    new: int


def is_supported(scenario: Scenario, before: Run, given: Run) -> bool:
    """Whether a run of the original that has no fault can be taken for right. `given` is its run with the host's."""
    if scenario.most_operations and not before.is_complete:
        return False
    if scenario.adjustment is None:
        return True
    if _shortens_a_copy(before) and not _shortens_a_copy(given):
        return False
    # A negative number that leaves nothing to do is a size, and no size is negative.
    return scenario.adjustment.ratio >= 0 or has_written(before)


def has_written(run: Run) -> bool:
    return any(buffer.is_written_output for kernel in run.kernels for buffer in kernel.buffers)


def drops_a_remainder(trial: PairedTrial, given: Run) -> bool:
    """Whether the original leaves undone a part of the work that the rewritten code does."""
    adjustment = trial.scenario.adjustment
    if adjustment is None or adjustment.kind not in (Adjusted.INTEGER, Adjusted.CORES):
        return False
    return any(each.old < each.new <= each.given * adjustment.ratio + 1 for each in _extents(trial, given))


def read_beyond_the_size(trial: PairedTrial, given: Run) -> str | None:
    """How the rewritten code would overrun an input that had shrunk with the size."""
    adjustment = trial.scenario.adjustment
    if adjustment is None or adjustment.kind is not Adjusted.INTEGER or adjustment.ratio >= 1:
        return None
    for buffer, whole, old, new in _extents(trial, given):
        fits_exactly = not buffer.writes and whole + _SLACK_BYTES >= buffer.size
        shrank_alike = abs(old - whole * adjustment.ratio) <= _SLACK_BYTES
        # Reading all of it whatever the size is what a kernel does with a table.
        if fits_exactly and shrank_alike and old + _SLACK_BYTES < new < whole:
            return f"reads {new:,} bytes of buffer {buffer.index}, which need hold only {old:,}"
    return None


def _shortens_a_copy(run: Run) -> bool:
    return any(kernel.shortened_a_copy for kernel in run.kernels)


def _extents(trial: PairedTrial, given: Run) -> Iterator[_Extents]:
    """The bytes written to each output, and how far each input was read."""
    for kernels in zip(given.kernels, trial.before.kernels, trial.after.kernels, strict=False):
        for buffers in zip(*(kernel.buffers for kernel in kernels), strict=False):
            if not buffers[0].internal:
                written = [sum(write.end - write.start for write in each.writes) for each in buffers]
                yield _Extents(buffers[0], *(written if written[0] else (each.reach for each in buffers)))
