"""The innermost run of a `tle.dsa` copy is strided in its destination, or repeats one source element.

## Why it matters
KL3's SDNN engine moves contiguous runs. With a strided innermost destination, or an innermost source stride of 0, it
writes wrong data and reports nothing.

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
    buffer = tle.dsa.alloc([BLOCK], tl.float32, tle.dsa.UNI_SRAM)
    tle.dsa.copy(x + start + i, buffer, sizes=[left])
    tle.dsa.copy(buffer, y + (start + i) * 2, sizes=[left])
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
Strided outer axes; a strided source; run-time strides that may be 1, unless a launch passes a tensor's extent or
outer stride for them.
"""

from collections.abc import Iterator

from kernlint.analyzer.findings import Finding
from kernlint.analyzer.triton.dsa import copies_in, innermost_stride
from kernlint.analyzer.triton.model import TritonFile
from kernlint.checks.registry import Group, rule


@rule("strided-dma-access", Group.CORRECTNESS, targets=("kl3",))
def check(file: TritonFile) -> Iterator[Finding]:
    for kernel in file.kernels:
        for copy in copies_in(kernel):
            stride = innermost_stride(kernel, copy.destination)
            if stride not in (None, 1):
                problem = f"writes its innermost axis with stride `{stride}`"
            elif innermost_stride(kernel, copy.source) == 0:
                problem = "reads its innermost axis with stride 0"
            else:
                continue
            yield Finding(
                copy.call.span,
                f"this dsa copy {problem}, which KL3 gets silently wrong",
                help="make the last axis contiguous, or use `tl.load` and `tl.store` without `is_sdnn`",
            )
