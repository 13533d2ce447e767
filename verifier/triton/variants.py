"""Verifies a rewrite that is meant to make Triton compile fewer variants of a kernel."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from kernlint.analyzer.triton.model import JitFunction
from kernlint.launches.triton.cases import LauncherCase
from kernlint.simulator.triton.outcomes import LaunchRecord, Stage
from kernlint.verifier.change import Change
from kernlint.verifier.evidence import Evidence, Verdict
from kernlint.verifier.triton.cases import MOST_ELEMENTS, Resizing, other_flags, other_types, resizings
from kernlint.verifier.triton.pair import FilePair, Trial, verify_in_triton
from kernlint.verifier.triton.widths import compare_widths

ALIGNED_SIZE = 4096
_SIZES = range(1, 101)
_FORCED_SIZES = (16, 17, 32, 33, 35)
_RAGGED = 37


def verify_fewer_variants(kernel: JitFunction, names: Sequence[str], sizes: Sequence[int], change: Change) -> Evidence:
    """On a GPU, no load or store may be narrower when the arguments have one of `sizes`."""

    def verify(pair: FilePair) -> Evidence:
        first = pair.first_trial()
        resize = _resizing_that_varies(pair, first, names)
        notes = []
        if kernel.file.family in (None, "cuda") and sizes:
            notes.append(compare_widths(pair, kernel, first, names, sizes))
        # Triton makes a run-time 1 a constant again, which some code does not survive.
        others = [resize(_RAGGED), resize(1)] if resize else []
        list(pair.compare_while_time_lasts((*others, *other_types(first.case), *other_flags(first.case)), 0.3))
        same = pair.require_identical()
        before, after, over = _keys(pair, first.case, resize, names)
        if after >= before:
            return Evidence(Verdict.NO_GAIN, f"Triton keeps {after} variants either way {over}", same)
        reason = f"Triton's cache keys {over} fall from {before} to {after}, and the launcher gives the same results"
        return Evidence(Verdict.VERIFIED, reason, same, notes=tuple(notes))

    return verify_in_triton(change, kernel, verify)


def _resizing_that_varies(pair: FilePair, first: Trial, names: Sequence[str]) -> Resizing | None:
    """One that changes the arguments, and if possible leaves a call that is right."""

    def passed(launches: list[LaunchRecord]) -> set[object]:
        return {launch.arguments.get(name) for launch in launches for name in names}

    known, most = passed(pair.launches(first.before)), max(first.case.count, 4 * MOST_ELEMENTS)
    ways = [resize for resize in resizings(first.case) if resize(_SIZES[-1]).count <= most]
    listed = pair.listed(pair.before, [resize(_RAGGED) for resize in ways])
    varying = [resize for resize, launches in zip(ways, listed, strict=True) if passed(launches) - known]
    trials = pair.compare_while_time_lasts(resize(_RAGGED) for resize in varying[:3])
    right = (resize for resize, trial in zip(varying, trials, strict=False) if trial.is_identical)
    return next(right, varying[0] if varying else None)


def _keys(pair: FilePair, case: LauncherCase, resize: Resizing | None, names: Sequence[str]) -> tuple[int, int, str]:
    """How many binaries each version needs, and for what."""
    versions = (pair.before, pair.after)
    if resize:
        cases = [resize(size) for size in _SIZES]
        old, new = ({each.cache_key for found in pair.listed(runner, cases) for each in found} for runner in versions)
        if len(new) < len(old):
            return len(old), len(new), f"for sizes 1 to {_SIZES[-1]}"
    # The arguments follow something else, or only larger sizes, such as a number of tiles.
    listing = replace(pair.plain, compiles=Stage.NONE, executes=False)
    forced = [replace(listing, constants={pair.kernel: dict.fromkeys(names, size)}) for size in _FORCED_SIZES]
    old, new = (
        {each.cache_key for options in forced for each in pair.launches(pair.run(runner, case, options))}
        for runner in versions
    )
    return len(old), len(new), f"for {len(_FORCED_SIZES)} values of `{'` and `'.join(names)}`"
