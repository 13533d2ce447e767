"""Synthetic profiles: every figure in them is made up."""

import json
from pathlib import Path

from kernlint.analyzer.profile.summary import from_summary
from kernlint.checks.profile.diagnosis import diagnose

FIXTURES = Path(__file__).parents[2] / "fixtures" / "profiles"

_HEALTHY = {
    "name": None,
    "target": None,
    "chip_cores": 8,
    "floors": {},
    "clocks": 16500,
    "cores": 8,
    "imbalance": 1.0,
    "simd": 0.85,
    "simt": 0.0,
    "mte2": 0.3,
    "mte3": 0.2,
    "scalar": 0.1,
    "mte2_overlap": 0.35,
    "mte3_overlap": 0.35,
    "scalar_overlap": 0.1,
    "spill": 0.1,
    "scalar_loads": 100,
    "ub_traffic": 0.5,
    "execute_ipc": 1.6,
    "load_store_ipc": 0.5,
    "dcache_ticks": 0,
    "load_bytes": 16384,
    "store_bytes": 16384,
    "copies": 16,
    "calls": 1,
    "call_overhead": 0.01,
    "per_call": 100,
    "stall": 0.02,
    "stall_runs": 1,
    "adds": 100,
    "lane_sums": 0,
    "stores": 10,
}


def summary(**changes):
    """The `summary.json` tree of a well-tuned vector-bound kernel, with some figures changed."""
    assert changes.keys() <= _HEALTHY.keys()
    f = _HEALTHY | changes
    seconds = f["clocks"] / 1.65e9

    def path(size):
        return {"total_gbps": size * f["copies"] / seconds / 2**30, "transaction_count": f["copies"] * f["cores"]}

    pipes = {
        f"AIV0_{pipe.upper()}": {"mean": f[pipe]} for pipe in ("simd", "simt", "mte2", "mte3", "scalar") if f[pipe]
    }
    return {
        "kernel_info": {
            "kernel_name": f["name"],
            "kernel_total_clocks": f["clocks"],
            "ai_core_active": f["cores"],
            "ai_core_count": f["chip_cores"],
            "target": f["target"],
            "frequency_ghz": 1.65,
        },
        "pipe_utilization": {"pipeline_util_summary": pipes},
        "top_level_diagnosis": {"imbalance_ratio": f["imbalance"]},
        "scalar_instructions": {"AIV0": {"load_store_ratio": f["spill"], "load_count": f["scalar_loads"]}},
        "aiv_vector_instructions": {
            "ub_traffic_ratio": f["ub_traffic"],
            "SIMD_ExecIPC": f["execute_ipc"],
            "SIMD_LdStIPC": f["load_store_ipc"],
        },
        "floor_clocks": f["floors"],
        "cache": {"dcache_refill_ticks": f["dcache_ticks"]},
        "bandwidth": {"AIV0_MTE2_OUT_TO_UB": path(f["load_bytes"]), "AIV0_MTE3_UB_TO_OUT": path(f["store_bytes"])},
        "pipeline_overlap": {f"AIV0_{p.upper()}_vs_AIV0_VEC": f[f"{p}_overlap"] for p in ("mte2", "mte3", "scalar")},
        "simd_vf_metrics": {
            "vf_executions_per_core": f["calls"],
            "vf_total_executions": f["calls"],
            "rvecsu_overhead_ratio": f["call_overhead"],
            "rvecex_per_vf": f["per_call"],
            "vf_stall_ratio": f["stall"],
            "vf_stall_event_count": f["stall_runs"],
            "pattern_signals": {"rv_vadd": f["adds"], "rv_vcadd": f["lane_sums"], "rv_vst": f["stores"]},
        },
    }


def diagnosed(**changes):
    return diagnose(from_summary(summary(**changes)))


def write_json(path, tree):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(tree))
    return path


def advised(diagnosis):
    return [advice.symptom.name for advice in diagnosis.advice]
