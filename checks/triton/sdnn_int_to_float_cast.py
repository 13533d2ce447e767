"""A kernel on the SDNN path casts integers to floats.

## Why it matters
On KL3 that cast gives zeros and no error, in any kernel launched with `is_sdnn=True`, whether or not it uses
`tle.dsa`.

## Example
```python
import torch
import triton
import triton.language as tl

@triton.jit
def widen(x, y, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    tl.store(y + i, tl.load(x + i).to(tl.float32))

def launch(x, y):
    widen[(1,)](x.to(torch.int16), y, BLOCK=256, is_sdnn=True)
```
Use instead:
```python
import torch
import triton
import triton.language as tl

@triton.jit
def widen(x, y, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    tl.store(y + i, tl.load(x + i).to(tl.float32))

def launch(x, y):
    widen[(1,)](x.to(torch.int16), y, BLOCK=256)
```

## Not reported
Bit casts, scalars, and tiles whose element type neither the kernel nor its launcher shows.
"""

from collections.abc import Iterator

from kernlint.analyzer.findings import Finding
from kernlint.analyzer.triton.dsa import int_to_float_casts, runs_on_sdnn
from kernlint.analyzer.triton.model import TritonFile
from kernlint.checks.registry import Group, rule


@rule("sdnn-int-to-float-cast", Group.CORRECTNESS, targets=("kl3",))
def check(file: TritonFile) -> Iterator[Finding]:
    for kernel in filter(runs_on_sdnn, file.kernels):
        for cast in int_to_float_casts(kernel):
            yield Finding(
                cast.span,
                f"`{cast.args[0].label}` holds integers, and on the SDNN path their cast to float gives zeros",
                help="launch without `is_sdnn`, or convert on the host",
            )
