"""Runs two versions of a program on its hidden launches, and says whether the rewritten one is wrong."""

from dataclasses import dataclass
from difflib import SequenceMatcher

import numpy as np

from kernlint.analyzer.options import Options
from kernlint.launches.model import Launch, Origin
from kernlint.simulator.confine import Limits
from kernlint.simulator.results import Status
from kernlint.simulator.run import run_launch
from kernlint.simulator.settings import RunSettings

_SPARE_OPERATIONS = 4
"""A rewrite may make this many times the API calls that its original is allowed."""


class BrokenProgram(Exception):
    """The original does not build, or the machine failed. Neither says anything about a fixer."""


@dataclass(frozen=True)
class Comparison:
    launches: int
    """How many the original was right on."""
    edit_ran: bool
    wrong: str = ""
    """The first launch that went wrong, and how."""


def compare(program, path, original, rewritten):
    """`original` and `rewritten` are projects that hold the program at `path`."""
    expected = _right_launches(program, path, original)
    if not expected:
        return Comparison(0, edit_ran=False)
    run = _run(path, rewritten, expected, program, _SPARE_OPERATIONS)
    if not _was_built(run):
        return Comparison(len(expected), edit_ran=False, wrong=f"it does not build: {run.reason}")
    failures = _failures(run)
    for index, (launch, before) in enumerate(expected.items()):
        if problem := failures.get(index) or _difference(before, run.kernels[index], program.floats):
            return Comparison(len(expected), edit_ran=True, wrong=f"on {launch}: {problem}")
    edited = _edited_lines(*(project.source(path).data for project in (original, rewritten)))
    ran = any(_has_stored(each) and (program.edits_scalars or _reaches(each, path, edited)) for each in run.kernels)
    return Comparison(len(expected), ran)


def _run(path, project, launches, program, spare=1):
    # Starting a process costs more than a launch, so one process makes them all.
    captured, operations = bool(program.floats) << 24, program.operations * spare
    settings = RunSettings(capture_bytes=captured, timed=False, max_operations=operations, limits=Limits(seconds=60))
    run = run_launch(Launch(path.name, Origin.MAIN, path, args=tuple(launches)), project, Options(), settings)
    if run.status is Status.NO_COMPILER:
        raise BrokenProgram(run.reason)
    return run


def _was_built(run):
    """A wild pointer also ends a run as `not simulated`, so the status does not tell."""
    return run.target is not None


def _right_launches(program, path, project):
    """The launches without a fault that pass the program's own check, if it has one."""
    right, waiting = {}, program.launches
    while waiting:
        run = _run(path, project, waiting, program)
        if not _was_built(run):
            raise BrokenProgram(run.reason)
        failures, verdicts = _failures(run), run.stdout.split()
        # A process reports a fault once for each line, so launches after the first fault must be made again.
        trusted = min(failures, default=len(waiting))
        for index, launch in enumerate(waiting[:trusted]):
            if verdicts[index : index + 1] != ["wrong"]:
                right[launch] = run.kernels[index]
        waiting = [launch for index, launch in enumerate(waiting) if index > trusted and index not in failures]
    return right


def _failures(run):
    """What went wrong, by the number of the launch."""
    found = {index: "it does not finish" for index, kernel in enumerate(run.kernels) if not kernel.complete}
    if run.status is not Status.OK:
        found[len(run.kernels)] = run.reason
    for fault in reversed(run.faults):
        found[fault.kernel_index] = f"{fault.kind} on line {fault.line}: {fault.message}"
    return found


def _difference(before, after, floats):
    for number, (old, new) in enumerate(zip(before.buffers, after.buffers, strict=True)):
        if old.digest_after != new.digest_after and not (floats and _differ_only_in_nans(old.after, new.after, floats)):
            return f"buffer {number} holds other bytes"
    return ""


def _differ_only_in_nans(one, other, floats):
    arrays = (np.frombuffer(each, floats) for each in (one, other))
    return len({np.where(np.isnan(each), np.nan, each).tobytes() for each in arrays}) == 1


def _edited_lines(before, after):
    blocks = SequenceMatcher(None, before.splitlines(), after.splitlines(), autojunk=False).get_opcodes()
    return {line + 1 for tag, _, _, first, end in blocks if tag != "equal" for line in range(first, end)}


def _has_stored(kernel):
    return any(buffer.digest_before != buffer.digest_after for buffer in kernel.buffers)


def _reaches(kernel, path, lines):
    return any(line.path.name == path.name and line.number in lines for line in kernel.line_counts)
