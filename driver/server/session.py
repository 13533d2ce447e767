"""The open documents, and what is known about each. Nothing here compiles or runs a kernel."""

from __future__ import annotations

import gc
import os
import time
from collections.abc import Callable, Hashable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from kernlint.analyzer.ascend.unit import TracedUnit, UbUse
from kernlint.analyzer.cpp.declarations import Outline
from kernlint.analyzer.cpp.recycling import recycle
from kernlint.analyzer.cpp.symbols import outline, outline_if_parsed
from kernlint.analyzer.dependencies import SEARCH, recording_reads
from kernlint.analyzer.languages import CPP_SUFFIXES
from kernlint.analyzer.source import Source, SourceError
from kernlint.checks.runner import model_of
from kernlint.errors import UsageError
from kernlint.linting.baseline import Baselines
from kernlint.linting.diagnostics import Diagnostic
from kernlint.linting.discovery import Job, is_excluded, job_for
from kernlint.linting.file import Linted
from kernlint.linting.workspace import Workspace
from kernlint.server.half_typed import Body, LineEdit, parsed_bodies
from kernlint.server.versions import version_key
from kernlint.settings.config import CONFIG_NAMES, Configuration

_VERSIONS_KEPT = 8
_SHARE_OF_TIME_WALKING = 0.02

_Stamp = tuple[int, int, int] | None


@dataclass
class Analysis:
    source: Source
    job: Job | None = None
    """None for a file that is excluded, or whose configuration is broken."""
    linted: Linted = field(default_factory=Linted)
    """Empty if the findings are those of an earlier version."""
    diagnostics: list[Diagnostic] = field(default_factory=list)
    """Without those in the baseline."""
    reads: set[Path] = field(default_factory=set)
    headers: dict[str, Source] = field(default_factory=dict)
    """The other files that related spans lie in."""
    ub_uses: list[UbUse] = field(default_factory=list)
    ub_bytes: int = 0
    bodies: list[Body] = field(default_factory=list)
    """Of the C++ functions that parse."""
    problem: str = ""
    """What is wrong with the configuration."""


class EditorSession:
    """Use it from one thread. A method that changes something returns the open files that need a new analysis."""

    def __init__(self, configure: Callable[[], Configuration]) -> None:
        self._configure = configure
        self._workspace = Workspace()
        self._analyses: dict[Path, Analysis] = {}
        self._edits = self._edits_when_asked = self._edits_when_tidied = 0
        self._next_walk = 0.0
        self.reset()

    def edit(self, path: Path, data: bytes) -> set[Path]:
        self._keep_outline(path)
        self._workspace.change({path: data})
        outdated = self._outdate([path]) | {path}
        self._edits += 1
        return outdated

    def tidy(self) -> None:
        """Call it now and then. A full collection is slow, so it waits for a pause in the typing."""
        if self._edits == self._edits_when_asked != self._edits_when_tidied:
            gc.collect()
            self._edits_when_tidied = self._edits
        self._edits_when_asked = self._edits

    def close(self, path: Path) -> set[Path]:
        self._workspace.reload(path)
        self._stamps.pop(path, None)
        self._earlier_outlines.pop(path, None)
        self._versions.pop(path, None)
        return self._outdate([path]) - {path}

    def reset(self) -> set[Path]:
        """Start afresh, for when files have come or gone, or the configuration has changed."""
        self._workspace = Workspace(overlay=self._workspace.overlay)
        self._analyses.clear()
        self._earlier_outlines: dict[Path, Outline] = {}
        self._versions: dict[Path, dict[Hashable, Analysis]] = {}
        """Of each open file, the versions that were used last, without their models."""
        self._configuration: Configuration | None = None
        self._baselines = Baselines()
        self._stamps: dict[Path, _Stamp] = {}
        self._settings_files: set[Path] = set()
        return set(self._workspace.overlay)

    def notice_disk_changes(self) -> set[Path]:
        """Not every editor watches files, so the server looks for itself."""
        now = {path: _stamp(path) for path in self._stamps}
        changed = [path for path, stamp in self._stamps.items() if now[path] != stamp]
        if any(path in self._settings_files or None in (now[path], self._stamps[path]) for path in changed):
            return self.reset()
        if self._has_a_search_changed():
            return self.reset()
        self._stamps = now
        on_disk = [path for path in changed if path not in self._workspace.overlay]
        for path in on_disk:
            self._workspace.reload(path)
        return self._outdate(on_disk)

    def _has_a_search_changed(self) -> bool:
        """Whether a header has come or gone somewhere in the tree. It is walked in pauses, and less often if large."""
        started = time.monotonic()
        is_typing = self._edits != self._edits_when_asked
        if is_typing or started < self._next_walk:
            return False
        searches = {str(path) for each in self._analyses.values() for path in each.reads if SEARCH in path.parts}
        has_changed = self._workspace.fingerprint(sorted(searches)) != Workspace().fingerprint(sorted(searches))
        self._next_walk = started + (time.monotonic() - started) / _SHARE_OF_TIME_WALKING
        return has_changed

    def analysis(self, path: Path) -> Analysis | None:
        """None if the file is not open."""
        if path not in self._workspace.overlay:
            return None
        if path not in self._analyses:
            analysis = Analysis(Source(path, self._workspace.overlay[path]), reads={path})
            self._watch_settings(folder / name for folder in path.parents for name in CONFIG_NAMES)
            try:
                analysis = self._analyse(analysis)
            except UsageError as error:
                analysis.job, analysis.problem = None, str(error)
            if self._configuration:
                self._watch_settings(self._configuration.files)
            self._analyses[path] = analysis
        return self._analyses[path]

    def cache_dir(self, job: Job) -> Path | None:
        return (self._configuration or self._configure()).cache_dir(job.root)

    def _analyse(self, analysis: Analysis) -> Analysis:
        self._configuration = self._configuration or self._configure()
        job = job_for(analysis.source.path, self._configuration)
        if is_excluded(*job):
            return analysis
        self._watch_settings([job.settings.baseline] if job.settings.baseline else [])
        analysis.job, versions = job, self._versions.setdefault(job.path, {})
        if kept := _kept_while_typing(versions, analysis.source):
            return kept
        self._workspace.collect_garbage()
        with recording_reads() as analysis.reads:
            key = self._version_key(job)
            if earlier := versions.pop(key, None):
                versions[key] = replace(earlier, source=analysis.source)
                return versions[key]
            self._lint(analysis, job)
        if key is not None and not any(diagnostic.is_failure for diagnostic in analysis.diagnostics):
            versions[key] = replace(analysis, linted=Linted())
            if len(versions) > _VERSIONS_KEPT:
                del versions[next(iter(versions))]
        self._watch(path for path in analysis.reads if path not in self._stamps and SEARCH not in path.parts)
        self._workspace.fingerprint(str(path) for path in analysis.reads if SEARCH in path.parts)
        return analysis

    def _version_key(self, job: Job) -> Hashable | None:
        with suppress(Exception):  # The linting that follows reports it.
            if job.path.suffix in CPP_SUFFIXES:
                _, unit = model_of(job.path, self._workspace.project(job.root), job.settings.options_for(job.path))
                return version_key(unit) if isinstance(unit, TracedUnit) else None
        return None

    def _lint(self, analysis: Analysis, job: Job) -> None:
        self._recycle_outline(job)
        analysis.linted, _ = self._workspace.lint(job, summarise=True)
        analysis.diagnostics = list(self._baselines.new_findings(job, analysis.linted.diagnostics))
        project = self._workspace.project(job.root)
        for name in {place.filename for diagnostic in analysis.diagnostics for place, _ in diagnostic.related}:
            try:
                analysis.headers[name] = project.source(Path(name))
            except SourceError:
                continue
        unit = analysis.linted.model
        if isinstance(unit, TracedUnit) and not any(diagnostic.is_failure for diagnostic in analysis.diagnostics):
            analysis.bodies = parsed_bodies(unit.symbols.outline)
            with suppress(Exception):  # Hints are not worth losing the findings for.
                analysis.ub_uses, analysis.ub_bytes = unit.ub_allocations(), unit.ub.smallest

    def _keep_outline(self, path: Path) -> None:
        job = self._analyses[path].job if path in self._analyses else None
        if job and (parsed := outline_if_parsed(self._workspace.project(job.root), path)):
            self._earlier_outlines.setdefault(path, parsed)  # One that is still there was the last to be lowered.

    def _recycle_outline(self, job: Job) -> None:
        """Every analysis that knew the earlier version was dropped with the edit."""
        if earlier := self._earlier_outlines.pop(job.path, None):
            with suppress(SourceError, RecursionError):  # The linting that follows reports it.
                recycle(earlier, outline(self._workspace.project(job.root), job.path))

    def _outdate(self, changed: Iterable[Path]) -> set[Path]:
        paths = set(changed)
        outdated = {path for path, analysis in self._analyses.items() if not paths.isdisjoint(analysis.reads)}
        for path in outdated:
            self._analyses.pop(path).linted.release()
        for path, versions in self._versions.items():
            others = paths - {path}
            self._versions[path] = {key: each for key, each in versions.items() if others.isdisjoint(each.reads)}
        return outdated

    def _watch_settings(self, paths: Iterable[Path]) -> None:
        new = set(paths) - self._settings_files
        self._settings_files |= new
        self._watch(new)

    def _watch(self, paths: Iterable[Path]) -> None:
        self._stamps.update({path: _stamp(path) for path in paths})


def _kept_while_typing(versions: dict[Hashable, Analysis], source: Source) -> Analysis | None:
    """The findings of the nearest earlier version, if all that has changed since is a half-typed statement."""
    edits = {key: LineEdit(versions[key].source, source) for key in reversed(versions)}
    key = min(edits, key=lambda key: len(edits[key].replaced), default=None)
    if key is None or (broken := edits[key].broken_body(versions[key].bodies)) is None:
        return None
    edit, earlier = edits[key], versions.pop(key)
    versions[key] = earlier
    return replace(
        earlier,
        source=source,
        diagnostics=[moved for each in earlier.diagnostics if (moved := edit.moved_diagnostic(each, broken))],
        headers=earlier.headers | {str(source.path): source},
        ub_uses=[replace(use, span=span) for use in earlier.ub_uses if (span := edit.moved_span(use.span))],
    )


def _stamp(path: Path) -> _Stamp:
    try:
        status = os.stat(path)  # noqa: PTH116
    except (OSError, ValueError):
        return None
    return status.st_mtime_ns, status.st_size, status.st_ino
