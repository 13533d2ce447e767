"""A `tle.dsa` buffer has an element type that KL3 cannot transfer.

## Why it matters
A transfer of `int32` faults on the device; `int64` and `bfloat16` buffers do not compile. A copy only cares about
width, so the same bits can move as `float32` or `float16`.

## Example
```python
import triton
import triton.experimental.tle.language as tle
import triton.language as tl

@triton.jit
def copy(x, y, n, BLOCK: tl.constexpr):
    start = tl.program_id(0) * BLOCK
    i = tl.arange(0, BLOCK)
    left = tl.minimum(n - start, BLOCK)
    buffer = tle.dsa.alloc([BLOCK], tl.int32, tle.dsa.UNI_SRAM)
    tle.dsa.copy(x + start + i, buffer, sizes=[left])
    tle.dsa.copy(buffer, y + start + i, sizes=[left])
```
Use instead:
```python
import triton
import triton.experimental.tle.language as tle
import triton.language as tl

@triton.jit
def copy(x, y, n, BLOCK: tl.constexpr):
    start = tl.program_id(0) * BLOCK
    i = tl.arange(0, BLOCK)
    left = tl.minimum(n - start, BLOCK)
    buffer = tle.dsa.alloc([BLOCK], tl.float32, tle.dsa.UNI_SRAM)
    tle.dsa.copy(x + start + i, buffer, sizes=[left])
    tle.dsa.copy(buffer, y + start + i, sizes=[left])
```

## Not reported
Types that are chosen at run time, and the Ascend API of the same name.
"""

from collections.abc import Iterator

from kernlint.analyzer.findings import Finding
from kernlint.analyzer.triton.analyses.dtypes import named_dtypes
from kernlint.analyzer.triton.ir.values import TritonValue
from kernlint.analyzer.triton.model import JitFunction, TritonFile
from kernlint.checks.registry import Group, rule

_UNSUPPORTED = {
    "int32": ("faults when it is copied", "float32"),
    "int64": ("does not compile", "pairs of float32"),
    "bfloat16": ("does not compile", "float16"),
}


@rule("dsa-unsupported-dtype", Group.CORRECTNESS, targets=("kl3",))
def check(file: TritonFile) -> Iterator[Finding]:
    for kernel in file.kernels:
        for allocation, dtype in _buffer_dtypes(kernel):
            if dtype in _UNSUPPORTED:
                effect, substitute = _UNSUPPORTED[dtype]
                yield Finding(
                    allocation.span,
                    f"a dsa buffer of `{dtype}` {effect} on KL3",
                    help=f"view the tensor as {substitute} on the host, and move those",
                )


def _buffer_dtypes(kernel: JitFunction) -> Iterator[tuple[TritonValue, str]]:
    """Each `alloc` with each element type that it is seen to get."""
    for call in kernel.trace.calls:
        if call.callee == "dsa.alloc":
            yield from ((call, name) for name in sorted(named_dtypes(kernel, call.argument(1, "dtype"))))
