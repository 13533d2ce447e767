"""Links host objects into a program. A function that nothing defines is an error only when it is called."""

from __future__ import annotations

import json
import os
import re
import shutil
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from kernlint.simulator.building.compiler import CompileError
from kernlint.simulator.building.diagnose import explain_failure
from kernlint.simulator.building.host_objects import HostCompiler
from kernlint.simulator.building.program import linker_flags
from kernlint.simulator.building.store import cached, digest
from kernlint.simulator.confine import run_confined
from kernlint.simulator.results import SimulationError, Status

_UNDEFINED = re.compile(r"undefined (?:reference to [`']|symbol: )([\w.$]+)|^\s+\"([\w.$]+)\", referenced from", re.M)
# The toolkit builds definitions, inference and tiling as separate libraries, so they may define the same name.
_FLAGS = ("-Wl,--no-demangle",) if sys.platform == "darwin" else ("-Wl,--no-demangle", "-Wl,-z,muldefs")
_NOT_THE_OPERATORS = re.compile(
    r"_?_ZZ?N?K?(?:St|S[absiod]|9__gnu_cxx|2kl|2fe|7AscendC|16platform_ascendc|8nlohmann|3Ops4Base"
    r"|2ge(?:9TypeUtils|5Shape|12AscendString)|4gert)"
)


@dataclass(frozen=True)
class Linked:
    folder: Path
    undefined: Mapping[str, str]
    """Symbols, with their names as C++ spells them. If there are any, there is no program."""

    @property
    def program(self) -> Path:
        return self.folder / "program"

    @property
    def functions(self) -> Path:
        """Where the operator's own functions start and end, counted from `main`."""
        return self.folder / "functions"


def link_host(host: HostCompiler, objects: Sequence[Path], main: str, unresolved: Mapping[str, str]) -> Linked:
    """`main` names a folder of the host's runtime. Each `unresolved` symbol reports its text when it is called."""
    stubs = _stubs(unresolved)

    def make(scratch: Path) -> Path:
        (product := scratch / "product").mkdir()
        (scratch / "stubs.cpp").write_text(stubs, encoding="utf-8")
        inputs: list[str | Path] = [*host.runtime_objects("shared", "api", main), *objects]
        inputs += ["stubs.cpp"] if unresolved else []
        undefined: dict[str, str] = {}
        try:
            arguments: list[str | Path] = [
                *linker_flags(host.compiler),
                *_FLAGS,
                "-pthread",
                *inputs,
                "-o",
                "product/program",
            ]
            host.compiler.run(arguments, scratch, host.cancel)
        except CompileError as error:
            symbols = sorted({plain or quoted for plain, quoted in _UNDEFINED.findall(str(error))})
            if not symbols:
                raise explain_failure(str(error)) from None
            undefined = dict(zip(symbols, _tool(host, scratch, "c++filt", *symbols), strict=True))
        else:
            (product / "functions").write_text(_own_functions(_tool(host, scratch, "nm", "-n", "product/program")))
        (product / "undefined").write_text(json.dumps(undefined))
        return product

    key = digest(host.runtime_identity, main, stubs, *map(str, objects))
    folder = cached(f"host-program-{key}", make, host.cancel)
    return Linked(folder, json.loads((folder / "undefined").read_text()))


def _stubs(unresolved: Mapping[str, str]) -> str:
    lines = ["namespace kl::host { void Unresolved(const char*); }\n"]
    for index, (symbol, text) in enumerate(unresolved.items()):
        lines.append(f'void stub{index}() asm("{symbol}");\n')
        lines.append(f"void stub{index}() {{ kl::host::Unresolved({json.dumps(text, ensure_ascii=False)}); }}\n")
    return "".join(lines)


def _tool(host: HostCompiler, scratch: Path, name: str, *arguments: str) -> list[str]:
    """One of those that come with the linker."""
    places = f"{Path(host.compiler.path).parent}{os.pathsep}{os.environ.get('PATH', os.defpath)}"
    outcome = run_confined([shutil.which(name, path=places) or name, *arguments], scratch, cancel=host.cancel)
    if outcome.exit_code != 0:
        status = Status.CANCELLED if host.cancel and host.cancel.is_set() else Status.NO_COMPILER
        raise SimulationError(status, f"`{name}`, which host code needs, {outcome.reason}", outcome.stderr)
    return outcome.stdout.splitlines()


def _own_functions(listing: Sequence[str]) -> str:
    """Templates of the standard library and of the stand-ins are compiled with the operator, and are left out here."""
    rows = (row for row in map(str.split, listing) if len(row) == 3 and row[1] in "TtWw")
    code = [(int(address, 16), name) for address, _, name in rows]
    main = next(address for address, name in code if name in ("main", "_main"))
    own = ((start, end) for (start, name), (end, _) in pairwise(code) if not _NOT_THE_OPERATORS.match(name))
    return "".join(f"{start - main} {end - main}\n" for start, end in own if start < end)
