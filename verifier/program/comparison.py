"""Compares what the two versions did in one scenario."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kernlint.analyzer.ascend.api import ADDING_WORDS
from kernlint.analyzer.cpp.includes import tokenized
from kernlint.launches.values import EXACT, VariedInputs
from kernlint.simulator.results import GmBuffer, Run, Status
from kernlint.verifier.claims import Sums
from kernlint.verifier.evidence import EarlyVerdict, Verdict
from kernlint.verifier.outputs import Difference, Numbers, decode, first_difference, is_float, sum_bound
from kernlint.verifier.program.pair import Scenario, VersionPair

REORDERED = "float sums are reordered, so their low bits change; `exact-floats = true` turns such fixes off"

# A whole program does not say how long its sums are. Roundings mostly cancel, so these many cover long ones.
_ROUNDINGS = {2: 4, 4: 128, 8: 128}
_EXACT_GRID, _EXACT_RANGE = 2.0**-4, 2.0**12
# The share of quantised values that may land on the other side of a step.
_FLIPPED_SHARE = 1 / 64


class OtherInputs(EarlyVerdict):
    """The host made other data for the second run: it is random, or the edit changed it."""


class _BufferPair(NamedTuple):
    """One buffer as each version left it after one kernel."""

    kernel: int
    old: GmBuffer
    new: GmBuffer

    @property
    def element_type(self) -> str:
        return self.old.element_type or self.new.element_type

    def difference(self, allowed: Numbers | None = None) -> Difference | None:
        return first_difference(self.old.after or b"", self.new.after or b"", self.element_type, allowed)


def compare(versions: VersionPair, scenario: Scenario, before: Run, after: Run, sums: Sums = Sums.EXACT) -> None:
    """Raises `EarlyVerdict` if `after` fails or gives other outputs. `before` must be a clean run."""
    _check_it_ran(versions, scenario, after)
    for pair in _differing(before, after):
        if pair.old.size != pair.new.size or _given_other_inputs(versions, scenario, before, after):
            _check_no_failure(versions, scenario, after)
            reason = f"on {scenario.label} the two versions' kernels are given different data, so cannot be compared"
            raise OtherInputs(Verdict.UNVERIFIED, reason, vetoes=True)
        if pair.old.after is None or pair.new.after is None:
            verdict = Verdict.UNVERIFIED if sums is Sums.REORDERED else Verdict.REFUTED
            raise EarlyVerdict(
                verdict, f"on {scenario.label}, buffer {pair.old.index} differs; it is too large to say where"
            )
        difference = pair.difference()
        options = versions.change.options
        if difference and (options.rtol is not None or options.atol is not None):
            rtol, atol = options.rtol or 0, options.atol or 0
            magnitudes = np.nan_to_num(np.abs(decode(pair.old.after, pair.element_type)), posinf=0)
            difference = pair.difference(atol + rtol * magnitudes)
            versions.notes.append(f"outputs differ, and are compared with a tolerance: rtol {rtol:g}, atol {atol:g}")
        elif difference and sums is not Sums.EXACT:
            difference = _beyond_rounding(versions, scenario, before, pair, sums)
            versions.notes.append(REORDERED)
        if difference:
            raise _refutation(versions, scenario, pair, difference, after)
    _check_no_failure(versions, scenario, after)


def same_outputs(before: Run, after: Run) -> bool:
    return next(_differing(before, after), None) is None


def _check_it_ran(versions: VersionPair, scenario: Scenario, after: Run) -> None:
    versions.require_built(after)
    ended = after.status is Status.OK and after.kernels
    if after.faults and not (ended and all(kernel.complete for kernel in after.kernels)):
        _check_no_failure(versions, scenario, after)
    if not ended:
        verdict = Verdict.REFUTED if after.status in (Status.CRASH, Status.OK, Status.REJECTED) else Verdict.UNVERIFIED
        failure = versions.failure(scenario, after, rewritten=True)
        raise EarlyVerdict(verdict, f"on {scenario.label} the rewritten code {failure}", vetoes=True)


def _check_no_failure(versions: VersionPair, scenario: Scenario, after: Run) -> None:
    if after.faults:
        fault = versions.describe(after.faults[0], rewritten=True)
        raise EarlyVerdict(Verdict.REFUTED, f"on {scenario.label} there is a new fault: {fault}")
    if after.exit_code and scenario.checks_itself:
        reason = f"on {scenario.label} the program now fails its own check (exit status {after.exit_code})"
        raise EarlyVerdict(Verdict.REFUTED, reason, *after.stdout.splitlines()[-1:])


def _differing(before: Run, after: Run) -> Iterator[_BufferPair]:
    """The written buffers that differ after each kernel, or at the end if the versions launch different numbers."""
    if len(before.kernels) == len(after.kernels):
        stages = [(index, index + 1, index + 1) for index in range(len(before.kernels))]
    else:
        stages = [(0, len(before.kernels), len(after.kernels))]
    for start, old_end, new_end in stages:
        sides = (before.kernels[start:old_end], after.kernels[start:new_end])
        old, new = ({buffer.index: buffer for kernel in side for buffer in kernel.buffers} for side in sides)
        everything = (buffer for side in sides for kernel in side for buffer in kernel.buffers)
        for index in sorted({buffer.index for buffer in everything if _was_written(buffer)} & old.keys()):
            other = new.get(index) or replace(old[index], size=0, digest_after="")
            if old[index].digest_after != other.digest_after:
                yield _BufferPair(old_end - 1, old[index], other)


def _was_written(buffer: GmBuffer) -> bool:
    """Whether a buffer is an output that was written. A workspace does not count."""
    return not buffer.internal and (bool(buffer.writes) or buffer.digest_before != buffer.digest_after)


def _given_other_inputs(versions: VersionPair, scenario: Scenario, before: Run, after: Run) -> bool:
    """Whether the hosts gave the two versions different data.

    Different integers may just be a new tiling, so they count only if two runs of the original differ too.
    """
    old, new = ([buffer.was_read for buffer in run.kernels[0].buffers] for run in (before, after))
    if len(old) != len(new) and old[: len(new)] != new[: len(old)]:
        return True  # The edit added or removed an allocation, so the numbers no longer name the same buffers.
    differing = _other_inputs(before, after)
    if not differing or any(is_float(buffer.element_type) for buffer in differing):
        return bool(differing)
    return bool(_other_inputs(before, versions.original_again(scenario)))


def _other_inputs(one: Run, other: Run) -> list[GmBuffer]:
    pairs = zip(one.kernels[0].buffers, other.kernels[0].buffers, strict=False) if other.kernels else ()
    read = ((old, new) for old, new in pairs if old.was_read and new.was_read and old.size == new.size)
    return [old for old, new in read if old.digest_before != new.digest_before]


def _beyond_rounding(
    versions: VersionPair, scenario: Scenario, before: Run, pair: _BufferPair, sums: Sums
) -> Difference | None:
    """The first difference that reordering a sum does not explain."""
    kind, difference = pair.element_type, pair.difference()
    results = np.nan_to_num(np.abs(decode(pair.old.after or b"", kind)), posinf=0)
    if difference is None or not len(results) or (sums is Sums.PERHAPS_REORDERED and not _adds_up(versions, before)):
        return difference
    width = pair.old.size // len(results)
    if not is_float(kind):
        is_quantised = width <= 2 and difference.count <= 1 + difference.total * _FLIPPED_SHARE
        is_close = is_quantised and pair.difference(np.ones(len(results))) is None
        return None if is_close and _agree_when_exact(versions, scenario) else difference

    def beyond(magnitudes: Numbers) -> Difference | None:
        return pair.difference(sum_bound(magnitudes, _ROUNDINGS[width], kind))

    largest = np.full(len(results), results.max())
    if scenario.inputs == EXACT:
        were_exact = width >= 4 and largest[0] < _EXACT_RANGE and not np.fmod(results, _EXACT_GRID).any()
        return difference if were_exact or sums is not Sums.REORDERED else beyond(largest)
    excess = beyond(results) and beyond(np.fmax(results, _magnitudes(versions, scenario, before, pair)))
    if excess is None and sums is Sums.REORDERED:
        return None
    # No bound on a sum survives a later difference or quotient. If exact sums give the same bits, it is rounding.
    is_close = excess is None or beyond(largest) is None
    return None if is_close and _agree_when_exact(versions, scenario) else excess or difference


def _adds_up(versions: VersionPair, run: Run) -> bool:
    project = versions.change.before
    return any(not ADDING_WORDS.isdisjoint(tokenized(project, path).distinct) for path in run.files_read)


def _agree_when_exact(versions: VersionPair, scenario: Scenario) -> bool:
    exact = replace(scenario, inputs=EXACT)
    old, new = versions.original(exact), versions.candidate(exact)
    varied = any(buffer.varied for kernel in old.kernels for buffer in kernel.buffers)
    return varied and bool(new.kernels) and same_outputs(old, new)


def _magnitudes(versions: VersionPair, scenario: Scenario, before: Run, pair: _BufferPair) -> Numbers:
    """Each output's sum of magnitudes, measured by running the original on positive inputs of the same size."""
    inputs = (each for each in before.kernels[0].buffers if each.was_read and is_float(each.element_type))
    values = [np.abs(decode(each.before or b"", each.element_type)) for each in inputs]
    peak = float(max((each[np.isfinite(each)].max(initial=0) for each in values), default=0)) or 1.0
    run = versions.original(replace(scenario, inputs=VariedInputs(low=0, high=peak)))
    buffers = run.kernels[pair.kernel].buffers if pair.kernel < len(run.kernels) else ()
    same = next((each for each in buffers if (each.index, each.size) == (pair.old.index, pair.old.size)), pair.old)
    return np.nan_to_num(np.abs(decode(same.after or b"", pair.element_type)), posinf=0)


def _refutation(
    versions: VersionPair, scenario: Scenario, pair: _BufferPair, difference: Difference, after: Run
) -> EarlyVerdict:
    new, old = pair.new.last_writer(difference.offset), pair.old.last_writer(difference.offset)
    if new:
        writer = f"written at {versions.place(new, rewritten=True)}"
    elif old:
        writer = f"only the original writes it, at {versions.place(old, rewritten=False)}"
    else:
        writer = "written through a pointer"
    named = (f"`{name}`" for name, use in after.tensors.items() if use.buffer == pair.old.index)
    name = next(named, f"buffer {pair.old.index}")
    reason = (
        f"on {scenario.label}, element {difference.index} of {name} ({pair.element_type or 'bytes'}) "
        f"is {difference.after} instead of {difference.before}; {writer}"
    )
    notes = [f"{difference.count:,} of {difference.total:,} elements differ"]
    notes += [versions.excerpt(line, rewritten=line is new) for line in (new or old,) if line]
    notes += [f"new fault: {versions.describe(fault, rewritten=True)}" for fault in after.faults[:3]]
    return EarlyVerdict(Verdict.REFUTED, reason, *notes)
