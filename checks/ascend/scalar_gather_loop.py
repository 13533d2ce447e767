"""A scalar loop reads an index and then accesses one element at it.

## Why it matters
Each element costs two dependent scalar accesses while the vector unit idles. SIMT threads, or `Gather` within UB, do
many at once. Short lists are fine this way, so the rule is off unless a profile shows a scalar bound.

## Example
```cpp
__aicore__ inline void Gather(GlobalTensor<float> table, LocalTensor<int32_t> index, LocalTensor<float> out, uint32_t n)
{
    for (uint32_t i = 0; i < n; i++) {
        out.SetValue(i, table.GetValue(index.GetValue(i)));
    }
}
```
Use instead:
```cpp
__simt_vf__ inline void Gather(__gm__ float* table, __gm__ int32_t* index, __gm__ float* out, uint32_t n)
{
    for (uint32_t i = Simt::GetThreadIdx(); i < n; i += Simt::GetThreadNum()) {
        out[i] = table[index[i]];
    }
}
```

## Fix
On the 950, the loop's body moves into a SIMT function, and 512 threads share its passes. It is applied only where the
model finds that faster. [Loops in threads](../threads.md) says what is proved, and what is refused.

## Not reported
Loops that copy a whole row for each index, loops of at most 16 passes, and SIMT code.
"""

from collections.abc import Iterator

from kernlint.analyzer.ascend.analyses.scalar_loops import ScalarLoop, scalar_loops
from kernlint.analyzer.ascend.api import BLOCK_BYTES, OpKind
from kernlint.analyzer.ascend.ir.events import Loop, Op
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.findings import Finding
from kernlint.checks.registry import Group, rule


@rule("scalar-gather-loop", Group.PEDANTIC)
def check(unit: TracedUnit) -> Iterator[Finding]:
    for kernel in unit.kernels:
        for loop, index, access in _indexed_accesses(kernel):
            table = access.copy.gm if access.copy else (access.reads or access.writes)[0]
            yield Finding(
                access.span,
                f"`{table.memory.name}` is accessed one index at a time",
                related=[(index.span, "the index is read here"), (loop.header, "in this loop")],
                help="let SIMT threads read GM directly, or use `Gather` within UB",
                subject=ScalarLoop(kernel, loop),
            )


def _indexed_accesses(kernel: Kernel) -> Iterator[tuple[Loop, Op, Op]]:
    """A loop, the read of an index in it, and an access of one element or block at that index."""
    for loop in scalar_loops(kernel):
        ops = loop.ops()
        indices = {op.result: op for op in ops if op.kind is OpKind.GET_VALUE and loop.changes(op.reads[0].offset)}
        for op in ops if indices else ():
            small_copy = op.copy and op.copy.row_bytes.const is not None and not op.copy.row_bytes.exceeds(BLOCK_BYTES)
            if small_copy or op.kind in (OpKind.GET_VALUE, OpKind.SET_VALUE):
                offset = op.copy.gm.offset if op.copy else (op.reads or op.writes)[0].offset
                index = next((indices[part] for part in offset.walk() if part in indices), None)
                if index is not None:
                    yield loop, index, op
                    break
