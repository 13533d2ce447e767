"""`msprof op`: a few tables for each launch, most with one row for each core."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field
from statistics import fmean

from kernlint.analyzer.profile.counters import RATIO_COLUMNS, core_type, likely_chip, utilisation
from kernlint.analyzer.profile.model import KernelProfile, Metric, ProfileFormat, known, quotient
from kernlint.analyzer.profile.table import CsvTable, column_key

_CORE_TIMES = ("aiv_time(us)", "aic_time(us)")
_TRANSFERS = (
    ("aiv_mte2_instructions", "GM_to_UB_datas(KB)", Metric.LOADS_PER_CORE, Metric.BYTES_PER_LOAD),
    ("aiv_mte3_instructions", "UB_to_GM_datas(KB)", Metric.STORES_PER_CORE, Metric.BYTES_PER_STORE),
)
_RATES = {"aiv_mte2_active_bw(GB/s)": Metric.LOAD_RATE, "aiv_mte3_active_bw(GB/s)": Metric.STORE_RATE}
_COLUMNS = (*RATIO_COLUMNS, *_CORE_TIMES, *_RATES, *(name for transfer in _TRANSFERS for name in transfer[:2]))
_BUSIEST_CANDIDATES = ("aiv_vec_ratio", "aic_vec_ratio", "aic_cube_ratio", "aic_mac_ratio", "scalar_exe_ratio")


def is_basic_info(keys: Collection[str]) -> bool:
    return "opname" in keys and any(key in keys for key in ("currentfreq", "ratedfreq", "pid"))


def is_core_table(keys: Collection[str]) -> bool:
    unnamed = "opname" not in keys and "name" not in keys
    return unnamed and sum(column_key(name) in keys for name in _COLUMNS) >= 2


@dataclass
class LaunchTables:
    """Collects the tables of one launch."""

    name: str
    duration_us: float | None = None
    blocks: float | None = None
    task_type: str = ""
    per_core: dict[str, list[float]] = field(default_factory=dict)

    def profile(self) -> KernelProfile:
        means = {name: fmean(values) for name, values in self.per_core.items()}
        ratios = {name: means[name] for name in RATIO_COLUMNS if name in means}
        # Memory.csv repeats the copy pipes' ratios. On their own they would make any kernel look copy-bound.
        if not any(name in ratios for name in _BUSIEST_CANDIDATES):
            ratios = {}
        vector_core, cube_core = utilisation(ratios)
        times = [[time for time in self.per_core.get(name, ()) if time] for name in _CORE_TIMES]
        metrics = {Metric.IMBALANCE: max((max(kind) / min(kind) for kind in times if kind), default=None)}
        metrics[Metric.MEAN_CORE_TIME] = min((fmean(kind) / max(kind) for kind in times if kind), default=None)
        metrics |= {metric: means.get(name) or None for name, metric in _RATES.items()}
        for instructions, kibibytes, count_metric, size_metric in _TRANSFERS:
            metrics[count_metric] = means.get(instructions)
            metrics[size_metric] = quotient(1024 * means.get(kibibytes, 0) or None, means.get(instructions))
        return KernelProfile(
            self.name,
            ProfileFormat.MSPROF_OP,
            durations_us=(self.duration_us,) if self.duration_us else (),
            cores=round(self.blocks or 0) or max(map(len, times)) or None,
            core_type=core_type(self.task_type, ratios),
            chip=likely_chip(ratios),
            vector_core=vector_core,
            cube_core=cube_core,
            metrics=known(metrics),
        )


def read_basic_info(table: CsvTable) -> list[LaunchTables]:
    name, duration = table.required("Op Name"), table.required("Task Duration(us)")
    blocks, task_type = table.column("Block Dim", "Block Num"), table.column("Op Type")
    return [
        LaunchTables(
            table.text(row, name) or "unnamed",
            table.number(row, duration),
            table.number(row, blocks),
            table.text(row, task_type),
        )
        for row in table
    ]


def read_core_table(table: CsvTable) -> dict[str, list[float]]:
    """For each column of interest, its value on every core that has one."""
    columns = {name: table.column(name) for name in _COLUMNS}
    found: dict[str, list[float]] = {}
    for row in table:
        numbers = known({name: table.number(row, column) for name, column in columns.items()})
        # A row describes one kind of core; the other kind's columns may hold zeros instead of `NA`.
        active = {name[:3] for name, number in numbers.items() if number}
        for name, number in numbers.items():
            if name[:3] in active:
                found.setdefault(name, []).append(number)
    return found
