"""Keeps each file's result for as long as everything that it was worked out from stays the same."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from kernlint.analyzer.source import Position
from kernlint.linting.diagnostics import Diagnostic, FileResult, Location
from kernlint.linting.discovery import Job
from kernlint.linting.workspace import Workspace
from kernlint.storage import Store, digest


class CacheEntry(NamedTuple):
    result: FileResult
    reads: Sequence[str]
    """The file itself, its headers, and the places where headers were looked for."""
    fingerprint: str


class ResultCache:
    """One stored value for each source folder, so that linting one file loads little."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._store = Store(workspace.cache_dir, "findings")
        self._settings_keys: dict[int, str] = {}
        self._shards: dict[str, dict[str, Any]] = {}
        self._unsaved = ""
        self._numbers: dict[str, int] = {}

    def get(self, job: Job) -> CacheEntry | None:
        shard = self._shard(self._key(job))
        if (stored := shard["files"].get(job.path.name)) is None:
            return None
        fingerprint, indices, result = stored
        reads = [shard["reads"][index] for index in indices]
        if self._workspace.fingerprint(reads) != fingerprint:
            return None
        return CacheEntry(_decoded(*result), reads, fingerprint)

    def put(self, job: Job, entry: CacheEntry) -> None:
        """A folder is saved when the next one begins, so an interrupted run keeps most of its work."""
        if any(diagnostic.is_failure for diagnostic in entry.result.diagnostics):
            return  # It may have been the machine's fault.
        key = self._key(job)
        shard = self._shard(key)
        if key != self._unsaved:
            self.save()
            self._unsaved, self._numbers = key, {name: index for index, name in enumerate(shard["reads"])}
        indices = [self._numbers.setdefault(name, len(self._numbers)) for name in entry.reads]
        shard["files"][job.path.name] = (entry.fingerprint, indices, entry.result)

    def save(self) -> None:
        if self._unsaved:
            self._shards[self._unsaved]["reads"] = list(self._numbers)
            self._store.save(self._unsaved, self._shards[self._unsaved])
            self._unsaved = ""

    def _key(self, job: Job) -> str:
        if id(job.settings) not in self._settings_keys:
            self._settings_keys[id(job.settings)] = digest(job.settings.lint_key())
        return digest(str(job.path).rpartition("/")[0], str(job.root), self._settings_keys[id(job.settings)])

    def _shard(self, key: str) -> dict[str, Any]:
        if key not in self._shards:
            self._shards[key] = self._store.load(key) or {"reads": [], "files": {}}
        return self._shards[key]


def _decoded(diagnostics: list[Any], unparsed: list[Any], is_kernel: bool, kernel_count: int) -> FileResult:
    return FileResult(tuple(map(_diagnostic, diagnostics)), tuple(map(_location, unparsed)), is_kernel, kernel_count)


def _diagnostic(fields: list[Any]) -> Diagnostic:
    rule, group, message, location, advice, related, fixable, variant, notes, assumed = fields
    labelled = tuple((_location(place), label) for place, label in related)
    place = _location(location)
    return Diagnostic(rule, group, message, place, advice, labelled, fixable, variant, tuple(notes), assumed)


def _location(fields: list[Any]) -> Location:
    filename, start, end, line_text = fields
    return Location(filename, Position(*start), Position(*end), line_text)
