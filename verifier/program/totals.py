"""Times an operator before and after all of its fixes together."""

from __future__ import annotations

import shlex
from dataclasses import dataclass, replace
from pathlib import Path

from kernlint.analyzer.targets import TARGETS
from kernlint.simulator.timing.floors import Floor, floors
from kernlint.verifier.change import Change
from kernlint.verifier.evidence import EarlyVerdict, TimedCase, Verdict
from kernlint.verifier.program.pair import VersionPair
from kernlint.verifier.program.scenarios import Scenario


@dataclass(frozen=True)
class Total:
    before: int
    after: int
    floor: Floor
    """The highest, of the rewritten kernel."""


def time_operator(change: Change, case: TimedCase) -> Total:
    """Raises `EarlyVerdict` if a version cannot be timed."""
    options = replace(change.options, target=TARGETS[case.chip], reference="")
    if words := shlex.split(case.flags):
        given = list(zip(words[::2], words[1::2], strict=True))
        inputs, attributes = (tuple(text for flag, text in given if flag == name) for name in ("--input", "--attr"))
        options = replace(options, inputs=inputs, attributes=attributes)
    versions = VersionPair(replace(change, options=options))
    launches = versions.operators.of(Path(case.entry))
    launch = next((each for each in launches if words or each.name == case.name), None)
    if launch is None:
        raise EarlyVerdict(Verdict.UNVERIFIED, next(iter(versions.operators.obstacles), "its host gives no launch"))
    runs = versions.original(Scenario(launch)), versions.candidate(Scenario(launch))
    if not all(run.is_complete and run.timings for run in runs):
        raise EarlyVerdict(Verdict.UNVERIFIED, "a version does not run to its end")
    before, after = (sum(timing.running_cycles for timing in run.timings) for run in runs)
    return Total(before, after, floors(runs[1].timings[0])[0])
