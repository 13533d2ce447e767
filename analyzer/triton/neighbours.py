"""Finds the modules that launch a kernel, nearest first, without reading a whole tree."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from weakref import WeakKeyDictionary

from kernlint.analyzer.dependencies import depend_on
from kernlint.analyzer.project import Project
from kernlint.analyzer.source import SourceError
from kernlint.analyzer.triton.api import LAUNCH

MAX_FILES = 600
_MAX_FOLDERS = 400
_SKIPPED = frozenset({"node_modules", "__pycache__", "site-packages", "build"})


class _ModuleIndex:
    def __init__(self) -> None:
        self.listings: dict[Path, tuple[list[Path], list[Path]]] = {}
        self.launchers: dict[Path, bytes] = {}


_indexes: WeakKeyDictionary[Project, _ModuleIndex] = WeakKeyDictionary()


def possible_launchers(project: Project, path: Path, name: str) -> Iterator[Path]:
    """Files near `path` that launch something and mention `name`."""
    index, word = _indexes.setdefault(project, _ModuleIndex()), name.encode()
    for neighbour in _neighbours(project, path):
        if neighbour not in index.launchers:
            data = _text(project, neighbour)
            index.launchers[neighbour] = data if LAUNCH.search(data) else b""
        if word in index.launchers[neighbour]:
            yield neighbour


def files_that_mention(project: Project, path: Path, name: str) -> Iterator[Path]:
    """Files near `path` with that word, less those that have a function of their own by it and do not name `path`."""
    word, stem = (re.compile(rb"\b%b\b" % re.escape(each.encode())) for each in (name, path.stem))
    for neighbour in _neighbours(project, path):
        data = _text(project, neighbour)
        if name.encode() in data and word.search(data) and (f"def {name}(".encode() not in data or stem.search(data)):
            yield neighbour


def _neighbours(project: Project, path: Path) -> Iterator[Path]:
    nearest = _nearest_files(project, _indexes.setdefault(project, _ModuleIndex()), path.parent)
    for neighbour in islice(nearest, MAX_FILES):
        depend_on(neighbour)
        if neighbour != path:
            yield neighbour


def _text(project: Project, path: Path) -> bytes:
    try:
        return project.source(path).data
    except SourceError:
        return b""


def _nearest_files(project: Project, index: _ModuleIndex, start: Path) -> Iterator[Path]:
    """Breadth first through the folder tree, up as well as down, within the project or the package."""
    queue, seen = [start], {start}
    for folder in queue:
        if folder not in index.listings:
            index.listings[folder] = _list(folder)
        depend_on(folder)
        files, folders = index.listings[folder]
        yield from files
        if project.root in folder.parents or project.exists(folder.parent / "__init__.py"):
            folders = [folder.parent, *folders]
        for following in folders:
            if following not in seen and len(queue) < _MAX_FOLDERS:
                seen.add(following)
                queue.append(following)


def _list(folder: Path) -> tuple[list[Path], list[Path]]:
    try:
        with os.scandir(folder) as scan:
            entries = sorted((entry.name, entry.is_dir(follow_symlinks=False)) for entry in scan)
    except OSError:
        return [], []
    files = [folder / name for name, is_folder in entries if name.endswith(".py") and not is_folder]
    return files, [
        folder / name for name, is_folder in entries if is_folder and name[0] != "." and name not in _SKIPPED
    ]
