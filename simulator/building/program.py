"""Builds one launch's executable, or finds it in the cache."""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path
from threading import Event

from kernlint.analyzer.options import Options
from kernlint.analyzer.project import Project
from kernlint.analyzer.targets import Target
from kernlint.launches.model import Launch
from kernlint.simulator.building.calls import main_text
from kernlint.simulator.building.compiler import CompileError, Compiler, find_compiler
from kernlint.simulator.building.diagnose import explain_failure
from kernlint.simulator.building.launchers import with_launchers
from kernlint.simulator.building.mend import mended
from kernlint.simulator.building.mirror import Mirror
from kernlint.simulator.building.runtime import prepare_runtime
from kernlint.simulator.building.simt import uses_simt
from kernlint.simulator.building.store import cached, digest, folder_stamps
from kernlint.simulator.building.translate import DEVICE_SUFFIX, HOST_SUFFIX


class Program:
    """Everything that the compiler will read for a launch."""

    def __init__(self, launch: Launch, project: Project, options: Options) -> None:
        text = main_text(launch.call) if launch.call else launch.text
        paths = (*launch.include_paths, *options.include_paths)

        def copy() -> tuple[Mirror, list[str]]:
            mirror = Mirror(project, paths)
            main = mirror.add_file(launch.source) if text is None else mirror.add_text(launch.source, text)
            return mirror, [main, *map(mirror.add_file, launch.extra_sources)]

        # A program runs on many cases, and copying its files takes longer than most of those runs.
        mirror, names = project.remembered((Mirror, launch.source, launch.extra_sources, text, paths), copy)
        defines = define_lines({**options.defines, **launch.defines})
        self._units = {f"unit{i}.cpp": b'%b#include "%b"\n' % (defines, name.encode()) for i, name in enumerate(names)}
        self._files = {**with_launchers(mirror.files), **self._units}
        self.sources = [*mirror.sources, *launch.quoted]

    def key(self, target: Target) -> str:
        """A digest of the code and of the compiler that would build it. Raises `SimulationError`."""
        compiler = find_compiler()
        toolchain = (compiler.path, compiler.identity, folder_stamps(compiler.header_folders), target)
        files = (*self._files.items(), *((str(source.path), source.data) for source in self.sources))
        return digest(repr(toolchain), *(part for file in files for part in file))

    def build(self, target: Target, cancel: Event | None, notify: Callable[[str], None]) -> Path:
        """Raises `SimulationError`."""
        compiler = find_compiler()
        runtime = prepare_runtime(compiler, target, cancel, notify, uses_simt(self._files.values()))
        arguments = [*runtime.flags, *linker_flags(compiler), "-pipe", *self._units, str(runtime.library)]

        def make(scratch: Path) -> Path:
            notify("building")
            _compile(compiler, [*arguments, "-o", "program"], self._files, scratch, cancel)
            return scratch / "program"

        contents = (part for file in self._files.items() for part in file)
        return cached(f"program-{digest(*arguments, *contents)}", make, cancel)


def _compile(
    compiler: Compiler, arguments: list[str], files: Mapping[str, bytes], scratch: Path, cancel: Event | None
) -> None:
    while True:
        for name, data in files.items():
            (scratch / name).write_bytes(data)
        try:
            return compiler.run(arguments, scratch, cancel)
        except CompileError as error:
            output = str(error).replace(DEVICE_SUFFIX, "").replace(HOST_SUFFIX, "")
        before, files = files, mended(files, output)
        if files == before:
            raise explain_failure(output, files.values())


def define_lines(defines: Mapping[str, str]) -> bytes:
    # In the source, not on the command line, so that one precompiled header serves every launch.
    lines = (f"#undef {name.partition('(')[0]}\n#define {name} {value}\n" for name, value in defines.items())
    return os.fsencode("".join(lines))


def linker_flags(compiler: Compiler) -> tuple[str, ...]:
    """The default linker takes as long as compiling a small kernel."""
    return ("-fuse-ld=gold",) if shutil.which("ld.gold", path=str(Path(compiler.path).parent)) else ()
