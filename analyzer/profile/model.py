"""What a profiler measured, whichever profiler it was. A figure that is absent is unknown, never zero."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from statistics import median
from typing import TypeVar

from kernlint.analyzer.targets import Target

UNNAMED = "kernel"
"""The name of a kernel whose profile gives none."""

_K = TypeVar("_K")


class ProfileError(Exception):
    """A profile that cannot be read. The message gives the cause."""


class ProfileFormat(StrEnum):
    SUMMARY = "summary.json"
    MSPROF_OP = "msprof op"
    MSPROF_SIMULATOR = "msprof op simulator"
    LAUNCH_TABLE = "launch table"
    CALL_TIMINGS = "call timings"


class ProfiledPipe(StrEnum):
    VECTOR = "vector"
    MTE2 = "mte2"
    MTE3 = "mte3"
    SCALAR = "scalar"
    SIMT = "simt"
    CUBE = "cube"
    MTE1 = "mte1"
    FIXPIPE = "fixpipe"


class CoreType(StrEnum):
    """What a launch's block count counts. The values are those of the hardware description."""

    VECTOR = "vector"
    CUBE = "cube"
    JOINT = "joint"


class Metric(StrEnum):
    """Figures about the vector cores. Where `summary.json` has the figure, the value is its name there."""

    IMBALANCE = "imbalance_ratio"
    MEAN_CORE_TIME = "mean_to_slowest_ratio"
    FLOOR_DISTANCE = "floor_distance"
    GM_FLOOR_DISTANCE = "gm_floor_distance"
    ELEMENT_ACCESSES = "element_accesses_per_core"
    SPILL_RATIO = "load_store_ratio"
    SCALAR_ACCESSES = "scalar_loads_and_stores"
    UB_TRAFFIC = "ub_traffic_ratio"
    EXECUTE_IPC = "SIMD_ExecIPC"
    LOAD_STORE_IPC = "SIMD_LdStIPC"
    DCACHE_REFILL_SHARE = "dcache_refill_share"
    LOADS_PER_CORE = "loads_per_core"
    BYTES_PER_LOAD = "bytes_per_load"
    LOAD_RATE = "mte2_active_gbps"
    STORES_PER_CORE = "stores_per_core"
    BYTES_PER_STORE = "bytes_per_store"
    STORE_RATE = "mte3_active_gbps"
    CALLS_PER_CORE = "vf_executions_per_core"
    CALL_OVERHEAD = "rvecsu_overhead_ratio"
    INSTRUCTIONS_PER_CALL = "rvecex_per_vf"
    STALL_RATIO = "vf_stall_ratio"
    STALLS_PER_CALL = "vf_stalls_per_call"
    LANE_SUMS = "rv_vcadd"
    ADDS_PER_LANE_SUM = "adds_per_lane_reduction"
    STORES_PER_ACCUMULATION = "stores_per_add_or_max"


@dataclass(frozen=True, slots=True)
class LineTime:
    """Time on one source line, its callees included: the times of different lines must not be added."""

    path: str
    line: int
    time_us: float


@dataclass(frozen=True)
class KernelProfile:
    """One kernel on one set of shapes. With several launches, each figure is their median."""

    name: str
    origin: ProfileFormat
    shapes: str = ""
    durations_us: Sequence[float] = ()
    """One for each launch, in order."""
    baseline_us: Sequence[float] = ()
    """Times of the reference implementation that a benchmark ran beside this kernel."""
    launches: int = 1
    cycles: float | None = None
    cores: int | None = None
    core_type: CoreType | None = None
    chip: Target | None = None
    chip_cores: int | None = None
    """How many the launch could have used, if the profile says."""
    vector_core: Mapping[ProfiledPipe, float] = field(default_factory=dict)
    """The share of the time, 0 to 1, that each pipe of a vector core was busy."""
    cube_core: Mapping[ProfiledPipe, float] = field(default_factory=dict)
    overlaps: Mapping[ProfiledPipe, float] = field(default_factory=dict)
    """Intersection over union of a pipe's busy time with the vector pipe's."""
    metrics: Mapping[Metric, float] = field(default_factory=dict)
    lines: Sequence[LineTime] = ()
    """Slowest first."""

    @cached_property
    def duration_us(self) -> float | None:
        return median(self.durations_us) if self.durations_us else None

    @property
    def total_us(self) -> float | None:
        """Time over all launches, with the median standing in for each so that one cold launch does not count."""
        return None if self.duration_us is None else self.duration_us * self.launches

    @property
    def label(self) -> str:
        return f"{self.name} [{self.shapes}]" if self.shapes else self.name


@dataclass(frozen=True)
class Profile:
    kernels: Sequence[KernelProfile]
    """Most total time first."""
    problems: Sequence[str] = ()
    """Files of a folder that could not be read, each with its cause."""


def known(figures: Mapping[_K, float | None]) -> dict[_K, float]:
    return {key: value for key, value in figures.items() if value is not None}


def quotient(dividend: float | None, divisor: float | None) -> float | None:
    return dividend / divisor if dividend is not None and divisor else None


def median_of(values: Iterable[float | None]) -> float | None:
    present = [value for value in values if value is not None]
    return median(present) if present else None


def merge_launches(launches: Sequence[KernelProfile]) -> KernelProfile:
    """Repeats of one kernel as one profile."""
    if len(launches) == 1:
        return launches[0]
    cores = median_of(launch.cores for launch in launches)
    lines = _medians([{(line.path, line.line): line.time_us for line in launch.lines} for launch in launches])
    return replace(
        launches[0],
        durations_us=[duration for launch in launches for duration in launch.durations_us],
        baseline_us=[duration for launch in launches for duration in launch.baseline_us],
        launches=sum(launch.launches for launch in launches),
        cycles=median_of(launch.cycles for launch in launches),
        cores=None if cores is None else round(cores),
        vector_core=_medians([launch.vector_core for launch in launches]),
        cube_core=_medians([launch.cube_core for launch in launches]),
        overlaps=_medians([launch.overlaps for launch in launches]),
        metrics=_medians([launch.metrics for launch in launches]),
        lines=slowest_lines(lines),
    )


def slowest_lines(times: Mapping[tuple[str, int], float]) -> list[LineTime]:
    lines = (LineTime(path, line, time) for (path, line), time in times.items())
    return sorted(lines, key=lambda line: (-line.time_us, line.path, line.line))


def _medians(mappings: Sequence[Mapping[_K, float]]) -> dict[_K, float]:
    keys = dict.fromkeys(key for mapping in mappings for key in mapping)
    return known({key: median_of(mapping.get(key) for mapping in mappings) for key in keys})
