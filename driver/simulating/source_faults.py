"""Faults that no run on the host can show, since its compiler accepts the code or has already cut the number."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from kernlint.analyzer.options import Options
from kernlint.analyzer.project import Project
from kernlint.analyzer.source import SourceError
from kernlint.checks.runner import check_file
from kernlint.linting.suppressions import Suppressions
from kernlint.simulating.session import Session
from kernlint.simulator.results import Fault, FaultKind
from kernlint.terminal import plural

_KINDS = {
    "host-call-in-kernel": FaultKind.COMPILE_ERROR,
    "lost-address-space": FaultKind.COMPILE_ERROR,
    "narrowing-in-braces": FaultKind.COMPILE_ERROR,
    "queue-depth-mismatch": FaultKind.COMPILE_ERROR,
    "unsupported-cpp": FaultKind.COMPILE_ERROR,
    "out-of-range-argument": FaultKind.INVALID_ARGUMENT,
}


def report_source_faults(session: Session, named: Path, project: Project, options: Options) -> None:
    """Lints the file that the user named, and those in which the runs since the last call did something."""
    runs, session.runs = [run for run in session.runs if run.kernels], []
    if not runs:
        return
    lines = (line for run in runs for kernel in run.kernels for line in kernel.line_counts)
    paths = {named, *(line.path for line in lines)} & {path for run in runs for path in run.files_read}
    shown = {fault.identity for run in runs for fault in run.faults}
    options = replace(options, target=options.target or runs[0].target)
    found = (fault for path in sorted(paths) for fault in _faults_in(path, project, options))
    faults = [fault for fault in found if fault.identity not in shown]
    if faults:
        session.printer.line()
        for fault in faults:
            session.report_fault(fault)
        session.printer.line((f"Found {plural(len(faults), 'fault')} by reading the source.", "bold red"))


def _faults_in(path: Path, project: Project, options: Options) -> Iterator[Fault]:
    try:
        checked = check_file(path, project, options, lambda rule: rule.name in _KINDS, survive_crashes=True)
    except (SourceError, RecursionError):
        return  # It was built and run all the same.
    for finding in checked.findings:
        if checked.model is not None and not Suppressions(checked.model).silence(finding):
            yield Fault(_KINDS[finding.rule], f"{finding.message} [{finding.rule}]", path, finding.span.line)
