"""The count of tiles rounds up, but the last tile's length is a remainder.

## Why it matters
When the tile divides the total, the remainder is 0, so the last tile, which is a whole one, is skipped. Shapes that are
powers of two hit exactly this case.

## Example
```cpp
__aicore__ inline void Fill(GlobalTensor<float> dst, LocalTensor<float> ones, uint64_t total)
{
    uint64_t tiles = (total + 1023) / 1024;
    for (uint64_t t = 0; t < tiles; t++) {
        uint32_t length = t == tiles - 1 ? total % 1024 : 1024;
        DataCopyPad(dst[t * 1024], ones, DataCopyExtParams{1, length * 4, 0, 0, 0});
    }
}
```
Use instead:
```cpp
__aicore__ inline void Fill(GlobalTensor<float> dst, LocalTensor<float> ones, uint64_t total)
{
    uint64_t tiles = (total + 1023) / 1024;
    for (uint64_t t = 0; t < tiles; t++) {
        uint32_t length = t == tiles - 1 ? total - t * 1024 : 1024;
        DataCopyPad(dst[t * 1024], ones, DataCopyExtParams{1, length * 4, 0, 0, 0});
    }
}
```

## Not reported
A remainder that a condition tests, other than to round the count up; those that share work among cores; and a count
that rounds down and is followed by a step for the tail.
"""

from collections.abc import Iterator

from kernlint.analyzer.ascend.tails import zero_tails
from kernlint.analyzer.ascend.unit import Unit
from kernlint.analyzer.findings import Finding
from kernlint.checks.registry import Group, rule


@rule("zero-length-tail", Group.CORRECTNESS)
def check(unit: Unit) -> Iterator[Finding]:
    for tail in (tail for kernel in unit.kernels for tail in zero_tails(kernel)):
        if span := tail.remainder.span:
            evidence = [(tail.last_pass.span, "the count of tiles rounds up"), (tail.use.span, "used as a length here")]
            yield Finding(
                span,
                f"the last tile's length, `{' '.join(span.text.split())}`, is 0 when that tile is a whole one",
                related=[(place, label) for place, label in evidence if place],
                help="take what the earlier tiles leave: `total - (tiles - 1) * tile`",
            )
