"""Finds the CMake build that a file belongs to, and configures it once."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from pathlib import Path

from kernlint.analyzer.build.cmake import CMakeBuild, Extent, configure
from kernlint.analyzer.build.cmake_syntax import parsed
from kernlint.analyzer.build.folders import LISTS, cmake_folders, host_folder, is_in_reach
from kernlint.analyzer.build.presets import preset_variables
from kernlint.analyzer.dependencies import recording_reads
from kernlint.analyzer.project import Project
from kernlint.analyzer.source import SourceError
from kernlint.analyzer.targets import Target

_BUILDS_KEPT = 32

_Stamps = dict[Path, bytes | None]


def build_of(path: Path, project: Project, settings: Mapping[str, str] = {}, has_siblings: bool = False) -> CMakeBuild:
    """`settings` are the `-D` options given to CMake."""
    if (host := host_folder(path)) and is_in_reach(host.parent, project):
        # An operator library's build is far too large to follow, and says nothing about one kernel.
        operator = host.parent
        is_whole = _is_project(operator, project)
        return configured(Extent(operator, (host, operator / "op_kernel"), is_whole, has_siblings), project, settings)
    listed = []
    for folder in cmake_folders(path, project):
        listed.append(folder)
        if _is_project(folder, project):
            break
    if not listed:
        return CMakeBuild()
    return configured(Extent(listed[-1], tuple(reversed(listed)), True, has_siblings), project, settings)


def chip_settings(chip: Target) -> dict[str, str]:
    """What a user would pass to CMake to build for this chip, under each name that builds give the setting."""
    architecture = f"dav-{chip.architecture}"
    return {
        "CMAKE_ASC_ARCHITECTURES": architecture,
        "NPU_ARCH": architecture,
        "SOC_VERSION": chip.soc_version,
        "ASCEND_COMPUTE_UNIT": chip.name,
    }


def configured(extent: Extent, project: Project, settings: Mapping[str, str]) -> CMakeBuild:
    """Shared by the files of one build, for as long as what it was read from stays the same."""
    kept: dict[Hashable, tuple[CMakeBuild, _Stamps]] = project.shared("cmake.builds", dict)
    key = (extent, *sorted(settings.items()))
    if (earlier := kept.get(key)) and all(_stamp(path, project) == stamp for path, stamp in earlier[1].items()):
        return earlier[0]
    with recording_reads() as reads:
        build = configure(project, extent, {**preset_variables(extent.top, project), **settings})
    if len(kept) >= _BUILDS_KEPT:
        kept.clear()
    kept[key] = build, {path: _stamp(path, project) for path in list(reads)}
    return build


def _stamp(path: Path, project: Project) -> bytes | None:
    try:
        return project.source(path).data if project.exists(path) else repr(project.listing(path)).encode()
    except SourceError:
        return None


def _is_project(folder: Path, project: Project) -> bool:
    try:
        commands = parsed(project, folder / LISTS) if project.exists(folder / LISTS) else ()
    except SourceError:
        return False
    return any(command.name == "project" for command in commands)
