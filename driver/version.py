"""What identifies this copy of kernlint."""

import hashlib
import os
from collections.abc import Iterator
from functools import cache
from importlib import import_module

_LAYERS = ("analyzer", "checks", "launches", "simulator", "verifier", "fixers")
_PACKAGES = ("kernlint", *(f"kernlint.{layer}" for layer in _LAYERS))


def version() -> str:
    from importlib.metadata import version as installed_version

    return installed_version("kernlint")


@cache
def build_id() -> str:
    """Changes with any of kernlint's own files, so that caches also notice an edit to a development install."""
    folders = (folder for name in _PACKAGES for folder in import_module(name).__path__)
    stamps = sorted({stamp for folder in folders for stamp in _stamps(folder)})
    return hashlib.sha256(repr(stamps).encode()).hexdigest()


def _stamps(folder: str) -> Iterator[tuple[str, int, int]]:
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_file():
                yield entry.path, entry.stat().st_mtime_ns, entry.stat().st_size
            elif entry.is_dir() and entry.name != "__pycache__":
                yield from _stamps(entry.path)
