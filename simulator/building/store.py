"""The cache of build products, shared by every project, thread and process of one user."""

from __future__ import annotations

import hashlib
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event

from kernlint.simulator.confine import MIB, scratch_folder
from kernlint.simulator.results import SimulationError, Status

MAX_BYTES = 1024 * MIB

_BLOCK_BYTES = 4096
_IN_USE_SECONDS = 900
_PRUNE_EVERY_SECONDS = 300


def digest(*parts: str | bytes) -> str:
    hashed = hashlib.sha256()
    for part in parts:
        data = part if isinstance(part, bytes) else os.fsencode(part)
        hashed.update(b"%d:" % len(data))
        hashed.update(data)
    return hashed.hexdigest()[:24]


def folder_stamps(folders: Iterable[str]) -> list[tuple[str, int]]:
    """Modification times, which change when a package is installed into one of the folders or removed from it."""
    return [(folder, Path(folder).stat().st_mtime_ns) for folder in folders if Path(folder).is_dir()]


def cache_folder() -> Path:
    """The first usable one of KERNLINT_BUILD_CACHE, the user's cache folder and a private temporary folder."""
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111 - never raises
    chosen = os.environ.get("KERNLINT_BUILD_CACHE") or Path(home, "kernlint")
    for folder in (Path(chosen).absolute(), Path(tempfile.gettempdir(), f"kernlint-cache-{os.getuid()}")):
        with suppress(OSError):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            # What is in it gets executed, so nobody else may have put it there.
            if folder.stat().st_uid == os.getuid() and os.access(folder, os.W_OK):
                return folder / "builds"
    raise SimulationError(Status.BUILD_ERROR, f"cannot write to {chosen}; set KERNLINT_BUILD_CACHE to another folder")


def cached(name: str, make: Callable[[Path], Path], cancel: Event | None) -> Path:
    """The cached file or folder `name`. If there is none, `make(scratch)` builds it while other callers wait."""
    path = cache_folder() / name
    if mark_used(path):
        return path
    path.parent.mkdir(parents=True, exist_ok=True)
    with locked(path.with_name(f"{path.name}.lock"), cancel):
        if not mark_used(path):
            partial = path.with_name(f"{path.name}.partial")
            if partial.exists():
                _remove(partial)
            with scratch_folder() as scratch:
                shutil.move(make(scratch), partial)
            partial.replace(path)
    prune(path.parent, MAX_BYTES)
    return path


def mark_used(path: Path) -> bool:
    """Protects it from the next pruning. False if it does not exist."""
    try:
        os.utime(path)
    except FileNotFoundError:
        return False
    return True


@contextmanager
def locked(path: Path, cancel: Event | None) -> Iterator[None]:
    import fcntl

    cancel = cancel or Event()
    with path.open("wb") as lock:
        while True:
            with suppress(BlockingIOError):
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            if cancel.wait(0.05):
                raise SimulationError(Status.CANCELLED, "the build was cancelled")
        yield


def prune(folder: Path, max_bytes: int, *, spares_recent: bool = True, at_once: bool = False) -> None:
    """Removes what was used longest ago, until the rest fits. Unless `at_once`, it looks only every few minutes.

    `spares_recent` is for files that a running process may still need.
    """
    marker, now = folder / "pruned", time.time()
    with suppress(OSError):
        if not at_once and marker.exists() and now - marker.stat().st_mtime < _PRUNE_EVERY_SECONDS:
            return
        marker.touch()
        kept = 0
        for status, path in sorted(_entries(folder), key=lambda entry: -entry[0].st_mtime):
            kept += max(status.st_size, _BLOCK_BYTES)
            is_old = now - status.st_mtime > _IN_USE_SECONDS
            is_lock = path.suffix == ".lock"
            if (is_lock and is_old) or (not is_lock and kept > max_bytes and (is_old or not spares_recent)):
                _remove(path)


def _entries(folder: Path) -> Iterator[tuple[os.stat_result, Path]]:
    for path in folder.iterdir():
        with suppress(FileNotFoundError):  # Another process has just renamed or removed it.
            yield path.stat(), path


def _remove(path: Path) -> None:
    """Renames it first, so that nobody finds half a folder."""
    with tempfile.TemporaryDirectory(dir=path.parent) as doomed:
        path.rename(Path(doomed, path.name))
