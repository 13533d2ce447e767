"""The figures that diagnoses ask about, derived from a kernel's profile."""

from kernlint.analyzer.hardware import CHIP_DATA
from kernlint.analyzer.profile.model import CoreType, KernelProfile, Metric, ProfiledPipe, quotient
from kernlint.checks.profile.conditions import Condition, Figure

IDLE = 0.05
"""A pipe that is busy for less than this share of the time does no work worth tuning."""
LAUNCH_US = 3.0
"""About what a cold launch of an empty kernel takes."""

_FEWEST_CORES = {CoreType.VECTOR: 40, CoreType.CUBE: 20, CoreType.JOINT: 8}
"""For a chip that is not known: the smallest 910B, and the 310P."""
_USUAL_CYCLES_PER_US = 1650


class Figures:
    def __init__(self, kernel: KernelProfile) -> None:
        self.kernel = kernel

    def __getitem__(self, metric: Metric) -> Figure:
        return Figure.exact(metric.value, self.kernel.metrics.get(metric))

    def ratio(self, dividend: Metric, divisor: Metric) -> Figure:
        metrics = self.kernel.metrics
        return Figure.exact(f"{dividend} / {divisor}", quotient(metrics.get(dividend), metrics.get(divisor)))

    @property
    def cores(self) -> Figure:
        return Figure.exact("ai_core_active", self.kernel.cores)

    @property
    def chip_cores(self) -> int | None:
        """How many cores the launch could have used."""
        kernel = self.kernel
        if kernel.chip_cores or kernel.core_type is None:
            return kernel.chip_cores
        if kernel.chip is None:
            return _FEWEST_CORES[kernel.core_type]
        cores = CHIP_DATA[kernel.chip.name].cores
        return cores.get(kernel.core_type) or min(cores.values())

    @property
    def duration(self) -> Figure:
        return Figure.exact(
            "duration_us", self.kernel.duration_us or quotient(self.kernel.cycles, _USUAL_CYCLES_PER_US)
        )

    @property
    def short(self) -> Condition:
        """Whether starting the kernel takes about as long as running it."""
        return self.duration < 2 * LAUNCH_US

    @property
    def peak(self) -> Figure:
        shares = [*self.kernel.vector_core.values(), *self.kernel.cube_core.values()]
        return Figure.exact("dominant_pipeline_util", max(shares, default=None))

    @property
    def compute(self) -> Figure:
        """The busiest of the pipes that calculate."""
        vector, cube = self.kernel.vector_core, self.kernel.cube_core
        shares = (vector.get(ProfiledPipe.VECTOR), vector.get(ProfiledPipe.SIMT), cube.get(ProfiledPipe.CUBE))
        return Figure.exact("compute_utilisation", max((share for share in shares if share is not None), default=None))

    def busy(self, pipe: ProfiledPipe) -> Figure:
        return Figure.exact(f"{pipe}_utilisation", self.kernel.vector_core.get(pipe))

    def share(self, *pipes: ProfiledPipe) -> float:
        """For estimates, in which a missing figure counts as nothing."""
        return sum(self.kernel.vector_core.get(pipe, 0.0) for pipe in pipes)

    def busiest_besides(self, *pipes: ProfiledPipe) -> float:
        shares = (share for pipe, share in self.kernel.vector_core.items() if pipe not in pipes)
        return max([0.0, *shares, *self.kernel.cube_core.values()])

    def relief(self, pipe: ProfiledPipe, part: float) -> float:
        """The share of the time saved if `part` of a pipe's work goes, until another pipe sets the pace."""
        # The scalar pipe also counts as busy while it waits, so it sets no limit.
        return min(part * self.share(pipe), 1 - self.busiest_besides(pipe, ProfiledPipe.SCALAR))

    @property
    def slack(self) -> float:
        """The share of the time that perfect overlap would save."""
        return 1 - self.busiest_besides()

    def dominant(self, pipe: ProfiledPipe, within: float = 1.0) -> Condition:
        """Whether this pipe of the vector core is at least `within` times as busy as every other pipe."""
        return self.busy(pipe) >= max(IDLE, within * self.busiest_besides(pipe))

    @property
    def vector_work(self) -> Condition:
        """Whether the vector pipe has work.

        If it has none, there is nothing to overlap, and overlap figures mean nothing.
        """
        working = self.busy(ProfiledPipe.VECTOR) >= IDLE
        return (
            working | (self.busy(ProfiledPipe.SIMT) >= IDLE)
            if ProfiledPipe.SIMT in self.kernel.vector_core
            else working
        )

    def overlap(self, pipe: ProfiledPipe) -> Figure:
        """Intersection over union with the vector pipe. Where it was not measured, utilisations bound it."""
        name = f"{pipe.name}_vs_VEC"
        if pipe in self.kernel.overlaps:
            return Figure.exact(name, self.kernel.overlaps[pipe])
        shares = self._shares(pipe)
        if shares is None or not max(shares):
            return Figure.exact(name, None)
        return Figure(name, max(0.0, sum(shares) - 1), min(shares) / max(shares))

    def exposed(self, pipe: ProfiledPipe) -> Figure:
        """The share of the time in which this pipe runs and the vector pipe does not: what overlap could save."""
        name, overlap, shares = f"{pipe}_not_overlapped", self.overlap(pipe), self._shares(pipe)
        if overlap.low is None or overlap.high is None or shares is None:
            return Figure.exact(name, None)
        least, most = (
            max(0.0, round(shares[0] - end * sum(shares) / (1 + end), 9)) for end in (overlap.high, overlap.low)
        )
        return Figure(name, least, most)

    @property
    def back_pressure(self) -> Condition:
        """The scalar pipe only looks busy: it is waiting to issue into a full vector queue."""
        return (self.overlap(ProfiledPipe.SCALAR) > 0.5) & (self.busy(ProfiledPipe.VECTOR) > 0.5)

    @property
    def bound(self) -> ProfiledPipe | None:
        shares = [*self.kernel.vector_core.items(), *self.kernel.cube_core.items()]
        pipe, share = max(shares, key=lambda item: item[1], default=(None, 0.0))
        if pipe is ProfiledPipe.SCALAR and (self.dominant(ProfiledPipe.SCALAR) & self.back_pressure).holds:
            return ProfiledPipe.VECTOR
        return pipe if share else None

    def _shares(self, pipe: ProfiledPipe) -> tuple[float, float] | None:
        shares = self.kernel.vector_core
        if pipe not in shares or ProfiledPipe.VECTOR not in shares:
            return None
        return min(1.0, shares[pipe]), min(1.0, max(shares[ProfiledPipe.VECTOR], shares.get(ProfiledPipe.SIMT, 0.0)))
