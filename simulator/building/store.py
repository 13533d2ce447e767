"""The cache of build products, shared by every project, thread and process of one user."""

from __future__ import annotations

import hashlib
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event

from kernlint.simulator.confine import MIB, scratch_folder
from kernlint.simulator.results import SimulationError, Status

MAX_BYTES = 1024 * MIB

_IN_USE_SECONDS = 900
_PRUNE_EVERY_SECONDS = 300


def digest(*parts: str | bytes) -> str:
    hashed = hashlib.sha256()
    for part in parts:
        data = part if isinstance(part, bytes) else os.fsencode(part)
        hashed.update(b"%d:%b" % (len(data), data))
    return hashed.hexdigest()[:24]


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
    if _mark_used(path):
        return path
    path.parent.mkdir(parents=True, exist_ok=True)
    with _locked(path.with_name(f"{path.name}.lock"), cancel):
        if not _mark_used(path):
            partial = path.with_name(f"{path.name}.partial")
            if partial.exists():
                _remove(partial)
            with scratch_folder() as scratch:
                shutil.move(make(scratch), partial)
            partial.replace(path)
    _prune(path.parent)
    return path


def _mark_used(path: Path) -> bool:
    try:
        os.utime(path)
    except FileNotFoundError:
        return False
    return True


@contextmanager
def _locked(path: Path, cancel: Event | None) -> Iterator[None]:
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


def _prune(folder: Path) -> None:
    """Removes what was used longest ago, until the rest fits."""
    marker, now = folder / "pruned", time.time()
    with suppress(OSError):
        if marker.exists() and now - marker.stat().st_mtime < _PRUNE_EVERY_SECONDS:
            return
        marker.touch()
        kept = 0
        files = ((path.stat(), path) for path in folder.iterdir())
        for status, path in sorted(files, key=lambda file: -file[0].st_mtime):
            kept += status.st_size
            if (kept > MAX_BYTES or path.suffix == ".lock") and now - status.st_mtime > _IN_USE_SECONDS:
                _remove(path)


def _remove(path: Path) -> None:
    """Renames it first, so that nobody finds half a folder."""
    with tempfile.TemporaryDirectory(dir=path.parent) as doomed:
        path.rename(Path(doomed, path.name))
