"""Runs a Triton file's launchers before and after a change, within a budget, and refutes what differs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from kernlint.analyzer.triton.model import JitFunction
from kernlint.launches.model import LaunchError, Origin
from kernlint.launches.triton import sweep
from kernlint.launches.triton.cases import LauncherCase
from kernlint.simulator.results import Fault, FaultKind, Line, UnusableReference
from kernlint.simulator.triton.checking import checked, difference, is_comparable
from kernlint.simulator.triton.outcomes import Ending, LaunchRecord, Outcome, RunOptions, Stage
from kernlint.simulator.triton.runner import TritonRunner, missing_library
from kernlint.verifier.change import Change
from kernlint.verifier.evidence import EarlyVerdict, Evidence, Verdict

_SEARCH_SHARE, _RUN_SHARE = 0.3, 0.15
"""Of the budget: for finding inputs that a launcher accepts, and for any one run."""
_MOST_PROGRAMS = 5000
_SHORT_RUN = 8000
"""In statements."""
_ASK_FOR_INPUTS = "name inputs that its launcher accepts, with --input and --attr or a [[launch]] table"


class OutOfTime(Exception):
    """The verdict's budget is spent."""


@dataclass(frozen=True)
class Trial:
    """One case, in both versions."""

    case: LauncherCase
    before: Outcome
    after: Outcome

    @property
    def is_identical(self) -> bool:
        """On a launch that was right, where a pair refutes any other result.

        An output that both versions leave partly unwritten is often scratch space, and holds the same bytes in both.
        """
        faults = [[(each.kind, each.message) for each in outcome.faults] for outcome in (self.before, self.after)]
        is_right = faults[0] in ([], faults[1]) and all(kind is FaultKind.UNWRITTEN_OUTPUT for kind, _ in faults[0])
        return is_right and is_comparable(self.before) and is_comparable(self.after)

    def said(self, text: str) -> str:
        return f"{self.case.flags}: {text}"


def verify_in_triton(change: Change, kernel: JitFunction, verify: Callable[[FilePair], Evidence]) -> Evidence:
    return with_pair(change, kernel.module.source.path, kernel.name, verify)


def with_pair(change: Change, path: Path, kernel: str, verify: Callable[[FilePair], Evidence]) -> Evidence:
    if reason := missing_library():
        return Evidence(Verdict.UNVERIFIED, reason, cacheable=False)
    pair = FilePair(change, path, kernel)
    try:
        evidence = verify(pair)
    except EarlyVerdict as early:
        evidence = early.evidence
    except (LaunchError, UnusableReference) as error:
        evidence = Evidence(Verdict.UNVERIFIED, str(error), cacheable=False)
    except OutOfTime:
        reason = f"the runs need more than {change.options.verify_seconds:g} s of CPU time; see `verify-seconds`"
        evidence = Evidence(Verdict.UNVERIFIED, reason, cacheable=False)
    is_settled = evidence.cacheable and (evidence.verdict is not Verdict.UNVERIFIED or not pair.was_cut_short)
    notes = (*evidence.notes, *pair.notes)
    return replace(evidence, notes=notes, inputs=tuple(sorted(pair.files)), cacheable=is_settled)


class FilePair:
    """`kernel` names the one jit function that the change concerns, or is empty for all."""

    def __init__(self, change: Change, path: Path, kernel: str) -> None:
        self.change, self.kernel = change, kernel
        self.before = TritonRunner(path, change.before, change.options)
        self.after = self.before.changed(change.before.with_changes(change.contents))
        self.notes: dict[str, None] = {}
        self.files = {path}
        self.was_cut_short = False
        self.trials: dict[str, Trial] = {}
        self.may_differ: Callable[[Trial], bool] = lambda _: False
        """Picks the launches whose results a verifier judges by itself, though the original shows no fault."""
        self.plain = RunOptions(most_programs=_MOST_PROGRAMS, only_kernel=kernel)

    @property
    def seconds_left(self) -> float:
        return self.change.options.verify_seconds - self.before.cpu_seconds

    def cases(self, kernel: str | None = None) -> list[LauncherCase]:
        """At least one that launches the kernel. Those that the user states come first."""
        found = self.before.cases(kernel or self.kernel or None, seconds=_SEARCH_SHARE * self.seconds_left)
        self.files.update(case.launcher.path for case in found.cases)
        if not found.cases:
            name, why = next(iter(found.obstacles.items()), (self.kernel, "no given launch reaches it"))
            subject = f"`{name}`" if name else "a kernel of this file"
            raise EarlyVerdict(
                Verdict.UNVERIFIED, f"no launcher runs {subject}: {why}", _ASK_FOR_INPUTS, cacheable=False
            )
        return found.cases

    def first_trial(self) -> Trial:
        """Of the first case on which the original runs the kernel to its end."""
        trials = (self.compare(self._short(case), 2 * _RUN_SHARE) for case in self.cases())
        failure = "no given launch reaches it"
        for trial in trials:
            if trial.before.ending is Ending.RAN and trial.before.ran(self.kernel):
                return trial
            failure = trial.before.reason or failure
        raise EarlyVerdict(Verdict.UNVERIFIED, f"no launcher runs `{self.kernel}`: {failure}", _ASK_FOR_INPUTS)

    def _short(self, case: LauncherCase) -> LauncherCase:
        """A case that was tried and is a long run, with each axis as short as the launcher and compiler allow."""
        probe = replace(self.plain, compiles=Stage.NONE, most_statements=_SHORT_RUN)
        if case.origin is not Origin.TRIED or not case.tensors or is_comparable(self.run(self.before, case, probe)):
            return case
        name, main = max(case.tensors.items(), key=lambda pair: pair[1].count)
        short, compiling = case, replace(self.plain, executes=False)
        for at in range(len(main.shape)):
            cases = sweep.shortened(short, (name, at))
            outcomes = zip(cases, self._outlines(self.before, cases), strict=True)
            fitting = [each for each, outcome in outcomes if outcome.ending is Ending.RAN and self.launches(outcome)]
            short = next((each for each in fitting[:1] if self.run(self.before, each, compiling).is_clean), short)
        return short if short is case or self.run(self.before, short, probe).is_clean else case

    def timed(self, options: RunOptions, share: float = _RUN_SHARE) -> RunOptions:
        if self.seconds_left <= 0 or self.change.cancelled.is_set():
            raise OutOfTime
        return replace(options, seconds=min(self.seconds_left, share * self.change.options.verify_seconds))

    def run(self, runner: TritonRunner, case: LauncherCase, options: RunOptions, share: float = _RUN_SHARE) -> Outcome:
        return self._noted(runner.run(case, self.timed(options, share)))

    def listed(self, runner: TritonRunner, cases: Sequence[LauncherCase]) -> list[list[LaunchRecord]]:
        """The kernel's launches for each case, with nothing run. A case that the launcher rejects has none."""
        return [self.launches(outcome) for outcome in self._outlines(runner, cases)]

    def _outlines(self, runner: TritonRunner, cases: Sequence[LauncherCase]) -> list[Outcome]:
        options = self.timed(RunOptions(compiles=Stage.NONE, executes=False), 2 * _RUN_SHARE / max(len(cases), 4))
        return runner.run_all(cases, options)

    def launches(self, outcome: Outcome) -> list[LaunchRecord]:
        return [each for each in outcome.launches if self.kernel in ("", each.kernel) and all(each.grid)]

    def compare(self, case: LauncherCase, share: float = _RUN_SHARE) -> Trial:
        """Raises `EarlyVerdict` if the change adds a fault, or alters a launch that was right."""
        if case.key not in self.trials:
            # The original is compiled only if that matters.
            quick = replace(self.plain, compiles=Stage.NONE)
            before = self._noted(checked(self.before, case, self.timed(quick, share)))
            if before.ending is not Ending.RAN or not self.launches(before):
                return Trial(case, before, Outcome(Ending.NOT_RUN))
            after = self._noted(checked(self.after, case, self.timed(self.plain, share + _RUN_SHARE)))
            if after.ending is not Ending.RAN:
                before = self._noted(checked(self.before, case, self.timed(self.plain, share + _RUN_SHARE)))
            self.trials[case.key] = Trial(case, before, after)
            self.require_no_worse(self.trials[case.key])
        return self.trials[case.key]

    def compare_while_time_lasts(self, cases: Iterable[LauncherCase], share: float = 0.5) -> Iterator[Trial]:
        """It stops with that share of the budget left, and says so."""
        for case in cases:
            if self.seconds_left < share * self.change.options.verify_seconds:
                self.was_cut_short = True
                self.notes["further launches were left out to stay within `verify-seconds`"] = None
                return
            yield self.compare(case)

    def require_no_worse(self, trial: Trial) -> None:
        before, after, options = trial.before, trial.after, self.change.options
        if before.ending is not Ending.RAN or after.ending is Ending.TOO_LONG:
            return
        if after.ending is Ending.NOT_RUN:
            raise EarlyVerdict(Verdict.UNVERIFIED, f"the new version cannot be run: {after.reason}")
        # A fault hides those that only a second run confirms, so there a suspicion counts as one.
        known = Counter(fault.kind for fault in before.faults)
        known.update(each.fault.kind for each in before.suspicions if before.faults)
        if added := Counter(fault.kind for fault in after.faults) - known:
            fault = next(each for each in after.faults if each.kind in added)
            raise EarlyVerdict(Verdict.REFUTED, f"with {trial.said(described(fault))}")
        if after.ending is Ending.REJECTED and before.is_clean:
            raise EarlyVerdict(Verdict.REFUTED, f"with {trial.said(f'the new version fails: {after.reason}')}")
        if self.may_differ(trial):
            return
        tolerances = (options.rtol, options.atol)
        is_exact = bool(self.kernel) or tolerances == (None, None)
        if trial.is_identical and (change := difference(after, before, exact=is_exact, tolerances=tolerances)):
            is_rounding = is_exact and not self.kernel and not difference(after, before, exact=False)
            notes = ["that is within rounding errors, which --rtol and --atol allow"] * is_rounding
            raise EarlyVerdict(Verdict.REFUTED, f"with {trial.said(change.text)}", *notes)

    def identical(self, line: Line | None = None) -> tuple[str, ...]:
        """A line of evidence for each launch that was right, has a result, and ran `line`."""
        trials = (each for each in self.trials.values() if each.is_identical and _has_a_result(each.before))
        trials = (each for each in trials if not self.may_differ(each))
        return tuple(each.said("identical") for each in trials if line is None or line in each.before.lines)

    def require_identical(self, line: Line | None = None) -> tuple[str, ...]:
        if ran := self.identical(line):
            return ran
        outcomes = [each.before for each in self.trials.values()]
        if line and not any(line in each.lines for each in outcomes):
            raise EarlyVerdict(Verdict.UNVERIFIED, f"no launch reached line {line.number}", _ASK_FOR_INPUTS)
        fault = next((fault for each in outcomes for fault in each.faults), None)
        why = f"the original has a fault on each: {described(fault)}" if fault else "none ran to its end with a result"
        raise EarlyVerdict(Verdict.UNVERIFIED, f"no launch could be compared, since {why}", _ASK_FOR_INPUTS)

    def _noted(self, outcome: Outcome) -> Outcome:
        self.files.update(map(Path, outcome.files))
        self.was_cut_short |= outcome.ending is Ending.TOO_LONG
        if outcome.reference_error:
            raise UnusableReference(f"the reference cannot be used: {outcome.reference_error}")
        if any("Block pointers" in launch.compile_error for launch in outcome.launches):
            version = self.before.triton_version
            self.notes[f"Triton {version} has no block pointers, so a stand-in ran them; 3.4 to 3.8 compile them"] = (
                None
            )
        elif any(launch.compile_error for launch in outcome.launches):
            self.notes.update(dict.fromkeys(outcome.notes))
        return outcome


def described(fault: Fault) -> str:
    return f"{fault.kind} on line {fault.line}: {fault.message}"


def _has_a_result(outcome: Outcome) -> bool:
    """Whether the caller sees a tensor that the call made or wrote, with a number in it."""
    names = (name for name in outcome.tensors if name in outcome.writers or name.startswith("return") or "." in name)
    results = (outcome.tensors[name] for name in names)
    return any((array == array).any() for array in (data.array() for data in results))
