"""The table of a sweep's cases by outcome."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from kernlint.launches.sweep import CaseKind
from kernlint.simulator.operators.trials import Trial, TrialOutcome
from kernlint.terminal import LineWriter


def print_outcomes(printer: LineWriter, trials: Sequence[tuple[CaseKind, Trial]]) -> None:
    """By kind of shape, then by the type of the first tensor."""
    columns = [outcome for outcome in TrialOutcome if any(trial.outcome is outcome for _, trial in trials)]
    by_kind = {str(kind): [trial for each, trial in trials if each is kind] for kind in CaseKind}
    by_type: dict[str, list[Trial]] = {}
    for _, trial in trials:
        by_type.setdefault(trial.plan.case.tensors[0].dtype.name, []).append(trial)
    width = max(map(len, by_kind)) + 2
    for title, rows in (("Shapes", by_kind), ("Types", by_type)):
        printer.line((f"{title:<{width}}" + "".join(f"  {outcome:>7}" for outcome in columns), "bold"))
        for label, members in rows.items():
            counts = Counter(trial.outcome for trial in members)
            cells = (
                (
                    f"  {counts[each] or '-':>{max(7, len(each))}}",
                    "red" if each is TrialOutcome.FAULT and counts[each] else "",
                )
                for each in columns
            )
            if members:
                printer.line(f"  {label:<{width - 2}}", *cells)
