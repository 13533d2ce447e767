"""How many modelled cycles a rewrite saves on one launch."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from kernlint.analyzer.profile.model import ProfiledPipe
from kernlint.simulator.results import Run
from kernlint.verifier.claims import Measure
from kernlint.verifier.lines import Lines

MINIMUM_GAIN = 0.05


@dataclass(frozen=True)
class Gain:
    measure: Measure
    before: int
    after: int
    kernel_before: int
    kernel_after: int

    @property
    def share(self) -> float:
        return 1 - self.after / self.before if self.before else 0.0

    @property
    def kernel_loss(self) -> float:
        return self.kernel_after / self.kernel_before - 1 if self.kernel_before else 0.0

    @property
    def suffices(self) -> bool:
        return self.share >= MINIMUM_GAIN and self.kernel_loss <= 0


def measure_gain(measure: Measure, before: Run, after: Run, old: Sequence[Lines], new: Sequence[Lines]) -> Gain:
    """The cycles saved on one launch. `old` and `new` are the rewritten lines in each version."""
    kernel = [sum(timing.cycles for timing in run.timings) for run in (before, after)]
    if measure is Measure.KERNEL:
        region = [float(cycles) for cycles in kernel]
    elif measure is Measure.ELAPSED:
        region = [_elapsed(before, old), _elapsed(after, new)]
    else:
        # Work that merely left the region saves nothing, so the saving is counted over the whole kernel.
        total = _vector_cycles(before, None)
        saved = total - _vector_cycles(after, None)
        grown = _vector_cycles(after, new)
        # An insertion has no cycles before it, and an edit to a loop's bound has none at all.
        cycles = max(_vector_cycles(before, old), grown + saved if grown else 0)
        cycles = cycles if cycles > 0 and cycles >= saved - 1 else total
        region = [cycles, max(cycles - saved, 0)]
    return Gain(measure, round(region[0]), round(region[1]), *kernel)


def _elapsed(run: Run, region: Sequence[Lines]) -> float:
    return sum(max(timing.region(*lines).elapsed for lines in region) for timing in run.timings)


def _vector_cycles(run: Run, region: Sequence[Lines] | None) -> float:
    """The vector pipe's cycles on an average working core. A vector function that the region touches counts whole."""
    total = 0.0
    for timing in run.timings:
        lines = {
            id(line): line for line in timing.lines if region is None or any(line.within(*each) for each in region)
        }
        for function in timing.vector_functions if region else ():
            parts = {id(line): line for line in (function.call, *function.body)}
            lines |= parts if parts.keys() & lines.keys() else {}
        total += sum(line.busy[ProfiledPipe.VECTOR] for line in lines.values()) / len(timing.working_cores)
    return total
