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
from kernlint.simulator.triton.outcomes import Ending, Outcome, PassedTensor, RunOptions, Stage

_LISTING = RunOptions(compiles=Stage.NONE, executes=False, stops_at_fault=True, most_launches=40, seconds=1)
_TRYING = RunOptions(stops_at_fault=True, most_statements=250, most_launches=40, seconds=3)


def run_cases(caller: Caller, cases: Sequence[LauncherCase], options: RunOptions) -> list[Outcome]:
    return [caller.run(case, options) for case in cases]


def _sources(outcome: Outcome) -> list[str]:
    """The inputs that a kernel left the bounds of."""
    passed = (launch.arguments.get(name) for _, name, _ in outcome.outside for launch in outcome.launches[-1:])
    return [each.source for each in passed if isinstance(each, PassedTensor)]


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
        outcome = caller.run(case, replace(options, seconds=min(options.seconds, seconds / 2)), trace)
        lines = caller.own_lines(caller.error) if caller.error else []
        blamed = [linecache.getline(caller.module.__file__ or "", line) for line in lines[-1:]]
        blamed += _sources(outcome)
        # A kernel's parameters are often the launcher's, in capitals or with a suffix.
        in_kernel = caller.own_lines(caller.error.__cause__) if caller.error and caller.error.__cause__ else []
        texts = (linecache.getline(caller.module.__file__ or "", line).lower() for line in in_kernel[-1:])
        blamed += (text.replace("_ptr", "") for text in texts)
        if wrong := re.search(r"invalid gradient at index (\d+)", outcome.reason):
            blamed += [each.name for each in case.launcher.parameters[int(wrong[1]) :][:1]] + ["shape"]
            steps.add(wrong[0])
        return Attempt(
            is_accepted=outcome.ending is Ending.RAN,
            has_fault=bool(outcome.faults),
            is_stuck=outcome.ending is Ending.NOT_RUN and bool(outcome.launches),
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
