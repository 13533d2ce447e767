"""A compute call is given a count or a row length that the chip cannot process in full.

## Why it matters
The device skips the rest without a word:

- The 910B compares whole repeats of 256 bytes, and leaves the bits of a shorter tail unwritten.
- The 910B repeats a row with `Broadcast` only if the row is whole 32-byte blocks.
- The 910B's `And` and `Or` count 16-bit lanes even in 32-bit tensors, so the usual count covers half of them.

## Example
```cpp
// kernlint: target=ascend910b
__aicore__ inline void Positive(LocalTensor<uint8_t> bits, LocalTensor<float> values)
{
    CompareScalar(bits, values, 0.0f, CMPMODE::GT, 100);
}
```
Use instead:
```cpp
// kernlint: target=ascend910b
__aicore__ inline void Positive(LocalTensor<uint8_t> bits, LocalTensor<float> values)
{
    CompareScalar(bits, values, 0.0f, CMPMODE::GT, 128);
}
```

## Not reported
Files that are not known to be [built for the 910B](../configuration.md#targets), and counts and types that are not
constant. The count of `And` and `Or` is reported only if another call uses the same one for the same tensor. Masks and
repeats are left to `out-of-range-argument`. `kernlint sim` checks every call that runs.
"""

from collections.abc import Iterator
from functools import partial

from kernlint.analyzer.ascend.analyses.compute_calls import breaches
from kernlint.analyzer.ascend.api import BLOCK_BYTES, VECTOR_BYTES, Limit, OpKind, Role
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
        if op.api.demands(chip, Limit.HALF_WORD_LANES):
            advice = "reinterpret the tensors as `uint16_t`, and double the count"
        else:
            advice = "round the length up, and make room for it in the buffers"
        yield Finding(op.span, message, help=advice)


def _objection(unit: TracedUnit, op: Op, chip: Target) -> str | None:
    if op.kind is not OpKind.COMPUTE:
        return None
    call, size = op.api, op.reads[0].element.size if op.reads else None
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
