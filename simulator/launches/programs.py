"""Launches through a program's own `main()`, with the data files and scripts that it expects beside it."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path

from kernlint.analyzer.cpp.includes import include_closure, includers, lexed
from kernlint.analyzer.options import Options
from kernlint.analyzer.project import Project
from kernlint.analyzer.source import SourceError
from kernlint.simulator.launches.model import Launch, Origin

_MAIN = re.compile(rb"\b(?:int|int32_t|auto)\s+main\s*\(")
_STARTS_KERNEL = re.compile(rb"<<<|ICPU_RUN_KF|ACLRT_LAUNCH_KERNEL")
_FILE_NAME = re.compile(rb'"(?:\./|/)?([\w./-]+\.(?:bin|npy|txt|csv|json))"')
_DATA_SCRIPT, _CHECK_SCRIPT = "gen_data.py", "verify_result.py"
_SOURCE_FOLDERS = ("src", "source")


def has_main(path: Path, project: Project) -> bool:
    try:
        return _MAIN.search(lexed(project, path).code) is not None
    except SourceError:
        return False


def program_launches(path: Path, project: Project, options: Options) -> list[Launch]:
    """The file itself if it is a program; otherwise the programs that include it and launch a kernel."""
    if has_main(path, project):
        return [program_launch(path, project, options)]
    programs = [file for file in includers(project, path, options.include_paths) if has_main(file, project)]
    return [
        program_launch(program, project, options)
        for program in programs
        if _STARTS_KERNEL.search(_all_code(program, project, options.include_paths))
    ]


def program_launch(path: Path, project: Project, options: Options, args: tuple[str, ...] = ()) -> Launch:
    homes = _homes(path)
    include_paths = tuple(folder / "include" for folder in path.parents[:2] if (folder / "include").is_dir())
    code = _all_code(path, project, (*include_paths, *options.include_paths))
    data_files = _named_files(code, homes)
    scripts = _scripts(homes) if b".py" in code or b".bin" in code else {}
    # A program that never mentions its scripts expects them to be run around it.
    has_data = any(name.endswith(".bin") for name in data_files)
    makes_data = _DATA_SCRIPT in scripts and _DATA_SCRIPT.encode() not in code and not has_data
    checks = makes_data and _CHECK_SCRIPT in scripts and _CHECK_SCRIPT.encode() not in code
    return Launch(
        path.name,
        Origin.MAIN,
        path,
        args=args,
        defines={"SOURCE_DIR": '"."'} if b"SOURCE_DIR" in code and "SOURCE_DIR" not in options.defines else {},
        include_paths=include_paths,
        data_files={**scripts, **data_files},
        before=_documented_command(_DATA_SCRIPT, homes) if makes_data else (),
        after=_documented_command(_CHECK_SCRIPT, homes) if checks else (),
    )


def script_command(launch: Launch) -> tuple[str, ...]:
    """`launch.before`, with the program's arguments in place of its values if it takes as many options."""
    script, options, values = launch.before[:1], launch.before[1::2], launch.before[2::2]
    if len(launch.args) != len(values) or not all(option.startswith("-") for option in options):
        return launch.before
    return (
        *script,
        *(word for pair in zip(options, launch.args, strict=False) for word in pair),
        *options[len(values) :],
    )


def _homes(path: Path) -> list[Path]:
    """The program's folder, and the one above if that holds the build files."""
    above = path.parent.parent
    is_part = path.parent.name in _SOURCE_FOLDERS or not (path.parent / "scripts").is_dir()
    return [path.parent, above] if is_part and (above / "scripts").is_dir() else [path.parent]


def _all_code(path: Path, project: Project, include_paths: Sequence[Path]) -> bytes:
    try:
        return b"\n".join(project.source(file).data for file in include_closure(project, path, include_paths))
    except SourceError:
        return b""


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


def _documented_command(script: str, homes: list[Path]) -> tuple[str, ...]:
    """The script with the arguments of its first `python ... script` line in the README, if they are plain words."""
    for home in homes:
        try:
            text = (home / "README.md").read_text(encoding="utf-8", errors="replace")
        except OSError:
            continue
        if line := re.search(rf"^\s*python3? \S*{re.escape(script)}([ \w=.,/-]*)(?:#.*)?$", text, re.MULTILINE):
            return (script, *line[1].split())
    return (script,)
