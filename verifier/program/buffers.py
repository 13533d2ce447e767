"""Pairs up the buffers that two runs wrote."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kernlint.simulator.results import GmBuffer, Run
from kernlint.verifier.outputs import Difference, Numbers, first_difference


class BufferPair(NamedTuple):
    """One buffer as each version left it after one kernel."""

    kernel: int
    old: GmBuffer
    new: GmBuffer

    @property
    def element_type(self) -> str:
        return self.old.element_type or self.new.element_type

    def difference(self, allowed: Numbers | None = None) -> Difference | None:
        return first_difference(self.old.after or b"", self.new.after or b"", self.element_type, allowed)

    def in_run(self, run: Run) -> GmBuffer | None:
        """The same buffer in another run of the original."""
        buffers = run.kernels[self.kernel].buffers if self.kernel < len(run.kernels) else ()
        return next((each for each in buffers if (each.index, each.size) == (self.old.index, self.old.size)), None)


def same_outputs(before: Run, after: Run) -> bool:
    pairs = differing(before, after)
    return all(each.old.after and each.old.size == each.new.size and not each.difference() for each in pairs)


def differing(before: Run, after: Run) -> Iterator[BufferPair]:
    """The written buffers whose bytes differ after each kernel, or at the end if the versions launch other numbers."""
    if len(before.kernels) == len(after.kernels):
        stages = [(index, index + 1, index + 1) for index in range(len(before.kernels))]
    else:
        stages = [(0, len(before.kernels), len(after.kernels))]
    for start, old_end, new_end in stages:
        sides = (before.kernels[start:old_end], after.kernels[start:new_end])
        old, new = ({buffer.index: buffer for kernel in side for buffer in kernel.buffers} for side in sides)
        everything = (buffer for side in sides for kernel in side for buffer in kernel.buffers)
        for index in sorted({buffer.index for buffer in everything if buffer.is_written_output} & old.keys()):
            other = new.get(index) or replace(old[index], size=0, digest_after="")
            if old[index].digest_after != other.digest_after:
                yield BufferPair(old_end - 1, old[index], _seeded_alike(old[index], other))


def _seeded_alike(old: GmBuffer, new: GmBuffer) -> GmBuffer:
    """With the original's bytes wherever neither version stored, if only one of them had its buffer seeded.

    A buffer is seeded at its first read, and `y(i) = v` looks like one.
    """
    snapshots = [each for each in (old.before, old.after, new.before, new.after) if each and len(each) == old.size]
    if old.varied == new.varied or len(snapshots) < 4:
        return new
    old_before, old_after, new_before, new_after = (np.frombuffer(each, np.uint8) for each in snapshots)
    untouched = (old_before == old_after) & (new_before == new_after)
    for write in (*old.writes, *new.writes):
        untouched[write.start : write.end] = False
    return replace(new, after=np.where(untouched, old_after, new_after).tobytes())
