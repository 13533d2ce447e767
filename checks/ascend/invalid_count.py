"""A compute call is given a count, mask or row length that the chip cannot process in full.

## Why it matters
The device skips the rest without a word:

- The 910B compares whole repeats of 256 bytes, and leaves the bits of a shorter tail unwritten.
- A mask covers one repeat, which has 64 lanes of `float` and 128 of `half`.
- The 910B repeats a row with `Broadcast` only if the row is whole 32-byte blocks.
- The 910B's `And` and `Or` count 16-bit lanes even in 32-bit tensors, so the usual count covers half of them.

## Example
```cpp
__aicore__ inline void Scale(LocalTensor<float> rows)
{
    Muls(rows, rows, 2.0f, 96, 1, {1, 1, 8, 8});
}
```
Use instead:
```cpp
__aicore__ inline void Scale(LocalTensor<float> rows)
{
    Muls(rows, rows, 2.0f, 96);
}
```

## Not reported
Counts and types that are not constant, and masks in a kernel that switches to counter mode. The count of `And` and `Or`
is reported only if another call uses the same one for the same tensor. What only one chip lacks is reported if the file
is [built for that chip](../configuration.md#targets). `kernlint sim` checks every call that runs.
"""

from collections.abc import Iterator
from functools import partial

from kernlint.analyzer.ascend.analyses.compute_calls import breaches
from kernlint.analyzer.ascend.api import BLOCK_BYTES, VECTOR_BYTES, Limit, MemoryExtent, OpKind, Role, Trait
from kernlint.analyzer.ascend.ir.events import Op
from kernlint.analyzer.ascend.ir.objects import Held, Object, Ref
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.findings import Finding
from kernlint.analyzer.symbolic.normal_form import polynomial_of
from kernlint.analyzer.symbolic.values import Value
from kernlint.analyzer.targets import Target
from kernlint.checks.registry import Group, rule


@rule("invalid-count", Group.CORRECTNESS)
def check(unit: TracedUnit) -> Iterator[Finding]:
    for op, message, (*_, chip) in breaches(unit, partial(_objection, unit)):
        if op.api.demands(chip, Limit.HALF_WORD_LANES) and op.element_count is not None:
            advice = "reinterpret the tensors as `uint16_t`, and double the count"
        elif op.api.extent is MemoryExtent.COUNT:
            advice = "use the form that takes a count, or more repeats"
        else:
            advice = "round the length up, and make room for it in the buffers"
        yield Finding(op.span, message, help=advice)


def _objection(unit: TracedUnit, op: Op, chip: Target) -> str | None:
    if op.kind is not OpKind.COMPUTE:
        return None
    call, tensors = op.api, op.writes + op.reads
    if call.extent is MemoryExtent.COUNT and len(op.args) > len(call.operands) + 1:
        return _too_many_lanes(unit, op, tensors)
    size = op.reads[0].element.size if op.reads else None
    if size is None:
        return None
    if call.demands(chip, Limit.WHOLE_REPEATS) and len(op.args) == len(call.operands):
        count = _number(op.args[-1]) if isinstance(op.args[2], Ref) or Role.SCALAR in call.operands else None
        if count and (tail := count % (VECTOR_BYTES // size)):
            return f"`{op.spelling}` skips the last {tail} of its {count} elements, which do not fill 256 bytes"
    if size == 4 and call.demands(chip, Limit.HALF_WORD_LANES) and _counts_elements(unit, op):
        return f"`{op.spelling}` counts 16-bit lanes, so it covers half of these 32-bit elements"
    if call.demands(chip, Limit.BLOCK_ROWS) and (length := _repeated_row(op)) and length * size % BLOCK_BYTES:
        return f"`{op.spelling}` repeats a row of {length * size} bytes, which is not whole 32-byte blocks"
    return None


def _number(held: Held) -> int | None:
    return held.const if isinstance(held, Value) and isinstance(held.const, int) else None


def _too_many_lanes(unit: TracedUnit, op: Op, tensors: tuple[Ref, ...]) -> str | None:
    mask, sizes = _number(op.args[len(op.api.operands) - 1]), [each.element.size or 0 for each in tensors]
    if mask is None or not all(sizes) or mask <= (lanes := VECTOR_BYTES // max(sizes)):
        return None
    ignores_it = any(isinstance(arg, Value) and arg.const == 0 for arg in op.template_args)
    if ignores_it or any(each.has(Trait.SETS_MASK) for each in unit.kernel_of(op).ops(OpKind.OTHER)):
        return None
    return f"`{op.spelling}` is given a mask of {mask} lanes, but a repeat has {lanes}"


def _counts_elements(unit: TracedUnit, op: Op) -> bool:
    """Whether another call takes the same count to mean 32-bit elements of one of this call's tensors."""
    if op.element_count is None:
        return False
    count, memories = polynomial_of(op.element_count), {each.memory for each in op.writes + op.reads}
    for other in unit.kernel_of(op).ops(OpKind.COMPUTE, OpKind.LOAD, OpKind.STORE):
        theirs = other.copy.count if other.copy else other.element_count
        shares = any(each.memory in memories and each.element.size == 4 for each in other.writes + other.reads)
        if theirs is not None and shares and other.api.limits != op.api.limits and polynomial_of(theirs) == count:
            return True
    return False


def _repeated_row(op: Op) -> int | None:
    """The length of a single row that is broadcast to several."""
    shapes = [arg for arg in op.args[2:4] if isinstance(arg, Object) and arg.kind == "array"]
    if len(shapes) != 2 or any(shape.fields.keys() != {"[0]", "[1]"} for shape in shapes):
        return None
    # A trace keeps an array's last contents, so one that is assigned to says nothing about this call.
    cells = [shape.fields[index] for shape in shapes for index in ("[0]", "[1]")]
    if any(not isinstance(cell.value, Value) or not _is_initial(cell.value, op) for cell in cells):
        return None
    rows, _, given_rows, length = (_number(cell.value) for cell in cells)
    return length if given_rows == 1 and rows is not None and rows > 1 and length != 1 else None


def _is_initial(value: Value, op: Op) -> bool:
    return value.span is None or value.span.path != op.span.path or value.span.start < op.span.start
