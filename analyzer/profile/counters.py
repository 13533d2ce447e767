"""The pipe counters that every hardware table names alike."""

from collections.abc import Mapping

from kernlint.analyzer.profile.model import Pipe, ProfileError

_VECTOR_CORE = {
    "aiv_vec_ratio": Pipe.VECTOR,
    "aiv_mte2_ratio": Pipe.MTE2,
    "aiv_mte3_ratio": Pipe.MTE3,
    "aiv_scalar_ratio": Pipe.SCALAR,
}
_CUBE_CORE = {
    "aic_cube_ratio": Pipe.CUBE,
    "aic_mac_ratio": Pipe.CUBE,
    "aic_mte1_ratio": Pipe.MTE1,
    "aic_mte2_ratio": Pipe.MTE2,
    "aic_mte3_ratio": Pipe.MTE3,
    "aic_fixpipe_ratio": Pipe.FIXPIPE,
    "aic_scalar_ratio": Pipe.SCALAR,
}
# Inference chips have one kind of core, with both a vector and a cube pipe.
_JOINT_CORE = {"aic_vec_ratio": Pipe.VECTOR, **_CUBE_CORE}
_UNPREFIXED = {name.removeprefix("aic_"): pipe for name, pipe in _JOINT_CORE.items()}

RATIO_COLUMNS = (*_VECTOR_CORE, *_JOINT_CORE, *_UNPREFIXED)

_LARGEST_RATIO = 1.5
"""Counters overshoot 1 a little; beyond this, the column holds something else, such as percentages."""


def utilisation(ratios: Mapping[str, float]) -> tuple[dict[Pipe, float], dict[Pipe, float]]:
    """The pipes of the vector core and of the cube core, from the known values of `RATIO_COLUMNS`."""
    for name, ratio in ratios.items():
        if ratio > _LARGEST_RATIO:
            raise ProfileError(f"`{name}` is {ratio:g}, but a ratio runs from 0 to 1")

    def core(columns: Mapping[str, Pipe]) -> dict[Pipe, float]:
        pipes = {pipe: ratios[name] for name, pipe in columns.items() if name in ratios}
        # A core that did not run is written as zeros.
        return pipes if any(pipes.values()) else {}

    for joint in (core(_JOINT_CORE), core(_UNPREFIXED)):
        if Pipe.VECTOR in joint and not core(_VECTOR_CORE):
            return joint, {}
    return core(_VECTOR_CORE), core(_CUBE_CORE)
