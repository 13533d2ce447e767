"""Makes the masked-off lanes neutral for a reduction."""

from __future__ import annotations

import ast
import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from kernlint.analyzer.findings import Finding
from kernlint.analyzer.triton.analyses.bounds import at_launch, bounds_in, conjuncts
from kernlint.analyzer.triton.analyses.padding import NEUTRAL, PaddedReduction, padded_reductions, spoiled_reductions
from kernlint.analyzer.triton.analyses.shapes import dimension
from kernlint.analyzer.triton.api import ELEMENT_COUNTS
from kernlint.analyzer.triton.ir.affine import Offset, is_multiple, polynomial
from kernlint.analyzer.triton.ir.constants import ARITHMETIC
from kernlint.analyzer.triton.ir.lanes import WINDOW
from kernlint.analyzer.triton.ir.values import DependsOn, TritonOp, TritonValue, inputs, reachable
from kernlint.analyzer.triton.model import TritonFile
from kernlint.fixers.registry import Candidate, Refusal, fixer
from kernlint.fixers.triton.guards import guard_reductions, keeps_empty_tiles
from kernlint.fixers.triton.proving.discarding import is_discarded
from kernlint.fixers.triton.proving.preconditions import Preconditions
from kernlint.fixers.triton.rewriting import parse, quote_in, rewrite, with_argument
from kernlint.fixers.triton.spelling import number, require_one_context
from kernlint.verifier.triton.ragged import verify_padding

_CORRECTS = (TritonOp.ADD, TritonOp.SUB, TritonOp.MUL, TritonOp.DIV)
_KEEPS_A_COUNT = (TritonOp.NEG, TritonOp.CAST)
_NO_DATA = (*ELEMENT_COUNTS, "stride", "len", "()")


@fixer("reduction-padding")
def neutral_padding(finding: Finding[PaddedReduction], file: TritonFile) -> Sequence[Candidate]:
    first = finding.subject
    kernel, source = first.kernel, first.padding.source
    require_one_context(kernel, source)
    facts = Preconditions(kernel)
    _require_spare_lanes(facts, first)
    spoiled = [found for found in spoiled_reductions(kernel) if found.padding.source is source]
    verify = partial(verify_padding, first)
    if (fill := _fill_for_all(facts, first)) is not None:
        old = source.argument(2, "other", "y")
        is_float = math.isinf(fill) or (old is not None and isinstance(old.data, float))
        text = number(fill if is_float else int(fill), quote_in(file.module))
        name = "other" if source.op is TritonOp.LOAD else "y"
        assert isinstance(source.node, ast.Call)
        edit = rewrite(file.module, source.node, lambda call: with_argument(call, name, 2, parse(text)))
        return [facts.candidate(f"fill the masked-off lanes with `{text}`", [edit], verify)]
    edits = guard_reductions(facts, spoiled)
    return [facts.candidate(f"reset the masked-off lanes with `where` before `{first.kind}`", edits, verify)]


def _require_spare_lanes(facts: Preconditions, reduction: PaddedReduction) -> None:
    """Code that counts the masked-off lanes, or whose tile has a meaning of its own, may take them as data."""
    kernel, bound = reduction.kernel, reduction.padding.bound
    spare = bound.extent + bound.start - bound.limit
    for value in kernel.trace.by_key:
        is_mean = value.op is TritonOp.DIV and value.args[0].origin & DependsOn.MEMORY
        if (is_mean and polynomial(value.args[1]) == bound.extent) or _counts(value, spare):
            raise Refusal(f"`{value.text}` counts the masked-off lanes, so they may be meant as data")
    sums = [found.site.call for found in padded_reductions(kernel) if found.kind == "sum"]
    is_a_sum, size = reduction.kind == "sum", bound.lanes.args[1]
    if is_a_sum and (count := _meets_the_tile(sums, size)):
        raise Refusal(f"`{count.text}` counts the masked-off lanes, so they may be meant as data")
    written = {name for access in kernel.accesses if access.stored for name in access.tensors}
    for launch in facts.launches:
        results = [launch.arguments[name] for name in sorted(written) if name in launch.arguments]
        passed = launch.arguments.get(size.data) if size.op is TritonOp.PARAM else None
        if is_a_sum and passed and (count := _meets_the_tile(results, passed)):
            raise Refusal(f"a launcher counts the masked-off lanes in `{count.text}`, and may allow for them")
        counted = at_launch(kernel, launch, spare)
        if counted and (count := next((each for each in launch.grid.trace.by_key if _counts(each, counted)), None)):
            raise Refusal(f"a launcher counts the masked-off lanes in `{count.text}`, and may allow for them")
        tiles = (launch.arguments.get(each.data) for each in bound.values_in(bound.extent) if each.op is TritonOp.PARAM)
        if any(tile and dimension(tile) for tile in tiles):
            facts.leave_open("the masked-off lanes are no data, since the tile is a dimension of a tensor")
    slides = any(each.op is TritonOp.PROGRAM for each in bound.values_in(bound.start)) and len(bound.start.terms) == 1
    if slides and len(bound.limit.terms) == 1 and not is_multiple(bound.start, bound.extent):
        facts.leave_open("the masked-off lanes are no data, since the tile slides like a window")


def _counts(value: TritonValue, spare: Offset) -> bool:
    return value.op is TritonOp.SUB and len(spare.terms) > 1 and polynomial(value) == spare


def _meets_the_tile(results: list[TritonValue], tile: TritonValue) -> TritonValue | None:
    """Arithmetic between a result and a number that follows from the tile's size, as in `total - (-n % TILE)`."""

    def data_uses(value: TritonValue) -> list[TritonValue]:
        return [user for user in value.users if user.op is not TritonOp.ATTRIBUTE and user.callee not in _NO_DATA]

    def counts_lanes(value: TritonValue) -> bool:
        parts = reachable([value], lambda part: part.args if part.op in ARITHMETIC or part.op in _KEEPS_A_COUNT else ())
        return not value.origin & DependsOn.INDEX and any(part.key == tile.key for part in parts)

    data = list(reachable(results, data_uses))
    corrections = (value for value in data if value.op in _CORRECTS)
    return next(
        (each for each in corrections if any(part not in data and counts_lanes(part) for part in each.args)), None
    )


def _fill_for_all(facts: Preconditions, first: PaddedReduction) -> float | None:
    """A fill that suits every reduction, if nothing else can tell it from the present one."""
    kernel, source, bound = first.kernel, first.padding.source, first.padding.bound
    mask = source.argument(1, "mask") if source.op is TritonOp.LOAD else source.args[0]
    if mask is None or WINDOW in source.keywords:
        return None
    # The fill also goes into the lanes that the rest of the mask turns off.
    others = [(other, axis) for _, other, axis in conjuncts(mask) if not (other and other.same_as(bound))]
    if not all(other and is_discarded(kernel, source, other, axis) for other, axis in others):
        return None
    before = [found for found in padded_reductions(kernel) if found.padding.source is source]
    for fill in dict.fromkeys((NEUTRAL[first.kind], NEUTRAL["max"])):
        filled = replace(first.padding, fill=fill, undefined=False, changed_by=None)
        trial = {(source, axis): replace(filled, bound=each) for each, axis in bounds_in(mask)}
        after = [found for found in padded_reductions(kernel, trial) if found.padding.source is source]
        if len(after) != len(before) or not all(each.is_neutral and not each.padding.assumes_sign for each in after):
            continue
        followed = {found.site.call for found in after}
        if not all(is_discarded(kernel, source, each, axis, followed) for each, axis in bounds_in(mask)):
            return None
        if math.isinf(fill):
            holders = (source, *(found.operand for found in after if math.isinf(found.padding.fill or 0)))
            casts = [each for each in inputs(*holders) if each.op is TritonOp.CAST and source in inputs(each)]
            if not all(map(facts.types.has_infinity, (source, *casts))) or not keeps_empty_tiles(facts, first, source):
                return None
            facts.proved(f"`{source.label}` holds floats", source.span, by_launchers=True)
        return fill
    return None
