"""What the worker can be asked to do with a loaded module."""

from __future__ import annotations

import linecache
import re
import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import Any

from kernlint.launches.triton.cases import LauncherCase
from kernlint.launches.triton.search import Attempt, Found, Search
from kernlint.simulator.triton.host.calling import Caller
from kernlint.simulator.triton.outcomes import Ending, Outcome, RunOptions, Stage

_LISTING = RunOptions(compiles=Stage.NONE, executes=False, stops_at_fault=True, seconds=1)
_TRYING = RunOptions(stops_at_fault=True, most_programs=160, seconds=3)


def run_cases(caller: Caller, cases: Sequence[LauncherCase], options: RunOptions) -> list[Outcome]:
    return [caller.run(case, options) for case in cases]


def find_cases(caller: Caller, starts: Sequence[LauncherCase], kernels: Collection[str], seconds: float) -> Found:
    """All in one process, since most tries fail within a millisecond."""

    def attempt(case: LauncherCase, executes: bool) -> Attempt:
        steps: set[Any] = set()

        def trace(frame: Any, event: str, _: Any) -> Any:
            if frame.f_code.co_filename != caller.module.__file__:
                return None
            # By instruction, so that each part of a long condition counts.
            frame.f_trace_opcodes, frame.f_trace_lines = True, False
            steps.add((frame.f_code.co_firstlineno, frame.f_lasti))
            return trace

        options = _TRYING if executes else _LISTING
        outcome = caller.run(case, replace(options, seconds=min(options.seconds, seconds)), trace)
        lines = caller.own_lines(caller.error) if caller.error else []
        blamed = [linecache.getline(caller.module.__file__ or "", line) for line in lines[-1:]]
        blamed += [
            str(launch.arguments.get(name)) for _, name, _ in outcome.outside for launch in outcome.launches[-1:]
        ]
        return Attempt(
            is_accepted=outcome.ending is Ending.RAN,
            has_fault=bool(outcome.faults),
            is_too_long=outcome.ending is Ending.TOO_LONG,
            launched=frozenset(launch.kernel for launch in outcome.launches if all(launch.grid)),
            ran=frozenset(name for _, name in outcome.functions),
            steps=frozenset((*steps, *outcome.lines)),
            reason=outcome.reason,
            words=frozenset(re.findall(r"\w+", " ".join((outcome.reason, *blamed)))),
        )

    end = time.process_time() + seconds
    return Search(attempt, kernels, lambda: end - time.process_time()).run(starts)


JOBS: dict[str, Callable[..., Any]] = {"run": run_cases, "find": find_cases}
