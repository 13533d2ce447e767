"""What is built once and shared by every program: the runtime library and the precompiled header.

The compiler reads copies of the runtime's files, named by their contents. So installations share what is built, and
an upgrade under a running process cannot mix two versions.
"""

from __future__ import annotations

import os
import posixpath
import re
import sys
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from threading import Event

from kernlint.analyzer.targets import Target
from kernlint.simulator.building.compiler import CompileError, Compiler
from kernlint.simulator.building.store import cache_folder, cached, digest
from kernlint.simulator.results import SimulationError, Status

STAND_IN_MARK = f"{os.sep}stand-ins-"
"""In the path of every stand-in header that the compiler reads."""

_SOURCES = Path(__file__).resolve().parent.parent / "runtime"
_CHIP_MACROS = {
    3510: ("-D__CCE_AICORE__=310", "-D__DAV_C310__", "-D__DAV_C310_VEC__", "-D__DAV_VEC__"),
    2201: ("-D__CCE_AICORE__=220", "-D__DAV_C220_VEC__", "-D__DAV_VEC__"),
    3002: ("-D__CCE_AICORE__=300", "-D__DAV_M300__"),
    2002: ("-D__CCE_AICORE__=200", "-D__DAV_M200__"),
}
_COMMON_FLAGS = ("-std=gnu++17", "-fno-strict-aliasing", "-fwrapv", "-ffp-contract=off", "-fsigned-char")
_LIBRARY_FLAGS = (*_COMMON_FLAGS, "-w", "-O2", "-fPIC", "-fno-semantic-interposition", "-fvisibility-inlines-hidden")
_LINK_FLAGS = ("-shared",) if sys.platform == "darwin" else ("-shared", "-Wl,-Bsymbolic-functions")
_QUOTED_INCLUDE = re.compile(rb'^#\s*include "([^"]+)"', re.MULTILINE)
_MAX_JOBS = 8


@dataclass(frozen=True)
class Runtime:
    library: Path
    flags: tuple[str, ...]
    """For compiling a program against it. With `library` they identify it."""


def prepare_runtime(compiler: Compiler, target: Target, cancel: Event | None, notify: Callable[[str], None]) -> Runtime:
    stand_ins = _copy_of("stand-ins", _stand_ins(), cancel)
    flags = (*_program_flags(compiler, target), f"-I{stand_ins}")
    try:
        library = _library(compiler, cancel, notify)
        header = _precompiled_header(compiler, flags, stand_ins / "kernlint" / "prelude.h", cancel)
    except CompileError as error:
        reason = f"{compiler.path} cannot build the simulator's runtime, which needs g++ 11 or clang++ 14 or later"
        raise SimulationError(Status.BUILD_ERROR, reason, str(error)) from None
    # g++ looks for NAME.gch before NAME, and needs no more than that.
    use_header = ("-include-pch", str(header)) if compiler.is_clang else ("-include", str(header.with_suffix("")))
    return Runtime(library, (*flags, *use_header))


def is_stand_in(name: str) -> bool:
    return name in _stand_ins()


def _program_flags(compiler: Compiler, target: Target) -> tuple[str, ...]:
    # The work is in the library, so a program builds fastest unoptimised.
    flags = [
        *_COMMON_FLAGS,
        "-O0",
        "-pthread",
        f"-D__NPU_ARCH__={target.architecture}",
        *_CHIP_MACROS[target.architecture],
    ]
    if compiler.is_clang:
        flags += ["-Wno-everything", "-W#pragma-messages", "-fms-extensions", "-Xclang", "-fno-pch-timestamp"]
    else:
        flags += ["-w", "-fpermissive", "-Wno-narrowing", "-fmax-errors=20", "-fno-diagnostics-show-caret"]
    if compiler.major_version >= (16 if compiler.is_clang else 12):
        flags.append("-ftrivial-auto-var-init=zero")  # the same run every time, even if the kernel forgets
    return tuple(flags)


@cache
def _files() -> dict[str, bytes]:
    """By path within the runtime's folder."""
    paths = sorted(f"{folder}/{name}" for folder, _, names in os.walk(_SOURCES) for name in names)
    return {path.removeprefix(f"{_SOURCES}/"): Path(path).read_bytes() for path in paths}


@cache
def _stand_ins() -> dict[str, bytes]:
    return {name.removeprefix("include/"): data for name, data in _files().items() if name.startswith("include/")}


def _digest_of(files: Mapping[str, bytes]) -> str:
    return digest(*files, *files.values())


def _copy_of(label: str, files: Mapping[str, bytes], cancel: Event | None) -> Path:
    def make(scratch: Path) -> Path:
        for name, data in files.items():
            (scratch / label / name).parent.mkdir(parents=True, exist_ok=True)
            (scratch / label / name).write_bytes(data)
        return scratch / label

    return cached(f"{label}-{_digest_of(files)}", make, cancel)


@cache
def _included_by(path: str) -> list[str]:
    names = [name.decode() for name in _QUOTED_INCLUDE.findall(_files()[path])]
    folders = (posixpath.dirname(path), "include", "")
    places = (posixpath.normpath(posixpath.join(folder, name)) for name in names for folder in folders)
    return [place for place in dict.fromkeys(places) if place in _files()]


def _closure_digest(source: str) -> str:
    """Of a source and the headers that it includes, so that a change recompiles only what it touches."""
    closure = [source]
    for path in closure:
        closure += [header for header in _included_by(path) if header not in closure]
    return digest(*(_files()[path] for path in closure))


def _object(compiler: Compiler, folder: Path, source: str, cancel: Event | None) -> Path:
    def make(scratch: Path) -> Path:
        flags = (*_LIBRARY_FLAGS, f"-I{folder / 'include'}", f"-I{folder}")
        compiler.run([*flags, "-pipe", "-c", folder / source, "-o", "object"], scratch, cancel)
        return scratch / "object"

    key = digest(compiler.identity, *_LIBRARY_FLAGS, _closure_digest(source))
    return cached(f"{Path(source).stem}-{key}.o", make, cancel)


def _library(compiler: Compiler, cancel: Event | None, notify: Callable[[str], None]) -> Path:
    name = f"runtime-{digest(compiler.identity, *_LIBRARY_FLAGS, _digest_of(_files()))}.so"

    def link(scratch: Path) -> Path:
        folder = _copy_of("sources", _files(), cancel)
        sources = [path for path in _files() if path.endswith(".cpp")]
        objects: list[Path] = []
        with ThreadPoolExecutor(min(os.cpu_count() or 1, _MAX_JOBS)) as pool:
            notify("building the runtime, once")
            for built in pool.map(lambda source: _object(compiler, folder, source, cancel), sources):
                objects.append(built)
                notify(f"building the runtime, once: {len(objects)} of {len(sources)} files")
        own_name = ["-install_name", str(cache_folder() / name)] if sys.platform == "darwin" else []
        compiler.run([*_LINK_FLAGS, *own_name, *objects, "-o", "library"], scratch, cancel)
        return scratch / "library"

    return cached(name, link, cancel)


def _precompiled_header(compiler: Compiler, flags: tuple[str, ...], prelude: Path, cancel: Event | None) -> Path:
    def make(scratch: Path) -> Path:
        compiler.run([*flags, "-c", "-x", "c++-header", prelude, "-o", "header"], scratch, cancel)
        return scratch / "header"

    return cached(f"prelude-{digest(compiler.identity, *flags)}.h.gch", make, cancel)
