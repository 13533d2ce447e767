"""The counter that `UpdateMask` counts down is not set again for each pass of an outer loop.

## Why it matters
`UpdateMask(n)` subtracts a register's worth of lanes from `n`. The first row uses the counter up, so every later row
gets an empty mask: its results are zero or are never stored.

## Example
```cpp
__simd_vf__ inline void Clear(__ubuf__ float* to, uint16_t rows, uint32_t cols, uint32_t pitch)
{
    Reg::RegTensor<float> zero;
    Reg::Duplicate(zero, 0.0f);
    uint16_t chunks = (cols + 63) / 64;
    uint32_t left = cols;
    for (uint16_t r = 0; r < rows; r++) {
        for (uint16_t c = 0; c < chunks; c++) {
            Reg::MaskReg live = Reg::UpdateMask<float>(left);
            Reg::StoreAlign(to + r * pitch + c * 64, zero, live);
        }
    }
}
```
Use instead:
```cpp
__simd_vf__ inline void Clear(__ubuf__ float* to, uint16_t rows, uint32_t cols, uint32_t pitch)
{
    Reg::RegTensor<float> zero;
    Reg::Duplicate(zero, 0.0f);
    uint16_t chunks = (cols + 63) / 64;
    for (uint16_t r = 0; r < rows; r++) {
        uint32_t left = cols;
        for (uint16_t c = 0; c < chunks; c++) {
            Reg::MaskReg live = Reg::UpdateMask<float>(left);
            Reg::StoreAlign(to + r * pitch + c * 64, zero, live);
        }
    }
}
```

## Not reported
A counter that is set again in the outer loop, and one that is meant to span both loops: it starts from the outer
loop's own extent, or from the length of a whole tile that the loops walk without gaps.

Where only its name suggests that the counter is for one row, the finding is a warning.
"""

from collections.abc import Iterator

from kernlint.analyzer.ascend import heuristics
from kernlint.analyzer.ascend.analyses.tail_masks import Countdown, countdowns, is_at_most_one, only_counts_down
from kernlint.analyzer.ascend.api import OpKind
from kernlint.analyzer.ascend.ir.events import Loop
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.findings import Finding
from kernlint.analyzer.symbolic.facts import Fact, Guessed, Proved
from kernlint.analyzer.symbolic.guesses import assume
from kernlint.analyzer.symbolic.normal_form import Atom, polynomial_of
from kernlint.analyzer.symbolic.opcodes import Opcode
from kernlint.analyzer.symbolic.polynomials import Polynomial
from kernlint.analyzer.symbolic.values import Value
from kernlint.checks.registry import Group, rule


@rule("stale-mask-counter", Group.CORRECTNESS)
def check(unit: TracedUnit) -> Iterator[Finding]:
    for kernel in unit.kernels:
        for countdown in countdowns(kernel):
            outer, is_stale = _first_loop_without_reset(kernel, countdown)
            span = countdown.maker.span_of_fault(unit.source.path, outer) if outer else None
            if outer is None or span is None:
                continue
            name = countdown.counter.name
            finding = Finding(
                span,
                f"`{name}` is used up by the outer loop's first pass, so later passes get an empty mask",
                related=[(outer.header, f"this loop does not set `{name}` again")],
                help=f"set `{name}` at the top of each pass of the outer loop",
            )
            yield finding.assuming(is_stale) if isinstance(is_stale, Guessed) else finding


def _first_loop_without_reset(kernel: Kernel, countdown: Countdown) -> tuple[Loop | None, Fact[bool] | None]:
    """The outer loop that finds the counter used up in its second pass, and how well that is known."""
    cell, answer = countdown.maker.cells[0], None
    for outer in countdown.loop.loops:
        count = outer.carried.get(cell) if cell else None
        if count is None or not only_counts_down(outer.following[count], count):
            break
        if not only_counts_down(countdown.start, count):
            break
        is_for_one_pass = _is_for_one_pass(kernel, count.args[0], countdown, outer)
        if not assume(is_for_one_pass):
            break
        answer = answer if isinstance(answer, Guessed) else is_for_one_pass
        if outer.may_repeat and (outer.trips is None or not is_at_most_one(outer.trips)):
            return outer, answer
    return None, None


def _is_for_one_pass(kernel: Kernel, start: Value, countdown: Countdown, outer: Loop) -> Fact[bool] | None:
    """Whether a counter is meant for one pass of an outer loop, and not for all of them together."""
    inner, total = countdown.loop.trips, polynomial_of(start)
    if inner is None or outer.trips is None or not countdown.loop.may_repeat:
        return None
    if any(atom.op is Opcode.CEIL_DIV and atom.operands[0] == total for atom in polynomial_of(inner).atoms()):
        return Proved(True)
    row = polynomial_of(inner) * countdown.lanes
    if total.constant is not None:
        return None if row.constant is None else Proved(total.constant <= row.constant)
    if _inputs(total) & _inputs(polynomial_of(outer.trips)):
        return None
    if outer.trips.integer and total.is_multiple_of(outer.trips.integer):
        return None
    if _inputs(total) & _inputs(polynomial_of(inner)) or not _is_flat(countdown, outer):
        return Proved(True)
    may_span = inner.const is None or _is_whole_tile(kernel, start) or _is_split_index(countdown, outer)
    return heuristics.counts_one_row(start, outer.trips, by_default=not may_span)


def _inputs(polynomial: Polynomial[Atom]) -> set[Atom]:
    found = {
        atom
        for atom in polynomial.atoms()
        if atom.op is not Opcode.SYMBOL and (not atom.operands or atom.op is Opcode.FIELD)
    }
    nested = (part for atom in polynomial.atoms() if atom not in found for part in atom.operands)
    return found.union(*map(_inputs, nested))


def _is_flat(countdown: Countdown, outer: Loop) -> bool:
    """Whether the outer loop's next pass may go on where the inner loop stopped."""
    inner = countdown.loop
    assert inner.trips is not None
    for ref in (ref for op in inner.ops(OpKind.REGISTER) for ref in op.reads + op.writes):
        along, across = inner.stride(ref.offset), outer.stride(ref.offset)
        if along is not None and along != 0 and across is not None and across != along * polynomial_of(inner.trips):
            return False
    return True


def _is_split_index(countdown: Countdown, outer: Loop) -> bool:
    """Whether a third loop of fixed length hands the counter on as well, as when one index is split up."""
    third, cell = next(iter(outer.loops), None), countdown.maker.cells[0]
    return third is not None and cell in third.carried and third.trips is not None and third.trips.const is not None


def _is_whole_tile(kernel: Kernel, count: Value) -> bool:
    """Whether a count is the length of a whole copy."""
    copies = [op.copy for op in kernel.ops(OpKind.LOAD, OpKind.STORE) if op.copy and op.copy.rows.const == 1]
    inputs = _inputs(polynomial_of(count))
    return any(each.ub.offset.const == 0 and _inputs(polynomial_of(each.row_bytes)) & inputs for each in copies)
