"""A copy or vector operation starts at a UB offset that is not a multiple of 32 bytes.

## Why it matters
Copies, vector calls and aligned register accesses address UB in 32-byte blocks. Any other offset faults on the device.
It typically comes from packing rows without padding, from placing a second tensor by hand, or from filling the padding
after a row with `Duplicate(row[n], 0, aligned - n)`.

## Example
```cpp
__global__ __aicore__ void halves()
{
    TPipe pipe;
    TBuf<TPosition::VECCALC> buffer;
    pipe.InitBuffer(buffer, 1024);
    LocalTensor<float> both = buffer.Get<float>();
    Duplicate(both[100], 1.0f, 100);
}
```
Use instead:
```cpp
__global__ __aicore__ void halves()
{
    TPipe pipe;
    TBuf<TPosition::VECCALC> buffer;
    pipe.InitBuffer(buffer, 1024);
    LocalTensor<float> both = buffer.Get<float>();
    Duplicate(both[104], 1.0f, 100);
}
```

## Not reported
Offsets that depend on the host or on an unbound type, unless a vector call's count or a test around it shows a
remainder; `kernlint sim --sweep` tries such shapes. Tensors whose own start is not known, and accesses that need no
whole block: `GetValue`, `SetValue`, the results of reductions, and unaligned, broadcast or one-element register
accesses.
"""

from collections.abc import Iterator
from typing import NamedTuple

from kernlint.analyzer.ascend.analyses.ragged_lengths import is_ragged
from kernlint.analyzer.ascend.api import BLOCK_BYTES, OpKind, Trait
from kernlint.analyzer.ascend.ir.conditions import Guards
from kernlint.analyzer.ascend.ir.events import Op
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.ascend.ir.objects import Ref
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.findings import Finding
from kernlint.analyzer.symbolic.normal_form import polynomial_of, slope
from kernlint.analyzer.symbolic.polynomials import Polynomial
from kernlint.checks.registry import Group, rule

_PADDING = "start at the block before it, under a mask, or let `DataCopyPad` write the padding"


class _Misalignment(NamedTuple):
    op: Op
    ref: Ref
    offset: int | None
    """In bytes, or less a multiple of 32 that is not constant. None if it is known only not to be such a multiple."""
    second_pass: bool


@rule("unaligned-ub-offset", Group.CORRECTNESS)
def check(unit: TracedUnit) -> Iterator[Finding]:
    for op, ref, offset, second_pass in (found for kernel in unit.kernels for found in _misalignments(kernel)):
        if span := op.span_in(unit.source.path):
            past = "partway" if offset is None else f"{offset % BLOCK_BYTES} bytes"
            when = " in the second pass" if second_pass else ""
            yield Finding(
                span,
                f"`{op.spelling}` starts {past} into a 32-byte block of `{ref.memory.name}`{when}",
                help=_PADDING if offset is None else "round the offset, or the pitch of the rows, up to 32 bytes",
                origin=op.span,
            )


def _misalignments(kernel: Kernel) -> Iterator[_Misalignment]:
    guards = Guards()
    for op in kernel.ops(OpKind.LOAD, OpKind.STORE, OpKind.COMPUTE, OpKind.REGISTER):
        for ref in op.writes + op.reads:
            if ref.offset.const == 0 or ref.memory.space != "ubuf" or ref.memory.owner is None:
                continue
            if ref.offset.is_loaded or not _needs_whole_blocks(op):
                continue
            # The vendor's own code for chips without `DataCopyPad` copies a last block that ends with the row.
            is_judged = op.kind is OpKind.COMPUTE and ref.offset.const is None
            if is_judged and is_ragged(polynomial_of(ref.offset), op, ref, guards):
                yield _Misalignment(op, ref, None, False)
            found = _misalignment(op, ref) if ref.element.size or ref.offset.const is not None else None
            if found and not any(
                constraint.varies_in(loop) for constraint in guards.of(op) for loop in op.loops if found.second_pass
            ):
                yield found


def _needs_whole_blocks(op: Op) -> bool:
    if op.kind is OpKind.REGISTER:
        modes = [mode for mode in op.modes[1:] if not mode.startswith("POST_MODE") and mode != "DIST_NORM"]
        has_address_register = any(register.kind == "address" for register in op.sources)
        is_mask = any(register.kind == "mask" and register is not op.mask for register in op.targets)
        return op.has(Trait.ALIGNED) and not (modes or has_address_register or is_mask)
    return op.kind is not OpKind.COMPUTE or op.has(Trait.ALIGNED)


def _misalignment(op: Op, ref: Ref) -> _Misalignment | None:
    offset = polynomial_of(ref.offset)
    ragged = Polynomial({term: factor for term, factor in offset.terms.items() if factor % BLOCK_BYTES})
    if ragged.constant:
        return _Misalignment(op, ref, offset.constant_term, False)
    for loop in op.loops if ragged.terms else ():
        stride = slope(ragged, loop.iteration)
        if stride is not None and stride.constant and loop.may_repeat:
            start = (ragged - stride * polynomial_of(loop.iteration)).constant
            if start is not None and loop.trips is not None:
                return _Misalignment(op, ref, start or stride.constant, start == 0)
    return None
