"""How many modelled cycles a rewrite saves on one launch."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from kernlint.analyzer.profile.model import ProfiledPipe
from kernlint.simulator.results import Run
from kernlint.simulator.timing import LaunchTiming
from kernlint.verifier.claims import Measure
from kernlint.verifier.error_bar import ChangeKind, ErrorBar, cube_share, kind_of_change, thread_error
from kernlint.verifier.lines import Lines

MINIMUM_GAIN = 0.05
"""In the rewritten region."""
TOLERATED_LOSS = 0.01
"""How much slower the kernel may get on launches other than the one that shows the gain."""

_LEAST_LEFT = 0.005
"""A region that keeps less of its cycles was removed or moved, and is no yardstick."""


@dataclass(frozen=True)
class Gain:
    measure: Measure
    before: int
    after: int
    kernel_before: int
    kernel_after: int
    """Both are without the cold start, which a kernel that is launched over and over pays once."""
    kind: ChangeKind
    cold_start: int = 0
    removes_region: bool = False
    """Nothing is left of the rewritten lines' cycles, so the figures are those of something wider."""
    margin: float = 1
    """As in `Claim`."""
    cube_share: float = 0
    thread_error: float = 0

    @property
    def share(self) -> float:
        return 1 - self.after / self.before if self.before else 0.0

    @property
    def kernel_share(self) -> float:
        return 1 - self.kernel_after / self.kernel_before if self.kernel_before else 0.0

    @property
    def error_bar(self) -> ErrorBar:
        return ErrorBar(self.kind, self.kernel_share, self.cube_share, self.thread_error)

    @property
    def expectation(self) -> str:
        """The range of the gain, in words."""
        least, most = self.error_bar.range
        cold = (self.kernel_before - self.kernel_after) / (self.kernel_before + self.cold_start)
        return (
            f"on a device, expect between {_change(least)} and {_change(most)} cycles in the whole kernel, "
            f"given {self.error_bar.source}"
        ) + f"; with its cold start, a single launch takes {_change(cold)}" * (abs(self.kernel_share - cold) >= 0.01)

    @property
    def helps_region(self) -> bool:
        return self.share >= MINIMUM_GAIN or self.removes_region

    @property
    def suffices(self) -> bool:
        return self.helps_region and self.kernel_share > self.margin * self.error_bar.error

    @property
    def summary(self) -> str:
        """Such as "30% fewer cycles in the rewritten region, and 12% fewer in the whole kernel"."""
        region = f"{_change(self.share)} cycles {self.measure}"
        whole = f", and {_change(self.kernel_share)} in the whole kernel"
        return region if self.measure is Measure.KERNEL else region + whole

    @property
    def shortfall(self) -> str:
        """Why it does not suffice."""
        if self.helps_region and self.error_bar.is_cleared:
            return f"it takes {self.summary}, and so long a rewrite must gain {self.margin * self.error_bar.error:.0%}"
        if self.helps_region:
            if self.error_bar.error >= 1:
                return f"it takes {self.summary}, and the model promises no gain where the cube sets the pace"
            error = f"{self.error_bar.error:.0%}, {self.error_bar.source}"
            return f"it takes {self.summary}, which must gain more than {error}"
        if self.share < -TOLERATED_LOSS:
            return f"it takes {self.summary}"
        whole = f" (the whole kernel takes {_change(self.kernel_share)})" * (self.measure is not Measure.KERNEL)
        return f"it saves under {MINIMUM_GAIN:.0%} of the cycles {self.measure}{whole}"


def measure_gain(measure: Measure, before: Run, after: Run, old: Sequence[Lines], new: Sequence[Lines]) -> Gain:
    """The cycles saved on one launch. `old` and `new` are the rewritten lines in each version."""
    launches = _changed_launches(before, after)
    kernel = (_running_cycles(launches[0]), _running_cycles(launches[1]))
    kind, cold_start = kind_of_change(*launches), sum(timing.cold_start for timing in launches[0])
    gain = partial(Gain, cube_share=cube_share(*launches), thread_error=thread_error(*launches))
    is_removed = False
    for cycles, saved in _yardsticks(measure, before, after, old, new, kernel[0] - kernel[1]):
        if cycles >= 1 and cycles - saved >= max(1, cycles * _LEAST_LEFT):
            return gain(measure, round(cycles), round(cycles - saved), *kernel, kind, cold_start, is_removed)
        is_removed |= cycles >= 1
    return gain(Measure.KERNEL, *kernel, *kernel, kind, cold_start, is_removed)


def vector_share(run: Run, region: Sequence[Lines]) -> float:
    """How much of a run's time the vector pipe spends on some lines."""
    return _vector_cycles(run, region) / max(1, _running_cycles(run.timings))


def _change(share: float) -> str:
    size = min(abs(share), 0.99) if share > 0 else abs(share)
    return f"{size:.{1 if size < 0.095 else 0}%} {'more' if share < 0 else 'fewer'}"


def _running_cycles(timings: Iterable[LaunchTiming]) -> int:
    return sum(timing.running_cycles for timing in timings)


def _changed_launches(before: Run, after: Run) -> tuple[list[LaunchTiming], list[LaunchTiming]]:
    """A program's other kernels, which take just as long as they did, are left out."""

    def of(run: Run, names: Container[str]) -> list[LaunchTiming]:
        return [timing for timing in run.timings if timing.kernel in names]

    names = {timing.kernel for run in (before, after) for timing in run.timings}
    changed = {name for name in names if _running_cycles(of(before, {name})) != _running_cycles(of(after, {name}))}
    return of(before, changed or names), of(after, changed or names)


def _yardsticks(
    measure: Measure, before: Run, after: Run, old: Sequence[Lines], new: Sequence[Lines], kernel_saved: int
) -> Iterator[tuple[float, float]]:
    """Cycles before, and cycles saved, the narrowest first. Work that merely left the region saves nothing."""
    if measure is Measure.ELAPSED:
        cycles = _elapsed(before, old)
        yield cycles, min(cycles - _elapsed(after, new), kernel_saved)
    elif measure is Measure.VECTOR:
        total = _vector_cycles(before, None)
        saved = total - _vector_cycles(after, None)
        grown = _vector_cycles(after, new)
        # An insertion has no cycles before it, and an edit to a loop's bound has none at all.
        yield max(_vector_cycles(before, old), grown + saved if grown else 0), saved
        yield total, saved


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
