"""Compiles an operator's host files, and then whichever files define what those call."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

from kernlint.analyzer.build.host_sources import HostSources
from kernlint.analyzer.cpp.atvoss import HOW_TO_ADD
from kernlint.analyzer.cpp.tokens import Tokens
from kernlint.simulator.building.host_diagnose import explain_host_failure
from kernlint.simulator.building.host_link import Linked, link_host
from kernlint.simulator.building.host_objects import CompiledHostFile, HostCompiler
from kernlint.simulator.results import SimulationError, Status

_OURS = re.compile(r"(?:\S+ for )?(?:ge|gert|fe|matmul_tiling|AscendC)::")


class HostBuild:
    """Its methods raise `SimulationError`."""

    def __init__(self, compiler: HostCompiler, sources: HostSources) -> None:
        self.compiler = compiler
        self.sources = sources
        self.units: dict[Path, CompiledHostFile] = {}

    def add(self, path: Path) -> None:
        self.units[path] = unit = self.compiler.compile(path)
        if unit.object is None and self.sources.is_needed(path):
            raise explain_host_failure(unit.errors)

    @property
    def left_out(self) -> dict[Path, SimulationError]:
        return {path: explain_host_failure(unit.errors) for path, unit in self.units.items() if unit.object is None}

    def link(self, main: str) -> Linked:
        """`main` is the folder of the host's runtime that has the program's `main`."""
        while (linked := self._link(main, {})).undefined:
            headers = {source.path for unit in self.units.values() for source in unit.sources}
            names = [name for name in linked.undefined.values() if not _OURS.match(name)]
            definers = self.sources.definers(names, sorted(headers))
            untried = ([path for path in paths if path not in self.units] for paths in definers.values())
            wanted = dict.fromkeys(paths[0] for paths in untried if paths)
            if not wanted:
                reasons = {key: self._why(name, definers.get(name, ())) for key, name in linked.undefined.items()}
                return self._link(main, reasons)
            for path in wanted:
                # Another operator's file registers that operator, so it is never needed for its own sake.
                self.units[path] = self.compiler.compile(path)
        return linked

    def _link(self, main: str, unresolved: dict[str, str]) -> Linked:
        objects = [unit.object for unit in self.units.values() if unit.object]
        return link_host(self.compiler, objects, main, unresolved)

    def _why(self, name: str, definers: Sequence[Path]) -> str:
        """What to say if the symbol is called. A variable is read unnoticed, so it must be defined."""
        plain = re.sub(r"\[abi:\w+\]|\(.*", "", name)
        broken = next((self.units[path] for path in definers if self.units[path].object is None), None)
        if "(" not in name and " for " not in name and not self._is_called(name):
            if broken:
                raise explain_host_failure(broken.errors)
            raise SimulationError(Status.BUILD_ERROR, f"does not link: `{plain}` is declared but not defined")
        if broken:
            return f"`{plain}`, whose file was left out: {explain_host_failure(broken.errors)}"
        if plain.startswith("Ops::Base::"):
            return f"`{plain}`, whose source was not found: if it is part of `atvoss`, {HOW_TO_ADD}"
        return f"`{plain}`, which is not simulated"

    def _is_called(self, name: str) -> bool:
        sources = (source for unit in self.units.values() for source in unit.sources if name.encode() in source.data)
        return any(Tokens(source.data).invocations(name) for source in sources)
