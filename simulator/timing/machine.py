"""Machine descriptions: the data files in `machines/`, and the form in which the runtime reads them."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from kernlint.analyzer.hardware import CHIP_DATA
from kernlint.analyzer.targets import TARGETS

MACHINES = Path(__file__).resolve().parent.parent / "machines"


@dataclass(frozen=True)
class Machine:
    name: str
    tables: Mapping[str, Mapping[str, Any]]

    @property
    def frequency_ghz(self) -> float:
        return float(self.tables["chip"]["frequency_ghz"])

    @property
    def cores(self) -> int:
        return int(self.tables["chip"]["cores"])

    @property
    def instructions(self) -> Sequence[str]:
        """The names of the vector instructions, in the order in which the runtime counts them."""
        return list(self.tables["vector"]["instructions"])

    def shared_by(self, cores: int) -> "Machine":
        """As a core sees it that runs alone, but stands for one of that many."""
        memory = self.tables["memory"]
        shares = {name: memory[name] / cores for name in ("gm_bytes_per_cycle", "l2_bytes_per_cycle", "l2_bytes")}
        return Machine(self.name, {**self.tables, "memory": {**memory, **shares}})

    def unit_floors(self, counts: Mapping[str, int]) -> dict[str, int]:
        """The fewest cycles in which each unit of the vector pipe could take these instructions."""
        vector = self.tables["vector"]
        demand = dict.fromkeys(vector["units"], 0)
        for name, count in counts.items():
            for unit, cycles in vector["instructions"][name].get("uses", {}).items():
                demand[unit] += count * cycles
        return {unit: -(-demand[unit] // slots) for unit, slots in vector["units"].items()}

    def describe(self, run: Mapping[str, int]) -> str:
        """What `Machine::Read` in the runtime expects."""
        tables = {name: table for name, table in self.tables.items() if name != "vector"} | {"run": run}
        parameters = [f"{name}.{key} {value}\n" for name, table in tables.items() for key, value in table.items()]
        return describe_units(self.tables["vector"]) + "".join(parameters) + "end\n"


@cache
def load_machine(name: str, cores: int | None = None, clock_ghz: float | None = None) -> Machine:
    """A chip that borrows another's description keeps its own name and core count. None is the chip's usual."""
    target = TARGETS[name]
    tables = tomllib.loads((MACHINES / f"{target.model.name}.toml").read_text(encoding="utf-8"))
    tables["chip"]["cores"] = cores or target.cores
    if clock_ghz:
        # GM has a clock of its own, so a slower core gets more of its bytes in a cycle.
        tables["memory"]["gm_bytes_per_cycle"] *= tables["chip"]["frequency_ghz"] / clock_ghz
        tables["chip"]["frequency_ghz"] = clock_ghz
    tables["memory"]["l2_bytes"] = CHIP_DATA[target.model.name].capacity("L2")
    return Machine(name, tables)


def describe_units(table: Mapping[str, Any]) -> str:
    """The part that the scheduler reads. It fits any machine made of units with slots."""
    units, instructions = list(table["units"]), table["instructions"]
    window = (table.get("window", 0), table.get("dispatch_width", 0))
    rows: list[Sequence[object]] = [(*window, len(units), len(instructions)), *table["units"].items()]
    for name, instruction in instructions.items():
        duration = instruction["duration"]
        latency = max(duration - table.get("forwarding", 0), 1)
        uses = instruction.get("uses", {})
        held = [number for unit, cycles in uses.items() for number in (units.index(unit), cycles)]
        dispatch = (int(instruction.get("windowed", True)), instruction.get("bubble", 0))
        rows.append((name, latency, duration, *dispatch, len(uses), *held))
    return "".join(" ".join(map(str, row)) + "\n" for row in rows)
