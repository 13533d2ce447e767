"""Whether what the lanes past a bound hold can reach memory."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from kernlint.analyzer.triton.analyses.bounds import Bound, bounds_in
from kernlint.analyzer.triton.ir.constants import ARITHMETIC
from kernlint.analyzer.triton.ir.lanes import ANY_AXIS, moved, reduced_axis
from kernlint.analyzer.triton.ir.values import DependsOn, TritonOp, TritonValue
from kernlint.analyzer.triton.model import JitFunction

_LANE_BY_LANE = ARITHMETIC | {
    TritonOp.CAST, TritonOp.NEG, TritonOp.NOT, TritonOp.INVERT, TritonOp.XOR, TritonOp.TUPLE, TritonOp.RESULT,
    "abs", "minimum", "maximum", "clamp", "where", "fma", "fdiv", "div_rn", "exp", "exp2", "log", "log2", "log1p",
    "sqrt", "sqrt_rn", "rsqrt", "pow", "sin", "cos", "tanh", "erf", "sigmoid", "floor", "ceil", "to", "cast",
}  # fmt: skip
_REDUCES = frozenset({"sum", "max", "min", "argmax", "argmin", "prod"})

_Lanes = tuple[TritonValue, int | None]
"""A value, and its axis along which the lanes lie past the bound; None for all of the value."""


def is_discarded(
    kernel: JitFunction, value: TritonValue, bound: Bound, axis: int | None, neutral_in: Collection[TritonValue] = ()
) -> bool:
    """Whether a mask or a `where` with that bound drops the lanes on every path.

    An `axis` of None asks about a tile that lies wholly past the bound. `neutral_in` are reductions that the lanes are
    known not to change, even through an accumulator.
    """
    masks = {access.call: access.mask for access in kernel.accesses}
    is_in_a_loop = any(each.origin & DependsOn.LOOP for each in bound.values_in(bound.start - bound.limit))

    def drops(mask: TritonValue | None, axis: int | None) -> bool:
        return any(bound.same_as(other) and axis in (at, None) for other, at in bounds_in(mask))

    pending: list[_Lanes] = [(value, axis)]
    for value, axis in pending:
        for user in (each for each in value.users if each not in neutral_in):
            if user in masks:
                if not drops(masks[user], axis) or (user.argument(2, "other") is value and user.op is TritonOp.LOAD):
                    return False
            elif (
                user.callee == "where"
                and len(user.args) == 3
                and user.args[2] is not value
                and drops(user.args[0], axis)
            ):
                continue
            elif user.op is not TritonOp.ATTRIBUTE:
                # On the next trip, other lanes lie past the bound.
                places = (
                    []
                    if user.op is TritonOp.CARRIED and is_in_a_loop and not neutral_in
                    else list(_places(user, value, axis))
                )
                if not places or ANY_AXIS in places:
                    return False
                pending += [(user, place) for place in places if (user, place) not in pending]
    return not any(each in kernel.trace.tests or each in kernel.trace.returned for each, _ in pending)


def _places(user: TritonValue, value: TritonValue, axis: int | None) -> Iterator[int | None]:
    """Where the lanes are in the result. Nothing if that is unknown, and `ANY_AXIS` if they spread."""
    if user.op is TritonOp.EXTERN:
        return
    if user.operation in _LANE_BY_LANE or user.op is TritonOp.CARRIED:
        yield axis
    elif user.op is TritonOp.CHOICE:
        yield ANY_AXIS if user.args[0] is value else axis
    elif axis is None:
        if user.op is TritonOp.VIEW or user.callee in (*_REDUCES, "dot", "softmax"):
            yield None
    elif user.op is TritonOp.VIEW:
        yield moved(axis, user)
    elif user.callee in _REDUCES and (gone := reduced_axis(user)) is not None and gone not in (axis, ANY_AXIS):
        keep = user.argument(None, "keep_dims")
        yield axis - (axis > gone and not (keep and keep.number))
    elif user.callee == "dot":
        # The first operand is summed along its last axis, and the second along the one before.
        yield from (ANY_AXIS if axis == at < 2 else axis for at, operand in enumerate(user.args) if operand is value)
