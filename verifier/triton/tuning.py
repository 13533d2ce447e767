"""Verifies `restore_value` and `reset_to_zero` by running Triton's own tuner, with the interpreter as the device."""

from __future__ import annotations

from kernlint.analyzer.triton.model import JitFunction
from kernlint.checks.triton.autotune_mutates_input import UnprotectedTuning
from kernlint.simulator.triton.protocol import Interpret
from kernlint.verifier.change import Change
from kernlint.verifier.evidence import Evidence, Verdict
from kernlint.verifier.triton.launches import generate
from kernlint.verifier.triton.pair import KernelPair, describe, first_difference, verify_in_triton
from kernlint.verifier.triton.roles import Roles, arguments_to_reach


def verify_tuning(tuning: UnprotectedTuning, change: Change) -> Evidence:
    def verify(runs: KernelPair) -> Evidence:
        launch = generate(Roles(tuning.kernel), arguments_to_reach(tuning.mutations[0].access.site.conditions))
        once = Interpret("before", launch)
        before = Interpret("before", launch, tuner_options=_options(tuning.kernel))
        after = Interpret("after", launch, tuner_options=_options(runs.rewritten))
        runs.run([before, after], [launch])
        runs.require_both(before, after, "tune")
        if wrong := first_difference(runs[once], runs[after], exact=True):
            return Evidence(Verdict.REFUTED, f"with {describe(launch)}, after tuning {wrong}")
        if not (wrong := first_difference(runs[once], runs[before])):
            return Evidence(Verdict.UNVERIFIED, "tuning did not change the result on the generated launch")
        reason = "under Triton's tuner the first call now gives the result of a single run"
        return Evidence(Verdict.VERIFIED, reason, (f"{describe(launch)}: {wrong} before, and right after",))

    return verify_in_triton(change, tuning.kernel, verify)


def _options(kernel: JitFunction) -> dict[str, list[str]]:
    assert kernel.tuner
    positions = {"reset_to_zero": 3, "restore_value": 4}
    return {option: sorted(kernel.tuner.names(option, position) or ()) for option, position in positions.items()}
