"""A tail reaches a `tle.dsa` buffer through a mask and not through `sizes`.

## Why it matters
On KL3 a masked load hides the extent of the transfer, and the compiler rejects the kernel when such a load feeds a dsa
buffer. The buffer stays full size; `sizes` shortens the copy.

## Example
```python
import triton
import triton.experimental.tle.language as tle
import triton.language as tl

@triton.jit
def copy(x, y, n, BLOCK: tl.constexpr):
    start = tl.program_id(0) * BLOCK
    i = tl.arange(0, BLOCK)
    left = tl.minimum(n - start, BLOCK)
    buffer = tle.dsa.alloc([BLOCK], tl.float32, tle.dsa.UNI_SRAM)
    tle.dsa.copy(tl.load(x + start + i, mask=i < left), buffer)
    tle.dsa.copy(buffer, y + start + i, sizes=[left])
```
Use instead:
```python
import triton
import triton.experimental.tle.language as tle
import triton.language as tl

@triton.jit
def copy(x, y, n, BLOCK: tl.constexpr):
    start = tl.program_id(0) * BLOCK
    i = tl.arange(0, BLOCK)
    left = tl.minimum(n - start, BLOCK)
    buffer = tle.dsa.alloc([BLOCK], tl.float32, tle.dsa.UNI_SRAM)
    tle.dsa.copy(x + start + i, buffer, sizes=[left])
    tle.dsa.copy(buffer, y + start + i, sizes=[left])
```

## Not reported
Masks in kernels without dsa buffers, and masked loads that do not go into one.

## Fix
Copies from the pointers with `sizes=`. Refused when the padding could be read. Upstream Triton cannot run `tle.dsa`,
so the rewrite stays unverified and needs `--unsafe-fixes`.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from kernlint.analyzer.findings import Finding
from kernlint.analyzer.triton.analyses.dsa import copies_in
from kernlint.analyzer.triton.ir.accesses import PointerAccess, tensors_of
from kernlint.analyzer.triton.ir.values import TritonOp, TritonValue, reachable
from kernlint.analyzer.triton.model import JitFunction, TritonFile
from kernlint.checks.registry import Group, rule


@dataclass(frozen=True)
class MaskedFeed:
    """A masked load whose result goes into a buffer, or a copy that is given a mask."""

    kernel: JitFunction
    mask: TritonValue
    consumer: TritonValue
    load: PointerAccess | None


@rule("masked-dsa-tail", Group.CORRECTNESS, targets=("kl3",))
def check(file: TritonFile) -> Iterator[Finding]:
    for kernel in file.kernels:
        for feed in _masked_feeds(kernel):
            load = feed.load
            what = (
                f"a masked load of `{load.tensor_label}` feeds a dsa buffer" if load else "a dsa copy is given a mask"
            )
            yield Finding(
                load.call.span if load else feed.consumer.span,
                f"{what}, which the KL3 compiler rejects",
                related=[(feed.consumer.span, "it goes into the buffer here")] if load else (),
                help="copy from the pointers, and pass the tail as `sizes=[...]`",
                subject=feed,
            )


def _masked_feeds(kernel: JitFunction) -> Iterator[MaskedFeed]:
    feeds = [(copy.call, copy.source) for copy in copies_in(kernel) if not tensors_of(copy.destination)]
    feeds += [(call, call.args[0]) for call in kernel.trace.calls if call.callee == "dsa.to_buffer" and call.args]
    loads = {access.call: access for access in kernel.accesses if access.kind == "load"} if feeds else {}
    for consumer, source in feeds:
        for value in reachable([source], _moved_from):
            if value in loads and (mask := loads[value].mask):
                yield MaskedFeed(kernel, mask, consumer, loads[value])
    for copy in copies_in(kernel):
        if mask := copy.call.argument(None, "mask"):
            yield MaskedFeed(kernel, mask, copy.call, None)


def _moved_from(value: TritonValue) -> tuple[TritonValue, ...]:
    if value.op is TritonOp.CHOICE:
        return value.args[1:]
    return (
        value.args[:1]
        if value.op in (TritonOp.CAST, TritonOp.VIEW) or value.callee in ("reshape", "trans", "to")
        else ()
    )
