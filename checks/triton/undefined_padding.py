"""A sum or dot relies on masked-off lanes being zero, which the backend does not promise.

## Why it matters
Without `other`, the spare lanes of a masked load are undefined. CUDA happens to zero them; the CPU backend and later
Ascend releases do not. On Ascend even `other=0` has been seen to leave garbage in a tile that goes straight into
`tl.dot`, so there such a load needs a `tl.where`.

## Example
```python
import triton
import triton.language as tl

@triton.jit
def row_sum(x, out, n, BLOCK: tl.constexpr):
    row = tl.program_id(0)
    i = tl.arange(0, BLOCK)
    values = tl.load(x + row * n + i, mask=i < n)
    tl.store(out + row, tl.sum(values, axis=0))
```
Use instead:
```python
import triton
import triton.language as tl

@triton.jit
def row_sum(x, out, n, BLOCK: tl.constexpr):
    row = tl.program_id(0)
    i = tl.arange(0, BLOCK)
    values = tl.load(x + row * n + i, mask=i < n, other=0.0)
    tl.store(out + row, tl.sum(values, axis=0))
```

## Not reported
Padding that reaches no reduction, or passes through a `where` first.
"""

from collections.abc import Iterator

from kernlint.analyzer.findings import Finding
from kernlint.analyzer.symbolic.guesses import assume
from kernlint.analyzer.triton.analyses.bounds import bounds_in, never_overhangs
from kernlint.analyzer.triton.analyses.padding import padded_reductions
from kernlint.analyzer.triton.heuristics.callers import may_be_negative
from kernlint.analyzer.triton.ir.lanes import WINDOW
from kernlint.analyzer.triton.ir.values import TritonOp, TritonValue, bare
from kernlint.analyzer.triton.model import JitFunction, TritonFile
from kernlint.checks.registry import Group, rule


@rule("undefined-padding", Group.PEDANTIC)
def check(file: TritonFile) -> Iterator[Finding]:
    for kernel in file.kernels:
        for dot, load in _masked_loads_into_dot(kernel) if file.family == "ascend" else ():
            yield Finding(
                load.span,
                "on Ascend the spare lanes of this masked load may not be zero when they reach `dot`",
                related=[(dot.span, "multiplied here")],
                help="zero the spare lanes with `tl.where`",
            )
        for reduction in padded_reductions(kernel):
            padding = reduction.padding
            if not padding.undefined:
                continue
            signs = (may_be_negative(kernel, tensor) for tensor in reduction.harmless_unless_negative)
            # Where a zero would change the result, `reduction-padding` reports the load.
            is_zero_harmless = reduction.is_neutral or not all(map(assume, signs))
            if is_zero_harmless and not never_overhangs(kernel, padding.bound):
                yield Finding(
                    padding.source.span,
                    f"this masked load has no `other`, and its spare lanes reach `{reduction.kind}`",
                    related=[(reduction.site.call.span, "reduced here")],
                    help='pass `padding_option="zero"`' if WINDOW in padding.source.keywords else "pass `other=0`",
                )


def _masked_loads_into_dot(kernel: JitFunction) -> Iterator[tuple[TritonValue, TritonValue]]:
    """Each `dot` with each masked load that it reads with nothing but casts and transposes in between."""
    for call in kernel.trace.calls:
        for load in map(bare, call.args[:2]) if call.callee == "dot" else ():
            mask = load.argument(1, "mask") if load.op is TritonOp.LOAD else None
            if any(not never_overhangs(kernel, bound) for bound, _ in bounds_in(mask)):
                yield call, load
