"""Per-call times from a benchmark of Triton kernels, as CSV or JSON. The column's name gives the unit."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from kernlint.analyzer.profile.model import KernelProfile, ProfileError, ProfileFormat
from kernlint.analyzer.profile.numbers import json_number
from kernlint.analyzer.profile.table import CsvTable, column_key

_UNITS = {"ns": 1e-3, "us": 1.0, "ms": 1e3, "s": 1e6}
_TIME_WORDS = ("time", "times", "duration", "durations", "latency", "latencies", "elapsed")
_TIMES = {word + unit: scale for word in (*_TIME_WORDS, "") for unit, scale in _UNITS.items() if word or unit != "s"}
_BASELINES = {word + unit: scale for word in ("baseline", "reference") for unit, scale in _UNITS.items()}
_NAMES = ("kernel", "kernelname", "name", "op", "function")
_CASES = ("case", "shape", "shapes")
_ORDER = ("call", "iteration")
_NO_UNIT = "the times have no unit; call them `time_us` or `time_ms`"


@dataclass(frozen=True, slots=True)
class _TimedCall:
    name: str
    case: str
    order: float
    time_us: float | None
    baseline_us: float | None


def is_call_table(keys: Collection[str]) -> bool:
    return any(key in _TIMES for key in keys)


def lacks_unit(keys: Collection[str]) -> bool:
    return any(key in _TIME_WORDS for key in keys)


def read_call_table(table: CsvTable, default_name: str) -> list[KernelProfile]:
    time, baseline = table.column(*_TIMES), table.column(*_BASELINES)
    if time is None:
        raise ProfileError(_NO_UNIT)
    name, case, order = table.column(*_NAMES), table.column(*_CASES), table.column(*_ORDER)
    baseline_scale = 0 if baseline is None else _BASELINES[table.keys[baseline]]
    return _kernels(
        _TimedCall(
            table.text(row, name) or default_name,
            table.text(row, case),
            table.number(row, order) or 0,
            _scaled(table.number(row, time), _TIMES[table.keys[time]]),
            _scaled(table.number(row, baseline), baseline_scale),
        )
        for row in table
    )


def read_call_json(tree: Any, default_name: str) -> list[KernelProfile]:
    """Records with the table's columns as keys, in lists or keyed by kernel. A record may hold a list of times."""
    return _kernels(_json_calls(tree, default_name, ""))


def _json_calls(tree: Any, name: str, case: str) -> Iterator[_TimedCall]:
    if isinstance(tree, list):
        for item in tree:
            yield from _json_calls(item, name, case)
    if not isinstance(tree, Mapping):
        return
    record = {column_key(key): value for key, value in tree.items()}
    name, case = _label(record, _NAMES) or name, _label(record, _CASES) or case
    if is_call_table(record):
        order = next((json_number(record[key], key) for key in _ORDER if key in record), None) or 0
        yield from (_TimedCall(name, case, order, time, None) for time in _json_times(record, _TIMES))
        yield from (_TimedCall(name, case, order, None, time) for time in _json_times(record, _BASELINES))
    elif lacks_unit(record):
        raise ProfileError(_NO_UNIT)
    else:
        for key, value in tree.items():
            yield from _json_calls(value, key if isinstance(value, Mapping) else name, case)


def _label(record: Mapping[str, Any], keys: Iterable[str]) -> str:
    return next((str(record[key]).strip() for key in keys if record.get(key) is not None), "")


def _json_times(record: Mapping[str, Any], scales: Mapping[str, float]) -> list[float | None]:
    key = next((key for key in scales if key in record), None)
    if key is None:
        return []
    values = record[key] if isinstance(record[key], list) else [record[key]]
    return [_scaled(json_number(value, key), scales[key]) for value in values]


def _scaled(value: float | None, scale: float) -> float | None:
    return value * scale if value else None


def _kernels(calls: Iterable[_TimedCall]) -> list[KernelProfile]:
    cases: dict[tuple[str, str], list[_TimedCall]] = {}
    for call in calls:
        cases.setdefault((call.name, call.case), []).append(call)
    kernels = []
    for (name, case), group in cases.items():
        times = [call.time_us for call in sorted(group, key=lambda call: call.order) if call.time_us]
        baselines = [call.baseline_us for call in group if call.baseline_us]
        kernels.append(
            KernelProfile(name, ProfileFormat.CALL_TIMINGS, case, times, baselines, launches=len(times) or 1)
        )
    return kernels
