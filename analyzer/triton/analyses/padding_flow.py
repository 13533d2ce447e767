"""Follows what masked-off lanes hold, from the load that fills them through the arithmetic on them."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from kernlint.analyzer.triton.analyses.bounds import Bound, bounds_in, conjuncts
from kernlint.analyzer.triton.api import REDUCTIONS
from kernlint.analyzer.triton.ir.accesses import tensors_of
from kernlint.analyzer.triton.ir.constants import fold
from kernlint.analyzer.triton.ir.lanes import ANY_AXIS, lanes, rank, reduced_axis, varies_along
from kernlint.analyzer.triton.ir.values import (
    COMPARISONS,
    DependsOn,
    TritonOp,
    TritonValue,
    bare,
    memoized,
)

FOUR_OPERATIONS = (TritonOp.ADD, TritonOp.SUB, TritonOp.MUL, TritonOp.DIV)
_FUNCTIONS: dict[str, Callable[[float], float]] = {
    TritonOp.NEG: lambda x: -x,
    "abs": abs,
    "exp": math.exp,
    "exp2": math.exp2,
    "sqrt": math.sqrt,
    "cos": math.cos,
    "sin": math.sin,
    "tanh": math.tanh,
    "log": lambda x: math.log(x) if x else -math.inf,
    "log2": lambda x: math.log2(x) if x else -math.inf,
    "sigmoid": lambda x: (1 + math.tanh(x / 2)) / 2,
}
_FOLDS = {TritonOp.ADD: "sum", "maximum": "max", "minimum": "min"}
_HUGE = 1e4
"""A finite fill of at least this size is meant as an infinity."""


@dataclass(frozen=True)
class Padding:
    source: TritonValue
    """The masked load, or the `where`, that fills the lanes."""
    bound: Bound
    fill: float | None
    """What the lanes hold by now; None for a value that depends on the data, such as `0 - mean`."""
    undefined: bool = False
    """The load has no `other`; `fill` assumes the zero that most backends give."""
    changed_by: TritonValue | None = None
    assumes_sign: bool = False
    """An infinity was scaled by a factor that is taken to be positive."""
    overflows: bool = False
    """It is the exponential of the fill less an element of the same tensor, so a product with zero may be NaN."""
    is_contracted: bool = False
    """It has been through a sum or a dot along another axis."""
    folded_by: str = ""
    """`sum`, `max` or `min`, once an accumulator has mixed the lanes with the live ones of other trips."""


class PaddingFlow:
    def __init__(self, trial: Mapping[tuple[TritonValue, int], Padding]) -> None:
        self._known: dict[tuple[TritonValue, int], Padding | None] = dict(trial)

    def reduced(self, call: TritonValue) -> list[tuple[TritonValue, int, Padding]]:
        operand = call.args[0]
        if call.callee == "dot":
            sides = [(side, axis, self.along(side, axis)) for side, axis in zip(call.args, (0, 1), strict=False)]
            found = [(side, axis, padding) for side, axis, padding in sides if padding]
            # A product with zero is zero, so one zero side is enough.
            zeros = [side for side in found if side[2].fill == 0]
            overflowing = [side for side in found if side[2].overflows]
            return overflowing or zeros or (found if len(found) == 2 else [])
        axis = reduced_axis(call)
        axes = sorted({at for _, at in lanes(operand)}) if axis == ANY_AXIS else [] if axis is None else [axis]
        return [(operand, at, padding) for at in axes if at != ANY_AXIS and (padding := self.along(operand, at))]

    def along(self, value: TritonValue, axis: int) -> Padding | None:
        """What the lanes past the end of an axis hold; None if there are none, or that is unknown."""
        if not value.origin & DependsOn.LANES:
            return None
        if (value, axis) not in self._known:
            self._known[value, axis] = self._along(value, axis)
        return self._known[value, axis]

    def _along(self, value: TritonValue, axis: int) -> Padding | None:
        op, args, callee = value.op, value.args, value.callee
        if op == TritonOp.LOAD:
            return self._filled(value, value.argument(1, "mask"), value.argument(2, "other"), axis)
        if callee == "where" and len(args) == 3:
            return self._filled(value, args[0], args[2], axis) if args[1].origin & DependsOn.MEMORY else None
        if op in (TritonOp.CAST, TritonOp.RESULT):
            padding = self.along(args[op == TritonOp.RESULT], axis)
            # An infinity has no value as an integer.
            is_lost = op == TritonOp.CAST and "int" in str(value.data) and padding and math.isinf(padding.fill or 0)
            return None if is_lost else padding
        if op == TritonOp.VIEW:
            return self.along(args[0], value.data[0].index(axis)) if axis in value.data[0] else None
        if op == TritonOp.CHOICE:
            first, second = self.along(args[1], axis), self.along(args[2], axis)
            return first if first and second and first.fill == second.fill else None
        if value.operation in _FUNCTIONS and len(args) == 1:
            return self._mapped(value, self.along(args[0], axis))
        if value.operation in (*FOUR_OPERATIONS, "maximum", "minimum") and len(args) == 2:
            return self._combined(value, axis)
        if op in COMPARISONS and args[1].number is not None:
            padding = self.along(args[0], axis)
            outcome = fold(op, padding.fill, args[1].number) if padding else None
            return _refilled(padding, float(outcome), value) if padding and outcome is not None else None
        if callee == "dot" and len(value.positional) == 2 and "acc" not in value.keywords and axis < 2:
            padding = self.along(args[1 - axis], axis)
            return replace(padding, is_contracted=True) if padding and padding.fill == 0 else None
        if (
            callee == "sum"
            and (gone := reduced_axis(value)) not in (None, ANY_AXIS)
            and "keep_dims" not in value.keywords
        ):
            padding = self.along(args[0], axis + (gone is not None and axis >= gone))
            return replace(padding, is_contracted=True) if padding and padding.fill == 0 else None
        return None

    def _filled(
        self, source: TritonValue, mask: TritonValue | None, other: TritonValue | None, axis: int
    ) -> Padding | None:
        bound = next((bound for bound, at in bounds_in(mask) if at == axis), None)
        # A mask that also drops lanes inside the tensor means its fill as data: the border of a convolution.
        if (
            bound is None
            or mask is None
            or any(not b and part.origin & DependsOn.LANES for part, b, _ in conjuncts(mask))
        ):
            return None
        fill = 0.0 if other is None else bare(other).number
        if fill is None:
            return None
        fill = math.copysign(math.inf, fill) if abs(fill) >= _HUGE else float(fill)
        return Padding(source, bound, fill, undefined=other is None)

    def _mapped(self, value: TritonValue, padding: Padding | None) -> Padding | None:
        if padding is None or padding.fill is None:
            is_exponential = value.callee in ("exp", "exp2")
            return replace(padding, overflows=True) if padding and is_exponential and _is_a_gap(padding) else padding
        try:
            return _refilled(padding, _FUNCTIONS[value.operation](padding.fill), value)
        except (ValueError, OverflowError):
            return None

    def _combined(self, value: TritonValue, axis: int) -> Padding | None:
        op, (left, right) = value.operation, value.args
        first, second = self.along(left, axis), self.along(right, axis)
        if first and second:
            return _both_padded(op, first, second, value) if first.bound.same_as(second.bound) else None
        padding, other = (first, right) if first else (second, left)
        if padding is None:
            return None
        if op == TritonOp.MUL and padding.fill == 0 and not varies_along(other, axis):
            return padding
        if _spans(other, axis):
            return _folded(padding, _FOLDS[op], other) if op in _FOLDS and _is_accumulator(other) else None
        if op == TritonOp.DIV and not first:
            return None
        if other.number is not None and padding.fill is not None:
            pair = (padding.fill, other.number) if first else (other.number, padding.fill)
            return _refilled(padding, _apply(op, *pair), value)
        if op in ("maximum", "minimum"):
            return None
        if padding.fill is not None and (math.isinf(padding.fill) or (op == TritonOp.DIV and padding.fill == 0)):
            if op in (TritonOp.MUL, TritonOp.DIV) and padding.fill:
                return replace(padding, assumes_sign=True)
            return _refilled(padding, -padding.fill, value) if op == TritonOp.SUB and not first else padding
        if padding.folded_by and padding.fill is not None:
            return None
        return replace(padding, fill=None, changed_by=padding.changed_by or value)


def _is_a_gap(padding: Padding) -> bool:
    """Whether the lanes hold `0 - x[k]`, where the live ones hold the small difference `x[i] - x[k]`."""
    gap, source = padding.changed_by, padding.source
    if not (gap and gap.op is TritonOp.SUB and bare(gap.args[0]) is source and source.op is TritonOp.LOAD):
        return False
    other = bare(gap.args[1])
    return other.op is TritonOp.LOAD and bool(tensors_of(other.args[0]) & tensors_of(source.args[0]))


def _is_accumulator(tile: TritonValue) -> bool:
    return tile.op is TritonOp.CARRIED or tile.callee == "zeros"


def _folded(padding: Padding, kind: str, accumulator: TritonValue) -> Padding | None:
    bound = padding.bound
    moves = any(each.origin & DependsOn.LOOP for each in bound.values_in(bound.start - bound.limit))
    if not moves or accumulator.op is not TritonOp.CARRIED:
        return padding
    return replace(padding, folded_by=kind) if padding.folded_by in ("", kind) else None


def _spans(value: TritonValue, axis: int) -> bool:
    """Whether a value may differ along an axis, rather than being broadcast over it."""
    if value.op is TritonOp.VIEW:
        return axis in value.data[0] and _spans(value.args[0], value.data[0].index(axis))
    if value.callee in REDUCTIONS and "keep_dims" in value.keywords and reduced_axis(value) == axis:
        return False
    axes = rank(value)
    if axes is not None and axes <= axis:
        return False
    return (
        varies_along(value, axis) or axes is None or _fills_whole_tiles(value) or bool(value.origin & DependsOn.UNKNOWN)
    )


@memoized
def _fills_whole_tiles(value: TritonValue) -> bool:
    if value.op is TritonOp.VIEW or value.callee in REDUCTIONS - {"dot"}:
        return False
    return value.callee in ("zeros", "full", "zeros_like") or any(map(_fills_whole_tiles, value.args))


def _apply(op: str, left: float, right: float) -> float | None:
    return {"maximum": max, "minimum": min}[op](left, right) if op.isalpha() else fold(TritonOp(op), left, right)


def _both_padded(op: str, first: Padding, second: Padding, value: TritonValue) -> Padding | None:
    if op == TritonOp.MUL and (first.overflows or second.overflows):
        return first if first.overflows else second
    if op == TritonOp.MUL and 0 in (first.fill, second.fill):
        if math.isinf(first.fill or second.fill or 0):
            return None
        zeros = [padding for padding in (first, second) if padding.fill == 0]
        return min(zeros, key=lambda padding: padding.undefined)
    if first.fill is not None and second.fill is not None:
        return _refilled(
            second if second.fill and not first.fill else first, _apply(op, first.fill, second.fill), value
        )
    known = first.fill if second.fill is None else second.fill
    return None if known and math.isinf(known) else first if first.fill is None else second


def _refilled(padding: Padding, fill: float | None, value: TritonValue) -> Padding | None:
    if fill is None or math.isnan(fill) or (padding.folded_by and fill != padding.fill):
        return None
    return padding if fill == padding.fill else replace(padding, fill=fill, changed_by=value)
