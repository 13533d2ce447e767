"""The part of the configuration that changes what analysis, simulation and rewriting conclude."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from kernlint.analyzer.targets import Target


@dataclass(frozen=True)
class Options:
    target: Target | None = None
    """From `--target` or configuration. A comment in the file beats it; None leaves it to inference."""
    auto_sync: bool | None = None
    """Whether the vendor's compiler inserts scalar and vector-to-vector synchronisation; None if unknown."""
    cores: int | None = None
    """Vector cores, if the product has another number than its target's usual; likewise `clock_ghz`."""
    clock_ghz: float | None = None
    exact_floats: bool = False
    verify_seconds: float = 20
    """The CPU time that one verdict on Triton code may take."""
    bounds: Mapping[str, int] = field(default_factory=dict)
    """Largest values of run-time sizes, by variable or tiling field name."""
    include_paths: tuple[Path, ...] = ()
    defines: Mapping[str, str] = field(default_factory=dict)
    launches: tuple[Mapping[str, Any], ...] = ()
    """The `[[launch]]` tables as written; the simulator validates them."""
    config_dir: Path | None = None
    """What paths in `launches` are relative to."""
    inputs: tuple[str, ...] = ()
    """From `--input`, as written; likewise the next four from `--attr`, `--reference`, `--rtol` and `--atol`."""
    attributes: tuple[str, ...] = ()
    reference: str = ""
    rtol: float | None = None
    atol: float | None = None
    judge_command: tuple[str, ...] = ()
    """The configured command whose profile decides a gain. Empty unless a flag asked for it."""

    def extended(self, defines: Mapping[str, str], include_paths: Iterable[Path]) -> Options:
        """With those of one launch, which come first."""
        paths = tuple(dict.fromkeys((*include_paths, *self.include_paths)))
        return replace(self, defines={**self.defines, **defines}, include_paths=paths)
