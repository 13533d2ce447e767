"""Launches through a program's own `main()`, with the data files and scripts that it expects beside it."""

from __future__ import annotations

from pathlib import Path

from kernlint.analyzer.build.folders import LISTS
from kernlint.analyzer.cpp.includes import includers, lexed, tokenized
from kernlint.analyzer.cpp.tokens import Tokens
from kernlint.analyzer.dependencies import is_folder
from kernlint.analyzer.options import Options
from kernlint.analyzer.project import Project
from kernlint.analyzer.source import SourceError
from kernlint.analyzer.targets import Target, declared_target
from kernlint.launches.build_notes import BuildNotes
from kernlint.launches.companions import SOURCE_SUFFIXES, SourceWithIncludes, defines_main, sources_in
from kernlint.launches.model import Launch, Origin
from kernlint.launches.program_build import program_build, sources_built_with
from kernlint.launches.program_data import ProgramData, running_folder
from kernlint.launches.shell import UNKNOWN

_STARTS_KERNEL = ("<<<", "ICPU_RUN_KF", "ACLRT_LAUNCH_KERNEL")
_SOURCE_FOLDERS = ("src", "source")


def is_program(path: Path, project: Project, options: Options) -> bool:
    return defines_main(path, project) or (path.suffix in SOURCE_SUFFIXES and _unit(path, project, options).has_main)


def program_launches(path: Path, project: Project, options: Options) -> list[Launch]:
    """The file itself if it is a program; otherwise the programs that launch a kernel and are built with it."""
    if is_program(path, project, options):
        return [program_launch(path, project, options)]
    users = [path, *includers(project, path, options.include_paths)]
    parts = [file for file in users if file.suffix in SOURCE_SUFFIXES]
    neighbours = (file for part in parts for file in sources_in(part.parent) if defines_main(file, project))
    listed = [file for part in parts for file in sources_built_with(part, project) if defines_main(file, project)]
    launches = []
    for file in dict.fromkeys((*parts, *listed, *neighbours)):
        unit = _unit(file, project, options)
        others = unit.missing_sources() if unit.has_main else ()
        if unit.has_main and (file in listed or any(part in parts for part in (file, *others))):
            is_test = any("gtest/" in each.name for own in unit.files for each in lexed(project, own).includes)
            texts = (text for own in (*unit.files, *others, *parts) for text in tokenized(project, own).distinct)
            if not is_test and any(text.startswith(_STARTS_KERNEL) for text in texts):
                launches.append(program_launch(file, project, options))
    return launches


def program_launch(path: Path, project: Project, options: Options, args: tuple[str, ...] = ()) -> Launch:
    homes = _homes(path, project)
    notes = BuildNotes(homes, project)
    chosen = _commented_chip(path, project) or options.target
    build = program_build(
        path,
        homes[-1],
        running_folder(notes.start_of(()), homes[-1]),
        project,
        {**notes.cmake_settings(), **options.defines},
        chosen,
    )
    include_paths = (*build.include_paths, *_include_folders(path))
    units = [SourceWithIncludes(path, project, (*include_paths, *options.include_paths))]
    for source in _other_sources(units[0], build.sources, project):
        units.append(SourceWithIncludes(source, project, (*include_paths, *options.include_paths)))
    included = {file for unit in units for file in unit.files[1:]}
    start = notes.start_of([*build.names, path.stem] if build.names else [])
    code = Tokens(b"\n".join(_live_code(unit, project) for unit in units))
    data = ProgramData(code, homes, notes, start, project, build.scripts)
    documented = start.values[1:] if start and UNKNOWN not in "".join(start.values[1:]) else []
    return Launch(
        path.name,
        Origin.MAIN,
        path,
        args=args or tuple(map(data.relocated, documented)),
        defines={name: data.relocated(value) for name, value in build.defines.items() if name not in options.defines},
        include_paths=include_paths,
        extra_sources=tuple(unit.path for unit in units[1:] if unit.path not in included),
        folder=str(data.folder.relative_to(homes[-1])),
        data_files=data.files,
        folders=data.folders,
        before=data.before,
        after=data.after,
        target=build.chip,
        notes=(*build.notes, *data.notes),
        fuses_calls=build.fuses_calls,
    )


def _other_sources(unit: SourceWithIncludes, listed: tuple[Path, ...], project: Project) -> list[Path]:
    """Those that the build lists, and the neighbours that define what is still missing."""
    others = [source for source in listed if source != unit.path and not defines_main(source, project)]
    return list(dict.fromkeys((*others, *unit.missing_sources(others))))


def _live_code(unit: SourceWithIncludes, project: Project) -> bytes:
    """With the bodies of its macros, and without `#if 0` arms."""
    files = [lexed(project, file) for file in unit.files]
    bodies = (macro.body for file in files for macros in file.macros.values() for macro in macros)
    return b"\n".join((*(file.code for file in files), *bodies))


def _commented_chip(path: Path, project: Project) -> Target | None:
    try:
        return declared_target(project.source(path))
    except SourceError:
        return None  # Running it reports the cause.


def _homes(path: Path, project: Project) -> list[Path]:
    """The program's folder, and the one above if that holds the scripts or the build files."""
    own, above = path.parent, path.parent.parent

    def has_scripts(folder: Path) -> bool:
        # Not from a listing, which would make a verdict depend on every file in the folder above the project.
        return is_folder(folder / "scripts") or project.exists(folder / "run.sh")

    is_part = own.name in _SOURCE_FOLDERS or not has_scripts(own)
    has_build = has_scripts(above) or (project.exists(above / LISTS) and not project.exists(own / LISTS))
    return [own, above] if is_part and has_build else [own]


def _include_folders(path: Path) -> tuple[Path, ...]:
    return tuple(folder / "include" for folder in path.parents[:2] if is_folder(folder / "include"))


def _unit(path: Path, project: Project, options: Options) -> SourceWithIncludes:
    return SourceWithIncludes(path, project, (*_include_folders(path), *options.include_paths))
