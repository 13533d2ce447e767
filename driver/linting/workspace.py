"""The files of one run: a project for each root, what has been changed in them, and their fingerprints."""

from __future__ import annotations

import gc
import hashlib
import os
import stat
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path

from kernlint.analyzer.dependencies import Search, matching, recording_reads, search_named, unrecorded
from kernlint.analyzer.project import Project, list_folder
from kernlint.linting.discovery import Job
from kernlint.linting.file import Linted, lint_file
from kernlint.linting.listings import cached_walk
from kernlint.storage import digest

# Syntax trees and models take some 50 times the size of their source.
_SOURCE_BYTES_HELD = 2 << 20
_YOUNG_OBJECTS, _MOST_YOUNG_OBJECTS = 300_000, 900_000
_YOUNG_COLLECTIONS = 3
_READ_AT_ONCE = 1 << 20


class Workspace:
    """`overlay` hides the disk. Headers stay parsed for as long as the files being linted keep using them."""

    def __init__(self, cache_dir: Path | None = None, overlay: Mapping[Path, bytes] | None = None) -> None:
        self.cache_dir = cache_dir
        self.overlay = dict(overlay or {})
        self._projects: dict[Path, Project] = {}
        self._states = {str(path): _hash(data) for path, data in self.overlay.items()}
        self._held: dict[Path, int] = {}
        self._held_bytes = 0
        self._forgotten: list[object] = []
        self._young_objects = _YOUNG_OBJECTS

    @staticmethod
    def around(project: Project) -> Workspace:
        """One that searches the tree as this view of it does."""
        workspace = Workspace(overlay=project.overlay)
        workspace._projects[project.root] = project
        return workspace

    def project(self, root: Path) -> Project:
        if root not in self._projects:
            self._projects[root] = Project(root, self.overlay, self.cache_dir, partial(cached_walk, self.cache_dir))
        return self._projects[root]

    def lint(self, job: Job, *, summarise: bool = False) -> tuple[Linted, set[Path]]:
        """The file's diagnostics, and what they depend on."""
        project = self.project(job.root)
        with recording_reads() as reads:
            linted = lint_file(job, project, summarise=summarise)
        self.hold(project, reads)
        return linted, reads

    def change(self, contents: Mapping[Path, bytes]) -> None:
        self.overlay.update(contents)
        self._states.update((str(path), _hash(data)) for path, data in contents.items())
        self._projects = {root: project.with_changes(contents) for root, project in self._projects.items()}

    def reload(self, path: Path) -> None:
        """Read a file from the disk again."""
        self.change({path: b""})
        for overlay in (self.overlay, *(project.overlay for project in self._projects.values())):
            del overlay[path]
        del self._states[str(path)]

    def hold(self, project: Project, reads: Iterable[Path]) -> None:
        """Note the bytes that were really read, and free the files that were used longest ago."""
        fresh, self._forgotten = 0, []
        for path in reads:
            if source := project.loaded(path):
                self._held_bytes += len(source.data) - self._held.pop(path, 0)
                self._held[path] = len(source.data)
                fresh += 1
                if str(path) not in self._states:
                    self._states[str(path)] = _hash(source.data)
        while self._held_bytes > _SOURCE_BYTES_HELD and len(self._held) > fresh:
            oldest = next(iter(self._held))
            self._held_bytes -= self._held.pop(oldest)
            for other in self._projects.values():
                self._forgotten += other.forget(oldest)

    def release_forgotten(self) -> None:
        """Takes apart the traces that the last file displaced. Only for a caller that keeps no model or finding."""
        while self._forgotten:
            if release := getattr(self._forgotten.pop(), "release", None):
                release()

    def collect_garbage(self) -> None:
        """Call it between files. Released models leave no garbage, so it acts only once objects have piled up."""
        young, collections, _ = gc.get_count()
        if young > self._young_objects:
            freed = gc.collect(0 if collections < _YOUNG_COLLECTIONS else 2)
            was_in_vain = freed < young // 10
            self._young_objects = _MOST_YOUNG_OBJECTS if was_in_vain else _YOUNG_OBJECTS

    def state(self, name: str) -> str:
        """A digest of a file's contents or of a search's result, as this run first saw it."""
        if name not in self._states:
            search = search_named(name)
            with unrecorded():
                self._states[name] = digest(*map(str, self._found(*search))) if search else _file_state(name)
        return self._states[name]

    def fingerprint(self, names: Iterable[str]) -> str:
        return digest(*map(self.state, names))

    def _found(self, folder: Path, kind: Search, argument: str) -> Iterable[Path]:
        if kind is Search.MATCHING:
            return matching(folder, argument)
        project = self.project(folder)
        if kind is Search.INCLUDING:
            from kernlint.analyzer.cpp.includes import files_including

            return files_including(project, argument)
        return project.files((argument,)) if kind is Search.ENDING else project.files_named(argument)


def _file_state(name: str) -> str:
    try:
        status = os.stat(name)  # noqa: PTH116 - thousands of these a run
        if stat.S_ISDIR(status.st_mode):
            return digest(*sorted(entry for part in list_folder(name) for entry in part if entry[0] != "."))
        if not stat.S_ISREG(status.st_mode):
            return f"unread {status.st_mode}"
        with open(name, "rb", buffering=0) as file:  # noqa: PTH123
            is_large = status.st_size > _READ_AT_ONCE
            return hashlib.file_digest(file, "sha256").hexdigest()[:32] if is_large else _hash(file.read())
    except OSError as error:
        return f"error {error.errno}"
    except ValueError:  # A name that no file can have.
        return "invalid"


def _hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]
