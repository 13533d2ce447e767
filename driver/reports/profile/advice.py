"""Advice as `kernlint profile` and `kernlint sim` both show it."""

from collections.abc import Iterator
from typing import Any

from rich.text import Text

from kernlint.checks.profile.conditions import ThresholdTest
from kernlint.checks.profile.diagnosis import Advice, Diagnosis


def advice_lines(diagnosis: Diagnosis, *, undecided: bool = True) -> Iterator[Text]:
    """Numbered advice, then notes, then what the profile could not decide."""
    leading = diagnosis.leading
    if not leading:
        yield Text("  No advice: no figure shows time worth saving.")
    for number, advice in enumerate(leading, 1):
        symptom = advice.symptom
        heading = Text.assemble(f"  {number}. ", (symptom.title, "bold"))
        if symptom.saves is not None:
            heading.append(f" (could save about {symptom.saves:.0%})")
        for rule in symptom.rules:
            heading.append(f" [{rule}]", "yellow")
        if advice.provisional:
            heading.append(" (provisional: balance the cores first)", "dim")
        yield heading
        yield from (Text(f"     {test}") for test in advice.evidence)
        yield Text.assemble(("     help: ", "cyan"), symptom.remedy)
        if symptom.caution:
            yield Text.assemble(("     not if: ", "cyan"), symptom.caution)
    yield from (Text.assemble(("  note: ", "cyan"), note) for note in diagnosis.notes)
    advised = {rule for advice in leading for rule in advice.symptom.rules}
    open_items = [item for item in diagnosis.undecided if item.symptom.rule not in advised]
    if undecided and open_items:
        yield Text("  Could not decide:", "bold")
        by_reason: dict[str, dict[str, None]] = {}
        for item in open_items:
            by_reason.setdefault(item.reason, {})[item.symptom.rule or item.symptom.name] = None
        yield from (Text(f"     {', '.join(names)}: {reason}", "dim") for reason, names in by_reason.items())


def advice_json(diagnosis: Diagnosis) -> list[dict[str, Any]]:
    return [_advice_json(advice) for advice in diagnosis.leading]


def _advice_json(advice: Advice) -> dict[str, Any]:
    symptom = advice.symptom
    return {
        "symptom": symptom.name,
        "rule": symptom.rule,
        "rules": list(symptom.rules),
        "could_save": None if symptom.saves is None else round(symptom.saves, 2),
        "message": symptom.title,
        **_comparison_json(advice.evidence[0]),
        "evidence": [_comparison_json(test) for test in advice.evidence],
        "help": symptom.remedy,
        "not_if": symptom.caution or None,
        "provisional": advice.provisional,
    }


def _comparison_json(test: ThresholdTest) -> dict[str, Any]:
    figure = test.figure
    # Of a figure that is only bounded, the end nearer the threshold is the one that proves the point.
    value = figure.high if test.relation.startswith("<") else figure.low
    return {
        "metric": figure.name,
        "value": None if value is None else round(value, 6),
        "exact": figure.low == figure.high,
        "relation": test.relation,
        "threshold": round(test.threshold, 6),
    }
