"""Launches declared in the configuration's `[[launch]]` tables."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from kernlint.analyzer.options import Options
from kernlint.analyzer.project import Project
from kernlint.analyzer.targets import TARGETS, Target
from kernlint.launches.arguments import ArgumentReader
from kernlint.launches.calls import KernelCall
from kernlint.launches.companions import Unit
from kernlint.launches.model import Launch, Origin
from kernlint.launches.programs import is_program, program_launch
from kernlint.launches.tables import Table

_KERNEL_KEYS = ("entry", "cores", "tiling-key")
_KEYS = ("name", "file", "args", "target", "defines", "include-paths", "sources", "data", *_KERNEL_KEYS)
_MACRO_NAME = re.compile(r"[A-Za-z_]\w*(?:\([\w, .]*\))?", re.ASCII)


def declared_launches(path: Path, project: Project, options: Options) -> list[Launch]:
    """Every table is checked, whether or not it reaches `path`."""
    declared = [_Declaration(values, number, project, options) for number, values in enumerate(options.launches, 1)]
    return [declaration.launch for declaration in declared if declaration.reaches(path)]


class _Declaration:
    def __init__(self, values: Mapping[str, Any], number: int, project: Project, options: Options) -> None:
        self.project = project
        self.options = options
        self.folder = options.config_dir or project.root
        self.table = table = Table(values, f"[[launch]] number {number}", _KEYS)
        self.file = self._path(table.get("file", str))
        if not project.exists(self.file):
            raise table.error(f"there is no file {self.file}")
        launch = self._kernel() if "entry" in values else self._program()
        self.launch = replace(
            launch,
            name=table.get("name", str, f"{launch.name}#{number}"),
            origin=Origin.CONFIGURATION,
            target=self._target(),
            defines={**launch.defines, **self._defines()},
            include_paths=(*map(self._path, table.strings("include-paths")), *launch.include_paths),
            extra_sources=self._existing("sources") or launch.extra_sources,
            data_files={**launch.data_files, **{path.name: path for path in self._existing("data")}},
        )

    def reaches(self, path: Path) -> bool:
        roots = (self.file, *self.launch.extra_sources)
        include_paths = (*self.launch.include_paths, *self.options.include_paths)
        return path in roots or any(path in Unit(root, self.project, include_paths).files for root in roots)

    def _path(self, name: str) -> Path:
        return Path(os.path.normpath(self.folder / name))

    def _program(self) -> Launch:
        if not is_program(self.file, self.project, self.options):
            raise self.table.error(f"{self.file.name} has no `main()`, so `entry` must name its kernel")
        if key := next((key for key in _KERNEL_KEYS if key in self.table.values), None):
            raise self.table.error(f"`{key}` needs `entry`")
        return program_launch(self.file, self.project, self.options, self.table.strings("args"))

    def _kernel(self) -> Launch:
        table, reader = self.table, ArgumentReader(self.folder)
        entry = table.cpp_name("entry")
        listed = enumerate(table.get("args", list, []), 1)
        call = KernelCall(
            self.file,
            entry,
            tuple(reader.read(value, f"{table.place}, argument {number}") for number, value in listed),
            cores=table.integer("cores", 1, 65535, 1),
            tiling_key=table.integer("tiling-key", 0, (1 << 64) - 1, 0),
            structs=reader.structs,
        )
        return Launch(entry, Origin.CONFIGURATION, self.file.with_name("[[launch]]"), call=call)

    def _target(self) -> Target | None:
        name = self.table.get("target", str, "")
        chips = [target.name for target in TARGETS.values() if target.family == "ascend"]
        if name and name not in chips:
            raise self.table.error(f"`target` must be one of {', '.join(chips)}, not `{name}`")
        return TARGETS.get(name)

    def _defines(self) -> dict[str, str]:
        defines = self.table.get("defines", dict, {})
        for name, value in defines.items():
            if not _MACRO_NAME.fullmatch(name) or isinstance(value, (list, dict)) or "\n" in str(value):
                raise self.table.error(f"`defines` must map macro names to one-line values, not {name} = {value!r}")
        return {name: str(int(value) if isinstance(value, bool) else value) for name, value in defines.items()}

    def _existing(self, key: str) -> tuple[Path, ...]:
        paths = tuple(map(self._path, self.table.strings(key)))
        if missing := next((path for path in paths if not os.path.exists(path)), None):  # noqa: PTH110 - never raises
            raise self.table.error(f"there is no file {missing}")
        return paths
