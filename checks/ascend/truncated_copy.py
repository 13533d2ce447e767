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
Counts that come from the host, which may have aligned them, unless a test around the copy shows a remainder. Counts
that are right for some choice of an unbound element type. A share that the kernel works out for each core is reported
only if the kernel expects the total not to divide evenly, and nothing rounds or tests it.
"""

from collections.abc import Iterator

from kernlint.analyzer.ascend.analyses.ragged_lengths import is_ragged
from kernlint.analyzer.ascend.api import BLOCK_BYTES, OpKind, Returns, scalar_call_named
from kernlint.analyzer.ascend.ir.conditions import Guards
from kernlint.analyzer.ascend.ir.events import Op
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.findings import Finding
from kernlint.analyzer.symbolic.normal_form import Atom, polynomial_of
from kernlint.analyzer.symbolic.opcodes import Opcode
from kernlint.analyzer.symbolic.polynomials import Polynomial, factors_of
from kernlint.analyzer.symbolic.values import walk_all
from kernlint.checks.registry import Group, rule

_LARGEST_ELEMENT = 8


@rule("truncated-copy", Group.CORRECTNESS)
def check(unit: TracedUnit) -> Iterator[Finding]:
    for op in (op for kernel in unit.kernels for op in _truncated_copies(kernel)):
        length = op.copy.row_bytes.integer if op.copy else None
        outcome = (
            "drops its last elements" if length is None else f"moves {length - length % BLOCK_BYTES} of {length} bytes"
        )
        if _is_uneven_share(op):
            outcome += " unless this core's share happens to fill whole blocks"
        if span := op.span_in(unit.source.path):
            yield Finding(
                span,
                f"`{op.spelling}` rounds its length down to 32 bytes, so it {outcome}",
                help="use `DataCopyPad`, which takes the length in bytes",
                origin=op.span,
            )


def _truncated_copies(kernel: Kernel) -> Iterator[Op]:
    """Each `DataCopy(dst, src, count)` whose count comes to whole blocks never, or only by luck."""
    guards = Guards()
    for op in kernel.ops(OpKind.LOAD, OpKind.STORE):
        count = op.copy.count if op.copy else None
        if op.copy is not None and count is not None:
            # For an unbound `T`, only a count that is wrong for every type.
            length = polynomial_of(count) * (op.copy.ub.element.size or _LARGEST_ELEMENT)
            rest = length - length.constant_term
            is_never_whole = length.constant_term % BLOCK_BYTES and rest.is_multiple_of(BLOCK_BYTES)
            if is_never_whole or _is_uneven_share(op) or _is_known_to_be_ragged(op, guards):
                yield op


def _is_known_to_be_ragged(op: Op, guards: Guards) -> bool:
    """Unless another access in the same arm moves the rest, as a copy of the last block that overlaps this one does."""
    if op.copy is None or not op.guards or not is_ragged(polynomial_of(op.copy.row_bytes), op, op.copy.ub, guards):
        return False
    others = (each for each in op.guards[0].ops() if each is not op)
    return not any(ref.memory is op.copy.gm.memory for each in others for ref in each.reads + each.writes)


def _is_uneven_share(op: Op) -> bool:
    """Whether the count is a total over the number of cores, in a kernel that provides for a remainder."""
    if op.copy is None or (count := op.copy.count) is None or count.const is not None:
        return False
    shares = [
        atom
        for atom in _unrounded(polynomial_of(count), op.copy.ub.element.size or _LARGEST_ELEMENT, set())
        if atom.op in (Opcode.DIV, Opcode.CEIL_DIV) and _divides_among_cores(atom, op)
    ]
    if not any(atom.op is Opcode.CEIL_DIV or count.is_per_core for atom in shares):
        return False
    tests = walk_all(atom.value for each in Guards().of(op) for atom in each.difference.atoms())
    return not any(part.op in (Opcode.MOD, Opcode.BIT_AND) and part.args[1].const for part in tests)


def _divides_among_cores(quotient: Atom, op: Op) -> bool:
    divisor = quotient.operands[1].atom
    if divisor is not None and divisor.op is Opcode.CALL:
        return scalar_call_named(divisor.value.name).returns is Returns.CORE_COUNT
    starts = (set(factors_of(term)) for term in polynomial_of(op.copy.gm.offset).terms) if op.copy else ()
    is_start = any(quotient in each and any(atom.op is Opcode.CORE for atom in each) for each in starts)
    return is_start and quotient.op is Opcode.CEIL_DIV


def _unrounded(count: Polynomial[Atom], size: int, seen: set[Atom]) -> Iterator[Atom]:
    """The numbers that go into a count as they are, on some path."""
    if any(factor < 0 and atom.op is Opcode.MOD for term, factor in count.terms.items() for atom, _ in term):
        return
    for term, factor in count.terms.items():
        atoms = factors_of(term)
        if len(atoms) != 1 or factor * size % BLOCK_BYTES == 0 or (atom := atoms[0]) in seen:
            continue
        seen.add(atom)
        yield atom
        parts = {Opcode.SELECT: atom.operands[1:], Opcode.MIN: atom.operands, Opcode.MAX: atom.operands}
        for part in parts.get(atom.op, atom.operands[:1] if atom.op is Opcode.MOD else ()):
            yield from _unrounded(part, size, seen)
