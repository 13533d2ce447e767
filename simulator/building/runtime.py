"""The runtime that kernels are built against: a library and a precompiled header."""

from __future__ import annotations

import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from threading import Event

from kernlint.analyzer.targets import Target
from kernlint.simulator.building.compiler import Compiler
from kernlint.simulator.building.runtime_tree import RuntimeTree, blaming
from kernlint.simulator.building.simt import watching_flags
from kernlint.simulator.building.store import cache_folder, cached

_CHIP_MACROS = {
    3510: ("-D__CCE_AICORE__=310", "-D__DAV_C310__", "-D__DAV_C310_VEC__", "-D__DAV_VEC__"),
    2201: ("-D__CCE_AICORE__=220", "-D__DAV_C220_VEC__", "-D__DAV_VEC__"),
    3002: ("-D__CCE_AICORE__=300", "-D__DAV_M300__"),
    2002: ("-D__CCE_AICORE__=200", "-D__DAV_M200__"),
}
LINK_FLAGS = ("-shared",) if sys.platform == "darwin" else ("-shared", "-Wl,-Bsymbolic-functions")
_TREE = RuntimeTree(
    "the runtime",
    lambda path: not path.startswith("host/") or path.startswith("host/shared/"),
    ("-O2", "-fPIC", "-fno-semantic-interposition", "-fvisibility-inlines-hidden"),
)


@dataclass(frozen=True)
class Runtime:
    library: Path
    flags: tuple[str, ...]
    """For compiling a program against it. With `library` they identify it."""


def prepare_runtime(
    compiler: Compiler, target: Target, cancel: Event | None, notify: Callable[[str], None], simt: bool = False
) -> Runtime:
    macros = ("-fPIC", f"-D__NPU_ARCH__={target.architecture}", *_CHIP_MACROS[target.architecture])
    with blaming(compiler):
        library = _library(compiler, cancel, notify)
        watching = watching_flags(compiler) if simt and target.architecture == 3510 else ()
        # Only clang needs a precompiled header that was made with the same instrumentation.
        flags = _TREE.program_flags(compiler, "kernlint/prelude.h", macros + watching * compiler.is_clang, cancel)
        return Runtime(library, flags + watching * (not compiler.is_clang) + ("-include", "kernlint/simt.h") * simt)


def chip_macros(target: Target) -> dict[str, str]:
    """Those by which a kernel tells what it is built for."""
    flags = (flag.removeprefix("-D").partition("=") for flag in _CHIP_MACROS[target.architecture])
    return {"__NPU_ARCH__": str(target.architecture), **{name: value or "1" for name, _, value in flags}}


def is_stand_in(name: str) -> bool:
    return name in _TREE.stand_ins


def _library(compiler: Compiler, cancel: Event | None, notify: Callable[[str], None]) -> Path:
    name = f"runtime-{_TREE.identity(compiler)}.so"

    def link(scratch: Path) -> Path:
        objects = _TREE.objects(compiler, cancel, notify)
        own_name = ["-install_name", str(cache_folder() / name)] if sys.platform == "darwin" else []
        compiler.run([*LINK_FLAGS, *own_name, *objects, "-ldl", "-o", "library"], scratch, cancel)
        return scratch / "library"

    return cached(name, link, cancel)
