"""`msprof op simulator`: for each core, a table of instructions and a table of source lines."""

from __future__ import annotations

import posixpath
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from kernlint.analyzer.profile.model import KernelProfile, Metric, ProfileFormat, known, quotient, slowest_lines
from kernlint.analyzer.profile.table import CsvTable


def is_instruction_table(keys: Collection[str]) -> bool:
    return "instr" in keys and ("pipe" in keys or "callcount" in keys)


def is_line_table(keys: Collection[str]) -> bool:
    return "code" in keys and ("runningtimeus" in keys or "callcount" in keys)


def read_scalar_counts(table: CsvTable) -> dict[str, float]:
    """How often each scalar instruction ran."""
    name, pipe, calls = table.required("instr"), table.required("pipe"), table.required("call_count")
    counts: defaultdict[str, float] = defaultdict(float)
    for row in table:
        if table.text(row, pipe).upper() == "SCALAR":
            counts[table.text(row, name).upper()] += table.number(row, calls) or 0
    return counts


def read_line_times(table: CsvTable) -> dict[tuple[str, int], float]:
    code, time = table.required("code"), table.required("running_time(us)")
    times = {}
    for row in table:
        path, _, line = table.text(row, code).rpartition(":")
        time_us = table.number(row, time)
        # Line 0 holds what the compiler could not attribute.
        if path and line.isdecimal() and len(line) < 10 and int(line) and time_us is not None:
            times[posixpath.normpath(path.replace("\\", "/")), int(line)] = time_us
    return times


@dataclass
class SimulatedLaunch:
    """Collects the tables of one launch. Their cycles include waits and overlap, so none is ever summed."""

    name: str
    scalar_instructions: float = 0
    scalar_accesses: float = 0
    line_times: dict[tuple[str, int], float] = field(default_factory=dict)

    def add_scalar_counts(self, counts: Mapping[str, float]) -> None:
        self.scalar_instructions += sum(counts.values())
        self.scalar_accesses += sum(count for name, count in counts.items() if name.startswith(("LD", "ST")))

    def add_line_times(self, times: Mapping[tuple[str, int], float]) -> None:
        # Cores run side by side, so a line costs what it costs the slowest.
        for line, time_us in times.items():
            self.line_times[line] = max(time_us, self.line_times.get(line, 0))

    def profile(self) -> KernelProfile:
        metrics = {
            Metric.SPILL_RATIO: quotient(self.scalar_accesses, self.scalar_instructions),
            Metric.SCALAR_ACCESSES: self.scalar_accesses if self.scalar_instructions else None,
        }
        # The number of tables is not the number of cores: `--core-id` chooses which are written.
        lines = slowest_lines(self.line_times)
        return KernelProfile(self.name, ProfileFormat.MSPROF_SIMULATOR, metrics=known(metrics), lines=lines)
