"""Device code calls a function that lacks `__aicore__`, or uses the standard library's containers, streams or heap.

## Why it matters
A function without a qualifier exists only on the host, and the device has no standard library at run time. The
vendor's compiler rejects both, though a build for the CPU accepts them.

## Example
```cpp
inline uint32_t Tiles(uint32_t length) { return (length + 255) / 256; }

__global__ __aicore__ void count(__gm__ uint32_t* tiles, uint32_t length)
{
    *tiles = Tiles(length);
}
```
Use instead:
```cpp
__aicore__ inline uint32_t Tiles(uint32_t length) { return (length + 255) / 256; }

__global__ __aicore__ void count(__gm__ uint32_t* tiles, uint32_t length)
{
    *tiles = Tiles(length);
}
```

## Not reported
`constexpr` functions; functions with a macro among their specifiers, or with an overload for the device; type traits
and other parts of the library that can be `constexpr`, such as `std::min`; code under an `#if`.

## Fix
Adds `__aicore__` to a function of the same file that only device code names, and that calls nothing itself.
"""

from collections.abc import Iterator

from kernlint.analyzer.ascend.dialect.host_code import host_calls
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.findings import Finding
from kernlint.checks.registry import Group, rule


@rule("host-call-in-kernel", Group.CORRECTNESS)
def check(unit: TracedUnit) -> Iterator[Finding]:
    return (violation.finding for violation in host_calls(unit))
