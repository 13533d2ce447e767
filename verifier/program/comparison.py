"""Compares what the two versions did in one scenario."""

from __future__ import annotations

import numpy as np

from kernlint.simulator.results import GmBuffer, Run, Status
from kernlint.verifier.claims import Sums
from kernlint.verifier.evidence import EarlyVerdict, Verdict
from kernlint.verifier.outputs import Difference, decode, is_float, smallest_normal
from kernlint.verifier.program.buffers import BufferPair, differing
from kernlint.verifier.program.pair import VersionPair
from kernlint.verifier.program.scenarios import Scenario
from kernlint.verifier.program.sums import Reordering

_SIGNED_ZERO = "if the sign of a zero does not matter, --atol 0 accepts it"
NOT_REORDERED = "the difference is small, but no reordered sum explains it; --rtol accepts such a change"
REORDERED = "float sums are reordered, so their low bits change; `exact-floats = true` turns such fixes off"


class OtherInputs(EarlyVerdict):
    """The host made other data for the second run: it is random, or the edit changed it."""


def compare(versions: VersionPair, scenario: Scenario, before: Run, after: Run, sums: Sums = Sums.EXACT) -> None:
    """Raises `EarlyVerdict` if `after` fails or gives other outputs. `before` must be a clean run."""
    check_it_ran(versions, scenario, after)
    for pair in differing(before, after):
        if pair.old.size != pair.new.size or _given_other_inputs(versions, scenario, before, after):
            check_no_failure(versions, scenario, after)
            reason = f"on {scenario.label} the two versions' kernels are given different data, so cannot be compared"
            raise OtherInputs(Verdict.UNVERIFIED, reason, vetoes=True)
        if pair.old.after is None or pair.new.after is None:
            verdict = Verdict.UNVERIFIED if sums is Sums.REORDERED else Verdict.REFUTED
            raise EarlyVerdict(
                verdict, f"on {scenario.label}, buffer {pair.old.index} differs; it is too large to say where"
            )
        difference = pair.difference()
        options, hints = versions.change.options, []
        if difference and (options.rtol is not None or options.atol is not None):
            rtol, atol = options.rtol or 0, options.atol or 0
            magnitudes = np.nan_to_num(np.abs(decode(pair.old.after, pair.element_type)), posinf=0)
            # Below the normal range a float has too few bits for a relative error to mean anything.
            floor = smallest_normal(pair.element_type) if scenario.inputs and scenario.inputs.special else 0
            difference = pair.difference(atol + rtol * magnitudes + floor)
            versions.notes.append(f"outputs differ, and are compared with a tolerance: rtol {rtol:g}, atol {atol:g}")
        elif difference and sums is not Sums.EXACT:
            reordering = Reordering(versions, scenario, before, pair, sums)
            if (difference := reordering.unexplained()) is None:
                versions.reorders_sums = True
                versions.notes.append(REORDERED)
            elif reordering.is_small and sums is Sums.PERHAPS_REORDERED:
                hints.append(NOT_REORDERED)
        if difference and {difference.before, difference.after} == {"0", "-0"}:
            hints = [_SIGNED_ZERO]
        if difference:
            raise _refutation(versions, scenario, pair, difference, after, hints)
    check_no_failure(versions, scenario, after)


def check_it_ran(versions: VersionPair, scenario: Scenario, after: Run) -> None:
    versions.require_built(after)
    ended = after.status is Status.OK and after.kernels
    if after.faults and not (ended and all(kernel.complete for kernel in after.kernels)):
        check_no_failure(versions, scenario, after)
    if not ended:
        was_killed = after.depends_on_machine and after.target is not None
        is_to_blame = after.status in (Status.CRASH, Status.OK, Status.REJECTED) and not was_killed
        failure = versions.failure(scenario, after, rewritten=True)
        verdict = Verdict.REFUTED if is_to_blame else Verdict.UNVERIFIED
        raise EarlyVerdict(verdict, f"on {scenario.label} the rewritten code {failure}", vetoes=True)
    if scenario.most_operations and after.was_cut_short:
        reason = f"on {scenario.label} the rewritten code was stopped, after many times the original's work"
        raise EarlyVerdict(Verdict.UNVERIFIED, reason, vetoes=True)


def check_no_failure(versions: VersionPair, scenario: Scenario, after: Run) -> None:
    if after.faults:
        fault = versions.describe(after.faults[0], rewritten=True)
        raise EarlyVerdict(Verdict.REFUTED, f"on {scenario.label} there is a new fault: {fault}")
    if after.exit_code and scenario.checks_itself:
        reason = f"on {scenario.label} the program now fails its own check (exit status {after.exit_code})"
        raise EarlyVerdict(Verdict.REFUTED, reason, *after.stdout.splitlines()[-1:])


def _given_other_inputs(versions: VersionPair, scenario: Scenario, before: Run, after: Run) -> bool:
    """Whether the hosts gave the two versions different data.

    Different integers may just be a new tiling, so they count only if two runs of the original differ too.
    """
    old, new = ([buffer.was_read for buffer in run.kernels[0].buffers] for run in (before, after))
    if len(old) != len(new) and old[: len(new)] != new[: len(old)]:
        return True  # The edit added or removed an allocation, so the numbers no longer name the same buffers.
    other = _other_inputs(before, after)
    if not other or any(is_float(buffer.element_type) for buffer in other):
        return bool(other)
    return bool(_other_inputs(before, versions.original_again(scenario)))


def _other_inputs(one: Run, other: Run) -> list[GmBuffer]:
    pairs = zip(one.kernels[0].buffers, other.kernels[0].buffers, strict=False) if other.kernels else ()
    read = ((old, new) for old, new in pairs if old.was_read and new.was_read and old.size == new.size)
    return [old for old, new in read if old.digest_before != new.digest_before]


def _place(difference: Difference, pair: BufferPair) -> int:
    """The element's index in the whole buffer, of which an excerpt holds only parts."""
    left = difference.offset
    for start, end in pair.old.places:
        if left < end - start:
            return (start + left) * difference.total // pair.old.size
        left -= end - start
    return difference.index


def _refutation(
    versions: VersionPair, scenario: Scenario, pair: BufferPair, difference: Difference, after: Run, hints: list[str]
) -> EarlyVerdict:
    new, old = pair.new.last_writer(difference.offset), pair.old.last_writer(difference.offset)
    if new:
        writer = f"written at {versions.place(new, rewritten=True)}"
    elif old:
        writer = f"only the original writes it, at {versions.place(old, rewritten=False)}"
    else:
        writer = "written through a pointer"
    index = _place(difference, pair)
    named = (f"`{name}`" for name, use in after.tensors.items() if use.buffer == pair.old.index)
    name = next(named, f"buffer {pair.old.index}")
    reason = (
        f"on {scenario.label}, element {index} of {name} ({pair.element_type or 'bytes'}) "
        f"is {difference.after} instead of {difference.before}; {writer}"
    )
    notes = [f"{difference.count:,} of {difference.total:,} elements differ"]
    notes += [versions.excerpt(line, rewritten=line is new) for line in (new or old,) if line]
    notes += [f"new fault: {versions.describe(fault, rewritten=True)}" for fault in after.faults[:3]]
    return EarlyVerdict(Verdict.REFUTED, reason, *notes, *hints)
