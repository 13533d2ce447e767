"""Runs one case of an operator: first its host code, then the kernel call that the host asks for."""

from dataclasses import replace
from pathlib import Path

from kernlint.analyzer.options import Options
from kernlint.analyzer.project import Project
from kernlint.launches.model import Launch
from kernlint.simulator.operators.hosted import HostedOperator
from kernlint.simulator.operators.unwritten import unwritten_outputs
from kernlint.simulator.program_run import FAILURES, failed_run, run_program
from kernlint.simulator.results import ORDERING_FAULTS, Line, Run, Status
from kernlint.simulator.settings import RunSettings


def run_operator(launch: Launch, project: Project, options: Options, settings: RunSettings) -> Run:
    """`run_launch` for a launch with a case. The host code comes from `project`, so each version has its own tiling."""
    files: set[Path] = set()
    try:
        hosted = HostedOperator.for_launch(launch, project, options, settings)
        files = hosted.files
        tiled = hosted.tiled(launch)
    except FAILURES as error:
        run = failed_run(error)
        # The host's "crash" may be a time-out.
        depends_on_machine = run.depends_on_machine or run.status is Status.CRASH
        return replace(run, files_read=frozenset(files), depends_on_machine=depends_on_machine)
    assert tiled.call is not None
    run = run_program(tiled, project, options, settings)
    entry = Line(hosted.entry.file, hosted.entry.place.line)
    if run.stopped_at and run.stopped_at.path == tiled.source:
        # The kernel called no API, so the last known line is in the generated launch.
        run = replace(run, stopped_at=entry, reason=run.reason.partition(" after ")[0])
    # Any other fault, an overridden address or a skipped pass may be the reason why something is unwritten.
    is_telling = run.has_only(*ORDERING_FAULTS) and not settings.overrides and not settings.excerpt
    unwritten = unwritten_outputs(tiled.call, run, entry) if is_telling else ()
    return replace(run, faults=(*run.faults, *unwritten), files_read=run.files_read | files)
