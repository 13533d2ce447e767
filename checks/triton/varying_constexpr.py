"""A size that changes from call to call is a `tl.constexpr` or an autotuning key.

## Why it matters
Triton compiles one kernel for each value of a constexpr, and times every configuration again for each value of a
key. With a token or element count, that cost of seconds keeps coming back while the program serves requests.

## Example
```python
import triton
import triton.language as tl

@triton.jit
def clear(x, n: tl.constexpr, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(x + i, 0.0, mask=i < n)

def launch(x):
    clear[(triton.cdiv(x.numel(), 256),)](x, x.numel(), BLOCK=256)
```
Use instead:
```python
import triton
import triton.language as tl

@triton.jit
def clear(x, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(x + i, 0.0, mask=i < n)

def launch(x):
    clear[(triton.cdiv(x.numel(), 256),)](x, x.numel(), BLOCK=256)
```

## Not reported
Constants that set a shape or a branch; sizes of the model, such as heads, hidden size or a weight's dimensions; values
that are capped or rounded to a power of two; kernels with no launch in sight. Keys that are the dimensions of
a matrix, and those of a tuner with a `strategy` that buckets them.

## Fix
Removes the annotation. Refused where the constant is multiplied by another, which at run time could overflow.
Verified by counting Triton's cache keys, comparing values in the interpreter and, unless the target is Ascend or KL3,
comparing the width of loads and stores in PTX. Keys have no fix.
"""

from collections.abc import Iterator

from kernlint.analyzer.findings import Finding
from kernlint.analyzer.triton.model import TritonFile
from kernlint.analyzer.triton.specialization import varying_constants, varying_tuning_keys
from kernlint.checks.registry import Group, rule


@rule("varying-constexpr", Group.PERF)
def check(file: TritonFile) -> Iterator[Finding]:
    for kernel in file.kernels:
        for found in varying_constants(kernel):
            name = found.parameter.label
            yield Finding(
                found.parameter.span,
                f"`{name}` follows {found.count.kind}, so each new value compiles `{kernel.name}` again",
                related=[(found.count.value.span, "it comes from here")],
                help="make it an ordinary argument",
                subject=found,
            )
        for key, count in varying_tuning_keys(kernel):
            yield Finding(
                key.span,
                f"the key `{key.name}` follows {count.kind}, so each new value tunes `{kernel.name}` again",
                related=[(count.value.span, "it comes from here")],
                help="drop the key, or key on the count rounded up to a power of two",
            )
