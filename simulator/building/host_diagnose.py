"""Boils a host file's failed build down to one line."""

from __future__ import annotations

import re

from kernlint.simulator.building.diagnose import Complaint, errors_in, explain_failure
from kernlint.simulator.results import SimulationError, Status

_MAX_NAMES = 5
_API_SCOPE = re.compile(r"(?:ge|gert|fe|ops|optiling|Ops|AscendC|platform_ascendc|matmul_tiling|nlohmann)\b")
_API_NAME = re.compile(r"[A-Z]\w+|\w+_s|acl\w+|rt[A-Z]\w+")
_TUNING_BANK = re.compile(r"register/tuning_\w+\.h$")


def explain_host_failure(output: str) -> SimulationError:
    """As for a kernel, but for the names that belong to the toolkit's host side."""
    general = explain_failure(output)
    errors = errors_in(output)
    if errors and _TUNING_BANK.search(errors[0].file):
        reason = (
            f"{errors[0].place}the toolkit's tuning banks and the binary tiling library behind them are not simulated"
        )
        return SimulationError(Status.NOT_SIMULATED, reason, general.details)
    if general.status is not Status.BUILD_ERROR or not errors or _api_in(errors[0]) is None:
        return general
    names = list(dict.fromkeys(filter(None, map(_api_in, errors))))[:_MAX_NAMES]
    _, opening, missing = str(general).partition(" (not found: ")
    reason = f"{errors[0].place}unknown to the simulator: {', '.join(names)}{opening}{missing}"
    return SimulationError(Status.UNKNOWN_API, reason, general.details)


def _api_in(error: Complaint) -> str | None:
    scope, name = error.unknown_name() or ("", "")
    if scope:
        return f"`{scope}::{name}`" if _API_SCOPE.match(scope) else None
    return f"`{name}`" if _API_NAME.fullmatch(name) else None
