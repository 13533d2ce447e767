"""The figures that diagnoses ask about, derived from a kernel's profile."""

from kernlint.analyzer.profile.model import KernelProfile, Metric, Pipe, quotient
from kernlint.checks.profile.conditions import Condition, Figure

IDLE = 0.05
"""A pipe that is busy for less than this share of the time does no work worth tuning."""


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
    def peak(self) -> Figure:
        shares = [*self.kernel.vector_core.values(), *self.kernel.cube_core.values()]
        return Figure.exact("dominant_pipeline_util", max(shares, default=None))

    @property
    def compute(self) -> Figure:
        """The busiest of the pipes that calculate."""
        vector, cube = self.kernel.vector_core, self.kernel.cube_core
        shares = (vector.get(Pipe.VECTOR), vector.get(Pipe.SIMT), cube.get(Pipe.CUBE))
        return Figure.exact("compute_utilisation", max((share for share in shares if share is not None), default=None))

    def busy(self, pipe: Pipe) -> Figure:
        return Figure.exact(f"{pipe}_utilisation", self.kernel.vector_core.get(pipe))

    def dominant(self, pipe: Pipe, within: float = 1.0) -> Condition:
        """Whether this pipe of the vector core is at least `within` times as busy as every other pipe."""
        others = [share for other, share in self.kernel.vector_core.items() if other is not pipe]
        return self.busy(pipe) >= max([IDLE, *(within * share for share in (*others, *self.kernel.cube_core.values()))])

    @property
    def vector_work(self) -> Condition:
        """Without it there is nothing to overlap with, and overlap figures mean nothing."""
        working = self.busy(Pipe.VECTOR) >= IDLE
        return working | (self.busy(Pipe.SIMT) >= IDLE) if Pipe.SIMT in self.kernel.vector_core else working

    def overlap(self, pipe: Pipe) -> Figure:
        """Intersection over union with the vector pipe. Where it was not measured, utilisations bound it."""
        name = f"{pipe.name}_vs_VEC"
        if pipe in self.kernel.overlaps:
            return Figure.exact(name, self.kernel.overlaps[pipe])
        shares = self._shares(pipe)
        if shares is None or not max(shares):
            return Figure.exact(name, None)
        return Figure(name, max(0.0, sum(shares) - 1), min(shares) / max(shares))

    def exposed(self, pipe: Pipe) -> Figure:
        """The share of the time in which this pipe runs and the vector pipe does not: what overlap could save."""
        name, overlap, shares = f"{pipe}_not_overlapped", self.overlap(pipe), self._shares(pipe)
        if overlap.low is None or overlap.high is None or shares is None:
            return Figure.exact(name, None)
        least, most = (max(0.0, shares[0] - end * sum(shares) / (1 + end)) for end in (overlap.high, overlap.low))
        return Figure(name, least, most)

    @property
    def back_pressure(self) -> Condition:
        """The scalar pipe only looks busy: it is waiting to issue into a full vector queue."""
        return (self.overlap(Pipe.SCALAR) > 0.5) & (self.busy(Pipe.VECTOR) > 0.5)

    @property
    def bound(self) -> Pipe | None:
        shares = [*self.kernel.vector_core.items(), *self.kernel.cube_core.items()]
        pipe, share = max(shares, key=lambda item: item[1], default=(None, 0.0))
        if pipe is Pipe.SCALAR and (self.dominant(Pipe.SCALAR) & self.back_pressure).holds:
            return Pipe.VECTOR
        return pipe if share else None

    def _shares(self, pipe: Pipe) -> tuple[float, float] | None:
        shares = self.kernel.vector_core
        if pipe not in shares or Pipe.VECTOR not in shares:
            return None
        return min(1.0, shares[pipe]), min(1.0, max(shares[Pipe.VECTOR], shares.get(Pipe.SIMT, 0.0)))
