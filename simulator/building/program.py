"""Builds one launch's executable, or finds it in the cache."""

from __future__ import annotations

import json
import os
import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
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
from kernlint.simulator.building.runtime import LINK_FLAGS, prepare_runtime
from kernlint.simulator.building.sides import CUBE_USE_SYMBOL, Sides, sides_of
from kernlint.simulator.building.simt import uses_simt
from kernlint.simulator.building.store import cached, digest, folder_stamps, mark_used
from kernlint.simulator.building.translate import DEVICE_SUFFIX, HOST_SUFFIX
from kernlint.simulator.results import SimulationError, Status


@dataclass(frozen=True)
class Built:
    executable: Path
    environment: Mapping[str, str]
    cube_failure: SimulationError | None
    """Why there is no code for cube cores, should the program start any."""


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

    @cached_property
    def _sides(self) -> Sides:
        return sides_of(self._files.values())

    def build(self, target: Target, cancel: Event | None, notify: Callable[[str], None]) -> Built:
        """Raises `SimulationError`."""
        compiler = find_compiler()
        runtime = prepare_runtime(compiler, target, cancel, notify, uses_simt(self._files.values()))
        sides = self._sides if target.model.architecture == target.architecture else Sides()

        def compiled(for_cubes: bool, *flags: str) -> Path:
            arguments = [*runtime.flags, *flags, *linker_flags(compiler), "-pipe", *self._units, str(runtime.library)]
            files = self._files | {name: sides.macros(for_cubes) + data for name, data in self._units.items()}

            def make(scratch: Path) -> Path:
                notify("building")
                _compile(compiler, [*arguments, "-o", "program"], files, scratch, cancel)
                return scratch / "program"

            contents = (part for file in files.items() for part in file)
            return cached(f"program-{digest(*arguments, *contents)}", make, cancel)

        executable = compiled(sides.main_is_for_cubes)
        second = _attempt(lambda: compiled(True, *LINK_FLAGS), executable, cancel) if sides.has_second_build else None
        return _with_cube_build(executable, second, sides)


def _attempt(build: Callable[[], Path], executable: Path, cancel: Event | None) -> Path | SimulationError:
    """A kernel that starts no cube core runs even if its code for them does not build. That failure is kept too."""
    note = executable.with_name(f"{executable.name}-rejected")
    if mark_used(note):
        status, reason, details = json.loads(note.read_bytes())
        return SimulationError(Status(status), reason, details)
    try:
        return build()
    except SimulationError as error:
        if error.depends_on_machine or error.status.is_machine_failure:
            raise
        failure = error

    def make(scratch: Path) -> Path:
        (scratch / "note").write_text(json.dumps([failure.status.value, str(failure), failure.details]))
        return scratch / "note"

    cached(note.name, make, cancel)
    return failure


def _with_cube_build(executable: Path, second: Path | SimulationError | None, sides: Sides) -> Built:
    environment = {}
    builds = [executable]
    if isinstance(second, Path):
        environment["KERNLINT_CUBE_BUILD"] = str(second)
        builds.append(second)
    elif second:
        environment["KERNLINT_CUBE_BUILD_FAILED"] = "1"
    failure = second if isinstance(second, SimulationError) else None
    # As with the vendor, a product counts only if it is left in the code after dead branches have gone.
    if sides.untyped_ratio is not None and (failure or any(CUBE_USE_SYMBOL in each.read_bytes() for each in builds)):
        environment["KERNLINT_UNTYPED_RATIO"] = str(sides.untyped_ratio)
    return Built(executable, environment, failure)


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
            raise explain_failure(output)


def define_lines(defines: Mapping[str, str]) -> bytes:
    # In the source, not on the command line, so that one precompiled header serves every launch.
    lines = (f"#undef {name.partition('(')[0]}\n#define {name} {value}\n" for name, value in defines.items())
    return os.fsencode("".join(lines))


def linker_flags(compiler: Compiler) -> tuple[str, ...]:
    """The default linker takes as long as compiling a small kernel."""
    return ("-fuse-ld=gold",) if shutil.which("ld.gold", path=str(Path(compiler.path).parent)) else ()
