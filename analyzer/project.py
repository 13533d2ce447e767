"""The files around the one being linted."""

from __future__ import annotations

import os
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

from kernlint.analyzer.dependencies import Recorded, Search, depend_on, depend_on_search
from kernlint.analyzer.source import Source, SourceError

MAX_FILE_BYTES = 4 * 1024 * 1024

Listing = tuple[list[str], list[str]]

_T = TypeVar("_T")
ROOT_MARKERS = (".git", "kernlint.toml", ".kernlint.toml")
_LIBRARY_PARTS = ("CMakeLists.txt", "common/inc")
_SKIPPED_FOLDERS = frozenset({"node_modules", "__pycache__", "site-packages", "build_out"})


def find_root(path: Path) -> Path | None:
    """The nearest folder above `path` that is a repository or holds a kernlint configuration.

    Failing that, the top of an operator library that was unpacked from an archive.
    """
    folders = (path, *path.parents)
    marked = (folder for folder in folders if any((folder / marker).exists() for marker in ROOT_MARKERS))
    libraries = (folder for folder in folders if all((folder / part).exists() for part in _LIBRARY_PARTS))
    return next(marked, None) or next(libraries, None)


def list_folder(folder: str) -> Listing:
    """The subfolders that may hold sources, and the files."""
    folders, names = [], []
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                folders.append(entry.name)
            elif not (entry.is_symlink() and os.path.isdir(entry.path)):  # noqa: PTH112 - never raises
                names.append(entry.name)
    return sorted(name for name in folders if name[0] != "." and name not in _SKIPPED_FOLDERS), names


def walk_tree(root: Path, listing: Callable[[str], Listing] = list_folder) -> Iterator[tuple[str, list[str]]]:
    """Each folder with its files, in order of path."""
    pending = [str(root)]
    while pending:
        folder = pending.pop()
        folders, names = listing(folder)
        yield folder, names
        for name in reversed(folders):
            pending.append(f"{folder.rstrip('/')}/{name}")


class Project:
    """A view of a source tree, in which `overlay` (unsaved buffers, candidate rewrites) hides the disk.

    Paths are absolute. A file is read once, so make a new project when files change.
    """

    def __init__(
        self,
        root: Path,
        overlay: Mapping[Path, bytes] | None = None,
        cache_dir: Path | None = None,
        walk: Callable[[Path], Iterable[tuple[str, list[str]]]] = walk_tree,
    ) -> None:
        self.root = root
        self._walk = walk
        self.overlay = dict(overlay or {})
        self.cache_dir = cache_dir
        self._sources: dict[Path, Source] = {}
        self._derived: dict[Path, dict[Hashable, Any]] = {}
        self._names: dict[str, list[str]] = {}
        self._shared: dict[Hashable, Any] = {}
        self._remembered: dict[Hashable, Recorded[Any]] = {}

    def with_changes(self, changes: Mapping[Path, bytes]) -> Project:
        """The same tree with some files replaced. What was derived from the other files is shared."""
        changed = Project(self.root, {**self.overlay, **changes}, self.cache_dir, self._walk)
        changed._sources = {path: source for path, source in self._sources.copy().items() if path not in changes}
        changed._derived = {path: values for path, values in self._derived.copy().items() if path not in changes}
        changed._names, changed._shared = self._names, self._shared
        return changed

    def source(self, path: Path) -> Source:
        """Raises `SourceError` for a file that is unreadable, binary or too large."""
        depend_on(path)
        if (source := self._sources.get(path)) is None:
            source = self._sources[path] = Source(path, self.overlay[path] if path in self.overlay else _read(path))
        return source

    def loaded(self, path: Path) -> Source | None:
        """The file, if it has been read already."""
        return self._sources.get(path)

    def derived(self, path: Path, key: Hashable, build: Callable[[Source], _T]) -> _T:
        """`build(source)`, computed once. It must depend on that one file only."""
        source = self.source(path)
        values = self._derived.setdefault(path, {})
        if key not in values:
            values[key] = build(source)
        return cast(_T, values[key])

    def derived_already(self, path: Path, key: Hashable) -> Any:
        """What `derived` has built, or None."""
        return self._derived.get(path, {}).get(key)

    def shared(self, key: Hashable, build: Callable[[], _T]) -> _T:
        """`build()`, computed once for all views of the tree. No overlay may change it, and callers record it."""
        if key not in self._shared:
            self._shared[key] = build()
        return cast(_T, self._shared[key])

    def remembered(self, key: Hashable, build: Callable[[], _T]) -> _T:
        """`build()`, computed once for this view of the tree."""
        if key not in self._remembered:
            self._remembered[key] = Recorded(build)
        return cast(_T, self._remembered[key].get())

    def forget(self, path: Path) -> list[object]:
        """Free what is held for a file. Returns what was remembered from it, and is no longer."""
        self._derived.pop(path, None)
        if self._sources.pop(path, None) is None:
            return []
        stale = [key for key, each in self._remembered.items() if each.has_read(path)]
        return [self._remembered.pop(key).value for key in stale]

    def exists(self, path: Path) -> bool:
        depend_on(path)
        return path in self._sources or path in self.overlay or os.path.isfile(path)  # noqa: PTH113 - never raises

    def files_named(self, name: str) -> list[Path]:
        depend_on_search(self.root, Search.NAMED, name)
        return [Path(folder, name) for folder in self._index().get(name, ())]

    def files(self, suffixes: tuple[str, ...]) -> list[Path]:
        for suffix in suffixes:
            depend_on_search(self.root, Search.ENDING, suffix)
        index = self._index()
        found = (Path(folder, name) for name in index if name.endswith(suffixes) for folder in index[name])
        return sorted(found, key=lambda path: path.parts)  # The same order as without, in a fraction of the time.

    def listing(self, folder: Path) -> Listing:
        depend_on(folder)
        return list_folder(str(folder))

    def files_under(self, folder: Path) -> Iterator[Path]:
        tree = walk_tree(folder, lambda place: self.listing(Path(place)))
        return (Path(place, name) for place, names in tree for name in sorted(names))

    def _index(self) -> dict[str, list[str]]:
        if not self._names:
            found: dict[str, list[str]] = {}
            for folder, names in self._walk(self.root):
                for name in names:
                    found.setdefault(name, []).append(folder)
            self._names.update(found)
        return self._names


def read_start(path: Path, count: int) -> bytes:
    """At most so many bytes of a regular file. Raises `SourceError`."""
    try:
        if path.exists() and not path.is_file():
            raise SourceError("not a regular file")
        with path.open("rb") as file:
            return file.read(count)
    except OSError as error:
        raise SourceError(f"cannot read the file: {error.strerror}") from error


def read_whole(path: Path, limit: int = MAX_FILE_BYTES) -> bytes:
    """Raises `SourceError`."""
    data = read_start(path, limit + 1)
    if len(data) > limit:
        raise SourceError(f"the file is larger than the limit of {limit >> 20} MiB")
    return data


def _read(path: Path) -> bytes:
    data = read_whole(path)
    if data.startswith((b"\xff\xfe", b"\xfe\xff")):
        raise SourceError("the file is UTF-16; save it as UTF-8")
    if b"\0" in data:
        raise SourceError("the file is binary")
    return data
