"""Verifies a repaired index: a launch that had a fault has none, and those that were right give the same results."""

from __future__ import annotations

from itertools import chain

from kernlint.analyzer.triton.ir.values import TritonValue
from kernlint.analyzer.triton.model import JitFunction
from kernlint.verifier.change import Change
from kernlint.verifier.evidence import Evidence, Verdict
from kernlint.verifier.triton.cases import line_of, other_flags, sized
from kernlint.verifier.triton.pair import FilePair, described, verify_in_triton

_SIZES = (1, 12, 16, 37, 80)
_MOST_CASES = 10


def verify_repair(kernel: JitFunction, place: TritonValue, change: Change) -> Evidence:
    line = line_of(place)

    def verify(pair: FilePair) -> Evidence:
        first = pair.first_trial()
        resized = [case for case, _ in sized(pair, first.case, _SIZES)][:_MOST_CASES]
        trials = [first, *pair.compare_while_time_lasts(chain(resized, other_flags(first.case)), 0.3)]
        shown = [
            trial.said(f"{described(trial.before.faults[0])} before, and no fault after")
            for trial in trials
            if trial.before.faults and trial.after.is_clean and line in trial.after.lines
        ]
        if not shown:
            return Evidence(Verdict.UNVERIFIED, "no launch went from a fault to none")
        reason = "through its launcher, the fault is gone, and no launch that was right has changed"
        return Evidence(Verdict.VERIFIED, reason, (*shown, *pair.identical(line)))

    return verify_in_triton(change, kernel, verify)
