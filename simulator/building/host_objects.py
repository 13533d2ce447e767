"""Compiles one file of host code to a cached object."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from threading import Event

from kernlint.analyzer.options import Options
from kernlint.analyzer.project import Project
from kernlint.analyzer.source import Source
from kernlint.simulator.building.compiler import CompileError, find_compiler
from kernlint.simulator.building.diagnose import errors_in
from kernlint.simulator.building.host_mirror import HostMirror
from kernlint.simulator.building.program import define_lines
from kernlint.simulator.building.runtime_tree import RuntimeTree, blaming
from kernlint.simulator.building.store import cached, digest

_TREE = RuntimeTree("the host's runtime", lambda path: path.startswith("host/"), ("-O1", "-fPIC"))
_COVERAGE = "-fsanitize-coverage=trace-pc,trace-cmp"
_TEST_FLAGS = ("-fno-sanitize-coverage=trace-pc,trace-cmp", "-fno-access-control")


@dataclass(frozen=True)
class CompiledHostFile:
    path: Path
    sources: Sequence[Source]
    """The file and the project's headers that it includes."""
    object: Path | None
    errors: str = ""
    """What the compiler said, if there is no object."""


class HostCompiler:
    """Its methods raise `SimulationError` only if the compiler itself fails."""

    def __init__(
        self,
        project: Project,
        options: Options,
        include_paths: Sequence[Path],
        cancel: Event | None,
        notify: Callable[[str], None],
    ) -> None:
        self.compiler = find_compiler()
        self.cancel = cancel
        self._project = project
        self._defines = define_lines(options.defines)
        self._include_paths = (*options.include_paths, *include_paths)
        self._notify = notify

    @cached_property
    def runtime_identity(self) -> str:
        return _TREE.identity(self.compiler)

    def runtime_objects(self, *folders: str) -> list[Path]:
        with blaming(self.compiler):
            found = (_TREE.objects(self.compiler, self.cancel, self._notify, f"host/{name}/") for name in folders)
            return [path for objects in found for path in objects]

    @cached_property
    def _flags(self) -> tuple[str, ...]:
        with blaming(self.compiler):
            return _TREE.program_flags(self.compiler, "kernlint/host_prelude.h", (_COVERAGE,), self.cancel)

    def compile(self, path: Path, *, is_test: bool = False) -> CompiledHostFile:
        flags = (*self._flags, *(_TEST_FLAGS if is_test else ()))
        mirror = HostMirror(self._project, self._include_paths)
        unit = b'%b#include "%b"\n' % (self._defines, os.fsencode(mirror.add_file(path)))
        files = {**mirror.files, "unit.cpp": unit}

        def make(scratch: Path) -> Path:
            self._notify(f"building {path.name}")
            for name, data in files.items():
                (scratch / name).write_bytes(data)
            (product := scratch / "product").mkdir()
            try:
                self.compiler.run([*flags, "-pipe", "-c", "unit.cpp", "-o", "product/unit.o"], scratch, self.cancel)
            except CompileError as error:
                # A full disk is no fact about the file, so it is not kept.
                if not any(complaint.line for complaint in errors_in(str(error))):
                    raise
                (product / "errors").write_text(str(error), encoding="utf-8")
            return product

        try:
            product = cached(f"host-unit-{digest(*flags, *files, *files.values())}", make, self.cancel)
        except CompileError as error:
            return CompiledHostFile(path, mirror.sources, None, str(error))
        if (product / "errors").exists():
            return CompiledHostFile(path, mirror.sources, None, (product / "errors").read_text(encoding="utf-8"))
        return CompiledHostFile(path, mirror.sources, product / "unit.o")
