"""What one launch cost: in all, on each core, on each source line and in each vector function."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from kernlint.analyzer import hardware
from kernlint.analyzer.profile.model import ProfiledPipe
from kernlint.simulator.timing.machine import Machine

PIPES = tuple(ProfiledPipe(pipe.profiled_as) for pipe in hardware.PIPES.values())
"""In the runtime's order."""


@dataclass(frozen=True)
class LineCost:
    """A source line's cost, summed over all cores. The lines' cycles on a pipe add up to that pipe's busy time."""

    path: Path
    line: int
    calls: int
    busy: Mapping[ProfiledPipe, float]
    active: tuple[float, float] | None
    """When its first copy or vector call began and its last ended."""

    @property
    def cycles(self) -> float:
        return sum(self.busy.values())

    def within(self, path: Path, first: int, last: int) -> bool:
        return first <= self.line <= last and self.path == path


@dataclass(frozen=True)
class VectorFunction:
    """Every call of one vector function from one line, summed over all cores."""

    call: LineCost
    """The line of the call, or the body's first line if the call went through no API."""
    body: Sequence[LineCost]
    calls: int
    cycles: float
    shortest: float
    longest: float
    floor: float
    """What the busiest unit needs."""
    stall: float
    """Spent waiting for earlier results."""
    issue: float
    """Spent by the scalar unit on making the calls."""
    instructions: Mapping[str, int]


@dataclass(frozen=True)
class PipeUse:
    busy: float
    with_vector: float
    """Cycles in which the vector pipe was busy as well."""
    copies: int
    bytes: int
    copy_floor: float


@dataclass(frozen=True)
class PipeSpan:
    pipe: ProfiledPipe
    line: LineCost
    start: float
    end: float
    bytes: int


@dataclass(frozen=True)
class CoreUse:
    number: int
    """Vector cores come first."""
    is_cube: bool
    start: float
    """Later than 0 when there are more blocks than cores."""
    cycles: float
    synchronising: float
    in_threads: float
    """The part of the vector pipe's time that went to SIMT threads."""
    in_unchecked_threads: float
    """The part of that in calls with math functions or atomics on GM."""
    ub_bytes: int
    scalar_loads: int
    scalar_stores: int
    cache_misses: int
    function_calls: int
    instructions: Mapping[str, int]
    pipes: Mapping[ProfiledPipe, PipeUse]
    spans: Sequence[PipeSpan]
    """Empty unless the run was asked for a timeline."""
    spans_dropped: bool

    @property
    def own_pipes(self) -> Sequence[ProfiledPipe]:
        names = hardware.CORE_KINDS["cube" if self.is_cube else "vector"].pipes
        return [ProfiledPipe(hardware.PIPES[name].profiled_as) for name in names]

    @property
    def worked(self) -> bool:
        """False for a core that left at its guard, having only set up."""
        moved = any(self.pipes[pipe].busy for pipe in PIPES if pipe is not ProfiledPipe.SCALAR)
        return moved or self.scalar_stores > 0


@dataclass(frozen=True)
class Timeline:
    """The slowest core's busy cycles in bins of equal width."""

    core: int
    bin_width: float
    busy: Mapping[ProfiledPipe, Sequence[float]]


@dataclass(frozen=True)
class RegionCost:
    """The cost of a range of lines. A vector function counts whole if its call or any of its body lies inside."""

    calls: int
    """Executions of the line that ran most often, over all cores. 0 if the range never ran."""
    function_calls: int
    busy: Mapping[ProfiledPipe, float]
    """Summed over all cores. The figure for the vector pipe is the measure of a rewrite within a vector function."""
    elapsed: float
    """From the start of its first copy or vector call to the end of its last: the measure of better overlap."""


@dataclass(frozen=True)
class LaunchTiming:
    kernel: str
    machine: Machine
    cycles: int
    cold_start: int
    """The part of `cycles` that a repeat of the launch would not pay. 0 if it is such a repeat."""
    cores: Sequence[CoreUse]
    lines: Sequence[LineCost]
    """Costliest first."""
    vector_functions: Sequence[VectorFunction]
    """Costliest first."""
    timeline: Timeline
    gm_bytes: float
    """What did not come from, or stay in, L2."""
    shared_evenly: bool
    """The record was too long to keep, so each core was given an equal share of the bandwidth."""
    is_coarse: bool = False
    """It uses the Matmul API, whose time is only sketched."""

    @property
    def duration_us(self) -> float:
        return self.cycles / self.machine.frequency_ghz / 1000

    @property
    def kind(self) -> str:
        return "cold" if self.cold_start else "back-to-back"

    @property
    def running_cycles(self) -> int:
        """Without the cold start, in which no pipe works and which no rewrite changes."""
        return self.cycles - self.cold_start

    @cached_property
    def working_cores(self) -> Sequence[CoreUse]:
        return [core for core in self.cores if core.worked] or self.cores

    @cached_property
    def cube_cores(self) -> int:
        return sum(core.is_cube for core in self.cores)

    @cached_property
    def uses_cube_cores(self) -> bool:
        return any(core.is_cube for core in self.working_cores)

    def resident(self, core: CoreUse) -> tuple[int, int]:
        """How many cores of this one's kind the launch has, and how many of them can run at once."""
        cubes = self.cube_cores
        count = cubes if core.is_cube else len(self.cores) - cubes
        return count, (self.machine.cores + 1) // 2 * count // cubes if cubes else self.machine.cores

    def region(self, path: Path, first: int, last: int) -> RegionCost:
        """Lines `first` to `last` of a file, counted from 1."""
        path = _real(str(path))
        inside = {id(line): line for line in self.lines if line.within(path, first, last)}
        functions = [
            function
            for function in self.vector_functions
            if any(id(line) in inside for line in (function.call, *function.body))
        ]
        lines = inside | {id(line): line for function in functions for line in (function.call, *function.body)}
        busy = {pipe: sum(line.busy[pipe] for line in lines.values()) for pipe in PIPES}
        active = [line.active for line in lines.values() if line.active]
        elapsed = max(end for _, end in active) - min(start for start, _ in active) if active else 0.0
        return RegionCost(
            calls=max((line.calls for line in inside.values()), default=0),
            function_calls=sum(function.calls for function in functions),
            busy=busy,
            elapsed=max(elapsed, busy[ProfiledPipe.SCALAR] / len(self.cores)),
        )


def total_instructions(counts: Iterable[Mapping[str, int]]) -> Counter[str]:
    total: Counter[str] = Counter()
    for each in counts:
        total.update(each)
    return total


def read_launch(record: Mapping[str, Any], machine: Machine) -> LaunchTiming:
    """From the JSON that the runtime's `WriteReport` writes."""
    paths = {name: _real(name) for name in {line["file"] for line in record["lines"]}}
    lines = [
        LineCost(
            paths[line["file"]],
            line["line"],
            line["calls"],
            dict(zip(PIPES, line["busy"], strict=True)),
            tuple(line["active"]) if "active" in line else None,
        )
        for line in record["lines"]
    ]
    functions = [_read_function(function, lines, machine) for function in record["functions"]]
    timeline = record["timeline"]
    return LaunchTiming(
        kernel=record["kernel"],
        machine=machine,
        cycles=round(record["cycles"]),
        cold_start=round(record["cold_start"]),
        cores=[_read_core(number, core, lines, machine) for number, core in enumerate(record["cores"])],
        lines=sorted(lines, key=lambda line: -line.cycles),
        vector_functions=sorted(functions, key=lambda function: -function.cycles),
        timeline=Timeline(timeline["core"], timeline["bin_width"], dict(zip(PIPES, timeline["busy"], strict=True))),
        gm_bytes=record["gm_bytes"],
        shared_evenly=bool(record["shared_evenly"]),
        is_coarse=bool(record["coarse"]),
    )


def _real(name: str) -> Path:
    return Path(os.path.realpath(name)) if name else Path()


def _by_name(counts: Sequence[int], machine: Machine) -> dict[str, int]:
    return {name: count for name, count in zip(machine.instructions, counts, strict=True) if count}


def _read_function(record: Mapping[str, Any], lines: Sequence[LineCost], machine: Machine) -> VectorFunction:
    converted = {
        "call": lines[record["call"]],
        "body": [lines[index] for index in record["body"]],
        "instructions": _by_name(record["instructions"], machine),
    }
    return VectorFunction(**{**record, **converted})


def _read_core(number: int, record: Mapping[str, Any], lines: Sequence[LineCost], machine: Machine) -> CoreUse:
    converted = {
        "instructions": _by_name(record["instructions"], machine),
        "pipes": {pipe: PipeUse(**use) for pipe, use in zip(PIPES, record["pipes"], strict=True)},
        "spans": [
            PipeSpan(PIPES[pipe], lines[line], start, end, size) for pipe, line, start, end, size in record["spans"]
        ],
        "is_cube": bool(record["is_cube"]),
        "spans_dropped": bool(record["spans_dropped"]),
    }
    return CoreUse(number, **{**record, **converted})
