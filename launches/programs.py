"""Launches through a program's own `main()`, with the data files and scripts that it expects beside it."""

from __future__ import annotations

import os
import re
from pathlib import Path

from kernlint.analyzer.cpp.includes import includers
from kernlint.analyzer.options import Options
from kernlint.analyzer.project import Project
from kernlint.launches.build_notes import cmake_defines, cmake_fuses_calls, documented_command
from kernlint.launches.companions import SOURCE_SUFFIXES, Unit, defines_main, own_code, sources_in
from kernlint.launches.model import Launch, Origin

_STARTS_KERNEL = re.compile(rb"<<<|ICPU_RUN_KF|ACLRT_LAUNCH_KERNEL")
_FILE_NAME = re.compile(rb'"(?:\./|/)?([\w./-]+\.(?:bin|npy|txt|csv|json))"')
_DATA_SCRIPT, _CHECK_SCRIPT = "gen_data.py", "verify_result.py"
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
    launches = []
    for file in dict.fromkeys((*parts, *neighbours)):
        unit = _unit(file, project, options)
        others = (*unit.linked_sources(), *unit.launched_sources()) if unit.has_main else ()
        if unit.has_main and any(part in parts for part in (file, *others)):
            code = unit.text + b"".join(own_code(other, project) for other in others)
            if _STARTS_KERNEL.search(code) and b"gtest/" not in code:
                launches.append(program_launch(file, project, options))
    return launches


def program_launch(path: Path, project: Project, options: Options, args: tuple[str, ...] = ()) -> Launch:
    homes, unit = _homes(path), _unit(path, project, options)
    code, kernels = unit.text, unit.launched_sources()
    data_files = _named_files(code, homes)
    scripts = _scripts(homes) if b".py" in code or b".bin" in code else {}
    # A program that never mentions its scripts expects them to be run around it.
    has_data = any(name.endswith(".bin") for name in data_files)
    makes_data = _DATA_SCRIPT in scripts and _DATA_SCRIPT.encode() not in unit.code and not has_data
    checks = makes_data and _CHECK_SCRIPT in scripts and _CHECK_SCRIPT.encode() not in code
    return Launch(
        path.name,
        Origin.MAIN,
        path,
        args=args,
        defines={name: value for name, value in cmake_defines(homes).items() if name not in options.defines},
        include_paths=_include_folders(path),
        extra_sources=tuple(dict.fromkeys((*unit.linked_sources(), *kernels))),
        data_files={**scripts, **data_files},
        before=documented_command(_DATA_SCRIPT, homes) if makes_data else (),
        after=documented_command(_CHECK_SCRIPT, homes) if checks else (),
        fuses_calls=cmake_fuses_calls(homes),
    )


def _homes(path: Path) -> list[Path]:
    """The program's folder, and the one above if that holds the build files."""
    above = path.parent.parent
    is_part = path.parent.name in _SOURCE_FOLDERS or not (path.parent / "scripts").is_dir()
    return [path.parent, above] if is_part and (above / "scripts").is_dir() else [path.parent]


def _include_folders(path: Path) -> tuple[Path, ...]:
    return tuple(folder / "include" for folder in path.parents[:2] if (folder / "include").is_dir())


def _unit(path: Path, project: Project, options: Options) -> Unit:
    return Unit(path, project, (*_include_folders(path), *options.include_paths))


def _scripts(homes: list[Path]) -> dict[str, Path]:
    """Builds copy scripts beside the program or keep their folder, so both places get them."""
    found: dict[str, Path] = {}
    for home in reversed(homes):
        for script in sorted((home / "scripts").glob("*.py")):
            found |= dict.fromkeys((script.name, f"scripts/{script.name}", f"../scripts/{script.name}"), script)
        found |= {script.name: script for script in sorted(home.glob("*.py"))}
    return {name: script for name, script in found.items() if script.is_file()}


def _named_files(code: bytes, homes: list[Path]) -> dict[str, Path]:
    names = {os.fsdecode(name) for name in _FILE_NAME.findall(code)}
    return {name: home / name for home in reversed(homes) for name in sorted(names) if (home / name).is_file()}
