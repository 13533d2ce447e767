"""The runtime's files, and what is compiled from them once and shared by every program.

The compiler reads copies of the files, named by their contents. So installations share what is built, and an upgrade
under a running process cannot mix two versions.
"""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, cached_property
from pathlib import Path
from threading import Event

from kernlint.analyzer.cpp.directives import lex
from kernlint.simulator.building.compiler import CompileError, Compiler
from kernlint.simulator.building.store import cached, digest
from kernlint.simulator.results import SimulationError, Status

STAND_IN_MARK = f"{os.sep}stand-ins-"
"""In the path of every stand-in header that the compiler reads."""
COMMON_FLAGS = ("-std=gnu++17", "-fno-strict-aliasing", "-fwrapv", "-ffp-contract=off", "-fsigned-char")

_SOURCES = Path(__file__).resolve().parent.parent / "runtime"
_MAX_JOBS = 8
_STANDARD_HEADERS = "algorithm array cmath cstring deque functional map memory optional set string unordered_map vector"
"""Precompiled for the runtime's own files, most of which take less time to compile than these do."""


class RuntimeTree:
    """Some of the runtime's files. All their `include` folders are laid over one another."""

    def __init__(self, title: str, holds: Callable[[str], bool], flags: Sequence[str]) -> None:
        self._title = title
        self._holds = holds
        self._flags = (*COMMON_FLAGS, "-w", *flags)

    @cached_property
    def _files(self) -> dict[str, bytes]:
        paths = (f"{folder}/{name}" for folder, _, names in os.walk(_SOURCES) for name in names)
        held = sorted(filter(self._holds, (path.removeprefix(f"{_SOURCES}/") for path in paths)))
        return {re.sub(r".*/include/", "include/", path): (_SOURCES / path).read_bytes() for path in held}

    @cached_property
    def stand_ins(self) -> dict[str, bytes]:
        """By the name that includes them."""
        files = self._files.items()
        return {name.removeprefix("include/"): data for name, data in files if name.startswith("include/")}

    @cached_property
    def _stand_ins_digest(self) -> str:
        return digest(*self.stand_ins, *self.stand_ins.values())

    def identity(self, compiler: Compiler) -> str:
        return digest(compiler.identity, self._digest)

    @cached_property
    def _digest(self) -> str:
        return digest(*self._flags, *self._files, *self._files.values())

    def objects(
        self, compiler: Compiler, cancel: Event | None, notify: Callable[[str], None], under: str = ""
    ) -> list[Path]:
        folder = _copy_of("sources", self._files, cancel, self._digest)
        sources = [path for path in self._files if path.startswith(under) and path.endswith(".cpp")]
        objects: list[Path] = []
        with ThreadPoolExecutor(min(os.cpu_count() or 1, _MAX_JOBS)) as pool:
            notify(f"building {self._title}, once")
            for built in pool.map(lambda source: self._object(compiler, folder, source, cancel), sources):
                objects.append(built)
                notify(f"building {self._title}, once: {len(objects)} of {len(sources)} files")
        return objects

    def program_flags(
        self, compiler: Compiler, prelude: str, extra: Sequence[str], cancel: Event | None
    ) -> tuple[str, ...]:
        """For compiling the user's code against the stand-ins, with the header `prelude` precompiled."""
        stand_ins = _copy_of("stand-ins", self.stand_ins, cancel, self._stand_ins_digest)
        flags = (*_lenient_flags(compiler), *extra, f"-I{stand_ins}")
        return (*flags, *_precompiled(compiler, stand_ins / prelude, flags, cancel))

    def _object(self, compiler: Compiler, folder: Path, source: str, cancel: Event | None) -> Path:
        def make(scratch: Path) -> Path:
            text = "".join(f"#include <{name}>\n" for name in _STANDARD_HEADERS.split()).encode()
            header = _copy_of("standard", {"standard.h": text}, cancel, digest(text)) / "standard.h"
            standard = _precompiled(compiler, header, self._flags, cancel)
            flags = (*self._flags, *standard, f"-I{folder / 'include'}", f"-I{folder}")
            compiler.run([*flags, "-pipe", "-c", folder / source, "-o", "object"], scratch, cancel)
            return scratch / "object"

        key = digest(compiler.identity, *self._flags, self._closure_digest(source))
        return cached(f"{Path(source).stem}-{key}.o", make, cancel)

    def _closure_digest(self, source: str) -> str:
        """Of a source and the headers that it includes, so that a change recompiles only what it touches."""
        closure = [source]
        for path in closure:
            closure += [header for header in self._included_by(path) if header not in closure]
        return digest(*(self._files[path] for path in closure))

    def _included_by(self, path: str) -> list[str]:
        names = _quoted_includes(self._files[path])
        folders = (posixpath.dirname(path), "include", "")
        places = (posixpath.normpath(posixpath.join(folder, name)) for name in names for folder in folders)
        return [place for place in dict.fromkeys(places) if place in self._files]


def _precompiled(compiler: Compiler, header: Path, flags: Sequence[str], cancel: Event | None) -> tuple[str, ...]:
    """The flags that include it in a file that is compiled with `flags`."""
    ageless = ("-Xclang", "-fno-pch-timestamp") if compiler.is_clang else ()

    def make(scratch: Path) -> Path:
        compiler.run([*flags, *ageless, "-c", "-x", "c++-header", header, "-o", "header"], scratch, cancel)
        return scratch / "header"

    built = cached(f"{header.stem}-{digest(compiler.identity, str(header), *flags)}.h.gch", make, cancel)
    # g++ looks for NAME.gch before NAME, and needs no more than that.
    return ("-include-pch", str(built)) if compiler.is_clang else ("-include", str(built.with_suffix("")))


@cache
def _quoted_includes(data: bytes) -> list[str]:
    return [include.name for include in lex(data).includes if include.quoted]


@contextmanager
def blaming(compiler: Compiler) -> Iterator[None]:
    """Our own files compile, so if they do not, the compiler is too old."""
    try:
        yield
    except CompileError as error:
        reason = f"{compiler.path} cannot build the simulator's runtime, which needs g++ 11 or clang++ 14 or later"
        raise SimulationError(Status.BUILD_ERROR, reason, str(error)) from None


def _lenient_flags(compiler: Compiler) -> list[str]:
    # The work is in the library, so a program builds fastest unoptimised.
    flags = [*COMMON_FLAGS, "-O0", "-pthread"]
    if compiler.is_clang:
        flags += ["-Wno-everything", "-W#pragma-messages", "-fms-extensions"]
    else:
        flags += ["-w", "-fpermissive", "-Wno-narrowing", "-fmax-errors=20", "-fno-diagnostics-show-caret"]
    if compiler.major_version >= (16 if compiler.is_clang else 12):
        flags.append("-ftrivial-auto-var-init=zero")  # the same run every time, even if the kernel forgets
    return flags


def _copy_of(label: str, files: Mapping[str, bytes], cancel: Event | None, key: str) -> Path:
    """`key` changes with the files."""

    def make(scratch: Path) -> Path:
        for name, data in files.items():
            (scratch / label / name).parent.mkdir(parents=True, exist_ok=True)
            (scratch / label / name).write_bytes(data)
        return scratch / label

    return cached(f"{label}-{key}", make, cancel)
