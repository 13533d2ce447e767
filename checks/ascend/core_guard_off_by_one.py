"""A guard for idle cores lets one core too many through.

## Why it matters
Core indices start at 0, so with `n` working cores, core `n` is the first idle one. `index > n` lets it work past the
end of the tensors. This is harmless only while the host launches exactly `n` cores.

## Example
```cpp
__global__ __aicore__ void clear(__gm__ float* flags, uint32_t usedCoreNum)
{
    if (GetBlockIdx() > usedCoreNum) {
        return;
    }
    flags[GetBlockIdx()] = 0.0f;
}
```
Use instead:
```cpp
__global__ __aicore__ void clear(__gm__ float* flags, uint32_t usedCoreNum)
{
    if (GetBlockIdx() >= usedCoreNum) {
        return;
    }
    flags[GetBlockIdx()] = 0.0f;
}
```

## Not reported
`>` against a last index, such as `n - 1` or `lastCore`; against `GetBlockNum()`, which no core's index reaches; and
against a value that is not known to be a count. A count is a quotient that rounds up, or a value from the host that is
named like one or used like one (`index == n - 1`). Nor is a guard reported if core `n` has a job of its own.

## Fix
Turns `>` into `>=`. It is verified only by a launch with more cores than the kernel uses, and is refused in a file
whose cores wait for each other.
"""

from collections.abc import Iterator

from kernlint.analyzer.ascend.core_guards import loose_guards
from kernlint.analyzer.ascend.unit import Unit
from kernlint.analyzer.findings import Finding
from kernlint.checks.registry import Group, rule


@rule("core-guard-off-by-one", Group.CORRECTNESS)
def check(unit: Unit) -> Iterator[Finding]:
    for guard in (guard for kernel in unit.kernels for guard in loose_guards(kernel)):
        yield Finding(
            guard.node.span,
            f"core number `{guard.limit.text}` passes this guard, though indices start at 0",
            help=f"compare with `{guard.strict_operator}`",
            subject=guard,
        )
