"""Decides how to run what the user named: as programs, as an operator, or as a folder of operators."""

from __future__ import annotations

from pathlib import Path

from kernlint.analyzer.options import Options
from kernlint.analyzer.project import Project
from kernlint.errors import UsageError
from kernlint.launches.companions import defines_main, sources_in
from kernlint.launches.declared import requests_for
from kernlint.launches.drafts import draft_launch
from kernlint.launches.find import find_launches
from kernlint.launches.model import Launch, LaunchError, Origin
from kernlint.launches.operators import Operator
from kernlint.simulating.programs import chosen_programs, run_programs
from kernlint.simulating.session import Session
from kernlint.simulating.source_faults import report_source_faults
from kernlint.simulator.results import Run, SimulationError, Status
from kernlint.terminal import relative


def simulate(session: Session, path: Path, project: Project, options: Options) -> None:
    """Runs one file, one operator's folder, or one project's folder. Raises `UsageError`."""
    _run(session, path, project, options)
    report_source_faults(session, path, project, options)


def _run(session: Session, path: Path, project: Project, options: Options) -> None:
    try:
        if path.suffix == ".py" and not path.is_dir():
            from kernlint.simulating.launchers import run_launchers

            run_launchers(session, path, project, options)
            return
        operator = Operator.at(path)
        programs = _programs(path, operator, project, options)
        chosen = chosen_programs(session, programs)
        wants_case = session.sweeps or bool(options.inputs or options.attributes or options.reference)
        is_declared = any(launch.origin is Origin.CONFIGURATION for launch in chosen)
        is_picked = bool(chosen) and (is_declared or bool(session.launch_name or session.program_arguments))
        if operator is None and wants_case:
            raise UsageError(
                f"{relative(path)}: --input, --attr, --reference and --sweep need an operator, with its host code in "
                "an op_host folder beside op_kernel"
            )
        if (
            operator
            and (wants_case or not is_picked)
            and _through_host(session, operator, path, project, options, chosen)
        ):
            return
        if not chosen:
            raise UsageError(_nothing_to_run(session, path, programs, project, options))
        run_programs(session, chosen, path, project, options)
    except LaunchError as error:
        raise UsageError(str(error)) from None


def _programs(path: Path, operator: Operator | None, project: Project, options: Options) -> list[Launch]:
    if not path.is_dir():
        files = [path]
    elif operator:
        files = operator.kernel_files()
    else:
        files = [file for folder in (path, path / "src") for file in sources_in(folder) if defines_main(file, project)]
        files = files or sources_in(path)
    found = {repr(launch): launch for file in files for launch in find_launches(file, project, options)}
    return sorted(found.values(), key=lambda launch: list(Origin).index(launch.origin))


def _through_host(
    session: Session, operator: Operator, path: Path, project: Project, options: Options, programs: list[Launch]
) -> bool:
    """Whether that settled it. If not, the programs are to run instead."""
    from kernlint.simulating.operators import run_operator
    from kernlint.simulator.operators.choosing import NotInKernel, choose

    requests = requests_for(operator, project, options)
    named = [request for request in requests if request.name == session.launch_name]
    must_use_host = session.sweeps or any(request.names_a_case or request.reference for request in requests)
    fallback = [] if must_use_host else programs
    ran = False
    for request in named or requests:
        try:
            with session.working() as settings:
                choice = choose(
                    operator,
                    request,
                    project,
                    options,
                    settings,
                    file=None if path.is_dir() else path,
                    name=None if named else session.launch_name,
                    tries_shapes=path.is_dir() or not fallback,
                )
            if choice.plans and (named or session.launch_name is None or not request.names_a_case):
                run_operator(session, choice)
                ran = True
        except SimulationError as error:
            if isinstance(error, NotInKernel) and not must_use_host:
                return False
            if fallback:
                session.note(f"the operator's host code is not used: {error}")
                return False
            session.relay_output(Run(error.status, stderr=error.details))
            is_own_fault = error.status is Status.CRASH
            draft = (
                ""
                if session.is_brief or error.status in (Status.REJECTED, Status.CRASH)
                else _draft(path, project, options)
            )
            session.fail(1 if is_own_fault else 2, f"{relative(path)}: {error}{draft}")
            ran = True
    return ran


def _nothing_to_run(session: Session, path: Path, programs: list[Launch], project: Project, options: Options) -> str:
    if session.launch_name is not None and (programs or Operator.at(path)):
        choices = f"; choose from {', '.join(launch.name for launch in programs)}" if programs else ""
        return f"no launch `{session.launch_name}`{choices}"
    if path.is_dir():
        return f"{relative(path)}: holds no operator and no program"
    return (
        f"{relative(path)}: nothing launches this file: it has no `main()`, no host code and no kernel unit test, "
        f"and no `[[launch]]` in the configuration names it{_draft(path, project, options)}"
    )


def _draft(path: Path, project: Project, options: Options) -> str:
    draft = None if path.is_dir() else draft_launch(path, project, options)
    return f"\nTo run the kernel by itself, complete this in kernlint.toml:\n\n{draft}" if draft else ""
