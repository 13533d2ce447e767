"""The count of tiles rounds up, but the last tile's length is a remainder.

## Why it matters
When the tile divides the total, the remainder is 0, so the last tile, which is a whole one, is skipped. Shapes that are
powers of two hit exactly this case. The count and the remainder may come from the host: from the operator's tiling
function, or from a function beside the kernel that fills the tiling or launches it.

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

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import NamedTuple, cast

from kernlint.analyzer.ascend.api import DEVICE_SPECIFIERS, OpKind
from kernlint.analyzer.ascend.host.remainders import with_host_remainders
from kernlint.analyzer.ascend.ir.conditions import constraint_of
from kernlint.analyzer.ascend.ir.events import Jump, Loop, Op
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.ascend.ir.objects import Ref
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.findings import Finding
from kernlint.analyzer.source import Span
from kernlint.analyzer.symbolic.normal_form import Atom, polynomial_of
from kernlint.analyzer.symbolic.opcodes import COMPARISONS, Opcode
from kernlint.analyzer.symbolic.polynomials import Polynomial
from kernlint.analyzer.symbolic.values import Value, walk_all
from kernlint.checks.registry import Group, rule

_TAKES_A_LENGTH = (OpKind.LOAD, OpKind.STORE, OpKind.COMPUTE, OpKind.UNKNOWN)


class _Division(NamedTuple):
    total: Polynomial[Atom]
    tile: Polynomial[Atom]


class _ZeroTail(NamedTuple):
    remainder: Value
    last_pass: Value
    """The test for the last pass, or the count of the passes before it."""
    use: Op
    choice: Value | None
    """The length as the last pass is given it."""


@rule("zero-length-tail", Group.CORRECTNESS)
def check(unit: TracedUnit) -> Iterator[Finding]:
    path = unit.source.path
    # The header that computes a remainder reports it.
    for tail in (tail for kernel in unit.kernels for tail in _zero_tails(kernel, lambda span: span.path == path)):
        if span := tail.remainder.span:
            yield _finding(tail, span, (tail.last_pass.span, "the count of tiles rounds up"))
    if not (given := _given_lengths(unit)):
        return
    for kernel in with_host_remainders(unit, given, lambda value: _division_of(value) is not None):
        for tail in _zero_tails(kernel, lambda span: not _is_in_device_code(span, unit)):
            if span := _place_in_kernel(tail, path):
                yield _finding(tail, span, (tail.remainder.span, "the host computes it here, and rounds the count up"))


def _given_lengths(unit: TracedUnit) -> set[str]:
    """The names of the fields and parameters that make a length zero when they are."""
    factors = (value for kernel in unit.kernels if kernel.loops for value in _all_factors(kernel))
    return {value.name for value in factors if value.op is Opcode.INPUT}


def _all_factors(kernel: Kernel) -> set[Value]:
    if _all_factors not in kernel.answers:
        ops = kernel.ops(*_TAKES_A_LENGTH)
        one_for_each_region = {op.parent: op for op in ops}.values()
        lengths = dict.fromkeys(chain(*map(_lengths, ops), *map(_trips_around, one_for_each_region)))
        kernel.answers[_all_factors] = {value for value, _, _ in _factors(lengths, set())}
    return cast(set[Value], kernel.answers[_all_factors])


def _finding(tail: _ZeroTail, span: Span, evidence: tuple[Span | None, str]) -> Finding:
    assert tail.remainder.span is not None
    return Finding(
        span,
        f"the last tile's length, `{' '.join(tail.remainder.span.text.split())}`, is 0 when that tile is a whole one",
        related=[(place, label) for place, label in (evidence, (tail.use.span, "used as a length here")) if place],
        help="take what the earlier tiles leave: `total - (tiles - 1) * tile`",
    )


def _is_in_device_code(span: Span, unit: TracedUnit) -> bool:
    functions = (each for outline in unit.symbols.outlines for each in outline.functions if each.extent.contains(span))
    return any(not DEVICE_SPECIFIERS.isdisjoint(unit.symbols.specifiers(each)) for each in functions)


def _place_in_kernel(tail: _ZeroTail, path: Path) -> Span | None:
    """Where the last pass is given the remainder."""
    test, given = tail.last_pass.span, tail.choice
    if given is None or test is None or test.path != path:
        return tail.use.span_in(path)
    assigned = given.span if isinstance(given.node, syntax.Assign) else None
    return assigned if assigned and assigned.path == path and 0 < assigned.line - test.line <= 2 else test


def _zero_tails(kernel: Kernel, is_wanted: Callable[[Span], bool]) -> Iterator[_ZeroTail]:
    if not any(each.op is not Opcode.INPUT and each.span and is_wanted(each.span) for each in _all_factors(kernel)):
        return
    seen: set[Value] = set()
    tested: set[_Division | None] | None = None
    for op in kernel.ops(*_TAKES_A_LENGTH):
        for remainder, choices, chosen in _factors([*_lengths(op), *_trips_around(op)], seen):
            division = _division_of(remainder)
            if division is None or remainder.span is None or not is_wanted(remainder.span):
                continue
            tests = choices or [arm.condition for arm in op.guards]
            last_pass = _last_pass_test(division, tests, op)
            if last_pass is None and not choices:
                last_pass = _earlier_passes(division, op, kernel.loops)
            if last_pass is not None:
                tested = _tested_remainders(kernel) if tested is None else tested
                if division not in tested:
                    yield _ZeroTail(remainder, last_pass, op, chosen if choices else None)


def _lengths(op: Op) -> Iterable[Value]:
    if op.copy is not None:
        return op.copy.rows, op.copy.row_bytes
    # Like the vendor's functions, a helper on tensors takes its count last.
    works_on_ub = any(isinstance(arg, Ref) and arg.memory.space == "ubuf" for arg in op.args)
    has_count = op.kind is OpKind.COMPUTE or (op.kind is OpKind.UNKNOWN and works_on_ub)
    return [arg for arg in op.args[-1:] if isinstance(arg, Value) and has_count]


def _trips_around(op: Op) -> Iterator[Value]:
    """A tile of rows may be worked through row by row."""
    return (loop.trips for loop in op.loops if loop.trips is not None)


def _factors(lengths: Iterable[Value], seen: set[Value]) -> Iterator[tuple[Value, tuple[Value, ...], Value]]:
    """The remainders and inputs that make a length zero when they are, with the conditions and holder of each."""
    pending: list[tuple[Value, tuple[Value, ...]]] = [(length, ()) for length in lengths]
    while pending:
        holder, choices = pending.pop()
        value = holder.bare
        if value.const is not None:
            continue
        if value.op is Opcode.INPUT or _division_of(value) is not None:
            yield value, choices, holder
        elif value not in seen:
            seen.add(value)
            if value.op is Opcode.SELECT:
                pending += ((arm, (*choices, value.args[0])) for arm in value.args[1:])
            elif value.op in (Opcode.MUL, Opcode.CEIL_DIV, Opcode.AFTER):
                pending += ((arg, choices) for arg in value.args[: 1 if value.op is Opcode.CEIL_DIV else 2])
            elif value.op in (Opcode.DIV, Opcode.SUB) and (atom := polynomial_of(value).atom) is not None:
                # Rounded up by hand, or the trips of a loop from 0.
                inner = atom.operands[0].atom if atom.op is Opcode.CEIL_DIV else atom
                pending += [(inner.value, choices)] if inner is not None else []


def _division_of(remainder: Value) -> _Division | None:
    """The `total` and `tile` of `total % tile`, `total - total / tile * tile` or `total & (tile - 1)`."""
    if remainder.op is Opcode.MOD:
        return _Division(polynomial_of(remainder.args[0]), polynomial_of(remainder.args[1]))
    if remainder.op is Opcode.SUB and remainder.args[1].bare.op is Opcode.MUL:
        total, whole = (polynomial_of(arg) for arg in remainder.args)
        quotient = next((atom for atom in whole.atoms() if atom.op is Opcode.DIV and atom.operands[0] == total), None)
        if quotient is not None and whole == Polynomial.of(quotient) * quotient.operands[1]:
            return _Division(*quotient.operands)
    low_bits = remainder.args[1].integer if remainder.op is Opcode.BIT_AND else None
    if low_bits and not low_bits & (low_bits + 1):
        return _Division(polynomial_of(remainder.args[0]), Polynomial.number(low_bits + 1))
    return None


def _tiles_in(polynomial: Polynomial[Atom], division: _Division) -> Polynomial[Atom] | None:
    """The rounded-up count of tiles that goes with a remainder, if the polynomial is made of it."""
    total, tile = division
    for atom in polynomial.atoms():
        if atom.op is Opcode.CEIL_DIV and atom.operands == (total, tile):
            return Polynomial.of(atom)
        if atom.op is Opcode.DIV and atom.operands == (total - 1, tile):
            return Polynomial.of(atom) + 1
    return None


def _rounded_up_by(value: Value) -> _Division | None:
    """The division whose remainder adds one to a count: `rest != 0`, `rest ? 1 : 0` or `rest ? whole + 1 : whole`."""
    if value.op is Opcode.SELECT and (polynomial_of(value.args[1]) - polynomial_of(value.args[2])).constant in (1, -1):
        value = value.args[0]
    elif value.op not in (Opcode.NE, Opcode.GT):
        return None
    tested = [side for side in _tested_values(value) if not side.is_exactly(0)]
    return _division_of(tested[0]) if len(tested) == 1 else None


def _last_pass_test(division: _Division, conditions: Iterable[Value], op: Op) -> Value | None:
    total, tile = division
    overhangs = [(polynomial_of(loop.iteration) + 1) * tile - total for loop in op.loops]
    for test in (part for condition in conditions for part in _comparisons(condition)):
        constraint = constraint_of(test)
        # `offset + tile >= total` takes a whole last tile for the tail too, where `>` would not.
        if constraint.op is Opcode.LT and any(
            constraint.difference in (overhang, overhang * -1 - 1) for overhang in overhangs
        ):
            return test
        left, right = (polynomial_of(arg) for arg in test.args)
        for difference in (left - right, right - left):
            tiles = _tiles_in(difference, division)
            if tiles is not None and (difference - tiles).constant is None:
                return test
    return None


def _comparisons(condition: Value) -> Iterator[Value]:
    test = condition.bare
    if test.op in COMPARISONS:
        yield test
    elif test.op in (Opcode.NOT, Opcode.AND, Opcode.OR):
        yield from (part for arg in test.args for part in _comparisons(arg))


def _earlier_passes(division: _Division, op: Op, loops: Iterable[Loop]) -> Value | None:
    for loop in loops:
        if loop.trips is not None and loop.order < op.order and not op.is_inside(loop):
            tiles = _tiles_in(polynomial_of(loop.trips), division)
            if tiles is not None and polynomial_of(loop.trips) == tiles - 1:
                return loop.trips
    return None


def _tested_remainders(kernel: Kernel) -> set[_Division | None]:
    """Every remainder that some condition looks at, other than to round a count up."""
    pending = [branch.condition for branch in kernel.branches]
    acting = (branch for branch in kernel.branches if any(isinstance(each, Op | Jump) for each in branch.walk()))
    conditions = [branch.condition for branch in acting]
    pending += (loop.trips for loop in kernel.loops if loop.trips is not None)
    pending += (length for op in kernel.ops(*_TAKES_A_LENGTH) for length in _lengths(op))
    conditions += (
        value.args[0] for value in walk_all(pending) if value.op is Opcode.SELECT and not _rounded_up_by(value)
    )
    sides = (side for condition in dict.fromkeys(conditions) for side in _tested_values(condition))
    parts = (part for side in sides for part in (side, *(atom.value for atom in polynomial_of(side).atoms())))
    return set(map(_division_of, parts))


def _tested_values(condition: Value) -> Iterator[Value]:
    test = condition.bare
    if test.op in (*COMPARISONS, Opcode.NOT, Opcode.AND, Opcode.OR, Opcode.SELECT):
        yield from (part for arg in test.args for part in _tested_values(arg))
    else:
        yield test
