"""Verifies masks and padding, on sizes that fill their last tile and on sizes that do not.

A tensor's bounds are those of the launcher's real tensor. The right result of a padded reduction comes from the
original kernel, with the interpreter leaving the masked-off lanes out.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice

from kernlint.analyzer.triton.analyses.bounds import Bound
from kernlint.analyzer.triton.analyses.padding import PaddedReduction
from kernlint.analyzer.triton.analyses.tails import Tail, unmasked_tails
from kernlint.analyzer.triton.model import JitFunction
from kernlint.launches.triton import sweep
from kernlint.launches.triton.cases import LauncherCase
from kernlint.launches.values import BEYOND_ONE_SETS
from kernlint.simulator.results import FaultKind, Line
from kernlint.simulator.triton.checking import difference, is_comparable
from kernlint.simulator.triton.outcomes import LaunchRecord, Outcome, Stage
from kernlint.verifier.change import Change
from kernlint.verifier.evidence import EarlyVerdict, Evidence, Verdict
from kernlint.verifier.triton.cases import evaluated, line_of, other_flags, other_types, sized
from kernlint.verifier.triton.pair import FilePair, Trial, verify_in_triton

_RAGGED, _USUAL_TILE = 37, 64
_TRIED_OF_A_KIND = 4


def _trials(pair: FilePair, kernel: JitFunction, bounds: Iterable[Bound], line: Line) -> list[Trial]:
    """The starting case, whole and ragged tiles along each bound, and other types and flags. All ran the line."""
    first = pair.first_trial()
    reaching = (each for each in pair.compare_while_time_lasts(other_flags(first.case)) if line in each.before.lines)
    start = first if line in first.before.lines else next(reaching, first)
    for bound in bounds:
        for cases in _around_tiles(pair, kernel, bound, start):
            # The smallest may be no valid call, so the next are tried until one is clean in the new version.
            trials = pair.compare_while_time_lasts(islice(cases, _TRIED_OF_A_KIND), 0.3)
            next((each for each in trials if each.after.is_clean and line in each.before.lines), None)
    list(pair.compare_while_time_lasts((*other_types(start.case), *other_flags(start.case))))
    trials_run = [each for each in pair.trials.values() if line in each.before.lines]
    if not trials_run:
        raise EarlyVerdict(Verdict.UNVERIFIED, f"no launch reached line {line.number}")
    return trials_run


def _around_tiles(pair: FilePair, kernel: JitFunction, bound: Bound, start: Trial) -> list[Iterator[LauncherCase]]:
    """Cases that end in a partial tile, cases of whole tiles, and cases of several tiles and a part."""
    tile = evaluated(kernel, bound.extent, pair.launches(start.before)[0].arguments) or _USUAL_TILE
    found = sized(pair, start.case, (_RAGGED, tile - 3, tile, 2 * tile, 2 * tile + 5) if tile > 3 else (_RAGGED, tile))

    def tiles(launch: LaunchRecord) -> float | None:
        limit, extent = (evaluated(kernel, total, launch.arguments) for total in (bound.limit, bound.extent))
        return limit / extent if limit and extent else None

    counts = [(case, tiles(launches[0])) for case, launches in found]
    return [
        (case for case, count in counts if count is None or count % 1),
        (case for case, count in counts if (not count % 1 if count else tile in sweep.extents(case))),
        (case for case, count in counts if count and count > 2 and count % 1),
    ]


def verify_mask(tail: Tail, change: Change) -> Evidence:
    kernel, access, line = tail.kernel, tail.access, line_of(tail.access.call)
    verb = "load" if access.kind == "load" else "store"
    twins = (other.access for other in unmasked_tails(kernel) if other.access.tensors == access.tensors)
    shares_its_line = any(other.call is not access.call and line_of(other.call) == line for other in twins)

    def outside(outcome: Outcome, only: Line | None = None) -> int:
        counts = outcome.outside.items()
        return sum(n for (at, name, did), n in counts if name in access.tensors and did == verb and only in (None, at))

    def verify(pair: FilePair) -> Evidence:
        shown, left = [], None
        for trial in _trials(pair, kernel, (overhang.bound for overhang in tail.overhangs), line):
            before = outside(trial.before, line)
            after = before - outside(trial.before) + outside(trial.after)
            if before and is_comparable(trial.after):
                if after <= 0 or (shares_its_line and after < before):
                    shown.append(trial.said(f"{before:,} elements out of bounds before, {max(after, 0):,} after"))
                # With an extent that we changed, the call itself may be wrong.
                elif left is None:
                    left = trial
        if not shown:
            still = left and f"with {left.said(f'the {access.kind} still leaves its tensor')}"
            return Evidence(Verdict.UNVERIFIED, still or f"no launch took the {access.kind} out of bounds")
        same = pair.identical(line)
        reason = f"through its launcher, the {access.kind} now stays in its tensor"
        return Evidence(Verdict.VERIFIED, reason + ", and whole tiles give the same results" * bool(same), (*shown, *same))

    return verify_in_triton(change, kernel, verify)


def verify_padding(reduction: PaddedReduction, change: Change) -> Evidence:
    line = line_of(reduction.site.call)

    def verify(pair: FilePair) -> Evidence:
        trials = _trials(pair, reduction.kernel, [reduction.padding.bound], line)
        # A lane that is wrongly 0 wins a maximum only among negative values.
        ragged = [each.case for each in trials if not each.before.outside and _is_ragged(reduction, pair, each)][:2]
        signed = (case.with_floats(floats) for case in ragged for floats in BEYOND_ONE_SETS)
        trials += pair.compare_while_time_lasts(signed, 0.2)
        shown = [text for trial in trials if (text := _repaired(pair, trial))]
        if not shown:
            return Evidence(Verdict.UNVERIFIED, "no launch went from a wrong result to the right one")
        reason = "through its launcher, ragged sizes now give what the original gives with the padded lanes left out"
        return Evidence(Verdict.VERIFIED, reason, (*shown, *pair.identical(line)))

    return verify_in_triton(change, reduction.kernel, verify)


def _is_ragged(reduction: PaddedReduction, pair: FilePair, trial: Trial) -> bool:
    bound, arguments = reduction.padding.bound, pair.launches(trial.before)[0].arguments
    limit, extent = (evaluated(reduction.kernel, total, arguments) for total in (bound.limit, bound.extent))
    return not (limit and extent) or limit % extent > 0


def _repaired(pair: FilePair, trial: Trial) -> str | None:
    """The evidence, if the padding spoilt a result that is now right. Raises `EarlyVerdict` if one went wrong."""
    before, after = trial.before, trial.after
    if before.is_clean or not (is_comparable(before) and is_comparable(after)):
        return None
    lines = frozenset(Line(each.fault.path, each.fault.line) for each in before.suspicions if each.fault.kind is FaultKind.PADDING)
    right = pair.run(pair.before, trial.case, replace(pair.plain, compiles=Stage.NONE, neutral_padding=lines))
    shown = None
    for name, data in right.tensors.items() if lines and is_comparable(right) else ():
        one = replace(right, tensors={name: data})
        was, now = (difference(each, one, exact=False) for each in (before, after))
        if now and not was:
            raise EarlyVerdict(Verdict.REFUTED, f"with {trial.said(now.text)}")
        if was and not now:
            shown = shown or trial.said(f"{was.text} before, and right after")
    return shown
