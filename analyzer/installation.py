"""Tells one copy of kernlint's code from another, for the keys of caches."""

import hashlib
import os
from collections.abc import Iterator
from functools import cache
from importlib import import_module


@cache
def code_stamp(packages: tuple[str, ...]) -> str:
    """Changes with any file of the packages, so that a cache also notices an edit to a development install."""
    folders = (folder for name in packages for folder in import_module(name).__path__)
    stamps = sorted({stamp for folder in folders for stamp in _stamps(folder)})
    return hashlib.sha256(repr(stamps).encode()).hexdigest()


def _stamps(folder: str) -> Iterator[tuple[str, int, int]]:
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_file():
                yield entry.path, entry.stat().st_mtime_ns, entry.stat().st_size
            elif entry.is_dir() and entry.name != "__pycache__":
                yield from _stamps(entry.path)
