"""How a build compiles one file: the flags of its own target, and of no other."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from kernlint.analyzer.build.cmake import CMakeBuild
from kernlint.analyzer.build.cmake_targets import BuildTarget, CMakeFolder, Usage
from kernlint.analyzer.build.cmake_values import UNKNOWN
from kernlint.analyzer.cpp.includes import include_closure
from kernlint.analyzer.project import Project
from kernlint.analyzer.source import SourceError

_DEFINE = re.compile(r"-D([A-Za-z_]\w*)(?:=(.*))?", re.ASCII)


@dataclass(frozen=True)
class Compilation:
    target: BuildTarget | None
    folder: CMakeFolder
    usage: Usage


def compilations(path: Path, build: CMakeBuild, project: Project) -> list[Compilation]:
    """One for each target that lists the file, or else that includes it, or else that may."""
    targets = list(build.targets.by_name.values())
    above = (target for target in targets if target.folder.path in path.parents)
    chosen = (
        [target for target in targets if path in target.sources]
        or [target for target in targets if any(_includes(source, path, project) for source in target.sources)]
        or [target for target in above if not target.is_declared or target.has_unknown_sources]
    )
    own = Usage(build.targets.source_flags.get(path, []))
    if chosen:
        return [Compilation(target, target.folder, usage_of(target, build) + own) for target in chosen]
    folder = next((build.folders[parent] for parent in path.parents if parent in build.folders), None)
    return [Compilation(None, folder, Usage(folder.flags, folder.usage.include_paths) + own)] if folder else []


def usage_of(target: BuildTarget, build: CMakeBuild) -> Usage:
    usage = Usage(target.folder.flags, target.folder.usage.include_paths) + target.own
    return sum((library.public for library in linked(target, build)), usage)


def linked(target: BuildTarget, build: CMakeBuild) -> list[BuildTarget]:
    """The project's own libraries that it links, directly or not."""
    found = {target.name: target}
    pending = [target]
    for each in pending:
        for name in (*each.folder.usage.libraries, *each.own.libraries, *each.public.libraries):
            if name not in found and (library := build.targets.by_name.get(name)):
                pending.append(found.setdefault(name, library))
    return pending[1:]


def _includes(source: Path, path: Path, project: Project) -> bool:
    try:
        return project.exists(source) and path in include_closure(project, source)
    except SourceError:
        return False


def option_values(flags: Iterable[str], option: str) -> list[str]:
    """Each value given as `option=VALUE`, in order; empty for the bare option."""
    parts = (flag.partition("=") for flag in flags)
    return [UNKNOWN * (UNKNOWN in name) + value for name, _, value in parts if name.lstrip(UNKNOWN) == option]


def defines_in(flags: Sequence[str]) -> dict[str, str]:
    """The macros that the flags surely define. One that is in doubt, or is given nothing after `=`, is left out."""
    defines: dict[str, str] = {}
    for flag in flags:
        if define := _DEFINE.fullmatch(flag.lstrip(UNKNOWN)):
            defines[define[1]] = UNKNOWN if UNKNOWN in flag else "1" if define[2] is None else define[2]
        elif flag.startswith("-U"):
            defines.pop(flag[2:], None)
    return {name: value for name, value in defines.items() if value not in ("", UNKNOWN)}
