"""An offset into global memory is multiplied out, or kept, in 32 bits.

## Why it matters
C++ multiplies in the type of the factors, not of the variable that takes the result. Past 2^32 elements (2^31 if
signed) the product wraps, and the kernel silently reads and writes the wrong part of the tensor. Tests with small
shapes never show it. A 64-bit offset that passes through a 32-bit variable or parameter wraps in the same way.

## Example
```cpp
__global__ __aicore__ void scale(GM_ADDR x, uint32_t rowsPerCore, uint32_t cols)
{
    uint32_t core = GetBlockIdx();
    uint64_t first = core * rowsPerCore * cols;
    GlobalTensor<float> xGm;
    xGm.SetGlobalBuffer((__gm__ float*)x + first);
}
```
Use instead:
```cpp
__global__ __aicore__ void scale(GM_ADDR x, uint32_t rowsPerCore, uint32_t cols)
{
    uint32_t core = GetBlockIdx();
    uint64_t first = static_cast<uint64_t>(core) * rowsPerCore * cols;
    GlobalTensor<float> xGm;
    xGm.SetGlobalBuffer((__gm__ float*)x + first);
}
```

## Not reported
- UB offsets, products with a leading 64-bit factor (`GetBlockIdx()` is one), and types that a template chooses or that
  neither the kernel nor the operator's `TILING_DATA_FIELD_DEF` lines give.
- Products that the kernel itself bounds: a core's index times a length that fits UB, `total / tile` passes of `tile`
  elements, or one run-time value times a constant.
- A tile's place within one core's share, and a row's index where another address multiplies it by the row's length.
- Offsets along an inner axis or into the workspace. In a class that is seen without its entry point, products of just
  two factors, and tensors that the class does not bind itself.

## Fix
Casts the first factor to 64 bits, and widens the local variables and parameters that carry the offset. It is verified
only by a launch with a tensor large enough to wrap; the simulator backs such a buffer lazily. It is refused where the
offset passes through a member, an assignment or a cast.
"""

from collections.abc import Iterator

from kernlint.analyzer.ascend.unit import Unit
from kernlint.analyzer.ascend.widths import narrow_offsets
from kernlint.analyzer.findings import Finding
from kernlint.checks.registry import Group, rule


@rule("narrow-gm-offset", Group.CORRECTNESS)
def check(unit: Unit) -> Iterator[Finding]:
    for offset in (offset for kernel in unit.kernels for offset in narrow_offsets(kernel)):
        value, span = offset.value, offset.value.span
        assert span is not None
        related = [(offset.use.span, "it becomes a GM address here")]
        if offset.is_product:
            message = f"`{' '.join(span.text.split())}` is multiplied in 32 bits, and wraps on a large tensor"
            remedy = "cast the first factor to 64 bits, and keep the offset in 64-bit variables"
            yield Finding(span, message, related, remedy, subject=offset, variant="product")
        else:
            holder = f"`{value.name}`" if value.name else "this cast"
            message = f"{holder} cuts a 64-bit GM offset to `{value.type}`"
            yield Finding(span, message, related, "keep the offset in 64 bits", subject=offset, variant="narrowed")
