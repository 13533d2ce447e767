"""The part of the configuration that changes what analysis, simulation and rewriting conclude."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from kernlint.analyzer.targets import Target


@dataclass(frozen=True)
class Options:
    target: Target | None = None
    """From `--target` or configuration. A comment in the file beats it; None leaves it to inference."""
    auto_sync: bool | None = None
    """Whether the vendor's compiler inserts scalar and vector-to-vector synchronisation; None if unknown."""
    exact_floats: bool = False
    bounds: Mapping[str, int] = field(default_factory=dict)
    """Largest values of run-time sizes, by variable or tiling field name."""
    include_paths: tuple[Path, ...] = ()
    defines: Mapping[str, str] = field(default_factory=dict)
    launches: tuple[Mapping[str, Any], ...] = ()
    """The `[[launch]]` tables as written; the simulator validates them."""
    config_dir: Path | None = None
    """What paths in `launches` are relative to."""
    judge_command: tuple[str, ...] = ()
    """The configured command whose profile decides a gain. Empty unless a flag asked for it."""
