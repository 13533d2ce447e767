"""The least time that each unit needs for a launch's work. Once a kernel is near the largest, only less work helps."""

from dataclasses import dataclass

from kernlint.analyzer.profile.model import ProfiledPipe
from kernlint.analyzer.profile.summary import GM_FLOOR
from kernlint.simulator.timing.launch import CoreUse, LaunchTiming


@dataclass(frozen=True)
class Floor:
    unit: str
    cycles: int


def floors(launch: LaunchTiming) -> list[Floor]:
    """Each busy unit's floor, highest first, taken from the core that asks most of that unit."""
    highest: dict[str, float] = {GM_FLOOR: launch.gm_bytes / launch.machine.tables["memory"]["gm_bytes_per_cycle"]}
    by_core = [_core_floors(launch, core) for core in launch.cores]
    for unit in by_core[0]:
        demands = [core[unit] for core in by_core]
        highest[unit] = max(*demands, sum(demands) / launch.machine.cores)
    found = [Floor(unit, round(cycles)) for unit, cycles in highest.items() if round(cycles)]
    return sorted(found, key=lambda floor: -floor.cycles)


def _core_floors(launch: LaunchTiming, core: CoreUse) -> dict[str, float]:
    vector = launch.machine.unit_floors(core.instructions)
    return {
        "scalar": core.pipes[ProfiledPipe.SCALAR].busy,
        "mte2": core.pipes[ProfiledPipe.MTE2].copy_floor,
        "mte3": core.pipes[ProfiledPipe.MTE3].copy_floor,
        **{f"vector {unit.replace('_', ' ').replace('ub', 'UB')}": cycles for unit, cycles in vector.items()},
    }
