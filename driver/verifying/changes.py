"""Turns two files or directories, or a git revision and the working tree, into one project and a change to it."""

from __future__ import annotations

import argparse
import os
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from kernlint.analyzer.cpp.includes import include_closure
from kernlint.analyzer.languages import BUILD_FILES, CPP_SUFFIXES
from kernlint.analyzer.options import Options
from kernlint.analyzer.project import Project
from kernlint.analyzer.source import SourceError
from kernlint.analyzer.targets import CHIP_NAMES
from kernlint.errors import UsageError
from kernlint.launches.operators import Operator
from kernlint.settings.config import CONFIG_NAMES, options_from, project_for
from kernlint.terminal import relative
from kernlint.verifier.change import Change
from kernlint.verifying.revisions import Revision

_COMPARED = (*CPP_SUFFIXES, ".c", ".py", *BUILD_FILES)


@dataclass(frozen=True)
class _Version:
    path: Path
    project: Project
    options: Options

    @property
    def folder(self) -> Path:
        return self.path if self.path.is_dir() else self.path.parent

    def read(self, path: Path) -> bytes:
        try:
            return self.project.source(path).data
        except SourceError as error:
            raise UsageError(f"{relative(path)}: {error}") from None

    def files(self) -> list[Path]:
        """A directory's source files, or a file and all that it includes."""
        if self.path.is_dir():
            return Project(self.path).files(_COMPARED)
        self.read(self.path)
        if self.path.suffix == ".py" and not Operator.at(self.path):
            return [self.path]
        try:
            files = include_closure(self.project, self.path, self.options.include_paths)
        except SourceError as error:
            raise UsageError(f"{relative(self.path)}: {error}") from None
        # A kernel and its host code change together.
        operator = Operator.at(self.path)
        return list(dict.fromkeys((*files, *(Project(operator.folder).files(_COMPARED) if operator else ()))))

    def completeness(self) -> tuple[int, int, int]:
        """A copy in a scratch folder lacks the launches and headers that the file in its own place has."""
        from kernlint.launches.find import find_launches
        from kernlint.launches.model import LaunchError

        if self.path.is_dir():
            return len(self.options.launches), 0, self.project.root != self.path
        if self.path.suffix == ".py":
            return len(self.options.launches), (self.folder / "__init__.py").exists(), self.project.root != self.folder
        with suppress(LaunchError, SourceError):
            launches = len(find_launches(self.path, self.project, self.options)) + bool(Operator.at(self.path))
            return launches, len(self.files()), 0
        return 1, 0, 0  # So that the verifier reports what is wrong with it.


def as_change(before: Path, after: Path, flags: argparse.Namespace) -> tuple[Change, dict[tuple[Path, bool], Path]]:
    """The change, and the user's name for each of its files before (False) and after (True). Raises `UsageError`."""
    for path in (before, after):
        if not path.is_file() and not path.is_dir():
            raise UsageError(f"{path}: {'not a regular file' if path.exists() else 'no such file or directory'}")
    if before.is_dir() != after.is_dir():
        raise UsageError(f"{before} and {after} must be two files or two directories")
    old, new = (_version(path, flags) for path in (before, after))
    home, guest = (new, old) if new.completeness() > old.completeness() else (old, new)
    options = _simulated(options_from(flags, home.path), home)
    if not home.files() or not guest.files():
        raise UsageError(f"{relative((guest if home.files() else home).path)}: holds no source file")

    differing: dict[Path, bytes] = {}
    names: dict[tuple[Path, bool], Path] = {}
    for file in guest.files():
        place = Path(os.path.normpath(home.folder / os.path.relpath(file, guest.folder)))
        place = home.path if file == guest.path else place
        # A header that lies elsewhere, and has no counterpart, is one that both versions share.
        differs = home.read(place) != guest.read(file) if place.is_file() else file.is_relative_to(guest.folder)
        if differs:
            differing[place], names[place, guest is new] = guest.read(file), file
    # A copy that has no launches of its own is only a copy, and runs as the other version does.
    own = _moved(guest.options, guest.folder, home.folder) if guest.options.launches else options
    own = replace(own, judge_command=options.judge_command)
    was, now = (options, own) if home is old else (own, options)
    contents = differing if home is old else {path: home.read(path) for path in differing if path.is_file()}
    project = home.project if home is old else home.project.with_changes(differing)
    return _change(project, contents, was, now, home), names


def since_revision(name: str, path: Path, flags: argparse.Namespace) -> Change:
    """The working tree's changes in a file or folder. Raises `UsageError`."""
    if not path.is_file() and not path.is_dir():
        raise UsageError(f"{path}: no such file or directory")
    now = _version(path, flags)
    revision = Revision(name, now.folder)
    changed, files = revision.changed_files(), set(now.files())
    deleted = (each for each in changed if not each.exists() and each.is_relative_to(now.path))
    edited = sorted(files & changed | {each for each in deleted if each.name.endswith(_COMPARED)})
    # An empty file stands for one that a version lacks.
    old = now.project.with_changes({each: revision.read(each) or b"" for each in edited})
    contents = {each: now.read(each) if each.exists() else b"" for each in edited}
    configurations = {each: revision.read(each) for each in changed if each.name in CONFIG_NAMES}
    options = _simulated(options_from(flags, now.path), now)
    was = options_from(flags, now.path, {each: text for each, text in configurations.items() if text is not None})
    return _change(old, contents, was if was.launches or not options.launches else options, options, now)


def _change(project: Project, contents: dict[Path, bytes], was: Options, now: Options, home: _Version) -> Change:
    is_configured_alike = replace(was, config_dir=None) == replace(now, config_dir=None)
    if not is_configured_alike or any(path.name.endswith(BUILD_FILES) for path in contents):
        # The kernels may be the same and only launched in another way, so they belong to the change.
        kernels = (path for path in home.files() if path.suffix in CPP_SUFFIXES and path not in contents)
        contents = contents | {path: home.read(path) for path in kernels}
    return Change(project, contents, was, options_after=None if is_configured_alike else now)


def _moved(options: Options, source: Path, target: Path) -> Options:
    """With the paths in one version's folder pointing into the other's."""

    def moved(path: Path) -> Path:
        return target / path.relative_to(source) if path.is_relative_to(source) else path

    folder = options.config_dir and moved(options.config_dir)
    return replace(options, config_dir=folder, include_paths=tuple(map(moved, options.include_paths)))


def _simulated(options: Options, version: _Version) -> Options:
    """Triton's interpreter stands in for any device."""
    if options.target and options.target.family != "ascend" and all(each.suffix != ".py" for each in version.files()):
        raise UsageError(f"`{options.target.name}` is not simulated; choose from {CHIP_NAMES}")
    return options


def _version(path: Path, flags: argparse.Namespace) -> _Version:
    # Only the version that is run needs a judge command.
    plain = argparse.Namespace(**{**vars(flags), "vendor_judge": False})
    return _Version(path.resolve(), project_for(path.resolve()), options_from(plain, path))
