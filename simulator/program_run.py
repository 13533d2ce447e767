"""Builds a whole program and runs it, unless the cache has the result."""

from __future__ import annotations

from dataclasses import replace

from kernlint.analyzer.build.auto_sync import is_auto_sync_off
from kernlint.analyzer.build.chips import infer_target
from kernlint.analyzer.options import Options
from kernlint.analyzer.project import Project
from kernlint.analyzer.source import Source, SourceError
from kernlint.analyzer.targets import ASCEND950, CHIPS, Target, declared_target
from kernlint.launches.model import Launch
from kernlint.simulator.building.program import Built, Program
from kernlint.simulator.building.store import digest
from kernlint.simulator.confine import scratch_folder
from kernlint.simulator.execution import Execution, execution_key
from kernlint.simulator.results import Run, SimulationError, Status
from kernlint.simulator.settings import RunSettings

FAILURES = (SimulationError, SourceError, OSError)
"""The exceptions that `failed_run` describes."""


def run_program(launch: Launch, project: Project, options: Options, settings: RunSettings) -> Run:
    """`run_launch` for a launch that needs no operator's host code."""
    sources: list[Source] = []
    try:
        program = Program(launch, project, options)
        sources = program.sources
        target = settings.target or choose_target(launch, sources, project, options)
        if target not in CHIPS:
            raise SimulationError(Status.NOT_SIMULATED, f"the target `{target.name}` is not simulated")
        kernels = [source.path for source in sources if b"__global__" in source.data] or [launch.source]
        auto_sync = not all(is_auto_sync_off(file, project, options, target) for file in kernels)
        run = _run(program, target, launch, replace(options, auto_sync=auto_sync), settings)
    except FAILURES as error:
        run = failed_run(error)
    return replace(run, files_read=frozenset(source.path for source in sources))


def failed_run(error: SimulationError | SourceError | OSError) -> Run:
    if isinstance(error, SimulationError):
        return Run(error.status, str(error), stderr=error.details, depends_on_machine=error.depends_on_machine)
    if isinstance(error, SourceError):
        return Run(Status.BUILD_ERROR, str(error))
    reason = f"{error.filename or 'the build'}: {error.strerror or error}"
    return Run(Status.BUILD_ERROR, reason, depends_on_machine=True)


def choose_target(launch: Launch, sources: list[Source], project: Project, options: Options) -> Target:
    """A comment in the code, the launch's own, the configured one, inference, or else the 950."""
    chosen = next(filter(None, map(declared_target, sources)), None) or launch.target or options.target
    written = (source for source in sources if project.exists(source.path))
    return chosen or next((infer_target(source, project) for source in written), None) or ASCEND950


def _run(program: Program, target: Target, launch: Launch, options: Options, settings: RunSettings) -> Run:
    def build() -> Built | Run:
        try:
            return program.build(target, settings.cancel, settings.on_progress or (lambda _: None))
        except SimulationError as error:
            return failed_run(error)

    def execute(built: Built | Run) -> Run:
        if isinstance(built, Run):
            return built
        with scratch_folder() as scratch:
            return Execution(launch, options, settings, target, scratch).run(built, program.sources)

    cache = settings.cache
    if cache is None:
        return execute(build())
    program_key, key = program.key(target), execution_key(launch, options, settings)

    def build_and_execute() -> Run:
        # A rejected build has an entry of its own, which serves every launch of the program.
        run = execute(cache.fetch(f"build-{program_key}", build, _is_rejection, settings.cancel))
        data_was_edited = execution_key(launch, options, settings) != key
        return replace(run, depends_on_machine=True) if data_was_edited else run

    run = cache.fetch_run(digest(program_key, key), build_and_execute, settings.needs_details, settings.cancel)
    return replace(run, target=run.target and target)  # Targets are compared by identity, which the cache loses.


def _is_rejection(built: Built | Run) -> bool:
    return isinstance(built, Run) and not built.depends_on_machine
