"""Modelled time: hands a machine description to the runtime, and reads back what each launch cost."""

import json
import os
from collections.abc import Iterable
from pathlib import Path

from kernlint.analyzer.source import Source
from kernlint.simulator.timing.launch import LaunchTiming, RegionCost, read_launch
from kernlint.simulator.timing.loops import vector_loops
from kernlint.simulator.timing.machine import Machine

__all__ = ["LaunchTiming", "RegionCost", "collect", "prepare", "progress"]

SPAN_LIMIT = 200_000
"""Spans kept for a launch's trace, over all its cores."""
EVENT_LIMIT = 4_000_000
"""Events that the runtime records before it plays them: about 250 MB."""


def prepare(
    scratch: Path,
    machine: Machine,
    *,
    sources: Iterable[Source] = (),
    timeline: bool = False,
    fuses_calls: bool = True,
    auto_sync: bool = True,
) -> dict[str, str]:
    """Write the machine description into `scratch`, and return the environment that points the program at it."""
    folder = scratch / "timing"
    folder.mkdir(exist_ok=True)
    limits = {"span_limit": SPAN_LIMIT if timeline else 0, "event_limit": EVENT_LIMIT}
    run = limits | {"fuses_calls": int(fuses_calls), "auto_sync": int(auto_sync)}
    loops = [
        f"{loop.first} {loop.last} {loop.software:d} {source.path}\n"
        for source in sources
        for loop in vector_loops(source)
    ]
    (folder / "machine").write_bytes(os.fsencode(machine.describe(run) + "".join(loops)))
    (folder / "launches").unlink(missing_ok=True)
    return {"KERNLINT_TIMING": str(folder)}


def collect(scratch: Path, machine: Machine) -> list[LaunchTiming]:
    """The launches that the program finished, in order."""
    folder = scratch / "timing"
    launches: list[LaunchTiming] = []
    try:
        with (folder / "launches").open(encoding="utf-8", errors="surrogateescape") as records:
            for record in records:
                launches.append(read_launch(json.loads(record), machine))
    except (OSError, ValueError, LookupError, TypeError):
        pass  # The program launched nothing, or was stopped in the middle of a record.
    return launches


def progress(scratch: Path) -> str:
    """A few words on how far the running program has got."""
    try:
        launch, core, cores, operations = map(int, (scratch / "timing" / "progress").read_text().split())
    except (OSError, ValueError):
        return "running"
    return f"launch {launch}, core {core + 1} of {cores}, {operations:,} operations"
