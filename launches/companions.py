"""Finds the other source files of a program that has no build description: those that define what it only declares."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from kernlint.analyzer.cpp.includes import include_closure, lexed
from kernlint.analyzer.cpp.skimming import skim
from kernlint.analyzer.cpp.tokens import Tokens
from kernlint.analyzer.dependencies import matching
from kernlint.analyzer.project import Project
from kernlint.analyzer.source import Source, SourceError

SOURCE_SUFFIXES = (".asc", ".cpp", ".cc", ".cxx")


class SourceWithIncludes:
    """A source file with everything that it includes."""

    def __init__(self, path: Path, project: Project, include_paths: Sequence[Path]) -> None:
        self.path = path
        self._project = project
        try:
            self.files = include_closure(project, path, include_paths)
        except SourceError:
            self.files = []

    @property
    def has_main(self) -> bool:
        return any(defines_main(file, self._project) for file in self.files)

    def missing_sources(self, listed: Iterable[Path] = ()) -> tuple[Path, ...]:
        """Those that define what it declares or launches, and the listed files do not."""
        needed = {name for file in self.files for name in _functions(file, self._project).needed}
        return self._definers(
            needed.difference(*(_functions(file, self._project).defined for file in (*self.files, *listed)))
        )

    def _definers(self, wanted: set[str]) -> tuple[Path, ...]:
        """Among its files' neighbours. A name that several of them define is left for the linker to report."""
        if not wanted:
            return ()
        folders = dict.fromkeys(file.parent for file in self.files)
        neighbours = [file for folder in folders for file in sources_in(folder) if file not in self.files]
        defined = {file: _functions(file, self._project).defined for file in neighbours}
        found = (
            [file for file in neighbours if name in defined[file] and "main" not in defined[file]]
            for name in sorted(wanted)
        )
        return tuple(dict.fromkeys(files[0] for files in found if len(files) == 1))


def sources_in(folder: Path) -> list[Path]:
    return sorted(file for suffix in SOURCE_SUFFIXES for file in matching(folder, f"*{suffix}"))


def _own_code(path: Path, project: Project) -> bytes:
    try:
        return lexed(project, path).code
    except SourceError:
        return b""


def defines_main(path: Path, project: Project) -> bool:
    return b"main" in _own_code(path, project) and "main" in _functions(path, project).defined


class _Functions(NamedTuple):
    defined: frozenset[str] = frozenset()
    needed: frozenset[str] = frozenset()
    """Those that are declared without a body, or launched through the vendor's generated function."""


def _functions(path: Path, project: Project) -> _Functions:
    def read(_: Source) -> _Functions:
        tokens = Tokens(lexed(project, path).code)
        defined, needed = set(), set(tokens.first_arguments("ACLRT_LAUNCH_KERNEL"))
        for each in skim(tokens):
            if each.function and each.has_body:
                defined.add(tokens[each.function.name])
            elif each.function and each.function.name > each.head.start:
                needed.add(tokens[each.function.name])
        return _Functions(frozenset(defined), frozenset(needed))

    try:
        return project.derived(path, _Functions, read)
    except SourceError:
        return _Functions()
