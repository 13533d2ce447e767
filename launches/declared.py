"""Launches declared in the configuration's `[[launch]]` tables."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from kernlint.analyzer.cpp.declarations import Function
from kernlint.analyzer.cpp.symbols import outline
from kernlint.analyzer.dependencies import is_folder
from kernlint.analyzer.options import Options
from kernlint.analyzer.project import Project
from kernlint.analyzer.source import SourceError
from kernlint.analyzer.targets import TARGETS, Target
from kernlint.launches.arguments import ArgumentReader
from kernlint.launches.calls import Argument, KernelCall
from kernlint.launches.companions import SourceWithIncludes
from kernlint.launches.model import Launch, Origin
from kernlint.launches.notation import value_text
from kernlint.launches.operators import Operator
from kernlint.launches.programs import is_program, program_launch
from kernlint.launches.requests import Request
from kernlint.launches.tables import Table

_KERNEL_KEYS = ("entry", "cores", "tiling-key")
_CASE_KEYS = ("input", "attr", "reference")
_KEYS = ("name", "file", "args", "target", "defines", "include-paths", "sources", "data", *_KERNEL_KEYS, *_CASE_KEYS)
_REALS = ("float", "double", "half", "bfloat16_t")
_MACRO_NAME = re.compile(r"[A-Za-z_]\w*(?:\([\w, .]*\))?", re.ASCII)


def declared_launches(path: Path, project: Project, options: Options) -> list[Launch]:
    """The tables that launch a program or a kernel. Every table is checked, whether or not it reaches `path`."""
    return [each.launch for each in _declarations(project, options) if each.launch and each.reaches(path)]


def requests_for(operator: Operator, project: Project, options: Options) -> list[Request]:
    """What the operator is asked to run on: the flags, or else the tables that give it a case. Raises `LaunchError`."""
    flagged = Request.from_flags(options)
    declared = [each.request for each in _declarations(project, options) if each.request and each.operator == operator]
    if flagged.names_a_case or not declared:
        return [flagged]
    return [replace(request, reference=flagged.reference or request.reference) for request in declared]


def launcher_requests(path: Path, project: Project, options: Options) -> list[Request]:
    """The tables that give a case to a launcher in a Triton file. Raises `LaunchError`."""
    return [each.request for each in _declarations(project, options) if each.request and each.file == path]


def _declarations(project: Project, options: Options) -> list[_DeclaredLaunch]:
    return [_DeclaredLaunch(values, number, project, options) for number, values in enumerate(options.launches, 1)]


class _DeclaredLaunch:
    def __init__(self, values: Mapping[str, Any], number: int, project: Project, options: Options) -> None:
        self.project = project
        self.options = options
        self.number = number
        self.folder = options.config_dir or project.root
        self.table = table = Table(values, f"[[launch]] number {number}", _KEYS)
        self.is_python = str(values.get("file")).endswith(".py")
        gives_case = self.is_python or any(key in values for key in _CASE_KEYS)
        self.file = self._path(table.get("file", str, "." if gives_case else None))
        if not project.exists(self.file) and not (gives_case and self.file.is_dir()):
            raise table.error(f"there is no file {self.file}")
        self.operator = None if self.is_python else Operator.at(self.file)
        self.request = self._launcher_request() if self.is_python else self._request() if gives_case else None
        self.launch = None if gives_case else self._launch()

    def _launch(self) -> Launch:
        launch = self._kernel() if "entry" in self.table.values else self._program()
        return replace(
            launch,
            name=self.table.get("name", str, f"{launch.name}#{self.number}"),
            origin=Origin.CONFIGURATION,
            target=self._target() or launch.target,
            defines={**launch.defines, **self._defines()},
            include_paths=(*self._include_paths(), *launch.include_paths),
            extra_sources=self._existing("sources") or launch.extra_sources,
            data_files={**launch.data_files, **{path.name: path for path in self._existing("data")}},
        )

    def _launcher_request(self) -> Request:
        table = self.table
        if key := next((key for key in table.values if key not in ("name", "file", "entry", *_CASE_KEYS)), None):
            raise table.error(f"`{key}` does not apply to a Triton file")
        reference = table.get("reference", str, "")
        return Request(
            Origin.CONFIGURATION,
            self._assignments("input"),
            self._assignments("attr"),
            reference and str(self._path(reference)),
            table.get("name", str, f"{self.file.stem}#{self.number}"),
            entry=table.get("entry", str, ""),
        )

    def _request(self) -> Request:
        table = self.table
        if key := next((key for key in ("args", "sources", "data", *_KERNEL_KEYS) if key in table.values), None):
            raise table.error(
                f"`{key}` cannot stand beside `input`, `attr` or `reference`, with which the host decides"
            )
        if self.operator is None:
            raise table.error("`file` must be an operator's folder, with op_host and op_kernel, or a file in those")
        reference = table.get("reference", str, "")
        return Request(
            Origin.CONFIGURATION,
            self._assignments("input"),
            self._assignments("attr"),
            reference and str(self._path(reference)),
            table.get("name", str, f"{self.operator.folder.name}#{self.number}"),
            self._target(),
            self._defines(),
            self._include_paths(),
        )

    def _assignments(self, key: str) -> tuple[str, ...]:
        """From a table of values by name, or from strings as the flag takes them."""
        given = self.table.values.get(key, {})
        if not isinstance(given, dict):
            return (given,) if isinstance(given, str) else self.table.strings(key)
        listed = {
            name: value if key == "input" and isinstance(value, list) else [value] for name, value in given.items()
        }
        return tuple(f"{name}={value_text(value)}" for name, values in listed.items() for value in values)

    def _include_paths(self) -> tuple[Path, ...]:
        return tuple(map(self._path, self.table.strings("include-paths")))

    def reaches(self, path: Path) -> bool:
        assert self.launch is not None
        roots = (self.file, *self.launch.extra_sources)
        include_paths = (*self.launch.include_paths, *self.options.include_paths)
        return path in roots or any(
            path in SourceWithIncludes(root, self.project, include_paths).files for root in roots
        )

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
            self._as_declared(
                entry, [reader.read(value, f"{table.place}, argument {number}") for number, value in listed]
            ),
            cores=table.integer("cores", 1, 65535, 1),
            tiling_key=table.integer("tiling-key", 0, (1 << 64) - 1, 0),
            structs=reader.structs,
        )
        return Launch(entry, Origin.CONFIGURATION, self.file.with_name("[[launch]]"), call=call)

    def _as_declared(self, entry: str, arguments: list[Argument]) -> tuple[Argument, ...]:
        """Makes `3` a float where the kernel takes one, so that the verifier can put a fraction in its place."""
        try:
            named = outline(self.project, self.file).by_name.get(entry.partition("<")[0].strip(), [])
        except SourceError:
            named = []
        kernels = (each for each in named if isinstance(each, Function) and len(each.parameters) == len(arguments))
        types = [(at, each.type) for kernel in kernels for at, each in enumerate(kernel.parameters)]
        reals = {at for at, kind in types if kind.name in _REALS and not kind.pointer}
        return tuple(float(each) if at in reals and type(each) is int else each for at, each in enumerate(arguments))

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
        if missing := next((path for path in paths if not (is_folder(path) or self.project.exists(path))), None):
            raise self.table.error(f"there is no file {missing}")
        return paths
