"""Judges a correctness fix: a failure goes away on a launch that shows it, and the other launches stay the same."""

from __future__ import annotations

from collections.abc import Sequence

from kernlint.analyzer.source import Span
from kernlint.fixers.evidence import Evidence, Verdict
from kernlint.fixers.registry import Change
from kernlint.fixers.verify.bench import Bench, Case, Concluded
from kernlint.fixers.verify.comparison import compare, same_outputs
from kernlint.fixers.verify.dialect import check_dialect
from kernlint.fixers.verify.shapes import swept_cases
from kernlint.simulator.results import Run, Status

_RAN = (Status.OK, Status.CRASH)


def judge_repair(change: Change, region: Sequence[Span], changes_values: bool) -> Evidence:
    bench = Bench(change)
    try:
        return hear_repair(bench, region, changes_values=changes_values)
    except Concluded as end:
        return bench.concluded(end)


def hear_repair(bench: Bench, region: Sequence[Span], *, changes_values: bool, thorough: bool = False) -> Evidence:
    """Raises `Concluded`."""
    check_dialect(bench)
    repaired: list[str] = []
    obstacles: list[str] = []
    for given in map(Case, bench.launches()):
        first = bench.original(given)
        if first.status not in _RAN:
            obstacles.append(f"on {given.label} the original {bench.failure(given, first, rewritten=False)}")
            continue
        if any(span.path not in first.files_read for span in region):
            continue
        for case in (given, *swept_cases(bench, given, first, thorough=thorough)):
            before = bench.original(case)
            if before.status in _RAN:
                _try(bench, case, before, changes_values, repaired, obstacles)
    if not repaired:
        nothing = "no launch shows the fault that this removes; add a `[[launch]]` with a shape that does"
        raise Concluded(Verdict.UNVERIFIED, obstacles[0] if obstacles else nothing)
    reason = f"{repaired[0]}; now it does not, and launches that were right are unchanged"
    return bench.evidence(Verdict.VERIFIED, reason, notes=obstacles[:2])


def _try(
    bench: Bench, case: Case, before: Run, changes_values: bool, repaired: list[str], obstacles: list[str]
) -> None:
    after = bench.candidate(case)
    bench.log.append(case.label)
    failure = bench.failure(case, before, rewritten=False)
    remaining = bench.failure(case, after, rewritten=True)
    if failure is None:
        if changes_values and not case.checks_itself and remaining is None and not same_outputs(before, after):
            obstacles.append(f"the outputs change on {case.label}, which does not check which are right")
        elif before.kernels:
            compare(bench, case, before, after)
    elif remaining is None:
        repaired.append(f"on {case.label} the original {failure}")
    elif new := {fault.kind for fault in after.faults} - {fault.kind for fault in before.faults}:
        fault = bench.describe(next(fault for fault in after.faults if fault.kind in new), rewritten=True)
        is_hidden = before.status is not Status.OK or not all(kernel.complete for kernel in before.kernels)
        verdict = Verdict.UNVERIFIED if is_hidden else Verdict.REFUTED
        raise Concluded(verdict, f"on {case.label} there is a new fault: {fault}", binding=True)
    elif case.checks_itself and before.exit_code == 0 and after.exit_code != 0:
        raise Concluded(Verdict.REFUTED, f"on {case.label} the program no longer passes its own check")
    elif not case.derived:
        obstacles.append(f"on {case.label} the original {failure}, and the rewritten code {remaining}")
