"""A compute call's destination or scratch tensor overlaps a source in a way that the chip forbids.

## Why it matters
The vector unit works through its operands 256 bytes at a time. If the destination runs ahead of a source in the same
memory, as when it starts later or has wider elements, later steps read results in place of inputs. Some library
functions keep intermediate results in their destination, so they cannot work in place at all: on the 910B, an in-place
`Silu` gives 1 everywhere. A math function overwrites its scratch tensor before it has finished with its operands.

## Example
```cpp
__aicore__ inline void Widen(LocalTensor<float> values)
{
    LocalTensor<half> loaded = values.ReinterpretCast<half>();
    Cast(values, loaded, RoundMode::CAST_NONE, 1024);
}
```
Use instead:
```cpp
__aicore__ inline void Widen(LocalTensor<float> values)
{
    LocalTensor<half> loaded = values.ReinterpretCast<half>()[1024];
    Cast(values, loaded, RoundMode::CAST_NONE, 1024);
}
```

## Not reported
Offsets and counts that are not constant, unless the call can never work in place; the forms with masks and strides; a
destination that trails its source; and functions such as `Tanh` and `Erf`, whose pages forbid working in place but
which get it right. `kernlint sim` checks every call that runs.
"""

from collections.abc import Iterator

from kernlint.analyzer.ascend.analyses.compute_calls import breaches
from kernlint.analyzer.ascend.api import VECTOR_BYTES, Limit, MemoryExtent, Role, Trait
from kernlint.analyzer.ascend.ir.events import Op
from kernlint.analyzer.ascend.ir.objects import Ref
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.findings import Finding
from kernlint.analyzer.symbolic.normal_form import polynomial_of
from kernlint.analyzer.targets import Target
from kernlint.checks.registry import Group, rule


@rule("overlapping-operands", Group.CORRECTNESS)
def check(unit: TracedUnit) -> Iterator[Finding]:
    for op, message, _ in breaches(unit, _objection):
        yield Finding(op.span, message, help="give the two tensors memory of their own")


def _objection(op: Op, chip: Target) -> str | None:
    if not op.api.limits or not op.reads:
        return None
    call, result = op.api, op.writes[0]
    if call.demands(chip, Limit.SCRATCH_APART) and _works_in_an_operand(op):
        return f"`{op.spelling}` overwrites its scratch tensor, which is also one of its operands"
    for source in op.reads:
        lead = _lead(result, source)
        if lead == 0 and _needs_two_tensors(op, chip, source):
            return f"`{op.spelling}` cannot work in place"
        if lead is not None and call.extent is MemoryExtent.COUNT and _overtakes(op, result, source, lead):
            return f"`{op.spelling}` overwrites elements of `{source.memory.name}` that it has yet to read"
    return None


def _lead(first: Ref, second: Ref) -> int | None:
    """How many bytes after the second tensor the first starts, if they are in one allocation."""
    if first.memory is not second.memory or first.memory.alternatives:
        return None
    return 0 if first.offset is second.offset else (polynomial_of(first.offset) - polynomial_of(second.offset)).constant


def _works_in_an_operand(op: Op) -> bool:
    *operands, scratch = op.writes + op.reads
    is_scratch = op.has(Trait.SMALL_SCRATCH) and scratch.element.name == "uint8_t"
    return is_scratch and any(_lead(scratch, each) == 0 for each in operands)


def _needs_two_tensors(op: Op, chip: Target, source: Ref) -> bool:
    if op.api.demands(chip, Limit.FLOATS_NOT_IN_PLACE):
        return source.element.name == "float"
    is_on_a_matrix = op.api.demands(chip, Limit.BLOCK_ROWS)  # Whether it can depends on its parameters.
    return op.api.demands(chip, Limit.NOT_IN_PLACE) and Role.SOURCE in op.api.operands and not is_on_a_matrix


def _overtakes(op: Op, result: Ref, source: Ref, lead: int) -> bool:
    count = op.element_count.const if op.element_count is not None else None
    written, read = result.element.size, source.element.size
    if not isinstance(count, int) or written is None or read is None:
        return False
    is_scalar = Role.SCALAR in op.api.operands and source is not op.reads[Role.UPDATED in op.api.operands]
    if is_scalar or lead >= count * read or -lead >= count * written:
        return False
    lanes = VECTOR_BYTES // max(written, read)
    # After `done` elements, the results end at `lead + done * written` and the unread source starts at `done * read`.
    steps = (lanes, (count - 1) // lanes * lanes) if count > lanes else ()
    return (lead > 0 and written == read) or any(lead + done * written > done * read for done in steps)
