"""The `summary.json` tree, which the vendor's simulator and ours both write."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from kernlint.analyzer.profile.model import (
    UNNAMED,
    CoreType,
    KernelProfile,
    Metric,
    ProfiledPipe,
    ProfileError,
    ProfileFormat,
    known,
    quotient,
)
from kernlint.analyzer.profile.numbers import json_number
from kernlint.analyzer.targets import ASCEND950, chip_named

SECTIONS = ("kernel_info", "pipe_utilization", "top_level_diagnosis", "aiv_vector_instructions", "simd_vf_metrics")

GM_FLOOR = "GM bandwidth (shared)"

_GIB = 1 << 30
_COMMON_PIPES = {"SCALAR": ProfiledPipe.SCALAR, "MTE2": ProfiledPipe.MTE2, "MTE3": ProfiledPipe.MTE3}
_VECTOR_PIPES = {"SIMD": ProfiledPipe.VECTOR, "SIMT": ProfiledPipe.SIMT, **_COMMON_PIPES}
_CUBE_PIPES = {"CUBE": ProfiledPipe.CUBE, "MTE1": ProfiledPipe.MTE1, "FIXP": ProfiledPipe.FIXPIPE, **_COMMON_PIPES}
_PATTERN_SIGNALS = ("rv_vmax", "rv_vcmax", "rv_vadd", "rv_vcadd", "rv_vstui", "rv_vst", "rv_vmul", "rv_vmul_s")


class _Section:
    """A subtree that may be absent, and knows its path for messages."""

    def __init__(self, tree: Any, path: str = "") -> None:
        if tree is not None and not isinstance(tree, Mapping):
            raise ProfileError(f"`{path.rstrip('.')}` is not an object")
        self.values = {str(key).strip().casefold(): value for key, value in (tree or {}).items()}
        self.path = path

    def __getitem__(self, key: str) -> _Section:
        return _Section(self.values.get(key.casefold()), f"{self.path}{key}.")

    def number(self, key: str) -> float | None:
        return json_number(self.values.get(key.casefold()), self.path + key)

    def positive(self, key: str) -> float | None:
        return self.number(key) or None

    def share(self, key: str) -> float | None:
        value = self.number(key)
        if value is not None and value > 1.5:
            raise ProfileError(f"`{self.path}{key}` is {value:g}, but a share runs from 0 to 1")
        return value


def from_summary(tree: Mapping[str, Any], name: str = UNNAMED) -> KernelProfile:
    """One launch. `kernel_info.kernel_name`, where a writer adds it, beats `name`. Raises `ProfileError`."""
    root = _Section(tree)
    info = root["kernel_info"]
    cycles = info.positive("kernel_total_clocks")
    duration_us = quotient(quotient(cycles, info.number("frequency_ghz")), 1000)
    cores = info.positive("ai_core_active")
    pipes = root["pipe_utilization"]["pipeline_util_summary"]
    # The busier vector core of the pair sets the time, so all vector figures are taken from it.
    core = max(("AIV0", "AIV1"), key=lambda core: max(_utilisation(pipes, core, _VECTOR_PIPES).values(), default=0))
    # Our simulator's shares and rates leave the cold start out, and it counts each side of a pair as a core.
    is_ours = info.values.get("modelled") is True
    running = None if cycles is None else max(cycles - (info.number("cold_start_clocks") or 0), 1)
    running_us = quotient(quotient(running, info.number("frequency_ghz")), 1000)
    side_cores = _cores_of_side(pipes, core) if is_ours else cores
    scalar = _scalar_metrics(root["scalar_instructions"][core])
    if is_ours:
        # It sees no spills: its scalar loads and stores are those of `GetValue` and `SetValue`.
        scalar = {Metric.ELEMENT_ACCESSES: quotient(scalar[Metric.SCALAR_ACCESSES], side_cores)}
    chip_cores = info.positive("ai_core_count")
    metrics = {
        Metric.MEAN_CORE_TIME: root["top_level_diagnosis"].share("mean_to_slowest_ratio"),
        Metric.IMBALANCE: root["top_level_diagnosis"].positive("imbalance_ratio"),
        Metric.DCACHE_REFILL_SHARE: quotient(
            quotient(root["cache"].number("dcache_refill_ticks"), cores or 1), running
        ),
        **scalar,
        **_floor_metrics(root["floor_clocks"], running),
        **_vector_metrics(root["aiv_vector_instructions"]),
        **_call_metrics(root["simd_vf_metrics"]),
        **_transfer_metrics(root["bandwidth"], core, side_cores, running_us),
    }
    return KernelProfile(
        str(info.values.get("kernel_name") or name),
        ProfileFormat.SUMMARY,
        durations_us=() if duration_us is None else (duration_us,),
        cycles=cycles,
        cores=None if cores is None else round(cores),
        core_type=CoreType.VECTOR,
        # The vendor's simulator runs no other chip.
        chip=chip_named(str(info.values["target"])) if info.values.get("target") else ASCEND950,
        chip_cores=None if chip_cores is None else round(chip_cores),
        vector_core=_utilisation(pipes, core, _VECTOR_PIPES),
        cube_core=_utilisation(pipes, "AIC", _CUBE_PIPES),
        overlaps=_overlaps(root["pipeline_overlap"], core),
        metrics=known(metrics),
    )


def _utilisation(pipes: _Section, core: str, names: Mapping[str, ProfiledPipe]) -> dict[ProfiledPipe, float]:
    listed = {name: pipe for name, pipe in names.items() if f"{core}_{name}".casefold() in pipes.values}
    if not listed:
        return {}
    # The format leaves idle pipes out, so on a core that ran, a pipe that is not listed really is at zero.
    return known(
        {pipe: pipes[f"{core}_{name}"].share("mean") if name in listed else 0.0 for name, pipe in names.items()}
    )


def _cores_of_side(pipes: _Section, core: str) -> int:
    lists = (pipes[f"{core}_{name}"].values.get("per_core") for name in _VECTOR_PIPES)
    return max((len(shares) for shares in lists if isinstance(shares, list)), default=1)


def _floor_metrics(section: _Section, running: float | None) -> dict[Metric, float | None]:
    # The scalar unit's floor is merely its busy time, which is seldom work that has to be done.
    highest = max((section.number(unit) or 0 for unit in section.values if unit != "scalar"), default=None)
    return {
        Metric.FLOOR_DISTANCE: quotient(running, highest),
        Metric.GM_FLOOR_DISTANCE: quotient(running, section.number(GM_FLOOR)),
    }


def _overlaps(section: _Section, core: str) -> dict[ProfiledPipe, float]:
    overlaps = {pipe: section.share(f"{core}_{name}_vs_{core}_VEC") for name, pipe in _COMMON_PIPES.items()}
    if overlaps[ProfiledPipe.SCALAR] is None:
        # The vendor misnames this pair: both of its sides are AIV1.
        overlaps[ProfiledPipe.SCALAR] = section.share(f"{core}_SCALAR_vs_AIV0_VEC")
    return known(overlaps)


def _scalar_metrics(section: _Section) -> dict[Metric, float | None]:
    accesses = _sum(section.number("load_count"), section.number("store_count"))
    ratio = section.number("load_store_ratio")
    return {
        Metric.SCALAR_ACCESSES: accesses,
        Metric.SPILL_RATIO: quotient(accesses, section.number("total_count")) if ratio is None else ratio,
    }


def _vector_metrics(section: _Section) -> dict[Metric, float | None]:
    accesses = _sum(section.number("RVECLD_count"), section.number("RVECST_count"))
    traffic = section.number("ub_traffic_ratio")
    return {
        Metric.UB_TRAFFIC: quotient(accesses, section.number("RVECEX_count")) if traffic is None else traffic,
        Metric.EXECUTE_IPC: section.positive("SIMD_ExecIPC"),
        Metric.LOAD_STORE_IPC: section.number("SIMD_LdStIPC"),
    }


def _call_metrics(section: _Section) -> dict[Metric, float | None]:
    # The vendor's simulator writes a constant 0 for the overhead ratio and for every pattern signal.
    metrics = {
        Metric.CALLS_PER_CORE: section.number("vf_executions_per_core"),
        Metric.CALL_OVERHEAD: section.positive("rvecsu_overhead_ratio"),
        Metric.INSTRUCTIONS_PER_CALL: section.number("rvecex_per_vf"),
        Metric.STALL_RATIO: section.number("vf_stall_ratio"),
        Metric.STALLS_PER_CALL: quotient(section.number("vf_stall_event_count"), section.number("vf_total_executions")),
    }
    count = section["pattern_signals"].number
    if any(map(count, _PATTERN_SIGNALS)):
        stores, accumulations = _sum(count("rv_vst"), count("rv_vstui")), _sum(count("rv_vadd"), count("rv_vmax"))
        metrics[Metric.LANE_SUMS] = count("rv_vcadd")
        metrics[Metric.ADDS_PER_LANE_SUM] = quotient(count("rv_vadd"), count("rv_vcadd"))
        metrics[Metric.STORES_PER_ACCUMULATION] = quotient(
            stores, None if accumulations is None else accumulations or 1
        )
    return metrics


def _transfer_metrics(
    bandwidth: _Section, core: str, cores: float | None, duration_us: float | None
) -> dict[Metric, float | None]:
    metrics: dict[Metric, float | None] = {}
    for path, count_metric, size_metric in (
        ("MTE2_OUT_TO_UB", Metric.LOADS_PER_CORE, Metric.BYTES_PER_LOAD),
        ("MTE3_UB_TO_OUT", Metric.STORES_PER_CORE, Metric.BYTES_PER_STORE),
    ):
        section = bandwidth[f"{core}_{path}"]
        # `total_gbps` is GiB/s a core over the whole run, while the count is over all cores.
        count = metrics[count_metric] = quotient(section.number("transaction_count"), cores)
        rate = section.positive("total_gbps")
        if rate and duration_us and count:
            metrics[size_metric] = round(rate * _GIB * duration_us / 1e6 / count, 0)
    return metrics


def _sum(*values: float | None) -> float | None:
    present = [value for value in values if value is not None]
    return sum(present) if present else None
