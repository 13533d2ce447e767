"""A run as a Chrome trace, which Perfetto opens: a process for each core, and tracks for its pipes."""

from collections.abc import Iterator, Sequence
from typing import Any

from kernlint.analyzer.profile.model import ProfiledPipe
from kernlint.reports.sim.excerpts import Excerpts
from kernlint.simulator.timing.launch import PIPES, CoreUse, LaunchTiming
from kernlint.terminal import relative

Event = dict[str, Any]

_TRACKS_PER_PIPE = 1000


def chrome_trace(launches: Sequence[LaunchTiming], excerpts: Excerpts) -> dict[str, Any]:
    """Launches follow one another. Times are microseconds, as the format requires; `args` has the cycles."""
    events: list[Event] = []
    offset = 0.0
    for launch in launches:
        for core in launch.cores:
            events += _core_events(launch, core, offset + core.start, excerpts)
        offset += launch.cycles
    tracks = sorted({(event["pid"], event["tid"]) for event in events})
    return {
        "traceEvents": [*_names(tracks), *events],
        "displayTimeUnit": "ns",
        "otherData": {"note": "all times are modelled"},
    }


def _core_events(launch: LaunchTiming, core: CoreUse, offset: float, excerpts: Excerpts) -> Iterator[Event]:
    cycles_per_us = launch.machine.frequency_ghz * 1000
    # Slices on one track may not overlap, but copies on one pipe do.
    track_ends: dict[ProfiledPipe, list[float]] = {pipe: [] for pipe in PIPES}
    for span in core.spans:
        ends = track_ends[span.pipe]
        track = next((number for number, end in enumerate(ends) if end <= span.start), len(ends))
        ends[track : track + 1] = [span.end]
        start_ns, end_ns = (round((offset + cycle) / cycles_per_us * 1000) for cycle in (span.start, span.end))
        source = f"{relative(span.line.path)}:{span.line.line}"
        details = {"kernel": launch.kernel, "source": source, "cycles": round(span.end - span.start)}
        yield {
            "name": excerpts.line(span.line.path, span.line.line) or source,
            "cat": span.pipe.value,
            "ph": "X",
            "pid": core.number,
            "tid": (PIPES.index(span.pipe) + 1) * _TRACKS_PER_PIPE + track,
            "ts": start_ns / 1000,
            "dur": (end_ns - start_ns) / 1000,
            "args": details | ({"bytes": span.bytes} if span.bytes else {}),
        }


def _names(tracks: Sequence[tuple[int, int]]) -> Iterator[Event]:
    for core in dict.fromkeys(core for core, _ in tracks):
        yield {"name": "process_name", "ph": "M", "pid": core, "args": {"name": f"core {core}"}}
    for core, track in tracks:
        pipe = PIPES[track // _TRACKS_PER_PIPE - 1]
        yield {"name": "thread_name", "ph": "M", "pid": core, "tid": track, "args": {"name": pipe.value}}
