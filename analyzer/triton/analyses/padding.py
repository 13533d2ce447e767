"""The reductions that read masked-off lanes, and whether those change their result."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from kernlint.analyzer.triton.analyses.bounds import never_overhangs
from kernlint.analyzer.triton.analyses.padding_flow import FOUR_OPERATIONS, Padding, PaddingFlow
from kernlint.analyzer.triton.api import REDUCTIONS
from kernlint.analyzer.triton.ir.accesses import tensors_of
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
            return bool(not load.origin & DependsOn.MEMORY or load.op not in FOUR_OPERATIONS)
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
    flow = PaddingFlow(trial or {})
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
