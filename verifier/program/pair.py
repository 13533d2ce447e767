"""The two versions of a project side by side, and the record of what was run on them."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from kernlint.analyzer.languages import CPP_SUFFIXES
from kernlint.analyzer.options import Options
from kernlint.analyzer.project import Project
from kernlint.launches.find import find_launches
from kernlint.launches.model import Launch, LaunchError, Origin
from kernlint.simulator.confine import DEFAULT_LIMITS, MIB
from kernlint.simulator.operators.hosted import HostedOperator
from kernlint.simulator.operators.references import check_reference
from kernlint.simulator.results import Fault, Line, Run, Status, UnusableReference
from kernlint.simulator.run import run_launch
from kernlint.simulator.settings import RunSettings
from kernlint.verifier.change import Change
from kernlint.verifier.evidence import EarlyVerdict, Evidence, Verdict
from kernlint.verifier.lines import LineMap
from kernlint.verifier.program.arguments import LaunchedKernel, launched_kernels
from kernlint.verifier.program.operators import OperatorLaunches
from kernlint.verifier.program.scenarios import Scenario

_CAPTURE_BYTES = 64 * MIB
"""Larger buffers are compared by digest."""
_SHORTEST_LIMIT_SECONDS = 60
_SLOWDOWN_TAKEN_FOR_A_HANG = 20
_DOUBTFUL_LIMIT_SECONDS = 15
"""For the original, on a scenario that it may not support."""
_NO_STORE_LIMIT = 1 << 62


class NoLaunch(EarlyVerdict):
    """Nothing runs the code to its end."""


class VersionPair:
    def __init__(self, change: Change, names: Mapping[tuple[Path, bool], Path] | None = None) -> None:
        """`names` says what the user calls a file, before (False) and after (True) the change."""
        self.change = change
        self.rewritten = change.before.with_changes(change.contents)
        self.log: list[str] = []
        self.notes: list[str] = []
        self.reorders_sums = False
        """Whether that is known by now."""
        self._names = names or {}
        self._read: set[Path] = set()
        self._cacheable = True
        self._longest_seconds = 0.0

    def with_contents(self, contents: Mapping[Path, bytes]) -> VersionPair:
        """Another change to the same original, on the launches that were found for this one."""
        other = VersionPair(replace(self.change, contents=contents))
        other.operators, other.launches, other.notes = self.operators, self.launches, [*self.notes]
        other._read, other._cacheable, other._longest_seconds = {*self._read}, self._cacheable, self._longest_seconds
        return other

    @cached_property
    def maps(self) -> dict[Path, LineMap]:
        project = self.change.before
        return {
            path: LineMap(path, project.source(path).data if project.exists(path) else b"", data)
            for path, data in self.change.contents.items()
        }

    @cached_property
    def tokens_on_changed_lines(self) -> set[str]:
        return {token for lines in self.maps.values() for pair in lines.hunk_tokens for side in pair for token in side}

    @cached_property
    def replacements(self) -> list[tuple[list[str], list[str]]]:
        return [pair for lines in self.maps.values() for pair in lines.replacements]

    @cached_property
    def operators(self) -> OperatorLaunches:
        return OperatorLaunches(self.change)

    @cached_property
    def launches(self) -> list[Launch]:
        """The launches of every program and operator that holds a changed file. Raises `EarlyVerdict` if none."""
        project, options = self.change.before, self.change.options
        try:
            programs = self._programs(project, options)
            hosted = [launch for path in self._paths for launch in self.operators.of(path)]
        except LaunchError as error:
            raise EarlyVerdict(Verdict.UNVERIFIED, str(error), vetoes=True) from None
        finally:
            self._cacheable &= self.operators.is_cacheable
        hosted = list({(launch.source, launch.name): launch for launch in hosted}.values())
        self.notes += self.operators.notes
        if (options.inputs or options.attributes or options.reference) and not hosted:
            reason = next(
                iter(self.operators.obstacles), "--input, --attr and --reference need an operator's host code"
            )
            raise EarlyVerdict(Verdict.UNVERIFIED, reason, vetoes=True)
        found = hosted if options.inputs or options.attributes else [*programs, *hosted]
        if not found:
            nothing = (
                "nothing launches this code: it has no `main()`, no host code and no kernel unit test; "
                "add a `[[launch]]` to the configuration"
            )
            raise NoLaunch(Verdict.UNVERIFIED, next(iter(self.operators.obstacles), nothing))
        return sorted(found, key=lambda launch: (not launch.origin.is_stated, launch.origin is Origin.UNIT_TEST))

    @cached_property
    def _paths(self) -> list[Path]:
        return [
            path for path in self.change.contents if path.suffix in CPP_SUFFIXES and self.change.before.exists(path)
        ]

    def _programs(self, project: Project, options: Options) -> list[Launch]:
        found = (launch for path in self._paths for launch in find_launches(path, project, options))
        return list({repr(launch): launch for launch in found}.values())

    @cached_property
    def _counterparts(self) -> dict[tuple[Origin, str], Launch]:
        """Maps each launch of the original to the same launch under the edited configuration and build files."""
        change = self.change
        if change.options_after is None and all(path.suffix in CPP_SUFFIXES for path in change.contents):
            return {}
        try:
            old, new = (
                self._programs(change.before, change.options),
                self._programs(self.rewritten, self._options_after),
            )
        except LaunchError as error:
            raise EarlyVerdict(Verdict.UNVERIFIED, f"after the edit, {error}", vetoes=True) from None
        paired = zip(old, new, strict=True) if len(old) == len(new) else ()
        return {(one.origin, one.name): other for one, other in (*zip(new, new, strict=True), *paired)}

    @property
    def _options_after(self) -> Options:
        return self.change.options_after or self.change.options

    def sets_its_own_sizes(self, launch: Launch) -> bool:
        """Whether the edited version says what sizes its kernel gets: by its host code, or by other arguments."""
        own = self._counterparts.get((launch.origin, launch.name), launch)
        return launch.case is not None or bool(launch.call and own.call and launch.call.values != own.call.values)

    def original(self, scenario: Scenario, needs_details: Callable[[Run], bool] | None = None) -> Run:
        """Runs the original. A cached run that `needs_details` turns down may come without buffers and timings."""
        shortest = _DOUBTFUL_LIMIT_SECONDS if scenario.most_operations else _SHORTEST_LIMIT_SECONDS
        seconds = self._limit(shortest) if scenario.derived or scenario.inputs else DEFAULT_LIMITS.seconds
        settings = replace(self._settings(scenario, seconds), needs_details=needs_details)
        run = self._run(scenario, self.change.before, self.change.options, settings)
        if run.status is not Status.TIMEOUT:
            self._longest_seconds = max(self._longest_seconds, run.seconds)
        if run.status is Status.NO_COMPILER:
            raise EarlyVerdict(Verdict.UNVERIFIED, run.reason)
        self.notes += [*scenario.launch.notes, *run.caveats]
        return run

    def original_again(self, scenario: Scenario) -> Run:
        """Runs the original without the cache, to find out whether the program's data is random."""
        settings = replace(self._settings(scenario, self._limit()), cache=None)
        return self._run(scenario, self.change.before, self.change.options, settings)

    def candidate(self, scenario: Scenario) -> Run:
        return self.variant(scenario, {}, rewritten=True)

    def variant(self, scenario: Scenario, contents: Mapping[Path, bytes], *, rewritten: bool) -> Run:
        """Runs one version with some files replaced."""
        project, options = (
            (self.rewritten, self._options_after) if rewritten else (self.change.before, self.change.options)
        )
        scenario = replace(scenario, launch=self._counterpart(scenario.launch)) if rewritten else scenario
        project = project.with_changes(contents) if contents else project
        return self._run(scenario, project, options, self._settings(scenario, self._limit(), rewritten=rewritten))

    def kernels(self, scenario: Scenario, run: Run, *, rewritten: bool) -> list[LaunchedKernel]:
        """What the kernels of one version's run were launched with."""
        if rewritten:
            return list(launched_kernels(self._counterpart(scenario.launch), run, self.rewritten, self._options_after))
        return list(launched_kernels(scenario.launch, run, self.change.before, self.change.options))

    def _counterpart(self, launch: Launch) -> Launch:
        """The rewritten version's own launch, with any command line that we made up."""
        own = self._counterparts.get((launch.origin, launch.name))
        return launch if own is None else own if launch in self.launches else replace(own, args=launch.args)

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
        """Raises `EarlyVerdict` if the rewritten code does not compile."""
        if after.status is Status.BUILD_ERROR and after.depends_on_machine:
            reason = f"the rewritten code could not be built, perhaps through no fault of its own: {after.reason}"
            raise EarlyVerdict(Verdict.UNVERIFIED, reason, vetoes=True)
        if after.status is Status.BUILD_ERROR:
            reason = after.reason
            for (path, rewritten), name in self._names.items():
                reason = reason.replace(f"{path.name}:", f"{name.name}:") if rewritten else reason
            raise EarlyVerdict(Verdict.REFUTED, f"the rewritten code does not compile: {reason}")

    def failure(self, scenario: Scenario, run: Run, *, rewritten: bool) -> str | None:
        """What went wrong in a run, as the rest of a sentence that starts "the original". None if nothing did."""
        if run.faults:
            return f"faults: {self.describe(run.faults[0], rewritten=rewritten)}"
        if run.status is not Status.OK:
            return f"could not be run: {run.reason}"
        if run.exit_code and scenario.checks_itself:
            return f"fails its own check (exit status {run.exit_code})"
        return None if run.kernels else "launches no kernel"

    def evidence(
        self, verdict: Verdict, reason: str, cycles: tuple[int, int] | None = None, notes: Sequence[str] = ()
    ) -> Evidence:
        before, after = cycles or (None, None)
        lines = tuple(dict.fromkeys((*notes, *self.notes)))
        return Evidence(verdict, reason, tuple(self.log), before, after, lines, cacheable=self._cacheable)

    def early_evidence(self, early: EarlyVerdict) -> Evidence:
        """The early verdict, with the runs made and the files read so far."""
        cacheable = early.evidence.cacheable and self._cacheable
        return replace(early.evidence, launches=tuple(self.log), cacheable=cacheable)

    def _limit(self, shortest: float = _SHORTEST_LIMIT_SECONDS) -> float:
        return max(shortest, round(_SLOWDOWN_TAKEN_FOR_A_HANG * self._longest_seconds))

    def _settings(self, scenario: Scenario, seconds: float, *, rewritten: bool = False) -> RunSettings:
        operations = scenario.most_operations
        return replace(
            self.change.run_settings,
            capture_bytes=_CAPTURE_BYTES,
            inputs=scenario.inputs,
            overrides=scenario.adjustment.overrides[rewritten] if scenario.adjustment else None,
            orderless_sums=scenario.orderless_sums,
            max_operations=operations and operations * (_SLOWDOWN_TAKEN_FOR_A_HANG if rewritten else 1),
            max_stores_per_core=operations and _NO_STORE_LIMIT,
            excerpt=scenario.excerpt,
            timed=scenario.has_own_data,
            limits=replace(DEFAULT_LIMITS, seconds=seconds),
        )

    def _run(self, scenario: Scenario, project: Project, options: Options, settings: RunSettings) -> Run:
        project = project.with_changes(scenario.rewrite(project)) if scenario.rewrite else project
        run = run_launch(scenario.launch, project, options, settings)
        has_reference = scenario.launch.reference and not (
            scenario.adjustment or scenario.orderless_sums or scenario.excerpt
        )
        if has_reference and run.clean and (settings.needs_details is None or settings.needs_details(run)):
            run = self._against_reference(scenario.launch, run, project, options, settings)
        self._read |= run.files_read
        # A failed build may be mended by a new file, which is not among the files read.
        self._cacheable &= not run.depends_on_machine and run.status is not Status.BUILD_ERROR
        if run.status is Status.CANCELLED:
            raise EarlyVerdict(Verdict.UNVERIFIED, "the run was cancelled", vetoes=True)
        return run

    def _against_reference(
        self, launch: Launch, run: Run, project: Project, options: Options, settings: RunSettings
    ) -> Run:
        operator = HostedOperator.for_launch(launch, project, options, settings)
        try:
            (checked,) = check_reference(operator, launch.reference, [(launch, run)], settings)
        except UnusableReference as error:
            self._cacheable = False
            raise EarlyVerdict(Verdict.UNVERIFIED, str(error), vetoes=True) from None
        if checked.obstacle and launch.origin.is_stated:
            self.notes.append(f"{launch.name} is not compared with the reference: {checked.obstacle}")
        return checked.run
