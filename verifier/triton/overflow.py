"""Verifies a widened offset on launches where the product wraps. Only the touched pages of a tensor take memory."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from kernlint.analyzer.triton.analyses.offsets import NarrowProduct
from kernlint.analyzer.triton.ir.accesses import tensors_of
from kernlint.analyzer.triton.ir.values import DependsOn, TritonOp, arithmetic_inputs, parameters_in
from kernlint.launches.cases import Tensor
from kernlint.launches.triton.cases import LauncherCase
from kernlint.simulator.triton.outcomes import Ending, Outcome, PassedTensor, RunOptions, Stage
from kernlint.verifier.change import Change
from kernlint.verifier.evidence import Evidence, Verdict
from kernlint.verifier.triton.cases import is_in_statement, line_of, other_flags, other_types, sized
from kernlint.verifier.triton.pair import FilePair, Trial, verify_in_triton

_HALF_RANGE = 2**30
_PAST_THE_RANGE = 9 << 28
_OTHER_SIZE = 37


class _HugeLaunch(NamedTuple):
    case: LauncherCase
    options: RunOptions
    forced: str = ""
    """What is changed after the launcher has run, since its tensors would be too large to make."""


def verify_widening(found: NarrowProduct, change: Change) -> Evidence:
    line = line_of(found.product)

    def verify(pair: FilePair) -> Evidence:
        first = pair.first_trial()
        ragged = [case for case, _ in sized(pair, first.case, [_OTHER_SIZE])][:1]
        list(pair.compare_while_time_lasts((*other_flags(first.case), *ragged, *other_types(first.case)), 0.6))
        same = pair.require_identical(line)
        start = next(each for each in pair.trials.values() if each.is_identical and line in each.before.lines)
        for case, options, forced in _huge_launches(found, pair, start):
            before = pair.run(pair.before, case, options)
            if not (old := _overflows(before, found)):
                continue
            after = pair.run(pair.after, case, options)
            new = _overflows(after, found)
            # Another product on the line may still overflow; it has a finding of its own.
            if line in after.lines and (not new or (new < old and after.ending is before.ending is Ending.RAN)):
                shown = f"{case.flags}{forced}: {old:,} overflows before, {new:,} after"
                reason = "the product no longer overflows, and through its launcher small offsets give the same results"
                return Evidence(Verdict.VERIFIED, reason, (shown, *same))
        return Evidence(Verdict.UNVERIFIED, "no launch showed an overflow that the rewrite removes")

    return verify_in_triton(change, found.kernel, verify)


def _overflows(outcome: Outcome, found: NarrowProduct) -> int:
    return sum(count for line, count in outcome.wrapped.items() if is_in_statement(line, found.product))


def _huge_launches(found: NarrowProduct, pair: FilePair, start: Trial) -> Iterator[_HugeLaunch]:
    """First with real tensors that lie far apart, then with a huge index, stride or program id."""
    case, arguments = start.case, pair.launches(start.before)[0].arguments
    options = replace(pair.plain, compiles=Stage.NONE, most_programs=0)

    def inputs_behind(names: frozenset[str] | set[str]) -> list[str]:
        passed = (arguments.get(name) for name in sorted(names))
        return [each.source for each in passed if isinstance(each, PassedTensor) and each.source in case.tensors]

    loads = (value for value in arithmetic_inputs(found.index) if value.op is TritonOp.LOAD)
    loaded = {name for load in loads for name in tensors_of(load.args[0])}
    # The launcher may pass a converted copy.
    shapes = [each.shape for name in loaded if isinstance(each := arguments.get(name), PassedTensor)]
    indices = inputs_behind(loaded) or [name for name, tensor in case.tensors.items() if tensor.shape in shapes]

    def with_indices(other: LauncherCase, index: int) -> LauncherCase:
        return other.mapped(lambda name, each: replace(each, values=(index,), range=None) if name in indices else each)

    for name in inputs_behind(found.access.tensors):
        if far := _far_apart(case.tensors[name]):
            yield _HugeLaunch(with_indices(case.with_arguments({name: far}), far.shape[0] - 1), options)
    if indices:
        yield _HugeLaunch(with_indices(case, min(_HALF_RANGE, int(found.type.high) // 2 + 1)), options)
    tiles = parameters_in(*(value for value in found.kernel.trace.by_key if value.op is TritonOp.LANES))
    for name in sorted(name for name in parameters_in(*found.scales) - tiles if type(arguments.get(name)) is int)[:2]:
        forced = replace(options, constants={pair.kernel: {name: _HALF_RANGE}})
        yield _HugeLaunch(with_indices(case, 3), forced, f", and `{name}` set to 2**30")
        yield _HugeLaunch(case, replace(forced, first_program=3), f", and `{name}` set to 2**30")
    if found.index.origin & DependsOn.PROGRAM:
        yield _HugeLaunch(case, replace(options, first_program=_HALF_RANGE + 1), ", and program ids from 2**30")


def _far_apart(tensor: Tensor) -> Tensor | None:
    """The same shape, as a few columns of a table whose last row starts past element 2**31."""
    rows = tensor.shape[0] if tensor.shape else 0
    pitch = -(-_PAST_THE_RANGE // (rows - 1) // 1024) * 1024 if rows > 2 else 0
    return replace(tensor, strides=(pitch, *tensor.dense_strides[1:])) if pitch else None
