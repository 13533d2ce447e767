"""Verifies masks and padding, on sizes that fill their last tile and on sizes that do not.

A tensor's bounds are those of the launcher's real tensor. The right result of a padded reduction comes from the
original kernel, run with a tile that divides the size or with the interpreter leaving the masked-off lanes out.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from math import gcd

from kernlint.analyzer.triton.analyses.bounds import Bound
from kernlint.analyzer.triton.analyses.padding import PaddedReduction
from kernlint.analyzer.triton.analyses.tails import Tail, unmasked_tails
from kernlint.analyzer.triton.ir.values import DependsOn, TritonOp
from kernlint.analyzer.triton.model import JitFunction
from kernlint.launches.triton import sweep
from kernlint.launches.triton.cases import LauncherCase
from kernlint.launches.values import BEYOND_ONE_SETS
from kernlint.simulator.results import FaultKind, Line
from kernlint.simulator.triton.checking import difference, is_comparable
from kernlint.simulator.triton.outcomes import LaunchRecord, Outcome, Stage
from kernlint.verifier.change import Change
from kernlint.verifier.evidence import EarlyVerdict, Evidence, Verdict
from kernlint.verifier.triton.cases import evaluated, is_in_statement, line_of, other_flags, other_types, sized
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
    counts = [(case, _tiles(kernel, bound, launches[0])) for case, launches in found]
    return [
        (case for case, count in counts if count is None or count % 1),
        (case for case, count in counts if (not count % 1 if count else tile in sweep.extents(case))),
        (case for case, count in counts if count and count > 2 and count % 1),
    ]


def _tiles(kernel: JitFunction, bound: Bound, launch: LaunchRecord) -> float | None:
    """How many tiles reach to the bound, if the arguments say."""
    limit, extent = (evaluated(kernel, total, launch.arguments) for total in (bound.limit, bound.extent))
    return limit / extent if limit and extent else None


def verify_mask(tail: Tail, change: Change) -> Evidence:
    kernel, access, line = tail.kernel, tail.access, line_of(tail.access.call)
    verb = "load" if access.kind == "load" else "store"
    twins = (other.access for other in unmasked_tails(kernel) if other.access.tensors == access.tensors)
    shares_its_line = any(other.call is not access.call and line_of(other.call) == line for other in twins)

    def outside(outcome: Outcome, *, only_here: bool = False) -> int:
        counts = ((at, n) for (at, name, did), n in outcome.outside.items() if name in access.tensors and did == verb)
        return sum(count for at, count in counts if not only_here or is_in_statement(at, access.call))

    def verify(pair: FilePair) -> Evidence:
        shown, left = [], None
        for trial in _trials(pair, kernel, (overhang.bound for overhang in tail.overhangs), line):
            before = outside(trial.before, only_here=True)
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
        return Evidence(
            Verdict.VERIFIED, reason + ", and whole tiles give the same results" * bool(same), (*shown, *same)
        )

    return verify_in_triton(change, kernel, verify)


def verify_padding(reduction: PaddedReduction, change: Change) -> Evidence:
    kernel, bound, line = reduction.kernel, reduction.padding.bound, line_of(reduction.site.call)

    def verify(pair: FilePair) -> Evidence:
        def is_ragged(trial: Trial) -> bool:
            counts = (_tiles(kernel, bound, launch) for launch in pair.launches(trial.before))
            return any(count is None or count % 1 for count in counts)

        pair.may_differ = is_ragged
        ragged = [each for each in _trials(pair, kernel, [bound], line) if is_ragged(each) and not each.before.outside]
        # A lane that is wrongly 0 wins a maximum only among negative values.
        signed = (each.case.with_floats(floats) for each in ragged[:2] for floats in BEYOND_ONE_SETS)
        ragged += pair.compare_while_time_lasts(signed, 0.2)
        shown = [text for trial in ragged if (text := _repaired(pair, reduction, trial))]
        if not shown:
            return Evidence(Verdict.UNVERIFIED, "no launch went from a wrong result to the right one")
        reason = "through its launcher, ragged sizes now give what the original gives with no padded lanes"
        return Evidence(Verdict.VERIFIED, reason, (*shown, *pair.identical(line)))

    return verify_in_triton(change, kernel, verify)


def _repaired(pair: FilePair, reduction: PaddedReduction, trial: Trial) -> str | None:
    """The evidence, if the padding spoilt a result that is now right. Raises `EarlyVerdict` if one went wrong."""
    before, after = trial.before, trial.after
    if not (is_comparable(before) and is_comparable(after) and difference(after, before)):
        return None
    right, is_sure = _without_padding(pair, reduction, trial)
    shown = None
    for name, data in right.tensors.items() if is_comparable(right) else ():
        one = replace(right, tensors={name: data})
        was, now = (difference(each, one, exact=False) for each in (before, after))
        if now and not was and is_sure:
            raise EarlyVerdict(Verdict.REFUTED, f"with {trial.said(now.text)}")
        if now and not was:
            raise EarlyVerdict(
                Verdict.UNVERIFIED, f"no run without padding shows what is right with {trial.said(now.text)}"
            )
        if was and not now:
            shown = shown or trial.said(f"{was.text} before, and right after")
    return shown


def _without_padding(pair: FilePair, reduction: PaddedReduction, trial: Trial) -> tuple[Outcome, bool]:
    """What the original gives then, and whether that run is sure to have left out the lanes in question."""
    bound, options = reduction.padding.bound, replace(pair.plain, compiles=Stage.NONE)
    is_in_a_loop = any(each.origin & DependsOn.LOOP for each in bound.values_in(bound.start))
    tiles = bound.values_in(bound.extent)
    limits = [evaluated(reduction.kernel, bound.limit, each.arguments) or 0 for each in pair.launches(trial.before)]
    if is_in_a_loop and all(limits) and bound.extent.atom and tiles[0].op is TritonOp.PARAM:
        # An accumulator mixes padded lanes with live ones, so the loop gets a tile that divides the size.
        tile = gcd(*limits, _USUAL_TILE)
        right = pair.run(pair.before, trial.case, replace(options, constants={pair.kernel: {tiles[0].data: tile}}))
        if right.is_clean:
            return right, True
    suspects = (each.fault for each in trial.before.suspicions if each.fault.kind is FaultKind.PADDING)
    lines = frozenset(Line(fault.path, fault.line) for fault in suspects)
    right = pair.run(pair.before, trial.case, replace(options, neutral_padding=lines)) if lines else trial.before
    return right, not is_in_a_loop and reduction.kind != "dot"
