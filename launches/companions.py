"""Finds the other source files of a program that has no build description: those that define what it only declares."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from kernlint.analyzer.cpp.includes import include_closure, lexed
from kernlint.analyzer.project import Project
from kernlint.analyzer.source import SourceError

SOURCE_SUFFIXES = (".asc", ".cpp", ".cc", ".cxx")

_MAIN = re.compile(rb"\b(?:int|int32_t|auto)\s+main\s*\(")
_PROTOTYPE = re.compile(rb'^\w[\w:<>*&" \t]*[ \t*&](\w+)\s*\([^;{}]*\)\s*;', re.MULTILINE)
_DEFINITION = re.compile(rb"\b(\w+)\s*\([^;{}()]*(?:\([^;{}()]*\)[^;{}()]*)*\)\s*(?:noexcept\s*)?\{")
_GENERATED_LAUNCHER = re.compile(rb"\bACLRT_LAUNCH_KERNEL\s*\(\s*(\w+)")


class Unit:
    """A source file with everything that it includes."""

    def __init__(self, path: Path, project: Project, include_paths: Sequence[Path]) -> None:
        self.path = path
        self._project = project
        try:
            self.files = include_closure(project, path, include_paths)
        except SourceError:
            self.files = []
        self.code = b"\n".join(lexed(project, file).code for file in self.files)
        """Without comments and directives."""

    @property
    def text(self) -> bytes:
        return b"\n".join(self._project.source(file).data for file in self.files)

    @property
    def has_main(self) -> bool:
        return _MAIN.search(self.code) is not None

    def missing_sources(self, listed: Iterable[Path] = ()) -> tuple[Path, ...]:
        """Those that define what it declares or launches, and the listed files do not."""
        defined = {name for file in listed for name in _DEFINITION.findall(own_code(file, self._project))}
        return self._definers({*_PROTOTYPE.findall(self.code), *_GENERATED_LAUNCHER.findall(self.code)} - defined)

    def _definers(self, names: Iterable[bytes]) -> tuple[Path, ...]:
        """Among its files' neighbours. A name that several of them define is left for the linker to report."""
        wanted = set(names)
        if not wanted or not (wanted := wanted - set(_DEFINITION.findall(self.code))):
            return ()
        folders = dict.fromkeys(file.parent for file in self.files)
        neighbours = [file for folder in folders for file in sources_in(folder) if file not in self.files]
        defined = {file: set(_DEFINITION.findall(own_code(file, self._project))) for file in neighbours}
        found = (
            [file for file in neighbours if name in defined[file] and b"main" not in defined[file]]
            for name in sorted(wanted)
        )
        return tuple(dict.fromkeys(files[0] for files in found if len(files) == 1))


def sources_in(folder: Path) -> list[Path]:
    return sorted(file for file in folder.glob("*") if file.suffix in SOURCE_SUFFIXES)


def own_code(path: Path, project: Project) -> bytes:
    try:
        return lexed(project, path).code
    except SourceError:
        return b""


def defines_main(path: Path, project: Project) -> bool:
    return _MAIN.search(own_code(path, project)) is not None
