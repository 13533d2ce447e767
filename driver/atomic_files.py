"""Replaces a file in one step, so that a reader or a crash never meets half of it."""

import errno
import os
import stat
import tempfile
from contextlib import suppress
from pathlib import Path

from kernlint.terminal import relative


def write_file(path: Path, data: bytes) -> None:
    """Create or replace one file in a single step."""
    if path.exists() and not path.is_file():  # Such as /dev/stdout.
        path.write_bytes(data)
        return
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        stage(path, data).replace(os.path.realpath(path))
    except OSError as error:
        raise OSError(error.errno, error.strerror, relative(path)) from error


def stage(path: Path, data: bytes) -> Path:
    """A complete copy of `data` beside the file that `path` leads to, with that file's mode and owner."""
    real = Path(os.path.realpath(path))
    status = real.stat() if real.exists() else None
    if status and not (os.access(real, os.W_OK) and status.st_mode & 0o222):
        raise PermissionError(errno.EACCES, "the file is read-only")
    descriptor, name = tempfile.mkstemp(".tmp", ".kernlint-", real.parent)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            if status:
                with suppress(OSError):
                    os.fchown(descriptor, status.st_uid, status.st_gid)
            os.fchmod(descriptor, stat.S_IMODE(status.st_mode) if status else 0o666 & ~_umask())
            os.fsync(descriptor)
    except BaseException:
        Path(name).unlink()
        raise
    return Path(name)


def _umask() -> int:
    mask = os.umask(0o022)
    os.umask(mask)
    return mask
