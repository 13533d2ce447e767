"""Two profiles: absolute times beside every ratio."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from rich.text import Text

from kernlint.checks.profile.comparison import TIE, KernelChange, SpeedChange
from kernlint.checks.profile.diagnosis import Diagnosis
from kernlint.reports.profile.kernels import format_time, kernel_json

_STYLES = {SpeedChange.FASTER: "green", SpeedChange.REGRESSION: "bold red"}


def change_lines(changes: Sequence[KernelChange]) -> Iterator[Text]:
    for change in changes:
        times = " -> ".join(_time(side) for side in (change.before, change.after) if side)
        ratio = "" if change.ratio is None else f" ({change.ratio:.2f}x the time, {change.ratio - 1:+.1%})"
        outcome = (str(change.outcome), _STYLES.get(change.outcome, ""))
        yield Text.assemble((_latest(change).kernel.label, "bold"), f": {times}{ratio}: ", outcome)
        yield from (Text.assemble(("  note: ", "cyan"), note) for note in change.notes)
    counts = Counter(change.outcome for change in changes)
    tally = ", ".join(f"{outcome}: {counts[outcome]}" for outcome in SpeedChange if counts[outcome])
    yield Text(f"\n{tally} (a change under {TIE:.0%} counts as none)")


def _time(side: Diagnosis) -> str:
    launches = side.kernel.launches
    return format_time(side.kernel) + (f" (median of {launches:,})" if launches > 1 else "")


def _latest(change: KernelChange) -> Diagnosis:
    return next(side for side in (change.after, change.before) if side)


def change_json(change: KernelChange) -> dict[str, Any]:
    """The fields of the later profile, and how it differs from the earlier one."""
    latest = kernel_json(_latest(change))
    return {
        **latest,
        "before": kernel_json(change.before) if change.before else None,
        "outcome": change.outcome,
        "ratio": None if change.ratio is None else round(change.ratio, 4),
        "exposed": change.exposed,
        "notes": [*change.notes, *latest["notes"]],
    }
