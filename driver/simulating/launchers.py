"""Runs the Triton kernels of a Python file through their launchers."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from kernlint.analyzer.options import Options
from kernlint.analyzer.project import Project
from kernlint.analyzer.source import SourceError
from kernlint.errors import UsageError
from kernlint.launches.model import Origin
from kernlint.launches.triton.sweep import VariationKind
from kernlint.reports.sim.sweep import print_counts
from kernlint.simulating.session import Session
from kernlint.simulator.confine import DEFAULT_LIMITS
from kernlint.simulator.results import Fault, UnusableReference
from kernlint.simulator.triton.outcomes import Ending, LaunchRecord, RunOptions
from kernlint.simulator.triton.runner import TritonRunner, missing_library
from kernlint.simulator.triton.sweeping import Examination, Trial
from kernlint.terminal import plural, relative

_HEADLINES = 10
_COLUMNS = ("clean", "fault", "doubtful", Ending.REJECTED, Ending.TOO_LONG, Ending.NOT_RUN)


def run_launchers(session: Session, path: Path, project: Project, options: Options) -> None:
    """Raises `UsageError` and `LaunchError`."""
    place, limits = relative(path), session.settings.limits
    if session.program_arguments or session.settings.timeline:
        raise UsageError(f"{place}: a Triton file takes no arguments after `--`, and has no timing for --trace")
    try:
        runner = TritonRunner(path, project, options, limits)
    except SourceError as error:
        raise UsageError(f"{place}: {error}") from None
    if reason := missing_library():
        raise UsageError(f"{place}: {reason}")
    run = RunOptions() if limits.seconds == DEFAULT_LIMITS.seconds else RunOptions(seconds=limits.seconds)
    with session.working() as settings:
        show = settings.on_progress or (lambda _: None)
        show("looking for inputs")
        found = runner.cases(name=session.launch_name)
        examinations = [Examination(runner, run, show) for _ in found.cases]
        try:
            for examination, case in zip(examinations, found.cases, strict=True):
                show(f"running {case.launcher.name}")
                (examination.swept if session.sweeps else examination.single)(case)
        except UnusableReference as error:
            raise UsageError(str(error)) from None
    trials = [trial for each in examinations for trial in each.trials]
    for examination in examinations:
        _describe(session, examination.trials[0], place)
    for note in dict.fromkeys(note for trial in trials for note in trial.outcome.notes):
        session.note(note)
    for kernel, reason in found.obstacles.items():
        session.note(f"`{kernel}` did not run: {reason}")
    if not any(each.outcome.faults or (each.outcome.launches and each.outcome.is_clean) for each in trials):
        if not session.exit_code:
            has_launchers = bool(runner.launchers.launchers)
            cause = "no kernel ran; give a case with --input and --attr" if has_launchers else _NO_LAUNCHER
            session.fail(2, f"{place}: {cause}")
        return
    if session.sweeps:
        session.printer.line()
        rows = {str(kind): Counter(_column(each) for each in trials if each.kind is kind) for kind in VariationKind}
        print_counts(session.printer, {"Cases": rows}, _COLUMNS)
    _report_faults(session, trials)


_NO_LAUNCHER = "no function launches a Triton kernel of this file; `pytest --kernlint-record` can record its launches"


def _column(trial: Trial) -> str:
    if trial.outcome.faults:
        return "doubtful" if trial.doubt else "fault"
    return "clean" if trial.outcome.ending is Ending.RAN else trial.outcome.ending


def _describe(session: Session, trial: Trial, place: str) -> None:
    case, outcome, printer = trial.case, trial.outcome, session.printer
    printer.line((f"case{f' {case.name}' * bool(case.name)}: ", "cyan"), case.flags)
    if case.tried:
        names = ", ".join(f"`{name}`" for name in case.arguments if name in case.tried)
        session.note(f"nothing was given for {names}, so that was tried; give your own with --input and --attr")
    for launch in outcome.launches[:_HEADLINES]:
        printer.line(f"  {launch.kernel}{list(launch.grid)}: {_programs(launch)}")
    if len(outcome.launches) > _HEADLINES:
        printer.line((f"  and {len(outcome.launches) - _HEADLINES:,} more; the JSON output has all", "dim"))
    session.other_launches += map(_launch_json, outcome.launches)
    if not outcome.is_complete:
        session.note("this case is too long to run whole: only both ends of a grid ran, and no results were compared")
    if outcome.ending is not Ending.RAN and not outcome.faults:
        message = f"`{case.name or case.launcher.name}` {_ENDINGS[outcome.ending]}: {outcome.reason}"
        if case.origin.is_stated or case.origin is Origin.RECORDING:
            session.fail(1 if outcome.ending is Ending.TOO_LONG else 2, f"{place}: {message}")
        else:
            session.note(message)
    elif case.reference and outcome.reference_error:
        session.fail(2, f"{place}: not compared with the reference: {outcome.reference_error}")
    elif case.reference and outcome.is_clean and outcome.is_complete and outcome.expected:
        printer.line(("The outputs match the reference.", "green"))


_ENDINGS = {
    Ending.REJECTED: "rejects this case",
    Ending.STOPPED: "was stopped",
    Ending.NOT_RUN: "cannot be run here",
    Ending.TOO_LONG: "did not finish",
}


def _programs(launch: LaunchRecord) -> str:
    count = launch.grid[0] * launch.grid[1] * launch.grid[2]
    return (
        plural(count, "program") if launch.programs_run == count else f"{launch.programs_run:,} of {count:,} programs"
    )


def _launch_json(launch: LaunchRecord) -> dict[str, object]:
    facts = {"grid": list(launch.grid), "programs_run": launch.programs_run, "compiled": launch.is_compiled}
    return {"kernel_info": {"kernel_name": launch.kernel, **facts}}


def _smallest(trials: Sequence[Trial]) -> dict[object, list[tuple[Fault, Trial]]]:
    """By kind and line. The case that the user gave comes first, and then the smallest."""
    groups: dict[object, list[tuple[Fault, Trial]]] = {}
    for trial in sorted(
        trials, key=lambda each: (each.kind is not VariationKind.BASE, not each.case.count, each.case.count)
    ):
        for fault in trial.outcome.faults:
            groups.setdefault(fault.identity, []).append((fault, trial))
    return groups


def _report_faults(session: Session, trials: Sequence[Trial]) -> None:
    printer = session.printer
    sure, doubtful = (_smallest([each for each in trials if bool(each.doubt) == wanted]) for wanted in (False, True))
    for fault, trial in (group[0] for identity, group in doubtful.items() if identity not in sure):
        session.note(
            f"doubtful: {trial.case.flags}: {trial.doubt}. If the call is valid, this is a fault: "
            f"{fault.kind} at {relative(fault.path)}:{fault.line}, {fault.message}"
        )
    for group in sure.values():
        fault, trial = group[0]
        printer.line()
        session.report_fault(fault, trial.case.flags)
        if len(trials) > 1:
            printer.line((f"  in {plural(len(group), 'case')}; the smallest: ", "cyan"), trial.case.flags)
    printer.line()
    cases = plural(len(trials), "case")
    if sure:
        printer.line((f"Found {plural(len(sure), 'fault')} in {cases}.", "bold red"))
    else:
        others = f", other than in {plural(sum(_column(each) == 'doubtful' for each in trials), 'doubtful one')}"
        printer.line((f"Found no fault in {cases}{others * bool(doubtful)}.", "bold green"))
