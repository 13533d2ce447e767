"""A launch as the tree of the vendor's `summary.json`. What the model cannot know is left out."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

from kernlint.analyzer.profile.model import KernelProfile, ProfiledPipe, slowest_lines
from kernlint.analyzer.profile.summary import from_summary
from kernlint.simulator.timing.floors import floors
from kernlint.simulator.timing.launch import CoreUse, LaunchTiming, total_instructions

Tree = dict[str, Any]

_GIB = 1 << 30
_PIPE_NAMES = {
    ProfiledPipe.SCALAR: "SCALAR",
    ProfiledPipe.VECTOR: "SIMD",
    ProfiledPipe.MTE2: "MTE2",
    ProfiledPipe.MTE3: "MTE3",
    ProfiledPipe.CUBE: "CUBE",
    ProfiledPipe.MTE1: "MTE1",
    ProfiledPipe.FIXPIPE: "FIXP",
}
_PATHS = {ProfiledPipe.MTE2: "MTE2_OUT_TO_UB", ProfiledPipe.MTE3: "MTE3_UB_TO_OUT"}
_CUBE_PATHS = {ProfiledPipe.MTE2: "MTE2_OUT_TO_L1", ProfiledPipe.FIXPIPE: "FIXPIPE_L0C_TO_OUT"}
_LOADS = ("load", "load_unaligned", "gather")
_STORES = ("store", "store_unaligned", "scatter")
_CONTROL = ("memory_barrier", "branch", "loop_entry")
_PATTERN_SIGNALS = {
    "rv_vmax": "max",
    "rv_vcmax": "reduce_max",
    "rv_vadd": "add",
    "rv_vcadd": "reduce_sum",
    "rv_vstui": "store_unaligned",
    "rv_vst": "store",
    "rv_vmul": "mul",
    "rv_vmul_s": "mul_scalar",
}


def summarise(launch: LaunchTiming) -> Tree:
    cores = launch.working_cores
    # Vector cores come in pairs, and the format reports each side of the pair by itself.
    sides: dict[str, list[CoreUse]] = {}
    for core in cores:
        sides.setdefault("AIC" if core.is_cube else f"AIV{core.number % 2}", []).append(core)
    utilisation = {
        f"{side}_{name}": _spread([utilisation_of(launch, core, pipe) for core in members])
        for side, members in sides.items()
        for pipe, name in _PIPE_NAMES.items()
        if any(core.pipes[pipe].busy for core in members)
    }
    for side, members in sides.items():
        utilisation |= _threads_apart(launch, side, members)
    vector_count = sum(total_instructions(core.instructions for core in cores).values())
    scalar = {side: _scalar_instructions(launch, members) for side, members in sides.items()}
    # Vector cores come with their cube core, so a mixed launch is counted in cube cores.
    counted = sides.get("AIC", cores)
    misses = sum(core.cache_misses for core in cores)
    return {
        "kernel_info": {
            "kernel_name": launch.kernel,
            "kernel_total_clocks": launch.cycles,
            "kernel_instructions_executed": vector_count + sum(side["total_count"] for side in scalar.values()),
            "ai_core_active": len(counted),
            "ai_core_count": launch.resident(counted[0])[1],
            "frequency_ghz": launch.machine.frequency_ghz,
            "target": launch.machine.name,
            "modelled": True,
            "coarse": launch.is_coarse,
            "launch_kind": launch.kind,
            "cold_start_clocks": launch.cold_start,
        },
        "pipe_utilization": {"pipeline_util_summary": utilisation},
        "top_level_diagnosis": _diagnosis(utilisation, counted),
        "scalar_instructions": scalar,
        "aiv_vector_instructions": _vector_instructions(cores),
        "cache": {
            "dcache_refill_count": misses,
            "dcache_refill_ticks": round(misses * launch.machine.tables["scalar"]["cache_miss"]),
        },
        "bandwidth": {
            f"{side}_{path}": _bandwidth(launch, members, pipe)
            for side, members in sides.items()
            for pipe, path in (_CUBE_PATHS if side == "AIC" else _PATHS).items()
            if any(core.pipes[pipe].copies for core in members)
        },
        "pipeline_overlap": {
            f"{side}_{_PIPE_NAMES[pipe]}_vs_{side}_VEC": overlap_with_vector(members, pipe)
            for side, members in sides.items()
            for pipe in (ProfiledPipe.MTE2, ProfiledPipe.MTE3, ProfiledPipe.SCALAR)
            if side != "AIC"
        },
        "simd_vf_metrics": _function_metrics(launch),
        "floor_clocks": {floor.unit: floor.cycles for floor in floors(launch)},
    }


def as_profile(launch: LaunchTiming) -> KernelProfile:
    """A launch in the same form as a profile that was read from a device."""
    to_us = launch.duration_us / launch.cycles / len(launch.working_cores)
    times = {(str(line.path), line.line): line.cycles * to_us for line in launch.lines if line.cycles}
    return replace(from_summary(summarise(launch), launch.kernel), lines=slowest_lines(times))


def utilisation_of(launch: LaunchTiming, core: CoreUse, pipe: ProfiledPipe) -> float:
    """Blocks that take turns on a core each count against their own share of the launch."""
    count, at_once = launch.resident(core)
    turns = -(-count // at_once)
    return min(core.pipes[pipe].busy * turns / launch.running_cycles, 1.0)


def overlap_with_vector(cores: Sequence[CoreUse], pipe: ProfiledPipe) -> float | None:
    """Intersection over union of busy time; None if either pipe is idle."""
    own, vector = (sum(core.pipes[each].busy for core in cores) for each in (pipe, ProfiledPipe.VECTOR))
    both = sum(core.pipes[pipe].with_vector for core in cores)
    return _ratio(both, own + vector - both) if own and vector else None


def _threads_apart(launch: LaunchTiming, side: str, cores: Sequence[CoreUse]) -> Tree:
    """Threads run on the vector pipe, and the format has a pipe for them."""
    if not any(core.in_threads for core in cores):
        return {}
    both = [utilisation_of(launch, core, ProfiledPipe.VECTOR) for core in cores]
    parts = [min(1.0, _ratio(core.in_threads, core.pipes[ProfiledPipe.VECTOR].busy)) for core in cores]
    return {
        f"{side}_SIMT": _spread([share * part for share, part in zip(both, parts, strict=True)]),
        f"{side}_SIMD": _spread([share * (1 - part) for share, part in zip(both, parts, strict=True)]),
    }


def _ratio(dividend: float, divisor: float) -> float:
    return round(dividend / divisor, 4) if divisor else 0.0


def _count(instructions: Mapping[str, int], *names: str) -> int:
    return sum(
        count for name, count in instructions.items() if name.removesuffix("_integer").removesuffix("_narrow") in names
    )


def _executed(instructions: Mapping[str, int]) -> int:
    return sum(instructions.values()) - _count(instructions, *_LOADS, *_STORES, *_CONTROL)


def _spread(shares: Sequence[float]) -> Tree:
    spread: Tree = {"mean": round(fmean(shares), 4), "max": round(max(shares), 4), "min": round(min(shares), 4)}
    if len(shares) > 1:
        spread["per_core"] = [round(share, 4) for share in shares]
    return spread


def _diagnosis(utilisation: Mapping[str, Tree], cores: Sequence[CoreUse]) -> Tree:
    if not utilisation:
        return {}
    dominant = max(utilisation, key=lambda name: utilisation[name]["mean"])
    times = [core.cycles - core.synchronising for core in cores]
    return {
        "dominant_pipeline": dominant,
        "dominant_pipeline_util": utilisation[dominant]["mean"],
        "imbalance_ratio": _ratio(max(times), min(times)) or 1.0,
        "mean_to_slowest_ratio": _ratio(fmean(times), max(times)) or 1.0,
    }


def _scalar_instructions(launch: LaunchTiming, cores: Sequence[CoreUse]) -> Tree:
    unit = launch.machine.tables["scalar"]
    cycles = sum(core.pipes[ProfiledPipe.SCALAR].busy - core.cache_misses * unit["cache_miss"] for core in cores)
    total = round(cycles / unit["cycles_per_instruction"])
    loads, stores = sum(core.scalar_loads for core in cores), sum(core.scalar_stores for core in cores)
    return {
        "total_count": total,
        "load_count": loads,
        "store_count": stores,
        "load_store_ratio": _ratio(loads + stores, total),
    }


def _vector_instructions(cores: Sequence[CoreUse]) -> Tree:
    instructions = total_instructions(core.instructions for core in cores)
    executed, loads, stores = _executed(instructions), _count(instructions, *_LOADS), _count(instructions, *_STORES)
    tree: Tree = {"RVECEX_count": executed, "RVECLD_count": loads, "RVECST_count": stores}
    busy = sum(core.pipes[ProfiledPipe.VECTOR].busy for core in cores)
    if executed:
        tree["ub_traffic_ratio"] = _ratio(loads + stores, executed)
        tree["SIMD_ExecIPC"] = _ratio(executed, busy)
        tree["SIMD_LdStIPC"] = _ratio(loads + stores, busy)
    return tree


def _bandwidth(launch: LaunchTiming, cores: Sequence[CoreUse], pipe: ProfiledPipe) -> Tree:
    uses = [core.pipes[pipe] for core in cores]
    moved = sum(use.bytes for use in uses)
    to_gibps = launch.machine.frequency_ghz * 1e9 / _GIB
    bytes_per_cycle = moved / len(cores) / launch.running_cycles
    return {
        "total_gbps": round(bytes_per_cycle * to_gibps, 6),
        "bandwidth_utilization": _ratio(bytes_per_cycle, launch.machine.tables["memory"]["core_bytes_per_cycle"]),
        "avg_transaction_gbps": _ratio(moved * to_gibps, sum(use.busy for use in uses)),
        "transaction_count": sum(use.copies for use in uses),
    }


def _function_metrics(launch: LaunchTiming) -> Tree:
    functions = launch.vector_functions
    if not functions:
        return {}
    instructions = total_instructions(function.instructions for function in functions)
    calls = sum(function.calls for function in functions)
    cycles = sum(function.cycles for function in functions)
    stall = sum(function.stall for function in functions)
    issue = sum(function.issue for function in functions)
    active_cores = sum(core.function_calls > 0 for core in launch.cores)
    return {
        "vf_distinct_count": len(functions),
        "vf_total_executions": calls,
        "vf_executions_per_core": _ratio(calls, active_cores),
        "vf_active_cores": active_cores,
        "vf_max_executions_per_call_site": max(function.calls for function in functions),
        "vf_avg_cycles": _ratio(cycles, calls),
        "vf_max_cycles": max(function.longest for function in functions),
        "vf_min_cycles": min(function.shortest for function in functions),
        "vf_min_exec_ipc": min(_ratio(_executed(function.instructions), function.cycles) for function in functions),
        "pushq_count": calls,
        "pushq_cycles": issue,
        "pushq_overhead_ratio": _ratio(issue, cycles),
        "rvecex_per_vf": _ratio(_executed(instructions), calls),
        "vf_total_cycles": cycles,
        "vf_total_stall_cycles": stall,
        "vf_stall_ratio": _ratio(stall, cycles),
        "pattern_signals": {signal: _count(instructions, name) for signal, name in _PATTERN_SIGNALS.items()},
    }
