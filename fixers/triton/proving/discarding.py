"""Follows the lanes past a bound: forwards to see that they reach no memory, and backwards that they hold no data."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from kernlint.analyzer.triton.analyses.bounds import Bound
from kernlint.analyzer.triton.ir.constants import ARITHMETIC
from kernlint.analyzer.triton.ir.lanes import ANY_AXIS, moved, rank, reduced_axis
from kernlint.analyzer.triton.ir.values import DependsOn, TritonOp, TritonValue, operands
from kernlint.analyzer.triton.model import JitFunction
from kernlint.fixers.triton.proving.exactness import exact_bounds

_LANE_BY_LANE = ARITHMETIC | {
    TritonOp.CAST, TritonOp.NEG, TritonOp.NOT, TritonOp.INVERT, TritonOp.XOR, TritonOp.RESULT, TritonOp.CARRIED,
    "abs", "minimum", "maximum", "clamp", "where", "fma", "fdiv", "div_rn", "exp", "exp2", "log", "log2", "log1p",
    "sqrt", "sqrt_rn", "rsqrt", "pow", "sin", "cos", "tanh", "erf", "sigmoid", "floor", "ceil", "to", "cast",
}  # fmt: skip
_REDUCES = frozenset({"sum", "max", "min", "argmax", "argmin", "prod"})
_CONSTANT_TILES = ("zeros", "full", "zeros_like")

Reduced = tuple[TritonValue, int]
"""A reduction, and an axis of its operand."""


def is_discarded(
    kernel: JitFunction, value: TritonValue, bound: Bound, axis: int | None, neutral_in: Collection[Reduced] = ()
) -> bool:
    """Whether a mask or a `where` with that bound drops the lanes on every path.

    An `axis` of None asks about a tile that lies wholly past the bound. `neutral_in` are reductions that the lanes are
    known not to change, even through an accumulator.
    """
    trace, masks = kernel.trace, {access.call: access.mask for access in kernel.accesses}
    moves = any(each.origin & DependsOn.LOOP for each in bound.values_in(bound.start - bound.limit))
    # With each value goes whether it has gone round a loop, after which other lanes lie past the bound.
    pending: list[tuple[TritonValue, int | None, bool]] = [(value, axis, False)]
    for value, axis, is_stale in pending:
        for user in (each for each in value.users if (each, axis) not in neutral_in):
            if user in masks:
                is_other = user.op is TritonOp.LOAD and user.argument(2, "other") is value
                if is_stale or is_other or not _drops(masks[user], bound, axis):
                    return False
            elif _is_where(user) and user.args[2] is not value and not is_stale and _drops(user.args[0], bound, axis):
                continue
            elif user.op is not TritonOp.ATTRIBUTE:
                places = list(_places(user, value, axis))
                if not places or ANY_AXIS in places:
                    return False
                found = [(user, place, is_stale or (moves and user.op is TritonOp.CARRIED)) for place in places]
                pending += [each for each in found if each not in pending]
    seen = {*trace.tests, *trace.loop_tests, *trace.assertions, *trace.returned}
    return not any(each in seen for each, _, _ in pending)


def holds_only_padding(value: TritonValue, bound: Bound, axis: int) -> bool:
    """Whether all that varies along the axis comes through a mask or a `where` with that bound."""
    pending = [(value, axis)]
    for value, axis in pending:
        axes = None if value.origin & DependsOn.UNKNOWN else rank(value)
        if (axes is not None and axes <= axis) or value.callee in _CONSTANT_TILES or not value.origin:
            continue
        if value.op is TritonOp.LOAD and _drops(value.argument(1, "mask"), bound, axis):
            sources = [(other, axis) for other in filter(None, [value.argument(2, "other")])]
        elif _is_where(value) and _drops(value.args[0], bound, axis):
            sources = [(value.args[2], axis)]
        elif value.op is TritonOp.VIEW:
            sources = [(value.args[0], at) for at, place in enumerate(value.data[0]) if place == axis]
        elif value.op is TritonOp.CHOICE:
            sources = [(arm, axis) for arm in value.args[1:]]
        elif value.op is not TritonOp.EXTERN and value.operation in _LANE_BY_LANE:
            sources = [(part, axis) for part in operands(value)[: 1 if value.op is TritonOp.CAST else None]]
        elif value.callee in _REDUCES and (gone := _reduced_axis(value)) is not None:
            keeps = "keep_dims" in value.keywords
            sources = [] if keeps and gone == axis else [(value.args[0], axis + (axis >= gone and not keeps))]
        elif value.callee == "dot" and len(value.positional) == 2 and "acc" not in value.keywords and axis < 2:
            sources = [(value.args[1 - axis], axis)]
        else:
            return False
        pending += [each for each in sources if each not in pending]
    return True


def _is_where(value: TritonValue) -> bool:
    return value.op is TritonOp.CALL and value.callee == "where" and len(value.positional) == 3


def _drops(mask: TritonValue | None, bound: Bound, axis: int | None) -> bool:
    return any(bound.same_as(other) and axis in (at, None) for other, at in exact_bounds(mask))


def _reduced_axis(call: TritonValue) -> int | None:
    """Only of a call whose options are spelled plainly, so that `keep_dims` is true wherever it is given."""
    keep = call.argument(None, "keep_dims")
    is_plain = len(call.positional) in (1, 2) and (keep is None or keep.number) and not call.origin & DependsOn.UNKNOWN
    gone = reduced_axis(call) if is_plain else None
    return None if gone == ANY_AXIS else gone


def _places(user: TritonValue, value: TritonValue, axis: int | None) -> Iterator[int | None]:
    """Where the lanes are in the result. Nothing if that is unknown, and `ANY_AXIS` if they spread."""
    if user.op is TritonOp.EXTERN:
        return
    if user.operation in _LANE_BY_LANE or user.op is TritonOp.TUPLE:
        yield axis
    elif user.op is TritonOp.CHOICE:
        yield ANY_AXIS if user.args[0] is value else axis
    elif axis is None:
        if user.op is TritonOp.VIEW or user.callee in (*_REDUCES, "dot", "softmax"):
            yield None
    elif user.op is TritonOp.VIEW:
        if not value.origin & DependsOn.UNKNOWN and rank(value) == len(user.data[0]):
            yield moved(axis, user)
    elif user.callee in _REDUCES and (gone := _reduced_axis(user)) is not None and gone != axis:
        yield axis - (axis > gone and "keep_dims" not in user.keywords)
    elif user.callee == "dot" and len(user.positional) >= 2:
        # The first operand is summed along its last axis, and the second along the one before.
        yield from (ANY_AXIS if axis == at < 2 else axis for at, operand in enumerate(user.args) if operand is value)
