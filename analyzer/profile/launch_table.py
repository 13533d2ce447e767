"""`op_summary_*.csv` and `kernel_details.csv`: one row for each launch, up to millions of them."""

from __future__ import annotations

import math
from array import array
from collections import Counter
from collections.abc import Collection, Sequence
from statistics import median

from kernlint.analyzer.profile.counters import RATIO_COLUMNS, core_type, likely_chip, utilisation
from kernlint.analyzer.profile.model import KernelProfile, ProfileFormat
from kernlint.analyzer.profile.numbers import LARGEST
from kernlint.analyzer.profile.table import CsvTable

MAX_SHAPES_PER_KERNEL = 32
MAX_KERNELS = 100_000
OTHER_SHAPES = "other shapes"

_DURATION, _BLOCKS = "duration", "blocks"


def is_launch_table(keys: Collection[str]) -> bool:
    named = "opname" in keys or "name" in keys
    clues = sum(key in keys for key in ("taskdurationus", "acceleratorcore", "tasktype", "aivvecratio"))
    return named + clues >= 2


def read_launch_table(table: CsvTable) -> list[KernelProfile]:
    """One profile for each kernel and input shapes: a median over different shapes would describe no launch."""
    name_column, shapes_column = table.required("Op Name", "Name"), table.column("Input Shapes")
    type_column = table.column("Task Type", "Accelerator Core")
    wanted = {
        _DURATION: table.required("Task Duration(us)", "Duration(us)"),
        _BLOCKS: table.column("Block Dim", "Block Num"),
        **{name: table.column(name) for name in RATIO_COLUMNS},
    }
    names = [name for name, column in wanted.items() if column is not None]
    columns = [column for column in wanted.values() if column is not None]
    # Each group is one flat array of doubles, row after row: a tenth of the memory of lists of floats.
    groups: dict[tuple[str, str], array[float]] = {}
    task_types: dict[tuple[str, str], str] = {}
    shape_counts: Counter[str] = Counter()
    for row in table:
        name, shapes = table.text(row, name_column) or "unnamed", table.text(row, shapes_column)
        if (name, shapes) not in groups:
            shape_counts[name] += 1
            if shape_counts[name] > MAX_SHAPES_PER_KERNEL:
                shapes = OTHER_SHAPES
            if len(groups) >= MAX_KERNELS:
                raise table.error(f"there are more than {MAX_KERNELS:,} different kernels; split the file")
            groups.setdefault((name, shapes), array("d"))
            task_types[name, shapes] = table.text(row, type_column)
        groups[name, shapes].extend(_numbers(table, row, columns))
    return [_kernel(*key, task_types[key], names, values) for key, values in groups.items()]


def _numbers(table: CsvTable, row: Sequence[str], columns: Sequence[int]) -> list[float]:
    """NaN stands for a missing value."""
    if table.decimal_mark != ",":
        try:
            values = [float(row[column]) for column in columns]
        except ValueError:
            pass
        else:
            if min(values) >= 0 and sum(values) <= LARGEST:
                return values
    numbers = (table.number(row, column) for column in columns)
    return [math.nan if number is None else number for number in numbers]


def _kernel(name: str, shapes: str, task_type: str, names: Sequence[str], values: array[float]) -> KernelProfile:
    columns = {column: values[index :: len(names)] for index, column in enumerate(names)}
    durations = columns.pop(_DURATION)
    blocks = [count for count in columns.pop(_BLOCKS, ()) if count > 0]
    # A launch whose counters are all zero was not sampled.
    sampled = [any(ratio > 0 for ratio in ratios) for ratios in zip(*columns.values(), strict=True)]
    ratios = {}
    for column, cells in columns.items():
        if present := [ratio for ratio, kept in zip(cells, sampled, strict=True) if kept and ratio >= 0]:
            ratios[column] = median(present)
    vector_core, cube_core = utilisation(ratios)
    return KernelProfile(
        name,
        ProfileFormat.LAUNCH_TABLE,
        shapes,
        durations_us=array("d", (duration for duration in durations if duration > 0)),
        launches=len(durations),
        cores=round(median(blocks)) if blocks else None,
        core_type=core_type(task_type, ratios),
        chip=likely_chip(ratios),
        vector_core=vector_core,
        cube_core=cube_core,
    )
