"""Verifies `restore_value` and `reset_to_zero` by running the launcher under Triton's own tuner."""

from __future__ import annotations

from dataclasses import replace

from kernlint.analyzer.triton.model import JitFunction
from kernlint.simulator.triton.checking import difference, is_comparable
from kernlint.simulator.triton.outcomes import Ending, Stage
from kernlint.verifier.change import Change
from kernlint.verifier.evidence import Evidence, Verdict
from kernlint.verifier.triton.cases import other_flags, sized
from kernlint.verifier.triton.pair import FilePair, verify_in_triton

_OTHER_SIZE = 37


def verify_tuning(kernel: JitFunction, change: Change) -> Evidence:
    def verify(pair: FilePair) -> Evidence:
        first = pair.first_trial().case
        # One call follows the other, so a new key is tuned with whatever the last call left behind.
        cases = [first, *[case for case, _ in sized(pair, first, [_OTHER_SIZE])][:1], *other_flags(first)]
        untimed = replace(pair.plain, compiles=Stage.NONE)
        # Another kernel of the launcher may have the same fault, and is mended in its own turn.
        timed = replace(untimed, benchmarks=True)
        runs = ((pair.before, untimed), (pair.before, timed), (pair.after, timed))
        outcomes = [runner.run_all(cases, pair.timed(options)) for runner, options in runs]
        shown, same = [], []
        for case, once, before, after in zip(cases, *outcomes, strict=True):
            if not (is_comparable(once) and is_comparable(before)) or after.ending is Ending.TOO_LONG:
                break
            if not is_comparable(after):
                return Evidence(Verdict.REFUTED, f"with {case.flags}: the tuner now fails: {after.reason}")
            if wrong := difference(after, once):
                return Evidence(Verdict.REFUTED, f"with {case.flags}: after tuning {wrong.text}")
            if was := difference(before, once):
                shown.append(f"{case.flags}: {was.text} before, and right after")
            else:
                same.append(f"{case.flags}: identical")
        if not shown:
            return Evidence(Verdict.UNVERIFIED, "the tuner's trial runs changed no result on any launch")
        reason = "under Triton's tuner the launcher's first call now gives the result of a single run"
        return Evidence(Verdict.VERIFIED, reason, (*shown, *same))

    return verify_in_triton(change, kernel, verify)
