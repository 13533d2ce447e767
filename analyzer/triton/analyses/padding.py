"""Follows what masked-off lanes hold, from the load that fills them to the reductions that read them."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

from kernlint.analyzer.triton.analyses.bounds import Bound, bounds_in, conjuncts, never_overhangs
from kernlint.analyzer.triton.api import REDUCTIONS
from kernlint.analyzer.triton.ir.accesses import tensors_of
from kernlint.analyzer.triton.ir.constants import fold
from kernlint.analyzer.triton.ir.lanes import ANY_AXIS, lanes, rank, reduced_axis, varies_along
from kernlint.analyzer.triton.ir.values import (
    COMPARISONS,
    CallSite,
    DependsOn,
    TritonOp,
    TritonValue,
    bare,
    memoized,
    parameters_in,
)
from kernlint.analyzer.triton.model import JitFunction

NEUTRAL = {"sum": 0.0, "dot": 0.0, "max": -math.inf, "argmax": -math.inf, "softmax": -math.inf}
NEUTRAL |= {"min": math.inf, "argmin": math.inf, "prod": 1.0}

_ARITHMETIC = (TritonOp.ADD, TritonOp.SUB, TritonOp.MUL, TritonOp.DIV)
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


@dataclass(frozen=True)
class PaddedReduction:
    kernel: JitFunction
    site: CallSite
    operand: TritonValue
    axis: int
    padding: Padding

    @property
    def kind(self) -> str:
        return self.site.call.callee

    @property
    def is_surely_neutral(self) -> bool:
        return self.padding.fill == NEUTRAL[self.kind] and not self.padding.assumes_sign

    @property
    def is_neutral(self) -> bool:
        """Whether the padding leaves the result as it would be without those lanes."""
        fill = self.padding.fill
        if self._only_fills_padding() or self._is_compensated():
            return True
        if fill is None:
            return False
        neutral = NEUTRAL[self.kind]
        if math.isfinite(neutral):
            return fill == neutral
        if neutral > 0:
            return (fill > 0 and not self._is_unit_float()) or (fill == 0 and _is_capped_at_zero(self.site.call))
        if fill < 0 and not self._is_unit_float():
            return True
        return fill <= 0 and self.kind != "softmax" and self._zero_cannot_win()

    def _is_unit_float(self) -> bool:
        """`other=-1` marks a missing index, but `other=-1.0` is no bound on floats."""
        other = self.padding.source.argument(2, "other")
        return bare(self.operand) is self.padding.source and other is not None and repr(other.data) in ("1.0", "-1.0")

    def _is_compensated(self) -> bool:
        """Whether the code subtracts the padding again, as in `sum(x) - (TILE - n) * fill`."""
        bound, call = self.padding.bound, self.site.call
        sizes = parameters_in(*bound.values_in(bound.extent), *bound.values_in(bound.limit))
        corrections = [user.args[1] for user in call.users if user.op is TritonOp.SUB and user.args[0] is call]
        return self.kind == "sum" and any(sizes <= parameters_in(term) for term in corrections)

    def _only_fills_padding(self) -> bool:
        """`where(mask, x, min(x))` only needs a value that cannot win a maximum, which any padding gives."""
        call = self.site.call
        users = [each for user in call.users for each in (user.users if user.op is TritonOp.CAST else [user])]
        return bool(users) and all(
            user.callee == "where"
            and len(user.args) == 3
            and (user.args[1].key, bare(user.args[2]).key) == (self.operand.key, call.key)
            for user in users
        )

    def _looks_integral(self) -> bool:
        source = self.padding.source
        other = source.argument(2, "other")
        return self.operand is source and not (other and isinstance(other.data, float))

    def _zero_cannot_win(self) -> bool:
        if _is_never_negative(self.operand) or any(map(_clamps_at_zero, self.site.call.users)):
            return True
        load = self._load
        if load.op is not TritonOp.LOAD:
            return bool(not load.origin & DependsOn.MEMORY or load.op not in _ARITHMETIC)
        return self._looks_integral() and not tensors_of(load.args[0]).isdisjoint(self.kernel.file.index_tensors)

    @property
    def _load(self) -> TritonValue:
        source = self.padding.source
        return source if source.op is TritonOp.LOAD else bare(source.args[1])

    @property
    def harmless_unless_negative(self) -> list[str]:
        """The tensors of a maximum whose padding can win only if they hold negative values."""
        fill, load = self.padding.fill, self._load
        if self.padding.is_contracted:
            return []
        is_at_most_zero = fill is not None and fill <= 0 and self.kind in ("max", "argmax")
        return sorted(tensors_of(load.args[0])) if is_at_most_zero and load.op is TritonOp.LOAD else []


def padded_reductions(
    kernel: JitFunction, trial: Mapping[tuple[TritonValue, int], Padding] | None = None
) -> Iterator[PaddedReduction]:
    """Reductions along an axis that holds padding. `trial` overrides the padding of values, by axis."""
    flow = _Flow(trial or {})
    for site in kernel.trace.sites:
        call = site.call
        if call.callee not in REDUCTIONS or not call.args:
            continue
        for operand, axis, padding in flow.reduced(call):
            # Otherwise the lanes hold the accumulator's data, and no longer stand for the padding.
            if padding.folded_by in ("", call.callee.removeprefix("arg")):
                yield PaddedReduction(kernel, site, operand, axis, padding)


def spoiled_reductions(kernel: JitFunction) -> Iterator[PaddedReduction]:
    """The reductions whose result the padding changes."""
    for reduction in padded_reductions(kernel):
        if not reduction.is_neutral and not never_overhangs(kernel, reduction.padding.bound):
            yield reduction


class _Flow:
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
        if value.operation in (*_ARITHMETIC, "maximum", "minimum") and len(args) == 2:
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


@memoized
def _is_never_negative(value: TritonValue) -> bool:
    op, args = value.operation, value.args
    if op in ("abs", "exp", "exp2", "sqrt", "sigmoid", "zeros") or (op == TritonOp.MUL and args[0].key == args[1].key):
        return True
    if op in COMPARISONS:
        return True
    if op in (TritonOp.CAST, TritonOp.VIEW, TritonOp.CARRIED, "sum", TritonOp.DIV):
        return str(value.data).startswith("uint") or _is_never_negative(args[0])
    if op in ("maximum", TritonOp.MUL):
        parts = [part for part in args if op != TritonOp.MUL or part.origin & DependsOn.LANES]
        return (any if op == "maximum" else all)(map(_is_never_negative, parts))
    if op in (TritonOp.ADD, TritonOp.RESULT, TritonOp.CHOICE, "where"):
        return all(map(_is_never_negative, args[-2:] if op != TritonOp.RESULT else args[1:]))
    return value.number is not None and value.number >= 0


def _clamps_at_zero(user: TritonValue) -> bool:
    """Whether a use is like `maximum(peak, 0)` or `peak > 0`, where a zero among the lanes makes no difference."""
    if user.op in (TritonOp.GT, TritonOp.NE, TritonOp.EQ):
        return user.args[1].number in (0, 1)
    return user.callee == "maximum" and any(_is_never_negative(part) or _is_negated_min(part) for part in user.args)


def _is_negated_min(value: TritonValue) -> bool:
    return value.op is TritonOp.NEG and value.args[0].callee == "min"


def _is_capped_at_zero(lowest: TritonValue) -> bool:
    """`minimum(min(x), 0)`, or the largest magnitude as `maximum(max(x), -min(x))`."""
    negated = [following for user in lowest.users if user.op is TritonOp.NEG for following in user.users]
    return any(user.callee == "minimum" and 0 in [part.number for part in user.args] for user in lowest.users) or any(
        user.callee == "maximum" and any(part.callee == "max" for part in user.args) for user in negated
    )
