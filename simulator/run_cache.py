"""Results of runs, kept on disk under a digest of everything that went into them.

Entries are pickles, so they lie in the user's private cache folder and never in a project's. A missing or damaged
entry is computed again, and a failure to write one is ignored.
"""

from __future__ import annotations

import io
import pickle
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from threading import Event
from typing import Any, TypeVar

from kernlint.analyzer.installation import code_stamp
from kernlint.simulator.building.store import cache_folder, digest, locked, mark_used, prune
from kernlint.simulator.confine import MIB, scratch_folder
from kernlint.simulator.results import Run

MAX_BYTES = 1024 * MIB

_T = TypeVar("_T")
_PACKAGES = ("kernlint.analyzer", "kernlint.launches", "kernlint.simulator")
_SHARED_FROM_BYTES = 16 * 1024
"""Larger byte strings get a file each. Two versions of a kernel mostly have equal buffers, and then share it."""


class RunCache:
    """Safe to share between threads and processes. Without `folder`, it lies beside the user's build cache."""

    def __init__(self, folder: Path | None = None) -> None:
        self._chosen_folder = folder
        self._unpruned_bytes = 0

    def fetch(self, name: str, compute: Callable[[], _T], keep: Callable[[_T], bool], cancel: Event | None) -> _T:
        """The value stored under `name`, or else `compute()`, which is stored if `keep` accepts it.

        Other callers wait while it is computed. Raises `SimulationError` if that wait is cancelled.
        """
        path = self._path(name)
        with _locked_if_possible(path, cancel):
            value: _T | None = _load(path)
            if value is None:
                value = compute()
                if keep(value):
                    self._save(path, value)
        return value

    def fetch_run(
        self, key: str, execute: Callable[[], Run], needs_details: Callable[[Run], bool] | None, cancel: Event | None
    ) -> Run:
        """Beside each run lies its coverage record, which is small enough to keep even when the run is not."""
        record_path = self._path(f"coverage-{key}")
        record: Run | None = _load(record_path) if needs_details else None
        if record and needs_details and not needs_details(record):
            return record

        def execute_and_record() -> Run:
            run = execute()
            if not run.depends_on_machine:
                self._save(record_path, _coverage_record(run))
            return run

        return self.fetch(f"run-{key}", execute_and_record, _is_worth_keeping, cancel)

    def _path(self, name: str) -> Path:
        folder = self._chosen_folder or cache_folder().with_name("runs")
        return folder / f"{name}-{code_stamp(_PACKAGES)[:12]}"

    def _save(self, path: Path, value: object) -> None:
        with suppress(OSError):
            stream = io.BytesIO()
            pickler = _Pickler(stream, path.parent)
            pickler.dump(value)
            data = stream.getvalue()
            _write(path, b"%b\n%b" % (digest(data).encode(), data))
            self._unpruned_bytes += len(data) + pickler.bytes_written
            is_due = self._unpruned_bytes > MAX_BYTES // 8
            prune(path.parent, MAX_BYTES, spares_recent=False, at_once=is_due)
            if is_due:
                self._unpruned_bytes = 0


@contextmanager
def run_cache(*, persistent: bool) -> Iterator[RunCache]:
    """The user's cache, or an empty one that is removed afterwards, so that one command still repeats no run."""
    with ExitStack() as stack:
        yield RunCache(None if persistent else stack.enter_context(scratch_folder()))


def _coverage_record(run: Run) -> Run:
    """How the run ended, its faults, and the lines that it reached."""
    return replace(run, kernels=tuple(replace(kernel, buffers=(), timing=None) for kernel in run.kernels))


def _is_worth_keeping(run: Run) -> bool:
    captured = sum(2 * len(buffer.after or b"") for kernel in run.kernels for buffer in kernel.buffers)
    return not run.depends_on_machine and captured <= MAX_BYTES // 2


@contextmanager
def _locked_if_possible(path: Path, cancel: Event | None) -> Iterator[None]:
    lock = path.with_name(f"{path.name}.lock")
    with ExitStack() as stack:
        with suppress(OSError):
            path.parent.mkdir(mode=0o700, exist_ok=True)
            stack.enter_context(locked(lock, cancel))
            stack.callback(lock.unlink, missing_ok=True)
        yield


def _load(path: Path) -> Any:
    with suppress(OSError, pickle.UnpicklingError):
        checksum, _, data = path.read_bytes().partition(b"\n")
        if checksum == digest(data).encode():
            mark_used(path)
            return _Unpickler(io.BytesIO(data), path.parent).load()
    return None


def _write(path: Path, data: bytes) -> None:
    draft = path.with_name(f"{uuid.uuid4().hex}.partial")
    try:
        draft.write_bytes(data)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


class _Pickler(pickle.Pickler):
    def __init__(self, stream: io.BytesIO, folder: Path) -> None:
        super().__init__(stream, pickle.HIGHEST_PROTOCOL)
        self._folder = folder
        self.bytes_written = 0

    def persistent_id(self, value: object) -> str | None:
        if type(value) is not bytes or len(value) < _SHARED_FROM_BYTES:
            return None
        name = f"bytes-{digest(value)}"
        if not mark_used(self._folder / name):
            _write(self._folder / name, value)
            self.bytes_written += len(value)
        return name


class _Unpickler(pickle.Unpickler):
    def __init__(self, stream: io.BytesIO, folder: Path) -> None:
        super().__init__(stream)
        self._folder = folder
        self._loaded: dict[str, bytes] = {}

    def persistent_load(self, name: str) -> bytes:
        if name not in self._loaded:
            path = self._folder / name
            data = path.read_bytes()
            if name != f"bytes-{digest(data)}":
                path.unlink()
                raise pickle.UnpicklingError(f"{path} is damaged")
            mark_used(path)
            self._loaded[name] = data
        return self._loaded[name]
