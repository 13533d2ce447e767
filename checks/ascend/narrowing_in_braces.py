"""A braced list has an item that the integer which it fills cannot always hold.

## Why it matters
C++ forbids a narrowing conversion in braces, unless the item is a constant expression that fits. g++ only warns, so
such a kernel builds for the CPU. The vendor's compiler is built on clang, for which it is an error. The rule
knows the parameters of copies and repeats, arrays of integers, and structures without methods.

## Example
```cpp
__aicore__ inline void Store(GlobalTensor<float> dst, LocalTensor<float> src, uint32_t count)
{
    DataCopy(dst, src, DataCopyParams{1, count % 4096 / 8, 0, 0});
}
```
Use instead:
```cpp
__aicore__ inline void Store(GlobalTensor<float> dst, LocalTensor<float> src, uint32_t count)
{
    DataCopy(dst, src, DataCopyParams{1, static_cast<uint16_t>(count % 4096 / 8), 0, 0});
}
```

## Not reported
Constant expressions that fit; lists in parentheses; items whose type depends on an unbound template parameter or an
unseen header; code under an `#if`. The strides of `DataCopyExtParams` are `int64_t` on the 950 and `uint32_t` on other
chips, so they are reported only if they narrow on every chip that the file may be built for.

## Fix
Adds a `static_cast`, where the item's range is proved to fit. `bounds` in the configuration can supply the range.
"""

from collections.abc import Iterator

from kernlint.analyzer.ascend.dialect.narrowing import narrowings
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.findings import Finding
from kernlint.checks.registry import Group, rule


@rule("narrowing-in-braces", Group.CORRECTNESS)
def check(unit: TracedUnit) -> Iterator[Finding]:
    return (violation.finding for violation in narrowings(unit))
