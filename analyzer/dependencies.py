"""Records what a result was worked out from, for the caches and the editor. Every look at a user's files comes here.

A dependency is the path of a file or folder, present or not, or else a search, spelled `FOLDER/**/KIND/ARGUMENT`.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from enum import StrEnum
from pathlib import Path
from typing import Generic, TypeVar

SEARCH = "**"

_T = TypeVar("_T")
_recordings: ContextVar[tuple[set[Path], ...]] = ContextVar("recordings", default=())


class Search(StrEnum):
    NAMED = "named"
    ENDING = "ending"
    INCLUDING = "including"
    MATCHING = "matching"


@contextmanager
def recording_reads() -> Iterator[set[Path]]:
    """Collects the dependencies of what this thread does meanwhile, in any view of any project."""
    reads: set[Path] = set()
    with _recording_to((*_recordings.get(), reads)):
        yield reads


def unrecorded() -> AbstractContextManager[None]:
    """For reads that a narrower dependency stands for."""
    return _recording_to(())


@contextmanager
def _recording_to(recordings: tuple[set[Path], ...]) -> Iterator[None]:
    token = _recordings.set(recordings)
    try:
        yield
    finally:
        _recordings.reset(token)


def depend_on(path: Path) -> None:
    for reads in _recordings.get():
        reads.add(path)


def depend_on_search(folder: Path, kind: Search, argument: str) -> None:
    depend_on(Path(folder, SEARCH, kind, argument))


def search_named(dependency: str) -> tuple[Path, Search, str] | None:
    """None if it is a file or folder."""
    folder, _, rest = dependency.partition(f"/{SEARCH}/")
    kind, _, argument = rest.partition("/")
    return (Path(folder or "/"), Search(kind), argument) if kind in tuple(Search) else None


def matching(folder: Path, pattern: str) -> list[Path]:
    """A glob, in order of path."""
    depend_on_search(folder, Search.MATCHING, pattern)
    return sorted(folder.glob(pattern))


def is_folder(path: Path) -> bool:
    depend_on(path)
    return os.path.isdir(path)  # noqa: PTH112 - never raises


class Recorded(Generic[_T]):
    """A result that is kept for reuse. Whoever gets it depends on what it was worked out from."""

    def __init__(self, build: Callable[[], _T]) -> None:
        with recording_reads() as self._reads:
            self.value = build()
            """Only for disposing of it: unlike `get`, reading this records nothing."""

    def get(self) -> _T:
        for reads in _recordings.get():
            reads |= self._reads
        return self.value

    def has_read(self, path: Path) -> bool:
        return path in self._reads
