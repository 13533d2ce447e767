"""Device code uses a part of C++ that the vendor's compiler does not have for the device.

## Why it matters
A build for the CPU accepts all of these, and the vendor's compiler none:

- virtual functions, exceptions, `typeid`, `dynamic_cast`, `new` and `delete`, and recursion at run time;
- an entry point that returns a value, is a member, or takes a reference;
- on the 910B and the 310P, a cast to or from `double`, or between a floating-point and an unsigned type. The vendor's
  documents do not list these two; they come from its compiler's messages, as users report them.

## Example
```cpp
__aicore__ inline uint32_t Gcd(uint32_t a, uint32_t b)
{
    return b == 0 ? a : Gcd(b, a % b);
}
```
Use instead:
```cpp
__aicore__ inline uint32_t Gcd(uint32_t a, uint32_t b)
{
    while (b != 0) {
        uint32_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}
```

## Not reported
Recursion in templates and `constexpr` functions; placement `new`; casts of constants; conversions that are not written
as a cast; code under an `#if`.
"""

from collections.abc import Iterator

from kernlint.analyzer.ascend.dialect.language import unsupported_features
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.findings import Finding
from kernlint.checks.registry import Group, rule


@rule("unsupported-cpp", Group.CORRECTNESS)
def check(unit: TracedUnit) -> Iterator[Finding]:
    return (violation.finding for violation in unsupported_features(unit))
