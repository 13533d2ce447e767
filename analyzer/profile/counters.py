"""The pipe counters that every hardware table names alike."""

from collections.abc import Mapping

from kernlint.analyzer.profile.model import CoreType, ProfiledPipe, ProfileError
from kernlint.analyzer.targets import ASCEND310B, Target

_VECTOR_CORE = {
    "aiv_vec_ratio": ProfiledPipe.VECTOR,
    "aiv_mte2_ratio": ProfiledPipe.MTE2,
    "aiv_mte3_ratio": ProfiledPipe.MTE3,
    "aiv_scalar_ratio": ProfiledPipe.SCALAR,
}
_CUBE_CORE = {
    "aic_cube_ratio": ProfiledPipe.CUBE,
    "aic_mac_ratio": ProfiledPipe.CUBE,
    "aic_mte1_ratio": ProfiledPipe.MTE1,
    "aic_mte2_ratio": ProfiledPipe.MTE2,
    "aic_mte3_ratio": ProfiledPipe.MTE3,
    "aic_fixpipe_ratio": ProfiledPipe.FIXPIPE,
    "aic_scalar_ratio": ProfiledPipe.SCALAR,
}
# Inference chips have one kind of core, with both a vector and a cube pipe.
_JOINT_CORE = {"aic_vec_ratio": ProfiledPipe.VECTOR, **_CUBE_CORE}
_UNPREFIXED = {name.removeprefix("aic_"): pipe for name, pipe in _JOINT_CORE.items()}
_EXECUTING = {name.replace("_ratio", "_exe_ratio"): pipe for name, pipe in _UNPREFIXED.items()}

RATIO_COLUMNS = (*_VECTOR_CORE, *_JOINT_CORE, *_UNPREFIXED, *_EXECUTING)

_TASK_TYPES = {
    **dict.fromkeys(("vector", "ai_vector_core", "aiv"), CoreType.VECTOR),
    **dict.fromkeys(("cube", "mix", "mix_aic", "mix_aiv"), CoreType.CUBE),
    "ai_core": CoreType.JOINT,
}

_LARGEST_RATIO = 1.5
"""Counters overshoot 1 a little; beyond this, the column holds something else, such as percentages."""


def utilisation(ratios: Mapping[str, float]) -> tuple[dict[ProfiledPipe, float], dict[ProfiledPipe, float]]:
    """The pipes of the vector core and of the cube core, from the known values of `RATIO_COLUMNS`."""
    for name, ratio in ratios.items():
        if ratio > _LARGEST_RATIO:
            raise ProfileError(f"`{name}` is {ratio:g}, but a ratio runs from 0 to 1")

    def core(columns: Mapping[str, ProfiledPipe]) -> dict[ProfiledPipe, float]:
        pipes = {pipe: ratios[name] for name, pipe in columns.items() if name in ratios}
        # A core that did not run is written as zeros.
        return pipes if any(pipes.values()) else {}

    # These exist only on joint cores, some of which leave the vector column empty.
    if executing := core(_EXECUTING):
        return executing, {}
    for joint in (core(_JOINT_CORE), core(_UNPREFIXED)):
        if ProfiledPipe.VECTOR in joint and not core(_VECTOR_CORE):
            return joint, {}
    return core(_VECTOR_CORE), core(_CUBE_CORE)


def core_type(task_type: str, ratios: Mapping[str, float]) -> CoreType | None:
    """None for a task that runs elsewhere, as on the AI CPU, or that gives no clue."""
    named = _TASK_TYPES.get(task_type.casefold())
    if named is CoreType.CUBE:
        return named
    vector_core, cube_core = utilisation(ratios)
    if cube_core:
        return CoreType.CUBE
    if vector_core:
        return CoreType.VECTOR if ratios.keys() & _VECTOR_CORE.keys() else CoreType.JOINT
    return named


def likely_chip(ratios: Mapping[str, float]) -> Target | None:
    return ASCEND310B if ratios.keys() & _EXECUTING.keys() else None
