"""Turns two files or directories into one project and a change to it."""

from __future__ import annotations

import argparse
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from kernlint.analyzer.cpp.includes import include_closure
from kernlint.analyzer.languages import CPP_SUFFIXES
from kernlint.analyzer.options import Options
from kernlint.analyzer.project import Project
from kernlint.analyzer.source import SourceError
from kernlint.analyzer.targets import CHIP_NAMES
from kernlint.config import options_from, project_for
from kernlint.errors import UsageError
from kernlint.fixers.registry import Change
from kernlint.terminal import relative

_COMPARED = (*CPP_SUFFIXES, ".c", ".py")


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
        try:
            return include_closure(self.project, self.path, self.options.include_paths)
        except SourceError as error:
            raise UsageError(f"{relative(self.path)}: {error}") from None

    def completeness(self) -> tuple[int, int, int]:
        """A copy in a scratch folder lacks the launches and headers that the file in its own place has."""
        from kernlint.launches.find import find_launches
        from kernlint.launches.model import LaunchError

        if self.path.is_dir():
            return len(self.options.launches), 0, self.project.root != self.path
        with suppress(LaunchError, SourceError):
            return len(find_launches(self.path, self.project, self.options)), len(self.files()), 0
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
    options = options_from(flags, home.path)
    if options.target and options.target.family != "ascend":
        raise UsageError(f"`{options.target.name}` is not simulated; choose from {CHIP_NAMES}")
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
    if home is old:
        return Change(home.project, differing, options), names
    contents = {path: home.read(path) for path in differing if path.is_file()}
    return Change(home.project.with_changes(differing), contents, options), names


def _version(path: Path, flags: argparse.Namespace) -> _Version:
    # Only the version that is run needs a judge command.
    plain = argparse.Namespace(**{**vars(flags), "vendor_judge": False})
    return _Version(path.resolve(), project_for(path.resolve()), options_from(plain, path))
