"""Verifies masks and padding on sizes that do not fill their last tile.

The right answer comes from the original kernel, run with a smaller tile that divides the size. That run has no tail,
so its results are correct and the elements that it touches are the tensors' bounds.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from kernlint.analyzer.symbolic.polynomials import factors_of
from kernlint.analyzer.triton.analyses.bounds import Bound
from kernlint.analyzer.triton.analyses.padding import PaddedReduction
from kernlint.analyzer.triton.analyses.tails import Tail, unmasked_tails
from kernlint.analyzer.triton.ir.accesses import tensors_of
from kernlint.analyzer.triton.ir.values import CallSite, TritonOp, arithmetic_inputs
from kernlint.analyzer.triton.model import JitFunction
from kernlint.launches.sizes import partial_tiles
from kernlint.launches.values import BEYOND_ONE_SETS, MIXED_SIGNS
from kernlint.simulator.triton.protocol import Interpret, LaunchSpec, Result, TensorSpec
from kernlint.verifier.change import Change
from kernlint.verifier.evidence import EarlyVerdict, Evidence, Verdict
from kernlint.verifier.triton.launches import SMALL_TILE, generate, with_floats
from kernlint.verifier.triton.pair import KernelPair, describe, differences, verify_in_triton
from kernlint.verifier.triton.roles import Roles, arguments_to_reach


@dataclass(frozen=True)
class _InterpreterRuns:
    reference: Interpret
    before: Interpret
    after: Interpret

    @staticmethod
    def of(whole_tiles: LaunchSpec, ragged: LaunchSpec) -> _InterpreterRuns:
        reference = Interpret("before", whole_tiles)
        return _InterpreterRuns(
            reference, Interpret("before", ragged, reference), Interpret("after", ragged, reference)
        )


class _Sizing:
    """Launches that differ in one axis's size and tile."""

    def __init__(self, kernel: JitFunction, site: CallSite, bound: Bound) -> None:
        self._roles = Roles(kernel)
        self._roles.bounds.insert(0, bound)
        self._bound = bound
        self._flags = arguments_to_reach(site.conditions)
        self.literal = literal_tile(bound)
        self.tile = self.literal or 2 * SMALL_TILE
        tiles = bound.values_in(bound.extent)
        if not self.literal and (len(tiles) != 1 or tiles[0].op is not TritonOp.PARAM):
            raise EarlyVerdict(Verdict.UNVERIFIED, "the tile size is computed, so no run without a tail can be set up")

    def launch(self, size: int, tile: int) -> LaunchSpec:
        bound = self._bound
        chosen: dict[str, Any] = self._flags | {value.data: tile for value in bound.values_in(bound.extent)}
        sources = list(arithmetic_inputs(*bound.values_in(bound.limit)))
        names = sorted({value.data for value in sources if value.op is TritonOp.PARAM} - set(chosen))
        loads = [value for value in sources if value.op is TritonOp.LOAD]
        for tensor in {tensor for load in loads for tensor in tensors_of(load.args[0])}:
            # One load is a length; two are neighbouring offsets.
            chosen[tensor] = TensorSpec(tensor, "int32", size, size if len(loads) > 1 else 0)
        if not loads:
            product = any(len(factors_of(term)) > 1 for term in bound.limit.terms)
            chosen |= {name: 1 if product and index else size for index, name in enumerate(names)}
        return generate(self._roles, chosen, (self.literal, tile) if self.literal else None)

    def whole(self) -> LaunchSpec:
        return self.launch(self.tile * (3 if self._bound.start != 0 else 1), self.tile)

    def ragged(self) -> list[tuple[LaunchSpec, LaunchSpec]]:
        """For each size, a launch whose tile divides it and a launch whose tile does not."""
        sizes = partial_tiles(self.tile, several=self._bound.start != 0)
        return [(self.launch(size, divisor), self.launch(size, self.tile)) for size, divisor in sizes]


def literal_tile(bound: Bound) -> int | None:
    return bound.extent.constant or None


def _run(runs: KernelPair, trials: Sequence[_InterpreterRuns], whole: Sequence[LaunchSpec]) -> list[_InterpreterRuns]:
    """Runs the trials, and returns those that the original could run."""
    runs.run([step for trial in trials for step in (trial.reference, trial.before, trial.after)], whole)
    usable = [trial for trial in trials if not (runs[trial.reference].error or runs[trial.before].error)]
    for trial in usable:
        runs.require_both(trial.before, trial.after, "run")
    return usable


def _newly_wrong(runs: KernelPair, trial: _InterpreterRuns) -> str | None:
    reference = runs[trial.reference]
    before, after = (differences(reference, runs[step]) for step in (trial.before, trial.after))
    return next((difference for tensor, difference in after.items() if tensor not in before), None)


def _outside(result: Result, line: int, tail: Tail) -> int:
    kind = "load" if tail.access.kind == "load" else "store"
    launches = tail.kernel.launches[:1]
    # A tensor that is passed twice goes by its first name.
    passed = [launch.arguments.get(name) for launch in launches for name in tail.access.tensors]
    names = {*tail.access.tensors, *(name for one in launches for name, v in one.arguments.items() if v in passed)}
    return sum(count for (at, tensor, did), count in result.outside if (at, did) == (line, kind) and tensor in names)


def verify_mask(tail: Tail, change: Change) -> Evidence:
    kernel, access = tail.kernel, tail.access
    # An access that is in more doubt than this one may be right, and then it excuses no wrong result.
    faulty = (other for other in unmasked_tails(kernel) if any(each.doubts <= tail.doubts for each in other.overhangs))
    others = [other.access for other in faulty if other.access is not access]

    def verify(runs: KernelPair) -> Evidence:
        sizings = [_Sizing(kernel, access.site, overhang.bound) for overhang in tail.overhangs]
        if len({sizing.literal for sizing in sizings}) > 1:
            sizings = sizings[:1]
        trials = [_InterpreterRuns.of(*pair) for sizing in sizings for pair in sizing.ragged()]
        line, shown = runs.before.line_of(access.call), []
        # While another access is still unmasked, the results cannot be expected to be right.
        results_hold = bool(others)
        shares_its_line = any(
            other.call.module is kernel.module
            and runs.before.line_of(other.call) == line
            and other.tensors == access.tensors
            for other in others
        )
        for trial in _run(runs, trials, [sizings[0].whole()]):
            launch = describe(trial.before.launch)
            before, after = (_outside(runs[step], line, tail) for step in (trial.before, trial.after))
            if wrong := _newly_wrong(runs, trial):
                return Evidence(Verdict.REFUTED, f"with {launch}, {wrong}")
            if before and (not after or (shares_its_line and after < before)):
                shown.append(f"{launch}: {before} elements out of bounds before, {after} after")
                results_hold |= not differences(runs[trial.reference], runs[trial.after])
            elif after:
                return Evidence(Verdict.UNVERIFIED, f"with {launch}, the {access.kind} still leaves its tensor")
        if not shown:
            return Evidence(Verdict.UNVERIFIED, f"no generated launch took the {access.kind} out of bounds")
        if not results_hold:
            return Evidence(Verdict.UNVERIFIED, "the results on a ragged size differ from a run without a tail")
        reason = f"in Triton's interpreter the {access.kind} now stays in bounds, and whole tiles give the same results"
        return Evidence(Verdict.VERIFIED, reason, (*shown, f"{describe(sizings[0].whole())}: identical"))

    return verify_in_triton(change, kernel, verify, literal_tile(tail.overhangs[0].bound))


def verify_padding(reduction: PaddedReduction, change: Change) -> Evidence:
    bound = reduction.padding.bound

    def verify(runs: KernelPair) -> Evidence:
        sizing = _Sizing(reduction.kernel, reduction.site, bound)
        trials = [
            _InterpreterRuns.of(*(with_floats(launch, floats) for launch in pair))
            for floats in (*BEYOND_ONE_SETS, MIXED_SIGNS)
            for pair in sizing.ragged()[::2]
        ]
        shown = []
        for trial in _run(runs, trials, [sizing.whole()]):
            launch, reference = describe(trial.before.launch), runs[trial.reference]
            if wrong := _newly_wrong(runs, trial):
                return Evidence(Verdict.REFUTED, f"with {launch}, {wrong}")
            before, after = (differences(reference, runs[step]) for step in (trial.before, trial.after))
            shown += [
                f"{launch}: {wrong} before, and right after" for name, wrong in before.items() if name not in after
            ][:1]
        if not shown:
            return Evidence(Verdict.UNVERIFIED, "no generated launch went from a wrong result to the right one")
        reason = "in Triton's interpreter ragged sizes now match a run without padding, and whole tiles are unchanged"
        return Evidence(Verdict.VERIFIED, reason, (*shown, f"{describe(sizing.whole())}: identical"))

    return verify_in_triton(change, reduction.kernel, verify, literal_tile(bound))
