"""What the applied fixes do to each operator as a whole."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from kernlint.fixing.outcomes import Fix, net_changes
from kernlint.linting.discovery import Job
from kernlint.linting.workspace import Workspace
from kernlint.verifier.change import Change
from kernlint.verifier.evidence import EarlyVerdict, TimedCase

if TYPE_CHECKING:
    from kernlint.verifier.program.totals import Total


class OperatorTotal(NamedTuple):
    operator: Path
    case: TimedCase
    total: Total | str
    """Or why there is none."""


def operator_totals(fixes: Sequence[Fix], jobs: Sequence[Job], workspace: Workspace) -> Iterator[OperatorTotal]:
    """For each operator and chip on which a fix was timed. The case is that of its last one, which was run already."""
    timed: dict[tuple[str, str], tuple[Fix, TimedCase]] = {}
    for fix in fixes:
        if fix.applied and fix.evidence and (case := fix.evidence.timed_case):
            timed[case.entry, case.chip] = fix, case
    if not timed:
        return
    from kernlint.launches.operators import Operator
    from kernlint.simulator.run_cache import run_cache
    from kernlint.verifier.program.totals import time_operator

    changes, job_of = net_changes(fixes), {str(job.path): job for job in jobs}
    before, after = ({path: texts[side] for path, texts in changes.items()} for side in (0, 1))
    with run_cache(persistent=bool(workspace.cache_dir)) as runs:
        for (entry, _), (fix, case) in sorted(timed.items()):
            job = job_of[fix.diagnostic.location.filename]
            original = workspace.project(job.root).with_changes(before)
            total: Total | str
            try:
                total = time_operator(Change(original, after, job.settings.options_for(job.path), runs=runs), case)
            except EarlyVerdict as early:
                total = early.evidence.reason
            operator = Operator.at(Path(entry))
            yield OperatorTotal(operator.path if operator else Path(entry), case, total)
