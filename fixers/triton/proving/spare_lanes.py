"""Whether the masked-off lanes of a reduction are spare, so that nothing around it can have allowed for them."""

from __future__ import annotations

import ast

from kernlint.analyzer.symbolic.polynomials import Polynomial
from kernlint.analyzer.triton.analyses.bounds import Bound
from kernlint.analyzer.triton.analyses.padding import PaddedReduction
from kernlint.analyzer.triton.analyses.shapes import dimension
from kernlint.analyzer.triton.api import SIZE_CALLS
from kernlint.analyzer.triton.ir.affine import is_multiple, polynomial
from kernlint.analyzer.triton.ir.values import (
    COMPARISONS,
    DependsOn,
    TritonOp,
    TritonValue,
    bare,
    inputs,
    operands,
    reachable,
)
from kernlint.analyzer.triton.launches import KernelLaunch
from kernlint.analyzer.triton.tracing.statements import signature
from kernlint.fixers.registry import Refusal
from kernlint.fixers.triton.proving.discarding import holds_only_padding
from kernlint.fixers.triton.proving.exactness import is_uniform
from kernlint.fixers.triton.proving.preconditions import Preconditions
from kernlint.fixers.triton.proving.tensors import CONVERTS, COPIES, VIEWS, is_fresh, only_measures

_ONLY_PASS_ON = (VIEWS | COPIES | CONVERTS | {"sum", "item", "save_for_backward"}) - {"fill_"}
_SELECTS = (TritonOp.TUPLE, TritonOp.CHOICE, TritonOp.ITEM, TritonOp.ATTRIBUTE)
_KEEP_A_TOTAL = frozenset({
    TritonOp.ADD, TritonOp.SUB, TritonOp.MUL, TritonOp.NEG, TritonOp.CAST, TritonOp.VIEW, TritonOp.CARRIED,
    TritonOp.RESULT, TritonOp.CHOICE, "sum",
})  # fmt: skip
_AS_DATA = "so they may be meant as data"


def require_spare_lanes(facts: Preconditions, reduction: PaddedReduction) -> None:
    bound = reduction.padding.bound
    if facts.unseen or (facts.kernel.trace.returned and any(each.args for each in facts.kernel.trace.returned)):
        raise facts.refusal("no caller allows for the masked-off lanes")
    if not is_uniform(bound) or not holds_only_padding(reduction.operand, bound, reduction.axis):
        raise facts.refusal(f"the masked-off lanes of `{reduction.operand.label}` hold nothing but padding")
    _require_tiles_side_by_side(facts, bound)
    for tile in (each for each in bound.values_in(bound.extent) if each.op is TritonOp.PARAM):
        passed = [launch.arguments[tile.data] for launch in facts.launches if tile.data in launch.arguments]
        if not all(map(_is_free_choice, passed)):
            raise facts.refusal("the masked-off lanes are no data, since the tile is a size that the caller gives")
    _require_uncounted(facts, reduction)
    facts.proved("nothing counts the masked-off lanes", reduction.site.call.span, by_launchers=True)


def _require_tiles_side_by_side(facts: Preconditions, bound: Bound) -> None:
    for term, factor in bound.start.terms.items():
        part = Polynomial({term: factor})
        origins = [each.origin for each in bound.values_in(part)]
        moves = any(origin & DependsOn.INDEX and not origin & DependsOn.MEMORY for origin in origins)
        if moves and term not in bound.limit.terms and not is_multiple(part, bound.extent):
            raise facts.refusal("the masked-off lanes are no data, since the tile slides like a window")


def _is_free_choice(tile: TritonValue) -> bool:
    """A number, a power of two that the launcher picks, or an option with a default."""
    if tile.op is TritonOp.CHOICE:
        return all(map(_is_free_choice, tile.args[1:]))
    if tile.operation in ("minimum", "maximum", TritonOp.MUL, TritonOp.FLOOR_DIV, TritonOp.SHL, TritonOp.POW):
        return all(map(_is_free_choice, tile.args[: 1 if tile.op in (TritonOp.SHL, TritonOp.POW) else None]))
    if tile.op is TritonOp.PARAM:
        defaults = (pair for function in tile.module.functions for pair in signature(function))
        return any(argument is tile.node and isinstance(default, ast.Constant) for argument, default in defaults)
    helper = tile.args[0] if tile.op is TritonOp.ITEM else tile
    is_picked = helper.op is TritonOp.EXTERN and any(map(_is_size, helper.args))
    return tile.op is TritonOp.CONST or tile.callee == "next_power_of_2" or is_picked


def _is_size(value: TritonValue) -> bool:
    return dimension(value) is not None or value.callee in SIZE_CALLS


def _require_uncounted(facts: Preconditions, reduction: PaddedReduction) -> None:
    """All that meets the loaded data must be other data, a literal, or the row's length as a divisor."""
    kernel, bound = facts.kernel, reduction.padding.bound
    accesses = {access.call for access in kernel.accesses}
    is_a_sum = reduction.kind in ("sum", "dot", "prod")

    def uses(value: TritonValue) -> list[TritonValue]:
        return [user for user in value.users if user not in accesses and user.op is not TritonOp.ATTRIBUTE]

    data, results = (set(reachable([each], uses)) for each in (reduction.padding.source, reduction.site.call))
    totals = set(
        reachable([reduction.site.call], lambda value: (e for e in uses(value) if e.operation in _KEEP_A_TOTAL))
    )
    tile = {each.key for each in bound.values_in(bound.extent)}
    limit = {each.key for each in bound.values_in(bound.limit)}
    for use in sorted(data - {reduction.padding.source}, key=lambda value: value.key):
        for side in (each for each in _numbers_in(use) if each not in data):
            parts = list(reachable([side], _numbers_in))
            is_the_tile = any(each.key in tile for each in parts) or (
                bound.extent.constant is not None and any(each.number == bound.extent.constant for each in parts)
            )
            # The start of a tile is added to the index of a maximum.
            counts = is_the_tile and (is_a_sum or not side.origin & DependsOn.INDEX)
            if is_a_sum and use in results and not _is_length(use, side, bound):
                counts |= any(each.key in limit or each.op in (TritonOp.LANES, TritonOp.ATTRIBUTE) for each in parts)
                counts |= any(_follows_a_size(facts, each) for each in parts)
                counts |= not totals.isdisjoint(use.args) and _may_correct(use, side)
            if counts:
                raise Refusal(f"`{use.text}` may count the masked-off lanes, {_AS_DATA}")
    if is_a_sum:
        _require_uncorrected(facts, results)


def _may_correct(use: TritonValue, side: TritonValue) -> bool:
    """Whether a total's other operand may be a count of lanes: it is subtracted, or is a number beyond 1."""
    is_a_count = abs(bare(side).number or 0) > 1
    return use.op is TritonOp.SUB or (is_a_count and (use.op is TritonOp.ADD or use.op in COMPARISONS))


def _require_uncorrected(facts: Preconditions, results: set[TritonValue]) -> None:
    """Nothing but the results goes into the tensors that hold them."""
    writes = [access for access in facts.kernel.accesses if access.stored]
    written = {name for access in writes if access.stored in results for name in access.tensors}
    added_to = written & {name for access in writes if access.kind != "store" for name in access.tensors}
    for access in writes:
        if access.tensors & added_to and access.stored not in results:
            raise Refusal(f"`{access.call.text}` may count the masked-off lanes, {_AS_DATA}")
    for launch in facts.launches:
        starts = (_viewed(launch.arguments[name])[-1] for name in sorted(added_to & launch.arguments.keys()))
        filled = next((each for each in starts if each.op is not TritonOp.PARAM and not _is_blank(each)), None)
        if correction := filled or _correction(launch, written):
            raise Refusal(f"a launcher may count the masked-off lanes in `{correction.text}`, {_AS_DATA}")


def _is_blank(tensor: TritonValue) -> bool:
    return tensor.callee == "zero_" or (is_fresh(tensor) and ("zeros" in tensor.callee or "empty" in tensor.callee))


def _viewed(tensor: TritonValue) -> list[TritonValue]:
    """A tensor, and in turn each that it is a view or a part of."""
    found = [tensor]
    while found[-1].args and found[-1].operation in (*VIEWS, "contiguous", TritonOp.ITEM, TritonOp.ATTRIBUTE):
        found.append(found[-1].args[0])
    return found


def _numbers_in(value: TritonValue) -> tuple[TritonValue, ...]:
    """The operands whose numbers go into a value: not an address, a shape, a type or a condition."""
    if value.op in (TritonOp.LOAD, TritonOp.ATTRIBUTE, TritonOp.LANES) or value.callee in ("zeros", "zeros_like"):
        return ()
    if value.callee == "full":
        return tuple(filter(None, [value.argument(1, "value")]))
    if value.op is TritonOp.CAST or value.callee in ("sum", "max", "min", "argmax", "argmin", "prod", "reshape"):
        return value.args[:1]
    selects = value.op is TritonOp.CHOICE or (value.callee == "where" and any(each.origin for each in value.args[1:]))
    return value.args[1:] if selects else operands(value)


def _is_length(use: TritonValue, side: TritonValue, bound: Bound) -> bool:
    """Whether a use divides by the number of live lanes, or by one fewer."""
    if use.op is TritonOp.MUL and bare(side).op is TritonOp.DIV and bare(side).args[0].number == 1:
        use, side = bare(side), bare(side).args[1]
    return use.op is TritonOp.DIV and use.args[1] is side and (bound.limit - polynomial(side)).constant in (0, 1)


def _follows_a_size(facts: Preconditions, value: TritonValue) -> bool:
    passed = (each.arguments.get(value.data) for each in facts.launches if value.op is TritonOp.PARAM)
    return any(_is_size(each) or each.op in (TritonOp.SUB, TritonOp.MOD) for each in inputs(*filter(None, passed)))


def _correction(launch: KernelLaunch, written: set[str]) -> TritonValue | None:
    """A use of the results that does more than to add them up, reshape them, divide them by a size or hand them on."""

    def uses(value: TritonValue) -> list[TritonValue]:
        return [user for user in value.users if user is not launch.site.call and not only_measures(user)]

    results = [each for name in sorted(written & launch.arguments.keys()) for each in _viewed(launch.arguments[name])]
    for use in reachable(results, uses):
        is_mean = use.op is TritonOp.DIV and _is_size(use.args[1])
        is_function = use.op is TritonOp.CALL and len(use.args) == 1
        if not (use in results or use.operation in _ONLY_PASS_ON or is_mean or is_function or use.op in _SELECTS):
            return use
    return None
