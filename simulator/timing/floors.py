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
    for core in {core.is_cube: core for core in launch.cores}.values():
        for unit in _core_floors(launch, core):
            demands = [each[unit] for each in by_core if unit in each]
            highest[unit] = max(*demands, sum(demands) / launch.resident(core)[1])
    found = [Floor(unit, round(cycles)) for unit, cycles in highest.items() if round(cycles)]
    return sorted(found, key=lambda floor: -floor.cycles)


def _core_floors(launch: LaunchTiming, core: CoreUse) -> dict[str, float]:
    if core.is_cube:
        return {
            "cube": core.pipes[ProfiledPipe.CUBE].busy,
            "mte1": core.pipes[ProfiledPipe.MTE1].busy,
            "mte2 into L1": core.pipes[ProfiledPipe.MTE2].copy_floor,
            "fixpipe": core.pipes[ProfiledPipe.FIXPIPE].copy_floor,
        }
    vector = launch.machine.unit_floors(core.instructions)
    return {
        "scalar": core.pipes[ProfiledPipe.SCALAR].busy,
        "mte2": core.pipes[ProfiledPipe.MTE2].copy_floor,
        "mte3": core.pipes[ProfiledPipe.MTE3].copy_floor,
        **{f"vector {unit.replace('_', ' ').replace('ub', 'UB')}": cycles for unit, cycles in vector.items()},
    }
