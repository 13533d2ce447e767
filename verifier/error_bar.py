"""How far the timing model may be wrong about a gain. That depends on what the rewrite changed."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from math import isclose

from kernlint.analyzer.profile.model import ProfiledPipe
from kernlint.simulator.timing.launch import LaunchTiming, PipeUse

_COPY_PIPES = (ProfiledPipe.MTE2, ProfiledPipe.MTE3)
_SAME = 0.1
"""Figures of two runs that differ by less count as unchanged."""


class ChangeKind(StrEnum):
    CORES = "the cores used"
    COPIES = "copies"
    VECTOR = "vector work"
    SCALAR = "scalar work"
    THREADS = "SIMT work"
    UNCHECKED_THREADS = "SIMT math functions or atomics on GM, which no device timing bounds"
    OVERLAP = "the overlap of pipes"


_ERRORS = {
    ChangeKind.CORES: 0.08,
    ChangeKind.COPIES: 0.06,
    ChangeKind.VECTOR: 0.04,
    ChangeKind.SCALAR: 0.04,
    ChangeKind.THREADS: 0.25,
    ChangeKind.UNCHECKED_THREADS: 1.0,
    ChangeKind.OVERLAP: 0.08,
}
"""The most by which the model overstated a gain, as a share of the kernel's time. See docs/measurements/timing.md."""
_THREADS_FASTER, _THREADS_SLOWER = 0.37, 0.70
"""The most by which a device differed on the SIMT kernels that were set aside, as shares of the modelled time."""


@dataclass(frozen=True)
class ErrorBar:
    kind: ChangeKind
    gain: float
    """The modelled share of the kernel's time that is saved."""
    cube_share: float = 0
    """As `cube_share` gives it."""
    thread_error: float = 0
    """As `thread_error` gives it."""

    @property
    def error(self) -> float:
        return max(_ERRORS[self.kind], self.thread_error) + self.cube_share

    @property
    def source(self) -> str:
        return f"the model's error on changes to {self.kind}" + " plus all the cube's time" * (self.cube_share > 0)

    @property
    def is_cleared(self) -> bool:
        return self.gain > self.error

    @property
    def range(self) -> tuple[float, float]:
        return round(self.gain - self.error, 3), round(min(self.gain + self.error, max(self.gain, 0.99)), 3)


def kind_of_change(before: Sequence[LaunchTiming], after: Sequence[LaunchTiming]) -> ChangeKind:
    """The least certain kind of work whose fall explains half of the time saved. If none does, pipes overlap better."""

    def differs(figure: Callable[[LaunchTiming], float]) -> bool:
        return not isclose(sum(map(figure, before)), sum(map(figure, after)), rel_tol=_SAME)

    def saved(*pipes: ProfiledPipe) -> float:
        return sum(_busy(each, pipes) for each in before) - sum(_busy(each, pipes) for each in after)

    if differs(lambda launch: sum(core.in_threads for core in launch.cores)):
        is_unchecked = differs(lambda launch: sum(core.in_unchecked_threads for core in launch.cores))
        return ChangeKind.UNCHECKED_THREADS if is_unchecked else ChangeKind.THREADS
    if differs(lambda launch: len(launch.working_cores)):
        return ChangeKind.CORES
    savings = {ChangeKind.VECTOR: saved(ProfiledPipe.VECTOR), ChangeKind.SCALAR: saved(ProfiledPipe.SCALAR)}
    # The same copies keep their pipes busy for less time when they overlap, so busy time alone shows nothing.
    if (
        differs(lambda launch: launch.gm_bytes)
        or differs(lambda launch: sum(use.copies for use in _copying(launch)))
        or differs(lambda launch: sum(use.copy_floor for use in _copying(launch)))
    ):
        savings[ChangeKind.COPIES] = saved(*_COPY_PIPES)
    in_all = sum(each.running_cycles for each in before) - sum(each.running_cycles for each in after)
    causes = [kind for kind, cycles in savings.items() if cycles > max(0, in_all / 2)]
    return max(causes, key=_ERRORS.__getitem__, default=ChangeKind.OVERLAP)


def thread_error(before: Sequence[LaunchTiming], after: Sequence[LaunchTiming]) -> float:
    """What is lost of a gain if SIMT calls take as little before, and as long after, as a device has shown."""

    def cycles(launch: LaunchTiming) -> float:
        each = [core.in_threads for core in launch.cores]
        return max(*each, sum(each) / launch.machine.cores)

    if kind_of_change(before, after) is not ChangeKind.THREADS:
        return 0
    lost = _THREADS_FASTER * sum(map(cycles, before)) + _THREADS_SLOWER * sum(map(cycles, after))
    return lost / max(1, sum(launch.running_cycles for launch in before))


def cube_share(before: Sequence[LaunchTiming], after: Sequence[LaunchTiming]) -> float:
    """The cube cores' work as a share of the time before, in the version that has more. No device has checked a gain
    there, so one must exceed it: then it is not the cube's own, and holds if the cube takes twice as long."""

    def cube_cycles(launch: LaunchTiming) -> float:
        cubes = [core for core in launch.working_cores if core.is_cube]
        if len(cubes) in (0, len(launch.working_cores)):
            return launch.running_cycles if cubes else 0
        count, at_once = launch.resident(cubes[0])
        each = (sum(use.busy for pipe, use in core.pipes.items() if pipe is not ProfiledPipe.SCALAR) for core in cubes)
        return max(each) * -(-count // at_once)

    most = max(sum(map(cube_cycles, version)) for version in (before, after))
    return min(1.0, most / max(1, sum(launch.running_cycles for launch in before)))


def _busy(launch: LaunchTiming, pipes: Sequence[ProfiledPipe]) -> float:
    """On an average core of the chip that works, however many blocks take turns on it."""
    cores = launch.working_cores
    return sum(core.pipes[pipe].busy for core in cores for pipe in pipes) / min(len(cores), launch.machine.cores)


def _copying(launch: LaunchTiming) -> list[PipeUse]:
    return [core.pipes[pipe] for core in launch.cores for pipe in _COPY_PIPES]
