"""The two versions of a project side by side, and the record of what was run on them."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from kernlint.analyzer.project import Project
from kernlint.fixers.evidence import Evidence, Verdict
from kernlint.fixers.registry import Change
from kernlint.fixers.verify.lines import LineMap
from kernlint.fixers.verify.runs import CAPTURE_BYTES, MACHINE_DEPENDENT, run_once
from kernlint.launches.model import Launch, LaunchError, Origin
from kernlint.simulator.confine import DEFAULT_LIMITS
from kernlint.simulator.results import Fault, Line, Run, Status
from kernlint.simulator.settings import RunSettings, VariedInputs

_SHORTEST_LIMIT_SECONDS = 60
_SLOWDOWN_TAKEN_FOR_A_HANG = 20


class Concluded(Exception):
    """Ends a verification early."""

    def __init__(self, verdict: Verdict, reason: str, *notes: str, binding: bool = False) -> None:
        super().__init__(reason)
        self.verdict = verdict
        self.notes = notes
        self.binding = binding


@dataclass(frozen=True)
class Case:
    """A launch, with the inputs and adjustments that both versions get."""

    launch: Launch
    inputs: VariedInputs | None = None
    derived: str = ""
    """How it differs from the launch that the user gave; empty if it is that launch."""
    rewrite: Callable[[Project], Mapping[Path, bytes]] | None = None
    """Changes the host code of either version."""

    @property
    def label(self) -> str:
        parts = [self.launch.name, self.derived]
        if inputs := self.inputs:
            parts.append(
                f"inputs in [{inputs.low:g}, {inputs.high:g})" + f" in steps of {inputs.step:g}" * (inputs.step > 0)
            )
        return ", ".join(filter(None, parts))

    @property
    def checks_itself(self) -> bool:
        """Whether its exit status says that the outputs are right."""
        return self.inputs is None and self.launch.origin is not Origin.UNIT_TEST


class Bench:
    def __init__(self, change: Change, names: Mapping[tuple[Path, bool], Path] | None = None) -> None:
        """`names` says what the user calls a file, before (False) and after (True) the change."""
        self.change = change
        self.rewritten = change.before.with_changes(change.contents)
        self.log: list[str] = []
        self.notes: list[str] = []
        self._names = names or {}
        self._read: set[Path] = set()
        self._cacheable = True
        self._longest_seconds = 0.0

    @cached_property
    def maps(self) -> dict[Path, LineMap]:
        project = self.change.before
        return {
            path: LineMap(path, project.source(path).data if project.exists(path) else b"", data)
            for path, data in self.change.contents.items()
        }

    def launches(self) -> list[Launch]:
        """Of every program that holds a changed file. Raises `Concluded` if there is none."""
        from kernlint.launches.find import find_launches

        project = self.change.before
        found: dict[str, Launch] = {}
        paths = [path for path in self.change.contents if project.exists(path)]
        with project.recording_reads() as reads:
            try:
                for path in paths:
                    found |= {repr(launch): launch for launch in find_launches(path, project, self.change.options)}
            except LaunchError as error:
                raise Concluded(Verdict.UNVERIFIED, str(error), binding=True) from None
            finally:
                self._read |= reads
        if not found:
            raise Concluded(
                Verdict.UNVERIFIED,
                "nothing launches this code: it has no `main()` and no kernel unit test; "
                "add a `[[launch]]` to the configuration",
            )
        return list(found.values())

    def original(self, case: Case) -> Run:
        started = time.monotonic()
        seconds = self._limit() if case.derived or case.inputs else DEFAULT_LIMITS.seconds
        run = self._run(case, self.change.before, seconds)
        self._longest_seconds = max(self._longest_seconds, time.monotonic() - started)
        if run.status is Status.NO_COMPILER:
            raise Concluded(Verdict.UNVERIFIED, run.reason)
        return run

    def original_again(self, case: Case) -> Run:
        """A run of its own, never a remembered one."""
        return self._run(
            replace(case, launch=replace(case.launch, name=f"{time.time_ns()}")), self.change.before, self._limit()
        )

    def candidate(self, case: Case) -> Run:
        return self._run(case, self.rewritten, self._limit())

    def variant(self, case: Case, contents: Mapping[Path, bytes], *, rewritten: bool) -> Run:
        """One version, with some files replaced."""
        project = self.rewritten if rewritten else self.change.before
        return self._run(case, project.with_changes(contents), self._limit())

    def place(self, line: Line, *, rewritten: bool) -> str:
        path = self._names.get((line.path, rewritten), line.path)
        return f"{path.name}:{line.number}"

    def excerpt(self, line: Line, *, rewritten: bool) -> str:
        """The place, and the code there if it can be had."""
        project = self.rewritten if rewritten else self.change.before
        source = project.source(line.path) if line.path in self._read and project.exists(line.path) else None
        place = self.place(line, rewritten=rewritten)
        if source is None or not 0 < line.number <= len(source.line_starts):
            return place
        return f"{place}: {source.line_span(line.number).text.strip()[:160]}"

    def describe(self, fault: Fault, *, rewritten: bool) -> str:
        return f"{fault.kind} at {self.place(Line(fault.path, fault.line), rewritten=rewritten)}: {fault.message}"

    def require_built(self, after: Run) -> None:
        """Raises `Concluded` if the rewritten code does not compile."""
        if after.status is Status.BUILD_ERROR:
            reason = after.reason
            for (path, rewritten), name in self._names.items():
                reason = reason.replace(f"{path.name}:", f"{name.name}:") if rewritten else reason
            raise Concluded(Verdict.REFUTED, f"the rewritten code does not compile: {reason}")

    def failure(self, case: Case, run: Run, *, rewritten: bool) -> str | None:
        """What went wrong in a run, to follow "the original"."""
        if run.faults:
            return f"faults: {self.describe(run.faults[0], rewritten=rewritten)}"
        if run.status is not Status.OK:
            return f"could not be run: {run.reason}"
        if run.exit_code and case.checks_itself:
            return f"fails its own check (exit status {run.exit_code})"
        return None if run.kernels else "launches no kernel"

    def evidence(
        self, verdict: Verdict, reason: str, cycles: tuple[int, int] | None = None, notes: Sequence[str] = ()
    ) -> Evidence:
        before, after = cycles or (None, None)
        lines = tuple(dict.fromkeys((*notes, *self.notes)))
        return Evidence(verdict, reason, tuple(self.log), before, after, lines, tuple(self._read), self._cacheable)

    def concluded(self, end: Concluded) -> Evidence:
        self.notes.clear()
        return replace(self.evidence(end.verdict, str(end), notes=end.notes), binding=end.binding)

    def _limit(self) -> float:
        return max(_SHORTEST_LIMIT_SECONDS, round(_SLOWDOWN_TAKEN_FOR_A_HANG * self._longest_seconds))

    def _run(self, case: Case, project: Project, seconds: float) -> Run:
        settings = RunSettings(
            capture_bytes=CAPTURE_BYTES,
            inputs=case.inputs,
            timed=case.inputs is None,
            limits=replace(DEFAULT_LIMITS, seconds=seconds),
            cancel=self.change.cancelled,
        )
        project = project.with_changes(case.rewrite(project)) if case.rewrite else project
        run = run_once(case.launch, project, self.change.options, settings)
        self._read |= run.files_read
        self._cacheable &= run.status not in (*MACHINE_DEPENDENT, Status.BUILD_ERROR)
        if run.status is Status.CANCELLED:
            raise Concluded(Verdict.UNVERIFIED, "the run was cancelled", binding=True)
        return run
