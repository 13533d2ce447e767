"""The table of a sweep's cases by outcome."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence

from kernlint.launches.sweep import CaseKind
from kernlint.simulator.operators.trials import Trial, TrialOutcome
from kernlint.terminal import LineWriter


def print_outcomes(printer: LineWriter, trials: Sequence[tuple[CaseKind, Trial]]) -> None:
    """By kind of shape, then by the type of the first tensor."""
    by_kind = {str(kind): Counter[str](trial.outcome for each, trial in trials if each is kind) for kind in CaseKind}
    by_type: dict[str, Counter[str]] = {}
    for _, trial in trials:
        by_type.setdefault(trial.plan.case.tensors[0].dtype.name, Counter())[trial.outcome] += 1
    print_counts(printer, {"Shapes": by_kind, "Types": by_type}, list(TrialOutcome))


def print_counts(
    printer: LineWriter, tables: Mapping[str, Mapping[str, Counter[str]]], outcomes: Sequence[str]
) -> None:
    """Empty rows and columns are left out."""
    columns = [each for each in outcomes if any(row[each] for rows in tables.values() for row in rows.values())]
    width = max(len(label) for rows in tables.values() for label in rows) + 2
    for title, rows in tables.items():
        printer.line((f"{title:<{width}}" + "".join(f"  {outcome:>7}" for outcome in columns), "bold"))
        for label, counts in rows.items():
            cells = (
                (
                    f"  {counts[each] or '-':>{max(7, len(each))}}",
                    "red" if each == TrialOutcome.FAULT and counts[each] else "",
                )
                for each in columns
            )
            if counts:
                printer.line(f"  {label:<{width - 2}}", *cells)
