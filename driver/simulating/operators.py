"""Runs an operator through its own host code."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from kernlint.launches.model import Origin
from kernlint.reports.sim.sweep import print_outcomes
from kernlint.simulating.session import Session
from kernlint.simulator.operators.causes import causes
from kernlint.simulator.operators.choosing import Choice
from kernlint.simulator.operators.planning import Plan
from kernlint.simulator.operators.sweeping import sweep
from kernlint.simulator.operators.trials import Runner, Trial, TrialOutcome
from kernlint.simulator.results import UnusableReference
from kernlint.terminal import plural, relative

_T = TypeVar("_T")


def run_operator(session: Session, choice: Choice) -> None:
    """Raises `SimulationError`."""
    hosted = choice.planner.operator
    is_own_reference = not choice.reference
    runner = Runner(choice.planner, choice.reference or hosted.operator.golden_file())
    report = _Report(session, choice, runner)
    session.printer.line((f"{hosted.definition.name} on {hosted.chip.name}", "bold"), f", cases: {choice.source}")
    for note in choice.notes:
        session.note(note)

    def guarded(work: Callable[[], _T]) -> _T:
        """A reference that the user did not ask for may be unusable, for want of a library."""
        try:
            return work()
        except UnusableReference as error:
            if is_own_reference:
                session.note(f"{error}; nothing is compared with it")
            else:
                session.fail(2, f"{report.place}: {error}")
            runner.reference = ""
            return work()

    guarded(report.swept if session.sweeps else report.single)


class _Report:
    def __init__(self, session: Session, choice: Choice, runner: Runner) -> None:
        self._session = session
        self._choice = choice
        self._runner = runner
        self._planner = choice.planner
        self._printer = session.printer
        self.place = relative(choice.planner.operator.operator.folder)

    def single(self) -> None:
        session = self._session
        with session.working() as settings:
            trials = [
                self._runner.run(plan, replace(settings, timed=not plan.is_too_long)) for plan in self._choice.plans
            ]
            trials = self._runner.compared(trials)
        slowest = max(trials, key=lambda trial: sum(timing.cycles for timing in trial.run.timings))
        for trial in sorted(trials, key=lambda trial: trial is slowest):
            self._describe(trial.plan)
            session.relay_output(trial.run)
            session.report_timings(trial.run, in_full=trial is slowest)
            self._conclude(trial)

    def swept(self) -> None:
        session, printer = self._session, self._printer
        with session.working() as settings:
            self._planner.settings = replace(self._planner.settings, on_progress=None)
            result = sweep(self._runner, self._choice.plans, settings.on_progress or (lambda _: None))
            first = self._choice.plans[0]
            timed = None if first.is_too_long else self._planner.run(first, settings)
        self._describe(first)
        if timed:
            session.report_timings(timed, in_full=False)
        printer.line()
        print_outcomes(printer, result.trials)
        trials = [trial for _, trial in result.trials]
        for outcome in (TrialOutcome.NOT_RUN, TrialOutcome.NEEDS_RANGE, TrialOutcome.REJECTED, TrialOutcome.CLEAN):
            if examples := [trial for trial in trials if trial.outcome is outcome and trial.detail]:
                label = "not compared" if outcome is TrialOutcome.CLEAN else outcome
                session.note(f"{label}: {self._planner.flags(examples[0].plan)}: {_explained(examples[0])}")
        for found in result.doubtful:
            fault, flags = found.cause.fault, self._planner.flags(found.trial.plan)
            session.note(
                f"doubtful: {flags}: {found.trial.detail}. If the call is valid, this is a fault: "
                f"{fault.kind} at {relative(fault.path)}:{fault.line}, {fault.message}"
            )
        for found in result.faults:
            flags = self._planner.flags(found.trial.plan)
            printer.line()
            session.report_fault(found.cause.fault, flags, found.cause.related)
            printer.line((f"  in {plural(found.cases, 'case')}; the smallest: ", "cyan"), flags)
            self._ask_for_ranges(found.trial.plan)
        printer.line()
        if result.faults:
            printer.line((f"Found {plural(len(result.faults), 'fault')} in {plural(len(trials), 'case')}.", "bold red"))
        elif not any(trial.run.kernels for trial in trials):
            session.fail(2, f"{self.place}: {trials[0].detail}")
        else:
            doubtful = sum(trial.outcome is TrialOutcome.DOUBTFUL for trial in trials)
            others = f", other than in {plural(doubtful, 'doubtful one')}" * bool(doubtful)
            printer.line((f"Found no fault in {plural(len(trials), 'case')}{others}.", "bold green"))

    def _describe(self, plan: Plan) -> None:
        session, name = self._session, plan.case.name
        self._printer.line((f"case{f' {name}' * bool(name)}: ", "cyan"), self._planner.flags(plan))
        if plan.origin is Origin.TRIED and not session.is_brief:
            session.note("no shape was given, so this one was tried; give your own with --input")
        for note in plan.notes:
            session.note(note)
        if plan.measured:
            names = ", ".join(f"`{name}`" for name in sorted(plan.measured))
            session.note(f"nothing states the size of {names}, so it is what the kernel accesses; see --input")
        if plan.unsized:
            names = ", ".join(f"`{name}`" for name in sorted(plan.unsized))
            session.note(f"nothing states the size of {names}, so accesses there are not checked; see --input")

    def _conclude(self, trial: Trial) -> None:
        session, printer = self._session, self._printer
        if trial.faults:
            printer.line()
            found = causes(trial.faults)
            for cause in found:
                session.report_fault(cause.fault, self._planner.flags(trial.plan), cause.related)
            self._ask_for_ranges(trial.plan)
            printer.line((f"Found {plural(len(found), 'fault')}.", "bold red"))
        elif trial.outcome is TrialOutcome.MATCHED:
            printer.line(("The outputs match the reference.", "green"))
        elif trial.outcome is TrialOutcome.CUT_SHORT:
            session.note("this case is too long to simulate: each core ran only the start of its work, with no fault")
        elif trial.outcome is not TrialOutcome.CLEAN:
            session.fail(
                1 if trial.outcome is TrialOutcome.NOT_RUN and trial.run.status.has_run else 2,
                f"{self.place}: {_explained(trial)}",
            )
        elif trial.detail and self._choice.reference:
            session.fail(2, f"{self.place}: not compared with the reference: {trial.detail}")
        elif trial.detail:
            session.note(f"not compared with the reference: {trial.detail}")

    def _ask_for_ranges(self, plan: Plan) -> None:
        if names := self._planner.open_indices(plan):
            self._printer.line(
                ("  help: ", "cyan"), f"if the kernel expects other values in {', '.join(names)}, {_RANGE_HELP}"
            )


_RANGE_HELP = "give them after the shape, as a range (:0..64) or a list (:2,5,9)"


def _explained(trial: Trial) -> str:
    if trial.outcome is TrialOutcome.NEEDS_RANGE:
        return f"the kernel faults on some values of {trial.detail} and not on others; {_RANGE_HELP}"
    return trial.detail
