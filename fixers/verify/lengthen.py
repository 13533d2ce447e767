"""Longer launches made from short ones. They keep the tile sizes, so each pass of a loop stays what it was."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from kernlint.fixers.verify.bench import Bench, Case
from kernlint.fixers.verify.claims import Workload
from kernlint.simulator.launches.model import Origin
from kernlint.simulator.results import Run

_FACTOR = 8


def longer_cases(bench: Bench, case: Case, run: Run, workload: Workload | None) -> Iterator[Case]:
    """Guesses, of which the caller keeps one that the original runs without a fault."""
    if case.launch.origin is not Origin.UNIT_TEST:
        return
    if any(kernel.cores > 1 for kernel in run.kernels):
        yield replace(case, cores=1, derived="on one core")
