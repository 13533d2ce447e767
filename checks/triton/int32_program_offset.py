"""A program id or loop counter is scaled to an offset in 32 bits.

## Why it matters
The kernel cannot address a tensor of more than 2**31 elements. Most tensors are smaller, which is why this broad form
of `int32-offset-overflow` is off by default. Select it for a library that must take any tensor.

## Example
```python
import triton
import triton.language as tl

@triton.jit
def clear(x, stride, BLOCK: tl.constexpr):
    row = tl.program_id(0)
    tl.store(x + row * stride + tl.arange(0, BLOCK), 0.0)
```
Use instead:
```python
import triton
import triton.language as tl

@triton.jit
def clear(x, stride, BLOCK: tl.constexpr):
    row = tl.program_id(0).to(tl.int64)
    tl.store(x + row * stride + tl.arange(0, BLOCK), 0.0)
```

## Not reported
Program ids that are widened first, by a cast or by a helper; products that a launch or `bounds` shows to be small.

## Fix
Casts the index to `tl.int64` before the multiplication. Refused where the wider type would reach a loop-carried
variable, a block pointer's offsets, a bit cast, or a product that is no address, such as a hash. Verified through the
launcher, on a launch where the product wraps.
"""

from collections.abc import Iterator

from kernlint.analyzer.findings import Finding
from kernlint.analyzer.triton.analyses.offsets import narrow_products
from kernlint.analyzer.triton.heuristics.offset_risks import Risk, assess
from kernlint.analyzer.triton.model import TritonFile
from kernlint.checks.registry import Group, rule


@rule("int32-program-offset", Group.PEDANTIC)
def check(file: TritonFile) -> Iterator[Finding]:
    for kernel in file.kernels:
        for found in narrow_products(kernel, skip_small=False):
            risk, guesses = assess(found, {Risk.PROGRAM_INDEX})
            if risk is None:
                continue
            yield Finding(
                found.product.span,
                f"`{found.product.text}` is computed in 32 bits, so `{found.access.tensor_label}` "
                "cannot have more than 2**31 elements",
                help=f"cast `{found.index.label}` to `tl.int64` before multiplying",
                subject=found,
            ).relevant_if(*guesses)
