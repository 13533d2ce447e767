"""Runs launches, and remembers the latest runs so that alternative rewrites share their baselines."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from threading import Lock

from kernlint.analyzer.options import Options
from kernlint.analyzer.project import Project
from kernlint.analyzer.source import SourceError
from kernlint.launches.model import Launch
from kernlint.simulator.confine import DEFAULT_LIMITS, MIB
from kernlint.simulator.results import Run, Status
from kernlint.simulator.settings import RunSettings

CAPTURE_BYTES = 64 * MIB
"""Larger buffers are compared by digest."""
MACHINE_DEPENDENT = (Status.NO_COMPILER, Status.TIMEOUT, Status.MEMORY, Status.CANCELLED)

_KEPT_BYTES = 256 * MIB
_KEPT_RUNS = 400


@dataclass
class _Entry:
    lock: Lock = field(default_factory=Lock)
    run: Run | None = None
    contents: Mapping[Path, bytes | None] = field(default_factory=dict)
    size: int = 0


_entries: OrderedDict[object, _Entry] = OrderedDict()
_entries_lock = Lock()


def run_once(launch: Launch, project: Project, options: Options, settings: RunSettings) -> Run:
    """`run_launch`, unless the same launch of the same code was run lately. Safe to call from threads."""
    from kernlint.simulator.run import run_launch

    plain = replace(settings, cancel=None, on_progress=None, limits=DEFAULT_LIMITS)
    key = (repr((launch, options, plain)), project.root, hash(frozenset(project.overlay.items())))
    with _entries_lock:
        entry = _entries.setdefault(key, _Entry())
        _entries.move_to_end(key)
    with entry.lock:
        if entry.run is not None and all(_read(project, path) == data for path, data in entry.contents.items()):
            return entry.run
        run = run_launch(launch, project, options, settings)
        if run.status not in MACHINE_DEPENDENT and run.files_read and not _reads_data_files(launch):
            entry.run, entry.contents = run, {path: _read(project, path) for path in run.files_read}
            entry.size = sum(2 * len(buffer.after or b"") for kernel in run.kernels for buffer in kernel.buffers)
    with _entries_lock:
        while len(_entries) > _KEPT_RUNS or sum(each.size for each in _entries.values()) > _KEPT_BYTES:
            _entries.popitem(last=False)
    return run


def _reads_data_files(launch: Launch) -> bool:
    return bool(launch.data_files) or any(buffer.file for buffer in (launch.call.buffers if launch.call else ()))


def _read(project: Project, path: Path) -> bytes | None:
    try:
        return project.source(path).data
    except SourceError:
        return None
