"""A `DataCopy` count does not come to whole 32-byte blocks, so the copy drops its last elements.

## Why it matters
`DataCopy(dst, src, count)` silently rounds its length down to 32 bytes, and copies nothing at all below that. Rounding
the count up instead would overwrite the neighbouring GM in a store.

## Example
```cpp
__aicore__ inline void Store(GlobalTensor<float> dst, LocalTensor<float> sums)
{
    DataCopy(dst, sums, 100);
}
```
Use instead:
```cpp
__aicore__ inline void Store(GlobalTensor<float> dst, LocalTensor<float> sums)
{
    DataCopyPad(dst, sums, DataCopyExtParams{1, 100 * sizeof(float), 0, 0, 0});
}
```

## Not reported
Counts that come from the host, which may have aligned them, and counts that are right for some choice of an unbound
element type.
"""

from collections.abc import Iterator

from kernlint.analyzer.ascend.api import BLOCK_BYTES, OpKind
from kernlint.analyzer.ascend.ir.events import Op
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.findings import Finding
from kernlint.analyzer.symbolic.normal_form import polynomial_of
from kernlint.checks.registry import Group, rule

_LARGEST_ELEMENT = 8


@rule("truncated-copy", Group.CORRECTNESS)
def check(unit: TracedUnit) -> Iterator[Finding]:
    for op in (op for kernel in unit.kernels for op in _truncated_copies(kernel)):
        length = op.copy.row_bytes.integer if op.copy else None
        outcome = (
            "drops its last elements" if length is None else f"moves {length - length % BLOCK_BYTES} of {length} bytes"
        )
        if span := op.span_in(unit.source.path):
            yield Finding(
                span,
                f"`DataCopy` rounds its length down to 32 bytes, so it {outcome}",
                help="use `DataCopyPad`, which takes the length in bytes",
            )


def _truncated_copies(kernel: Kernel) -> Iterator[Op]:
    """Each `DataCopy(dst, src, count)` whose count never comes to whole blocks."""
    for op in kernel.ops(OpKind.LOAD, OpKind.STORE):
        count = op.copy.count if op.copy else None
        if op.copy is not None and count is not None:
            # For an unbound `T`, only a count that is wrong for every type.
            length = polynomial_of(count) * (op.copy.ub.element.size or _LARGEST_ELEMENT)
            rest = length - length.constant_term
            if length.constant_term % BLOCK_BYTES and rest.is_multiple_of(BLOCK_BYTES):
                yield op
