"""Verifies a Triton edit made by hand, by running the file's launchers before and after it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, zip_longest
from pathlib import Path

from kernlint.analyzer.triton.modules import Module
from kernlint.launches.triton.cases import LauncherCase
from kernlint.launches.triton.sweep import VariationKind
from kernlint.simulator.results import Line
from kernlint.simulator.triton.checking import difference, is_comparable, tuning_faults
from kernlint.simulator.triton.outcomes import Stage
from kernlint.verifier.change import Change
from kernlint.verifier.evidence import EarlyVerdict, Evidence, Verdict
from kernlint.verifier.triton.cases import MOST_ELEMENTS, other_flags, sized
from kernlint.verifier.triton.edited_lines import EditedLines
from kernlint.verifier.triton.pair import FilePair, Trial, described, with_pair

_WORST_FIRST = (Verdict.REFUTED, Verdict.UNVERIFIED, Verdict.NO_GAIN, Verdict.VERIFIED)
_MOST_CONFIGS = 6
_MOST_NEW_NUMBERS = 4
_RESERVE = 0.1
"""The share of the budget that optional launches leave."""


def verify_triton_edit(change: Change, paths: Sequence[Path], others: Sequence[Path]) -> Evidence:
    """`paths` are the edited files that hold kernels or launches, and `others` the other edited files."""
    verdicts = [with_pair(change, path, "", _EditVerification(change, path).verdict) for path in paths]
    worst = min(verdicts, key=lambda each: _WORST_FIRST.index(each.verdict))
    if len(paths) > 1 and worst.verdict is not Verdict.VERIFIED:
        return replace(worst, reason=f"{paths[verdicts.index(worst)].name}: {worst.reason}")
    loaded = {path for each in verdicts for path in each.inputs}
    unused = [f"the change to {path.name} was left out: no launcher loads it" for path in others if path not in loaded]
    notes = tuple(dict.fromkeys((*chain.from_iterable(each.notes for each in verdicts), *unused[:3])))
    return replace(worst, launches=tuple(line for each in verdicts for line in each.launches), notes=notes)


class _EditVerification:
    def __init__(self, change: Change, path: Path) -> None:
        self._path = path
        versions = (change.before, change.before.with_changes(change.contents))
        old, self._new = (Module(project.source(path)) for project in versions)
        self._edited = EditedLines.between(old.tree, self._new.tree)

    def verdict(self, pair: FilePair) -> Evidence:
        if not (self._edited.added or self._edited.removed):
            return Evidence(Verdict.NO_GAIN, "the two versions differ only in docstrings")
        pair.plain = replace(pair.plain, traces_host=True)
        starts = [pair.compare(case) for case in self._cases(pair)]
        starts = [each for each in starts if is_comparable(each.before)] or starts
        repairs = [text for start in starts for text in _tuning(pair, start)]
        # Each launcher gets its turn before any gets its next case.
        cases = chain.from_iterable(zip_longest(*(self._variations(pair, start) for start in starts)))
        list(pair.compare_while_time_lasts(filter(None, cases), _RESERVE))
        repaired = [each for each in pair.trials.values() if each.before.faults and each.after.is_clean]
        repairs += (each.said(f"no longer {described(each.before.faults[0])}") for each in repaired)
        same = pair.identical() if repairs else pair.require_identical()
        self._require_reached([*repaired, *(each for each in pair.trials.values() if each.is_identical)])
        options = pair.change.options
        alike = "the same results" if options.rtol is options.atol is None else "the same results, within the tolerance"
        notes = ["speed is not judged: kernlint has no timing model for Triton"]
        if left := next((each for each in pair.trials.values() if each.before.faults and each.after.faults), None):
            notes.append(f"both versions have a fault with {left.said(described(left.after.faults[0]))}")
        if repaired and not any(each.case.reference for each in repaired):
            notes.append("only --reference can show that the results of the repaired launches are right")
        reason = (
            f"the edit removes a fault, and other launches give {alike}" if repairs else f"the launchers give {alike}"
        )
        return Evidence(Verdict.VERIFIED, reason, (*repairs, *same), notes=tuple(notes))

    def _cases(self, pair: FilePair) -> list[LauncherCase]:
        """Of the launchers that the edit concerns. One outside every function concerns all."""
        functions = {each.function for each in (*self._edited.removed, *self._edited.added)}
        cases = pair.cases()
        concerned = [case for case in cases if functions & {case.launcher.name, *case.launcher.kernels}]
        known = {name for case in cases for name in (case.launcher.name, *case.launcher.kernels)}
        cases = concerned if functions <= known else cases
        for launcher in (case.launcher for case in cases if case.launcher.path == self._path):
            if f"{launcher.name.partition('.')[0]}".encode() not in self._new.source.data:
                raise EarlyVerdict(Verdict.UNVERIFIED, f"the new version has no launcher `{launcher.name}` to compare")
        return cases

    def _variations(self, pair: FilePair, start: Trial) -> Iterator[LauncherCase]:
        # The new version's tiles have edges of their own.
        both = replace(start.before, launches=[*start.before.launches, *start.after.launches])
        variations = pair.before.variations(start.case, both)
        by_kind = [
            [case for kind, case in variations if kind is wanted]
            for wanted in VariationKind
            if wanted is not VariationKind.STRIDED
        ]
        numbers = [each for each in self._edited.new_numbers if 2 < each < MOST_ELEMENTS][-_MOST_NEW_NUMBERS:]
        around = [
            case
            for number in numbers
            for size in (number, number + 1)
            for case, _ in sized(pair, start.case, [size])[:3]
        ]
        strided = (case for kind, case in variations if kind is VariationKind.STRIDED and _was_right(pair, start, case))
        return filter(None, chain.from_iterable(zip_longest(other_flags(start.case), around, strided, *by_kind)))

    def _require_reached(self, trials: Sequence[Trial]) -> None:
        sides = (
            (self._edited.added, {line for each in trials for line in each.after.lines}, "new"),
            (self._edited.removed, {line for each in trials for line in each.before.lines}, "original"),
        )
        for statements, lines, version in sides:
            for each in statements:
                if each.runs_in_a_call and Line(self._path, each.line) not in lines:
                    reason = f"no launch that could be compared reached line {each.line} of the {version} version"
                    raise EarlyVerdict(Verdict.UNVERIFIED, reason, "name one that does, with --input and --attr")


def _was_right(pair: FilePair, dense: Trial, strided: LauncherCase) -> bool:
    """Whether the original allows for that layout."""
    outcome = pair.run(pair.before, strided, replace(pair.plain, compiles=Stage.NONE))
    return dense.is_identical and is_comparable(outcome) and not difference(outcome, dense.before, exact=False)


def _tuning(pair: FilePair, trial: Trial) -> Iterator[str]:
    """Faults that need the tuner's trial runs, or another configuration. It yields those that the edit removes."""
    if trial.is_identical:
        versions = ((pair.before, trial.before), (pair.after, trial.after))
        old, new = (
            list(tuning_faults(runner, trial.case, pair.timed(pair.plain), outcome, _MOST_CONFIGS))
            for runner, outcome in versions
        )
        if len(new) > len(old):
            raise EarlyVerdict(Verdict.REFUTED, f"with {trial.said(described(new[-1]))}")
        yield from (trial.said(f"no longer {described(fault)}") for fault in old if not new)
