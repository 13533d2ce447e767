"""A buffer is filled for fewer elements than are then stored from it.

## Why it matters
UB is not cleared between kernels. Where the fill covers the true length and the store the padded one, the padding in GM
gets whatever an earlier kernel left behind. Code that sums or compares the padded table then reads garbage.

## Example
```cpp
__global__ __aicore__ void clear(GM_ADDR table, uint32_t bins)
{
    TPipe pipe;
    TBuf<TPosition::VECCALC> buffer;
    uint32_t padded = (bins + 7) / 8 * 8;
    pipe.InitBuffer(buffer, padded * sizeof(float));
    GlobalTensor<float> tableGm;
    tableGm.SetGlobalBuffer((__gm__ float*)table);
    Duplicate(buffer.Get<float>(), 0.0f, bins);
    PipeBarrier<PIPE_ALL>();
    DataCopy(tableGm, buffer.Get<float>(), padded);
}
```
Use instead:
```cpp
__global__ __aicore__ void clear(GM_ADDR table, uint32_t bins)
{
    TPipe pipe;
    TBuf<TPosition::VECCALC> buffer;
    uint32_t padded = (bins + 7) / 8 * 8;
    pipe.InitBuffer(buffer, padded * sizeof(float));
    GlobalTensor<float> tableGm;
    tableGm.SetGlobalBuffer((__gm__ float*)table);
    Duplicate(buffer.Get<float>(), 0.0f, padded);
    PipeBarrier<PIPE_ALL>();
    DataCopy(tableGm, buffer.Get<float>(), padded);
}
```

## Not reported
Lengths that are not known to be related, such as two tiling fields, and buffers that anything else writes, other than
the scalar unit at an index from data. `kernlint sim` finds those.
"""

from collections.abc import Iterator

from kernlint.analyzer.ascend.analyses.whole_kernels import has_heirs
from kernlint.analyzer.ascend.api import OPAQUE_KINDS, OpKind, Trait
from kernlint.analyzer.ascend.ir.events import Op
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.ascend.ir.objects import Object, Ref
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.cpp.types import size_of
from kernlint.analyzer.findings import Finding
from kernlint.analyzer.symbolic.normal_form import Atom, polynomial_of
from kernlint.analyzer.symbolic.opcodes import Opcode
from kernlint.analyzer.symbolic.polynomials import Polynomial
from kernlint.checks.registry import Group, rule


@rule("partly-cleared-buffer", Group.CORRECTNESS)
def check(unit: TracedUnit) -> Iterator[Finding]:
    for kernel in unit.kernels:
        for fill, store in _short_fills(kernel) if kernel.complete else ():
            if span := store.span_of_fault(unit.source.path, fill):
                count = " ".join(fill.argument(len(fill.args) - 1).text.split())
                yield Finding(
                    span,
                    f"`{store.spelling}` stores more of `{store.reads[0].memory.name}` than the `{count}` elements "
                    "that were filled, and the rest is whatever UB held",
                    related=[(fill.span, "filled here")],
                    help="fill the whole length that is stored, or store only what was filled",
                    origin=store.span,
                )


def _short_fills(kernel: Kernel) -> Iterator[tuple[Op, Op]]:
    for fill in (op for op in kernel.ops(OpKind.COMPUTE) if op.has(Trait.FILLS)):
        target, count = fill.writes[0], fill.element_count
        if count is None or (owner := target.memory.owner) is None or not owner.is_tracked:
            continue
        filled = polynomial_of(count) * polynomial_of(size_of(target.element))
        for store in kernel.ops(OpKind.STORE):
            copy = store.copy
            if copy is None or copy.ub.memory.owner is not owner or store.order < fill.order:
                continue
            is_same_start = polynomial_of(copy.ub.offset) == polynomial_of(target.offset)
            is_longer = is_same_start and _exceeds(polynomial_of(copy.row_bytes), filled)
            if is_longer and _is_only_writer(kernel, fill, owner):
                yield fill, store


def _exceeds(stored: Polynomial[Atom], filled: Polynomial[Atom]) -> bool:
    """Whether one length is the other rounded up, or has more added to it."""
    if (rest := stored - filled) != 0 and all(factor > 0 for factor in rest.terms.values()):
        return True
    for atom in (atom for atom in stored.atoms() if atom.op is Opcode.CEIL_DIV):
        (total, unit), scale = atom.operands, stored.divided_by(Polynomial.of(atom))
        if scale is not None and filled * unit == total * scale:
            return True
    return False


def _is_only_writer(kernel: Kernel, fill: Op, owner: Object) -> bool:
    for op in kernel.ops():
        given = (op.receiver, *op.args) if op.kind in (*OPAQUE_KINDS, OpKind.OTHER) else op.writes
        refs = (each for each in given if isinstance(each, Ref))
        for ref in (ref for ref in refs if any(each.owner is owner for each in ref.memory.candidates)):
            if op is not fill and not (op.kind is OpKind.SET_VALUE and ref.offset.is_loaded):
                return False
    return any(each.buffer is owner for each in kernel.allocations) and not has_heirs(kernel)
