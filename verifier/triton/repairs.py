"""Verifies a repaired index: a launch that had a fault has none, and those that were right give the same results."""

from __future__ import annotations

from dataclasses import replace
from itertools import chain, islice

from kernlint.analyzer.triton.ir.values import TritonValue
from kernlint.analyzer.triton.model import JitFunction
from kernlint.launches.triton import sweep
from kernlint.simulator.triton.checking import checked, difference, is_comparable
from kernlint.simulator.triton.outcomes import Ending
from kernlint.verifier.change import Change
from kernlint.verifier.evidence import Evidence, Verdict
from kernlint.verifier.triton.cases import line_of, other_flags, sized
from kernlint.verifier.triton.pair import FilePair, Trial, described, verify_in_triton

_SIZES = (12, 37, 48)
_LONGER = (37, 300, 2100)
_MOST_CASES = 8


def verify_repair(kernel: JitFunction, place: TritonValue, change: Change) -> Evidence:
    line = line_of(place)

    def verify(pair: FilePair) -> Evidence:
        first = pair.first_trial()
        resized = [case for case, _ in sized(pair, first.case, _SIZES)][:_MOST_CASES]
        trials = [first, *pair.compare_while_time_lasts(chain(resized, other_flags(first.case)), 0.4)]
        repaired = (
            trial
            for trial in (_completed(pair, each) for each in trials)
            if trial.before.faults and trial.after.is_clean and line in trial.after.lines
        )
        shown = [
            each.said(f"{described(each.before.faults[0])} before, and none after") for each in islice(repaired, 1)
        ]
        if not shown:
            return Evidence(Verdict.UNVERIFIED, "no launch went from a fault to none")
        reason = "through its launcher, the fault is gone, and no launch that was right has changed"
        return Evidence(Verdict.VERIFIED, reason, (*shown, *pair.identical(line)))

    return verify_in_triton(change, kernel, verify)


def _completed(pair: FilePair, trial: Trial) -> Trial:
    """Tiles that do not broadcast stop the original, and only the compiler says that this is a fault."""
    if trial.before.ending is Ending.RAN:
        return trial
    before, after = (checked(version, trial.case, pair.timed(pair.plain)) for version in (pair.before, pair.after))
    return replace(trial, before=before, after=after)


def verify_any_layout(kernel: JitFunction, place: TritonValue, change: Change, stride: str = "") -> Evidence:
    """The right result for a strided input is what the original gives for its contiguous copy.

    The original is right only where the parameter `stride`, if one is named, is 1.
    """
    line = line_of(place)

    def verify(pair: FilePair) -> Evidence:
        pair.may_differ = lambda trial: any(each.arguments.get(stride, 1) != 1 for each in pair.launches(trial.before))
        first = pair.first_trial()
        if pair.may_differ(first):
            # The rank was made up, and only a vector has a first stride of 1.
            vectors = {name: replace(each, shape=(each.count,)) for name, each in first.case.tensors.items()}
            first = pair.compare(first.case.with_arguments(vectors))
        longer = [case for case, _ in sized(pair, first.case, _LONGER)][:_MOST_CASES]
        for trial in chain([first], pair.compare_while_time_lasts(longer, 0.3)):
            is_right = trial.is_identical and not pair.may_differ(trial) and line in trial.before.lines
            for name in trial.case.tensors if is_right else ():
                if not (case := sweep.strided(trial.case, name, sweep.Layout.STEPPED)):
                    continue
                before, after = (pair.run(version, case, pair.plain) for version in (pair.before, pair.after))
                if not (is_comparable(before) and is_comparable(after) and after.is_clean):
                    continue
                if (wrong := difference(before, trial.before)) and not difference(after, trial.before):
                    reason = "through its launcher, a strided input now gives what its contiguous copy gives"
                    shown = f"{case.flags}: {wrong.text} before, and right after"
                    return Evidence(Verdict.VERIFIED, reason, (shown, *pair.identical(line)))
        return Evidence(Verdict.UNVERIFIED, "no strided input went from a wrong result to the right one")

    return verify_in_triton(change, kernel, verify)
