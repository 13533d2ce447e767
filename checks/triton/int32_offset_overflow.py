"""An offset that can pass 2**31 is multiplied out in 32 bits.

## Why it matters
Program ids, `tl.arange` and integer arguments that fit are all 32 bits wide, so their product wraps round and the
access lands far outside the tensor. These forms are reported:

- A 32-bit index loaded from memory, times a stride. It counts as 32-bit when it is cast so, when the launcher gives
  its tensor that type, or when the tensor is named as a table of blocks or pages (`block_table`, `page_ids`).
- A cast to 64 bits that comes after the multiplication.
- Sizes that the launch or the configured `bounds` show to be too large.
- An address that is 64 bits wide along one axis, but not along the axis whose stride is `x.stride(0)`.
- An index times two or more run-time extents, where the launcher takes a tensor of any rank and folds its axes
  together, as in `inner = x.numel() // outer // n`.

## Example
```python
import triton
import triton.language as tl

@triton.jit
def gather(pool, pages, out, stride, BLOCK: tl.constexpr):
    slot = tl.program_id(0)
    i = tl.arange(0, BLOCK)
    page = tl.load(pages + slot).to(tl.int32)
    tl.store(out + slot * BLOCK + i, tl.load(pool + page * stride + i))
```
Use instead:
```python
import triton
import triton.language as tl

@triton.jit
def gather(pool, pages, out, stride, BLOCK: tl.constexpr):
    slot = tl.program_id(0)
    i = tl.arange(0, BLOCK)
    page = tl.load(pages + slot).to(tl.int32)
    tl.store(out + slot * BLOCK + i, tl.load(pool + page.to(tl.int64) * stride + i))
```

## Not reported
Indices of unknown type; indices that `%` or `minimum` keeps small; products with a small constant; kernels
that are launched after a test against 2**31. The last two forms need a launch in the kernel's own file, and leave out
an index that is a quotient. A program id times a stride, with nothing more to go on, is `int32-program-offset`.

## Fix
Casts the index to `tl.int64` before the multiplication. Refused where the wider type would reach a loop-carried
variable, a block pointer's offsets or a bit cast. Verified in Triton's interpreter on offsets past 2**31.
"""

from collections.abc import Iterator

from kernlint.analyzer.findings import Finding
from kernlint.analyzer.triton.model import TritonFile
from kernlint.analyzer.triton.offsets import Risk, narrow_products
from kernlint.checks.registry import Group, rule


@rule("int32-offset-overflow", Group.CORRECTNESS)
def check(file: TritonFile) -> Iterator[Finding]:
    for kernel in file.kernels:
        for found in narrow_products(kernel, set(Risk) - {Risk.PROGRAM_INDEX}):
            related = [(found.access.call.span, f"it addresses `{found.access.tensor_label}` here")]
            if found.risk is Risk.KNOWN_LARGE:
                problem = f"reaches {found.largest:,}, but is computed in 32 bits"
            elif found.risk is Risk.LATE_CAST and found.cast:
                problem = "is computed in 32 bits, so the cast to 64 comes too late to stop it wrapping round"
                related.insert(0, (found.cast.span, "the cast comes after the multiplication"))
            elif found.risk is Risk.HALF_WIDENED:
                problem = "steps along the first axis in 32 bits, though another axis of the address uses 64"
            elif found.risk is Risk.ANY_SHAPE:
                problem = "spans a whole tensor of any shape in 32 bits, and wraps round past 2**31 elements"
            else:
                problem = "scales a loaded 32-bit index, and wraps round past 2**31 elements"
            yield Finding(
                found.product.span,
                f"`{found.product.text}` {problem}",
                related=related,
                help=f"cast `{found.index.label}` to `tl.int64` before multiplying",
                subject=found,
            )
