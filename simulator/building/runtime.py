"""What is built once and shared by every program: the runtime library and the precompiled header."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from threading import Event

from kernlint.analyzer.targets import ASCEND910B, ASCEND950, Target
from kernlint.simulator.building.compiler import CompileError, Compiler
from kernlint.simulator.building.store import cache_folder, cached, digest
from kernlint.simulator.results import SimulationError, Status

SOURCES = Path(__file__).resolve().parent.parent / "runtime"
STAND_INS = SOURCES / "include"
ARCHITECTURES = {ASCEND950: 3510, ASCEND910B: 2201}

_PRELUDE = STAND_INS / "kernlint" / "prelude.h"
_CHIP_MACROS = {
    ASCEND950: ("-D__CCE_AICORE__=310", "-D__DAV_C310__", "-D__DAV_C310_VEC__", "-D__DAV_VEC__"),
    ASCEND910B: ("-D__CCE_AICORE__=220", "-D__DAV_C220_VEC__", "-D__DAV_VEC__"),
}
_COMMON_FLAGS = ("-std=gnu++17", "-w", "-fno-strict-aliasing", "-fwrapv", "-ffp-contract=off", "-fsigned-char")
_LIBRARY_FLAGS = (*_COMMON_FLAGS, "-O2", "-fPIC", "-fno-semantic-interposition", "-fvisibility-inlines-hidden")
_LINK_FLAGS = ("-shared",) if sys.platform == "darwin" else ("-shared", "-Wl,-Bsymbolic-functions")
_QUOTED_INCLUDE = re.compile(rb'^#\s*include "([^"]+)"', re.MULTILINE)
_MAX_JOBS = 8


@dataclass(frozen=True)
class Runtime:
    library: Path
    flags: tuple[str, ...]
    """For compiling a program against it."""


def prepare_runtime(compiler: Compiler, target: Target, cancel: Event | None, notify: Callable[[str], None]) -> Runtime:
    flags = _program_flags(compiler, target)
    try:
        library = _library(compiler, cancel, notify)
        header = _precompiled_header(compiler, flags, cancel)
    except CompileError as error:
        reason = f"{compiler.path} cannot build the simulator's runtime, which needs g++ 11 or clang++ 14 or later"
        raise SimulationError(Status.BUILD_ERROR, reason, str(error)) from None
    # g++ looks for NAME.gch before NAME, and needs no more than that.
    use_header = ("-include-pch", str(header)) if compiler.is_clang else ("-include", str(header.with_suffix("")))
    return Runtime(library, (*flags, *use_header))


@cache
def headers_digest() -> str:
    prefix = f"{STAND_INS}{os.sep}"
    return digest(*(data for path, data in _files().items() if str(path).startswith(prefix)))


def is_stand_in(name: str) -> bool:
    return STAND_INS / name in _files()


def _program_flags(compiler: Compiler, target: Target) -> tuple[str, ...]:
    # The work is in the library, so a program builds fastest unoptimised.
    flags = [
        *_COMMON_FLAGS,
        "-O0",
        "-pthread",
        f"-I{STAND_INS}",
        f"-D__NPU_ARCH__={ARCHITECTURES[target]}",
        *_CHIP_MACROS[target],
    ]
    if compiler.is_clang:
        flags += ["-Wno-everything", "-fms-extensions", "-Xclang", "-fno-pch-timestamp"]
    else:
        flags += ["-fpermissive", "-Wno-narrowing", "-fmax-errors=20", "-fno-diagnostics-show-caret"]
    if compiler.major_version >= (16 if compiler.is_clang else 12):
        flags.append("-ftrivial-auto-var-init=zero")  # the same run every time, even if the kernel forgets
    return tuple(flags)


@cache
def _files() -> dict[Path, bytes]:
    paths = sorted(Path(folder, name) for folder, _, names in os.walk(SOURCES) for name in names)
    return {path: path.read_bytes() for path in paths}


@cache
def _runtime_digest() -> str:
    return digest(*_files().values())


@cache
def _included_by(path: Path) -> list[Path]:
    names = [name.decode() for name in _QUOTED_INCLUDE.findall(_files()[path])]
    places = (Path(os.path.normpath(folder / name)) for name in names for folder in (path.parent, STAND_INS, SOURCES))
    return [place for place in places if place in _files()]


def _closure_digest(source: Path) -> str:
    """Of a source and the headers that it includes, so that a change recompiles only what it touches."""
    closure = [source]
    for path in closure:
        closure += [header for header in dict.fromkeys(_included_by(path)) if header not in closure]
    return digest(*(_files()[path] for path in closure))


def _library(compiler: Compiler, cancel: Event | None, notify: Callable[[str], None]) -> Path:
    name = f"runtime-{digest(compiler.identity, *_LIBRARY_FLAGS, _runtime_digest())}.so"

    def compile_one(source: Path) -> Path:
        def make(scratch: Path) -> Path:
            flags = (*_LIBRARY_FLAGS, f"-I{STAND_INS}", f"-I{SOURCES}")
            compiler.run([*flags, "-pipe", "-c", source, "-o", "object"], scratch, cancel)
            return scratch / "object"

        return cached(
            f"{source.stem}-{digest(compiler.identity, *_LIBRARY_FLAGS, _closure_digest(source))}.o", make, cancel
        )

    def link(scratch: Path) -> Path:
        sources = [path for path in _files() if path.suffix == ".cpp"]
        objects = []
        with ThreadPoolExecutor(min(os.cpu_count() or 1, _MAX_JOBS)) as pool:
            notify("building the runtime, once")
            for built in pool.map(compile_one, sources):
                objects.append(built)
                notify(f"building the runtime, once: {len(objects)} of {len(sources)} files")
        own_name = ["-install_name", cache_folder() / name] if sys.platform == "darwin" else []
        compiler.run([*_LINK_FLAGS, *own_name, *objects, "-o", "library"], scratch, cancel)
        return scratch / "library"

    return cached(name, link, cancel)


def _precompiled_header(compiler: Compiler, flags: tuple[str, ...], cancel: Event | None) -> Path:
    def make(scratch: Path) -> Path:
        compiler.run([*flags, "-x", "c++-header", _PRELUDE, "-o", "header"], scratch, cancel)
        return scratch / "header"

    return cached(f"prelude-{digest(compiler.identity, *flags, headers_digest())}.h.gch", make, cancel)
