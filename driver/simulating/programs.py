"""Runs whole programs: a `main()`, a kernel unit test, or a kernel with arguments from the configuration."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from kernlint.analyzer.options import Options
from kernlint.analyzer.project import Project
from kernlint.launches.model import Launch, Origin
from kernlint.simulating.session import Session
from kernlint.simulator.results import Status
from kernlint.simulator.run import run_launch
from kernlint.terminal import plural, relative, warn


def chosen_programs(session: Session, launches: Sequence[Launch]) -> list[Launch]:
    """Those of the first origin that has any. Arguments ask for the file's own `main()`, if it has one."""
    arguments = session.program_arguments
    if session.launch_name is not None:
        chosen = [launch for launch in launches if launch.name == session.launch_name]
    else:
        own = [launch for launch in launches if launch.origin is Origin.MAIN and arguments]
        chosen = own or [launch for launch in launches if launch.origin is launches[0].origin]
    return [replace(launch, args=arguments) for launch in chosen] if arguments else chosen


def run_programs(session: Session, launches: Sequence[Launch], path: Path, project: Project, options: Options) -> None:
    for launch in launches:
        with session.working() as settings:
            run = run_launch(launch, project, options, settings)
        if len(launches) > 1:
            session.printer.line((f"== {launch.name} ==", "bold"))
        session.relay_output(run)
        for note in (*launch.notes, *run.caveats):
            session.note(note)
        session.report_timings(run)
        if run.faults:
            session.printer.line()
            for fault in run.faults:
                session.report_fault(fault)
            session.printer.line((f"Found {plural(len(run.faults), 'fault')}.", "bold red"))
        if run.status is not Status.OK:
            session.fail(1 if run.status.has_run else 2, f"{relative(path)}: {run.reason}")
        elif run.exit_code:
            session.fail(1, f"{relative(path)}: {run.reason or f'the program exited with status {run.exit_code}'}")
        elif not run.kernels:
            warn(f"{relative(path)}: the program launched no kernel")
