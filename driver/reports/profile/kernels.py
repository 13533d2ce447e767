"""One profile: for each kernel its time, its bound, its pipes and its advice."""

from collections.abc import Iterator, Sequence
from typing import Any

from rich.text import Text

from kernlint.analyzer.profile.model import KernelProfile, LineTime, Metric, ProfileFormat, median_of
from kernlint.checks.profile.diagnosis import Diagnosis
from kernlint.checks.profile.symptoms.copies import IMBALANCED
from kernlint.reports.profile.advice import advice_json, advice_lines

HOT_LINES = 8

_BAR_WIDTH = 30
_TOOLKIT_FOLDERS = ("/tikcpp/", "/asc/impl/", "/asc/include/", "/ascendc/include/", "/ccec_compiler/")


def bar(share: float) -> str:
    filled = round(min(share, 1) * _BAR_WIDTH)
    return "#" * filled + "." * (_BAR_WIDTH - filled)


def format_time(kernel: KernelProfile) -> str:
    if kernel.duration_us is not None:
        return f"{kernel.duration_us:,.2f} us"
    return "unknown time" if kernel.cycles is None else f"{kernel.cycles:,.0f} cycles"


def kernel_lines(diagnosis: Diagnosis) -> Iterator[Text]:
    kernel = diagnosis.kernel
    yield Text.assemble((kernel.label, "bold"), ": ", _headline(diagnosis))
    if kernel.durations_us and kernel.launches > 1:
        spread = f"{min(kernel.durations_us):,.2f} to {max(kernel.durations_us):,.2f} us"
        yield Text(f"  median of {kernel.launches:,} launches, {spread}", "dim")
    baseline = median_of(kernel.baseline_us)
    if baseline and kernel.duration_us:
        yield Text(f"  baseline {baseline:,.2f} us, a speed-up of {baseline / kernel.duration_us:.2f}x")
    for core, pipes in (("vector core", kernel.vector_core), ("cube core", kernel.cube_core)):
        if pipes and kernel.cube_core:
            yield Text(f"  {core}", "dim")
        for pipe, share in sorted(pipes.items(), key=lambda item: -item[1]):
            if share:
                style = "green" if pipe is diagnosis.bound else "blue"
                yield Text.assemble(f"  {pipe:<8}", (bar(share), style), f" {share:6.1%}")
    if lines := _hot_lines(kernel):
        yield Text("  Hot lines (each includes its callees, so they do not add up):", "bold")
        yield from (Text(f"  {line.time_us:10,.2f} us  {line.path}:{line.line}") for line in lines)
    yield from advice_lines(diagnosis)


def _headline(diagnosis: Diagnosis) -> str:
    kernel = diagnosis.kernel
    headline = format_time(kernel)
    if kernel.origin is ProfileFormat.SUMMARY:
        headline += " (modelled)"
    if diagnosis.bound:
        headline = f"{diagnosis.bound}-bound at {headline}"
    imbalance = kernel.metrics.get(Metric.IMBALANCE)
    if kernel.cores == 1:
        headline += " on 1 core"
    elif kernel.cores and imbalance:
        balance = "imbalanced" if imbalance > IMBALANCED else "balanced"
        headline += f" on {kernel.cores} {balance} cores (slowest / fastest = {imbalance:.2f})"
    elif kernel.cores:
        headline += f" on {kernel.cores} cores"
    return headline


def _hot_lines(kernel: KernelProfile) -> Sequence[LineTime]:
    """The user's own lines, since the toolkit's only repeat the time of their callers."""
    own = [line for line in kernel.lines if not any(folder in line.path for folder in _TOOLKIT_FOLDERS)]
    return (own or kernel.lines)[:HOT_LINES]


def _rounded(value: float | None) -> float | None:
    return None if value is None else round(value, 4)


def kernel_json(diagnosis: Diagnosis) -> dict[str, Any]:
    kernel = diagnosis.kernel
    return {
        "name": kernel.name,
        "shapes": kernel.shapes or None,
        "duration_us": _rounded(kernel.duration_us),
        "baseline_us": _rounded(median_of(kernel.baseline_us)),
        "cycles": kernel.cycles,
        "launches": kernel.launches,
        "cores": kernel.cores,
        "imbalance": _rounded(kernel.metrics.get(Metric.IMBALANCE)),
        "bound": diagnosis.bound,
        "utilisation": {
            "vector_core": {pipe: _rounded(share) for pipe, share in kernel.vector_core.items()},
            "cube_core": {pipe: _rounded(share) for pipe, share in kernel.cube_core.items()},
        },
        "hot_lines": [{"path": line.path, "line": line.line, "time_us": line.time_us} for line in _hot_lines(kernel)],
        "advice": advice_json(diagnosis),
        "undecided": [
            {"symptom": item.symptom.name, "rule": item.symptom.rule, "reason": item.reason}
            for item in diagnosis.undecided
        ],
        "notes": diagnosis.notes,
    }
