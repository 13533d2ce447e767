"""The simulator's entry point: builds a launch and runs it, confined."""

from kernlint.analyzer.options import Options
from kernlint.analyzer.project import Project
from kernlint.launches.model import Launch
from kernlint.simulator.program_run import run_program
from kernlint.simulator.results import Run
from kernlint.simulator.settings import DEFAULT_SETTINGS, RunSettings


def run_launch(launch: Launch, project: Project, options: Options, settings: RunSettings = DEFAULT_SETTINGS) -> Run:
    """Runs the code as `project` sees it, overlay included. Every failure is a `Status`; safe to call from threads."""
    if launch.case is None:
        return run_program(launch, project, options, settings)
    from kernlint.simulator.operators.running import run_operator

    return run_operator(launch, project, options, settings)
