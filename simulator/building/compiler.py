"""Finds and runs the host's C++ compiler."""

from __future__ import annotations

import os
import shlex
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import takewhile
from pathlib import Path
from threading import Event

from kernlint.simulator.confine import Ending, Limits, run_confined, scratch_folder
from kernlint.simulator.results import SimulationError, Status

_INSTALL = (
    "install the command line tools with `xcode-select --install`"
    if sys.platform == "darwin"
    else "install g++ 11 or clang++ 14 or later, for example with `apt install g++`"
)
_LIMITS = Limits(seconds=1200)
_PASSED_ON = ("LD_LIBRARY_PATH", "SDKROOT", "DEVELOPER_DIR")
_STATUS_OF = {Ending.TIMEOUT: Status.TIMEOUT, Ending.MEMORY: Status.MEMORY, Ending.CANCELLED: Status.CANCELLED}


class CompileError(Exception):
    """The compiler rejected the code. The argument is what it printed."""


@dataclass(frozen=True)
class Compiler:
    path: str
    identity: str
    """Changes when the compiler does."""
    is_clang: bool
    major_version: int
    header_folders: tuple[str, ...] = ()
    """Where it looks for system headers."""
    flags: tuple[str, ...] = ()
    """Those that came with it in CXX."""

    def run(self, arguments: Sequence[str | Path], scratch: Path, cancel: Event | None) -> None:
        command = [self.path, *self.flags, *arguments]
        outcome = run_confined(command, scratch, env=_environment(), limits=_LIMITS, cancel=cancel)
        if outcome.ending in _STATUS_OF:
            raise SimulationError(_STATUS_OF[outcome.ending], f"the compiler {outcome.reason}")
        if outcome.exit_code != 0:
            raise CompileError(outcome.stderr or f"error: the compiler {outcome.reason}")


def _environment() -> dict[str, str]:
    # Messages are parsed, so they must be in English. A compiler cache could not write to its folder.
    passed = {name: os.environ[name] for name in _PASSED_ON if name in os.environ}
    return {**passed, "LC_ALL": "C", "CCACHE_DISABLE": "1"}


def find_compiler() -> Compiler:
    """The one that CXX names, else g++, clang++ or c++."""
    if os.name != "posix":
        raise SimulationError(Status.NO_COMPILER, "the simulator needs Linux or macOS; on Windows use WSL")
    named = os.environ.get("CXX", "").strip()
    for name, *flags in [_command(named)] if named else (["g++"], ["clang++"], ["c++"]):
        if (path := shutil.which(name)) and (compiler := _probe(str(Path(path).absolute()), tuple(flags))):
            return compiler
    problem = f"CXX names `{named}`, which is not a working C++ compiler" if named else "no C++ compiler was found"
    raise SimulationError(Status.NO_COMPILER, f"{problem}; {_INSTALL}")


def _command(text: str) -> list[str]:
    """The compiler and its flags, without a launcher such as ccache in front, which could not write to its folder."""
    try:
        words = [text] if shutil.which(text) else shlex.split(text)
    except ValueError:
        return [text]
    programs = len(list(takewhile(lambda word: not word.startswith("-"), words)))
    return words[max(programs - 1, 0) :]


@cache
def _probe(path: str, flags: tuple[str, ...]) -> Compiler | None:
    with scratch_folder() as scratch:
        outcome = run_confined([path, *flags, "-x", "c++", "-dM", "-E", "-v", os.devnull], scratch, env=_environment())
    macros = dict(line.split(maxsplit=2)[1:] for line in outcome.stdout.splitlines() if len(line.split()) > 2)
    version = macros.get("__clang_major__") or macros.get("__GNUC__")
    if outcome.exit_code != 0 or version is None:
        return None
    identity = f"{os.path.realpath(path)} {macros.get('__VERSION__')} {os.uname().machine} {flags}"
    searched = outcome.stderr.partition("<...> search starts here:")[2].partition("End of search list")[0]
    folders = tuple(line.strip() for line in searched.strip().splitlines())
    return Compiler(path, identity, "__clang__" in macros, int(version), folders, flags)
