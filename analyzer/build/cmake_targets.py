"""What CMake's commands, and the vendor's, say about each target."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from kernlint.analyzer.build.cmake_values import UNKNOWN, Lookup, doubted, generated, items

_DECLARES = re.compile(r"add_executable|add_library|pybind11_add_module|ascendc_(fatbin_)?library|ascendc_executable")
_ADDS = re.compile(
    r"(?:target_|ascendc_|add_)?(sources|compile_options|(?:compile_)?definitions|include_directories|link_libraries)"
)
_KEYWORDS = re.compile(r"PUBLIC|PRIVATE|INTERFACE|STATIC|SHARED|MODULE|OBJECT|SYSTEM|BEFORE|AFTER|EXCLUDE_FROM_ALL")
_FLAG_VARIABLES = ("CMAKE_CXX_FLAGS", "CMAKE_CCE_FLAGS", "CMAKE_ASC_FLAGS")
_FLAG = re.compile(r'(?:"[^"]*"|\S)+')


@dataclass
class Usage:
    """What a folder or a target hands to the compiler. A flag that may not be given holds `UNKNOWN`."""

    flags: list[str] = field(default_factory=list)
    include_paths: list[Path] = field(default_factory=list)
    libraries: list[str] = field(default_factory=list)

    def __add__(self, other: Usage) -> Usage:
        return Usage(
            self.flags + other.flags, self.include_paths + other.include_paths, self.libraries + other.libraries
        )


@dataclass
class CMakeFolder:
    path: Path
    usage: Usage
    variables: dict[str, str | None] = field(default_factory=dict)
    """As they are at the end of its CMakeLists.txt."""

    @property
    def flags(self) -> list[str]:
        values = (self.variables.get(name) or "" for name in _FLAG_VARIABLES)
        return [flag for value in values for item in items(value) for flag in _FLAG.findall(item)] + self.usage.flags


@dataclass
class BuildTarget:
    name: str
    folder: CMakeFolder
    is_declared: bool = False
    """False if it comes from a command that we cannot see, so that its sources are not known."""
    is_certain: bool = True
    is_executable: bool = False
    sources: list[Path] = field(default_factory=list)
    has_unknown_sources: bool = False
    own: Usage = field(default_factory=Usage)
    public: Usage = field(default_factory=Usage)
    """For the targets that link it."""


@dataclass
class Targets:
    by_name: dict[str, BuildTarget] = field(default_factory=dict)
    source_flags: dict[Path, list[str]] = field(default_factory=dict)

    def apply(self, name: str, arguments: list[str], folder: CMakeFolder, lookup: Lookup, is_certain: bool) -> None:
        if _DECLARES.fullmatch(name) and arguments and not {"IMPORTED", "ALIAS"} & set(arguments):
            target = self._target(arguments[0], folder)
            target.is_certain = is_certain and UNKNOWN not in target.name
            target.is_declared, target.is_executable, target.folder = True, name.endswith("executable"), folder
            self.apply("target_sources", arguments, folder, lookup, True)
        elif adds := _ADDS.fullmatch(name):
            is_for_target = name.startswith(("target_", "ascendc_")) and bool(arguments)
            owner = self._target(arguments[0], folder) if is_for_target else None
            scope = "PUBLIC"
            for value in generated(arguments[is_for_target:], lookup):
                if _KEYWORDS.fullmatch(value):
                    scope = value if value in ("PUBLIC", "PRIVATE", "INTERFACE") else scope
                else:
                    _add(adds[1], value if is_certain else doubted(value), scope, owner, folder)
        elif name in ("set_target_properties", "set_source_files_properties") and "PROPERTIES" in arguments:
            split = arguments.index("PROPERTIES")
            for key, value in zip(arguments[split + 1 :: 2], arguments[split + 2 :: 2], strict=False):
                if key in ("COMPILE_FLAGS", "COMPILE_OPTIONS", "COMPILE_DEFINITIONS"):
                    values = generated([value if is_certain else doubted(value)], lookup)
                    for subject in arguments[:split]:
                        flags = self._flags_of(subject, folder, is_file="source" in name)
                        flags += (flag for each in values for flag in _flags(key.lower(), each))

    def _target(self, name: str, folder: CMakeFolder) -> BuildTarget:
        return self.by_name.setdefault(name, BuildTarget(name, folder))

    def _flags_of(self, subject: str, folder: CMakeFolder, is_file: bool) -> list[str]:
        if is_file:
            return self.source_flags.setdefault(_path(subject, folder), [])
        return self._target(subject, folder).own.flags


def _path(value: str, folder: CMakeFolder) -> Path:
    return Path(os.path.normpath(folder.path / value.replace(UNKNOWN, "?")))


def _flags(kind: str, value: str) -> list[str]:
    if kind == "compile_definitions":
        doubt = UNKNOWN if value.startswith(UNKNOWN) else ""
        return [f"{doubt}-D{value.removeprefix(doubt).removeprefix('-D')}"]
    return _FLAG.findall(value.removeprefix("SHELL:"))


def _add(kind: str, value: str, scope: str, target: BuildTarget | None, folder: CMakeFolder) -> None:
    if kind == "sources":
        if target and UNKNOWN in value:
            target.has_unknown_sources = True
        elif target:
            target.sources.append(_path(value, folder))
        return
    usages = [folder.usage]
    if target:
        usages = [target.own] * (scope != "INTERFACE") + [target.public] * (scope != "PRIVATE")
    for usage in usages:
        if kind == "link_libraries":
            usage.libraries.append(value)
        elif kind != "include_directories":
            usage.flags += _flags(kind, value)
        elif UNKNOWN not in value:
            usage.include_paths.append(_path(value, folder))
