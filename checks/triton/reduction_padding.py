"""The lanes that a mask turns off hold a value that changes a reduction.

## Why it matters
A masked load still yields a whole tile. Zero in the spare lanes beats every negative number in a `max` and every
positive one in a `min`. It stops being neutral for a `sum` after `x - mean` or `exp(x)`, and never is for a
product. The result is wrong only for sizes that are not a multiple of the tile.

Zero times `exp(0 - x[k])` is NaN once the exponential overflows, and zero keys give attention scores of zero. These two
are reported at the reduction.

A tensor descriptor pads with zeros too, as does a block pointer along the dimensions that it checks.

## Example
```python
import triton
import triton.language as tl

@triton.jit
def row_max(x, out, n, BLOCK: tl.constexpr):
    row = tl.program_id(0)
    i = tl.arange(0, BLOCK)
    values = tl.load(x + row * n + i, mask=i < n, other=0.0)
    tl.store(out + row, tl.max(values, axis=0))
```
Use instead:
```python
import triton
import triton.language as tl

@triton.jit
def row_max(x, out, n, BLOCK: tl.constexpr):
    row = tl.program_id(0)
    i = tl.arange(0, BLOCK)
    values = tl.load(x + row * n + i, mask=i < n, other=float("-inf"))
    tl.store(out + row, tl.max(values, axis=0))
```

## Not reported
Padding that a `where` or a product with zero removes; reductions along another axis; zero into the `max` of absolute
values, squares, or tensors named as counts, indices or norms; sizes known to be whole tiles; a maximum that is
only subtracted before `exp` and cancels afterwards; the maximum of a running sum, and the like. A missing `other` where
zero would be neutral is `undefined-padding`.

## Fix
Changes `other` when one value suits every reduction that the load reaches, and otherwise wraps the reduction's
operand in `tl.where`. An infinity is used only where the elements are proved to be floats and no row is empty.
Otherwise the padding becomes the tile's opposite extreme, as in `tl.where(live, v, tl.min(v))`. Verified through the
launcher, against a run of the original with no padded lanes.
"""

from collections.abc import Iterator

from kernlint.analyzer.findings import Finding
from kernlint.analyzer.symbolic.facts import Guessed
from kernlint.analyzer.symbolic.guesses import assume
from kernlint.analyzer.triton.analyses.padding import NEUTRAL, PaddedReduction, spoiled_reductions
from kernlint.analyzer.triton.heuristics.callers import may_be_negative
from kernlint.analyzer.triton.ir.lanes import WINDOW
from kernlint.analyzer.triton.ir.values import TritonOp, TritonValue, bare, reachable
from kernlint.analyzer.triton.model import TritonFile
from kernlint.checks.registry import Group, rule

_SAME_PEAK = frozenset({TritonOp.CAST, TritonOp.VIEW, TritonOp.CARRIED, TritonOp.RESULT, "maximum"})


@rule("reduction-padding", Group.CORRECTNESS)
def check(file: TritonFile) -> Iterator[Finding]:
    for kernel in file.kernels:
        by_source: dict[TritonValue, list[PaddedReduction]] = {}
        for reduction in spoiled_reductions(kernel):
            if all(map(assume, _signs(reduction))):
                by_source.setdefault(reduction.padding.source, []).append(reduction)
        for reductions in by_source.values():
            if not all(map(_is_only_a_shift, reductions)):
                yield from map(_finding, reductions[:1] if reductions[0].padding.is_contracted else reductions)


def _signs(reduction: PaddedReduction) -> list[Guessed[bool]]:
    return [may_be_negative(reduction.kernel, tensor) for tensor in reduction.harmless_unless_negative]


def _finding(reduction: PaddedReduction) -> Finding:
    padding, kind, call = reduction.padding, reduction.kind, reduction.site.call
    holds = "a value that depends on the data" if padding.fill is None else f"{padding.fill:g}"
    if padding.overflows:
        holds = "an exponential that can be infinite, and NaN once multiplied by 0"
    # There the load's own padding is right, and it is the reduction that needs a guard.
    is_far = padding.overflows or padding.is_contracted
    related = [(padding.source.span, "padded here") if is_far else (call.span, "reduced here")]
    if padding.changed_by:
        related.insert(0, (padding.changed_by.span, "the padding changes here"))
    means = "`tl.where`" if is_far or WINDOW in padding.source.keywords else "`other` or `tl.where`"
    return Finding(
        call.span if is_far else padding.source.span,
        f"the masked-off lanes reach `{kind}` holding {holds}, which changes its result",
        related=related,
        help=f"make those lanes {NEUTRAL[kind]:g} before the `{kind}`, with {means}",
        subject=reduction,
    ).relevant_if(*_signs(reduction))


def _is_only_a_shift(reduction: PaddedReduction) -> bool:
    """Whether a maximum is taken off before `exp` and cancels afterwards, so that any number near it would do."""
    if reduction.kind != "max" or reduction.padding.fill != 0:
        return False
    peaks = set(reachable([reduction.site.call], lambda peak: [u for u in peak.users if u.operation in _SAME_PEAK]))
    uses = [user for peak in peaks for user in peak.users if user not in peaks]
    shifts = [use for use in uses if use.op is TritonOp.SUB and use.args[1] in peaks]
    added_back = [use for use in uses if use.op is TritonOp.ADD and any(_is_logarithm(side) for side in use.args)]
    later = list(reachable(shifts, lambda value: value.users))
    totals = reachable((value for value in later if value.callee in ("sum", "cumsum")), lambda value: value.users)
    cancels = any(value.op is TritonOp.DIV or _is_logarithm(value) for value in totals)
    return len(shifts) + len(added_back) == len(uses) and cancels and any(v.callee in ("exp", "exp2") for v in later)


def _is_logarithm(value: TritonValue) -> bool:
    return bare(value).callee in ("log", "log2")
